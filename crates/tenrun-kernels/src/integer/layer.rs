//! A convolution with integer weights. A matrix product is one with a single tap.

use super::finish::Finish;
use super::lanes::Integers;
use super::pack::{self, Packing};
use super::{Encoding, depthwise, product};
use crate::shared_slice::SharedSlice;
use crate::simd::portable;
use crate::walk::volume;
use crate::{Cpu, Epilogue, Filter, Isa, Window};

/// A way to multiply. Each gives the same sums, and packs its weights differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Widens both operands to 16 bits. It takes any [`Input`].
    Words,
    /// Multiplies bytes, and adds this many quadruples of products (1, 2 or 4) in 16 bits.
    /// Whatever part of a weight could overflow that is multiplied separately.
    Bytes(usize),
    /// Multiplies bytes, and adds four products at a time in 32 bits, as VNNI and ARM's dot
    /// products do. Whatever part of a weight does not fit a signed byte is multiplied separately.
    Quads,
    /// For bytes in groups of one input and one output channel, with at most two spatial axes.
    Depthwise,
    /// The same for three by three weights that fit signed bytes: a column at a time, as VNNI does.
    DepthwiseQuads,
}

impl Method {
    /// The size of a level in the tile loop.
    pub(super) fn level_bytes(self) -> usize {
        if self == Self::Words { 2 } else { 1 }
    }

    fn is_depthwise(self) -> bool {
        matches!(self, Self::Depthwise | Self::DepthwiseQuads)
    }
}

/// What the weights are multiplied by.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// 8-bit levels.
    Bytes(&'a [u8], Encoding),
    /// 16-bit levels around zero, and their scale.
    Words(&'a [i16], f32),
    /// Rows of a matrix product. Each is rounded to 8-bit levels that span it and zero.
    RoundedFloats(&'a [f32]),
}

/// Where the results go.
#[derive(Debug)]
pub enum Output<'a> {
    /// For an input of bytes, and an epilogue with no residual and no activation but a clamp.
    Bytes(&'a mut [u8], Encoding),
    /// For any input and epilogue.
    Floats(&'a mut [f32]),
    /// For an input of bytes: the sums alone, with no scale or epilogue.
    Sums(&'a mut [i32]),
}

/// All that a [`Layer`] reads.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a> {
    /// How the weights slide over the input, which is padded with zeros.
    pub window: &'a Window,
    /// Channels-last pixels.
    pub input: Input<'a>,
    /// From [`Layer::pack`].
    pub packed: &'a [u8],
    /// The scale of all weights, or of each output channel's.
    pub scales: &'a [f32],
    /// Applied to the scaled sums.
    pub epilogue: Epilogue<'a>,
}

/// A plan for one set of weights. They are given less their zero point, so between -255 and 255.
///
/// Sums of bytes wrap at 32 bits, which takes over 33,000 products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layer {
    pub(super) filter: Filter,
    pub(super) method: Method,
    /// How many neighbouring taps are contiguous in the input.
    pub(super) joined_taps: usize,
    /// How many blocks hold the parts that were split off the weights.
    pub(super) extras: usize,
}

/// What every method works on.
pub(super) struct Job<'a> {
    pub cpu: &'a Cpu<'a>,
    pub layer: &'a Layer,
    pub window: &'a Window,
    pub input: Input<'a>,
    pub packed: &'a [u8],
    pub finish: Finish<'a>,
    scratch: SharedSlice<'a, u8>,
    room: usize,
}

impl Job<'_> {
    /// Calls `task` for each of `0..count`, with scratch of its own.
    pub(super) fn for_each_task(&self, count: usize, task: &(dyn Fn(usize, &mut [u8]) + Sync)) {
        self.cpu.run(count, &|index, thread| {
            // SAFETY: no two tasks that run at once have the same thread index.
            task(index, unsafe { self.scratch.part(thread * self.room..(thread + 1) * self.room) });
        });
    }
}

impl Layer {
    /// The fastest plan for an input of bytes, and windows with this dilation along the width.
    pub fn for_bytes(cpu: &Cpu, filter: Filter, dilation: usize, weights: &[i16]) -> Self {
        let is_depthwise =
            filter.groups > 1 && [filter.inputs, filter.outputs, filter.kernel[0]] == [1; 3];
        let method = match cpu.isa() {
            Isa::Avx512 | Isa::Amx
                if is_depthwise && depthwise::takes_quads(&filter) && fit_bytes(weights) =>
            {
                Method::DepthwiseQuads
            }
            _ if is_depthwise => Method::Depthwise,
            Isa::Portable if portable().has_signed_quads() => Method::Quads,
            Isa::Portable => Method::Words,
            Isa::Avx2 | Isa::Skylake => {
                pack::cheapest_method(Self::new(filter, dilation, Method::Words, weights), weights)
            }
            Isa::Avx512 | Isa::Amx => Method::Quads,
        };
        Self::new(filter, dilation, method, weights)
    }

    /// A plan with the given method.
    ///
    /// # Panics
    /// If the filter is empty, or does not fit the weights or the method.
    pub fn new(filter: Filter, dilation: usize, method: Method, weights: &[i16]) -> Self {
        let mut layer =
            Self { filter, method, joined_taps: filter.joined_taps(dilation), extras: 0 };
        assert_eq!(weights.len(), volume(&[filter.output_channels(), layer.depth()]));
        assert!(!weights.is_empty());
        match method {
            Method::Words => {}
            Method::Quads if fit_bytes(weights) => {}
            Method::Bytes(_) | Method::Quads => {
                assert!(matches!(method, Method::Bytes(1 | 2 | 4) | Method::Quads));
                layer.extras = Packing::new(&layer).count_extras(weights, 1);
            }
            Method::Depthwise | Method::DepthwiseQuads => {
                assert_eq!([filter.inputs, filter.outputs, filter.kernel[0]], [1; 3]);
                assert!(
                    method == Method::Depthwise
                        || depthwise::takes_quads(&filter) && fit_bytes(weights)
                );
            }
        }
        layer
    }

    /// How many bytes [`Layer::pack`] makes. Saturates on overflow.
    pub fn packed_len(&self) -> usize {
        match self.method {
            method if method.is_depthwise() => depthwise::packed_len(&self.filter),
            _ => Packing::new(self).len(),
        }
    }

    /// Lays out the weights that the plan was made for.
    ///
    /// # Panics
    /// If a slice has the wrong length.
    pub fn pack(&self, weights: &[i16], packed: &mut [u8]) {
        assert_eq!(packed.len(), self.packed_len());
        match self.method {
            method if method.is_depthwise() => depthwise::pack(&self.filter, weights, packed),
            _ => Packing::new(self).pack(weights, packed),
        }
    }

    /// How many values of scratch [`Layer::run`] needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu, window: &Window) -> usize {
        let [shared, each] = self.rooms(cpu, window);
        each.saturating_mul(cpu.threads()).saturating_add(shared).div_ceil(size_of::<f32>())
    }

    /// Computes `activation(scale * sums + bias + residual)`.
    ///
    /// # Panics
    /// If a slice has the wrong length, or the method, input and output do not suit each other.
    pub fn run(&self, cpu: &Cpu, operands: &Operands<'_>, scratch: &mut [f32], output: Output<'_>) {
        let Operands { window, input, packed, .. } = *operands;
        assert_eq!(window.axes.map(|axis| axis.kernel), self.filter.kernel);
        assert!(self.joined_taps == 1 || window.axes[2].dilation == 1);
        assert_eq!(packed.len(), self.packed_len());
        let len = match input {
            Input::Bytes(values, _) => values.len(),
            Input::Words(values, _) => values.len(),
            Input::RoundedFloats(values) => values.len(),
        };
        assert!(match input {
            Input::Bytes(..) => true,
            Input::RoundedFloats(_) => !self.method.is_depthwise(),
            Input::Words(..) => self.method == Method::Words,
        });
        window.assert_holds(len, self.filter.input_channels());
        let finish = Finish::new(operands, self.filter.output_channels(), output);
        if window.output_pixels() == 0 {
            return;
        }
        let [shared, room] = self.rooms(cpu, window);
        let (shared, scratch) = bytemuck::cast_slice_mut(scratch).split_at_mut(shared);
        let scratch = SharedSlice::new(scratch);
        let job = Job { cpu, layer: self, window, input, packed, finish, scratch, room };
        if self.method.is_depthwise() { depthwise::run(&job) } else { product::run(&job, shared) }
    }

    /// The products in each sum.
    pub(super) fn depth(&self) -> usize {
        self.filter.taps().saturating_mul(self.filter.inputs)
    }

    /// The bytes of scratch that all threads share, and those of each, in whole cache lines.
    fn rooms(&self, cpu: &Cpu, window: &Window) -> [usize; 2] {
        let rooms = match self.method {
            _ if window.output_pixels() == 0 => [0; 2],
            method if method.is_depthwise() => [0, depthwise::room(cpu, window)],
            _ => product::rooms(cpu, self, window),
        };
        rooms.map(|bytes| bytes.div_ceil(64).saturating_mul(64))
    }
}

fn fit_bytes(weights: &[i16]) -> bool {
    weights.iter().fold(true, |all, &weight| all & i8::try_from(weight).is_ok())
}
