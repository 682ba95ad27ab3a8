//! Forms integer operators from `Dequantize`, a float operator and `Quantize`.

mod residual;
mod rounding;
mod table;
mod transposed;

use tenrun_graph::{Graph, Result};
use tenrun_optimize::matching::replace_values;
use tenrun_optimize::quantized;

pub fn form(graph: &mut Graph) -> Result<()> {
    if quantized::form(graph, |_| true)? {
        replace_values(graph, transposed::split)?;
        fuse(graph)?;
    }
    Ok(())
}

/// Moves what follows an integer layer into it, each `Quantize` into what it rounds, and each
/// `Dequantize` into what sums it.
pub fn fuse(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        if let Some(sum) = super::sums::join_levels(graph, node)? {
            return Ok(Some(sum));
        }
        match rounding::fuse(graph, node)? {
            None => quantized::absorb(graph, node),
            fused => Ok(fused),
        }
    })
}

pub fn fuse_residuals(graph: &mut Graph) -> Result<()> {
    replace_values(graph, residual::fuse)
}
