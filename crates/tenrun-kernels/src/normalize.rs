//! Layer and RMS normalization of contiguous rows.
//!
//! Each row is read three times while it is in the cache: for its mean, for its variance around that
//! mean, and for the result. The one-pass formula `E[x²] - E[x]²` would lose the variance of a row
//! whose mean is large.

use crate::Cpu;
use crate::simd::{Lanes, dispatch, inlined};
use crate::wide::{Wide, WideLanes};

/// Turns each row into `(row - mean) / √(variance + epsilon) * scale + bias`.
#[derive(Clone, Copy, Debug)]
pub struct Normalization<'a> {
    /// The length of a row.
    pub len: usize,
    /// Whether the mean is taken out. RMS normalization takes it to be zero.
    pub centred: bool,
    /// Added to the variance.
    pub epsilon: f32,
    /// One value for each place in a row.
    pub scale: Option<&'a [f32]>,
    /// One value for each place in a row.
    pub bias: Option<&'a [f32]>,
}

impl Normalization<'_> {
    /// Normalizes the rows of `input`, or those of `output` in place.
    ///
    /// # Panics
    /// If a slice has the wrong length.
    pub fn run(&self, cpu: &Cpu, input: Option<&[f32]>, output: &mut [f32]) {
        let len = self.len;
        assert!(
            output.len().is_multiple_of(len) && input.is_none_or(|it| it.len() == output.len())
        );
        assert!([self.scale, self.bias].into_iter().flatten().all(|values| values.len() == len));
        cpu.for_each_chunk(output, len, len.saturating_mul(2).saturating_add(64), |first, rows| {
            dispatch!(cpu, simd => for (index, row) in (first..).zip(rows.chunks_exact_mut(len)) {
                self.row(simd, input.map(|input| &input[index * len..][..len]), row);
            });
        });
    }

    #[inline(always)]
    fn row<S: Lanes>(&self, simd: S, input: Option<&[f32]>, row: &mut [f32]) {
        let (values, len) = (input.unwrap_or(row), self.len as f64);
        let mean =
            if self.centred { (simd.sum_row(values, inlined!(|x| x)) / len) as f32 } else { 0.0 };
        let variance = simd.sum_row(values, inlined!(|x: Wide<S>| (x - mean) * (x - mean))) / len;
        let factor = (variance as f32 + self.epsilon).sqrt().recip();
        let Self { scale, bias, .. } = *self;
        let normalize = inlined!(|x: Wide<S>, at: usize, count: usize| {
            let mut value = (x - mean) * factor;
            if let Some(scale) = scale {
                value *= simd.read(&scale[at..at + count]);
            }
            if let Some(bias) = bias {
                value += simd.read(&bias[at..at + count]);
            }
            value
        });
        simd.map_row(input, row, normalize);
    }
}
