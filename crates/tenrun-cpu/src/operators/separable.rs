use std::ops::Range;

use smallvec::SmallVec;
use tenrun_graph::backend::WeightStore;
use tenrun_graph::{
    Constant, Context, Fact, Facts, Operator, Result, ensure, invalid, unsupported,
};
use tenrun_kernels::{ConvMethod, Convolution, Epilogue, Separable, Stage};
use tenrun_ops::internals::{
    OnCpu, PackedFilter, broadcast_facts, check_same_type, epilogue, kernel_window,
};
use tenrun_ops::{Conv, Overhang, Pad};
use tenrun_tensor::{DType, Shape, Tensor};

use crate::packing::{Weighted, conv};

/// Each layer's weights and bias.
type Parameters = Vec<(PackedFilter, Tensor)>;
type Stages<'a> = SmallVec<[Stage<'a>; 3]>;

/// A depthwise convolution of `f32` images, with a dense one before it, a pointwise one after it,
/// or both. Takes `x`, then the weights and the bias of each layer, then a residual for the last.
#[derive(Clone, Debug, PartialEq)]
pub struct SeparableConv {
    /// Has one group.
    pub expand: Option<Conv>,
    /// Has a group for each channel.
    pub depthwise: Conv,
    /// Has one group and one tap, and no stride or padding.
    pub project: Option<Conv>,
    /// How many channels of zeros follow those of the residual.
    pub residual_padding: usize,
}

impl SeparableConv {
    fn layers(&self) -> impl Iterator<Item = &Conv> {
        self.expand.iter().chain([&self.depthwise]).chain(&self.project)
    }

    fn last(&self) -> &Conv {
        self.project.as_ref().unwrap_or(&self.depthwise)
    }

    fn parameter_count(&self) -> usize {
        2 * self.layers().count()
    }

    /// Packs the weights and biases, which alternate in `parameters`.
    fn pack(&self, parameters: &[&Constant], store: &WeightStore) -> Result<Parameters> {
        let depthwise = usize::from(self.expand.is_some());
        let pack = |(index, (layer, parameters)): (usize, (&Conv, &[&Constant]))| {
            let filter = layer.filter(parameters[0].shape());
            let (method, suits) = if index == depthwise {
                (ConvMethod::Depthwise, (filter.inputs, filter.outputs) == (1, 1))
            } else {
                let is_pointwise = filter.kernel == [1; 3] && layer.window.is_plain();
                (ConvMethod::Direct, filter.groups == 1 && (index < depthwise || is_pointwise))
            };
            ensure!(suits && layer.window.strides.len() == 2, "{layer:?} cannot be layer {index}");
            let weights = conv::filter(Convolution { filter, method }, parameters[0], store)?;
            Ok((weights, parameters[1].load()?))
        };
        self.layers().zip(parameters.chunks_exact(2)).enumerate().map(pack).collect()
    }

    /// The stages for an input of `shape`, and the shape of their result.
    fn stages<'a>(
        &self,
        parameters: &'a Parameters,
        mut shape: Shape,
    ) -> Result<(Stages<'a>, Shape)> {
        let mut stages = Stages::new();
        for (layer, (weights, bias)) in self.layers().zip(parameters) {
            let slides = layer.window.slides(&shape, &weights.shape[1..], Overhang::Never)?;
            shape = [shape[0], slides[0].output, slides[1].output, weights.shape[0]].into();
            let activation = layer.activation.kernel();
            let activation = activation.ok_or_else(|| unsupported!("{layer:?} cannot be fused"))?;
            stages.push(Stage {
                convolution: weights.layout,
                window: kernel_window(shape[0], &slides),
                packed: weights.packed.as_slice()?,
                epilogue: Epilogue { bias: Some(bias.as_slice()?), residual: None, activation },
            });
        }
        Ok((stages, shape))
    }

    fn run(
        &self,
        stages: &[Stage],
        x: &Tensor,
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let (expand, rest) = stages.split_at(usize::from(self.expand.is_some()));
        let kernel = Separable {
            expand: expand.first().copied(),
            depthwise: rest[0],
            project: rest.get(1).copied(),
        };
        let (input, output) = (x.as_slice()?, output.as_mut_slice()?);
        context.with_scratch(kernel.scratch_len(&context.cpu()), |cpu, scratch| {
            kernel.run(cpu, input, scratch, output);
        })
    }

    fn padded(&self, residual: &Tensor, context: &mut Context) -> Result<Tensor> {
        let mut pads = vec![0; 2 * residual.rank()];
        if let Some(last) = pads.last_mut() {
            *last = self.residual_padding as i64;
        }
        Ok(tenrun_graph::evaluate(&Pad::Constant, &[residual, &pads[..].into()], context)?
            .remove(0))
    }
}

impl Operator for SeparableConv {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let count = self.parameter_count();
        let [x] = inputs.leading(count + 2)?;
        let parameters = inputs.get(1..=count).ok_or_else(|| invalid!("a layer has no weights"))?;
        let mut image = x.clone();
        for (layer, parameters) in self.layers().zip(parameters.chunks_exact(2)) {
            let operands = [image, parameters[0].clone(), parameters[1].clone()];
            image = layer.infer(&Facts::new(&operands, &[]))?.remove(0);
        }
        let Some(mut residual) = inputs.get(count + 1).cloned() else { return Ok(vec![image]) };
        if let Some([.., channels]) = residual.dims.as_deref_mut() {
            *channels = channels.map(|count| count.saturating_add(self.residual_padding));
        }
        check_same_type([&image, &residual])?;
        Ok(vec![broadcast_facts(image.dtype, [&image, &residual])?])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (parameters, residual) = inputs[1..].split_at(self.parameter_count());
        let parameters = Vec::from_iter(parameters.iter().map(|&it| Constant::from(it.clone())));
        let packed = self.pack(&Vec::from_iter(&parameters), &WeightStore::default())?;
        self.evaluate_with(&packed, &[&inputs[..1], residual].concat(), outputs, context)
    }
}

impl Weighted for SeparableConv {
    type Packed = Parameters;

    fn weights(&self, _: usize) -> Range<usize> {
        1..1 + self.parameter_count()
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<Parameters>> {
        self.pack(weights, store).map(Some)
    }

    fn evaluate_with(
        &self,
        weights: &Parameters,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (mut stages, shape) = self.stages(weights, inputs[0].shape().clone())?;
        let (Some(residual), Some(last)) = (inputs.get(1), stages.last_mut()) else {
            return self.run(&stages, inputs[0], &mut outputs[0], context);
        };
        let channels = shape[3].checked_sub(self.residual_padding);
        if channels.is_some_and(|channels| {
            residual.shape()[..] == [shape[0], shape[1], shape[2], channels]
        }) {
            last.epilogue.residual = Some(residual.as_slice()?);
            return self.run(&stages, inputs[0], &mut outputs[0], context);
        }
        // The residual broadcasts, which the kernel cannot do.
        last.epilogue.activation = tenrun_kernels::Unary::Identity;
        let mut product = context.allocate(DType::F32, &shape)?;
        self.run(&stages, inputs[0], &mut product, context)?;
        let residual = self.padded(residual, context)?;
        outputs[0] = epilogue::apply(product, &[&residual], self.last().activation, context)?;
        Ok(())
    }

    fn flops_with(&self, weights: &Parameters, inputs: &[&Tensor], _: &[Tensor]) -> u64 {
        let Ok((stages, _)) = self.stages(weights, inputs[0].shape().clone()) else { return 0 };
        let factors = stages.iter().zip(weights).map(|(Stage { window, .. }, (filter, _))| {
            let pixels = window.axes.iter().map(|axis| axis.output).chain([2, window.batch]);
            pixels
                .chain(filter.shape.iter().copied())
                .fold(1, |all: u64, len| all.saturating_mul(len as u64))
        });
        factors.fold(0, u64::saturating_add)
    }
}
