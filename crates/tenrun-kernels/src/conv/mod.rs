//! Convolution in `f32`.
//!
//! Images are channels-last: `[batch, depth, height, width, channels]`. So a pixel's channels are
//! contiguous, and so are the pixels under one line of a window. A [`ConvMethod`] is chosen when the
//! weights are packed, and each has a module of its own.

mod bands;
mod depthwise;
mod direct;
mod lines;
mod narrow_groups;
mod overlap;
mod separable;
mod winograd;

use bytemuck::Pod;

use crate::epilogue::Sink;
use crate::walk::volume;
use crate::{Cpu, Epilogue, FloatFormat, FloatSlice, Window};
use lines::Lines;
pub use overlap::{overlap_add, overlap_add_depthwise};
pub use separable::{Separable, Stage};
use winograd::Winograd;

/// The sizes of a convolution's weights, which are laid out as output channel, depth, height,
/// width, input channel of the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter {
    /// How many independent groups the channels form.
    pub groups: usize,
    /// Input channels in each group.
    pub inputs: usize,
    /// Output channels in each group.
    pub outputs: usize,
    /// Taps along the depth, height and width.
    pub kernel: [usize; 3],
}

impl Filter {
    pub(crate) fn taps(&self) -> usize {
        volume(&self.kernel)
    }

    /// The taps along a line make one run if nothing lies between them.
    pub(crate) fn joined_taps(&self, dilation: usize) -> usize {
        if self.groups == 1 && dilation == 1 { self.kernel[2] } else { 1 }
    }

    pub(crate) fn input_channels(&self) -> usize {
        self.groups.saturating_mul(self.inputs)
    }

    pub(crate) fn output_channels(&self) -> usize {
        self.groups.saturating_mul(self.outputs)
    }
}

/// A way to compute a convolution. Each packs its weights differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvMethod {
    /// A matrix product that reads the windows where they lie. It suits any convolution, and is
    /// the only method whose weights may have 16 bits.
    Direct,
    /// For groups of one input channel.
    Depthwise,
    /// For groups of two, four or eight inputs and as many outputs, in 16, 24, 32.. channels.
    NarrowGroups,
    /// Winograd's F(2×2, 3×3), for one group of 3×3 taps with no stride or dilation.
    Winograd2,
    /// Winograd's F(4×4, 3×3), for the same.
    Winograd4,
    /// Winograd's method along lines, for one group of three taps or more with no stride. Where the
    /// lines are too short for it, it is the direct method.
    WinogradLines,
}

/// A convolution, whose weights are packed once and then serve inputs of any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    /// The sizes of the weights.
    pub filter: Filter,
    /// How it is computed.
    pub method: ConvMethod,
}

/// What every method works on.
#[derive(Clone, Copy)]
struct Job<'a> {
    cpu: &'a Cpu<'a>,
    filter: &'a Filter,
    window: &'a Window,
    input: &'a [f32],
    /// Has a row for each pixel of the output.
    sink: Sink,
}

impl Convolution {
    /// Picks the fastest method for windows like `typical`, given weights that are packed once.
    pub fn new(filter: Filter, typical: &Window) -> Self {
        let plain = Self::for_one_use(filter);
        let along_lines = || Lines::new(&filter).pays(typical).then_some(ConvMethod::WinogradLines);
        let method = winograd::choose(&filter, typical).or_else(along_lines);
        Self { filter, method: method.unwrap_or(plain.method) }
    }

    /// Picks a method whose weights are cheap to pack.
    pub fn for_one_use(filter: Filter) -> Self {
        let method = match filter {
            Filter { inputs: 1, groups: 2.., outputs: ..8, .. } => ConvMethod::Depthwise,
            _ if narrow_groups::suits(&filter) => ConvMethod::NarrowGroups,
            _ => ConvMethod::Direct,
        };
        Self { filter, method }
    }

    /// How many values [`Convolution::pack`] makes. Saturates on overflow.
    pub fn packed_len(&self, cpu: &Cpu) -> usize {
        let filter = &self.filter;
        match (self.method, self.winograd()) {
            (_, Some(winograd)) => winograd.packed_len(cpu),
            (ConvMethod::WinogradLines, _) => {
                Lines::new(filter).packed_lens(cpu).into_iter().fold(0, usize::saturating_add)
            }
            (ConvMethod::Depthwise, _) => filter.taps().saturating_mul(filter.output_channels()),
            (ConvMethod::NarrowGroups, _) => narrow_groups::packed_len(filter),
            _ => direct::packing(cpu, filter).len().saturating_mul(filter.groups),
        }
    }

    /// Lays `weights` out for [`Convolution::run`] with the same instruction set.
    ///
    /// # Panics
    /// If a slice has the wrong length.
    pub fn pack(&self, cpu: &Cpu, weights: &[f32], packed: &mut [f32]) {
        let filter = &self.filter;
        assert_eq!(
            weights.len(),
            volume(&[filter.output_channels(), filter.taps(), filter.inputs])
        );
        assert_eq!(packed.len(), self.packed_len(cpu));
        match (self.method, self.winograd()) {
            _ if packed.is_empty() => {}
            (_, Some(winograd)) => winograd.pack(cpu, weights, packed),
            (ConvMethod::WinogradLines, _) => Lines::new(filter).pack(cpu, weights, packed),
            (ConvMethod::Depthwise, _) => depthwise::pack(filter, weights, packed),
            (ConvMethod::NarrowGroups, _) => narrow_groups::pack(filter, weights, packed),
            _ => direct::pack(cpu, filter, weights, packed),
        }
    }

    /// Packs the weights of some output channels, from `first` on, for [`ConvMethod::Direct`].
    /// `T` is `f32`, or `u16` for either 16-bit format.
    ///
    /// If `packed` starts as zeros, pieces that cover all channels make the whole, in any order.
    ///
    /// # Panics
    /// If a slice has the wrong length, or the method is another.
    pub fn pack_piece<T: Pod + Send + Sync>(
        &self,
        cpu: &Cpu,
        first: usize,
        weights: &[T],
        packed: &mut [T],
    ) {
        assert_eq!(self.method, ConvMethod::Direct, "other methods are packed whole, in f32");
        assert_eq!(packed.len(), self.packed_len(cpu));
        direct::pack_piece(cpu, &self.filter, first, weights, packed);
    }

    /// How many values of scratch [`Convolution::run`] needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu, window: &Window, format: FloatFormat) -> usize {
        let lines = Lines::new(&self.filter);
        match (self.method, self.winograd()) {
            _ if window.output_pixels() == 0 => 0,
            (ConvMethod::WinogradLines, _) if lines.pays(window) => lines.scratch_len(cpu, window),
            (_, Some(winograd)) => winograd.scratch_len(cpu, window),
            (ConvMethod::Depthwise, _) => depthwise::scratch_len(&self.filter, window),
            (ConvMethod::NarrowGroups, _) => direct::padded_len(&self.filter, window),
            _ => direct::scratch_len(cpu, &self.filter, window, format),
        }
    }

    /// Convolves `input`, padded with zeros.
    ///
    /// # Panics
    /// If a slice has the wrong length, or the method does not suit the filter, the window and
    /// the weights' format.
    #[expect(clippy::too_many_arguments, reason = "each is a separate buffer or size")]
    pub fn run(
        &self,
        cpu: &Cpu,
        window: &Window,
        input: &[f32],
        packed: FloatSlice<'_>,
        epilogue: &Epilogue<'_>,
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        let filter = &self.filter;
        assert_eq!(window.axes.map(|axis| axis.kernel), filter.kernel);
        assert_eq!(packed.len(), self.packed_len(cpu));
        window.assert_fits(input, filter.input_channels(), output, filter.output_channels());
        if output.is_empty() {
            return;
        }
        let scratch = &mut scratch[..self.scratch_len(cpu, window, packed.format())];
        let sink = Sink::new(output, filter.output_channels(), epilogue);
        let job = Job { cpu, filter, window, input, sink };
        match (self.method, self.winograd(), packed) {
            (ConvMethod::Direct, ..) => direct::run(&job, packed, scratch),
            (_, Some(winograd), FloatSlice::F32(packed)) => winograd.run(&job, packed, scratch),
            (ConvMethod::WinogradLines, _, FloatSlice::F32(packed)) => match Lines::new(filter) {
                lines if lines.pays(window) => lines.run(&job, packed, scratch),
                lines => direct::run(
                    &job,
                    FloatSlice::F32(&packed[lines.packed_lens(cpu)[0]..]),
                    scratch,
                ),
            },
            (ConvMethod::NarrowGroups, _, FloatSlice::F32(packed)) => {
                narrow_groups::run(&job, packed, scratch)
            }
            (_, None, FloatSlice::F32(packed)) => depthwise::run(&job, packed, scratch),
            _ => panic!("only the direct method takes 16-bit weights"),
        }
    }

    fn winograd(&self) -> Option<Winograd> {
        match self.method {
            ConvMethod::Winograd2 => Some(Winograd::new(2, &self.filter)),
            ConvMethod::Winograd4 => Some(Winograd::new(4, &self.filter)),
            _ => None,
        }
    }
}
