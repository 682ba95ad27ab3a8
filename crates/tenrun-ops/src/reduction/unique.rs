use std::cmp::Ordering;

use tenrun_tensor::{ByteString, match_real, try_vec, try_with_capacity};

use super::radix::ascending_positions;
use crate::Gather;
use crate::support::*;

/// Gives the distinct slices along an axis, and three `int64` vectors: where each first occurs,
/// which of them each slice of the input is, and how often each occurs. All NaNs are one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unique {
    /// Without one, the input is flattened.
    pub axis: Option<i64>,
    /// Whether they come in ascending order; otherwise in that of their first occurrence.
    pub sorted: bool,
}

/// The start and end of some equal elements, in their sorted order.
type Run = [usize; 2];

fn positions(len: usize) -> Result<Vec<usize>> {
    let mut positions = try_vec(0, len)?;
    in_pieces(&mut positions, |first, piece| {
        piece.iter_mut().zip(first..).for_each(|(it, at)| *it = at)
    })?;
    Ok(positions)
}

/// Positions in the order that `compare` gives them, and the runs of equal ones.
fn sorted_runs(
    len: usize,
    compare: impl Fn(usize, usize) -> Result<Ordering>,
) -> Result<(Vec<usize>, Vec<Run>)> {
    let mut order = positions(len)?;
    sort_paced(&mut order, |&a, &b| Ok(compare(a, b)?.is_lt()))?;
    with_runs(order, |a, b| Ok(compare(a, b)?.is_eq()))
}

fn with_runs(
    order: Vec<usize>,
    are_equal: impl Fn(usize, usize) -> Result<bool>,
) -> Result<(Vec<usize>, Vec<Run>)> {
    let mut runs = try_with_capacity::<Run>(order.len())?;
    for at in 0..order.len() {
        pace(1)?;
        match runs.last_mut() {
            Some(run) if are_equal(order[at - 1], order[at])? => run[1] += 1,
            _ => runs.push([at, at + 1]),
        }
    }
    Ok((order, runs))
}

/// Numbers in the order of the elements.
fn sort_keys(x: &Tensor) -> Result<Tensor> {
    let Ok(strings) = x.as_slice::<ByteString>() else {
        return match_real!(x.dtype(), T => {
            let values = x.as_slice::<T>()?;
            Ok(Tensor::from_fn([x.len()], |at| sort_key(values[at]))?)
        }, _ => sort_keys(&x.cast(DType::F32)?));
    };
    let (order, runs) = sorted_runs(x.len(), |a, b| {
        pace(1 + strings[a].len() / 16)?;
        Ok(strings[a].cmp(&strings[b]))
    })?;
    let mut keys = Tensor::zeros(DType::U64, [x.len()])?;
    number_runs(&order, &runs, keys.as_mut_slice::<u64>()?)?;
    Ok(keys)
}

/// Gives each position the number of its run.
fn number_runs<T: Real>(order: &[usize], runs: &[Run], numbers: &mut [T]) -> Result<()> {
    for (number, &[start, end]) in (0..).zip(runs) {
        for &at in &order[start..end] {
            pace(1)?;
            numbers[at] = T::from_i128(number);
        }
    }
    Ok(())
}

impl Operator for Unique {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(!x.dtype.is_complex() && x.dtype != DType::Variant, "cannot order {x}");
        let (distinct, len) = match self.axis {
            Some(axis) => (replace_axis(x, axis, &[Dim::Unknown])?, axis_size(x, axis)?),
            None => (Fact::ranked(x.dtype, Some(1)), x.element_count()),
        };
        let for_each_distinct = Fact::ranked(DType::I64, Some(1));
        Ok(vec![
            distinct,
            for_each_distinct.clone(),
            Fact::new(DType::I64, [len]),
            for_each_distinct,
        ])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let x = if self.axis.is_some() {
            inputs[0].clone()
        } else {
            inputs[0].reshape([inputs[0].len()])?
        };
        let (axis, keys) = (self.axis.unwrap_or(0), sort_keys(&x)?);
        let AxisSplit { len, inner, .. } = AxisSplit::new(x.shape(), axis)?;
        let keys = keys.as_slice::<u64>()?;
        let slice = |at: usize| {
            keys.chunks((len * inner).max(1)).map(move |block| &block[at * inner..][..inner])
        };
        let (order, mut runs) = match keys.len() == len {
            true => with_runs(ascending_positions(keys)?, |a, b| Ok(keys[a] == keys[b]))?,
            false => sorted_runs(len, |a, b| {
                pace(1 + keys.len() / len)?;
                Ok(slice(a).cmp(slice(b)))
            })?,
        };
        if !self.sorted {
            sort_paced(&mut runs, |a, b| Ok(order[a[0]] < order[b[0]]))?;
        }
        number_runs(&order, &runs, outputs[2].as_mut_slice::<i64>()?)?;
        outputs[1] = Tensor::from_fn([runs.len()], |at| order[runs[at][0]] as i64)?;
        outputs[3] = Tensor::from_fn([runs.len()], |at| (runs[at][1] - runs[at][0]) as i64)?;
        let gather = Gather { axis, batch_axes: 0 };
        outputs[0] = tenrun_graph::evaluate(&gather, &[&x, &outputs[1]], context)?.remove(0);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn unsorted_values_keep_their_first_place() {
        let found = run_all(
            Unique { axis: None, sorted: false },
            &[Tensor::from_strings(["b", "a", "a", "c"])],
        );
        let distinct = Tensor::from_strings(["b", "a", "c"]);
        assert_eq!(
            found.unwrap(),
            [distinct, ints([0, 1, 3]), ints([0, 1, 1, 2]), ints([1, 2, 1])]
        );
    }

    #[test]
    fn slices_sort_like_words() {
        let found = run_all(
            Unique { axis: Some(-1), sorted: true },
            &[tensor(&[2, 3], [1, 1, 1, 5, -2, 5])],
        );
        assert_eq!(
            found.unwrap(),
            [tensor(&[2, 2], [1, 1, -2, 5]), ints([1, 0]), ints([1, 0, 1]), ints([1, 2])]
        );
    }
}
