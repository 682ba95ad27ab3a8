use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Result, unsupported};
use tenrun_kernels::{ConvMethod, Convolution, Cpu};
use tenrun_ops::internals::{KERNEL_AXES, PackedFilter, kernel_window, multiply_adds};
use tenrun_ops::{Conv, ConvTranspose, Overhang, Window};
use tenrun_tensor::{DType, Shape, Tensor, bf16, f16, match_types};

use super::Weighted;
use super::width::narrow_form;

/// The `weights` of a convolution in float32, packed for `layout`.
pub fn filter(
    layout: Convolution,
    weights: &Constant,
    store: &WeightStore,
) -> Result<PackedFilter> {
    let pack = || PackedFilter::new(layout, &weights.load()?, &mut Context::serial());
    store.packed(&[weights], layout, pack)
}

fn narrow_filter(layout: Convolution, weights: &Constant) -> Result<PackedFilter> {
    let (weights, cpu) = (weights.load()?, Cpu::serial());
    let mut packed = Tensor::zeros(weights.dtype(), [layout.packed_len(&cpu)])?;
    match_types!(weights.dtype(), [f16, bf16], T => layout.pack_piece::<T>(&cpu, 0, weights.as_slice()?, packed.as_mut_slice()?),
        _ => return Err(unsupported!("cannot pack {}", weights.dtype())));
    Ok(PackedFilter { shape: weights.shape().clone(), layout, packed })
}

fn has_kernel(window: &Window, weights: &Constant) -> bool {
    weights.dtype() == DType::F32 && window.strides.len() <= KERNEL_AXES
}

/// The course over `x`. Unknown sizes are guessed: networks trade pixels for channels.
fn typical_course(window: &Window, x: &Fact, weights: &Shape) -> Option<tenrun_kernels::Window> {
    let dims = window.dims_of(x, "the input").ok()?;
    let side = (4096 / weights[0].max(1)).clamp(8, 64);
    let image: Shape = dims.iter().map(|dim| dim.known().unwrap_or(side)).collect();
    let slides = window.slides(&image, &weights[1..], Overhang::Never).ok()?;
    Some(kernel_window(dims[0].known().unwrap_or(1), &slides))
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
        let shape = weights[0].shape();
        let layout = match typical_course(&self.window, &inputs[0], shape) {
            Some(course) => Convolution::new(self.filter(shape), &course),
            None => Convolution::for_one_use(self.filter(shape)),
        };
        match narrow_form(weights[0]).filter(|_| layout.method == ConvMethod::Direct) {
            Some(narrow) => store.packed(&[&narrow], layout, || narrow_filter(layout, &narrow)),
            None => filter(layout, weights[0], store),
        }
        .map(Some)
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
        let pack = || self.pack(&weights[0].load()?, &mut Context::serial());
        let packed = || store.packed(weights, ("transposed", self.groups), pack);
        has_kernel(&self.window, weights[0]).then(packed).transpose()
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
