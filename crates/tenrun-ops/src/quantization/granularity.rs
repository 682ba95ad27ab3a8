use crate::support::*;

/// Which elements share a scale. A scale with one element serves the whole tensor, whatever is
/// said here. The zero point has one element, or as many as the scale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Granularity {
    /// The axis that the scales run along.
    pub axis: i64,
    /// If 0, the scale is a vector with an element for each index of the axis. Otherwise it has
    /// the tensor's shape, but for one index of the axis in the place of each block of this many.
    pub block_size: usize,
}

impl Granularity {
    /// One scale for each index of `axis`.
    pub fn along(axis: i64) -> Self {
        Self { axis, block_size: 0 }
    }

    pub(super) fn check(self, x: &Fact, scale: &Fact, zero_point: &Fact) -> Result<()> {
        ensure!(scale.dtype.is_float(), "the scale must be a float, but is {scale}");
        let (scales, zero_points) = (scale.element_count(), zero_point.element_count());
        ensure!(
            zero_points.may_equal(1) || zero_points.may_equal(scales),
            "the zero point {zero_point} does not match the scale {scale}"
        );
        let (Some(dims), Some(given), false) = (x.dims(), scale.dims(), scales.may_equal(1)) else {
            return Ok(());
        };
        let Self { axis, block_size } = self;
        let position = resolve_axis(axis, dims.len())?;
        if block_size == 0 {
            let fits = scales.may_equal(dims[position]);
            ensure!(fits, "the scale {scale} does not match axis {axis} of {x}");
            return Ok(());
        }
        let mut blocks = dims.to_vec();
        blocks[position] = dims[position].map(|size| size.div_ceil(block_size));
        ensure!(
            blocks.len() == given.len() && blocks.iter().zip(given).all(|(a, b)| a.may_equal(b)),
            "the scale {scale} does not match blocks of {block_size} along axis {axis} of {x}"
        );
        Ok(())
    }

    /// Replaces each element of a non-empty tensor by `change(element, scale, zero point)`.
    pub(super) fn apply<T: Real>(
        self,
        values: &mut Tensor,
        [scale, zero_point]: [&Tensor; 2],
        change: impl Fn(T, f32, T) -> T,
    ) -> Result<()> {
        let (scales, zero_points) = (scale.cast(DType::F32)?, zero_point.cast(T::DTYPE)?);
        let (scales, zero_points) = (scales.as_slice::<f32>()?, zero_points.as_slice::<T>()?);
        let (AxisSplit { len, inner, .. }, block_size) = match scales.len() {
            1 => (AxisSplit::around(values.shape(), 0..0), 0),
            _ => (AxisSplit::new(values.shape(), self.axis)?, self.block_size),
        };
        let pair = |at: usize| (scales[at], zero_points[at.min(zero_points.len() - 1)]);
        let change_all = |values: &mut [T], (scale, zero_point)| {
            in_pieces(values, |_, piece| {
                piece.iter_mut().for_each(|value| *value = change(*value, scale, zero_point))
            })
        };
        let (blocks, block_len) =
            (len.div_ceil(block_size.max(1)), block_size.clamp(1, len) * inner);
        for (outer, slab) in values.as_mut_slice::<T>()?.chunks_mut(len * inner).enumerate() {
            if (block_size, inner) == (0, 1) {
                in_pieces(slab, |first, piece| {
                    let values = piece.iter_mut().zip(&scales[first..]);
                    match *zero_points {
                        [only] => {
                            values.for_each(|(value, &scale)| *value = change(*value, scale, only))
                        }
                        _ => values.zip(&zero_points[first..]).for_each(
                            |((value, &scale), &zero)| *value = change(*value, scale, zero),
                        ),
                    }
                })?;
                continue;
            }
            for (block, values) in slab.chunks_mut(block_len).enumerate() {
                let first = (outer * blocks + block) * inner;
                match (block_size, inner) {
                    (0, _) => change_all(values, pair(block)),
                    (_, 1) => change_all(values, pair(first)),
                    _ => values
                        .chunks_mut(1)
                        .zip((first..first + inner).cycle())
                        .try_for_each(|(value, at)| change_all(value, pair(at))),
                }?;
            }
        }
        Ok(())
    }
}
