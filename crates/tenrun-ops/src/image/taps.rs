//! Reads an image at points between its pixels.

use smallvec::SmallVec;

use crate::support::*;

/// The neighbours of a point along one axis: the offset of each in the image, and its weight.
pub(super) type Taps = SmallVec<[(usize, f64); 4]>;

/// The two neighbours of `position`, held inside an axis of `size` whose steps are `stride` long.
pub(super) fn linear_taps(position: f32, size: usize, stride: usize) -> Taps {
    let position = f64::from(position).clamp(0.0, (size - 1) as f64);
    let (low, fraction) = (position as usize, position.fract());
    Taps::from_slice(&[
        (low * stride, 1.0 - fraction),
        ((low + 1).min(size - 1) * stride, fraction),
    ])
}

/// Adds to `pixel` each combination of one neighbour along every axis, times `weight`.
#[inline(always)]
pub(super) fn accumulate<T: Number>(image: &[T], axes: &[Taps], weight: f64, pixel: &mut [T]) {
    let [rows, columns] = axes else { return accumulate_any(image, axes, weight, pixel) };
    for &(top, upright) in rows {
        for &(left, across) in columns {
            add_pixel(&image[top + left..], weight * upright * across, pixel);
        }
    }
}

fn accumulate_any<T: Number>(image: &[T], axes: &[Taps], weight: f64, pixel: &mut [T]) {
    let Some((taps, inner)) = axes.split_first() else { return add_pixel(image, weight, pixel) };
    for &(offset, factor) in taps {
        accumulate_any(&image[offset..], inner, weight * factor, pixel);
    }
}

#[inline(always)]
fn add_pixel<T: Number>(source: &[T], weight: f64, pixel: &mut [T]) {
    let weight = T::from_f64(weight);
    pixel.iter_mut().zip(source).for_each(|(sum, x)| *sum = sum.plus(x.times(weight)));
}

/// Evaluates `operator` in `float64`, for images that are neither that nor `float32`.
pub(super) fn in_double_precision(
    operator: &dyn Operator,
    inputs: &[&Tensor],
    output: &mut Tensor,
    context: &mut Context,
) -> Result<()> {
    let image = inputs[0].cast(DType::F64)?;
    let results = tenrun_graph::evaluate(operator, &[&[&image], &inputs[1..]].concat(), context)?;
    Ok(results[0].cast_into(output)?)
}
