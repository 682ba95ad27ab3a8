//! The passes that form the CPU's own operators.

pub mod caches;
pub mod conv_chains;
pub mod quantized;
pub mod separable;
pub mod siblings;
pub mod sums;
pub mod tied_embeddings;
