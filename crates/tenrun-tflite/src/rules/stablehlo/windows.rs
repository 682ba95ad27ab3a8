//! Padding between and around elements, and reductions over a sliding window.

use super::*;
use crate::rules::movement::dilate;

pub fn pad(node: &Node) -> Result<Value> {
    let options::StableHloPad { low, high, interior } = node.options()?;
    let gaps = per_axis(node, interior, 0, "interior_padding")?;
    let factors = Vec::from_iter(gaps.iter().map(|gap| gap.saturating_add(1)));
    let [x, value] = node.raws()?;
    spread(node, x, &factors, &[low, high].concat(), node.reshape(value, &[])?)
}

/// Pads with the initial value, and reduces as its subgraph says.
pub fn reduce_padded(node: &Node) -> Result<Value> {
    let it: options::StableHloReduceWindow = node.options()?;
    let reduction = reduction_of(node, it.body_subgraph)?;
    let reduction = reduction.ok_or_else(|| unsupported!("the subgraph combines nothing"))?;
    let factors = per_axis(node, it.base_dilations, 1, "base_dilations")?;
    let (before, after) = (it.padding.iter().step_by(2), it.padding.iter().skip(1).step_by(2));
    let amounts = Vec::from_iter(before.chain(after).copied());
    let x = spread(node, node.real(0)?, &factors, &amounts, node.reshape(node.real(1)?, &[])?)?;
    slide(node, x, reduction, [it.window_dimensions, it.window_strides, it.window_dilations])
}

pub fn reduce(node: &Node) -> Result<Value> {
    let reduction = match node.options::<options::ReduceWindow>()?.reduce_function {
        1 => Reduction::Sum,
        2 => Reduction::Product,
        3 | 5 => Reduction::Min,
        4 | 6 => Reduction::Max,
        other => return Err(unsupported!("option reduce_function: {other} is not supported")),
    };
    let [sizes, strides, dilations] = [2, 3, 4].map(|it| node.constant_ints(it, "the window"));
    slide(node, node.real(0)?, reduction, [sizes?, strides?, dilations?])
}

/// One number of at least `least` for each axis of the first input. No numbers mean `least`.
fn per_axis(node: &Node, numbers: Vec<i64>, least: i64, role: &str) -> Result<Vec<i64>> {
    let rank = node.rank_of(0)?;
    let numbers = if numbers.is_empty() { vec![least; rank] } else { numbers };
    let fit = numbers.len() == rank && numbers.iter().all(|&it| it >= least);
    ensure!(fit, "{role} must be {rank} numbers of at least {least}");
    Ok(numbers)
}

/// `amounts` has those before each axis, and then those after. A negative one crops, last of all.
fn spread(node: &Node, x: Value, factors: &[i64], amounts: &[i64], value: Value) -> Result<Value> {
    let mut x = x;
    if factors.iter().any(|&factor| factor > 1) {
        x = dilate(node, x, node.ints(factors), value)?;
    }
    for part in [i64::max, i64::min] {
        let amounts = Vec::from_iter(amounts.iter().map(|&amount| part(amount, 0)));
        if amounts.iter().any(|&amount| amount != 0) {
            x = node.apply(Pad::Constant, &[x, node.ints(&amounts), value])?;
        }
    }
    Ok(x)
}

/// Reduces one axis at a time, and takes in the initial value once.
fn slide(node: &Node, mut x: Value, reduction: Reduction, window: [Vec<i64>; 3]) -> Result<Value> {
    let [sizes, strides, dilations] =
        window.map(|it| per_axis(node, it, 1, "the window's sizes, strides and dilations"));
    let reduction = on_type(reduction, node.dtype(x));
    for (axis, ((size, stride), dilation)) in
        (0..).zip(sizes?.into_iter().zip(strides?).zip(dilations?))
    {
        if (size, stride) == (1, 1) {
            continue;
        }
        let reach = (size - 1).saturating_mul(dilation);
        let taps = steps_below(node, node.ints(&[reach.saturating_add(1)]), dilation)?;
        let starts = steps_below(node, node.sub(node.size_of_axis(x, axis)?, reach)?, stride)?;
        let windows = node.gather(x, node.add(node.unsqueeze(taps, &[1])?, starts)?, axis)?;
        x = node.reduce(reduction, windows, &[axis], false)?;
    }
    combine(node, reduction, x, node.reshape(node.real(1)?, &[])?)
}
