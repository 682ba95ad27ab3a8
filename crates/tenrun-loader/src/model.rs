use std::ops::Deref;
use std::path::Path;

use tenrun_io::{Blob, Format};

use crate::{Loader, Result};

/// A model of any format, ready to run. It is `Send` and `Sync`, and clones share its weights.
///
/// The methods that run it are those of [`tenrun_runner::Model`], to which it dereferences.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) runnable: tenrun_runner::Model,
    pub(crate) format: Format,
    #[cfg(feature = "image")]
    pub(crate) pictures: std::sync::Arc<crate::pictures::Expectations>,
}

impl Model {
    /// Loads a model, whose format is recognized by its content. See [`Loader::open`].
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Loader::new().open(location)
    }

    /// Loads a model that is one file, or an archive, from memory.
    pub fn from_bytes(bytes: impl Into<Blob>) -> Result<Self> {
        Loader::new().load_bytes(bytes)
    }

    /// The format that it was loaded from.
    pub fn format(&self) -> Format {
        self.format
    }
}

impl Deref for Model {
    type Target = tenrun_runner::Model;

    fn deref(&self) -> &Self::Target {
        &self.runnable
    }
}
