//! Products with weights of 2, 4 or 8 bits that have a scale for each *block* of a column, as in
//! ONNX Runtime's `MatMulNBits`.
//!
//! A product with one row, as in text generation, waits for memory. So the weights stay in their few
//! bits, are read once from start to end, and are unpacked in registers.
//!
//! Columns are packed in panels of sixteen. A *line* is one 32-bit word for each column of a panel,
//! which makes 64 bytes. For each block, a panel has:
//!
//! ```text
//! sixteen scales | sixteen zero points, if there are any | lines of levels
//! ```
//!
//! A word of levels holds the next 8 of its column, or the next 4 if they have 8 bits, with the first
//! in the lowest bits. So masking a line gives one level of each of the sixteen columns.

mod bytes;
mod floats;
mod header;
mod layout;
mod rounded;

use std::ops::Range;

pub use layout::BlockedLayout;

use crate::epilogue::Sink;
use crate::simd::Lanes;
use crate::walk::volume;
use crate::wide::Wide;
use crate::{Cpu, Epilogue};

/// The columns in a panel.
const PANEL: usize = 16;

/// One word for each column of a panel.
type PanelLine = [u32; PANEL];

/// The sizes of a matrix whose element is `(level - zero point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockedMatrix {
    /// The number of rows, which is not 0.
    pub depth: usize,
    /// The number of columns.
    pub columns: usize,
    /// The bits of a level: 2, 4 or 8.
    pub bits: usize,
    /// The levels that share a scale: a power of two, from 16 on.
    pub block_len: usize,
    /// Whether each block has a zero point. Otherwise that is the middle level.
    pub has_zero_points: bool,
    /// Whether levels and zero points are signed, which takes 8 bits and given zero points.
    pub is_signed: bool,
    /// Whether each block of the left operand may be rounded to 8 bits, where that is faster.
    pub may_round_left: bool,
}

impl BlockedMatrix {
    /// The blocks in a column. The last is filled up.
    pub fn blocks(&self) -> usize {
        self.depth.div_ceil(self.block_len)
    }

    /// Whether the two can be in one call of [`multiply_blocked`].
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        Self { columns: other.columns, ..*self } == *other
    }

    /// How many values of scratch a product with so many `rows` needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu, rows: usize) -> usize {
        if self.rounds_left() {
            return rounded::scratch_len(self, rows);
        }
        floats::scratch_len(self, cpu, rows)
    }

    fn rounds_left(&self) -> bool {
        self.may_round_left && self.block_len >= rounded::RUN_LEN
    }

    fn panels(&self) -> usize {
        self.columns.div_ceil(PANEL)
    }

    /// Levels of two bits are stored in four.
    fn levels_per_word(&self) -> usize {
        32 / self.bits.max(4)
    }

    /// The runs in a rounded row.
    fn runs(&self) -> usize {
        self.blocks() * (self.block_len / rounded::RUN_LEN)
    }

    /// Signed levels are stored with 128 added, and so are their zero points.
    fn unsigned(&self, zero_point: f32) -> f32 {
        if self.is_signed { zero_point + 128.0 } else { zero_point }
    }
}

/// A packed matrix, and where its product goes.
pub struct BlockedProduct<'a> {
    layout: &'a BlockedLayout,
    packed: &'a [u32],
    rows: usize,
    sink: Sink,
}

impl<'a> BlockedProduct<'a> {
    /// # Panics
    /// If a slice does not fit the sizes.
    pub fn new(
        layout: &'a BlockedLayout,
        packed: &'a [u32],
        epilogue: &Epilogue<'a>,
        output: &'a mut [f32],
    ) -> Self {
        let columns = layout.matrix.columns;
        assert!(packed.len() == layout.packed_len() && output.len().is_multiple_of(columns));
        let rows = output.len() / columns;
        Self { layout, packed, rows, sink: Sink::new(output, columns, epilogue) }
    }

    /// Stores one row of a panel's sums, with the bias and the residual.
    ///
    /// # Safety
    /// The row and the panel must exist, and no other thread may use that part of the output.
    #[inline(always)]
    unsafe fn put<S: Lanes>(&self, simd: S, row: usize, panel: usize, sums: Wide<S>) {
        let sums: [f32; PANEL] = sums.into();
        let (first, columns) = (panel * PANEL, self.layout.matrix.columns);
        for at in (0..PANEL).step_by(S::LANES).filter(|at| first + at < columns) {
            let (column, count) = (first + at, columns - first - at);
            // SAFETY: `sums` has a vector from `at` on, and the sink is told how many columns exist.
            unsafe {
                let sum = simd.load(sums.as_ptr().add(at)) + self.sink.bias(simd, column, count);
                self.sink.put(simd, [row, column], [1, count], [[sum]]);
            }
        }
    }

    /// Applies the activation to what was [put](Self::put).
    ///
    /// # Safety
    /// The rows and the panels must exist, and no other thread may use that part of the output.
    unsafe fn finish(&self, cpu: &Cpu, rows: Range<usize>, panels: Range<usize>) {
        let columns = panels.start * PANEL..self.layout.matrix.columns.min(panels.end * PANEL);
        // SAFETY: these are the caller's rows and columns.
        unsafe { self.sink.at(rows.start, columns.start).finish(cpu, rows.len(), columns.len()) };
    }
}

/// Multiplies `left`, whose rows follow each other, by each of some [sibling](BlockedMatrix::is_sibling_of)
/// matrices. They share the preparation of `left`, and one job for the threads.
///
/// # Panics
/// If there is no product, they are not siblings, or a slice does not fit the sizes.
pub fn multiply_blocked(
    cpu: &Cpu,
    left: &[f32],
    products: &[BlockedProduct<'_>],
    scratch: &mut [f32],
) {
    let (matrix, rows) = (&products[0].layout.matrix, products[0].rows);
    assert!(products.iter().all(|it| it.rows == rows && it.layout.matrix.is_sibling_of(matrix)));
    assert!(left.len() == volume(&[rows, matrix.depth]));
    assert!(scratch.len() == matrix.scratch_len(cpu, rows));
    match rows {
        0 => {}
        _ if matrix.rounds_left() => bytes::multiply(cpu, left, products, scratch),
        _ => floats::multiply(cpu, left, products, scratch),
    }
}

/// The panels of all the products, counted one product after another.
fn panel_count(products: &[BlockedProduct<'_>]) -> usize {
    products.iter().map(|it| it.layout.matrix.panels()).sum()
}

/// The products that a range of [those panels](panel_count) meets, each with its own among them.
fn split<'a, 'b>(
    products: &'a [BlockedProduct<'b>],
    panels: Range<usize>,
) -> impl Iterator<Item = (&'a BlockedProduct<'b>, Range<usize>)> {
    let mut next = 0;
    products.iter().filter_map(move |product| {
        let (first, count) = (next, product.layout.matrix.panels());
        next += count;
        let own = panels.start.saturating_sub(first)..panels.end.saturating_sub(first).min(count);
        (!own.is_empty()).then_some((product, own))
    })
}

/// Asks for the lines that follow `line` at a distance, as one stream keeps too few loads in flight.
#[inline(always)]
fn read_ahead(line: &PanelLine) {
    crate::simd::prefetch(std::ptr::from_ref(line).wrapping_add(32).cast());
}
