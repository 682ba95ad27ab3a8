//! This lies beside [`Model`], since no other crate may convert both from it and from any path.

use std::path::PathBuf;
use std::sync::Arc;

use crate::Model;
use crate::text_model::TextModel;

/// A job's model. A path, a [`Model`], or an embedder or classifier of texts converts to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ModelSource {
    /// What [`Loader::open`](crate::Loader::open) takes.
    Location(PathBuf),
    /// It is fastest with one thread, since the job runs whole batches side by side.
    Loaded(Model),
    #[doc(hidden)]
    Text(Arc<dyn TextModel>),
}

impl<P: Into<PathBuf>> From<P> for ModelSource {
    fn from(location: P) -> Self {
        Self::Location(location.into())
    }
}

impl From<Model> for ModelSource {
    fn from(model: Model) -> Self {
        Self::Loaded(model)
    }
}
