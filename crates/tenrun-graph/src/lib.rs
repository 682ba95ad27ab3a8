//! The graph that every model format is lowered to, its [`Builder`], and the [`Operator`] trait.
//!
//! The graph has no versions and no formats: importers end those. It also names no concrete
//! operator; `tenrun-ops` has the built-in ones, and users add theirs through the same trait.
#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod backend;
mod builder;
mod constant;
mod context;
mod control_flow;
mod custom;
mod dim;
mod error;
mod fact;
mod folding;
mod graph;
mod identity;
#[doc(hidden)]
pub mod ir;
mod misfit;
mod operator;
mod panics;
mod reach;
#[doc(hidden)]
pub mod rewrite;
mod role;
mod signature;
mod summary;

pub use builder::Builder;
pub use constant::Constant;
pub use context::{Context, StateId};
pub use custom::{CustomNode, Lowering};
pub use dim::Dim;
pub use error::{Error, Result};
pub use fact::{Content, Fact, Facts};
pub use graph::Graph;
#[doc(hidden)]
pub use identity::Identity;
pub use ir::Value;
pub use operator::{Memory, Operator, evaluate};
#[doc(hidden)]
pub use panics::catching_panics;
pub use reach::{OutputAxis, Reach};
pub use role::Role;
pub use signature::{Extent, Port, Signature};
pub use summary::{Metadata, Summary};
pub use tenrun_tensor::ErrorKind;
pub use tenrun_threads::ThreadPool;
