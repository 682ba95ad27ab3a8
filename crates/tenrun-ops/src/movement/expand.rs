use crate::support::*;

/// Takes `[x, shape]`, and broadcasts `x` with a tensor of that shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expand;

impl Operator for Expand {
    has_role!(Repeats);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, shape] = inputs.exactly()?;
        let target = match inputs.integers(1)? {
            Some(sizes) => {
                Fact::new(x.dtype, sizes.into_iter().map(to_size).collect::<Result<Vec<_>>>()?)
            }
            None => ranked_by_length(x.dtype, shape)?,
        };
        Ok(vec![broadcast_facts(x.dtype, [x, &target])?])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        Some(vec![axis.broadcast(&inputs[0]), Reach::Sizes])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if inputs[0].len() == outputs[0].len() {
            let view = inputs[0].reshape(outputs[0].shape())?;
            context.recycle(std::mem::replace(&mut outputs[0], view));
            return Ok(());
        }
        let to = View::whole(outputs[0].shape());
        let from = View::broadcast(inputs[0].shape(), &to.shape);
        copy_view(&context.cpu(), inputs[0], &from, &mut outputs[0], &to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_shape_broadcasts_too() {
        let inputs = [tensor(&[2, 1], [1, 2]), ints([1, 1, 2])];
        assert_eq!(run(Expand, &inputs), tensor(&[1, 2, 2], [1, 1, 2, 2]));
    }
}
