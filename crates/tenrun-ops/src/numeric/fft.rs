//! The fast Fourier transform of any length.
//!
//! rustfft does the work. But it cannot be interrupted, and allocates without asking the budget, so
//! a long signal is cut into short transforms first.

use std::f64::consts::TAU;
use std::sync::Arc;

use rustfft::FftPlannerScalar;
use tenrun_tensor::{Budget, Complex64, try_vec, try_with_capacity};

use crate::support::*;

/// The longest signal that rustfft gets, which takes it about a millisecond at most.
pub(super) const LONGEST_DIRECT: usize = 1 << 14;
/// A bound on the numbers that rustfft's tables hold for each sample, which a prime length needs.
pub(super) const TABLES_PER_SAMPLE: usize = 16;

/// `e^(-2πi numerator / denominator)`, exact on the axes.
pub(super) fn root(numerator: u128, denominator: u128) -> Complex64 {
    let (quarters, rest) = (4 * numerator / denominator, 4 * numerator % denominator);
    let (sin, cos) = (TAU / 4.0 * rest as f64 / denominator as f64).sin_cos();
    let (re, im) = [(cos, -sin), (-sin, -cos), (-cos, sin), (sin, cos)][(quarters % 4) as usize];
    Complex64::new(re, im)
}

fn table(len: usize, entry: impl Fn(u128) -> Complex64) -> Result<Vec<Complex64>> {
    let mut entries = try_with_capacity(len)?;
    for at in 0..len as u128 {
        pace(16)?;
        entries.push(entry(at));
    }
    Ok(entries)
}

/// A plan for the forward transform of one length.
pub(super) enum Fft {
    Direct { plan: Arc<dyn rustfft::Fft<f64>>, scratch: Vec<Complex64> },
    Grid(Box<Grid>),
    Chirp(Box<Chirp>),
}

impl Fft {
    /// `len` is that of a signal in memory, and not 0.
    pub fn new(len: usize) -> Result<Self> {
        if len <= LONGEST_DIRECT {
            Budget::check(len * TABLES_PER_SAMPLE * size_of::<Complex64>())?;
            // Without SIMD, every CPU gives the same result.
            let plan = FftPlannerScalar::new().plan_fft_forward(len);
            let scratch = try_vec(Complex64::ZERO, plan.get_inplace_scratch_len())?;
            return Ok(Self::Direct { plan, scratch });
        }
        Ok(match (2..=len.isqrt()).rfind(|&height| len.is_multiple_of(height)) {
            Some(height) => Self::Grid(Grid::new(height, len / height)?.into()),
            None => Self::Chirp(Chirp::new(len)?.into()),
        })
    }

    pub fn transform(&mut self, signal: &mut [Complex64]) -> Result<()> {
        match self {
            Self::Direct { plan, scratch } => {
                plan.process_with_scratch(signal, scratch);
                Ok(pace(8 * signal.len())?)
            }
            Self::Grid(grid) => grid.transform(signal),
            Self::Chirp(chirp) => chirp.transform(signal),
        }
    }
}

/// Cooley and Tukey's step: the signal as a matrix, transformed down its columns, then along its rows.
pub(super) struct Grid {
    down: Fft,
    along: Fft,
    /// The factors between the two, column by column.
    twiddles: Vec<Complex64>,
    column: Vec<Complex64>,
    rows: Vec<Complex64>,
}

impl Grid {
    fn new(height: usize, width: usize) -> Result<Self> {
        let (len, tall) = (height * width, height as u128);
        Ok(Self {
            down: Fft::new(height)?,
            along: Fft::new(width)?,
            twiddles: table(len, |at| root((at / tall) * (at % tall), len as u128))?,
            column: try_vec(Complex64::ZERO, height)?,
            rows: try_vec(Complex64::ZERO, len)?,
        })
    }

    fn transform(&mut self, signal: &mut [Complex64]) -> Result<()> {
        let (height, width) = (self.column.len(), signal.len() / self.column.len());
        for (x, twiddles) in self.twiddles.chunks_exact(height).enumerate() {
            self.column.iter_mut().enumerate().for_each(|(y, it)| *it = signal[y * width + x]);
            self.down.transform(&mut self.column)?;
            for (y, (value, twiddle)) in self.column.iter().zip(twiddles).enumerate() {
                self.rows[y * width + x] = value * twiddle;
            }
        }
        for (y, row) in self.rows.chunks_exact_mut(width).enumerate() {
            self.along.transform(row)?;
            in_pieces(row, |first, piece| {
                (first..).zip(piece).for_each(|(x, value)| signal[x * height + y] = *value)
            })?;
        }
        Ok(())
    }
}

/// Bluestein's way to make a prime length a convolution, whose length is a power of two.
pub(super) struct Chirp {
    inner: Fft,
    factors: Vec<Complex64>,
    filter: Vec<Complex64>,
    padded: Vec<Complex64>,
}

impl Chirp {
    fn new(len: usize) -> Result<Self> {
        let padded_len = (2 * len - 1).next_power_of_two();
        let mut inner = Fft::new(padded_len)?;
        let factors = table(len, |at| root(at * at, 2 * len as u128))?;
        let mut filter = table(padded_len, |at| {
            let distance = (at as usize).min(padded_len - at as usize);
            factors.get(distance).map_or(Complex64::ZERO, |it| it.conj() / padded_len as f64)
        })?;
        inner.transform(&mut filter)?;
        Ok(Self { inner, factors, filter, padded: try_vec(Complex64::ZERO, padded_len)? })
    }

    fn transform(&mut self, signal: &mut [Complex64]) -> Result<()> {
        let Self { inner, factors, filter, padded } = self;
        let update = |values: &mut [Complex64], new: &dyn Fn(usize, Complex64) -> Complex64| {
            in_pieces(values, |first, piece| {
                (first..).zip(piece).for_each(|(at, y)| *y = new(at, *y))
            })
        };
        update(padded, &|at, _| signal.get(at).map_or(Complex64::ZERO, |x| x * factors[at]))?;
        inner.transform(padded)?;
        // The inverse transform is the forward one between two conjugations.
        update(padded, &|at, y| (y * filter[at]).conj())?;
        inner.transform(padded)?;
        Ok(update(signal, &|at, _| padded[at].conj() * factors[at])?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_agrees_with_the_definition() {
        // 16,411 is a prime above the longest direct transform.
        for len in (1..=40).chain([64, 97, 143, 400, 20_000, 16_411, 2 * 16_411]) {
            let signal =
                table(len, |at| Complex64::new((at as f64).sin(), (at % 3) as f64)).unwrap();
            let mut spectrum = signal.clone();
            Fft::new(len).unwrap().transform(&mut spectrum).unwrap();
            for (bin, actual) in spectrum.into_iter().enumerate().step_by(len / 1000 * 31 + 1) {
                let term = |at: usize| {
                    signal[at] * Complex64::cis(-TAU * (at * bin % len) as f64 / len as f64)
                };
                assert!(
                    (actual - (0..len).map(term).sum::<Complex64>()).norm() < 1e-9,
                    "{bin} of {len}"
                );
            }
        }
    }
}
