use tenrun_kernels::Cpu;
use tenrun_tensor::{Complex64, try_vec};

use super::fft::Fft;
use super::real_dft;
use crate::support::*;

/// Takes `[x, axis, length?]`, and gives the discrete Fourier transform along that axis.
///
/// The last axis of `x` holds a real number or the two parts of a complex one, as does the
/// result's. The signal is cut or padded with zeros to the length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dft {
    /// Whether it goes from frequencies to samples, and divides by the length.
    pub inverse: bool,
    /// Whether the spectrum is that of a real signal, and so has only `length / 2 + 1` bins.
    pub one_sided: bool,
}

impl Dft {
    fn is_to_real(&self) -> bool {
        self.inverse && self.one_sided
    }

    fn result_parts(&self) -> Dim {
        Dim::Known(if self.is_to_real() { 1 } else { 2 })
    }

    /// The transform's length when none is given.
    fn natural_length(&self, size: usize) -> usize {
        if self.is_to_real() { size.saturating_sub(1).saturating_mul(2) } else { size }
    }

    /// Loads one signal so that the forward transform does the work, even of the inverse.
    fn load(
        &self,
        mut samples: impl Iterator<Item = Complex64>,
        signal: &mut [Complex64],
    ) -> Result<()> {
        let len = signal.len();
        for bin in 0..len {
            pace(1)?;
            signal[bin] = match samples.next() {
                _ if self.is_to_real() && bin > len / 2 => signal[len - bin].conj(),
                Some(x) if self.inverse => x.conj(),
                sample => sample.unwrap_or_default(),
            };
        }
        Ok(())
    }

    fn transform<T: Real>(
        &self,
        cpu: &Cpu,
        x: &Tensor,
        axis: usize,
        len: usize,
        output: &mut Tensor,
    ) -> Result<()> {
        let last = x.rank() - 1;
        let split = |shape: &[usize]| AxisSplit::around(&shape[..last], axis..axis + 1);
        let (parts, result_parts) = (x.shape()[last], output.shape()[last]);
        let AxisSplit { len: given, inner, .. } = split(x.shape());
        // TensorFlow Lite has only two-dimensional transforms, so its audio models ask for this one.
        if len == 1 && x.shape() == output.shape() {
            return Ok(x.cast_into(output)?);
        }
        if !self.inverse && self.one_sided && parts * inner == 1 && real_dft::suits(len) {
            return real_dft::transform::<T>(
                cpu,
                x.as_slice()?,
                [given, len],
                output.as_mut_slice()?,
            );
        }
        let lines = split(x.shape()).lines().zip(split(output.shape()).lines());
        let (x, output) = (x.as_slice::<T>()?, output.as_mut_slice::<T>()?);
        let sample = |at: usize| {
            Complex64::new(
                x[at * parts].to_f64(),
                if parts == 2 { x[at * 2 + 1].to_f64() } else { 0.0 },
            )
        };
        let mut signal = try_vec(Complex64::ZERO, len)?;
        let mut fft = Fft::new(len)?;
        for (from, to) in lines {
            self.load(from.map(sample), &mut signal)?;
            fft.transform(&mut signal)?;
            if parts == 1 {
                // These bins of a real signal are real. Rounding noise would flip their phase.
                for bin in [0, if len.is_multiple_of(2) { len / 2 } else { 0 }] {
                    signal[bin].im = if signal[bin].im.is_finite() { 0.0 } else { signal[bin].im };
                }
            }
            for (at, &y) in to.zip(&signal) {
                pace(1)?;
                let y = if self.inverse { y.conj() / len as f64 } else { y };
                let pair = [y.re, y.im].map(T::from_f64);
                output[at * result_parts..][..result_parts].copy_from_slice(&pair[..result_parts]);
            }
        }
        Ok(())
    }
}

impl Operator for Dft {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, _] = inputs.leading(3)?;
        let parts = axis_size(x, -1)?;
        ensure!(
            x.dtype.is_float() && (parts.may_equal(1) || parts.may_equal(2)),
            "a signal must be floats with a last axis of 1 or 2, not {x}"
        );
        let given = known_integer(inputs, 2, "the length")?.map(to_size).transpose()?;
        let (Some(axis), Some(mut dims)) = (known_integer(inputs, 1, "the axis")?, x.dims.clone())
        else {
            return Ok(vec![replace_axis(
                &Fact::ranked(x.dtype, x.rank()),
                -1,
                &[self.result_parts()],
            )?]);
        };
        let (axis, last) = (resolve_axis(axis, dims.len())?, dims.len() - 1);
        ensure!(axis < last, "the last axis of {x} holds the parts of a number, and is no signal");
        let len = if inputs.len() == 3 {
            given.into()
        } else {
            dims[axis].map(|size| self.natural_length(size))
        };
        ensure!(len != Dim::Known(0), "a transform cannot have length 0");
        dims[axis] = if self.one_sided && !self.inverse { len.map(|len| len / 2 + 1) } else { len };
        dims[last] = self.result_parts();
        Ok(vec![Fact::new(x.dtype, dims)])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.kept_if(!axis.is(-1) && !axis.is(integer(inputs.value(1)?).ok()?))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, axis) = (inputs[0], resolve_axis(integer(inputs[1])?, inputs[0].rank())?);
        let len = inputs
            .get(2)
            .map_or(Ok(self.natural_length(x.shape()[axis])), |len| to_size(integer(len)?))?;
        match_types!(x.dtype(), [f32, f64], T => self.transform::<T>(&context.cpu(), x, axis, len, &mut outputs[0]),
            _ => widened(self, inputs, outputs, context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn half_a_spectrum_restores_a_real_signal() {
        let (forward, inverse) =
            (Dft { inverse: false, one_sided: true }, Dft { inverse: true, one_sided: true });
        let spectrum = run(forward, &[counting(&[3, 1]), ints([0]), ints([4])]);
        assert_close(&spectrum, &tensor(&[3, 2], [3f32, 0.0, -2.0, -1.0, 1.0, 0.0]));
        assert_close(
            &run(inverse, &[spectrum, ints([-2])]),
            &tensor(&[4, 1], [0f32, 1.0, 2.0, 0.0]),
        );
    }

    #[test]
    fn the_first_and_last_bins_of_a_real_signal_are_real() {
        for len in [20, 400, 2 * 1009] {
            let x = Tensor::from_fn([len, 1], |at| (at as f64).sin()).unwrap();
            let spectrum = run(Dft { inverse: false, one_sided: true }, &[x, ints([0])]);
            let parts = spectrum.as_slice::<f64>().unwrap();
            assert_eq!([parts[1], parts[len + 1]], [0.0; 2]);
        }
    }

    #[test]
    fn one_sample_is_its_own_spectrum() {
        let (x, dft) = (counting(&[3, 1, 2]), Dft { inverse: false, one_sided: false });
        assert_eq!(run(dft, &[x.clone(), ints([1])]), x);
    }

    #[test]
    fn the_inverse_undoes_a_transform_along_any_axis() {
        let x = counting(&[2, 3, 2, 2]);
        let spectrum = run(Dft { inverse: false, one_sided: false }, &[x.clone(), ints([1])]);
        assert_close(&run(Dft { inverse: true, one_sided: false }, &[spectrum, ints([1])]), &x);
    }
}
