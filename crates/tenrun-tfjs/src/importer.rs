//! The entry point, and the one table of graph operators and layers.

use std::collections::BTreeMap;

use tenrun_graph::{Error, Graph, Lowering, Metadata, Signature, Summary};
use tenrun_io::{ModelArtifacts, ModelFile};
use tenrun_opset::{Rule, Table, Versions};

use crate::prelude::*;
use crate::{graph, layers};

/// Lowers TF.js graph and layers models to a [`Graph`].
#[derive(Clone, Debug)]
pub struct Importer {
    rules: Rules,
}

#[derive(Clone, Debug)]
pub(crate) enum Lower {
    Operator(graph::Lower),
    Layer(layers::Lower),
    Custom(Lowering),
}

#[derive(Clone, Debug)]
pub(crate) struct Rules(Table<Lower>);

impl Rules {
    /// TF.js files name no versions, so the latest rule serves all.
    ///
    /// An operation without a rule may have a user's rule for its class: a custom layer that saves
    /// no `trainable` looks like an operation too.
    pub fn find(&self, domain: &str, name: &str) -> Option<&Lower> {
        self.latest(domain, name).or_else(|| {
            let class =
                name.strip_prefix("ops.").or(name.starts_with("tf.").then_some("TFOpLambda"));
            self.latest(domain, class?).filter(|rule| matches!(rule, Lower::Custom(_)))
        })
    }

    fn latest(&self, domain: &str, name: &str) -> Option<&Lower> {
        let versions = self.0.supported_versions(name, domain);
        self.0.resolve_version(name, domain, versions.last()?.first()).ok()
    }
}

/// What the two kinds of model have in common.
pub(crate) trait Topology {
    /// The kind of model, in words.
    fn format(&self) -> &'static str;
    /// The domain of its rules.
    fn domain(&self) -> &'static str;
    /// How often each operator or layer class is used.
    fn operators(&self) -> BTreeMap<String, usize>;
    /// The signature, as far as the file states it.
    fn declared_signature(&self) -> Result<Signature>;
    /// Adds the model to `builder`, and finishes its signature.
    fn lower(&self, builder: &Builder, rules: &Rules) -> Result<()>;
}

impl Default for Importer {
    fn default() -> Self {
        let operators = graph::rules().into_iter().map(|rule| rule.map(Lower::Operator));
        let layers = layers::rules().into_iter().map(|rule| rule.map(Lower::Layer));
        Self { rules: Rules(operators.chain(layers).collect()) }
    }
}

impl Importer {
    /// The domain of layer classes. Graph operators have the default domain, `""`.
    pub const LAYERS: &str = "layers";

    /// Lowers a `model.json` and its shards. Large weights are read only when they are needed.
    pub fn import(&self, file: &ModelFile) -> Result<Graph> {
        self.import_artifacts(&ModelArtifacts::load(file)?)
    }

    /// Lowers what an [`IoHandler`](tenrun_io::IoHandler) has loaded.
    pub fn import_artifacts(&self, artifacts: &ModelArtifacts) -> Result<Graph> {
        self.lower(&*topology(artifacts)?, artifacts)
    }

    /// Describes a model, even one that cannot run.
    pub fn describe(&self, file: &ModelFile) -> Result<Summary> {
        let artifacts = ModelArtifacts::load(file)?;
        let topology = topology(&artifacts)?;
        let mut summary = Summary::default();
        summary.format = topology.format().into();
        // A file need not declare its outputs' types and shapes, but lowering finds them.
        summary.signatures = match self.lower(&*topology, &artifacts) {
            Ok(graph) => graph.signatures().cloned().collect(),
            Err(_) => vec![topology.declared_signature()?],
        };
        summary.operators = topology.operators();
        summary.unsupported = self.unsupported(&*topology);
        summary.weight_bytes = artifacts.weight_data.len() as u64;
        summary.metadata = metadata(&artifacts);
        Ok(summary)
    }

    /// Adds or overrides a graph operator or, in the domain [`LAYERS`](Self::LAYERS), a layer class.
    pub fn insert(&mut self, rule: Rule<Lowering>) {
        self.rules.0.insert(rule.map(Lower::Custom));
    }

    /// Every operator and layer class as `(domain, name, versions)`, ordered by domain and name.
    pub fn operators(&self) -> Vec<(String, String, Vec<Versions>)> {
        let rows = self.rules.0.operators();
        rows.map(|(domain, name, versions)| (domain.into(), name.into(), versions)).collect()
    }

    fn lower(&self, topology: &dyn Topology, artifacts: &ModelArtifacts) -> Result<Graph> {
        let unsupported = self.unsupported(topology);
        if !unsupported.is_empty() {
            return Err(Error::unsupported_operators(&unsupported));
        }
        let builder = Builder::new();
        topology.lower(&builder, &self.rules)?;
        Ok(builder.finish(metadata(artifacts)))
    }

    fn unsupported(&self, topology: &dyn Topology) -> Vec<String> {
        let used = topology.operators().into_keys();
        let missing = used.filter(|name| self.rules.find(topology.domain(), name).is_none());
        missing.map(|name| name.escape_debug().to_string()).collect()
    }
}

fn topology(artifacts: &ModelArtifacts) -> Result<Box<dyn Topology + '_>> {
    let json = artifacts.model_topology.as_ref();
    let json =
        json.ok_or_else(|| invalid!("there is no modelTopology: these are weights alone"))?;
    Ok(if json["node"].is_array() {
        Box::new(graph::GraphModel::parse(json, artifacts)?)
    } else {
        Box::new(layers::LayersModel::parse(json, artifacts)?)
    })
}

fn metadata(artifacts: &ModelArtifacts) -> Metadata {
    let as_text = |json| artifacts.key_order().at("userDefinedMetadata").write(json);
    let properties = [
        ("generatedBy", artifacts.generated_by.clone()),
        ("convertedBy", artifacts.converted_by.clone()),
        ("userDefinedMetadata", artifacts.user_defined_metadata.as_ref().map(as_text)),
    ];
    let mut metadata = Metadata::default();
    metadata.properties =
        properties.into_iter().filter_map(|(key, text)| Some((key.into(), text?))).collect();
    metadata
}

#[test]
fn no_rules_overlap() {
    assert_eq!(Importer::default().rules.0.check(), []);
}
