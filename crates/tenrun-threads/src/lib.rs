//! The threads that tenrun computes on, and how their work is ended early. This crate is internal
//! to tenrun.

#![allow(unsafe_code)]

mod crew;
mod fork;
mod pool;
mod seat;
mod stop;
mod threads;

pub use fork::PerProcess;
pub use pool::{Task, ThreadPool};
pub use stop::Stop;
pub use threads::Threads;
