//! A window's course over images, as convolutions and pools give it to `window.wgsl`.

use tenrun_graph::{Result, unsupported};
use tenrun_ops::internals::{KERNEL_AXES, Slide};
use tenrun_ops::{Padding, Window};

use super::{Refusal, require};
use crate::shader::{Launch, source};

/// With steps and margins up to this, and images that fit a buffer, no position overflows.
const LONGEST_STEP: usize = 1 << 12;

pub(super) fn check(window: &Window) -> Result<(), Refusal> {
    let pads = if let Padding::Explicit(pads) = &window.padding { &pads[..] } else { &[] };
    let steps = window.strides.iter().chain(&window.dilations).copied();
    let longest = steps.chain(pads.iter().map(|&(before, after)| before.max(after))).max();
    require(window.strides.len() <= KERNEL_AXES, "it has more than three spatial axes")?;
    require(longest <= Some(LONGEST_STEP), "its window takes too long a step")
}

impl Launch<'_> {
    /// If it `is_reversed`, the slides go over the output, and each of its pixels gathers from those
    /// that would have read it.
    pub(super) fn window(&mut self, slides: &[Slide], is_reversed: bool) -> Result<&mut Self> {
        let reach = |it: &Slide| it.before.max(it.taps.saturating_mul(it.dilation));
        if slides.iter().any(|slide| reach(slide) > 1 << 29) {
            return Err(unsupported!("a window reaches too far for a GPU kernel"));
        }
        let innermost_first = |missing: usize, field: fn(&Slide) -> usize| {
            [0, 1, 2, 3].map(|axis| slides.iter().rev().nth(axis).map_or(missing, field))
        };
        let mut sizes = [innermost_first(1, |it| it.input), innermost_first(1, |it| it.output)];
        sizes.rotate_left(usize::from(is_reversed));
        Ok(self
            .flag("IS_REVERSED", is_reversed)
            .flag("IS_3D", slides.len() == 3)
            .numbers("inputs", sizes[0])
            .numbers("outputs", sizes[1])
            .numbers("taps", innermost_first(1, |it| it.taps))
            .numbers("strides", innermost_first(1, |it| it.stride))
            .numbers("dilations", innermost_first(1, |it| it.dilation))
            .numbers("before", innermost_first(0, |it| it.before))
            .source(source!("kernels/window.wgsl")))
    }
}
