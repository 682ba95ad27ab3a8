//! Recognizes attention, with the transposes and scale factors around it.
//!
//! Tensors of rank 3 count as having one head: orders of axes always speak of four.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Dim, Graph, Result, Value};
use tenrun_ops::{
    Attention, Binary, Blind, Build, Classify, Extra, Hidden, MatMul, RepeatHeads, Select, Softmax,
    Transpose, Unary,
};
use tenrun_tensor::DType;

use crate::matching::{Matching, as_binary, either_order, replace_values};
use crate::repeated_heads::{expanded, gathered};

/// Numbers that the scores are multiplied or divided by.
type Factors = Vec<(Binary, Value)>;

/// A tensor, and the order in which its axes are read.
type Operand = (Value, [usize; 4]);

/// `softmax(factors · queries @ keys + mask)`, in pieces.
struct Scores {
    operands: [Operand; 2],
    factors: Factors,
    softcap: Option<f32>,
    /// The condition of a `Select` that hides some scores behind a number, and that number.
    selection: Option<(Extra, Value, f32)>,
    mask: Option<Value>,
    /// Whether the mask has its last two axes the other way round.
    is_mask_swapped: bool,
}

const SWAP: [usize; 4] = [0, 1, 3, 2];

impl Scores {
    /// The transpose of a product is that of its transposed operands, in the other order.
    fn swap(self, graph: &Rewriter) -> Option<Self> {
        let [left, right] = self.operands.map(|(value, order)| (value, SWAP.map(|at| order[at])));
        let has_all_axes = |mask| graph.fact(mask).rank() == graph.fact(left.0).rank();
        let fits = self.selection.is_none() && self.mask.is_none_or(has_all_axes);
        fits.then_some(Self {
            operands: [right, left],
            is_mask_swapped: self.mask.is_some(),
            ..self
        })
    }
}

pub fn recognize(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| match node.downcast() {
        Some(operator) => absorb_transposes(graph, operator, &node.inputs),
        None => attention(graph, node).map(|found| build(graph, found)).transpose(),
    })
}

/// Cancelling transposes can leave one right before attention.
pub fn read_in_place(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| match node.downcast() {
        Some(operator) => absorb_transposes(graph, operator, &node.inputs),
        None => Ok(None),
    })
}

/// Lets attention read its operands before they are transposed.
fn absorb_transposes(
    graph: &Rewriter,
    operator: &Attention,
    inputs: &[Value],
) -> Result<Option<Value>> {
    let (mut operator, mut sources) = (operator.clone(), inputs.to_vec());
    for (at, order) in operator.orders.iter_mut().enumerate() {
        (sources[at], *order) = source(graph, (inputs[at], *order), None, at == 0);
    }
    (sources != inputs).then(|| graph.apply(operator, &sources)).transpose()
}

fn build(graph: &Rewriter, (blind, [queries, keys, values], scores): Found) -> Result<Value> {
    let scale = |scale, (function, factor)| graph.binary(function, scale, factor);
    let scale = scores.factors.into_iter().try_fold(graph.scalar(DType::F32, 1)?, scale)?;
    let ((keys, key_repeats), (values, value_repeats)) =
        (distinct_heads(graph, keys)?, distinct_heads(graph, values)?);
    let has_heads = graph.rank(queries.0)? == 4;
    let lifted = |x| match graph.rank(x)? {
        3 if !has_heads => graph.unsqueeze(x, &[1]),
        _ => Ok(x),
    };
    let upright = |mask| match scores.is_mask_swapped {
        true => graph.transpose(lifted(mask)?, &SWAP),
        false => lifted(mask),
    };
    let flags = scores.selection.map(|(extra, flags, _)| lifted(flags).map(|it| (extra, it)));
    let extras = [
        key_repeats.map(|count| (Extra::KeyRepeats, count)),
        value_repeats.map(|count| (Extra::ValueRepeats, count)),
        flags.transpose()?,
        scores.mask.map(upright).transpose()?.map(|mask| (Extra::Bias, mask)),
    ];
    let (extras, given): (_, Vec<_>) = extras.into_iter().flatten().unzip();
    let hidden = scores.selection.map_or(Hidden::Dropped, |(.., number)| Hidden::Replaced(number));
    let orders = [queries.1, keys.1, values.1];
    let operator = Attention {
        orders,
        extras,
        hidden,
        blind,
        softcap: scores.softcap,
        ..Attention::default()
    };
    let fixed = [lifted(queries.0)?, lifted(keys.0)?, lifted(values.0)?, scale];
    let result = graph.apply(operator, &[&fixed[..], &given].concat())?;
    // Models turn the result back at once, and the two transposes then cancel.
    if has_heads { graph.transpose(result, &[0, 2, 1, 3]) } else { graph.squeeze(result, &[2]) }
}

/// Whether NaN becomes zero; the queries, keys and values; and what happens to their scores.
type Found = (Blind, [Operand; 3], Scores);

fn attention(graph: &Rewriter, node: &Node) -> Option<Found> {
    let [(probabilities, _), values] = product(graph, node)?;
    let unguarded = without_nan_guard(graph, probabilities);
    let (softmax, inputs) = match unguarded {
        Some(unguarded) => graph.made_by::<Softmax>(unguarded)?,
        None => graph.solely_made_by(probabilities)?,
    };
    let mut scores = match swapped(graph, inputs[0]) {
        Some(source) => masked_scores(graph, source)?.swap(graph)?,
        None => masked_scores(graph, inputs[0])?,
    };
    let is_swapped = scores.operands[0].1[3] != 3;
    let queries = source(graph, scores.operands[0], Some(&mut scores.factors), !is_swapped);
    let keys = source(graph, scores.operands[1], Some(&mut scores.factors), false);
    let values = source(graph, values, None, false);
    let rank = graph.fact(probabilities).rank()?;
    let fits = !softmax.log
        && (softmax.axis == -1 || softmax.axis == rank as i64 - 1)
        && graph.fact(queries.0).rank()? == rank
        && queries.1[3] == 3;
    let blind = if unguarded.is_some() { Blind::ZeroIfNan } else { Blind::Nan };
    fits.then_some((blind, [queries, keys, values], scores))
}

/// What `value` is made of by swapping its last two axes, as Keras does with its scores.
fn swapped(graph: &Rewriter, value: Value) -> Option<Value> {
    let (Transpose { permutation }, inputs) = graph.solely_made_by(value)?;
    (as_order(permutation)? == SWAP).then_some(inputs[0])
}

fn as_order(permutation: &[usize]) -> Option<[usize; 4]> {
    let place = |axis: usize| axis + usize::from(axis > 0);
    match *permutation {
        [batch, rows, columns] => Some([place(batch), 1, place(rows), place(columns)]),
        _ => permutation.try_into().ok(),
    }
}

fn masked_scores(graph: &Rewriter, value: Value) -> Option<Scores> {
    let sum = graph.binary_operands(Binary::Add, value).filter(|_| graph.read_count(value) == 1);
    let masked = |bare, mask| Some(Scores { mask: Some(mask), ..scores(graph, bare)? });
    sum.and_then(|sum| either_order(sum, masked)).or_else(|| scores(graph, value))
}

/// `value` as scores without a mask, if nothing else reads it.
fn scores(graph: &Rewriter, value: Value) -> Option<Scores> {
    let selected = graph.solely_made_by::<Select>(value).and_then(|(_, inputs)| {
        let hiding = |extra, seen, hidden| {
            Some((seen, Some((extra, inputs[0], graph.scalar_beside(hidden, seen)? as f32))))
        };
        hiding(Extra::Visible, inputs[1], inputs[2])
            .or_else(|| hiding(Extra::Invisible, inputs[2], inputs[1]))
    });
    let (value, selection) = selected.unwrap_or((value, None));
    let mut factors = Factors::new();
    let mut value = unscaled(graph, value, &mut factors);
    let capped = before_softcap(graph, value, &factors);
    if let Some((inner, _)) = capped {
        // The operator divides by the cap, so that stays among the factors.
        value = unscaled(graph, inner, &mut factors);
    }
    let softcap = capped.map(|(_, cap)| cap);
    let source = swapped(graph, value);
    let value = source.unwrap_or(value);
    let node = graph.producer(value).filter(|_| graph.read_count(value) == 1)?;
    let operands = product(graph, node)?;
    let bare =
        Scores { operands, factors, softcap, selection: None, mask: None, is_mask_swapped: false };
    Some(Scores { selection, ..if source.is_some() { bare.swap(graph)? } else { bare } })
}

/// `x` and `cap`, if `value` is `tanh(x)` and its only factor is a positive `cap`.
fn before_softcap(graph: &Rewriter, value: Value, factors: &Factors) -> Option<(Value, f32)> {
    let (Unary::Tanh, &[x]) = graph.solely_made_by(value)? else { return None };
    let [(Binary::Mul, cap)] = factors[..] else { return None };
    let cap = graph.known_number(cap)? as f32;
    (cap > 0.0 && cap.is_normal()).then_some((x, cap))
}

/// What `operand` repeats each head of, and how often.
fn distinct_heads(
    graph: &Rewriter,
    operand @ (value, order): Operand,
) -> Result<(Operand, Option<Value>)> {
    if graph.rank(value)? != 4 || order[1] != 1 {
        return Ok((operand, None));
    }
    if let Some((reshape, inputs)) = expanded(graph, value).filter(|_| graph.read_count(value) == 1)
    {
        let outputs = graph.apply_many(RepeatHeads(reshape), &inputs)?;
        return Ok(((outputs[0], order), Some(outputs[1])));
    }
    Ok(match gathered(graph, value) {
        Some((heads, repeats)) => {
            (source(graph, (heads, order), None, false), Some(graph.ints(&[repeats as i64])))
        }
        None => (operand, None),
    })
}

/// The operands, if `node` is a bare product of `float32` tensors, both of rank 3 or 4.
fn product(graph: &Rewriter, node: &Node) -> Option<[Operand; 2]> {
    let (&MatMul { transpose_b, activation: Unary::Identity }, &[a, b]) =
        (node.downcast()?, &node.inputs[..])
    else {
        return None;
    };
    let rank = graph.fact(a).rank()?;
    let fits =
        graph.dtype(a) == DType::F32 && matches!(rank, 3 | 4) && graph.fact(b).rank()? == rank;
    fits.then_some([(a, [0, 1, 2, 3]), (b, if transpose_b { [0, 1, 3, 2] } else { [0, 1, 2, 3] })])
}

/// `p`, if `value` is `select(is_nan(p), 0, p)` and nothing else reads either.
fn without_nan_guard(graph: &Rewriter, value: Value) -> Option<Value> {
    let (Select, &[condition, zero, p]) = graph.solely_made_by(value)? else { return None };
    let is_guard = graph.solely_made_by(condition)? == (&Classify::IsNan, &[p][..]);
    (is_guard && graph.scalar_beside(zero, p)? == 0.0 && graph.read_count(p) == 2).then_some(p)
}

/// What `value` is a multiple of.
fn unscaled(graph: &Rewriter, mut value: Value, factors: &mut Factors) -> Value {
    let is_number = |factor: Value| graph.fact(factor).element_count() == Dim::Known(1);
    while let Some(node) = graph.producer(value).filter(|_| graph.read_count(value) == 1) {
        let (function, source, factor) = match as_binary(node) {
            Some((function @ (Binary::Mul | Binary::Div), [x, factor])) if is_number(factor) => {
                (function, x, factor)
            }
            Some((Binary::Mul, [factor, x])) if is_number(factor) => (Binary::Mul, x, factor),
            _ => break,
        };
        if graph.fact(source).rank().is_none_or(|rank| Some(rank) != graph.fact(value).rank()) {
            break;
        }
        factors.push((function, factor));
        value = source;
    }
    value
}

/// Looks through transposes, and through scaling if there are `factors` to collect.
fn source(
    graph: &Rewriter,
    mut operand: Operand,
    mut factors: Option<&mut Factors>,
    keep_last_axis: bool,
) -> Operand {
    // Exporters use no more, and a bound keeps the pass linear.
    for _ in 0..3 {
        if let Some(factors) = &mut factors {
            operand.0 = unscaled(graph, operand.0, factors);
        }
        let transpose = graph.made_by::<Transpose>(operand.0);
        match transpose.and_then(|(it, inputs)| Some((as_order(&it.permutation)?, inputs[0]))) {
            Some((order, source)) if !keep_last_axis || order[3] == 3 => {
                operand = (source, operand.1.map(|axis| order[axis]));
            }
            _ => break,
        }
    }
    operand
}
