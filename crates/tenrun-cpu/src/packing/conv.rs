use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Result};
use tenrun_kernels::{ConvMethod, Convolution, Cpu};
use tenrun_ops::internals::{KERNEL_AXES, PackedFilter, kernel_window, multiply_adds};
use tenrun_ops::{Conv, ConvTranspose, Overhang, Window};
use tenrun_tensor::{DType, Shape, Tensor, bf16, f16, match_types};

use super::width::narrow_form;
use super::{Weighted, gathered};

/// The `weights` of a convolution, packed for `layout`. Only the direct method takes 16 bits.
pub fn filter(
    layout: Convolution,
    weights: &Constant,
    store: &WeightStore,
) -> Result<PackedFilter> {
    let [packed] = store.tensors(&[weights], layout, || {
        let (weights, cpu) = (weights.load()?, Cpu::serial());
        let mut packed = Tensor::zeros(weights.dtype(), [layout.packed_len(&cpu)])?;
        match_types!(weights.dtype(), [f16, bf16],
            T => layout.pack_piece::<T>(&cpu, 0, weights.as_slice()?, packed.as_mut_slice()?),
            _ => layout.pack(&cpu, weights.as_slice()?, packed.as_mut_slice()?));
        Ok([gathered(packed, store)?])
    })?;
    Ok(PackedFilter { shape: weights.shape().clone(), layout, packed })
}

fn has_kernel(window: &Window, weights: &Constant) -> bool {
    weights.dtype() == DType::F32 && window.strides.len() <= KERNEL_AXES
}

/// The course over `x`. Unknown sizes are guessed: networks trade pixels for channels.
fn typical_course(window: &Window, x: &Fact, weights: &Shape) -> Option<tenrun_kernels::Window> {
    let dims = window.dims_of(x, "the input").ok()?;
    let side = (4096 / weights[0].max(1)).clamp(8, 64);
    // A signal has as many samples as an image has pixels.
    let long_axes = dims[1..dims.len() - 1].iter().filter(|dim| dim.known() != Some(1));
    let side = if long_axes.count() == 1 { side * side } else { side };
    let image: Shape = dims.iter().map(|dim| dim.known().unwrap_or(side)).collect();
    let slides = window.slides(&image, &weights[1..], Overhang::Never).ok()?;
    Some(kernel_window(dims[0].known().unwrap_or(1), &slides))
}

/// The fastest method for inputs like `x`.
pub fn layout(conv: &Conv, x: &Fact, weights: &Shape) -> Convolution {
    match typical_course(&conv.window, x, weights) {
        Some(course) => Convolution::new(conv.filter(weights), &course),
        None => Convolution::for_one_use(conv.filter(weights)),
    }
}

impl Weighted for Conv {
    type Packed = PackedFilter;

    fn weights(&self, _: usize) -> Range<usize> {
        1..2
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        inputs: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<PackedFilter>> {
        if !has_kernel(&self.window, weights[0]) {
            return Ok(None);
        }
        let layout = layout(self, &inputs[0], weights[0].shape());
        let narrow = narrow_form(weights[0]).filter(|_| layout.method == ConvMethod::Direct);
        filter(layout, narrow.as_ref().unwrap_or(weights[0]), store).map(Some)
    }

    fn evaluate_with(
        &self,
        weights: &PackedFilter,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.evaluate_packed(inputs[0], weights, &inputs[1..], &mut outputs[0], context)
    }

    fn flops_with(&self, weights: &PackedFilter, _: &[&Tensor], outputs: &[Tensor]) -> u64 {
        multiply_adds(&outputs[0], &weights.shape[1..])
    }
}

impl Weighted for ConvTranspose {
    type Packed = PackedFilter;

    fn weights(&self, _: usize) -> Range<usize> {
        1..2
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<PackedFilter>> {
        if !has_kernel(&self.window, weights[0]) {
            return Ok(None);
        }
        let pack = || Ok([self.pack(&weights[0].load()?, &mut Context::serial())?.packed]);
        let [packed] = store.tensors(weights, ("transposed", self.groups), pack)?;
        let shape = weights[0].shape().clone();
        Ok(Some(PackedFilter { layout: self.layout(&shape), shape, packed }))
    }

    fn evaluate_with(
        &self,
        weights: &PackedFilter,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.evaluate_packed(inputs[0], weights, &inputs[1..], &mut outputs[0], context)
    }

    fn flops_with(&self, weights: &PackedFilter, inputs: &[&Tensor], _: &[Tensor]) -> u64 {
        multiply_adds(inputs[0], &weights.shape[..weights.shape.len() - 1]) / self.groups as u64
    }
}
