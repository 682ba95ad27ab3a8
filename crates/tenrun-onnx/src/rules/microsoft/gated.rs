//! The layers of language models with linear attention, and the gates around them.

use super::*;
use crate::rules::stateful_layers::{causal_conv, linear_attention};

pub fn rules() -> Rules {
    vec![
        many("CausalConvWithState", 1, convolve),
        rule("GatedAdd", 1, |node| {
            node.add(node.input(0)?, node.mul(node.input(1)?, node.input(2)?)?)
        }),
        many("GatedDeltaNet", 1, delta_net::delta_net),
        rule("GatedRMSNorm", 1, normalize),
        many("LinearAttention", 1, |node| {
            refuse_flag(node, "state_window")?;
            linear_attention(node)
        }),
        many("LinearAttentionGate", 1, decay_and_rate),
        rule("ScaledSiLU", 1, scaled_silu),
        many("VarlenCausalConvWithState", 1, ragged::convolve),
    ]
}

fn convolve(node: &Node) -> Result<Vec<Value>> {
    // ONNX Runtime has these only on CUDA.
    let extras =
        "state_window state_update_capacity state_length input_channels input_channel_offset";
    extras.split(' ').try_for_each(|name| refuse_flag(node, name))?;
    if (node.get_or("ndim", 1i64)?, node.get_or("state_channels_last", -1i64)?) != (1, -1) {
        return Err(unsupported!(
            "attributes \"ndim\" and \"state_channels_last\" must have their defaults"
        ));
    }
    let (x, bias, past) = (node.input(0)?, node.optional(2), node.optional(3));
    if !node.get_or("channels_last", false)? {
        return causal_conv(node, x, bias, past);
    }
    let channels_first = |x| node.to_channels_first(node.reshape(x, &[0, 0, -1])?, 3);
    let restored = |y| {
        let y = node.to_channels_last(y, 3)?;
        node.reshape_parts(y, &[node.sizes(y, 0, 2)?, node.sizes(x, 2, i64::MAX)?])
    };
    let results =
        causal_conv(node, channels_first(x)?, bias, past.map(channels_first).transpose()?)?;
    results.into_iter().map(restored).collect()
}

/// Normalizes each group of as many elements as the scale has.
fn normalize(node: &Node) -> Result<Value> {
    let [_, scale, gate] = node.inputs()?;
    let gates = [("silu", Unary::Silu), ("swish", Unary::Silu), ("sigmoid", Unary::Sigmoid)];
    let gate = node.unary(node.choice("activation", &gates)?, node.widen(gate)?)?;
    let norm = LayerNorm { epsilon: node.get_or("epsilon", 1e-5)?, centred: false };
    node.widened(|x| {
        let groups = node.reshape_parts(x, &[node.ints(&[-1]), node.shape_of(scale)?])?;
        node.mul(node.reshape_like(node.apply(norm, &[groups, node.widen(scale)?])?, x)?, gate)
    })
}

fn decay_and_rate(node: &Node) -> Result<Vec<Value>> {
    let [_, bias, scale] = node.inputs()?;
    let decay = node.widened(|x| node.mul(node.unary(Unary::Softplus, node.add(x, bias)?)?, scale));
    [decay].into_iter().chain(node.optional(3).map(|x| node.unary(Unary::Sigmoid, x))).collect()
}

fn scaled_silu(node: &Node) -> Result<Value> {
    let alpha = node.scalar(DType::F32, node.get_or("alpha", 1f32)?)?;
    let scale = node.item(node.optional(1).unwrap_or(alpha))?;
    node.unary(Unary::Silu, node.widened(|x| node.mul(x, node.cast_like(scale, x)?))?)
}
