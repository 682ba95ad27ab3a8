use crate::support::*;

/// Takes `[x, repeats]`, and lays that many copies of `x` along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile;

impl Operator for Tile {
    has_role!(Repeats);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, repeats] = inputs.exactly()?;
        let (Some(dims), Some(repeats)) = (x.dims(), inputs.integers(1)?) else {
            return Ok(vec![Fact::ranked(x.dtype, x.rank().or(axis_count(repeats)?))]);
        };
        ensure!(repeats.len() == dims.len(), "{repeats:?} is not one count for each axis of {x}");
        let tiled = dims.iter().zip(repeats).map(|(&dim, count)| Ok(dim * to_size(count)?));
        Ok(vec![Fact::new(x.dtype, tiled.collect::<Result<Vec<_>>>()?)])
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
        // Each axis becomes two, and the outer one repeats the inner.
        let (own, tiled) = (inputs[0].shape(), outputs[0].shape());
        let source: Shape = own.iter().flat_map(|&size| [1, size]).collect();
        let result: Shape =
            own.iter().zip(tiled.iter()).flat_map(|(&n, all)| [all / n, n]).collect();
        let from = View::broadcast(&source, &result);
        copy_view(&context.cpu(), inputs[0], &from, &mut outputs[0], &View::whole(&result))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn whole_copies_repeat() {
        let inputs = [tensor(&[1, 2], [1, 2]), ints([2, 2])];
        assert_eq!(run(Tile, &inputs), tensor(&[2, 4], [1, 2, 1, 2, 1, 2, 1, 2]));
    }
}
