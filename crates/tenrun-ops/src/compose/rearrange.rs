use tenrun_tensor::Limits;

use super::prelude::*;

/// Joins tensors of one shape along a new axis.
pub fn stack(b: &Builder, parts: &[Value], axis: i64) -> Result<Value> {
    let parts = parts.iter().map(|&part| b.unsqueeze(part, &[axis])).collect::<Result<Vec<_>>>()?;
    b.concat(&parts, axis)
}

/// The `count` slices along an axis, each without that axis.
pub fn unstack(b: &Builder, x: Value, axis: i64, count: usize) -> Result<Vec<Value>> {
    let parts = b.apply_many(Split { axis, parts: count }, &[x])?;
    parts.into_iter().map(|part| b.squeeze(part, &[axis])).collect()
}

/// Reverses the order along each of `axes`.
pub fn reverse(b: &Builder, x: Value, axes: Value) -> Result<Value> {
    let axes = int_vector(b, axes)?;
    let for_each_axis = |bound| b.expand(b.ints(&[bound]), b.shape_of(axes)?);
    let backwards = for_each_axis(-1)?;
    b.apply(Slice, &[x, backwards, for_each_axis(i64::MIN)?, axes, backwards])
}

/// [`Pad`] by a `[rank, 2]` matrix of the amounts before and after each axis.
pub fn pad_by_pairs(
    b: &Builder,
    x: Value,
    pairs: Value,
    mode: Pad,
    value: Option<Value>,
) -> Result<Value> {
    let pairs = b.reshape(b.cast(pairs, DType::I64)?, &[-1, 2])?;
    let amounts = b.reshape(b.transpose(pairs, &[1, 0])?, &[-1])?;
    b.apply(mode, &Vec::from_iter([x, amounts].into_iter().chain(value)))
}

/// [`Transpose`] if the permutation is a constant, and [`TransposeBy`] otherwise.
pub fn transpose_by(b: &Builder, x: Value, permutation: Value) -> Result<Value> {
    match b.known_ints(permutation) {
        Some(axes) => b.apply(Transpose::from_signed(&axes)?, &[x]),
        None => b.apply(TransposeBy, &[x, permutation]),
    }
}

/// The arguments of [`one_hot`].
#[derive(Clone, Copy, Debug)]
pub struct OneHot {
    /// The size of the new axis.
    pub depth: Value,
    /// The scalar at each index.
    pub on: Value,
    /// The scalar everywhere else.
    pub off: Value,
    /// The position of the new axis in the result.
    pub axis: i64,
    /// Whether a negative index counts from the end; otherwise it marks nothing.
    pub wraps: bool,
}

/// Marks each index along a new axis. One that is out of range marks nothing.
pub fn one_hot(b: &Builder, indices: Value, encoding: OneHot) -> Result<Value> {
    let OneHot { depth, on, off, axis, wraps } = encoding;
    let (mut indices, depth) = (b.cast(indices, DType::I64)?, int_scalar(b, depth)?);
    if wraps {
        indices =
            b.select(b.binary(Compare::Less, indices, 0)?, b.add(indices, depth)?, indices)?;
    }
    let mut classes = count_up_to(b, depth)?;
    // Comparing takes most of the time, and half as long in 32 bits.
    if b.known_number(depth).is_some_and(|depth| depth < i32::MAX.into()) {
        indices = b.cast(b.min(b.max(indices, -1)?, depth)?, DType::I32)?;
        classes = b.cast(classes, DType::I32)?;
    }
    let indices = b.unsqueeze(indices, &[axis])?;
    // An axis that counts from the end says how many follow it, whatever the rank.
    let rank = if axis < 0 { Limits::current().rank } else { b.rank(indices)? };
    let following = (rank - resolve_axis(axis, rank)?) as i64;
    let classes = b.unsqueeze(classes, &Vec::from_iter(1..following))?;
    b.select(b.binary(Compare::Equal, indices, classes)?, b.reshape(on, &[])?, b.reshape(off, &[])?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compose::folded;
    use crate::support::testing::*;

    #[test]
    fn unstacking_columns_and_stacking_rows_transposes() {
        let swapped =
            folded([tensor(&[2, 2], [1, 2, 3, 4])], |b, [x]| stack(b, &unstack(b, x, -1, 2)?, 0));
        assert_eq!(swapped, tensor(&[2, 2], [1, 3, 2, 4]));
    }

    #[test]
    fn pairs_pad_and_axes_reverse() {
        let inputs = [tensor(&[1, 2], [1, 2]), tensor(&[2, 2], [1, 0, 0, 1]), Tensor::scalar(-1)];
        let result = folded(inputs, |b, [x, pairs, axis]| {
            reverse(b, pad_by_pairs(b, x, pairs, Pad::Constant, None)?, axis)
        });
        assert_eq!(result, tensor(&[2, 3], [0, 0, 0, 0, 2, 1]));
    }

    #[test]
    fn an_index_past_32_bits_marks_nothing() {
        let inputs = [ints([1 << 32, -1 << 32]), ints([2]), Tensor::scalar(1), Tensor::scalar(0)];
        let marks = folded(inputs, |b, [x, depth, on, off]| {
            one_hot(b, x, OneHot { depth, on, off, axis: -1, wraps: false })
        });
        assert_eq!(marks, tensor(&[2, 2], [0; 4]));
    }

    #[test]
    fn a_negative_index_wraps_on_request() {
        let cases = [(-1, false, [0, 1, 0, 0]), (-1, true, [0, 1, 1, 0]), (0, false, [0, 0, 1, 0])];
        for (axis, wraps, expected) in cases {
            let inputs = [ints([1, -2]), ints([2]), Tensor::scalar(1), Tensor::scalar(0)];
            let marks = folded(inputs, |b, [x, depth, on, off]| {
                one_hot(b, x, OneHot { depth, on, off, axis, wraps })
            });
            assert_eq!(marks, tensor(&[2, 2], expected));
        }
    }
}
