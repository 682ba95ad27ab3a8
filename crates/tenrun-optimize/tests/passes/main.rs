//! Each pass, the CPU back end's too, against the unoptimized graph.

mod attention;
mod attention_operator;
mod blocked;
mod caches;
mod chains;
mod conv_chains;
mod fusion;
mod half_precision;
mod harness;
mod near_misses;
mod quantized;
mod random_graphs;
mod rotary;
mod row_updates;
mod rows;
mod separable;
mod sizes;
mod sums;
mod transposes;
