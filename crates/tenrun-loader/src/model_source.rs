//! This lies beside [`Model`], since no other crate may convert both from it and from any path.

use std::path::PathBuf;

use crate::Model;

/// A job's model. A path or a [`Model`] converts to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ModelSource {
    /// What [`Loader::open`](crate::Loader::open) takes.
    Location(PathBuf),
    /// It is fastest with one thread, since the job runs whole batches side by side.
    Loaded(Model),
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
