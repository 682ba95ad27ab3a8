//! Products whose packed weights may have 16 bits each: float16 or bfloat16.
//!
//! Such weights are packed exactly as `f32` ones are, and are widened before they are multiplied.
//! Widening is exact, so the result has the same bits as with `f32` weights of the same values.
//! What differs is where they are widened, which [`Widening`] chooses.

use super::product::{Operands, Product};
use super::weights::{Layout, Packing, Weights};
use crate::registers::{BF16, F16, Stored, dispatch_widest};
use crate::{Cpu, FloatFormat, FloatSlice};

/// With more rows than this, widening each block once is faster than widening it for every tile.
const MOST_ROWS_ON_LOAD: usize = 24;

/// Where weights are turned into `f32`.
#[derive(Clone, Copy)]
enum Widening {
    /// In the tile loop, as they are loaded. A product with few rows waits for memory, so half
    /// the bytes take half the time. `f32` weights go this way too, with nothing to do.
    OnLoad,
    /// One block at a time, into scratch that stays in the thread's L2 cache. With many rows, each
    /// weight is loaded many times, and this widens it only once.
    ByBlock,
    /// All of them first, into scratch. This suits small weights that every thread reads.
    Whole,
}

impl Product<'_> {
    fn widening(
        &self,
        cpu: &Cpu,
        packing: &Packing,
        count: usize,
        format: FloatFormat,
    ) -> Widening {
        if format == FloatFormat::F32 {
            return Widening::OnLoad;
        }
        let on_load = self.grid.count() <= MOST_ROWS_ON_LOAD && format.is_cheap_to_widen(cpu);
        let in_panels = packing.layout() == Layout::Panels;
        let is_small = self.shares_out_rows() || packing.len() <= self.blocks_len(cpu);
        if in_panels && on_load {
            Widening::OnLoad
        } else if in_panels && count == 1 && !is_small {
            Widening::ByBlock
        } else {
            Widening::Whole
        }
    }

    /// The values in one block of weights for each thread.
    fn blocks_len(&self, cpu: &Cpu) -> usize {
        self.block_columns(cpu).saturating_mul(self.depth()).saturating_mul(cpu.threads())
    }

    /// How many values of scratch [`Product::run_packed`] needs. Saturates on overflow.
    pub(crate) fn scratch_len(
        &self,
        cpu: &Cpu,
        packing: &Packing,
        count: usize,
        format: FloatFormat,
    ) -> usize {
        match self.widening(cpu, packing, count, format) {
            Widening::OnLoad => 0,
            Widening::ByBlock => self.blocks_len(cpu),
            Widening::Whole => packing.len().saturating_mul(count),
        }
    }

    /// [`Product::run`] with the `count` matrices that `packed` holds, in any format. `operands`
    /// takes a product's index and its weights.
    ///
    /// # Safety
    /// `packing` must be for this product's depth and columns. Each left operand and output must be
    /// as large as the sizes say, and the outputs must be disjoint.
    pub(crate) unsafe fn run_packed<'a>(
        &self,
        cpu: &Cpu,
        (packing, packed): (&Packing, FloatSlice<'_>),
        count: usize,
        scratch: &mut [f32],
        operands: impl Fn(usize, Weights) -> Operands<'a> + Sync,
    ) {
        let mut weights = packing.weights_in(packed, count);
        match self.widening(cpu, packing, count, packed.format()) {
            Widening::OnLoad => {}
            Widening::ByBlock => {
                // SAFETY: `weights_in` checked the weights, and the caller vouches for the rest.
                return unsafe { self.run_by_block(cpu, packed, &operands(0, weights), scratch) };
            }
            Widening::Whole => {
                let widened = &mut scratch[..packed.len()];
                cpu.for_each_chunk(widened, 64, 32, |first, target| {
                    widen(cpu, packed, first * 64, target);
                });
                weights = packing.weights(widened, count);
            }
        }
        let nth = |index: usize| operands(index, weights.skip(index * packing.len()));
        // SAFETY: there are `count` whole matrices of weights, and the caller vouches for the rest.
        unsafe { self.run(cpu, count, &nth) };
    }

    /// # Safety
    /// The operands must be as large as the sizes say, with weights that are `packed` in panels.
    unsafe fn run_by_block(
        &self,
        cpu: &Cpu,
        packed: FloatSlice<'_>,
        operands: &Operands<'_>,
        scratch: &mut [f32],
    ) {
        let (depth, block, parts) = (self.depth(), self.block_columns(cpu), self.parts(cpu, 1));
        let cost = self.cost().div_ceil(parts.count());
        cpu.for_each_lone_job(parts.count(), cost, scratch, block * depth, &|cpu, part, room| {
            let (rows, columns) = parts.get(part);
            for first in columns.clone().step_by(block) {
                let count = block.min(columns.end - first);
                let packing = Packing::in_panels(cpu, depth, count);
                let widened = &mut room[..packing.len()];
                widen(cpu, packed, first * depth, widened);
                let (weights, sink) = (packing.weights(widened, 1), operands.sink.at(0, first));
                let (part, stored) =
                    (Operands { weights, sink, ..*operands }, operands.weights.skip(first * depth));
                // SAFETY: the block lies inside the product, and no other part has its outputs.
                unsafe { self.run_block(cpu, &part, &stored, rows.clone(), count) };
            }
        });
    }
}

/// Fills `target` with the values of `source` from `first` on.
fn widen(cpu: &Cpu, source: FloatSlice<'_>, first: usize, target: &mut [f32]) {
    let range = first..first + target.len();
    match source {
        FloatSlice::F32(values) => target.copy_from_slice(&values[range]),
        FloatSlice::F16(bits) => {
            dispatch_widest!(cpu, simd => F16::widen(simd, &bits[range], target))
        }
        FloatSlice::BF16(bits) => {
            dispatch_widest!(cpu, simd => BF16::widen(simd, &bits[range], target))
        }
    }
}
