use crate::support::*;

/// Takes the scalars `[start, limit, step]`, and counts from the first towards the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range;

fn length(start: &Tensor, limit: &Tensor, step: &Tensor) -> Result<usize> {
    fn scalars<T: Real>(tensors: [&Tensor; 3]) -> Result<[T; 3]> {
        let [a, b, c] = tensors.map(|tensor| tensor.cast(T::DTYPE)?.item().copied());
        Ok([a?, b?, c?])
    }
    let steps = if start.dtype().is_integer() {
        let [start, limit, step] = scalars::<i64>([start, limit, step])?.map(i128::from);
        (limit - start + step - step.signum()).checked_div(step).map_or(f64::NAN, |n| n as f64)
    } else {
        let [start, limit, step] = scalars::<f64>([start, limit, step])?;
        ((limit - start) / step).ceil()
    };
    ensure!(steps.is_finite(), "the step must not be 0, and the bounds must be finite");
    Ok(steps as usize)
}

impl Operator for Range {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let dtype = check_numbers(inputs.exactly::<3>()?)?;
        let len = match [0, 1, 2].map(|input| inputs.value(input)) {
            [Some(start), Some(limit), Some(step)] => Some(length(start, limit, step)?),
            _ => None,
        };
        Ok(vec![Fact::new(dtype, [len])])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        match_number!(inputs[0].dtype(), T => {
            let (start, step) = (*inputs[0].item::<T>()?, *inputs[2].item::<T>()?);
            Ok(in_pieces(outputs[0].as_mut_slice()?, |first, piece| {
                let nth = |turn: usize| start.plus(step.times(T::from_i128(turn as i128)));
                let mut next = nth(first);
                for (turn, slot) in (first + 1..).zip(piece) {
                    *slot = next;
                    // Adding is quicker, but a float's roundings would pile up.
                    next = if T::DTYPE.is_float() { nth(turn) } else { next.plus(step) };
                }
            })?)
        }, _ => widened(self, inputs, outputs, context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_limit_is_left_out() {
        assert_eq!(run(Range, &[10i64, 4, -3].map(Tensor::scalar)), ints([10, 7]));
        assert_eq!(run(Range, &[3i64, 1, 1].map(Tensor::scalar)), ints([]));
        assert_eq!(run(Range, &[0f32, 1.1, 0.5].map(Tensor::scalar)), [0f32, 0.5, 1.0].into());
        assert!(refusal(Range, &[0, 1, 0].map(Tensor::scalar)).contains("must not be 0"));
    }
}
