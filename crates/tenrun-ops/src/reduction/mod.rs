//! Operators that combine or order the elements along an axis.

mod arg_reduce;
mod cumulative;
mod log_cumulative;
mod radix;
mod reduce;
mod top_k;
mod unique;

pub use arg_reduce::ArgReduce;
pub use cumulative::CumulativeReduce;
pub use log_cumulative::CumulativeLogSumExp;
pub use reduce::{Reduce, Reduction};
pub use top_k::TopK;
pub use unique::Unique;
