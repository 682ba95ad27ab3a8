//! The fast Fourier transform of any length.

use std::f64::consts::TAU;

use tenrun_tensor::{Complex64, try_vec, try_with_capacity};

use crate::support::*;

/// The factors that a pass handles. Each costs its own size for every element.
const RADICES: [usize; 7] = [4, 2, 3, 5, 7, 11, 13];

/// `e^(-2πi numerator / denominator)`, exact on the axes.
fn root(numerator: u128, denominator: u128) -> Complex64 {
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

fn radix_of(len: usize) -> Option<usize> {
    RADICES.into_iter().find(|&radix| len.is_multiple_of(radix))
}

/// Stockham's algorithm, for a length whose factors are all [`RADICES`].
struct Stockham {
    roots: Vec<Complex64>,
    spare: Vec<Complex64>,
}

impl Stockham {
    fn new(len: usize) -> Result<Self> {
        Ok(Self {
            roots: table(len, |at| root(at, len as u128))?,
            spare: try_vec(Complex64::ZERO, len)?,
        })
    }

    fn transform(&mut self, signal: &mut Vec<Complex64>) -> Result<()> {
        let mut stride = 1;
        while let Some(radix) = radix_of(signal.len() / stride) {
            self.pass(signal, radix, stride)?;
            std::mem::swap(signal, &mut self.spare);
            stride *= radix;
        }
        Ok(())
    }

    fn pass(&mut self, signal: &[Complex64], radix: usize, stride: usize) -> Result<()> {
        let gap = signal.len() / radix;
        for (start, group) in (0..).step_by(stride).zip(self.spare.chunks_exact_mut(radix * stride))
        {
            for (bin, sums) in group.chunks_exact_mut(stride).enumerate() {
                in_pieces(sums, |first, sums| {
                    let (twiddle, mut turn) = (self.roots[start * bin], start * bin);
                    sums.iter_mut()
                        .zip(&signal[start + first..])
                        .for_each(|(sum, x)| *sum = x * twiddle);
                    for term in 1..radix {
                        turn += bin * gap;
                        turn -= if turn >= signal.len() { signal.len() } else { 0 };
                        let (factor, terms) =
                            (self.roots[turn], &signal[start + first + term * gap..]);
                        sums.iter_mut().zip(terms).for_each(|(sum, x)| *sum += x * factor);
                    }
                })?;
            }
        }
        Ok(())
    }
}

/// Bluestein's way to make any length a convolution, of a length that suits [`Stockham`].
struct Chirp {
    factors: Vec<Complex64>,
    filter: Vec<Complex64>,
    padded: Vec<Complex64>,
}

/// A plan for the forward transform of one length.
pub(super) struct Fft {
    passes: Stockham,
    chirp: Option<Chirp>,
}

impl Fft {
    /// `len` is that of a signal in memory, and not 0.
    pub fn new(len: usize) -> Result<Self> {
        let rests = std::iter::successors(Some(len), |&rest| Some(rest / radix_of(rest)?));
        if rests.last() == Some(1) {
            return Ok(Self { passes: Stockham::new(len)?, chirp: None });
        }
        let padded_len = (2 * len - 1).next_power_of_two();
        let mut passes = Stockham::new(padded_len)?;
        let factors = table(len, |at| root(at * at, 2 * len as u128))?;
        let mut filter = table(padded_len, |at| {
            let distance = (at as usize).min(padded_len - at as usize);
            factors.get(distance).map_or(Complex64::ZERO, |it| it.conj() / padded_len as f64)
        })?;
        passes.transform(&mut filter)?;
        Ok(Self {
            passes,
            chirp: Some(Chirp { factors, filter, padded: try_vec(Complex64::ZERO, padded_len)? }),
        })
    }

    pub fn transform(&mut self, signal: &mut Vec<Complex64>) -> Result<()> {
        let Some(Chirp { factors, filter, padded }) = &mut self.chirp else {
            return self.passes.transform(signal);
        };
        let update = |values: &mut [Complex64], new: &dyn Fn(usize, Complex64) -> Complex64| {
            in_pieces(values, |first, piece| {
                (first..).zip(piece).for_each(|(at, y)| *y = new(at, *y))
            })
        };
        update(padded, &|at, _| signal.get(at).map_or(Complex64::ZERO, |x| x * factors[at]))?;
        self.passes.transform(padded)?;
        // The inverse transform is the forward one between two conjugations.
        update(padded, &|at, y| (y * filter[at]).conj())?;
        self.passes.transform(padded)?;
        Ok(update(signal, &|at, _| padded[at].conj() * factors[at])?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_agrees_with_the_definition() {
        for len in (1..=40).chain([64, 97, 143, 400]) {
            let signal =
                table(len, |at| Complex64::new((at as f64).sin(), (at % 3) as f64)).unwrap();
            let mut spectrum = signal.clone();
            Fft::new(len).unwrap().transform(&mut spectrum).unwrap();
            for (bin, actual) in spectrum.into_iter().enumerate() {
                let term =
                    |at: usize| signal[at] * Complex64::cis(-TAU * (at * bin) as f64 / len as f64);
                assert!(
                    (actual - (0..len).map(term).sum::<Complex64>()).norm() < 1e-9,
                    "{bin} of {len}"
                );
            }
        }
    }
}
