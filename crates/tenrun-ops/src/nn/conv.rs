use tenrun_graph::{Bound, Constant};
use tenrun_kernels::{Convolution, Cpu, Epilogue, Filter};

use super::epilogue;
use super::packed::{self, Layer, Weights};
use super::window::{KERNEL_AXES, for_each_tap, kernel_axes, kernel_window};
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
    pub(super) fn product(&self, x: &Fact, weights: &Fact) -> Result<Fact> {
        let (image, kernel) = check_channels(&self.window, self.groups, x, weights)?;
        Ok(Fact::new(x.dtype, self.window.result_dims(&image, &kernel[1..], false, kernel[0])?))
    }

    pub(crate) fn filter(&self, weights: &Shape) -> Filter {
        let (groups, last) = (self.groups, weights.len() - 1);
        let kernel = kernel_axes(weights[1..last].iter().copied(), 1);
        Filter { groups, inputs: weights[last], outputs: weights[0] / groups, kernel }
    }

    /// The course over `x`. Unknown sizes are guessed: networks trade pixels for channels.
    fn typical_window(&self, x: &Fact, weights: &Shape) -> Option<tenrun_kernels::Window> {
        let dims = self.window.dims_of(x, "the input").ok()?;
        let side = (4096 / weights[0].max(1)).clamp(8, 64);
        let image: Shape = dims.iter().map(|dim| dim.known().unwrap_or(side)).collect();
        let slides = self.window.slides(&image, &weights[1..], false).ok()?;
        Some(kernel_window(dims[0].known().unwrap_or(1), &slides))
    }

    fn convolve<T: Number>(&self, x: &Tensor, weights: &Tensor) -> Result<Tensor> {
        let shape = self.product(&Fact::of(x), &Fact::of(weights))?.shape().unwrap_or_default();
        let slides = self.window.slides(x.shape(), &weights.shape()[1..], false)?;
        let (filters, depth) = (weights.shape()[0], weights.shape()[weights.rank() - 1]);
        let (image, kernel) = (x.as_slice::<T>()?, weights.as_slice::<T>()?);
        Ok(Tensor::from_fn(shape, |at| {
            let (filter, mut sum) = (at % filters, T::default());
            let group = filter / (filters / self.groups);
            for_each_tap(&slides, at / filters, &mut |tap, pixel| {
                let values = &image[(pixel * self.groups + group) * depth..][..depth];
                let factors = &kernel[filter * (kernel.len() / filters) + tap * depth..];
                sum = values.iter().zip(factors).fold(sum, |sum, (x, &w)| sum.plus(x.times(w)));
            });
            sum
        })?)
    }
}

impl Operator for Conv {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [_, weights] = inputs.leading(4)?;
        self.infer_with(weights, inputs, 2)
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
            let weights = pack(convolution, inputs[1], context)?;
            self.evaluate_packed(inputs[0], &weights, &inputs[2..], &mut outputs[0], context)?;
            context.recycle(weights.packed);
            return Ok(());
        }
        let product = match_number!(inputs[0].dtype(), T => self.convolve::<T>(inputs[0], inputs[1])?,
            _ => return widened(self, inputs, outputs, context));
        outputs[0] = epilogue::apply(product, &inputs[2..], self.activation, context)?;
        Ok(())
    }

    fn bind(
        &self,
        inputs: &[Fact],
        constants: &[Option<&Constant>],
        cpu: &Cpu,
    ) -> Result<Option<Bound>> {
        if self.window.strides.len() > KERNEL_AXES {
            return Ok(None);
        }
        packed::bind(self, constants, cpu, |weights, context| {
            let filter = self.filter(weights.shape());
            let convolution = match self.typical_window(&inputs[0], weights.shape()) {
                Some(window) => Convolution::new(filter, &window),
                None => Convolution::for_one_use(filter),
            };
            pack(convolution, weights, context)
        })
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        self.flops_with(inputs[0], inputs[1].shape(), &outputs[0])
    }
}

impl Layer for Conv {
    type Layout = Convolution;

    fn infer_with(&self, weights: &Fact, inputs: &Facts, rest: usize) -> Result<Vec<Fact>> {
        epilogue::infer(self.product(&inputs[0], weights)?, &inputs[rest..])
    }

    fn evaluate_packed(
        &self,
        x: &Tensor,
        weights: &Weights<Convolution>,
        addends: &[&Tensor],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let slides = self.window.slides(x.shape(), &weights.shape[1..], false)?;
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
                run_kernel(weights, &window, x, epilogue, product, context)
            },
        )
    }

    fn flops_with(&self, _: &Tensor, weights: &Shape, output: &Tensor) -> u64 {
        packed::multiply_adds(output, &weights[1..])
    }
}

pub(super) fn pack(
    layout: Convolution,
    weights: &Tensor,
    context: &mut Context,
) -> Result<Weights<Convolution>> {
    let mut packed = context.allocate(DType::F32, &[layout.packed_len(&context.cpu)].into())?;
    layout.pack(&context.cpu, weights.as_slice()?, packed.as_mut_slice()?);
    Ok(Weights { shape: weights.shape().clone(), layout, packed })
}

pub(super) fn run_kernel(
    weights: &Weights<Convolution>,
    window: &tenrun_kernels::Window,
    x: &Tensor,
    epilogue: &Epilogue,
    output: &mut [f32],
    context: &mut Context,
) -> Result<()> {
    let (convolution, input, packed) = (weights.layout, x.as_slice()?, weights.packed.as_slice()?);
    context.with_scratch(convolution.scratch_len(&context.cpu, window), |cpu, scratch| {
        convolution.run(cpu, window, input, packed, epilogue, scratch, output);
    })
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
