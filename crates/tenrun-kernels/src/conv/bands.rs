//! The direct method for a dilation so wide that many taps fall on padding, as in DeepLab's pyramids.
//!
//! The output is cut into bands of lines that have the same taps on the image. Those taps' weights
//! are a stretch of the packed depth, so each band is one shorter product.

use super::{Job, direct};
use crate::gemm::{Operands, Product};
use crate::patches::{Patches, RowGrid};
use crate::{Window, WindowAxis};

/// A band with fewer pixels would spend its time fetching weights.
const LEAST_PIXELS: usize = 48;

pub(super) fn pay(window: &Window) -> bool {
    let [depth, height, width] = window.axes;
    let outer_band = height.padding.min(height.output);
    depth == WindowAxis::UNIT
        && height.dilation > 1
        && height.input > 0
        && outer_band >= height.output / 4
        && outer_band.saturating_mul(width.output) >= LEAST_PIXELS
}

/// The window that pads only the lines' ends.
pub(super) fn along_lines(window: &Window) -> Window {
    let [depth, WindowAxis { input, .. }, width] = window.axes;
    let height = WindowAxis { input, output: input, ..WindowAxis::UNIT };
    Window { axes: [depth, height, width], ..*window }
}

pub(super) fn run(job: &Job<'_>, packed: &[f32], scratch: &mut [f32]) {
    let Job { cpu, filter, window, .. } = *job;
    let ([_, height, width], lines) = (window.axes, along_lines(window));
    let (patches, input) =
        Patches::padded(cpu, &lines, filter.input_channels(), job.input, scratch);
    let ([image_step, line_step, pixel_step], packing) =
        (patches.steps(), direct::packing(cpu, filter));
    let (weights, joined) =
        (packing.weights(packed, filter.groups), filter.joined_taps(width.dilation));
    let (in_line, run_len) = (patches.runs(joined), joined * filter.inputs);
    // The runs at a line's ends may never reach the image.
    let skipped_before = width.taps(width.output - 1).start / joined;
    let skipped_after = (width.kernel - width.taps(0).end) / joined;

    let mut top = 0;
    while top < height.output {
        let taps = height.taps(top);
        let count = (top..height.output).take_while(|&line| height.taps(line) == taps).count();
        let starts = taps.clone().map(|tap| height.position(top, tap) * line_step);
        let all =
            Vec::from_iter(starts.flat_map(|start| in_line.iter().map(move |run| start + run)));
        let runs =
            all.get(skipped_before..all.len().saturating_sub(skipped_after)).unwrap_or_default();
        let weights = weights
            .skip((taps.start * in_line.len() + skipped_before) * run_len * weights.depth_step);

        // A stride that is never taken may be large enough to overflow.
        let strides =
            [width.stride.wrapping_mul(pixel_step), height.stride.wrapping_mul(line_step), 0, 0];
        let grid = RowGrid { lens: [width.output, count, 1, 1], strides };
        let operands = |index: usize| {
            let (image, group) = (index / filter.groups, index % filter.groups);
            Operands {
                left: &input[image * image_step + group * filter.inputs..],
                weights: weights.skip(group * packing.len()),
                sink: job
                    .sink
                    .at((image * height.output + top) * width.output, group * filter.outputs),
            }
        };
        let product = Product { grid, runs, run_len, columns: filter.outputs };
        // SAFETY: each run lies on a line of its image, and each image and group has its own outputs.
        unsafe { product.run(cpu, window.batch * filter.groups, &operands) };
        top += count;
    }
}
