use std::collections::{BTreeSet, HashMap, HashSet};

use crate::ir::{Block, Place, Value, Values};
use crate::{Metadata, Port, Result, Signature, ensure, invalid};

/// A whole model, lowered: what an importer gives and a runner takes.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    #[doc(hidden)]
    pub values: Values,
    #[doc(hidden)]
    pub entries: Vec<Entry>,
    /// Sets up state, once, before any signature runs.
    #[doc(hidden)]
    pub initializer: Block,
    #[doc(hidden)]
    pub metadata: Metadata,
    /// The only place whose nodes rules are offered.
    pub(crate) focus: Option<Place>,
}

/// A signature and the block that computes it.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What it takes and gives.
    pub signature: Signature,
    /// Has an input and an output for each port.
    pub block: Block,
    /// Inner values under the file's own names. Passes do not keep these alive.
    pub(crate) names: HashMap<String, Value>,
}

impl Graph {
    /// The ways to call the model.
    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        self.entries.iter().map(|entry| &entry.signature)
    }

    /// What the model says about itself.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The names of the outputs and of the inner values that nodes make, in the order of making.
    pub fn computed_names(&self) -> Vec<String> {
        let mut named = BTreeSet::new();
        for Entry { signature, block, names } in &self.entries {
            let made: HashSet<_> = block.nodes.iter().flat_map(|node| &node.outputs).collect();
            let inner = names.iter().filter(|(_, value)| made.contains(value));
            named.extend(inner.map(|(name, value)| (value, name)));
            named.extend(block.outputs.iter().zip(signature.outputs.iter().map(|port| &port.name)));
        }
        let mut seen = HashSet::new();
        named.into_iter().map(|(_, name)| name).filter(|name| seen.insert(*name)).cloned().collect()
    }

    /// Makes inner values the outputs, under the file's own names, of each signature that has any.
    pub fn fetch(&mut self, names: &[impl AsRef<str>]) -> Result<()> {
        ensure!(!names.is_empty(), "no values were named to fetch");
        let is_known = |name: &str| self.entries.iter().any(|entry| entry.find(name).is_some());
        if let Some(name) = names.iter().map(AsRef::as_ref).find(|name| !is_known(name)) {
            return Err(invalid!(
                "the model has no value named {name:?} outside its loops and branches"
            ));
        }
        for entry in &mut self.entries {
            let found = names.iter().filter_map(|name| {
                let value = entry.find(name.as_ref())?;
                let declared = entry.signature.outputs.iter().find(|it| it.name == name.as_ref());
                let inner = || Port::new(name.as_ref(), &self.values[value].fact);
                Some((declared.cloned().unwrap_or_else(inner), value))
            });
            let (ports, values): (Vec<_>, Vec<_>) = found.unzip();
            if !values.is_empty() {
                (entry.signature.outputs, entry.block.outputs) = (ports, values);
            }
        }
        Ok(())
    }

    /// Runs a back end's `pass`, whose rules see only the nodes at `place`.
    #[doc(hidden)]
    pub fn focusing_on<T>(&mut self, place: Place, pass: impl FnOnce(&mut Self) -> T) -> T {
        self.focus = Some(place);
        let outcome = pass(self);
        self.focus = None;
        outcome
    }

    /// The initializer, then each signature's block.
    #[doc(hidden)]
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        std::iter::once(&self.initializer).chain(self.entries.iter().map(|entry| &entry.block))
    }

    #[doc(hidden)]
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let entries = self.entries.iter_mut().map(|entry| &mut entry.block);
        std::iter::once(&mut self.initializer).chain(entries)
    }
}

impl Entry {
    fn find(&self, name: &str) -> Option<Value> {
        let output = self.signature.outputs.iter().position(|port| port.name == name);
        output.map(|position| self.block.outputs[position]).or(self.names.get(name).copied())
    }
}
