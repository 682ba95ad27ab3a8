//! Cuts matrix products into tasks for the threads, blocks for the cache and strips for the tiles.
//!
//! The depth is never cut. A block of weights stays in the L2 cache while all the rows of a task
//! pass it, and meanwhile the next block is fetched.

use std::array;
use std::ops::Range;

use super::tile::{Strip, TALL_ROWS, TILE_ROWS, UNROLL};
use super::weights::{Layout, Weights, panel_width};
use crate::Cpu;
use crate::caches::l2_len;
use crate::cpu::share;
use crate::epilogue::Sink;
use crate::patches::RowGrid;

/// How many blocks of weights would fill the L2 cache, which must hold two of them and some rows.
const BLOCKS_IN_CACHE: usize = 4;
/// The most columns in a block, so that a strip's output is in the L1 cache for its activation.
const MAX_BLOCK_COLUMNS: usize = 1024;
/// Values that a tall strip may read and write, so that they stay in the L1 cache.
const STRIP_LEN: usize = 4 * 1024;
/// A task with fewer tiles of rows than this would spend its time fetching weights.
const MIN_ROW_TILES: usize = 4;
/// Multiply-adds that take as long as one simple operation on one element in memory.
const PRODUCTS_PER_COST: usize = 8;

/// The sizes of a product. Each row of the left operand is made of runs of contiguous values.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub grid: RowGrid,
    pub runs: &'a [usize],
    pub run_len: usize,
    pub columns: usize,
}

/// Where a product reads and writes.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    pub left: &'a [f32],
    pub weights: Weights,
    pub sink: Sink,
}

/// A product's output, cut into a grid of rectangles that threads compute apart.
pub(super) struct Parts {
    rows: Cut,
    columns: Cut,
    /// Whether neighbouring parts have the same rows, rather than the same columns.
    by_rows: bool,
}

/// `0..len`, cut at multiples of `unit` into `parts` ranges.
struct Cut {
    len: usize,
    unit: usize,
    parts: usize,
}

impl Cut {
    fn get(&self, index: usize) -> Range<usize> {
        let units = share(self.len.div_ceil(self.unit), self.parts, index);
        units.start * self.unit..self.len.min(units.end * self.unit)
    }
}

impl Parts {
    pub(super) fn count(&self) -> usize {
        self.rows.parts * self.columns.parts
    }

    /// The rows and the columns of a part.
    pub(super) fn get(&self, index: usize) -> (Range<usize>, Range<usize>) {
        let Self { rows, columns, by_rows } = self;
        let (row, column) = match by_rows {
            true => (index / columns.parts, index % columns.parts),
            false => (index % rows.parts, index / rows.parts),
        };
        (rows.get(row), columns.get(column))
    }
}

impl Product<'_> {
    pub(crate) fn plain(rows: usize, row_stride: usize, depth: usize, columns: usize) -> Self {
        Self { grid: RowGrid::evenly_spaced(rows, row_stride), runs: &[0], run_len: depth, columns }
    }

    pub(super) fn depth(&self) -> usize {
        self.runs.len() * self.run_len
    }

    /// Few rows take as long as four, as they wait for the weights.
    pub(crate) fn cost(&self) -> usize {
        let per_row = self.depth().max(PRODUCTS_PER_COST).saturating_mul(self.columns.max(8));
        per_row.saturating_mul(self.grid.count().max(4)) / PRODUCTS_PER_COST
    }

    /// Computes `count` products of these sizes.
    ///
    /// # Safety
    /// Each product's operands must be as large as the sizes say, and the outputs disjoint.
    pub(crate) unsafe fn run<'a>(
        &self,
        cpu: &Cpu,
        count: usize,
        operands: &(dyn Fn(usize) -> Operands<'a> + Sync),
    ) {
        let rows = self.grid.count();
        if rows == 0 || self.columns == 0 || count == 0 {
            return;
        }
        if count == 1 && cpu.task_count(self.cost()) == 1 {
            // SAFETY: the one part is the whole product, whose operands the caller vouches for.
            return unsafe { self.run_part(cpu, &operands(0), 0..rows, 0..self.columns) };
        }
        let parts = self.parts(cpu, count);
        let each = parts.count();
        cpu.for_each_range(count * each, self.cost().div_ceil(each), &|range| {
            for index in range {
                let (rows, columns) = parts.get(index % each);
                // SAFETY: each part lies inside its product, and the parts are disjoint.
                unsafe { self.run_part(cpu, &operands(index / each), rows, columns) };
            }
        });
    }

    /// Threads share out the larger operand, and all read the smaller.
    pub(super) fn shares_out_rows(&self) -> bool {
        self.grid.count() > self.columns
    }

    /// The width of the widest tile that will be used.
    fn column_unit(&self, cpu: &Cpu) -> usize {
        let panels = match self.grid.count() {
            1 => 4,
            2 | 3 => 2,
            _ => cpu.isa().lanes().div_ceil(8),
        };
        panels * panel_width(cpu)
    }

    /// The columns in a block of weights: whole tiles, as many as the L2 cache has room for.
    pub(super) fn block_columns(&self, cpu: &Cpu) -> usize {
        let unit = self.column_unit(cpu);
        ((l2_len() / BLOCKS_IN_CACHE / self.depth().max(1)).min(MAX_BLOCK_COLUMNS) / unit).max(1)
            * unit
    }

    /// How to cut up each of `count` products.
    pub(super) fn parts(&self, cpu: &Cpu, count: usize) -> Parts {
        let (rows, unit) = (self.grid.count(), self.column_unit(cpu));
        let (row_tiles, column_units) = (rows.div_ceil(TILE_ROWS), self.columns.div_ceil(unit));
        let cost = self.cost().saturating_mul(count);
        let (tasks, threads) = (cpu.task_count(cost).div_ceil(count), cpu.width(cost));
        let evenly =
            |parts: usize| if parts > threads { parts - parts % threads } else { parts.max(1) };
        let most_row_parts = row_tiles / MIN_ROW_TILES;
        let by_rows = self.shares_out_rows();
        let (row_parts, column_parts) = if by_rows {
            let row_parts = evenly(tasks.min(most_row_parts));
            (row_parts, (tasks / row_parts).clamp(1, column_units))
        } else {
            let column_parts = evenly(tasks.min(column_units));
            ((tasks / column_parts).min(most_row_parts).max(1), column_parts)
        };
        Parts {
            rows: Cut { len: rows, unit: TILE_ROWS, parts: row_parts },
            columns: Cut { len: self.columns, unit, parts: column_parts },
            by_rows,
        }
    }

    /// # Safety
    /// As for [`Product::run`].
    unsafe fn run_part(
        &self,
        cpu: &Cpu,
        operands: &Operands<'_>,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        let block = self.block_columns(cpu);
        for first in columns.clone().step_by(block) {
            let count = block.min(columns.end - first);
            let weights = operands.weights.skip(first * operands.weights.column_step);
            let sink = operands.sink.at(0, first);
            // SAFETY: the block is a part of the product.
            unsafe {
                self.run_block(
                    cpu,
                    &Operands { weights, sink, ..*operands },
                    &weights,
                    rows.clone(),
                    count,
                )
            };
        }
    }

    /// Computes the first `columns` columns of some rows. `stored` is where this block lies among
    /// the packed weights, whose next block is fetched meanwhile.
    ///
    /// # Safety
    /// The operands must hold these rows and columns, and no other thread may use those outputs.
    pub(super) unsafe fn run_block(
        &self,
        cpu: &Cpu,
        operands: &Operands<'_>,
        stored: &Weights,
        rows: Range<usize>,
        columns: usize,
    ) {
        let Operands { left, weights, sink } = *operands;
        let (upcoming, mut upcoming_step) = self.lookahead(cpu, stored, rows.len(), columns);
        // Where the rows far outweigh the weights, it is the next strip's rows that are fetched.
        let streams_rows = rows.len() >= 8 * columns && self.depth() == self.grid.strides[0];
        if streams_rows {
            upcoming_step = (UNROLL * TILE_ROWS * size_of::<f32>())
                .div_ceil(columns.div_ceil(self.column_unit(cpu)));
        }
        let Self { runs, run_len, .. } = *self;
        let starts = [left.as_ptr(); TALL_ROWS];
        let mut strip = Strip {
            left: starts,
            rows: 0,
            row_step: self.grid.strides[0],
            runs,
            run_len,
            weights,
            columns,
            sink,
            upcoming,
            upcoming_step,
        };
        let (mut row, stride) = (rows.start, self.grid.strides[0]);
        let (mut offset, mut in_line) = (0, 0);
        let tallest = (STRIP_LEN / (self.depth() + columns)).max(TALL_ROWS);
        while row < rows.end {
            if in_line == 0 {
                (offset, in_line) = self.grid.locate(row);
            }
            strip.rows = strip_height(rows.end - row, in_line.min(tallest));
            if in_line >= strip.rows.max(TILE_ROWS) {
                strip.left = array::from_fn(|at| left.as_ptr().wrapping_add(offset + at * stride));
                (offset, in_line) = (offset + strip.rows * stride, in_line - strip.rows);
            } else {
                for (index, start) in strip.left[..strip.rows].iter_mut().enumerate() {
                    if in_line == 0 {
                        (offset, in_line) = self.grid.locate(row + index);
                    }
                    *start = left.as_ptr().wrapping_add(offset);
                    (offset, in_line) = (offset.wrapping_add(stride), in_line - 1);
                }
            }
            strip.sink = sink.at(row, 0);
            if streams_rows {
                strip.upcoming = left.as_ptr().wrapping_add(offset).cast();
            }
            // SAFETY: the strip is a part of the block, and its spare rows are rows of `left`.
            unsafe { strip.compute(cpu) };
            row += strip.rows;
        }
    }

    /// The weights after this block, and a pace that fetches as many again by the block's end.
    fn lookahead(
        &self,
        cpu: &Cpu,
        weights: &Weights,
        rows: usize,
        columns: usize,
    ) -> (*const u8, usize) {
        let width = panel_width(cpu);
        if weights.layout != Layout::Panels || rows <= 3 {
            return (weights.start, 0);
        }
        let next = weights.skip(columns.next_multiple_of(width) * weights.column_step);
        let bytes_per_iteration = UNROLL * self.column_unit(cpu) * weights.format.size();
        (next.start, bytes_per_iteration.div_ceil(rows.div_ceil(TILE_ROWS)))
    }
}

/// How many of the remaining rows the next strip takes, if `even` of them are evenly spaced.
///
/// The last strips share what remains, as a strip of under four rows is slow.
fn strip_height(remaining: usize, even: usize) -> usize {
    let spare = if (1..4).contains(&(remaining % TALL_ROWS)) { 4 } else { 0 };
    match (even.min(remaining.saturating_sub(spare)) / TALL_ROWS, remaining) {
        (0, 0..=TILE_ROWS) => remaining,
        (0, 7..=9) => TILE_ROWS.min(remaining.div_ceil(2)),
        (0, 13) => TILE_ROWS.min(5),
        (0, _) => TILE_ROWS,
        (tall, _) => tall * TALL_ROWS,
    }
}
