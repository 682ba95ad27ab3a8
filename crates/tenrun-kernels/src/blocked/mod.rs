//! Products with weights of 2, 4 or 8 bits that have a scale for each *block* of a column, as in
//! ONNX Runtime's `MatMulNBits`.
//!
//! A product with one row, as in text generation, waits for memory. So the weights stay in their few
//! bits, are read once from start to end, and are unpacked in registers.
//!
//! Columns are packed in panels of sixteen. A *line* is one 32-bit word for each column of a panel,
//! which makes one cache line. For each block, a panel has:
//!
//! ```text
//! a line of scales | a line of zero points, if there are any | lines of levels
//! ```
//!
//! A word of levels holds the next 8 of its column, or the next 4 if they have 8 bits, with the first
//! in the lowest bits. So masking a line gives one level of each of the sixteen columns.

mod bytes;
mod floats;
mod rounded;

use crate::Cpu;
use crate::walk::volume;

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

/// One block of a panel.
struct Block<'a> {
    scales: &'a [f32; PANEL],
    zero_points: &'a [f32; PANEL],
    words: &'a [PanelLine],
}

impl BlockedMatrix {
    /// The blocks in a column. The last is filled up.
    pub fn blocks(&self) -> usize {
        self.depth.div_ceil(self.block_len)
    }

    /// How many words [`pack`](Self::pack) makes.
    pub fn packed_len(&self) -> usize {
        volume(&[self.columns.div_ceil(PANEL), self.panel_lines(), PANEL])
    }

    /// Lays the matrix out. Each slice has one column after another, and each byte its first level
    /// lowest. `zero_points` is read only if the matrix has them.
    ///
    /// # Panics
    /// If a slice does not fit the sizes.
    pub fn pack(
        &self,
        cpu: &Cpu,
        levels: &[u8],
        scales: &[f32],
        zero_points: &[f32],
        packed: &mut [u32],
    ) {
        assert_eq!(packed.len(), self.packed_len());
        let (blocks, block_bytes) = (self.blocks(), self.block_len * self.bits / 8);
        let lines = packed.as_chunks_mut::<PANEL>().0;
        cpu.for_each_chunk(
            lines,
            self.block_lines(),
            self.block_lines() * PANEL,
            |first, lines| {
                for (index, lines) in (first..).zip(lines.chunks_exact_mut(self.block_lines())) {
                    let (start, block) = (index / blocks * PANEL, index % blocks);
                    lines.fill([0; PANEL]);
                    for (lane, column) in (start..self.columns.min(start + PANEL)).enumerate() {
                        let at = column * blocks + block;
                        lines[0][lane] = scales[at].to_bits();
                        if self.has_zero_points {
                            let shift = if self.is_signed { 128.0 } else { 0.0 };
                            lines[1][lane] = (zero_points[at] + shift).to_bits();
                        }
                        let bytes = &levels[at * block_bytes..][..block_bytes];
                        self.pack_levels(bytes, &mut lines[self.header_lines()..], lane);
                    }
                }
            },
        );
    }

    fn pack_levels(&self, bytes: &[u8], lines: &mut [PanelLine], lane: usize) {
        if self.bits == 2 {
            for (line, &pair) in lines.iter_mut().zip(bytes.as_chunks().0) {
                let narrow = u32::from(u16::from_le_bytes(pair));
                line[lane] = (0..8).map(|at| (narrow >> (2 * at) & 3) << (4 * at)).sum();
            }
        } else {
            // Flipping the top bit adds 128 to a signed level.
            let flip = if self.is_signed { 0x8080_8080 } else { 0 };
            for (line, &word) in lines.iter_mut().zip(bytes.as_chunks().0) {
                line[lane] = u32::from_le_bytes(word) ^ flip;
            }
        }
    }

    /// How many values of scratch a product with so many `rows` needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu, rows: usize) -> usize {
        if bytes::suits(self, cpu) {
            return rounded::scratch_len(self, rows);
        }
        floats::scratch_len(self, cpu, rows)
    }

    /// Multiplies `left`, whose rows follow each other, by the packed matrix.
    ///
    /// # Panics
    /// If a slice does not fit the sizes.
    pub fn multiply(
        &self,
        cpu: &Cpu,
        left: &[f32],
        packed: &[u32],
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        let rows = left.len() / self.depth;
        assert!(left.len() == rows * self.depth && packed.len() == self.packed_len());
        assert!(
            output.len() == volume(&[rows, self.columns])
                && scratch.len() == self.scratch_len(cpu, rows)
        );
        if output.is_empty() {
            return;
        }
        let lines = packed.as_chunks().0;
        if bytes::suits(self, cpu) {
            return bytes::multiply(self, cpu, left, lines, scratch, output);
        }
        floats::multiply(self, cpu, left, lines, scratch, output);
    }

    /// Levels of two bits are stored in four.
    fn levels_per_word(&self) -> usize {
        32 / self.bits.max(4)
    }

    fn header_lines(&self) -> usize {
        1 + usize::from(self.has_zero_points)
    }

    fn block_lines(&self) -> usize {
        self.header_lines() + self.block_len / self.levels_per_word()
    }

    fn panel_lines(&self) -> usize {
        self.blocks().saturating_mul(self.block_lines())
    }

    /// The runs in a rounded row.
    fn runs(&self) -> usize {
        self.blocks() * (self.block_len / rounded::RUN_LEN)
    }

    #[inline(always)]
    fn blocks_of<'a>(
        &self,
        lines: &'a [PanelLine],
        panel: usize,
    ) -> impl Iterator<Item = Block<'a>> + use<'a> {
        static MIDDLES: [[f32; PANEL]; 3] = [[2.0; PANEL], [8.0; PANEL], [128.0; PANEL]];
        let (middle, header) = (&MIDDLES[self.bits / 4], self.header_lines());
        let lines = &lines[panel * self.panel_lines()..][..self.panel_lines()];
        lines.chunks_exact(self.block_lines()).map(move |lines| Block {
            scales: bytemuck::cast_ref(&lines[0]),
            zero_points: if header == 2 { bytemuck::cast_ref(&lines[1]) } else { middle },
            words: &lines[header..],
        })
    }
}

/// The output, of which each task writes the columns of its own panels.
struct SharedOutput<'a> {
    values: crate::shared_slice::SharedSlice<'a, f32>,
    columns: usize,
}

impl<'a> SharedOutput<'a> {
    fn new(values: &'a mut [f32], columns: usize) -> Self {
        Self { values: crate::shared_slice::SharedSlice::new(values), columns }
    }

    /// # Safety
    /// No other thread may write this row of this panel.
    #[inline(always)]
    unsafe fn put(&self, row: usize, panel: usize, sums: &[f32; PANEL]) {
        let (start, count) =
            (row * self.columns + panel * PANEL, PANEL.min(self.columns - panel * PANEL));
        // SAFETY: the range is this row of this panel, which no other thread writes.
        let target = unsafe { self.values.part(start..start + count) };
        match target.first_chunk_mut() {
            Some(whole) => *whole = *sums,
            None => target.copy_from_slice(&sums[..count]),
        }
    }
}

/// Asks for the lines that follow `line` at a distance, as one stream keeps too few loads in flight.
#[inline(always)]
fn read_ahead(line: &PanelLine) {
    crate::simd::prefetch(std::ptr::from_ref(line).wrapping_add(32).cast());
}
