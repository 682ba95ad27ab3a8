use crate::support::*;

/// Takes `[x, pads, value?]`. `pads` has the amounts before each axis, then those after each.
///
/// A negative amount crops, before anything is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pad {
    /// Adds the value, or zero.
    Constant,
    /// Repeats the outermost element.
    Edge,
    /// Mirrors about the outermost element.
    Reflect,
    /// Mirrors with the outermost element.
    Symmetric,
    /// Continues from the other end.
    Wrap,
}

impl Pad {
    /// The index among `len` elements that fills `position`, which counts from the first of them.
    fn source(self, position: i64, len: i64) -> i64 {
        let fold = |period: i64, turn: i64| {
            let phase = position.rem_euclid(period.max(1));
            if phase < len { phase } else { turn - phase }
        };
        match self {
            Self::Constant | Self::Edge => position.clamp(0, len - 1),
            Self::Reflect => fold(2 * len - 2, 2 * len - 2),
            Self::Symmetric => fold(2 * len, 2 * len - 1),
            Self::Wrap => position.rem_euclid(len),
        }
    }

    /// Fills the margins axis by axis, from the part of `output` that is `filled` so far.
    fn extend(self, output: &mut Tensor, filled: &View, before: &[usize]) -> Result<()> {
        const CACHED_BYTES: usize = 16 << 10;
        let size =
            output.dtype().size().ok_or_else(|| unsupported!("{self:?} padding takes numbers"))?;
        ensure!(!filled.shape.contains(&0), "there is no element to pad with");
        let shape = output.shape().clone();
        output.write_bytes(|bytes| {
            for (axis, &start) in before.iter().enumerate() {
                let split = AxisSplit::around(&shape, axis..axis + 1);
                let (row, len) = (split.inner * size, filled.shape[axis]);
                // A margin at a time, through as many blocks as stay in the cache.
                let block_len = split.len * row;
                for blocks in bytes.chunks_mut((CACHED_BYTES / block_len).max(1) * block_len) {
                    for to in (0..start).chain(start + len..split.len) {
                        pace(1 + blocks.len() / split.len)?;
                        let from =
                            start + self.source(to as i64 - start as i64, len as i64) as usize;
                        match row {
                            4 => blocks
                                .as_chunks_mut::<4>()
                                .0
                                .chunks_exact_mut(split.len)
                                .for_each(|it| it[to] = it[from]),
                            _ => blocks.chunks_exact_mut(block_len).for_each(|it| {
                                it.copy_within(from * row..(from + 1) * row, to * row)
                            }),
                        }
                    }
                }
            }
            Ok(())
        })?
    }
}

impl Operator for Pad {
    has_role!(Joins);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, _] = inputs.leading(3)?;
        if let Some(value) = inputs.get(2) {
            let fits = value.dtype == x.dtype && value.element_count().may_equal(1);
            ensure!(fits, "cannot pad {x} with {value}");
        }
        let (Some(dims), Some(pads)) = (x.dims(), inputs.integers(1)?) else {
            return Ok(vec![Fact::ranked(x.dtype, x.rank())]);
        };
        ensure!(pads.len() == 2 * dims.len(), "{pads:?} is not two amounts for each axis of {x}");
        let padded = dims.iter().enumerate().map(|(axis, dim)| {
            let Some(size) = dim.known() else { return Ok(Dim::Unknown) };
            let added = i128::from(pads[axis]) + i128::from(pads[axis + dims.len()]);
            let size = usize::try_from(size as i128 + added);
            size.map(Dim::Known).map_err(|_| invalid!("cannot pad {x} by {pads:?}"))
        });
        Ok(vec![Fact::new(x.dtype, padded.collect::<Result<Vec<_>>>()?)])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let pads = inputs.integers(1).ok()??;
        axis.kept_if(pads[axis.position] == 0 && pads[axis.rank + axis.position] == 0)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, pads, output) = (inputs[0], integers(inputs[1])?, &mut outputs[0]);
        let (mut from, mut to) = (View::whole(x.shape()), View::whole(output.shape()));
        let mut before = x.shape().clone();
        for (axis, &size) in x.shape().iter().enumerate() {
            let cropped = |pad: i64| pad.min(0).unsigned_abs().min(size as u64) as usize;
            let start = cropped(pads[axis]);
            let len = (size - start).saturating_sub(cropped(pads[axis + x.rank()]));
            before[axis] = pads[axis].clamp(0, output.shape()[axis] as i64) as usize;
            from = from.narrowed(axis, start, len, 1);
            to = to.narrowed(axis, before[axis], len, 1);
        }
        if *self == Self::Constant {
            fill_margins(inputs.get(2).copied(), output, &to.shape, &before, context)?;
        }
        copy_view(&context.cpu(), x, &from, output, &to)?;
        if *self == Self::Constant { Ok(()) } else { self.extend(output, &to, &before) }
    }
}

/// Writes `value`, or zero, around a core of `core` sizes that starts at `before`.
fn fill_margins(
    value: Option<&Tensor>,
    output: &mut Tensor,
    core: &[usize],
    before: &[usize],
    context: &mut Context,
) -> Result<()> {
    let value =
        value.map_or_else(|| Tensor::zeros(output.dtype(), [1]), |value| Ok(value.clone()))?;
    let mut unfilled = View::whole(output.shape());
    for axis in 0..core.len() {
        let end = before[axis] + core[axis];
        for (start, len) in [(0, before[axis]), (end, unfilled.shape[axis] - end)] {
            let margin = unfilled.clone().narrowed(axis, start, len, 1);
            let from = View::broadcast(&Shape::default(), &margin.shape);
            copy_view(&context.cpu(), &value, &from, output, &margin)?;
        }
        unfilled = unfilled.narrowed(axis, before[axis], core[axis], 1);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn modes_match_numpy_even_past_one_period() {
        let cases = [
            (Pad::Constant, [0, 0, 0, 0, 1, 2, 3, 0]),
            (Pad::Edge, [1, 1, 1, 1, 1, 2, 3, 3]),
            (Pad::Reflect, [1, 2, 3, 2, 1, 2, 3, 2]),
            (Pad::Symmetric, [3, 3, 2, 1, 1, 2, 3, 3]),
            (Pad::Wrap, [3, 1, 2, 3, 1, 2, 3, 1]),
        ];
        for (mode, expected) in cases {
            assert_eq!(run(mode, &[ints([1, 2, 3]), ints([4, 1])]), ints(expected), "{mode:?}");
        }
    }

    #[test]
    fn corners_are_filled_and_negative_amounts_crop() {
        let (x, pads) = (tensor(&[2, 2], [1, 2, 3, 4]), ints([1, -1, 0, 1]));
        assert_eq!(run(Pad::Edge, &[x.clone(), pads.clone()]), tensor(&[3, 2], [2, 2, 2, 2, 4, 4]));
        assert_eq!(
            run(Pad::Constant, &[x, pads, Tensor::scalar(9)]),
            tensor(&[3, 2], [9, 9, 2, 9, 4, 9])
        );
    }
}
