//! Writes where the matching gather reads. Updates apply in order, so the last one wins.

use super::addressing::*;
use crate::Reduction;
use crate::support::*;

/// Takes `[x, indices, updates]`, and updates the slices that [`GatherNd`](crate::GatherNd) picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScatterNd {
    /// How an update combines with what is there, if it does not replace it. Not `Mean`.
    pub reduction: Option<Reduction>,
}

/// Takes `[x, indices, updates]`, and updates what [`GatherElements`](crate::GatherElements) picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScatterElements {
    /// The axis that the indices run along.
    pub axis: i64,
    /// How an update combines with what is there, if it does not replace it. Not `Mean`.
    pub reduction: Option<Reduction>,
}

fn check_updates(picked: &Fact, updates: &Fact, reduction: Option<Reduction>) -> Result<()> {
    let dtype = check_same_type([picked, updates])?;
    if let (Some(a), Some(b)) = (picked.dims(), updates.dims()) {
        let agree = a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.may_equal(b));
        ensure!(agree, "the indices pick {picked}, but the updates are {updates}");
    }
    let is_real = dtype.is_float() || dtype.is_integer() || dtype == DType::Bool;
    match reduction {
        Some(reduction) if reduction == Reduction::Mean || !is_real => {
            Err(unsupported!("cannot scatter {dtype} with the reduction {reduction:?}"))
        }
        _ => Ok(()),
    }
}

/// Applies the runs of `updates` that `plan` visits.
fn scatter(
    target: &mut Tensor,
    updates: &Tensor,
    reduction: Option<Reduction>,
    plan: &dyn Fn(&mut Visit) -> Result<()>,
) -> Result<()> {
    if updates.is_empty() {
        return Ok(());
    }
    let Some(reduction) = reduction else {
        return copy_picked(false, updates, target, plan);
    };
    match_number!(target.dtype(), T => {
        let (target, updates) = (target.as_mut_slice::<T>()?, updates.as_slice::<T>()?);
        plan(&mut |picked| {
            if picked.len == 1 {
                picked.runs().for_each(|(to, from)| combine(reduction, &mut target[to..=to], &updates[from..=from]));
                return Ok(());
            }
            Ok(picked.runs().try_for_each(|(to, from)| in_pieces(&mut target[to..to + picked.len], |first, totals| {
                combine(reduction, totals, &updates[from + first..]);
            }))?)
        })
    }, _ => {
        let wide = if target.dtype().is_float() { DType::F32 } else { DType::I64 };
        let mut copy = target.cast(wide)?;
        scatter(&mut copy, &updates.cast(wide)?, Some(reduction), plan)?;
        Ok(copy.cast_into(target)?)
    })
}

#[inline]
fn combine<T: Number>(reduction: Reduction, totals: &mut [T], updates: &[T]) {
    for (total, &update) in totals.iter_mut().zip(updates) {
        *total = match reduction {
            Reduction::Sum | Reduction::Mean => total.plus(update),
            Reduction::Product => total.times(update),
            Reduction::Min => total.lesser(update),
            Reduction::Max => total.greater(update),
        };
    }
}

impl Operator for ScatterNd {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, indices, updates] = inputs.exactly()?;
        check_updates(&picked_slices(x, indices, 0)?, updates, self.reduction)?;
        Ok(vec![x.clone()])
    }

    fn evaluate_in_place(&self, x: &mut Tensor, inputs: &[&Tensor], _: &mut Context) -> Result<()> {
        let shape = x.shape().clone();
        scatter(x, inputs[1], self.reduction, &|visit| visit_slices(&shape, inputs[0], 0, visit))
    }

    evaluated_in_place!();
}

impl Operator for ScatterElements {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, indices, updates] = inputs.exactly()?;
        check_updates(&picked_elements(x, indices, self.axis)?, updates, self.reduction)?;
        Ok(vec![x.clone()])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        (!axis.is(self.axis)).then(|| vec![Reach::Along(axis.position); 3])
    }

    fn evaluate_in_place(&self, x: &mut Tensor, inputs: &[&Tensor], _: &mut Context) -> Result<()> {
        let shape = x.shape().clone();
        scatter(x, inputs[1], self.reduction, &|visit| {
            visit_elements(&shape, inputs[0], self.axis, visit)
        })
    }

    evaluated_in_place!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn repeated_indices_combine() {
        let cases = [
            (None, [1i8, 2, 7, 0]),
            (Some(Reduction::Sum), [1, 2, 15, 10]),
            (Some(Reduction::Product), [1, 2, 105, 0]),
            (Some(Reduction::Max), [1, 2, 7, 6]),
        ];
        for (reduction, expected) in cases {
            let [x, updates, expected] =
                [[1, 2, 3, 4], [5, 6, 7, 0], expected].map(|it| tensor(&[2, 2], it));
            let rows = [x.clone(), tensor(&[2, 1], [1, -1]), updates.clone()];
            assert_eq!(run(ScatterNd { reduction }, &rows), expected);
            let elements = [x, tensor(&[2, 2], [1; 4]), updates];
            assert_eq!(run(ScatterElements { axis: 0, reduction }, &elements), expected);
        }
    }

    #[test]
    fn updates_must_have_the_picked_shape() {
        let inputs = [counting(&[2, 2]), ints([0]), counting(&[3])];
        assert!(refusal(ScatterNd { reduction: None }, &inputs).contains("the indices pick"));
    }
}
