use super::addressing::{ElementPlaces, copy_picked, picked_elements, visit_elements};
use crate::support::*;

/// Takes `[x, indices]` of one rank. Each index picks the element of `x` at its own position, but
/// for one axis, along which it gives the position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GatherElements {
    /// The axis to pick along.
    pub axis: i64,
}

impl Operator for GatherElements {
    has_role!(Selects);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, indices] = inputs.exactly()?;
        Ok(vec![picked_elements(x, indices, self.axis)?])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let along = Reach::Along(axis.position);
        Some(vec![if axis.is(self.axis) { Reach::Whole } else { along }, along])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, indices, output) = (inputs[0], inputs[1], &mut outputs[0]);
        match_width!(x.dtype(), T => {
            let places = ElementPlaces::new(x.shape(), indices, self.axis)?;
            let (x, indices) = (bits::<T>(x)?, Indices::of(indices)?);
            let set = |y: &mut T, place: usize| *y = x[place];
            write_bits(output, |output| for_each_part(&context.cpu(), 4, output, &|first, part| match indices {
                Indices::Narrow(indices) => places.locate(indices, first, part, set),
                Indices::Wide(indices) => places.locate(indices, first, part, set),
            }))
        }, _ => copy_picked(true, x, output, &|visit| visit_elements(x.shape(), indices, self.axis, visit)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn indices_may_be_smaller_than_the_tensor() {
        let inputs = [tensor(&[2, 3], [1, 2, 3, 4, 5, 6]), tensor(&[2, 2], [1, 0, 0, -1])];
        assert_eq!(run(GatherElements { axis: 0 }, &inputs), tensor(&[2, 2], [4, 2, 1, 5]));
        assert_eq!(run(GatherElements { axis: 1 }, &inputs), tensor(&[2, 2], [2, 1, 4, 6]));
        let too_wide = [counting(&[2, 1]), inputs[1].clone()];
        assert!(refusal(GatherElements { axis: 0 }, &too_wide).contains("cannot index"));
    }
}
