//! Models that read a whole text at once, and give a row of numbers for it.

mod batches;
mod classifier;
mod embedder;
mod encoder;
mod modules;
mod pooling;

pub use classifier::Classifier;
pub use embedder::Embedder;
