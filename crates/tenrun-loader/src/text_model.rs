//! What a scoring job needs of an embedder or a classifier, so that neither crate needs the other.

use std::fmt::Debug;
use std::path::PathBuf;

use tenrun_graph::{Port, Result};
use tenrun_io::Blob;
use tenrun_tensor::{Budget, Tensor};

/// Turns texts into rows, each of which depends on its own text alone.
pub trait TextModel: Debug + Send + Sync {
    fn outputs(&self) -> Vec<Port>;

    /// A tensor for each output, and how many of the texts were cut.
    fn run(&self, texts: &[Text]) -> Result<(Vec<Tensor>, u64)>;

    /// The choices that decide its results, besides its files.
    fn settings(&self) -> String;

    fn provenance(&self) -> &Provenance;
}

/// A text, or a pair of them.
#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'a str, pub Option<&'a str>);

/// How a model was loaded.
#[derive(Clone)]
pub struct Provenance {
    pub name: String,
    pub files: Vec<(PathBuf, Blob)>,
    /// The choices that were made for the user.
    pub notices: Vec<String>,
    pub budget: Budget,
}
