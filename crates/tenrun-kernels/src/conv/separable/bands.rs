//! Takes a band of a few lines through all the stages of a separable block.
//!
//! Neighbouring bands need some of the same expanded lines. Those are kept in a ring buffer, so each
//! is computed once.

use std::ops::Range;

use super::plan::ring_lines;
use super::{Separable, Source, Stage};
use crate::cpu::share;
use crate::epilogue::Sink;
use crate::shared_slice::SharedSlice;
use crate::{Cpu, Window};

/// One job of [`Plan::Bands`](super::Plan::Bands).
pub(super) struct BandJob<'a> {
    pub block: &'a Separable<'a>,
    pub cpu: &'a Cpu<'a>,
    pub image: usize,
    /// All images.
    pub input: &'a [f32],
    /// The latest expanded lines.
    pub ring: &'a mut [f32],
    /// The filtered lines.
    pub band: &'a mut [f32],
    pub spare: &'a mut [f32],
    /// The line after the last that was expanded.
    pub made: usize,
}

impl BandJob<'_> {
    /// # Safety
    /// `part` of this image's output lines must belong to this thread.
    pub unsafe fn run(&mut self, part: Range<usize>, most: usize, output: &SharedSlice<'_, f32>) {
        let (cpu, Separable { expand, depthwise, project }) = (self.cpu, self.block);
        let (window, last) =
            (&Window { batch: 1, ..depthwise.window }, project.as_ref().unwrap_or(depthwise));
        let ([_, height, width], channels) = (window.axes, self.block.channels());
        let (held, line_len) = (ring_lines(window, most), depthwise.input_line_len());
        let count = part.len().div_ceil(most);
        for index in (0..count).take_while(|_| !cpu.stop().holds()) {
            let lines = share(part.len(), count, index);
            let lines = part.start + lines.start..part.start + lines.end;
            let input = match expand {
                Some(expand) => {
                    self.expand(expand, window.band(lines.clone()).1, held);
                    &self.ring[..held * line_len]
                }
                None => {
                    &self.input[self.image * height.input * line_len..][..height.input * line_len]
                }
            };
            let first = self.image * height.output + lines.start;
            let (epilogue, len) =
                (last.epilogue_of(first..first + lines.len()), last.output_line_len());
            // SAFETY: these lines are within `part`, which belongs to this thread.
            let output = unsafe { output.part(first * len..(first + lines.len()) * len) };
            let band_len = project.map_or(0, |_| lines.len() * depthwise.output_line_len());
            let band = &mut self.band[..band_len];
            let sink = match project {
                Some(_) => Sink::new(band, channels, &depthwise.epilogue),
                None => Sink::new(output, channels, &epilogue),
            };
            let source =
                Source { window, input, channels, weights: depthwise.packed, tap_step: channels };
            for (row, line) in lines.clone().enumerate() {
                // SAFETY: the sink has a row for each pixel of the band.
                unsafe {
                    source.compute(cpu, line, 0..width.output, sink.at(row * width.output, 0))
                };
            }
            if let Some(project) = project {
                let window = project.window.band(lines).0;
                Stage { window, epilogue, ..*project }.run(cpu, band, &mut [], output);
            }
        }
    }

    /// Puts those of `lines` that are not there yet in a ring of `held` lines.
    fn expand(&mut self, stage: &Stage<'_>, lines: Range<usize>, held: usize) {
        let (input_len, output_len) = (stage.input_line_len(), stage.output_line_len());
        let image = &self.input[self.image * stage.window.axes[1].input * input_len..];
        self.made = self.made.max(lines.start);
        while self.made < lines.end {
            let slot = self.made % held;
            let count = (held - slot).min(lines.end - self.made);
            let (window, covered) = stage.window.band(self.made..self.made + count);
            let input = &image[covered.start * input_len..covered.end * input_len];
            let output = &mut self.ring[slot * output_len..][..count * output_len];
            Stage { window, ..*stage }.run(self.cpu, input, self.spare, output);
            self.made += count;
        }
    }
}
