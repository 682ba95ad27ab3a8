//! Each kernel against the CPU, and the promises of a model on a GPU.
//!
//! Without an adapter the tests say that they are skipped, or fail if `TENRUN_REQUIRE_GPU` is set.

mod attention;
mod elementwise;
mod harness;
mod models;
mod movement;
mod products;
mod rows;
