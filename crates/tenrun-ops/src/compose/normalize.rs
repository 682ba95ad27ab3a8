use super::prelude::*;

/// The arguments of [`batch_norm`]. Each tensor broadcasts with the input.
#[derive(Clone, Copy, Debug)]
pub struct BatchNorm {
    /// Subtracted first.
    pub mean: Value,
    /// The square of what the difference is divided by.
    pub variance: Value,
    /// Multiplies the quotient.
    pub scale: Option<Value>,
    /// Added last.
    pub offset: Option<Value>,
    /// Added to the variance.
    pub epsilon: f32,
}

/// Normalizes by given statistics, as one multiplication and one addition that a layer can absorb.
pub fn batch_norm(b: &Builder, x: Value, norm: BatchNorm) -> Result<Value> {
    let dtype = b.dtype(x);
    let wide = |value| b.cast(value, if dtype == DType::F64 { dtype } else { DType::F32 });
    let mut factor = b.unary(Unary::Rsqrt, b.add(wide(norm.variance)?, norm.epsilon)?)?;
    if let Some(scale) = norm.scale {
        factor = b.mul(factor, wide(scale)?)?;
    }
    let scaled_mean = b.mul(wide(norm.mean)?, factor)?;
    let shift = match norm.offset {
        Some(offset) => b.sub(wide(offset)?, scaled_mean)?,
        None => b.unary(Unary::Neg, scaled_mean)?,
    };
    b.cast(b.add(b.mul(wide(x)?, factor)?, shift)?, dtype)
}

/// The arguments of [`local_response_norm`].
#[derive(Clone, Copy, Debug)]
pub struct LocalResponse {
    /// The axis of the channels.
    pub axis: i64,
    /// How many channels before and after its own an element's sum takes in.
    pub reach: (usize, usize),
    /// Added to the scaled sum.
    pub bias: f32,
    /// Scales the sum, not the mean.
    pub alpha: f32,
    /// The exponent.
    pub beta: f32,
}

/// `x / (bias + alpha * sum)^beta`, where the sum is of the squares of neighbouring channels.
pub fn local_response_norm(b: &Builder, x: Value, norm: LocalResponse) -> Result<Value> {
    let rank = b.rank(x)?;
    let (axis, sizes) = (resolve_axis(norm.axis, rank)?, sizes_of(b, x, rank)?);
    let most = axis_size(&b.fact(x), norm.axis)?.known().unwrap_or(usize::MAX).min(1 << 30);
    let (before, after) = (norm.reach.0.min(most), norm.reach.1.min(most));
    let lines = [product(b, &sizes[..axis])?, sizes[axis], product(b, &sizes[axis + 1..])?];
    let squares = reshape_to_sizes(b, b.unary(Unary::Square, x)?, &lines)?;
    // A pool's vectors run along its last axis, which must therefore be long.
    let turned = |it| if axis + 1 == rank { b.transpose(it, &[2, 1, 0]) } else { Ok(it) };
    let window = Window { padding: Padding::Explicit(vec![(before, after)]), ..Window::plain(1) };
    let taps = before + 1 + after;
    let average = Pool {
        pooling: Pooling::PaddedAverage,
        taps: vec![taps],
        window,
        overhang: Overhang::Never,
    };
    let means = reshape_to_sizes(b, turned(b.apply(average, &[turned(squares)?])?)?, &sizes)?;
    let base = b.add(b.mul(means, f64::from(norm.alpha) * taps as f64)?, norm.bias)?;
    // Nearly all models have one of two exponents, and roots are far quicker than a power.
    let root = |it| b.unary(Unary::Sqrt, it);
    match norm.beta {
        0.5 => b.div(x, root(base)?),
        0.75 => root(base).and_then(|half| b.div(x, b.mul(half, root(half)?)?)),
        beta => b.mul(x, b.binary(Binary::Pow, base, -beta)?),
    }
}

/// `x / sqrt(max(sum, epsilon))`, where the sum is of the squares along `axes`.
pub fn l2_normalize(b: &Builder, x: Value, axes: &[i64], epsilon: f32) -> Result<Value> {
    let sum = b.reduce(Reduction::Sum, b.unary(Unary::Square, x)?, axes, true)?;
    b.mul(x, b.unary(Unary::Rsqrt, b.max(sum, epsilon)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compose::folded;
    use crate::support::testing::*;

    #[test]
    fn each_norm_follows_its_formula() {
        let x = || tensor(&[1, 2], [3f32, 4.0]);
        let unit = folded([x()], |b, [x]| l2_normalize(b, x, &[-1], 1e-12));
        assert_close(&unit, &tensor(&[1, 2], [0.6f32, 0.8]));

        for beta in [0.5, 0.75, 1.0] {
            let norm = LocalResponse { axis: 1, reach: (0, 1), bias: 2.0, alpha: 2.0, beta };
            let rows = tensor(&[2, 2], [3f32, 4.0, 1.0, 0.0]);
            let damped = folded([rows], |b, [x]| local_response_norm(b, x, norm));
            let pairs = [(3.0, 52f32), (4.0, 34.0), (1.0, 4.0), (0.0, 2.0)];
            assert_close(&damped, &tensor(&[2, 2], pairs.map(|(x, base)| x / base.powf(beta))));
        }

        let normed =
            folded([x(), [1f32, 2.0].into(), [3f32, 15.0].into()], |b, [x, mean, variance]| {
                batch_norm(
                    b,
                    x,
                    BatchNorm {
                        mean,
                        variance,
                        scale: Some(mean),
                        offset: Some(variance),
                        epsilon: 1.0,
                    },
                )
            });
        assert_close(&normed, &tensor(&[1, 2], [4f32, 16.0]));
    }
}
