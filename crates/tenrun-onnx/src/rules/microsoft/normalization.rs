//! Layer normalizations with the sums before them folded in.

use super::*;
use crate::rules::normalization::{moments, normalized_axes, over_last_axes};

pub fn rules() -> Rules {
    vec![
        many("EmbedLayerNormalization", 1, embed),
        many("QEmbedLayerNormalization", 1, quantized_embed),
        many("SkipLayerNormalization", 1, |node| skip(node, true)),
        many("SkipSimplifiedLayerNormalization", 1, |node| skip(node, false)),
    ]
}

fn configured(node: &Node, centred: bool) -> Result<LayerNorm> {
    Ok(LayerNorm { epsilon: node.get_or("epsilon", 1e-12)?, centred })
}

/// The mean that is subtracted, and the inverse of what is divided by.
fn statistics(node: &Node, x: Value, axes: Value, norm: LayerNorm) -> Result<[Value; 2]> {
    let (mut mean, mut spread) = moments(node, node.cast(x, DType::F32)?, axes)?;
    if !norm.centred {
        spread = node.add(spread, node.mul(mean, mean)?)?;
        mean = node.filled(DType::F32, 0, node.shape_of(mean)?)?;
    }
    Ok([mean, node.unary(Unary::Rsqrt, node.add(spread, norm.epsilon)?)?])
}

pub fn simplified(node: &Node) -> Result<Vec<Value>> {
    let mut outputs = vec![over_last_axes(node, false)?];
    if node.output_count() > 1 {
        let (x, norm) =
            (node.input(0)?, LayerNorm { epsilon: node.get_or("epsilon", 1e-5)?, centred: false });
        outputs.push(statistics(node, x, normalized_axes(node, x)?, norm)?[1]);
    }
    Ok(outputs)
}

fn skip(node: &Node, centred: bool) -> Result<Vec<Value>> {
    let [x, skipped, scale] = node.inputs()?;
    let (shift, bias) = if centred { (node.optional(3), 4) } else { (None, 3) };
    let (sum, norm) = (node.add(plus_input(node, x, bias)?, skipped)?, configured(node, centred)?);
    let mut outputs =
        vec![node.apply(norm, &Vec::from_iter([sum, scale].into_iter().chain(shift)))?];
    if node.output_count() > 1 {
        outputs.extend(statistics(node, sum, node.ints(&[-1]), norm)?);
        outputs.push(sum);
    }
    Ok(outputs)
}

fn embed(node: &Node) -> Result<Vec<Value>> {
    node.ignore(&["mask_index_type"]);
    embed_with(node, node.optional(8), &|_, stored| Ok(stored))
}

/// Each stored input has a scale 6 places after it, and a zero point 11 places after it.
fn quantized_embed(node: &Node) -> Result<Vec<Value>> {
    embed_with(node, None, &|input, levels| {
        node.apply(
            Dequantize::default(),
            &[levels, node.input(input + 6)?, node.input(input + 11)?],
        )
    })
}

/// `real` takes an input's position and some of its elements, and gives the numbers they stand for.
fn embed_with(
    node: &Node,
    positions: Option<Value>,
    real: &dyn Fn(usize, Value) -> Result<Value>,
) -> Result<Vec<Value>> {
    let words = node.input(0)?;
    let positions = positions.map_or_else(|| node.count_to(node.size_of_axis(words, 1)?), Ok)?;
    let rows = |table: usize, ids: Value| real(table, node.gather(node.input(table)?, ids, 0)?);
    let mut sum = node.add(rows(2, words)?, rows(3, positions)?)?;
    if let Some(segments) = node.optional(1) {
        sum = node.add(sum, rows(4, segments)?)?;
    }
    let y = node.apply(
        configured(node, true)?,
        &[sum, real(5, node.input(5)?)?, real(6, node.input(6)?)?],
    )?;
    let lengths = match node.optional(7) {
        Some(mask) => {
            let counts = node.cast(node.binary(Compare::Equal, mask, 1)?, DType::I32)?;
            node.reduce(Reduction::Sum, counts, &[1], false)?
        }
        None => node.filled(DType::I32, 0, node.size_of_axis(words, 0)?)?,
    };
    Ok(vec![y, lengths, sum])
}
