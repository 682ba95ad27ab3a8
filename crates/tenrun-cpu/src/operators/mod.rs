//! Operators that no importer emits. Each stands for several common ones, in one kernel.

mod append;
mod bytewise;
mod chained_conv;
mod conv_chain;
mod overlap_add;
mod residual;
mod separable;
mod siblings;
mod sums;
mod tied_gather;

pub use append::Append;
pub use bytewise::{LookUp, QuantizedBinary, QuantizedPool};
pub use chained_conv::{Chainable, ChainedConv};
pub use conv_chain::ConvChain;
pub use overlap_add::OverlapAdd;
pub use residual::QuantizedResidual;
pub use separable::SeparableConv;
pub use siblings::{BlockedSiblings, Sibling};
pub use sums::{SumOfLevels, SumOfSquares, Summation};
pub use tied_gather::TiedGather;
