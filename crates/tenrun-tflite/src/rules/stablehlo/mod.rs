//! The StableHLO operators that LiteRT has kernels for. Converters write them for what TFLite's own
//! operators cannot express.

mod indexing;
mod random_bits;
mod windows;

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        one("STABLEHLO_ADD", |it| elementwise(it, Reduction::Sum)),
        one("STABLEHLO_MULTIPLY", |it| elementwise(it, Reduction::Product)),
        one("STABLEHLO_MAXIMUM", |it| elementwise(it, Reduction::Max)),
        one("STABLEHLO_MINIMUM", |it| elementwise(it, Reduction::Min)),
        one("STABLEHLO_AND", |it| it.apply(Binary::And, &it.raws::<2>()?)),
        one("STABLEHLO_SHIFT_LEFT", |it| it.apply(Binary::ShiftLeft, &it.raws::<2>()?)),
        one("STABLEHLO_GATHER", indexing::gather),
        one("STABLEHLO_SCATTER", indexing::scatter),
        one("STABLEHLO_PAD", windows::pad),
        one("STABLEHLO_REDUCE_WINDOW", windows::reduce_padded),
        one("REDUCE_WINDOW", windows::reduce),
        many("STABLEHLO_RNG_BIT_GENERATOR", random_bits::generate),
    ]
}

fn elementwise(node: &Node, reduction: Reduction) -> Result<Value> {
    combine(node, reduction, node.real(0)?, node.real(1)?)
}

fn combine(node: &Node, reduction: Reduction, left: Value, right: Value) -> Result<Value> {
    let operator = match on_type(reduction, node.dtype(left)) {
        Reduction::Product => Binary::Mul,
        Reduction::Min => Binary::Min,
        Reduction::Max => Binary::Max,
        _ => Binary::Add,
    };
    node.binary(operator, left, right)
}

/// On `bool`, adding is "or" and multiplying is "and".
fn on_type(reduction: Reduction, dtype: DType) -> Reduction {
    match (reduction, dtype) {
        (Reduction::Sum, DType::Bool) => Reduction::Max,
        (Reduction::Product, DType::Bool) => Reduction::Min,
        _ => reduction,
    }
}

/// How a subgraph combines an old element with a new one, or `None` if it takes the new one.
fn reduction_of(node: &Node, subgraph: usize) -> Result<Option<Reduction>> {
    let model = node.scope.program.model;
    let body = model.subgraph(subgraph)?;
    let other = || unsupported!("subgraph {subgraph} is not one sum, product, minimum or maximum");
    let (operator, arguments) = match (&body.operators[..], &body.inputs[..]) {
        ([], &[_, new]) if body.outputs == [new] => return Ok(None),
        ([only], &[old, new]) if only.outputs == body.outputs => (only, [Some(old), Some(new)]),
        _ => return Err(other()),
    };
    if operator.inputs != arguments && !operator.inputs.iter().rev().eq(&arguments) {
        return Err(other());
    }
    let is_plain = |activation: options::Activation| activation.0 == Unary::Identity;
    Ok(Some(match model.codes[operator.code].name.as_str() {
        "ADD" if is_plain(operator.options::<options::Add>()?.activation) => Reduction::Sum,
        "MUL" if is_plain(operator.options::<options::Mul>()?.activation) => Reduction::Product,
        "STABLEHLO_ADD" => Reduction::Sum,
        "STABLEHLO_MULTIPLY" => Reduction::Product,
        "MINIMUM" | "STABLEHLO_MINIMUM" | "LOGICAL_AND" => Reduction::Min,
        "MAXIMUM" | "STABLEHLO_MAXIMUM" | "LOGICAL_OR" => Reduction::Max,
        _ => return Err(other()),
    }))
}

/// `0, step, 2 * step` and so on, below `end`, which is one `int64`.
fn steps_below(node: &Node, end: Value, step: i64) -> Result<Value> {
    let [start, step] = [0, step].map(|number| node.constant(Tensor::scalar(number)));
    node.apply(Range, &[start, node.max(node.reshape(end, &[])?, 0)?, step])
}
