//! Chooses how a block is cut into pieces that stay in cache.

use super::{Separable, Stage, direct};
use crate::caches::l2_len;
use crate::walk::volume;
use crate::{Cpu, FloatFormat, Window, WindowAxis};

/// How many times more weights than the cache holds are borne on several threads, whose slices would
/// have to pass from core to core.
const SHARING_FACTOR: usize = 4;
/// The fewest pixels that repay reading all the weights.
const MIN_BAND_PIXELS: usize = 48;
/// The values in a cache line.
const LINE_LEN: usize = 16;

/// How the work is cut up.
#[derive(Clone, Copy)]
pub(super) enum Plan {
    /// Each job takes some lines of an image through all stages, this many at a time.
    Bands { lines: usize, jobs_per_image: usize },
    /// Each job takes this many channels through the first two stages.
    Slices { channels: usize },
    /// One stage after another.
    Whole,
}

impl Separable<'_> {
    pub(super) fn plan(&self, cpu: &Cpu) -> Plan {
        let Window { batch, axes: [_, height, width] } = self.depthwise.window;
        let is_flat = |stage: &Stage<'_>| stage.window.axes[0] == WindowAxis::UNIT;
        let is_empty = |stage: &Stage<'_>| stage.output_len().min(stage.input_line_len()) == 0;
        if !self.stages().all(is_flat) || self.stages().any(is_empty) || height.input == 0 {
            return Plan::Whole;
        }
        // Such a layer cuts bands of its own, whose scratch depends on where they lie.
        if self.expand.is_some_and(|expand| expand.window.axes[1].dilation > 1) {
            return Plan::Whole;
        }
        // The values in a band or slice of an inner image, of which several are in the cache at once.
        let piece_len = l2_len() * 3 / 32;
        // Two jobs both expand the lines that lie under the seam between them.
        let seam = self.expand.map_or(0, |_| extent(&height, 1).saturating_sub(height.stride));
        let tasks = cpu.task_count(self.cost()).min(cpu.width(self.cost())).div_ceil(batch);
        let weights: usize = self.stages().map(|stage| stage.packed.len()).sum();
        let line_len = self.depthwise.input_line_len().saturating_mul(height.stride);
        let fewest = MIN_BAND_PIXELS.div_ceil(width.output);
        let is_tall = tasks * fewest <= 2 * height.output && line_len <= 8 * piece_len;
        // All the weights pass through the L2 cache for each band.
        let most_weights = l2_len() / 4 * if tasks > 1 { SHARING_FACTOR } else { 1 };
        if weights <= most_weights && is_tall && (tasks - 1) * seam <= height.input / 7 {
            let lines = (piece_len / line_len).max(fewest).min(height.output);
            // Smaller jobs let a faster thread help a slower one, where their seams cost little.
            let is_cheap =
                |&jobs: &usize| jobs * lines <= height.output && jobs * seam <= height.input / 14;
            let finer = [4 * tasks, 2 * tasks].into_iter().find(is_cheap).filter(|_| tasks > 1);
            return Plan::Bands {
                lines,
                jobs_per_image: finer.unwrap_or(tasks).min(height.output),
            };
        }
        let (pixels, unit) = (self.depthwise.window.input_pixels(), 2 * cpu.isa().lanes());
        let channels = (piece_len / pixels).min(self.channels() / (4 * cpu.threads()));
        // The widest tile is the fastest, if there are enough slices of its width.
        let tile = unit * cpu.isa().lanes().div_ceil(8);
        let is_roomy =
            self.channels() >= 3 * cpu.threads() * tile && pixels * tile <= 2 * piece_len;
        let step = if is_roomy { tile } else { unit };
        let channels = (channels / step).max(1) * step;
        let can_slice = self.expand.is_some_and(|expand| {
            let packing = direct::packing(cpu, &expand.convolution.filter);
            expand.window.is_pointwise() && packing.width() == unit
        });
        let is_wide = self.channels() >= 2 * cpu.threads() * channels;
        if can_slice && is_wide && pixels <= 2 * piece_len / channels {
            return Plan::Slices { channels };
        }
        Plan::Whole
    }

    /// The room for the expanded image, for the filtered one, and for the first stage's scratch.
    pub(super) fn scratch_lens(&self, cpu: &Cpu, plan: Plan) -> [usize; 3] {
        let Self { expand, depthwise, project } = self;
        let (expanded, filtered, first_window) = match plan {
            Plan::Bands { lines, .. } => {
                let held = ring_lines(&depthwise.window, lines);
                // A band that needs no padding needs no scratch, so this one is given some.
                let padded = expand.map(|Stage { window, .. }| {
                    let [depth, height, width] = window.axes;
                    let height = WindowAxis { output: held, padding: 1, ..height };
                    Window { batch: 1, axes: [depth, height, width] }
                });
                let padded = padded.filter(|_| expand.is_some_and(|it| !it.window.is_pointwise()));
                (held * depthwise.input_line_len(), lines * depthwise.output_line_len(), padded)
            }
            Plan::Slices { channels } => {
                (depthwise.window.input_pixels() * channels, depthwise.output_len(), None)
            }
            Plan::Whole => {
                let expanded = volume(&[depthwise.window.input_pixels(), self.channels()]);
                (expanded, depthwise.output_len(), expand.map(|expand| expand.window))
            }
        };
        let spare = expand
            .zip(first_window)
            .map(|(it, window)| it.convolution.scratch_len(cpu, &window, FloatFormat::F32));
        [expand.and(Some(expanded)), project.and(Some(filtered)), spare]
            .map(|len| len.unwrap_or(0).div_ceil(LINE_LEN).saturating_mul(LINE_LEN))
    }
}

/// How much of the padded input `places` neighbouring places cover.
fn extent(axis: &WindowAxis, places: usize) -> usize {
    WindowAxis { output: places, ..*axis }.reach()
}

/// How many expanded lines must be kept for bands of `lines`.
pub(super) fn ring_lines(window: &Window, lines: usize) -> usize {
    extent(&window.axes[1], lines).min(window.axes[1].input)
}
