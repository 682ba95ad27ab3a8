//! The half spectrum of real signals of even length, as speech models ask for.
//!
//! The even and the odd samples become the two parts of a complex signal of half the length. One
//! step after its transform takes them apart again, which halves the work.

use rustfft::FftPlannerScalar;
use tenrun_kernels::Cpu;
use tenrun_tensor::{Budget, Complex64};

use super::fft::{LONGEST_DIRECT, TABLES_PER_SAMPLE, root};
use crate::support::*;

/// Whether [`transform`] takes signals of this length.
pub(super) fn suits(len: usize) -> bool {
    len.is_multiple_of(2) && len <= LONGEST_DIRECT
}

/// `signals` has one after another, each `given` long and then cut or padded to `len`.
pub(super) fn transform<T: Real>(
    cpu: &Cpu,
    signals: &[T],
    [given, len]: [usize; 2],
    spectra: &mut [T],
) -> Result<()> {
    Budget::check(len * (TABLES_PER_SAMPLE + cpu.threads()) * size_of::<Complex64>())?;
    let half = len / 2;
    let plan = FftPlannerScalar::new().plan_fft_forward(half);
    let turns = Vec::from_iter((0..=half / 2).map(|bin| root(bin as u128, len as u128)));
    let cost = 2 * len * len.ilog2() as usize;
    cpu.for_each_chunk(spectra, len + 2, cost, |first, spectra| {
        let mut memory = vec![Complex64::ZERO; half + plan.get_inplace_scratch_len()];
        let (pairs, scratch) = memory.split_at_mut(half);
        for (line, spectrum) in (first..).zip(spectra.chunks_exact_mut(len + 2)) {
            let (samples, padding) =
                bytemuck::cast_slice_mut::<_, f64>(pairs).split_at_mut(given.min(len));
            samples.iter_mut().zip(&signals[line * given..]).for_each(|(to, x)| *to = x.to_f64());
            padding.fill(0.0);
            plan.process_with_scratch(pairs, scratch);

            let bins = spectrum.as_chunks_mut().0;
            let mut put = |bin: usize, y: Complex64| bins[bin] = [y.re, y.im].map(T::from_f64);
            put(0, (pairs[0].re + pairs[0].im).into());
            put(half, (pairs[0].re - pairs[0].im).into());
            for (bin, turn) in turns.iter().enumerate().skip(1) {
                let (low, high) = (pairs[bin], pairs[half - bin].conj());
                let (even, difference) = ((low + high) * 0.5, (low - high) * 0.5);
                let odd = turn * Complex64::new(difference.im, -difference.re);
                put(half - bin, (even - odd).conj());
                put(bin, even + odd);
            }
        }
    });
    Ok(())
}
