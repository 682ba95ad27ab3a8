//! Operators that treat each element alone, broadcasting where they have several inputs.

mod binary;
mod cast;
mod classify;
mod compare;
mod float8;
pub(crate) mod formulas;
mod integers;
mod program;
mod select;
mod unary;

pub use binary::Binary;
pub use cast::{Adapt, Cast};
pub use classify::Classify;
pub use compare::Compare;
pub use float8::{CastToFloat8, PowerRounding};
pub use program::{Elementwise, Step};
pub use select::Select;
pub use unary::Unary;
