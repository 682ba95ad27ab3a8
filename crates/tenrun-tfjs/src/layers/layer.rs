//! One call of a layer, as its rule sees it.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ops::Deref;

use tenrun_graph::{CustomNode, Error, Lowering, StateId};

use super::arguments::Arguments;
use super::config::Config;
use super::rules::{Lower, Masks};
use super::weight_names::{Path, WeightNames};
use crate::importer::{self, Importer, Rules};
use crate::prelude::*;
use crate::weights::Weights;

/// What flows between layers.
#[derive(Clone, Copy)]
pub(crate) struct Signal {
    pub value: Value,
    /// False for the steps of a sequence that are only padding.
    pub mask: Option<Value>,
}

impl From<Value> for Signal {
    fn from(value: Value) -> Self {
        Self { value, mask: None }
    }
}

/// What all layers of a model share.
pub(super) struct Shared<'a> {
    pub builder: &'a Builder,
    pub rules: &'a Rules,
    pub weights: &'a Weights,
    pub names: &'a WeightNames<'a>,
    pub is_keras_3: bool,
    /// The state of stateful layers, which all calls of a layer share.
    pub states: RefCell<HashMap<(Path, usize), StateId>>,
    /// The values whose masks later layers no longer see.
    pub unmasked: RefCell<HashSet<Value>>,
}

/// It dereferences to the builder.
#[derive(Clone)]
pub(crate) struct Layer<'a> {
    pub(super) config: Config<'a>,
    pub(super) inputs: Vec<Signal>,
    /// Empty, unless the layer [takes them](Config::takes_arguments).
    pub(super) arguments: Arguments<'a>,
    pub(super) path: Path,
    shared: &'a Shared<'a>,
    /// Counts through a wrapper and all that it holds.
    weights_taken: &'a Cell<usize>,
    /// Whether callers can fetch this layer's outputs by its name.
    is_fetchable: bool,
}

impl Deref for Layer<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.shared.builder
    }
}

impl<'a> Layer<'a> {
    pub(super) fn root(
        shared: &'a Shared<'a>,
        config: Config<'a>,
        inputs: Vec<Signal>,
        weights_taken: &'a Cell<usize>,
    ) -> Self {
        let path = Path { names: vec![config.name.into()], ..Path::default() };
        let arguments = Arguments::default();
        Self { config, inputs, arguments, path, shared, weights_taken, is_fetchable: true }
    }

    /// Whether to follow Keras where it differs from TF.js, which cannot load such a file.
    pub(super) fn is_keras_3(&self) -> bool {
        self.shared.is_keras_3
    }

    /// The only input, as it is.
    pub(super) fn input(&self) -> Result<Signal> {
        match self.inputs[..] {
            [only] => Ok(only),
            _ => Err(invalid!("takes one input, but has {}", self.inputs.len())),
        }
    }

    /// The only input, as floats.
    pub(super) fn x(&self) -> Result<Value> {
        self.cast(self.input()?.value, DType::F32)
    }

    /// The next weight. Rules ask in Keras's order, since some files give only positions.
    pub(super) fn weight(&self, name: &str) -> Result<Value> {
        self.weight_among(&[name])
    }

    /// The next weight, which has one of several names.
    pub(super) fn weight_among(&self, names: &[&str]) -> Result<Value> {
        let position = self.weights_taken.replace(self.weights_taken.get() + 1);
        let name = self.shared.names.take(&self.path, names, position)?;
        self.shared.weights.constant(self, name)
    }

    pub(super) fn weights_taken(&self) -> usize {
        self.weights_taken.get()
    }

    /// A weight that is there unless an option is false.
    pub(super) fn weight_if(&self, option: &str, name: &str) -> Result<Option<Value>> {
        self.config.get_or(option, true)?.then(|| self.weight(name)).transpose()
    }

    /// One of the pieces of state that this layer keeps between runs.
    pub(super) fn state(&self, position: usize) -> StateId {
        let mut states = self.shared.states.borrow_mut();
        *states.entry((self.path.clone(), position)).or_insert_with(|| self.new_state())
    }

    /// Takes the masks off the inputs, for every layer that reads them after this one.
    pub(super) fn use_up_masks(&self) {
        self.shared.unmasked.borrow_mut().extend(self.inputs.iter().map(|input| input.value));
    }

    /// An earlier output, with its mask unless that is used up.
    pub(super) fn read(&self, signal: Signal) -> Signal {
        let is_unmasked = self.shared.unmasked.borrow().contains(&signal.value);
        if is_unmasked { signal.value.into() } else { signal }
    }

    /// Calls one of this model's layers, for the time that `number` counts from 0.
    pub(super) fn call(
        &self,
        config: Config<'a>,
        inputs: Vec<Signal>,
        arguments: &Arguments<'a>,
        number: usize,
    ) -> Result<Vec<Signal>> {
        let mut layer = self.inner(config, inputs);
        layer.arguments = arguments.given(&layer.inputs);
        layer.is_fetchable = self.is_fetchable && number == 0;
        if self.is_fetchable || self.path.owners <= 1 {
            layer.path.owners = 1;
        }
        self.weights_taken.set(0);
        let outputs = layer.lower()?;
        for (position, output) in outputs.iter().enumerate().filter(|_| layer.is_fetchable) {
            self.name(output.value, &output_name(config.name, position));
        }
        Ok(outputs)
    }

    /// A layer or cell that this one wraps.
    pub(super) fn inner(&self, config: Config<'a>, inputs: Vec<Signal>) -> Self {
        let mut path = self.path.clone();
        path.names.push(config.name.into());
        path.owners += 1;
        Self { config, inputs, arguments: Arguments::default(), path, is_fetchable: false, ..*self }
    }

    /// A part of this layer that has weights under its own name, but no configuration.
    pub(super) fn part(&self, name: &'a str) -> Self {
        let mut config = self.config;
        config.name = name;
        self.inner(config, Vec::new())
    }

    /// Applies the rule of the layer's class.
    pub(super) fn lower(&self) -> Result<Vec<Signal>> {
        self.count_node()?;
        self.set_origin(self.config.name);
        self.apply_rule().map_err(|error| {
            error.at(format_args!("layer {:?} ({})", self.config.name, self.config.rule_name()))
        })
    }

    fn apply_rule(&self) -> Result<Vec<Signal>> {
        let name = self.config.rule_name();
        let outputs = match self.shared.rules.find(Importer::LAYERS, &name) {
            Some(importer::Lower::Layer(Lower::Simple(lower, masks))) => {
                let keeps =
                    *masks == Masks::Kept || *masks == Masks::KeptByKeras && self.is_keras_3();
                let mask = self.inputs.first().and_then(|it| it.mask).filter(|_| keeps);
                vec![Signal { value: lower(self)?, mask }]
            }
            Some(importer::Lower::Layer(Lower::Full(lower))) => lower(self)?,
            Some(importer::Lower::Custom(lowering)) => return self.lower_custom(lowering),
            _ => return Err(Error::unsupported_operators(&[name.into()])),
        };
        self.arguments.check_all_read().map(|()| outputs)
    }

    fn lower_custom(&self, lowering: &Lowering) -> Result<Vec<Signal>> {
        self.arguments.check_only_tensors(self.config)?;
        let mut inputs: Vec<_> = self.inputs.iter().map(|it| Some(it.value)).collect();
        for name in self.shared.names.take_all(&self.path) {
            inputs.push(Some(self.shared.weights.constant(self, name)?));
        }
        let outputs =
            lowering.lower(self, &CustomNode::new(inputs, self.config.as_attributes()))?;
        Ok(outputs.into_iter().map(Signal::from).collect())
    }
}

/// `lstm` for a layer's first output, and `lstm:1` for its second.
pub(super) fn output_name(layer: &str, position: usize) -> String {
    if position == 0 { layer.into() } else { format!("{layer}:{position}") }
}
