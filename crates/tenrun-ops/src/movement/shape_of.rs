use crate::support::*;

/// The sizes of some of a tensor's axes, as `int64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShapeOf {
    /// The first axis, clamped to the rank.
    pub start: i64,
    /// One past the last axis, clamped to the rank.
    pub end: i64,
}

impl ShapeOf {
    /// The whole shape.
    pub const ALL: Self = Self { start: 0, end: i64::MAX };

    /// Its share of all the `axes`.
    pub fn pick<'a, T>(&self, axes: &'a [T]) -> &'a [T] {
        let rank = axes.len() as i64;
        let bound = |axis: i64| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize;
        axes.get(bound(self.start)..bound(self.end)).unwrap_or_default()
    }
}

impl Operator for ShapeOf {
    has_role!(Measures);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        Ok(vec![Fact::new(DType::I64, [x.dims().map(|dims| self.pick(dims).len())])])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        for (slot, &size) in outputs[0].as_mut_slice()?.iter_mut().zip(self.pick(inputs[0].shape()))
        {
            *slot = size as i64;
        }
        Ok(())
    }

    fn value_from_shapes(&self, inputs: &[Fact]) -> Option<Tensor> {
        self.pick(inputs[0].dims()?).iter().map(|dim| i64::try_from(dim.known()?).ok()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn bounds_are_clamped() {
        let x = [counting(&[2, 3, 4])];
        assert_eq!(run(ShapeOf { start: -9, end: -1 }, &x), ints([2, 3]));
        assert_eq!(run(ShapeOf { start: 2, end: 1 }, &x), ints([]));
    }
}
