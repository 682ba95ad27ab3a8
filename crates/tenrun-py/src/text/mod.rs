//! The models of text.

mod encoding;
mod generation;

pub use encoding::{Classifier, Embedder};
pub use generation::{Generator, Reply};
