//! `model.json`, to and from artifacts.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenrun_tensor::{Budget, LimitExceeded, Limits};

use crate::format::BYTE_ORDER_MARK;
use crate::key_order::Ordered;
use crate::{Blob, Error, ModelArtifacts, Result, WeightSpec};

/// A parsed `model.json`: artifacts that lack their weight data, and where to get it.
#[derive(Debug, Clone)]
pub(crate) struct ModelJson {
    pub(crate) artifacts: ModelArtifacts,
    pub(crate) shard_paths: Vec<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with \"paths\" and \"weights\"")]
struct ManifestGroup {
    #[serde(default)]
    paths: Vec<String>,
    weights: Vec<Value>,
}

/// Parses JSON whose tree fits in the budget.
fn parse_tree(name: &str, bytes: &[u8]) -> Result<Value> {
    let (values, depth) = measure(bytes);
    LimitExceeded::check("parser_nesting", Limits::current().parser_nesting, depth)
        .map_err(tenrun_tensor::Error::from)?;
    // The tree can be many times the size of its text.
    let _tree =
        Budget::reserve(values.saturating_mul(2 * size_of::<Value>()).saturating_add(bytes.len()))?;
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let mut parser = serde_json::Deserializer::from_slice(text);
    parser.disable_recursion_limit();
    let tree = Value::deserialize(&mut parser).and_then(|tree| parser.end().map(|()| tree));
    tree.map_err(|error| Error::malformed(name, format_args!("invalid JSON: {error}")))
}

/// How many keys and values JSON text makes room for, and how deeply they are nested.
fn measure(text: &[u8]) -> (usize, usize) {
    let (mut values, mut depth, mut deepest, mut is_quoted) = (0, 0usize, 0, false);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match (byte, is_quoted) {
            (b'"', _) => is_quoted = !is_quoted,
            (b'\\', true) => _ = bytes.next(),
            (b',' | b':', false) => values += 1,
            (b'[' | b'{', false) => {
                // A container starts with room for a few entries.
                values += 3;
                depth += 1;
                deepest = deepest.max(depth);
            }
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    (values, deepest)
}

impl ModelJson {
    pub(crate) fn parse(name: &str, blob: &Blob) -> Result<Self> {
        let bytes = blob.to_vec()?;
        let mut json = Self::new(name, parse_tree(name, &bytes)?)?;
        json.artifacts.text = String::from_utf8_lossy(&bytes).into();
        Ok(json)
    }

    pub(crate) fn new(name: &str, json: Value) -> Result<Self> {
        let mut fields = match json {
            Value::Object(object) => Fields { name, object },
            Value::String(_) => return Err(Error::UnparsedJson),
            _ => return Err(Error::not_a_model(name, "the JSON of a TF.js model is an object")),
        };
        let model_topology = fields.take("modelTopology");
        let manifest: Option<Vec<ManifestGroup>> = fields.take_as("weightsManifest")?;
        if model_topology.is_none() && manifest.is_none() {
            let reason = "it is JSON, but has neither the \"modelTopology\" nor the \"weightsManifest\" of a TF.js model";
            return Err(Error::not_a_model(name, reason));
        }
        let (mut shard_paths, mut weight_specs) = (Vec::new(), Vec::new());
        for group in manifest.unwrap_or_default() {
            shard_paths.extend(group.paths);
            for entry in &group.weights {
                let faulty = |error| {
                    Error::malformed(name, format_args!("weight {}: {error}", entry["name"]))
                };
                weight_specs.push(WeightSpec::deserialize(entry).map_err(faulty)?);
            }
        }
        let artifacts = ModelArtifacts {
            model_topology,
            weight_specs,
            weight_data: Blob::default(),
            format: fields.take_as("format")?,
            generated_by: fields.take_as("generatedBy")?,
            converted_by: fields.take_as("convertedBy")?,
            signature: fields.take("signature"),
            user_defined_metadata: fields.take("userDefinedMetadata"),
            model_initializer: fields.take("modelInitializer"),
            initializer_signature: fields.take("initializerSignature"),
            training_config: fields.take("trainingConfig"),
            text: Default::default(),
        };
        Ok(Self { artifacts, shard_paths })
    }
}

/// The text of a `model.json` whose one manifest group has `shard_paths`.
pub(crate) fn write(artifacts: &ModelArtifacts, shard_paths: &[String]) -> String {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Member<'a> {
        Text(&'a str),
        Tree(Ordered<'a>),
        Manifest([Group<'a>; 1]),
    }

    #[derive(Serialize)]
    struct Group<'a> {
        paths: &'a [String],
        weights: &'a [WeightSpec],
    }

    let texts = [
        ("format", &artifacts.format),
        ("generatedBy", &artifacts.generated_by),
        ("convertedBy", &artifacts.converted_by),
    ];
    let trees = [
        ("modelTopology", &artifacts.model_topology),
        ("signature", &artifacts.signature),
        ("userDefinedMetadata", &artifacts.user_defined_metadata),
        ("modelInitializer", &artifacts.model_initializer),
        ("initializerSignature", &artifacts.initializer_signature),
        ("trainingConfig", &artifacts.training_config),
    ];
    let texts = texts.into_iter().filter_map(|(key, it)| Some((key, Member::Text(it.as_ref()?))));
    let trees = trees.into_iter().filter_map(|(key, tree)| {
        let tree = tree.as_ref().filter(|tree| !tree.is_null())?;
        Some((key, Member::Tree(Ordered(tree, artifacts.key_order().at(key)))))
    });
    let group = Group { paths: shard_paths, weights: &artifacts.weight_specs };
    let members = texts.chain(trees).chain([("weightsManifest", Member::Manifest([group]))]);
    let member =
        |(key, value)| format!("\"{key}\":{}", serde_json::to_string(&value).unwrap_or_default());
    format!("{{{}}}", Vec::from_iter(members.map(member)).join(","))
}

struct Fields<'a> {
    name: &'a str,
    object: Map<String, Value>,
}

impl Fields<'_> {
    fn take(&mut self, key: &str) -> Option<Value> {
        self.object.remove(key).filter(|value| !value.is_null())
    }

    fn take_as<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let converted = self.take(key).map(serde_json::from_value).transpose();
        converted.map_err(|error| Error::malformed(self.name, format_args!("{key}: {error}")))
    }
}
