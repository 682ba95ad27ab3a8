//! Activations, and products and convolutions with their neighbours folded in.

use super::*;
use crate::rules::convolution::convolve;
use crate::rules::linear::gemm;

pub fn rules() -> Rules {
    vec![
        rule("BiasGelu", 1, |node| {
            node.widened(|x| node.unary(Unary::Gelu, plus_input(node, x, 1)?))
        }),
        rule("FastGelu", 1, |node| {
            node.widened(|x| node.unary(Unary::GeluTanh, plus_input(node, x, 1)?))
        }),
        rule("FusedConv", 1, fused_conv),
        rule("FusedGemm", 1, fused_gemm),
        rule("FusedMatMul", 1, fused_matmul),
        rule("Gelu", 1, |node| node.forward::<1>(Unary::Gelu)),
        rule("QuickGelu", 1, |node| crate::rules::activation::swish(node, 1.702)),
        rule("TransposeMatMul", 1, fused_matmul),
    ]
}

/// Applies the attribute `activation`, whose own attributes are `parameters`.
fn activate(node: &Node, x: Value, parameters: &[f32]) -> Result<Value> {
    let stretched = |function, outer: f32, inner: f32| {
        node.mul(node.unary(function, node.mul(x, inner)?)?, outer)
    };
    let function = match (node.get_or("activation", "")?, parameters) {
        ("", _) => Unary::Identity,
        ("Relu", _) => Unary::Relu,
        ("Tanh", _) => Unary::Tanh,
        ("Sigmoid", _) => Unary::Sigmoid,
        ("Softplus", _) => Unary::Softplus,
        ("HardSwish", _) => Unary::HardSwish,
        ("Elu", &[alpha, ..]) => Unary::Elu { alpha },
        ("LeakyRelu", &[alpha, ..]) => Unary::LeakyRelu { alpha },
        ("HardSigmoid", &[alpha, beta]) => Unary::HardSigmoid { alpha, beta },
        ("Clip", &[min, max]) => Unary::Clamp { min, max },
        ("Softsign", _) => return node.div(x, node.add(node.unary(Unary::Abs, x)?, 1)?),
        ("Selu", &[alpha, gamma]) => return stretched(Unary::Elu { alpha }, gamma, 1.0),
        ("ScaledTanh", &[alpha, beta]) => return stretched(Unary::Tanh, alpha, beta),
        ("ParametricSoftplus", &[alpha, beta]) => return stretched(Unary::Softplus, alpha, beta),
        ("ThresholdedRelu", &[alpha]) => {
            return node.select(node.binary(Compare::Greater, x, alpha)?, x, 0);
        }
        (name, _) => {
            return Err(unsupported!(
                "activation {name:?} with parameters {parameters:?} is not supported"
            ));
        }
    };
    node.unary(function, x)
}

fn fused_conv(node: &Node) -> Result<Value> {
    let y = convolve(node, node.input(0)?, node.input(1)?, node.optional(2))?;
    activate(node, plus_input(node, y, 3)?, node.get_or("activation_params", &[][..])?)
}

fn fused_gemm(node: &Node) -> Result<Value> {
    let names = ["activation_alpha", "activation_beta", "activation_gamma"];
    let given = names.map(|name| node.get::<f32>(name).transpose());
    activate(node, gemm(node)?, &given.into_iter().flatten().collect::<Result<Vec<_>>>()?)
}

fn fused_matmul(node: &Node) -> Result<Value> {
    // With `transBatch`, the batch axes lie between the two axes of the matrix.
    let operand = |position: usize, name: &str| {
        let x = node.input(position)?;
        let x = if node.get_or(&format!("transBatch{name}"), false)? {
            node.move_axis(x, 0, -2)?
        } else {
            x
        };
        let is_transposed = node.get_or(&format!("trans{name}"), false)?;
        Ok::<_, tenrun_graph::Error>((x, is_transposed && node.fact(x).rank() != Some(1)))
    };
    let ((a, transpose_a), (b, transpose_b)) = (operand(0, "A")?, operand(1, "B")?);
    let a = if transpose_a { node.move_axis(a, -1, -2)? } else { a };
    times_alpha(node, node.apply(MatMul { transpose_b, ..MatMul::default() }, &[a, b])?)
}
