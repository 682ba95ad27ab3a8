//! The arguments of a call that takes more than tensors in a row: an operation's, or attention's.
//!
//! They stay JSON until a rule asks for one, as a tensor or as an option.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::call::Source;
use super::config::Config;
use super::layer::{Layer, Signal};
use super::literal::{items, literal, promoted};
use crate::json::{FromJson, elements, excerpt, read};
use crate::prelude::*;

#[derive(Clone, Default)]
pub(super) struct Arguments<'a> {
    positional: Vec<&'a Json>,
    /// With an operation's options, which Keras 3 saves apart from its call.
    named: BTreeMap<&'a str, &'a Json>,
    signals: HashMap<Source<'a>, Signal>,
    asked_for: RefCell<HashSet<String>>,
}

impl<'a> Arguments<'a> {
    pub fn parse(layer: Config<'a>, call: &'a Json) -> Self {
        // Keras 3 has `{args, kwargs}`. Keras 2 appends the keywords to each part of the first argument.
        let (positional, keywords) = match call.get("args") {
            Some(arguments) => (Vec::from_iter(elements(arguments)), &call["kwargs"]),
            None => {
                let mut parts = std::iter::successors(Some(call), |it| it.get(0));
                (vec![call], parts.find(|it| it[0].is_string()).map_or(&Json::Null, |it| &it[3]))
            }
        };
        let options = layer.is_operation().then(|| &layer.entry["config"]);
        let named = options.into_iter().chain([keywords]).filter_map(Json::as_object).flatten();
        let named = named.map(|(name, value)| (name.as_str(), value));
        let named = named.filter(|(name, _)| !matches!(*name, "name" | "training")).collect();
        Self { positional, named, ..Self::default() }
    }

    /// The tensors anywhere among the arguments.
    pub fn sources(&self) -> Vec<Source<'a>> {
        fn collect<'a>(json: &'a Json, found: &mut Vec<Source<'a>>) {
            match (Source::parse(json), json) {
                (Some(source), _) => found.push(source),
                (_, Json::Array(entries)) => entries.iter().for_each(|it| collect(it, found)),
                (_, Json::Object(entries)) => entries.values().for_each(|it| collect(it, found)),
                _ => {}
            }
        }
        let mut found = Vec::new();
        self.positional.iter().chain(self.named.values()).for_each(|it| collect(it, &mut found));
        found
    }

    /// With a signal for each of the [sources](Self::sources).
    pub fn given(&self, signals: &[Signal]) -> Self {
        let signals = self.sources().into_iter().zip(signals.iter().copied()).collect();
        Self { signals, ..self.clone() }
    }

    /// Refuses an argument that is set, but that the rule did not look at.
    pub fn check_all_read(&self) -> Result<()> {
        let asked_for = self.asked_for.borrow();
        let is_set = |value: &Json| !matches!(value, Json::Null | Json::Bool(false));
        match self.named.iter().find(|(name, it)| is_set(it) && !asked_for.contains(**name)) {
            Some((name, _)) => Err(unsupported!("the argument {name:?} is not supported")),
            None => Ok(()),
        }
    }

    /// Refuses what a user's rule, which gets the tensors and the layer's options, would not see.
    pub fn check_only_tensors(&self, layer: Config) -> Result<()> {
        fn is_tensors(json: &Json) -> bool {
            Source::parse(json).is_some()
                || json.is_null()
                || items(json).is_some_and(|items| items.into_iter().all(is_tensors))
        }
        let keywords = self.named.iter().filter(|(name, _)| !layer.has(name)).map(|(_, it)| it);
        match self.positional.iter().chain(keywords).find(|it| !is_tensors(it)) {
            Some(other) => {
                Err(unsupported!("an input must be a tensor, but is {}", excerpt(other)))
            }
            None => Ok(()),
        }
    }
}

/// A parameter has several `names` where Keras and TensorFlow differ.
impl<'a> Layer<'a> {
    /// The argument under one of `names`, unless it is absent or null.
    pub(super) fn keyword(&self, names: &[&str]) -> Option<&'a Json> {
        let mut given = names.iter().filter_map(|name| self.arguments.named.get_key_value(*name));
        let (&name, &value) = given.find(|(_, value)| !value.is_null())?;
        self.arguments.asked_for.borrow_mut().insert(name.into());
        Some(value)
    }

    /// The argument at `position`, or else the [keyword](Self::keyword).
    pub(super) fn argument(&self, position: usize, names: &[&str]) -> Option<&'a Json> {
        let given = self.arguments.positional.get(position).copied();
        given.filter(|it| !it.is_null()).or_else(|| self.keyword(names))
    }

    pub(super) fn positional_count(&self) -> usize {
        self.arguments.positional.len()
    }

    /// A keyword that must be a constant.
    pub(super) fn option<T: FromJson<'a>>(&self, names: &[&str]) -> Result<Option<T>> {
        self.keyword(names).map(|it| read(it, format_args!("argument {:?}", names[0]))).transpose()
    }

    pub(super) fn required<T: FromJson<'a>>(&self, names: &[&str]) -> Result<T> {
        self.option(names)?.ok_or_else(|| missing(names))
    }

    /// An [argument](Self::argument) as a tensor.
    pub(super) fn operand(&self, position: usize, names: &[&str]) -> Result<Value> {
        self.tensor(self.argument(position, names).ok_or_else(|| missing(names))?)
    }

    /// A keyword as a tensor, if it is given.
    pub(super) fn keyword_tensor(&self, names: &[&str]) -> Result<Option<Value>> {
        self.keyword(names).map(|it| self.tensor(it)).transpose()
    }

    /// The output of an earlier layer that `json` refers to.
    pub(super) fn signal(&self, json: &'a Json) -> Option<Signal> {
        self.arguments.signals.get(&Source::parse(json)?).copied()
    }

    /// A layer's output, a constant, or a list that mixes them, such as a shape.
    pub(super) fn tensor(&self, json: &'a Json) -> Result<Value> {
        if let Some(signal) = self.signal(json) {
            return Ok(signal.value);
        }
        match (literal(json), items(json)) {
            (Ok(constant), _) => Ok(self.constant(constant)),
            (Err(_), Some(items)) => {
                let parts = items.into_iter().map(|it| self.tensor(it));
                stack(self, &promoted(self, &parts.collect::<Result<Vec<_>>>()?)?, 0)
            }
            (Err(error), None) => Err(error),
        }
    }
}

fn missing(names: &[&str]) -> tenrun_graph::Error {
    invalid!("the argument {:?} is missing", names[0])
}
