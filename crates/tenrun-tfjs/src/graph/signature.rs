//! A graph's inputs and outputs, whether a signature declares them or not.

use tenrun_io::{KeyOrder, ModelArtifacts};

use super::attributes::DeclaredShape;
use super::body::{Body, Source};
use crate::json::{FromJson, read};
use crate::prelude::*;

pub(super) struct Interface {
    pub inputs: Vec<(Port, Source)>,
    /// Inputs that the initializer gives, by `resourceId`.
    pub resources: Vec<(i64, Source)>,
    pub outputs: Vec<(Port, Source)>,
}

/// One entry of a signature.
struct Entry<'a> {
    key: &'a str,
    tensor: &'a str,
    details: &'a Json,
}

impl Interface {
    pub fn parse(body: &Body, artifacts: &ModelArtifacts) -> Result<Self> {
        let metadata = artifacts.user_defined_metadata.as_ref().unwrap_or(&Json::Null);
        let (signature, holder) = match &metadata["signature"] {
            Json::Null => {
                (artifacts.signature.as_ref().unwrap_or(&Json::Null), artifacts.key_order())
            }
            signature => (signature, artifacts.key_order().at("userDefinedMetadata")),
        };
        let order = holder.at("signature");
        let half = |key| order.at(key).members(&signature[key]);
        let mut interface = Self { inputs: Vec::new(), resources: Vec::new(), outputs: Vec::new() };

        let placeholders =
            (0..body.nodes.len()).filter(|&it| body.nodes[it].operator == "Placeholder");
        for entry in entries(half("inputs"), body, placeholders) {
            let source = body.source(entry.tensor).map_err(|error| error.at("the signature"))?;
            match read(&entry.details["resourceId"], "resourceId")? {
                Some(id) => interface.resources.push((id, source)),
                None => interface.inputs.push((entry.input_port(body, source)?, source)),
            }
        }

        let is_result = |&node: &usize| !matches!(body.nodes[node].operator, "NoOp" | "Const");
        let renamed = Vec::<&str>::from_json(&metadata["structuredOutputKeys"]).unwrap_or_default();
        let outputs =
            entries(half("outputs"), body, body.unconsumed().into_iter().filter(is_result));
        for (position, entry) in outputs.into_iter().enumerate() {
            let source = body.source(entry.tensor).map_err(|error| error.at("the signature"))?;
            let entry = Entry { key: renamed.get(position).unwrap_or(&entry.key), ..entry };
            let dtype = DType::from_json(&entry.details["dtype"]).unwrap_or(DType::F32);
            interface.outputs.push((entry.port(dtype, &entry.shape()), source));
        }
        ensure!(!interface.outputs.is_empty(), "the graph has no outputs");
        Ok(interface)
    }

    /// The tensors that are given from outside: the inputs, then the resources.
    pub fn fed(&self) -> Vec<Source> {
        let inputs = self.inputs.iter().map(|(_, source)| *source);
        inputs.chain(self.resources.iter().map(|(_, source)| *source)).collect()
    }
}

/// The entries of one half of a signature, or else one for each node of `fallback`.
fn entries<'a>(
    half: Vec<(&'a String, &'a Json, KeyOrder)>,
    body: &Body<'a>,
    fallback: impl Iterator<Item = usize>,
) -> Vec<Entry<'a>> {
    let declared = |(key, details, _): (&'a String, &'a Json, _)| Entry {
        key,
        tensor: details["name"].as_str().unwrap_or(key),
        details,
    };
    let implied = |node: usize| {
        let name = body.nodes[node].name;
        Entry { key: name, tensor: name, details: &Json::Null }
    };
    match half.is_empty() {
        false => half.into_iter().map(declared).collect(),
        true => fallback.map(implied).collect(),
    }
}

impl Entry<'_> {
    fn shape(&self) -> DeclaredShape {
        DeclaredShape::from_json(&self.details["tensorShape"]).unwrap_or_default()
    }

    /// TF.js checks an input against its placeholder, so that has the last word.
    fn input_port(&self, body: &Body, source: Source) -> Result<Port> {
        let node = &body.nodes[source.node];
        let port = || {
            if source.output != 0 {
                return Err(unsupported!(
                    "only a node's first output can be an input of the model"
                ));
            }
            let dtype = read(&self.details["dtype"], "the input's dtype");
            if !node.operator.starts_with("Placeholder") {
                return Ok(self.port(dtype?, &self.shape()));
            }
            let dtype = node.attributes.get::<Option<DType>>("dtype")?.map_or(dtype, Ok)?;
            Ok(self.port(dtype, &node.attributes.get_or("shape", self.shape())?))
        };
        port().map_err(|error| node.blame(error))
    }

    fn port(&self, dtype: DType, shape: &DeclaredShape) -> Port {
        let bare = |name: &str| name.strip_suffix(":0").unwrap_or(name).to_owned();
        let mut port = Port::new(bare(self.key), &shape.fact(dtype));
        port.tensor_name = bare(self.tensor);
        port
    }
}
