//! A model that ships inside an application.

use std::fmt;

use serde_json::Value;

use crate::key_order::values_keep_order;
use crate::model_json::ModelJson;
use crate::{Blob, Error, IoHandler, ModelArtifacts, Result, SaveInfo, Source};

const NAME: &str = "the bundled model";

/// Loads a model from its JSON and from resources that the application provides, as React
/// Native's `bundleResourceIO` does. It cannot save.
pub struct BundleHandler {
    artifacts: ModelArtifacts,
    resource_ids: Vec<String>,
    source: Box<dyn Source>,
}

impl BundleHandler {
    /// A handler whose weights are the resources `resource_ids`, joined in that order. An id is a
    /// number or a name, and reaches `source` as text. The manifest's own paths are not used.
    pub fn new(
        model_json: impl Into<Value>,
        resource_ids: impl IntoIterator<Item: fmt::Display>,
        source: impl Source + 'static,
    ) -> Result<Self> {
        let artifacts = ModelJson::new(NAME, model_json.into())?.artifacts;
        let metadata = artifacts.user_defined_metadata.as_ref().unwrap_or(&Value::Null);
        let names_by_position = metadata["structuredOutputKeys"].get(1).is_some();
        if names_by_position && !values_keep_order() {
            let reason = "it names its outputs by their order, which serde_json has not kept; \
                give its text to BundleHandler::from_text";
            return Err(Error::malformed(NAME, reason));
        }
        Ok(Self::of(artifacts, resource_ids, source))
    }

    /// The same for JSON that is still text. This keeps the order of the model's inputs and outputs,
    /// which a [`Value`] sorts by name unless serde_json's feature `preserve_order` is on.
    pub fn from_text(
        model_json: &str,
        resource_ids: impl IntoIterator<Item: fmt::Display>,
        source: impl Source + 'static,
    ) -> Result<Self> {
        let json = ModelJson::parse(NAME, &model_json.as_bytes().to_vec().into())?;
        Ok(Self::of(json.artifacts, resource_ids, source))
    }

    fn of(
        artifacts: ModelArtifacts,
        resource_ids: impl IntoIterator<Item: fmt::Display>,
        source: impl Source + 'static,
    ) -> Self {
        let resource_ids = resource_ids.into_iter().map(|id| id.to_string()).collect();
        Self { artifacts, resource_ids, source: Box::new(source) }
    }
}

impl IoHandler for BundleHandler {
    fn load(&self) -> Result<ModelArtifacts> {
        let shards =
            self.resource_ids.iter().map(|id| self.source.open(id)).collect::<Result<Vec<_>>>()?;
        Ok(ModelArtifacts { weight_data: Blob::concat(shards)?, ..self.artifacts.clone() })
    }

    fn save(&self, _: &ModelArtifacts) -> Result<SaveInfo> {
        let instead = "FileHandler, MemoryHandler or HttpHandler";
        Err(Error::Unsupported {
            handler: "bundle",
            action: "save, because a bundle is read-only",
            instead,
        })
    }
}

impl fmt::Debug for BundleHandler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("BundleHandler")
            .field("resource_ids", &self.resource_ids)
            .finish_non_exhaustive()
    }
}
