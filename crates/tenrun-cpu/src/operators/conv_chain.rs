//! Convolutions that each take the result of the one before, and so can run depth first.

use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Facts, Operator, Result, ensure};
use tenrun_kernels::{DepthFirst, LayerShape};
use tenrun_ops::internals::OnCpu;
use tenrun_tensor::{DType, Tensor};

use super::chained_conv::{ChainedConv, PackedConv};
use crate::packing::Weighted;

/// Takes an image, then the parameters of each layer, then the residuals of those that have one.
/// The result has the same bits as from the layers one by one.
#[derive(Clone, Debug, PartialEq)]
pub struct ConvChain {
    /// In the order in which they apply.
    pub layers: Vec<ChainedConv>,
}

impl ConvChain {
    /// How many inputs lie between the image and the residuals.
    pub(crate) fn parameter_count(&self) -> usize {
        self.layers.iter().map(|layer| layer.parameter_count).sum()
    }

    /// Each layer with its share of the parameters.
    fn with_parameters<'a, T>(
        &'a self,
        mut parameters: &'a [T],
    ) -> impl Iterator<Item = (&'a ChainedConv, &'a [T])> {
        self.layers.iter().map(move |layer| {
            (layer, parameters.split_off(..layer.parameter_count).unwrap_or_default())
        })
    }

    /// Each layer's residual.
    fn residuals<'a, T>(&'a self, all: &'a [T]) -> impl Iterator<Item = Option<&'a T>> {
        let mut all = all.iter();
        self.layers.iter().map(move |layer| if layer.has_residual { all.next() } else { None })
    }

    /// The inputs of each layer in turn, and at last the result.
    fn trace(&self, inputs: &[Fact]) -> Result<(Vec<Vec<Fact>>, Fact)> {
        let count = self.parameter_count();
        let expected = 1 + count + self.layers.iter().filter(|layer| layer.has_residual).count();
        ensure!(inputs.len() == expected, "needs {expected} inputs");
        let (mut all, mut image) = (Vec::new(), inputs[0].clone());
        let residuals = self.residuals(&inputs[1 + count..]);
        for ((layer, parameters), residual) in self.with_parameters(&inputs[1..]).zip(residuals) {
            let own = layer.inputs(image, parameters.iter().cloned(), residual.cloned());
            image = layer.operator().infer(&Facts::new(&own, &[]))?.remove(0);
            all.push(own);
        }
        Ok((all, image))
    }

    /// Runs all layers a band at a time, and tells whether they are fit for that.
    fn run_in_bands(
        &self,
        packed: &[PackedConv],
        inputs: &[&Tensor],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<bool> {
        let (mut shapes, mut residuals) = (Vec::<LayerShape>::new(), Vec::new());
        let mut image = inputs[0].shape().clone();
        for (layer, residual) in packed.iter().zip(self.residuals(&inputs[1..])) {
            let shape;
            (shape, image) = layer.course(&image)?;
            // A residual that broadcasts has no bands.
            if residual.is_some_and(|residual| *residual.shape() != image) {
                return Ok(false);
            }
            shapes.push(shape);
            residuals.push(residual.map(|residual| residual.as_bytes()).transpose()?);
        }
        let Some(order) = DepthFirst::new(&context.cpu(), &shapes) else { return Ok(false) };
        let mut buffers = context.allocate(DType::U8, &[order.scratch_bytes()].into())?;
        let (x, scratch) = (inputs[0].as_bytes()?, buffers.as_mut_slice()?);
        output.write_bytes(|output| {
            order.run(x, scratch, output, &mut |band| {
                tenrun_tensor::pace(band.output.len())?;
                let residual = residuals[band.layer].map(|all| &all[band.place.clone()]);
                packed[band.layer].convolve(band, residual, context)
            })
        })??;
        context.recycle(buffers);
        Ok(true)
    }
}

impl Operator for ConvChain {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Ok(vec![self.trace(inputs)?.1])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let mut image = inputs[0].clone();
        let residuals = self.residuals(&inputs[1 + self.parameter_count()..]);
        for ((layer, parameters), residual) in self.with_parameters(&inputs[1..]).zip(residuals) {
            let own = layer.inputs(&image, parameters.iter().copied(), residual.copied());
            image = tenrun_graph::evaluate(layer.operator(), &own, context)?.remove(0);
        }
        outputs[0] = image;
        Ok(())
    }
}

impl Weighted for ConvChain {
    type Packed = Vec<PackedConv>;

    fn weights(&self, _: usize) -> Range<usize> {
        1..1 + self.parameter_count()
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        inputs: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<Vec<PackedConv>>> {
        let layers = self.with_parameters(weights).zip(self.trace(inputs)?.0);
        layers.map(|((layer, parameters), facts)| layer.pack(parameters, &facts, store)).collect()
    }

    fn evaluate_with(
        &self,
        packed: &Vec<PackedConv>,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if self.run_in_bands(packed, inputs, &mut outputs[0], context)? {
            return Ok(());
        }
        let mut inner = None;
        for (at, (layer, residual)) in packed.iter().zip(self.residuals(&inputs[1..])).enumerate() {
            let (x, residual) = (inner.as_ref().unwrap_or(inputs[0]), residual.copied());
            let mut result = match at + 1 == packed.len() {
                true => std::mem::take(&mut outputs[0]),
                false => layer.allocate(x, residual, context)?,
            };
            layer.evaluate(x, residual, &mut result, context)?;
            inner.replace(result).into_iter().for_each(|dead| context.recycle(dead));
        }
        outputs[0] = inner.unwrap_or_default();
        Ok(())
    }

    fn flops_with(&self, packed: &Vec<PackedConv>, inputs: &[&Tensor], _: &[Tensor]) -> u64 {
        let flops = packed.iter().scan(inputs[0].shape().clone(), |image, layer| {
            *image = layer.course(image).ok()?.1;
            let factors = image.iter().chain(&layer.weights_shape()[1..]);
            Some(factors.fold(2, |all: u64, &len| all.saturating_mul(len as u64)))
        });
        flops.fold(0, u64::saturating_add)
    }
}
