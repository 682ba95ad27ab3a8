//! Convolution as a matrix product: a row for each output pixel, a column for each output channel.
//!
//! The windows are never copied into a matrix, as im2col would. The tile loop is told where each
//! window starts and where its contiguous runs lie, and reads them from the image. Only an input that
//! needs padding is copied, once, with its border.

use bytemuck::Pod;

use super::{Filter, Job, bands};
use crate::gemm::{Operands, Packing, Product};
use crate::patches::Patches;
use crate::{Cpu, FloatFormat, FloatSlice, Matrix, Window};

pub(super) fn packing(cpu: &Cpu, filter: &Filter) -> Packing {
    let run_len = filter.inputs * filter.joined_taps(1);
    Packing::new(cpu, filter.taps().saturating_mul(filter.inputs), filter.outputs, run_len)
}

pub(super) fn pack(cpu: &Cpu, filter: &Filter, weights: &[f32], packed: &mut [f32]) {
    let (packing, depth) = (packing(cpu, filter), filter.taps() * filter.inputs);
    let groups = weights.chunks_exact(filter.outputs * depth);
    for (weights, packed) in groups.zip(packed.chunks_exact_mut(packing.len())) {
        packing.pack(cpu, &Matrix::row_major(weights, filter.outputs, depth).transposed(), packed);
    }
}

/// Packs whole output channels from `first` on, which may belong to several groups.
pub(super) fn pack_piece<T: Pod + Send + Sync>(
    cpu: &Cpu,
    filter: &Filter,
    mut first: usize,
    mut weights: &[T],
    packed: &mut [T],
) {
    let (packing, depth) = (packing(cpu, filter), filter.taps() * filter.inputs);
    assert!(weights.len().is_multiple_of(depth), "a piece has whole output channels");
    while !weights.is_empty() {
        let (group, column) = (first / filter.outputs, first % filter.outputs);
        let count = (filter.outputs - column).min(weights.len() / depth);
        let piece = Matrix::row_major(weights, count, depth).transposed();
        let matrix = &mut packed[group * packing.len()..][..packing.len()];
        packing.pack_piece(cpu, [0, column], &piece, matrix);
        (first, weights) = (first + count, &weights[count * depth..]);
    }
}

/// Room for the widened weights, and then for the padded input.
pub(super) fn scratch_len(
    cpu: &Cpu,
    filter: &Filter,
    window: &Window,
    format: FloatFormat,
) -> usize {
    if format == FloatFormat::F32 && bands::pay(window) {
        return padded_len(filter, &bands::along_lines(window));
    }
    widened_len(cpu, filter, window, format).saturating_add(padded_len(filter, window))
}

/// In whole cache lines, so that what follows stays aligned.
fn widened_len(cpu: &Cpu, filter: &Filter, window: &Window, format: FloatFormat) -> usize {
    if format == FloatFormat::F32 {
        return 0;
    }
    let depth = filter.taps().saturating_mul(filter.inputs);
    let product = Product::plain(window.output_pixels(), depth, depth, filter.outputs);
    product
        .scratch_len(cpu, &packing(cpu, filter), filter.groups, format)
        .div_ceil(16)
        .saturating_mul(16)
}

pub(super) fn padded_len(filter: &Filter, window: &Window) -> usize {
    let channels = filter.input_channels();
    Patches::in_place(window, channels)
        .map_or_else(|| Patches::copied(window, channels).len(), |_| 0)
}

pub(super) fn run(job: &Job<'_>, packed: FloatSlice<'_>, scratch: &mut [f32]) {
    let Job { cpu, filter, window, .. } = *job;
    if let (FloatSlice::F32(packed), true) = (packed, bands::pay(window)) {
        return bands::run(job, packed, scratch);
    }
    let (widened, scratch) =
        scratch.split_at_mut(widened_len(cpu, filter, window, packed.format()));
    let (patches, input) =
        Patches::padded(cpu, window, filter.input_channels(), job.input, scratch);
    let joined = filter.joined_taps(window.axes[2].dilation);
    let (runs, packing) = (&patches.runs(joined), packing(cpu, filter));
    let product = Product {
        grid: patches.grid(),
        runs,
        run_len: joined * filter.inputs,
        columns: filter.outputs,
    };
    let group = |group: usize, weights| Operands {
        left: &input[group * filter.inputs..],
        weights,
        sink: job.sink.at(0, group * filter.outputs),
    };
    // SAFETY: every window lies inside `input`, and each group has its own output channels.
    unsafe { product.run_packed(cpu, (&packing, packed), filter.groups, widened, group) };
}
