//! The part of a depthwise convolution that one call of a kernel computes.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::weights::Block;
use crate::Window;
use crate::integer::encoding::Encoding;
use crate::integer::finish::{Finish, OutputColumns};
use crate::integer::lanes::{Integers, Sums};
use crate::wide::WIDE;

/// Output pixels that are finished together.
pub(super) const PIXELS: usize = 4;

/// Some lines of one plane of the output, in sixteen channels or, with quads, up to 64.
pub(super) struct Piece<'a> {
    pub window: &'a Window,
    /// From the first of these channels in the input's plane on; empty if that is padding.
    pub bytes: &'a [u8],
    /// The bytes from one pixel to the next.
    pub stride: usize,
    pub encoding: Encoding,
    /// From these channels' weights on.
    pub panels: &'a [Block],
    /// The blocks in a panel.
    pub panel_len: usize,
    pub lines: Range<usize>,
    pub finish: &'a Finish<'a>,
    /// The line of the whole output at which this plane starts.
    pub top: usize,
    pub channels: Range<usize>,
}

impl<'a> Piece<'a> {
    #[inline(always)]
    pub(super) fn output<S: Integers>(&self, simd: S) -> OutputColumns<'a, S, 1> {
        self.finish.columns(simd, self.channels.clone())
    }

    /// Where line `y` of this plane starts in the output.
    #[inline(always)]
    pub(super) fn first_pixel(&self, y: usize) -> usize {
        (self.top + y) * self.window.axes[2].output
    }

    #[inline(always)]
    pub(super) fn panel(&self, index: usize) -> &'a [Block] {
        &self.panels[index * self.panel_len..][..self.panel_len]
    }

    /// What sums start from, to make up for the zero point.
    #[inline(always)]
    pub(super) fn start<S: Integers>(&self, simd: S, panel: usize) -> Sums<S> {
        Sums::from_bytes(self.panel(panel)[0].simd_into(simd)) * -i32::from(self.encoding.zero())
    }

    /// InputLine `y` of the input, which may be padding.
    #[inline(always)]
    pub(super) fn line(&self, y: usize) -> InputLine<'a> {
        let ([_, height, width], &Self { stride, encoding, .. }) = (&self.window.axes, self);
        let len = if y < height.input && !self.bytes.is_empty() { width.input } else { 0 };
        let bytes = if len > 0 { &self.bytes[y * len * stride..] } else { &[] };
        let whole = if len > 0 && (len - 1) * stride + WIDE <= bytes.len() { len } else { 0 };
        InputLine { bytes, stride, len, whole, encoding }
    }
}

/// One line of the input, in a piece's channels.
#[derive(Clone, Copy)]
pub(super) struct InputLine<'a> {
    pub bytes: &'a [u8],
    pub stride: usize,
    /// The pixels in the line; none if it is padding.
    pub len: usize,
    /// The pixels at which a whole vector can be read: all or none.
    pub whole: usize,
    pub encoding: Encoding,
}

impl InputLine<'_> {
    /// The bytes of a pixel or of the padding.
    #[inline(always)]
    pub(super) fn read<S: Integers>(&self, simd: S, x: usize) -> u8x16<S> {
        if x < self.whole {
            // SAFETY: `whole` is above zero only if even the last pixel has sixteen bytes after it.
            unsafe { self.bytes.as_ptr().add(x * self.stride).cast::<u8x16<S>>().read_unaligned() }
        } else if x < self.len {
            simd.read_bytes(&self.bytes[x * self.stride..])
        } else {
            u8x16::splat(simd, self.encoding.zero_point)
        }
    }
}
