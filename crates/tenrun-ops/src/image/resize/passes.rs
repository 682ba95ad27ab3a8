//! Resamples one axis after another.

use std::convert::identity;

use tenrun_kernels::Cpu;

use super::{Interpolation, Resize, Stretch};
use crate::support::*;

/// The resampling of one axis: `taps` indices and weights for each output along it.
struct Pass<'a> {
    cpu: &'a Cpu<'a>,
    split: AxisSplit,
    taps: usize,
    indices: &'a [u64],
    weights: &'a [f64],
}

impl Pass<'_> {
    /// Calls `row(block, index, results)` for each output along the axis, on any thread.
    ///
    /// A row has `width` values, and a block is the input's rows at the same outer position.
    #[inline]
    fn for_each_row<S: Sync, D: Send>(
        &self,
        x: &[S],
        output: &mut [D],
        width: usize,
        row: impl Fn(&[S], usize, &mut [D]) + Sync,
    ) {
        let (count, block_len) = (self.indices.len() / self.taps, self.split.len * width);
        self.cpu.for_each_chunk(output, width, width * self.taps + 4, |first, chunk| {
            let (mut start, mut index) = (first / count * block_len, first % count);
            vectorized!(
                self.cpu,
                for results in chunk.chunks_exact_mut(width) {
                    row(&x[start..start + block_len], index, results);
                    index += 1;
                    if index == count {
                        (start, index) = (start + block_len, 0);
                    }
                }
            );
        });
    }

    fn pick(&self, x: &Tensor, output: &mut Tensor) -> Result<()> {
        let (width, x) = (self.split.inner * x.dtype().size().unwrap_or(0), x.as_bytes()?);
        Ok(output.write_bytes(|output| match width {
            1 => self.pick_whole::<1>(x, output),
            3 => self.pick_whole::<3>(x, output),
            4 => self.pick_whole::<4>(x, output),
            12 => self.pick_whole::<12>(x, output),
            _ => self.for_each_row(x, output, width, |block, index, row| {
                row.copy_from_slice(&block[self.indices[index] as usize * width..][..width]);
            }),
        })?)
    }

    /// Rows of one value or one colour are too short for a call to `memcpy`.
    fn pick_whole<const N: usize>(&self, x: &[u8], output: &mut [u8]) {
        let (x, output) = (x.as_chunks::<N>().0, output.as_chunks_mut().0);
        for_each_part(self.cpu, 2, output, &|first, part| {
            for (block, places, pixels) in stretches(first, part, self.indices.len()) {
                let block = &x[block * self.split.len..][..self.split.len];
                let pairs = pixels.iter_mut().zip(&self.indices[places]);
                pairs.for_each(|(y, &index)| *y = block[index as usize]);
            }
        });
    }

    fn blend<T: Number, D: Send>(
        &self,
        x: &[T],
        output: &mut [D],
        finish: impl Fn(T) -> D + Copy + Sync,
    ) {
        const STRIP: usize = 32;
        let (width, taps) = (self.split.inner, self.taps);
        let tap = |at: usize| (self.indices[at] as usize * width, T::from_f64(self.weights[at]));
        match width {
            1 => return self.blend_pixels::<T, D, 1>(x, output, finish),
            3 => return self.blend_pixels::<T, D, 3>(x, output, finish),
            8 => return self.blend_pixels::<T, D, 8>(x, output, finish),
            _ => {}
        }
        if taps == 2 {
            return self.for_each_row(
                x,
                output,
                width,
                inlined!(|block: &[T], index: usize, row: &mut [D]| {
                    #[expect(clippy::redundant_locals, reason = "no store can change a copy")]
                    let finish = finish;
                    let ((left, left_weight), (right, right_weight)) =
                        (tap(2 * index), tap(2 * index + 1));
                    for ((y, a), b) in row.iter_mut().zip(&block[left..]).zip(&block[right..]) {
                        *y = finish(a.times(left_weight).plus(b.times(right_weight)));
                    }
                }),
            );
        }
        self.for_each_row(x, output, width, |block, index, row| {
            for (offset, strip) in (0..).step_by(STRIP).zip(row.chunks_mut(STRIP)) {
                let sums = &mut [T::default(); STRIP][..strip.len()];
                for (start, weight) in (index * taps..(index + 1) * taps).map(tap) {
                    sums.iter_mut()
                        .zip(&block[start + offset..])
                        .for_each(|(sum, x)| *sum = sum.plus(x.times(weight)));
                }
                strip.iter_mut().zip(sums).for_each(|(y, sum)| *y = finish(*sum));
            }
        });
    }

    /// Rows of a few values are too short for a loop of unknown length.
    fn blend_pixels<T: Number, D: Send, const N: usize>(
        &self,
        x: &[T],
        output: &mut [D],
        finish: impl Fn(T) -> D + Copy + Sync,
    ) {
        let (x, output, taps) = (x.as_chunks::<N>().0, output.as_chunks_mut::<N>().0, self.taps);
        let blend = inlined!(|block: &[[T; N]], indices: &[u64], weights: &[f64]| {
            let term = |tap: usize| {
                block[indices[tap] as usize].map(|x| x.times(T::from_f64(weights[tap])))
            };
            let add =
                |sums: [T; N], terms: [T; N]| std::array::from_fn(|at| sums[at].plus(terms[at]));
            (1..indices.len()).map(term).fold(term(0), add).map(finish)
        });
        for_each_part(self.cpu, 2 * N * taps, output, &|first, part| {
            for (block, places, pixels) in stretches(first, part, self.indices.len() / taps) {
                let (block, own) =
                    (&x[block * self.split.len..][..self.split.len], places.start * taps..);
                let (indices, weights) = (&self.indices[own.clone()], &self.weights[own]);
                if taps == 2 {
                    let taps = indices.as_chunks::<2>().0.iter().zip(weights.as_chunks::<2>().0);
                    pixels.iter_mut().zip(taps).for_each(|(y, (at, by))| *y = blend(block, at, by));
                } else {
                    let taps = indices.chunks_exact(taps).zip(weights.chunks_exact(taps));
                    pixels.iter_mut().zip(taps).for_each(|(y, (at, by))| *y = blend(block, at, by));
                }
            }
        });
    }

    fn blend_any(&self, x: &Tensor, output: &mut Tensor) -> Result<()> {
        match output.dtype() {
            DType::F32 => self.blend::<f32, _>(x.as_slice()?, output.as_mut_slice()?, identity),
            DType::F64 => self.blend::<f64, _>(x.as_slice()?, output.as_mut_slice()?, identity),
            dtype => {
                // Adding this leaves the nearest integer in the low bits, in a way that vectorizes.
                const SHIFT: f32 = 12_582_912.0;
                let (x, least) = (x.as_slice()?, if dtype == DType::I8 { -128.0 } else { 0.0 });
                let to_byte =
                    move |y: f32| (y.max(least).min(least + 255.0) + SHIFT).to_bits() as u8;
                output.write_bytes(|bytes| self.blend(x, bytes, to_byte))?;
            }
        }
        Ok(())
    }
}

/// The inputs that make up each output along one axis.
pub struct AxisTaps {
    /// The axis.
    pub axis: usize,
    /// Their positions, as `uint64[outputs, taps]`.
    pub indices: Tensor,
    /// Their weights, as `float64`. They are unspecified if there is one tap.
    pub weights: Tensor,
}

impl Resize {
    /// The taps of each axis that changes, in the order that takes the least work.
    #[doc(hidden)]
    pub fn passes(&self, inputs: &[&Tensor]) -> Result<Vec<AxisTaps>> {
        let (stretches, context) = (self.stretches(inputs)?, &mut Context::serial());
        stretches.iter().map(|stretch| self.tabulate(stretch, context)).collect()
    }

    fn tabulate(&self, stretch: &Stretch, context: &mut Context) -> Result<AxisTaps> {
        let taps = self.tap_count(stretch);
        let shape = [stretch.output, taps].into();
        let (mut indices, mut weights) =
            (context.allocate(DType::U64, &shape)?, context.allocate(DType::F64, &shape)?);
        let rows =
            indices.as_mut_slice()?.chunks_mut(taps).zip(weights.as_mut_slice()?.chunks_mut(taps));
        for (at, (indices, weights)) in rows.enumerate() {
            pace(8 * taps)?;
            self.taps(stretch, at, indices, weights);
        }
        Ok(AxisTaps { axis: stretch.axis, indices, weights })
    }

    pub(super) fn resample(
        &self,
        x: &Tensor,
        stretches: &[Stretch],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let Some((last, earlier)) = stretches.split_last() else {
            let all = View::whole(x.shape());
            return copy_view(&context.cpu(), x, &all, output, &all);
        };
        let dtype = x.dtype();
        let working = match dtype {
            _ if matches!(self.interpolation, Interpolation::Nearest(_)) => dtype,
            _ if dtype == DType::F32 || dtype.bits() < 32 => DType::F32,
            _ => DType::F64,
        };
        let mut current = x.clone();
        if working != dtype {
            current = context.allocate(working, x.shape())?;
            convert(&context.cpu(), x, &mut current)?;
        }
        for stretch in earlier {
            current = self.pass_into_new(current, stretch, context)?;
        }
        if working == dtype || matches!(dtype, DType::I8 | DType::U8) {
            self.pass(&current, last, output, context)?;
        } else {
            current = self.pass_into_new(current, last, context)?;
            if dtype.is_integer() {
                current = current.cast(DType::F64)?;
                in_pieces(current.as_mut_slice::<f64>()?, |_, piece| {
                    piece.iter_mut().for_each(|y| *y = y.round_ties_even())
                })?;
            }
            current.cast_into(output)?;
        }
        context.recycle(current);
        Ok(())
    }

    fn pass_into_new(&self, x: Tensor, stretch: &Stretch, context: &mut Context) -> Result<Tensor> {
        let mut shape = x.shape().clone();
        shape[stretch.axis] = stretch.output;
        let mut output = context.allocate(x.dtype(), &shape)?;
        self.pass(&x, stretch, &mut output, context)?;
        context.recycle(x);
        Ok(output)
    }

    fn pass(
        &self,
        x: &Tensor,
        stretch: &Stretch,
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let tables = self.tabulate(stretch, context)?;
        let (indices, weights) = (tables.indices.as_slice()?, tables.weights.as_slice()?);
        let taps = tables.indices.shape()[1];
        let split = AxisSplit::around(x.shape(), stretch.axis..stretch.axis + 1);
        let pass = Pass { cpu: &context.cpu(), split, taps, indices, weights };
        if taps == 1 {
            pass.pick(x, output)?
        } else {
            pass.blend_any(x, output)?
        }
        [tables.indices, tables.weights].into_iter().for_each(|table| context.recycle(table));
        Ok(())
    }
}
