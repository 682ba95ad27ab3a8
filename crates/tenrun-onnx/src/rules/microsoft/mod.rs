//! The `com.microsoft` domain, which ONNX Runtime's optimizers and quantizers write.

mod attention;
mod blocked;
mod decoder_masked;
mod delta_net;
mod experts;
mod fused;
mod gated;
mod general;
mod generation;
mod group_query;
mod normalization;
mod quantized;
mod ragged;
mod rotary;
mod sparse;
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
        vec![
            many("DecoderMaskedMultiHeadAttention", 1, decoder_masked::attention),
            many("GroupQueryAttention", 1, group_query::attention),
            many("SparseAttention", 1, sparse::attention),
        ],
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

/// An input of one integer, which must be at least `least` and at most `most`.
fn count_within(
    node: &Node,
    position: usize,
    [least, most]: [Value; 2],
    message: &'static str,
) -> Result<Value> {
    let count = node.cast(node.reshape(node.input(position)?, &[1])?, DType::I64)?;
    let [low, high] = [[least, count], [count, most]].map(|pair| node.concat(&pair, 0));
    node.apply(Require(message), &[count, node.binary(Compare::LessOrEqual, low?, high?)?])
}

/// `x`, which must have the shape that these vectors make together.
fn of_shape(node: &Node, x: Value, sizes: &[Value], message: &'static str) -> Result<Value> {
    let fits = node.binary(Compare::Equal, node.shape_of(x)?, node.concat(sizes, 0)?)?;
    node.apply(Require(message), &[x, fits])
}
