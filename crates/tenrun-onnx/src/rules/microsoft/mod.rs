//! The `com.microsoft` domain, which ONNX Runtime's optimizers and quantizers write.

mod attention;
mod blocked;
mod experts;
mod fused;
mod gated;
mod general;
mod generation;
mod group_query;
mod normalization;
mod quantized;
mod rotary;
mod text;

use tenrun_opset::InDomain;

use super::prelude::*;

pub fn rules() -> Rules {
    let families = [
        attention::rules(),
        blocked::rules(),
        experts::rules(),
        fused::rules(),
        gated::rules(),
        general::rules(),
        generation::rules(),
        vec![many("GroupQueryAttention", 1, group_query::attention)],
        normalization::rules(),
        quantized::rules(),
        rotary::rules(),
        text::rules(),
    ];
    let mut rules = Rules::from_iter(families.into_iter().flatten()).in_domain("com.microsoft");
    // ONNX Runtime keeps this one in the standard's domain.
    rules.push(many("SimplifiedLayerNormalization", 1.., normalization::simplified));
    rules
}

/// `x` plus the input at `position`, if there is one.
fn plus_input(node: &Node, x: Value, position: usize) -> Result<Value> {
    node.optional(position).map_or(Ok(x), |addend| node.add(x, node.cast_like(addend, x)?))
}

/// Accepts an attribute only while it is switched off.
fn refuse_flag(node: &Node, name: &str) -> Result<()> {
    match node.get_or(name, 0i64)? {
        0 => Ok(()),
        value => Err(unsupported!("attribute {name:?} is {value}, and only 0 is supported")),
    }
}

/// `x` times the attribute `alpha`.
fn times_alpha(node: &Node, x: Value) -> Result<Value> {
    match node.get_or("alpha", 1f32)? {
        1.0 => Ok(x),
        alpha => node.mul(x, alpha),
    }
}
