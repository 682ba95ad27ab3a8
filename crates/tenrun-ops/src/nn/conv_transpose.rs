use tenrun_kernels::{
    Convolution, Epilogue, Filter, WindowAxis, overlap_add, overlap_add_depthwise,
};

use super::filter::PackedFilter;
use super::window::{KERNEL_AXES, Slide, Slides, for_each_tap, kernel_window};
use super::{conv, epilogue};
use crate::support::*;
use crate::{Padding, Unary, Window};

/// Takes `[x, weights, sizes, bias?]`, and gives the gradient of [`Conv`](crate::Conv), plus the bias.
///
/// The weights are `[output channels, spatial.., input channels / groups]`. `sizes` has the
/// output's spatial sizes, and the padding is that of a convolution over such an output; of an
/// explicit one, only the amounts before each axis matter.
#[derive(Clone, Debug, PartialEq)]
pub struct ConvTranspose {
    /// The window of the convolution that this reverses.
    pub window: Window,
    /// The number of independent slices of the channels.
    pub groups: usize,
    /// Applied last.
    pub activation: Unary,
}

impl ConvTranspose {
    /// The courses of the reversed convolution, whose input is this operator's output.
    #[doc(hidden)]
    pub fn slides(&self, x: &Shape, kernel: &Shape, output: &Shape) -> Slides {
        let slide = |axis: usize| {
            let (stride, dilation) = (self.window.strides[axis], self.window.dilations[axis]);
            let (small, large, taps) = (x[axis + 1], output[axis + 1], kernel[axis + 1]);
            let span = |count: usize, step: usize| count.saturating_sub(1).saturating_mul(step);
            let excess =
                span(small, stride).saturating_add(span(taps, dilation)).saturating_sub(large - 1);
            let before = match &self.window.padding {
                Padding::Explicit(pads) => pads[axis].0,
                Padding::SameUpper => excess / 2,
                Padding::SameLower => excess.div_ceil(2),
            };
            Slide { input: large, output: small, taps, stride, dilation, before, after: 0 }
        };
        (0..self.window.strides.len()).map(slide).collect()
    }

    /// Turns the input's axes into the output's.
    #[doc(hidden)]
    pub fn resize(&self, dims: &mut [Dim], sizes: Option<&[i64]>, channels: Dim) -> Result<()> {
        let count = self.window.strides.len();
        ensure!(sizes.is_none_or(|it| it.len() == count), "needs {count} output sizes");
        for axis in 0..count {
            dims[axis + 1] = sizes.map(|sizes| to_size(sizes[axis])).transpose()?.into();
        }
        dims[count + 1] = channels;
        Ok(())
    }

    fn is_depthwise(&self, weights: &Shape) -> bool {
        self.groups > 1 && weights[0] == self.groups && weights[weights.len() - 1] == 1
    }

    /// The convolution that gives each input pixel's share in every tap.
    #[doc(hidden)]
    pub fn layout(&self, weights: &Shape) -> Convolution {
        let (groups, last) = (self.groups, weights.len() - 1);
        let outputs =
            weights[1..last].iter().fold(weights[0] / groups, |all, &len| all.saturating_mul(len));
        Convolution::for_one_use(match self.is_depthwise(weights) {
            true => Filter { groups, inputs: 1, outputs: 1, kernel: [1, 1, outputs] },
            false => Filter { groups, inputs: weights[last], outputs, kernel: [1; 3] },
        })
    }

    /// Packs the weights for that [`layout`](Self::layout).
    #[doc(hidden)]
    pub fn pack(&self, weights: &Tensor, context: &mut Context) -> Result<PackedFilter> {
        let shape = weights.shape();
        let (outputs, inputs) = (shape[0] / self.groups, shape[shape.len() - 1]);
        let taps = Shape::from(&shape[1..shape.len() - 1]).element_count()?;
        let mut by_tap = context.allocate(DType::F32, shape)?;
        let values = weights.as_slice::<f32>()?;
        for (row, target) in by_tap.as_mut_slice::<f32>()?.chunks_mut(inputs.max(1)).enumerate() {
            pace(1 + inputs)?;
            let (group, tap) = (row / outputs / taps, row / outputs % taps);
            let source = (group * outputs + row % outputs) * taps + tap;
            target.copy_from_slice(&values[source * inputs..][..inputs]);
        }
        let packed = PackedFilter::new(self.layout(shape), &by_tap, context);
        context.recycle(by_tap);
        packed
    }

    /// The evaluation in `f32`, given the inputs that follow the weights.
    #[doc(hidden)]
    pub fn evaluate_packed(
        &self,
        x: &Tensor,
        weights: &PackedFilter,
        rest: &[&Tensor],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let (shape, channels) = (output.shape().clone(), weights.shape[0]);
        let window = kernel_window(shape[0], &self.slides(x.shape(), &weights.shape, &shape));
        let pixels = Shape::from(&x.shape()[..x.rank() - 1]).element_count()?;
        let pointwise = tenrun_kernels::Window { batch: pixels, axes: [WindowAxis::UNIT; 3] };
        let shares_shape = [pixels, self.groups, weights.layout.filter.outputs].into();
        epilogue::fuse(
            (&shape, channels),
            &rest[1..],
            self.activation,
            output,
            context,
            &|epilogue, image, context| {
                let x = x.as_slice()?;
                if self.is_depthwise(&weights.shape) {
                    let (cpu, weights) = (&context.cpu(), weights.packed.as_slice()?);
                    overlap_add_depthwise(cpu, &window, weights, x, epilogue, image);
                    return Ok(());
                }
                let mut shares = context.allocate(DType::F32, &shares_shape)?;
                let (places, plain) = (shares.as_mut_slice()?, &Epilogue::default());
                weights.convolve(&pointwise, x, plain, places, context)?;
                let groups = [self.groups, channels / self.groups];
                overlap_add(&context.cpu(), &window, groups, places, epilogue, image);
                context.recycle(shares);
                Ok(())
            },
        )
    }

    fn scatter<T: Number>(&self, x: &Tensor, weights: &Tensor, shape: &Shape) -> Result<Tensor> {
        let slides = self.slides(x.shape(), weights.shape(), shape);
        let (filters, depth) = (weights.shape()[0], weights.shape()[weights.rank() - 1]);
        let (kernel, mut result) = (weights.as_slice::<T>()?, Tensor::zeros(T::DTYPE, shape)?);
        let sums = result.as_mut_slice::<T>()?;
        for (source, channels) in
            x.as_slice::<T>()?.chunks((depth * self.groups).max(1)).enumerate()
        {
            for_each_tap(&slides, source, filters * depth, &mut |tap, pixel| {
                for (filter, sum) in sums[pixel * filters..][..filters].iter_mut().enumerate() {
                    let values = &channels[filter / (filters / self.groups) * depth..][..depth];
                    let factors = &kernel[filter * (kernel.len() / filters) + tap * depth..];
                    *sum =
                        values.iter().zip(factors).fold(*sum, |sum, (x, &w)| sum.plus(x.times(w)));
                }
            })?;
        }
        Ok(result)
    }
}

impl Operator for ConvTranspose {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, weights, _] = inputs.leading(4)?;
        let (mut dims, kernel) = conv::check_channels(&self.window, self.groups, x, weights)?;
        let mut taps = kernel[1..kernel.len() - 1].iter();
        ensure!(taps.all(|taps| taps.known() != Some(0)), "the kernel {weights} has no taps");
        self.resize(&mut dims, inputs.integers(2)?.as_deref(), kernel[0])?;
        epilogue::infer(Fact::new(x.dtype, dims), &inputs[3..])
    }

    keeps_apart!(the first axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if inputs[0].dtype() == DType::F32 && self.window.strides.len() <= KERNEL_AXES {
            let weights = self.pack(inputs[1], context)?;
            self.evaluate_packed(inputs[0], &weights, &inputs[2..], &mut outputs[0], context)?;
            context.recycle(weights.packed);
            return Ok(());
        }
        let product = match_number!(inputs[0].dtype(), T => self.scatter::<T>(inputs[0], inputs[1], outputs[0].shape())?,
            _ => return widened(self, inputs, outputs, context));
        outputs[0] = epilogue::apply(product, &inputs[3..], self.activation, context)?;
        Ok(())
    }

    fn flops(&self, inputs: &[&Tensor], _: &[Tensor]) -> u64 {
        let weights = inputs[1].shape();
        multiply_adds(inputs[0], &weights[..weights.len() - 1]) / self.groups as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn each_input_spreads_its_kernel_and_padding_crops() {
        let window = Window {
            strides: vec![2],
            dilations: vec![1],
            padding: Padding::Explicit(vec![(1, 0)]),
        };
        let layer = ConvTranspose { window, groups: 1, activation: Unary::Identity };
        let inputs =
            [tensor(&[1, 2, 1], [1f32, 10.0]), tensor(&[1, 3, 1], [1f32, 2.0, 3.0]), ints([5])];
        assert_eq!(run(layer, &inputs), tensor(&[1, 5, 1], [2f32, 13.0, 20.0, 30.0, 0.0]));
    }
}
