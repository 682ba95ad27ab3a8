//! The pool under load, panics, stops and forks.

#[cfg(unix)]
mod fork;
mod pool;
