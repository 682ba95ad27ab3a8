//! Operators that no importer emits. Each stands for several common ones, in one kernel.

mod append;
mod bytewise;
mod level_sum;
mod residual;
mod separable;
mod siblings;
mod tied_gather;

pub use append::Append;
pub use bytewise::{LookUp, QuantizedBinary, QuantizedPool};
pub use level_sum::LevelSum;
pub use residual::QuantizedResidual;
pub use separable::SeparableConv;
pub use siblings::{BlockedSiblings, Sibling};
pub use tied_gather::TiedGather;
