//! The entry points of quantized convolution: choose a method, pack the weights, and run.
//!
//! Each checks its arguments, which the unsafe loops below rely on, and passes the work to
//! [`dense`] or [`depthwise`].

use super::dense::{self, Packing};
use super::depthwise;
use super::finish::Finish;
use super::job::Job;
use super::lanes::Integers;
use super::operands::{Input, Operands, Output};
use super::plan::{ConvPlan, Method};
use crate::isa::Extension;
use crate::shared_slice::SharedSlice;
use crate::simd::portable;
use crate::walk::volume;
use crate::{Cpu, Filter, Isa, Window};

impl ConvPlan {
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
            Isa::Portable if Extension::ByteMatrices.is_available() => Method::Octets,
            Isa::Avx2 if Extension::AvxVnni.is_available() => Method::Quads,
            Isa::Portable if portable().has_signed_quads() => Method::Quads,
            Isa::Portable if !Extension::UnsignedPairs.is_available() => Method::Words,
            Isa::Portable | Isa::Avx2 | Isa::Skylake => {
                dense::cheapest_method(Self::new(filter, dilation, Method::Words, weights), weights)
            }
            Isa::Avx512 | Isa::Amx => Method::Quads,
        };
        Self::new(filter, dilation, method, weights)
    }

    /// The same plan for a layer that may get only a row or two at a time.
    #[must_use]
    pub fn for_few_rows(self, weights: &[i16]) -> Self {
        /// Fewer stay in the cache however they are kept.
        const LEAST_WEIGHTS: usize = 1 << 16;
        let narrows =
            self.method == Method::Words && weights.len() >= LEAST_WEIGHTS && fit_bytes(weights);
        Self { method: if narrows { Method::NarrowWords } else { self.method }, ..self }
    }

    /// A plan with the given method.
    ///
    /// # Panics
    /// If the filter is empty, or does not fit the weights or the method.
    pub fn new(filter: Filter, dilation: usize, method: Method, weights: &[i16]) -> Self {
        let mut plan =
            Self { filter, method, joined_taps: filter.joined_taps(dilation), extras: 0 };
        assert_eq!(weights.len(), volume(&[filter.output_channels(), plan.depth()]));
        assert!(!weights.is_empty() && plan.method_fits_filter());
        match method {
            Method::Words | Method::Depthwise => {}
            Method::DepthwiseQuads | Method::NarrowWords => assert!(fit_bytes(weights)),
            Method::Quads | Method::Octets if fit_bytes(weights) => {}
            Method::BytePairs { .. } | Method::Quads | Method::Octets => {
                plan.extras = Packing::new(&plan).count_extras(weights, 1);
            }
        }
        plan
    }

    pub(super) fn method_fits_filter(&self) -> bool {
        let Filter { inputs, outputs, kernel, .. } = self.filter;
        let is_depthwise = [inputs, outputs, kernel[0]] == [1; 3];
        match self.method {
            Method::Words | Method::NarrowWords | Method::Quads | Method::Octets => true,
            Method::BytePairs { blocks } => matches!(blocks, 1 | 2 | 4),
            Method::Depthwise => is_depthwise,
            Method::DepthwiseQuads => is_depthwise && depthwise::takes_quads(&self.filter),
        }
    }

    /// How many bytes [`ConvPlan::pack`] makes. Saturates on overflow.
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

    /// How many values of scratch [`ConvPlan::run`] needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu, window: &Window) -> usize {
        let [shared, each] = self.scratch_bytes(cpu, window);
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
        let [shared, room] = self.scratch_bytes(cpu, window);
        let (shared, scratch) = bytemuck::cast_slice_mut(scratch).split_at_mut(shared);
        let scratch = SharedSlice::new(scratch);
        let job = Job { cpu, plan: self, window, input, packed, finish, scratch, room };
        if self.method.is_depthwise() { depthwise::run(&job) } else { dense::run(&job, shared) }
    }

    /// The bytes of scratch that all threads share, and those of each, in whole cache lines.
    fn scratch_bytes(&self, cpu: &Cpu, window: &Window) -> [usize; 2] {
        let rooms = match self.method {
            _ if window.output_pixels() == 0 => [0; 2],
            method if method.is_depthwise() => [0, depthwise::scratch_bytes(cpu, window)],
            _ => dense::scratch_bytes(cpu, self, window),
        };
        rooms.map(|bytes| bytes.div_ceil(64).saturating_mul(64))
    }
}

fn fit_bytes(weights: &[i16]) -> bool {
    weights.iter().fold(true, |all, &weight| all & i8::try_from(weight).is_ok())
}
