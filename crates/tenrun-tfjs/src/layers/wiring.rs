//! How a model's layers are connected, and the order in which they are called.

use std::collections::{BTreeSet, HashMap};

use tenrun_io::KeyOrder;

use super::arguments::Arguments;
use super::call::{Call, Results, Source, sources};
use super::config::{Config, field};
use super::layer::{Layer, Signal};
use crate::json::elements;
use crate::prelude::*;

pub(super) enum Wiring<'a> {
    Sequential { model: Config<'a>, layers: Vec<Config<'a>> },
    Functional(Functional<'a>),
}

pub(super) struct Functional<'a> {
    layers: HashMap<&'a str, Config<'a>>,
    /// Every call, in the file's order.
    calls: Vec<Call<'a>>,
    inputs: Vec<Source<'a>>,
    outputs: Vec<Source<'a>>,
}

impl<'a> Wiring<'a> {
    pub fn parse(model: Config<'a>) -> Result<Self> {
        let layers = model.listed("layers")?;
        ensure!(!layers.is_empty(), "the model has no layers");
        if model.class == "Sequential" {
            return Ok(Self::Sequential { model, layers });
        }
        Functional::parse(model, &layers).map(Self::Functional)
    }

    /// The outermost model, whose inputs and outputs keep the `order` of its options in the file.
    pub fn parse_root(model: Config<'a>, order: KeyOrder) -> Result<Self> {
        let mut wiring = Self::parse(model)?;
        if let Self::Functional(Functional { inputs, outputs, .. }) = &mut wiring {
            for (ports, key) in [(inputs, "input_layers"), (outputs, "output_layers")] {
                let json: &Json = model.get(key)?;
                if json.is_object() && json.get("class_name").is_none() {
                    let each =
                        order.at(key).members(json).into_iter().map(|(_, it, _)| sources(it));
                    *ports = each.collect::<Result<Vec<_>>>()?.concat();
                }
            }
        }
        Ok(wiring)
    }

    pub fn input_ports(&self) -> Result<Vec<Port>> {
        let undeclared =
            |layer: &str| invalid!("the first layer, {layer:?}, has no batch_input_shape");
        match self {
            Self::Functional(model) => {
                let port = |source: &Source| {
                    let fact = model.layer(source.layer)?.declared_input()?;
                    Ok(Port::new(source.layer, &fact.ok_or_else(|| undeclared(source.layer))?))
                };
                model.inputs.iter().map(port).collect()
            }
            Self::Sequential { layers, .. } if is_model(&layers[0]) => {
                Self::parse(layers[0])?.input_ports()
            }
            Self::Sequential { model, layers } => {
                let first = layers[0];
                let built: Option<Vec<Option<usize>>> = model.get("build_input_shape")?;
                let fact = first.declared_input()?.or(built.map(|it| Fact::new(DType::F32, it)));
                let suffix = if first.class == "InputLayer" { "" } else { "_input" };
                let fact = fact.ok_or_else(|| undeclared(first.name))?;
                Ok(vec![Port::new(format!("{}{suffix}", first.name), &fact)])
            }
        }
    }

    /// The name of the layer behind each output.
    pub fn output_layers(&self) -> Vec<&'a str> {
        match self {
            Self::Sequential { layers, .. } => Vec::from_iter(layers.last().map(|it| it.name)),
            Self::Functional(model) => model.outputs.iter().map(|source| source.layer).collect(),
        }
    }

    /// Calls the layers on the inputs of `model`.
    pub fn lower(&self, model: &Layer<'a>) -> Result<Vec<Signal>> {
        match self {
            Self::Sequential { layers, .. } => {
                let (inputs, none) = (model.inputs.clone(), Arguments::default());
                layers.iter().try_fold(inputs, |inputs, &layer| model.call(layer, inputs, &none, 0))
            }
            Self::Functional(functional) => functional.lower(model),
        }
    }
}

impl<'a> Functional<'a> {
    fn parse(model: Config<'a>, listed: &[Config<'a>]) -> Result<Self> {
        let (mut layers, mut calls) = (HashMap::new(), Vec::new());
        for &layer in listed {
            let is_new = layers.insert(layer.name, layer).is_none();
            ensure!(is_new, "two layers are named {:?}", layer.name);
            for (number, call) in elements(field(layer.entry, "inbound_nodes")).iter().enumerate() {
                let call = Call::parse(layer, number, call);
                calls.push(call.map_err(|error| error.in_node(layer.name, layer.class))?);
            }
        }
        let inputs = sources(model.get("input_layers")?)?;
        Ok(Self { layers, calls, inputs, outputs: sources(model.get("output_layers")?)? })
    }

    fn layer(&self, name: &str) -> Result<Config<'a>> {
        self.layers.get(name).copied().ok_or_else(|| invalid!("there is no layer named {name:?}"))
    }

    /// For each nested model, whether its calls count from 1, after its own inner graph.
    ///
    /// That depends on who wrote the file and how the model was built, so only the uses tell.
    fn first_call_numbers(&self) -> HashMap<&'a str, usize> {
        let mut first = HashMap::new();
        for source in self.calls.iter().flat_map(Call::sources).chain(&self.outputs) {
            if self.layers.get(source.layer).is_some_and(is_model) {
                let lowest = first.entry(source.layer).or_insert(1);
                *lowest = source.call.min(*lowest);
            }
        }
        first
    }

    fn lower(&self, model: &Layer<'a>) -> Result<Vec<Signal>> {
        let (taken, given) = (self.inputs.len(), model.inputs.len());
        ensure!(taken == given, "the model takes {taken} inputs, but is given {given}");
        let mut results = Results::new();
        for (source, &signal) in self.inputs.iter().zip(&model.inputs) {
            results.insert((source.layer, source.call), vec![signal]);
        }
        for (call, number) in self.in_order(&results, model.is_keras_3()) {
            let mut inputs = call
                .inputs
                .iter()
                .map(|it| Ok(model.read(it.find(&results)?)))
                .collect::<Result<Vec<_>>>()?;
            for (input, mask) in inputs.iter_mut().zip(&call.masks) {
                if let Some(mask) = mask {
                    input.mask = Some(model.cast(mask.find(&results)?.value, DType::Bool)?);
                }
            }
            let outputs = model.call(call.layer, inputs, &call.arguments, call.number)?;
            results.insert((call.layer.name, number), outputs);
        }
        self.outputs.iter().map(|source| source.find(&results)).collect()
    }

    /// The calls that can be made, each after those that it needs, and the number that it goes by.
    ///
    /// TF.js goes through the file in rounds and numbers a layer's calls as it manages to make them,
    /// which for a layer that feeds itself may not be the file's order. Keras 3 keeps that order.
    fn in_order(&self, inputs: &Results<'a>, keeps_numbers: bool) -> Vec<(&Call<'a>, usize)> {
        let mut waiting = HashMap::<_, Vec<usize>>::new();
        let mut missing = vec![0; self.calls.len()];
        let mut ready = BTreeSet::new();
        for (position, call) in self.calls.iter().enumerate() {
            for source in call.sources().filter(|it| !inputs.contains_key(&(it.layer, it.call))) {
                waiting.entry((source.layer, source.call)).or_default().push(position);
                missing[position] += 1;
            }
            ready.extend(
                (missing[position] == 0 && !call.inputs.is_empty()).then_some((0, position)),
            );
        }
        let (first, mut made, mut order) = (self.first_call_numbers(), HashMap::new(), Vec::new());
        while let Some((round, position)) = ready.pop_first() {
            let call = &self.calls[position];
            let count = made.entry(call.layer.name).and_modify(|count| *count += 1).or_insert(0);
            let number = if keeps_numbers { call.number } else { *count };
            if number < call.number {
                let layer = call.layer.name;
                tracing::warn!(
                    "the calls of layer {layer:?} are connected as TF.js loads them, not as they were saved"
                );
            }
            let key = (call.layer.name, number + first.get(call.layer.name).unwrap_or(&0));
            if inputs.contains_key(&key) {
                continue;
            }
            order.push((call, key.1));
            for next in waiting.remove(&key).unwrap_or_default() {
                missing[next] -= 1;
                ready.extend(
                    (missing[next] == 0).then_some((round + usize::from(next < position), next)),
                );
            }
        }
        order
    }
}

fn is_model(layer: &Config) -> bool {
    matches!(layer.class, "Sequential" | "Model" | "Functional")
}
