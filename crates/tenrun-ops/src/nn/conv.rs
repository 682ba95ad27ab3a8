use tenrun_kernels::{Convolution, Filter};

use super::epilogue;
use super::filter::PackedFilter;
use super::window::{KERNEL_AXES, for_each_tap, kernel_axes, kernel_window};
use crate::Overhang;
use crate::support::*;
use crate::{Unary, Window};

/// Takes `[x, weights, bias?, residual?]`, and gives `activation(conv(x) + bias + residual)`.
///
/// The weights are `[output channels, spatial.., input channels / groups]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    /// How the weights slide.
    pub window: Window,
    /// The number of independent slices of the channels; as many as inputs for a depthwise layer.
    pub groups: usize,
    /// Applied last.
    pub activation: Unary,
}

/// The axes of an image and of a kernel, if their types and channels agree.
pub(super) fn check_channels(
    window: &Window,
    groups: usize,
    x: &Fact,
    weights: &Fact,
) -> Result<(Vec<Dim>, Vec<Dim>)> {
    check_numbers([x, weights])?;
    let (image, kernel) = (window.dims_of(x, "the input")?, window.dims_of(weights, "the kernel")?);
    let last = image.len() - 1;
    let fits = groups > 0
        && image[last].may_equal(kernel[last] * groups)
        && kernel[0].map(|channels| channels % groups).may_equal(0);
    ensure!(fits, "the channels of {x} do not match the kernel {weights} in {groups} groups");
    Ok((image, kernel))
}

impl Conv {
    fn product(&self, x: &Fact, weights: &Fact) -> Result<Fact> {
        let (image, kernel) = check_channels(&self.window, self.groups, x, weights)?;
        Ok(Fact::new(
            x.dtype,
            self.window.result_dims(&image, &kernel[1..], Overhang::Never, kernel[0])?,
        ))
    }

    /// The sizes of `weights`, as the kernels describe them.
    #[doc(hidden)]
    pub fn filter(&self, weights: &Shape) -> Filter {
        let (groups, last) = (self.groups, weights.len() - 1);
        let kernel = kernel_axes(weights[1..last].iter().copied(), 1);
        Filter { groups, inputs: weights[last], outputs: weights[0] / groups, kernel }
    }

    /// The evaluation in `f32`, given the inputs that follow the weights.
    #[doc(hidden)]
    pub fn evaluate_packed(
        &self,
        x: &Tensor,
        weights: &PackedFilter,
        addends: &[&Tensor],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let slides = self.window.slides(x.shape(), &weights.shape[1..], Overhang::Never)?;
        let (batch, channels) = (x.shape()[0], weights.shape[0]);
        let sides = slides.iter().map(|slide| slide.output);
        let shape = [batch].into_iter().chain(sides).chain([channels]).collect();
        let window = kernel_window(batch, &slides);
        epilogue::fuse(
            (&shape, channels),
            addends,
            self.activation,
            output,
            context,
            &|epilogue, product, context| {
                weights.convolve(&window, x.as_slice()?, epilogue, product, context)
            },
        )
    }

    fn convolve<T: Number>(&self, x: &Tensor, weights: &Tensor) -> Result<Tensor> {
        let shape = self.product(&Fact::of(x), &Fact::of(weights))?.shape().unwrap_or_default();
        let slides = self.window.slides(x.shape(), &weights.shape()[1..], Overhang::Never)?;
        let (filters, depth) = (weights.shape()[0], weights.shape()[weights.rank() - 1]);
        let (image, kernel) = (x.as_slice::<T>()?, weights.as_slice::<T>()?);
        let mut product = Tensor::zeros(T::DTYPE, shape)?;
        for (at, sum) in product.as_mut_slice::<T>()?.iter_mut().enumerate() {
            let filter = at % filters;
            let group = filter / (filters / self.groups);
            for_each_tap(&slides, at / filters, 1 + depth, &mut |tap, pixel| {
                let values = &image[(pixel * self.groups + group) * depth..][..depth];
                let factors = &kernel[filter * (kernel.len() / filters) + tap * depth..];
                *sum = values.iter().zip(factors).fold(*sum, |sum, (x, &w)| sum.plus(x.times(w)));
            })?;
        }
        Ok(product)
    }
}

impl Operator for Conv {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, weights] = inputs.leading(4)?;
        epilogue::infer(self.product(x, weights)?, &inputs[2..])
    }

    keeps_apart!(the first axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if inputs[0].dtype() == DType::F32 && self.window.strides.len() <= KERNEL_AXES {
            let convolution = Convolution::for_one_use(self.filter(inputs[1].shape()));
            let weights = PackedFilter::new(convolution, inputs[1], context)?;
            self.evaluate_packed(inputs[0], &weights, &inputs[2..], &mut outputs[0], context)?;
            context.recycle(weights.packed);
            return Ok(());
        }
        let product = match_number!(inputs[0].dtype(), T => self.convolve::<T>(inputs[0], inputs[1])?,
            _ => return widened(self, inputs, outputs, context));
        outputs[0] = epilogue::apply(product, &inputs[2..], self.activation, context)?;
        Ok(())
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        multiply_adds(&outputs[0], &inputs[1].shape()[1..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Padding;
    use crate::support::testing::*;

    #[test]
    fn same_padding_puts_the_odd_element_on_its_side() {
        for (padding, expected) in
            [(Padding::SameUpper, [21f32, 32.0, 3.0]), (Padding::SameLower, [10.0, 21.0, 32.0])]
        {
            let conv = Conv {
                window: Window { padding, ..Window::plain(1) },
                groups: 1,
                activation: Unary::Identity,
            };
            let inputs = [tensor(&[1, 3, 1], [1f32, 2.0, 3.0]), tensor(&[1, 2, 1], [1f32, 10.0])];
            assert_eq!(run(conv, &inputs), tensor(&[1, 3, 1], expected));
        }
    }
}
