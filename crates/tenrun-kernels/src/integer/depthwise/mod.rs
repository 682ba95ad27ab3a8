//! Quantized depthwise convolution, in which each output channel reads one input channel.
//!
//! Vectors run along the channels, which lie side by side in memory. But the multiply-add
//! instructions sum neighbouring lanes, so the levels of two or three taps are first interleaved,
//! channel by channel. That shuffling is the main cost, and each kernel does it once for an input
//! pixel, not once for every window that holds the pixel:
//!
//! | Kernel | For | Keeps the interleaved levels in |
//! |---|---|---|
//! | [`quads`] | 3×3 taps, with VNNI | registers, three taps to an instruction |
//! | [`sliding`] | 3×3 taps | registers, two taps to an instruction |
//! | [`banded`] | any window | scratch that stays in the L1 cache |
//!
//! This file cuts the output into pieces for them: a band of lines, in 64 channels.

mod banded;
mod piece;
mod quads;
mod sliding;
mod weights;

use banded::WidenedBand;
use piece::Piece;
use weights::panel_blocks;
pub(super) use weights::{pack, packed_len, takes_quads};

use super::job::Job;
use super::operands::Input;
use super::plan::Method;
use crate::cpu::share;
use crate::simd::dispatch;
use crate::walk::volume;
use crate::wide::WIDE;
use crate::{Cpu, Window};

/// The fewest lines in a band. With fewer, it would mostly read lines that its neighbours read too.
const LEAST_BAND: usize = 7;
/// The most pixels in a band whose widened levels stay in the L1 cache.
const BAND_PIXELS: usize = 384;
/// Channels that fill a cache line of the output, which threads had better not share.
const CHANNEL_UNIT: usize = 64;

/// How many bands of lines each plane of the output is cut into.
fn band_count(cpu: &Cpu, window: &Window) -> usize {
    let [_, height, width] = window.axes;
    let fitting = (BAND_PIXELS / width.output / height.stride).max(LEAST_BAND);
    let count = height.output.div_ceil(fitting).next_multiple_of(cpu.threads());
    count.min(height.output.div_ceil(LEAST_BAND))
}

/// The scratch that each thread needs.
pub(super) fn scratch_bytes(cpu: &Cpu, window: &Window) -> usize {
    if sliding::suits(window) {
        return 0;
    }
    WidenedBand::new(window, window.axes[1].output.div_ceil(band_count(cpu, window))).bytes()
}

pub(super) fn run(job: &Job<'_>) {
    let Job { cpu, window, plan, input: Input::Bytes(bytes, encoding), .. } = *job else { return };
    let ([depth, height, width], bands, channels) =
        (window.axes, band_count(cpu, window), plan.filter.groups);
    let (units, panel_len) = (channels.div_ceil(CHANNEL_UNIT), panel_blocks(&plan.filter));
    let pieces = window.batch * depth.output * bands * units;
    let cost = volume(&[window.output_pixels(), channels, window.taps().div_ceil(2)]);
    let in_quads = plan.method == Method::DepthwiseQuads && sliding::suits(window);
    let step = if in_quads { dispatch!(cpu, simd => quads::channels_at_once(simd)) } else { WIDE };
    let tasks = cpu.task_count(cost).min(pieces);
    job.for_each_task(cost, tasks, &|task, scratch| {
        for piece in share(pieces, tasks, task) {
            let (plane, lines) =
                (piece / units / bands, share(height.output, bands, piece / units % bands));
            let (image, z) = (plane / depth.output, depth.position(plane % depth.output, 0));
            let len = height.input * width.input * channels;
            let plane_bytes =
                if z < depth.input { &bytes[(image * depth.input + z) * len..] } else { &[] };
            for first in
                (piece % units * CHANNEL_UNIT..channels).step_by(step).take(CHANNEL_UNIT / step)
            {
                let panels = &job.packed.as_chunks().0[first / WIDE * panel_len..];
                let bytes = plane_bytes.get(first..).unwrap_or_default();
                let (top, own) = (plane * height.output, first..channels.min(first + step));
                let finish = &job.finish;
                let piece = Piece {
                    window,
                    bytes,
                    stride: channels,
                    encoding,
                    panels,
                    panel_len,
                    lines: lines.clone(),
                    finish,
                    top,
                    channels: own.clone(),
                };
                // SAFETY: the pieces are disjoint parts of the output.
                unsafe {
                    if in_quads {
                        dispatch!(cpu, simd => quads::convolve(simd, &piece));
                    } else if sliding::suits(window) {
                        dispatch!(cpu, simd => sliding::convolve(simd, &piece));
                    } else {
                        let (band, blocks) =
                            (WidenedBand::new(window, lines.len()), scratch.as_chunks_mut().0);
                        dispatch!(cpu, simd => band.widen(simd, &piece, blocks));
                        dispatch!(cpu, simd => band.convolve(simd, &piece, blocks));
                    }
                    finish.complete(
                        cpu,
                        piece.first_pixel(lines.start)..piece.first_pixel(lines.end),
                        own,
                    );
                }
            }
        }
    });
}
