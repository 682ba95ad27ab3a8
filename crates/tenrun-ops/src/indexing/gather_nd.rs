use super::addressing::{copy_picked, picked_slices, visit_slices};
use crate::support::*;

/// Takes `[x, indices]`, and picks a slice of `x` for each tuple along the last axis of `indices`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GatherNd {
    /// The number of leading axes that `x` and `indices` share.
    pub batch_axes: usize,
}

impl Operator for GatherNd {
    has_role!(Selects);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, indices] = inputs.exactly()?;
        Ok(vec![picked_slices(x, indices, self.batch_axes)?])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        Some(match axis.position {
            at if at < self.batch_axes => vec![Reach::Along(at); 2],
            at if at + 1 < inputs[1].rank()? => vec![Reach::Whole, Reach::Along(at)],
            at => vec![Reach::Along(at + inputs[0].rank()? - axis.rank)],
        })
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        copy_picked(true, inputs[0], &mut outputs[0], &|visit| {
            visit_slices(inputs[0].shape(), inputs[1], self.batch_axes, visit)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn tuples_pick_elements_or_slices() {
        let cases = [
            (0, tensor(&[2, 2], [1, -1, 0, 0]), [4, 1].into()),
            (0, tensor(&[1, 1], [1]), tensor(&[1, 2], [3, 4])),
            (1, tensor(&[2, 1], [1, 0]), [2, 3].into()),
            (0, tensor::<i32, 0>(&[0], []), tensor(&[2, 2], [1, 2, 3, 4])),
        ];
        for (batch_axes, indices, expected) in cases {
            assert_eq!(
                run(GatherNd { batch_axes }, &[tensor(&[2, 2], [1, 2, 3, 4]), indices]),
                expected
            );
        }
        assert!(
            refusal(GatherNd { batch_axes: 0 }, &[counting(&[2]), ints([0, 0])])
                .contains("cannot index")
        );
    }
}
