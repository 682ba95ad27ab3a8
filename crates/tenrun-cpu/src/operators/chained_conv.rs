//! One layer of a [`ConvChain`](super::ConvChain), whether of floats or of bytes.

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Operator, Result, unsupported};
use tenrun_kernels::integer::{Input, Output};
use tenrun_kernels::{Band, ConvMethod, Epilogue, LayerShape};
use tenrun_ops::internals::{
    IntegerWeights, PackedFilter, broadcast_facts, kernel_window, level_type,
};
use tenrun_ops::{Conv, Overhang, QuantizedLayer, encoding_of};
use tenrun_tensor::{DType, Shape, Tensor};

use super::QuantizedResidual;
use crate::packing::Weighted;

/// The operators that can be chained. Each convolves flat images, and has an activation that the
/// kernels know.
#[derive(Clone, Debug, PartialEq)]
pub enum Chainable {
    /// In `f32`.
    Floats(Conv),
    /// From bytes to bytes.
    Bytes(QuantizedLayer),
    /// The same, and then a sum.
    Summed(QuantizedResidual),
}

/// An operator whose inputs are an image, constant *parameters*, and last any residual.
#[derive(Clone, Debug, PartialEq)]
pub struct ChainedConv {
    /// What it computes.
    pub kind: Chainable,
    /// How many of its inputs are parameters. The first is the weights.
    pub parameter_count: usize,
    /// Whether its last input is a residual.
    pub has_residual: bool,
}

impl Chainable {
    /// Where the image is among the inputs.
    pub(crate) fn image_position(&self) -> usize {
        if matches!(self, Self::Floats(_)) { 0 } else { QuantizedLayer::X }
    }
}

impl ChainedConv {
    pub(super) fn operator(&self) -> &dyn Operator {
        match &self.kind {
            Chainable::Floats(conv) => conv,
            Chainable::Bytes(layer) => layer,
            Chainable::Summed(layer) => layer,
        }
    }

    /// The operator's inputs, in its own order.
    pub(super) fn inputs<T>(
        &self,
        image: T,
        parameters: impl Iterator<Item = T>,
        residual: Option<T>,
    ) -> Vec<T> {
        let mut inputs = Vec::from_iter(parameters.chain(residual));
        inputs.insert(self.kind.image_position().min(inputs.len()), image);
        inputs
    }

    /// `inputs` describes the operator's own.
    pub(super) fn pack(
        &self,
        parameters: &[&Constant],
        inputs: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<PackedConv>> {
        let bytes = |layer: &QuantizedLayer, summed: Option<&QuantizedResidual>| {
            let packed = layer.pack_weights(parameters, inputs, store)?;
            Ok(packed.map(|it| Kernel::Bytes(layer.clone(), it, summed.cloned().map(Box::new))))
        };
        let (kernel, packed_count): (Result<_>, _) = match &self.kind {
            Chainable::Floats(conv) => {
                let packed = conv.pack_weights(parameters, inputs, store)?;
                (Ok(packed.map(|it| Kernel::Floats(conv.clone(), it))), 1)
            }
            Chainable::Bytes(layer) => (bytes(layer, None), QuantizedLayer::X),
            Chainable::Summed(summed) => (bytes(&summed.layer, Some(summed)), QuantizedLayer::X),
        };
        let others =
            parameters[packed_count..].iter().map(|it| it.load()).collect::<Result<_>>()?;
        Ok(kernel?.map(|kernel| PackedConv { kernel, others }))
    }
}

/// A [`ChainedConv`] with its parameters.
#[derive(Debug)]
pub struct PackedConv {
    kernel: Kernel,
    /// The parameters that are not packed.
    others: Vec<Tensor>,
}

#[derive(Debug)]
enum Kernel {
    Floats(Conv, PackedFilter),
    Bytes(QuantizedLayer, IntegerWeights, Option<Box<QuantizedResidual>>),
}

impl PackedConv {
    pub(super) fn weights_shape(&self) -> &Shape {
        match &self.kernel {
            Kernel::Floats(_, weights) => &weights.shape,
            Kernel::Bytes(_, weights, _) => &weights.shape,
        }
    }

    /// How it passes over an image of `shape`, and the shape of its product.
    pub(super) fn course(&self, shape: &Shape) -> Result<(LayerShape, Shape)> {
        let (window, product, element_bytes, tile_lines) = match &self.kernel {
            Kernel::Floats(conv, weights) => {
                let slides = conv.window.slides(shape, &weights.shape[1..], Overhang::Never)?;
                let product = [shape[0], slides[0].output, slides[1].output, weights.shape[0]];
                let tile_lines = match weights.layout.method {
                    ConvMethod::Winograd2 => 2,
                    ConvMethod::Winograd4 => 4,
                    _ => 1,
                };
                (kernel_window(shape[0], &slides), product.into(), size_of::<f32>(), tile_lines)
            }
            Kernel::Bytes(layer, weights, _) => {
                let (window, product) = layer.product.course(shape, &weights.shape)?;
                (window, product, 1, 1)
            }
        };
        let pixel_bytes = [shape[3], product[3]].map(|it| it.saturating_mul(element_bytes));
        Ok((LayerShape { window, pixel_bytes, tile_lines }, product))
    }

    /// A tensor for the whole result.
    pub(super) fn allocate(
        &self,
        x: &Tensor,
        residual: Option<&Tensor>,
        context: &mut Context,
    ) -> Result<Tensor> {
        let dtype = match &self.kernel {
            Kernel::Floats(..) => DType::F32,
            Kernel::Bytes(_, _, Some(summed)) => level_type(summed.sum.0.output),
            Kernel::Bytes(layer, ..) => layer.output.map_or(DType::F32, level_type),
        };
        let mut shape = self.course(x.shape())?.1;
        if let Some(residual) = residual.filter(|residual| *residual.shape() != shape) {
            let facts = [Fact::new(dtype, shape.iter().copied()), Fact::of(residual)];
            shape = broadcast_facts(dtype, &facts)?.shape().unwrap_or_default();
        }
        context.allocate(dtype, &shape)
    }

    /// Computes the whole result.
    pub(super) fn evaluate(
        &self,
        x: &Tensor,
        residual: Option<&Tensor>,
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let inputs: SmallVec<[_; 6]> =
            [x].into_iter().chain(&self.others).chain(residual).collect();
        match (&self.kernel, std::slice::from_mut(output)) {
            (_, [output]) if output.is_empty() => Ok(()),
            (Kernel::Floats(conv, weights), outputs) => {
                conv.evaluate_with(weights, &inputs, outputs, context)
            }
            (Kernel::Bytes(layer, weights, None), outputs) => {
                layer.evaluate_with(weights, &inputs, outputs, context)
            }
            (Kernel::Bytes(_, weights, Some(summed)), outputs) => {
                summed.evaluate_with(weights, &inputs, outputs, context)
            }
        }
    }

    /// Computes a band, given its part of the residual.
    pub(super) fn convolve(
        &self,
        Band { window, input, output, .. }: Band<'_>,
        residual: Option<&[u8]>,
        context: &mut Context,
    ) -> Result<()> {
        let unfit = || unsupported!("cannot chain a layer of {} weights", self.weights_shape());
        match (&self.kernel, &self.others[..]) {
            (Kernel::Floats(conv, weights), bias) => {
                let epilogue = Epilogue {
                    bias: bias.first().map(Tensor::as_slice).transpose()?,
                    residual: residual.map(cast_slice),
                    activation: conv.activation.kernel().ok_or_else(unfit)?,
                };
                weights.convolve(
                    &window,
                    cast_slice(input),
                    &epilogue,
                    cast_slice_mut(output),
                    context,
                )
            }
            (Kernel::Bytes(layer, weights, summed), [scales, scale, zero_point, bias @ ..]) => {
                let epilogue = Epilogue {
                    bias: bias.first().map(Tensor::as_slice).transpose()?,
                    residual: None,
                    activation: layer.activation.kernel().ok_or_else(unfit)?,
                };
                let input = Input::Bytes(input, encoding_of(scale, zero_point).ok_or_else(unfit)?);
                let output = match summed.as_ref().zip(residual) {
                    Some((summed, residual)) => Output::Combined(output, &summed.sum.0, residual),
                    None => Output::Bytes(output, layer.output.ok_or_else(unfit)?),
                };
                weights.multiply((&window, input), scales.as_slice()?, epilogue, output, context)
            }
            _ => Err(unfit()),
        }
    }
}
