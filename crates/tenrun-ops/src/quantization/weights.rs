use tenrun_kernels::integer::{ConvPlan, Input, Method, Operands, Output};
use tenrun_kernels::{Cpu, Epilogue, Filter, Window as Course};

use crate::Overhang;
use crate::nn::window::{KERNEL_AXES, kernel_window};
use crate::support::*;
use crate::{Conv, MatMul, Transpose};

/// No sum of this many products of bytes overflows 32 bits.
const GREATEST_DEPTH: usize = 1 << 15;
/// Groups with fewer output channels would leave most of each vector idle.
const LEAST_GROUP_OUTPUTS: usize = 8;

/// How a layer applies its weights. The activation of the operator inside is not used.
#[derive(Clone, Debug, PartialEq)]
pub enum Product {
    /// As a convolution.
    Conv(Conv),
    /// As a product with one matrix.
    Dense(MatMul),
}

impl Product {
    /// The axis of the weights that has an index for each output channel.
    pub fn output_axis(&self) -> usize {
        usize::from(matches!(self, Self::Dense(MatMul { transpose_b: false, .. })))
    }

    /// Whether the integer kernels take such an input and such weights.
    pub fn suits(&self, input: DType, weights: &Fact) -> bool {
        let Some(filter) = weights.shape().and_then(|shape| self.filter(&shape)) else {
            return false;
        };
        let Filter { groups, inputs, outputs, kernel } = filter;
        let is_wide = groups == 1 || outputs >= LEAST_GROUP_OUTPUTS;
        let depth: Dim = kernel.iter().chain([&inputs]).product();
        let takes_input = match input {
            DType::I8 | DType::U8 => is_wide || [inputs, outputs, kernel[0]] == [1; 3],
            DType::I16 => is_wide,
            _ => input == DType::F32 && matches!(self, Self::Dense(_)),
        };
        takes_input
            && (weights.dtype.is_integer() && weights.dtype.bits() <= 8)
            && (outputs > 0
                && depth.known().is_some_and(|depth| (1..=GREATEST_DEPTH).contains(&depth)))
    }

    /// The same product of floats.
    pub fn operator(&self) -> &dyn Operator {
        match self {
            Self::Conv(conv) => conv,
            Self::Dense(dense) => dense,
        }
    }

    /// All that decides how weights of one shape are packed, apart from the input's type.
    pub fn layout(&self) -> [usize; 3] {
        let groups = if let Self::Conv(conv) = self { conv.groups } else { 1 };
        [self.output_axis(), groups, self.dilation()]
    }

    /// The course of such weights over an input of shape `x`, and the shape of the product.
    pub fn course(&self, x: &Shape, weights: &Shape) -> Result<(Course, Shape)> {
        let channels = weights[self.output_axis()];
        let Self::Conv(conv) = self else {
            let (mut shape, last) = (x.clone(), x.len() - 1);
            shape[last] = channels;
            return Ok((Course::of_rows(x[..last].iter().product()), shape));
        };
        let slides = conv.window.slides(x, &weights[1..], Overhang::Never)?;
        let sides = slides.iter().map(|slide| slide.output);
        Ok((
            kernel_window(x[0], &slides),
            [x[0]].into_iter().chain(sides).chain([channels]).collect(),
        ))
    }

    /// Along the last spatial axis.
    fn dilation(&self) -> usize {
        let Self::Conv(conv) = self else { return 1 };
        conv.window.dilations.last().copied().unwrap_or(1)
    }

    /// The sizes of such weights, if a kernel can take them.
    pub fn filter(&self, weights: &Shape) -> Option<Filter> {
        match self {
            Self::Conv(conv) => (conv.groups > 0 && (3..=KERNEL_AXES + 2).contains(&weights.len()))
                .then(|| conv.filter(weights)),
            Self::Dense(_) => (weights.len() == 2).then(|| {
                let axis = self.output_axis();
                Filter {
                    groups: 1,
                    inputs: weights[1 - axis],
                    outputs: weights[axis],
                    kernel: [1; 3],
                }
            }),
        }
    }
}

/// Weights that [`Product::suits`], packed for the integer kernels.
#[derive(Clone, Debug)]
pub struct IntegerWeights {
    /// Before packing.
    pub shape: Shape,
    /// The number of output channels.
    pub channels: usize,
    plan: ConvPlan,
    packed: Tensor,
}

impl IntegerWeights {
    /// There is one zero point, or one for each output channel.
    pub fn pack(
        product: &Product,
        input: DType,
        [weights, zero_points]: [&Tensor; 2],
        context: &mut Context,
    ) -> Result<Self> {
        let (fact, shape) = (Fact::of(weights), weights.shape().clone());
        let filter = product.filter(&shape).ok_or_else(|| invalid!("cannot pack {fact}"))?;
        let swap = Transpose { permutation: vec![1, 0] };
        let by_channel = match product.output_axis() {
            0 => weights.clone(),
            _ => tenrun_graph::evaluate(&swap, &[weights], context)?.remove(0),
        };
        let (mut centred, zero_points) =
            (by_channel.cast(DType::I16)?, zero_points.cast(DType::I16)?);
        let (centred, depth) =
            (centred.as_mut_slice::<i16>()?, by_channel.len() / by_channel.shape()[0]);
        for (channel, zero_point) in
            centred.chunks_mut(depth).zip(zero_points.as_slice::<i16>()?.iter().cycle())
        {
            in_pieces(channel, |_, piece| {
                piece.iter_mut().for_each(|weight| *weight -= zero_point)
            })?;
        }
        let plan = match input {
            DType::I8 | DType::U8 => {
                let plan = ConvPlan::for_bytes(&context.cpu(), filter, product.dilation(), centred);
                if matches!(product, Product::Dense(_)) { plan.for_few_rows(centred) } else { plan }
            }
            _ => ConvPlan::new(filter, product.dilation(), Method::Words, centred),
        };
        let mut packed = Tensor::zeros(DType::U8, [plan.packed_len()])?;
        plan.pack(centred, packed.as_mut_slice()?);
        Ok(Self { channels: shape[product.output_axis()], shape, plan, packed })
    }

    /// What [`from_tensors`](Self::from_tensors) takes.
    pub fn into_tensors(self) -> [Tensor; 2] {
        [self.plan.choices().into(), self.packed]
    }

    /// The packed weights of this `shape` that were made into these tensors.
    pub fn from_tensors(
        product: &Product,
        shape: &Shape,
        [choices, packed]: [Tensor; 2],
    ) -> Result<Self> {
        let choices = choices.as_slice()?;
        let plan = product
            .filter(shape)
            .and_then(|it| ConvPlan::with_choices(it, product.dilation(), choices));
        let plan =
            plan.ok_or_else(|| invalid!("weights of {shape} cannot be packed as {choices:?}"))?;
        Ok(Self { channels: shape[product.output_axis()], shape: shape.clone(), plan, packed })
    }

    /// Applies the weights, which `scales` turn into real numbers.
    pub fn multiply(
        &self,
        (window, input): (&Course, Input),
        scales: &[f32],
        epilogue: Epilogue,
        output: Output,
        context: &mut Context,
    ) -> Result<()> {
        let len = self.scratch_len(&context.cpu(), window);
        context.with_scratch(len, |cpu, scratch| {
            self.run(cpu, (window, input), scales, epilogue, scratch, output)
        })?
    }

    pub(crate) fn scratch_len(&self, cpu: &Cpu, window: &Course) -> usize {
        self.plan.scratch_len(cpu, window)
    }

    /// [`multiply`](Self::multiply), with the caller's scratch.
    pub(crate) fn run(
        &self,
        cpu: &Cpu,
        (window, input): (&Course, Input),
        scales: &[f32],
        epilogue: Epilogue,
        scratch: &mut [f32],
        output: Output,
    ) -> Result<()> {
        let operands =
            Operands { window, input, packed: self.packed.as_bytes()?, scales, epilogue };
        self.plan.run(cpu, &operands, scratch, output);
        Ok(())
    }
}
