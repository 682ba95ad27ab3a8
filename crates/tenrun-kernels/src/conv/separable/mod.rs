//! A depthwise convolution fused with the dense ones around it, as in MobileNet's blocks.
//!
//! Such a block *expands* its input to more channels, filters each channel, and *projects* the result
//! back to few channels. The two images in between are the largest in a network, so they are made and
//! used a piece at a time, in the L2 cache. The result has the same bits as from the convolutions one
//! by one.

mod bands;
mod plan;

use std::ops::Range;

use bands::BandJob;
use plan::Plan;

use super::depthwise::Source;
use super::direct;
use crate::cpu::share;
use crate::epilogue::Sink;
use crate::gemm::{Operands, Product};
use crate::shared_slice::SharedSlice;
use crate::{ConvMethod, Convolution, Cpu, Epilogue, FloatSlice, Window};

/// A convolution with all that it needs but its input.
#[derive(Clone, Copy, Debug)]
pub struct Stage<'a> {
    /// Its sizes and method.
    pub convolution: Convolution,
    /// Its course over its input.
    pub window: Window,
    /// What [`Convolution::pack`] made.
    pub packed: &'a [f32],
    /// What follows the sums.
    pub epilogue: Epilogue<'a>,
}

/// Up to three convolutions, each of the result of the one before.
#[derive(Clone, Copy, Debug)]
pub struct Separable<'a> {
    /// One group, by [`ConvMethod::Direct`].
    pub expand: Option<Stage<'a>>,
    /// By [`ConvMethod::Depthwise`], with one output in each group.
    pub depthwise: Stage<'a>,
    /// One group and one tap, with no stride or padding, by [`ConvMethod::Direct`].
    pub project: Option<Stage<'a>>,
}

impl Stage<'_> {
    fn output_len(&self) -> usize {
        self.window.output_pixels().saturating_mul(self.convolution.filter.output_channels())
    }

    fn input_line_len(&self) -> usize {
        self.window.axes[2].input.saturating_mul(self.convolution.filter.input_channels())
    }

    fn output_line_len(&self) -> usize {
        self.window.axes[2].output.saturating_mul(self.convolution.filter.output_channels())
    }

    fn run(&self, cpu: &Cpu, input: &[f32], scratch: &mut [f32], output: &mut [f32]) {
        let Self { convolution, window, packed, epilogue } = self;
        convolution.run(cpu, window, input, FloatSlice::F32(packed), epilogue, scratch, output);
    }

    /// The epilogue for some output lines, which count through all images.
    fn epilogue_of(&self, lines: Range<usize>) -> Epilogue<'_> {
        let residual = self.epilogue.residual.map(|residual| {
            let len = residual.len() / (self.window.batch * self.window.axes[1].output);
            &residual[lines.start * len..lines.end * len]
        });
        Epilogue { residual, ..self.epilogue }
    }
}

impl Separable<'_> {
    /// How many values of scratch [`Separable::run`] needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu) -> usize {
        let plan = self.plan(cpu);
        let [first, second, third] = self.scratch_lens(cpu, plan);
        let rooms = match plan {
            Plan::Bands { .. } => [cpu.threads(); 2],
            Plan::Slices { .. } => [cpu.threads(), 1],
            Plan::Whole => [1; 2],
        };
        let unshared = first.saturating_add(third).saturating_mul(rooms[0]);
        unshared.saturating_add(second.saturating_mul(rooms[1]))
    }

    /// Runs all stages.
    ///
    /// # Panics
    /// If a slice has the wrong length, or a stage is not as described or does not fit the last.
    pub fn run(&self, cpu: &Cpu, input: &[f32], scratch: &mut [f32], output: &mut [f32]) {
        self.assert_fits(cpu, input, output);
        let plan = self.plan(cpu);
        let lens = self.scratch_lens(cpu, plan);
        if let Plan::Bands { lines, jobs_per_image } = plan {
            let (window, output) = (self.depthwise.window, SharedSlice::new(output));
            let (jobs, room) = (window.batch * jobs_per_image, lens.iter().sum());
            return cpu.for_each_lone_job(
                jobs,
                self.cost() / jobs,
                scratch,
                room,
                &|cpu, job, room| {
                    let part = share(window.axes[1].output, jobs_per_image, job % jobs_per_image);
                    let (ring, rest) = room.split_at_mut(lens[0]);
                    let (band, spare) = rest.split_at_mut(lens[1]);
                    let image = job / jobs_per_image;
                    let mut bands =
                        BandJob { block: self, cpu, image, input, ring, band, spare, made: 0 };
                    // SAFETY: each job has its own lines.
                    unsafe { bands.run(part, lines, &output) };
                },
            );
        }
        let (filtered, scratch) = scratch.split_at_mut(lens[1]);
        let target = match self.project {
            Some(_) => &mut filtered[..self.depthwise.output_len()],
            None => &mut *output,
        };
        match (plan, &self.expand) {
            (Plan::Slices { channels }, Some(expand)) => {
                self.run_slices(cpu, expand, channels, input, scratch, target);
            }
            (_, Some(expand)) => {
                let (expanded, spare) = scratch.split_at_mut(lens[0]);
                let expanded = &mut expanded[..expand.output_len()];
                expand.run(cpu, input, spare, expanded);
                self.depthwise.run(cpu, expanded, &mut [], target);
            }
            (_, None) => self.depthwise.run(cpu, input, &mut [], target),
        }
        if let Some(project) = &self.project {
            project.run(cpu, &filtered[..self.depthwise.output_len()], &mut [], output);
        }
    }

    fn stages(&self) -> impl Iterator<Item = &Stage<'_>> {
        self.expand.iter().chain([&self.depthwise]).chain(&self.project)
    }

    fn assert_fits(&self, cpu: &Cpu, input: &[f32], output: &[f32]) {
        let mut len = input.len();
        for stage in self.stages() {
            stage.window.assert_holds(len, stage.convolution.filter.input_channels());
            assert_eq!(stage.window.axes.map(|axis| axis.kernel), stage.convolution.filter.kernel);
            assert_eq!(stage.packed.len(), stage.convolution.packed_len(cpu));
            len = stage.output_len();
        }
        assert_eq!(len, output.len());
        for (stage, next) in self.stages().zip(self.stages().skip(1)) {
            assert_eq!(stage.window.axes.map(|it| it.output), next.window.axes.map(|it| it.input));
            assert!(stage.window.batch == next.window.batch && stage.epilogue.residual.is_none());
        }
        for Stage { convolution, .. } in self.expand.iter().chain(&self.project) {
            assert_eq!((convolution.method, convolution.filter.groups), (ConvMethod::Direct, 1));
        }
        let Convolution { filter, method } = self.depthwise.convolution;
        assert_eq!((method, filter.inputs, filter.outputs), (ConvMethod::Depthwise, 1, 1));
        assert!(self.project.is_none_or(|project| project.window.is_pointwise()));
    }

    fn channels(&self) -> usize {
        self.depthwise.convolution.filter.groups
    }

    fn cost(&self) -> usize {
        let cost =
            |stage: &Stage<'_>| stage.window.output_pixels().saturating_mul(stage.packed.len());
        self.stages().map(cost).fold(0, usize::saturating_add) / 8
    }

    fn run_slices(
        &self,
        cpu: &Cpu,
        expand: &Stage<'_>,
        slice_channels: usize,
        input: &[f32],
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        let Stage { window, packed, epilogue, .. } = &self.depthwise;
        let (pixels, all, width) = (window.input_pixels(), self.channels(), window.axes[2].output);
        let filter = &expand.convolution.filter;
        let weights = direct::packing(cpu, filter).weights(expand.packed, 1);
        let (sink, jobs) = (Sink::new(output, all, epilogue), all.div_ceil(slice_channels));
        let product = |channels| Product::plain(pixels, filter.inputs, filter.inputs, channels);
        let (cost, room) = (product(slice_channels).cost(), pixels * slice_channels);
        cpu.for_each_lone_job(jobs, cost, scratch, room, &|cpu, job, room| {
            let first = job * slice_channels;
            let channels = slice_channels.min(all - first);
            let slice = &mut room[..pixels * channels];
            let bias = expand.epilogue.bias.map(|bias| &bias[first..][..channels]);
            let operands = Operands {
                left: input,
                weights: weights.skip(first * weights.column_step),
                sink: Sink::new(slice, channels, &Epilogue { bias, ..expand.epilogue }),
            };
            // SAFETY: the slice has room for the product, and each job has its own channels.
            unsafe {
                product(channels).run(cpu, 1, &|_| operands);
                let weights = &packed[first..];
                let source = Source { window, input: slice, channels, weights, tap_step: all };
                for line in 0..window.output_pixels() / width {
                    source.compute(cpu, line, 0..width, sink.at(line * width, first));
                }
            }
        });
    }
}
