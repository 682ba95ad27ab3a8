//! Layers models: Keras configurations, in which each layer class is a macro over operators.

mod arguments;
mod call;
mod config;
mod layer;
mod literal;
mod rules;
mod weight_names;
mod wiring;

use std::cell::Cell;
use std::collections::BTreeMap;

use tenrun_graph::Signature;
use tenrun_io::ModelArtifacts;

use self::config::Config;
use self::layer::{Layer, Shared, Signal};
pub(crate) use self::rules::{Lower, rules};
use self::weight_names::WeightNames;
use self::wiring::Wiring;
use crate::importer::{Importer, Rules, Topology};
use crate::prelude::*;
use crate::weights::Weights;

pub(crate) struct LayersModel<'a> {
    artifacts: &'a ModelArtifacts,
    root: Config<'a>,
    wiring: Wiring<'a>,
    is_keras_3: bool,
}

impl<'a> LayersModel<'a> {
    pub fn parse(topology: &'a Json, artifacts: &'a ModelArtifacts) -> Result<Self> {
        let root = Config::parse(topology.get("model_config").unwrap_or(topology))
            .map_err(|error| error.at("modelTopology has no node list, and is no Keras model"))?;
        let mut is_keras_3 =
            topology["keras_version"].as_str().is_some_and(|it| it.starts_with("3."));
        root.visit(&mut |layer| is_keras_3 |= layer.has("batch_shape"));
        let order = artifacts.key_order().at("modelTopology");
        let order = topology.get("model_config").map_or(order, |_| order.at("model_config"));
        Ok(Self {
            artifacts,
            wiring: Wiring::parse_root(root, order.at("config"))?,
            root,
            is_keras_3,
        })
    }

    fn input_ports(&self) -> Result<Vec<Port>> {
        self.wiring.input_ports()
    }

    /// A layer's name, with a number added where the layer gives several of the model's outputs.
    fn output_names(&self, count: usize) -> Vec<String> {
        let layers = self.wiring.output_layers();
        let mut seen = BTreeMap::<&str, usize>::new();
        let name = |position: usize| {
            let layer = layers.get(position).or(layers.last()).copied().unwrap_or_default();
            let earlier = *seen.entry(layer).and_modify(|count| *count += 1).or_default();
            layer::output_name(layer, earlier)
        };
        (0..count).map(name).collect()
    }
}

impl Topology for LayersModel<'_> {
    fn format(&self) -> &'static str {
        "TF.js layers model"
    }

    fn domain(&self) -> &'static str {
        Importer::LAYERS
    }

    fn operators(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        self.root.visit(&mut |layer| *counts.entry(layer.rule_name().into()).or_default() += 1);
        counts
    }

    fn declared_signature(&self) -> Result<Signature> {
        let names = self.output_names(self.wiring.output_layers().len());
        let outputs = names.into_iter().map(|name| Port::new(name, &Fact::unranked(DType::F32)));
        Ok(Signature::new(Signature::DEFAULT_KEY, self.input_ports()?, outputs.collect()))
    }

    fn lower(&self, builder: &Builder, rules: &Rules) -> Result<()> {
        let weights = Weights::locate(self.artifacts)?;
        let names = WeightNames::new(&weights)?;
        let shared = Shared {
            builder,
            rules,
            weights: &weights,
            names: &names,
            is_keras_3: self.is_keras_3,
            states: Default::default(),
            unmasked: Default::default(),
        };
        let ports = self.input_ports()?;
        let inputs: Vec<_> = ports.iter().map(|port| builder.input(port.fact())).collect();
        let signals = inputs.iter().copied().map(Signal::from).collect();
        let weights_taken = Cell::new(0);
        let outputs =
            self.wiring.lower(&Layer::root(&shared, self.root, signals, &weights_taken))?;
        names.check_all_used()?;
        let named = self.output_names(outputs.len()).into_iter().zip(outputs);
        let outputs = named.map(|(name, it)| (Port::new(name, &builder.fact(it.value)), it.value));
        let inputs = ports.into_iter().zip(inputs).collect();
        builder.finish_signature(Signature::DEFAULT_KEY, inputs, outputs.collect())
    }
}
