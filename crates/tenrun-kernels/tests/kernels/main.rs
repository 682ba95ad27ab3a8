//! Each kernel against a naive version, at every instruction set that this CPU has.

mod attention;
mod bf16;
mod binary;
mod blocked;
mod conv;
mod copy;
mod depth_first;
mod gemm;
#[cfg(target_os = "linux")]
mod guard_pages;
mod halves;
mod integer;
mod lines;
mod numbers;
mod overlap;
mod packing;
mod rows;
mod separable;
mod support;
mod tasks;
mod unary;
