//! Each pass against the unoptimized graph.

mod attention;
mod caches;
mod fusion;
mod half_precision;
mod harness;
mod quantized;
mod random_graphs;
mod row_updates;
mod rows;
mod separable;
mod transposes;
