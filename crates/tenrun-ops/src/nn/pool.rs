use tenrun_kernels::{Cpu, Pooling as Kernel, Reduction};

use super::window::{KERNEL_AXES, Slide, for_each_tap, kernel_axes, kernel_window};
use crate::support::*;
use crate::{Cast, Overhang, Window};

/// How [`Pool`] combines a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The greatest element inside the image.
    Max,
    /// The mean of the elements inside the image.
    Average,
    /// The mean with padding counted as zeros.
    PaddedAverage,
}

/// Combines each channel over a sliding window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    /// How to combine.
    pub pooling: Pooling,
    /// The window's size along each spatial axis.
    pub taps: Vec<usize>,
    /// How it slides.
    pub window: Window,
    /// Which windows may reach past the padding.
    pub overhang: Overhang,
}

impl Pool {
    #[doc(hidden)]
    pub fn kernel(&self, slides: &[Slide]) -> Kernel {
        let padding_after = kernel_axes(slides.iter().map(|slide| slide.after), 0);
        match self.pooling {
            Pooling::Max => Kernel::Max,
            Pooling::Average => Kernel::Average,
            Pooling::PaddedAverage => Kernel::PaddedAverage { padding_after },
        }
    }

    fn pool_floats(&self, x: &Tensor, output: &mut [f32], cpu: &Cpu) -> Result<()> {
        let slides = self.window.slides(x.shape(), &self.taps, self.overhang)?;
        let (batch, channels, image) = (x.shape()[0], x.shape()[x.rank() - 1], x.as_slice()?);
        let pooling = self.kernel(&slides);
        let reduction = if pooling == Kernel::Max { Reduction::Max } else { Reduction::Mean };
        let is_global =
            |it: &Slide| (it.taps, it.output, it.before, it.dilation) == (it.input, 1, 0, 1);
        if slides.iter().all(is_global) {
            let shape = [batch, image.len() / output.len(), channels];
            tenrun_kernels::reduce(cpu, reduction, shape, image, output);
        } else {
            tenrun_kernels::pool(
                cpu,
                pooling,
                &kernel_window(batch, &slides),
                channels,
                image,
                output,
            );
        }
        Ok(())
    }

    fn pool<T: Number>(&self, x: &Tensor, output: &mut Tensor) -> Result<()> {
        let slides = self.window.slides(x.shape(), &self.taps, self.overhang)?;
        let pad = |it: &Slide| Slide { input: it.before + it.input + it.after, before: 0, ..*it };
        let padded: Vec<_> = slides.iter().map(pad).collect();
        let (channels, image) = (x.shape()[x.rank() - 1], x.as_slice::<T>()?);
        for (at, result) in output.as_mut_slice::<T>()?.iter_mut().enumerate() {
            let (mut greatest, mut sum, mut count) = (T::from_f64(f64::NEG_INFINITY), 0.0, 0.0);
            for_each_tap(&slides, at / channels, 1, &mut |_, pixel| {
                let value = image[pixel * channels + at % channels];
                (greatest, sum) = (greatest.greater(value), sum + value.to_f64());
            })?;
            let counted =
                if self.pooling == Pooling::PaddedAverage { &padded[..] } else { &slides };
            for_each_tap(counted, at / channels, 1, &mut |_, _| count += 1.0)?;
            *result =
                if self.pooling == Pooling::Max { greatest } else { T::from_f64(sum / count) };
        }
        Ok(())
    }
}

impl Operator for Pool {
    has_role!(Combines);

    fn may_pass_on(&self) -> bool {
        self.pooling == Pooling::Max
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let image = self.window.dims_of(x, "the input")?;
        ensure!(
            self.taps.len() + 2 == image.len(),
            "a window of {:?} does not match {x}",
            self.taps
        );
        let taps: Vec<Dim> = self.taps.iter().map(Dim::from).collect();
        let dims = self.window.result_dims(&image, &taps, self.overhang, image[image.len() - 1])?;
        Ok(vec![Fact::new(check_numbers([x])?, dims)])
    }

    keeps_apart!(the first axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if inputs[0].dtype() == DType::F32 && self.taps.len() <= KERNEL_AXES {
            return self.pool_floats(inputs[0], outputs[0].as_mut_slice()?, &context.cpu());
        }
        if self.pooling == Pooling::Max && inputs[0].dtype().bits() <= 16 {
            // These all fit a `float32` exactly, which has a kernel.
            let floats = tenrun_graph::evaluate(&Cast(DType::F32), inputs, context)?;
            let greatest = tenrun_graph::evaluate(self, &[&floats[0]], context)?;
            return convert(&context.cpu(), &greatest[0], &mut outputs[0]);
        }
        match_number!(inputs[0].dtype(), T => self.pool::<T>(inputs[0], &mut outputs[0]),
            _ => widened(self, inputs, outputs, context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Padding;
    use crate::support::testing::*;

    #[test]
    fn padding_counts_only_where_asked_and_an_overhang_never() {
        let cases = [
            (Pooling::Max, [-2f32, -4.0, -8.0]),
            (Pooling::Average, [-2.0, -5.0, -8.0]),
            (Pooling::PaddedAverage, [-1.0, -5.0, -8.0]),
        ];
        for (pooling, expected) in cases {
            let window = Window {
                strides: vec![2],
                dilations: vec![1],
                padding: Padding::Explicit(vec![(1, 0)]),
            };
            let x = tensor(&[1, 4, 1], [-2f32, -4.0, -6.0, -8.0]);
            assert_eq!(
                run(Pool { pooling, taps: vec![2], window, overhang: Overhang::Last }, &[x]),
                tensor(&[1, 3, 1], expected)
            );
        }
    }
}
