//! The operators of tenrun's graph, each a shape rule and an evaluation. This crate is internal to
//! tenrun.
//!
//! An axis that is an `i64` may count from the end. What a model may compute at run time (a target
//! shape, slice bounds) is an input; the rest is a field. Optional inputs come last.
#![forbid(unsafe_code)]

pub mod compose;
mod containers;
mod elementwise;
mod generation;
mod image;
mod indexing;
#[doc(hidden)]
pub mod internals;
mod ml;
mod movement;
mod nn;
mod numeric;
mod quantization;
mod recurrent;
mod reduction;
mod shorthand;
mod state;
mod support;
mod text;

pub use containers::*;
pub use elementwise::*;
pub use generation::*;
pub use image::*;
pub use indexing::*;
pub use ml::*;
pub use movement::*;
pub use nn::*;
pub use numeric::*;
pub use quantization::*;
pub use recurrent::*;
pub use reduction::*;
pub use shorthand::{Build, Operand};
pub use state::*;
pub use support::{Extreme, broadcast_dims, resolve_axis};
pub use text::*;
