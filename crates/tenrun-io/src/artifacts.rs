//! A TF.js model in memory.

use std::sync::Arc;

use serde_json::Value;
use tenrun_tensor::Tensor;

use crate::model_json::ModelJson;
use crate::weights::{self, Weight};
use crate::{Blob, Error, Format, KeyOrder, ModelFile, Result, WeightSpec};

/// Everything that a TF.js `model.json` and its shards hold. Topology alone and weights alone
/// are both complete artifacts.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ModelArtifacts {
    /// A `GraphDef` or a Keras configuration.
    pub model_topology: Option<Value>,
    /// The weights of all manifest groups, in the order of their bytes.
    pub weight_specs: Vec<WeightSpec>,
    /// The shards, joined. Those on disk stay there until a weight is decoded.
    pub weight_data: Blob,
    /// `graph-model` or `layers-model`; old files have none.
    pub format: Option<String>,
    /// The framework that made the model.
    pub generated_by: Option<String>,
    /// The converter, if there was one.
    pub converted_by: Option<String>,
    /// A graph model's inputs and outputs.
    pub signature: Option<Value>,
    /// Whatever the author attached.
    pub user_defined_metadata: Option<Value>,
    /// A graph that runs once before the first inference.
    pub model_initializer: Option<Value>,
    /// The outputs of `model_initializer`.
    pub initializer_signature: Option<Value>,
    /// A layers model's loss, metrics and optimizer.
    pub training_config: Option<Value>,
    /// The `model.json` that these came from, for the order of its keys.
    pub(crate) text: Arc<str>,
}

impl ModelArtifacts {
    /// Parses a `model.json` and opens the shards that it names.
    pub fn load(file: &ModelFile) -> Result<Self> {
        if file.format() != Format::Tfjs {
            let reason =
                format!("it is in {} format, and only TF.js models have artifacts", file.format());
            return Err(Error::not_a_model(file.name(), reason));
        }
        let json = ModelJson::parse(file.name(), file.blob())?;
        let shards =
            json.shard_paths.iter().map(|path| file.sibling(path)).collect::<Result<Vec<_>>>()?;
        Ok(Self { weight_data: Blob::concat(shards)?, ..json.artifacts })
    }

    /// The order of the keys in the `model.json` that these came from, if it came as text.
    #[doc(hidden)]
    pub fn key_order(&self) -> KeyOrder<'_> {
        KeyOrder(&self.text)
    }

    /// Each weight with its place in the data, checked to be whole but not yet read.
    pub fn weights(&self) -> Result<Vec<Weight>> {
        weights::locate(&self.weight_specs, &self.weight_data)
    }

    /// Replaces the weights. Tensors must be float32, int32, bool, complex64 or string.
    pub fn set_weights<'a>(
        &mut self,
        tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>,
    ) -> Result<()> {
        let encoded = tensors.into_iter().map(|(name, tensor)| weights::encode(name, tensor));
        let (specs, data): (Vec<_>, Vec<_>) = encoded.collect::<Result<_>>()?;
        self.weight_data = Blob::concat(data)?;
        self.weight_specs = specs;
        Ok(())
    }
}
