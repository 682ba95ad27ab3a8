//! Packing, and finding a block among what was packed.

use fearless_simd::Simd;

use super::header::Numbers;
use super::rounded::RUN_LEN;
use super::{BlockedMatrix, PANEL, PanelLine};
use crate::Cpu;
use crate::walk::volume;
use crate::wide::Wide;

/// How one matrix is packed, which depends on its scales and zero points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockedLayout {
    /// The sizes.
    pub matrix: BlockedMatrix,
    scales: Numbers,
    zero_points: Numbers,
}

/// A block's first words, which hold its scales and zero points. Levels may follow among them.
pub(super) type Header = [u32; 2 * PANEL];

impl BlockedLayout {
    /// The smallest layout that holds these numbers exactly. `zero_points` is read only if the matrix
    /// has them.
    pub fn new(matrix: BlockedMatrix, scales: &[f32], zero_points: &[f32]) -> Self {
        let zero_points = match matrix.has_zero_points {
            true => Numbers::holding(zero_points.iter().map(|&it| matrix.unsigned(it))),
            false => Numbers::All((1 << (matrix.bits - 1)) as f32),
        };
        Self { matrix, scales: Numbers::holding(scales.iter().copied()), zero_points }
    }

    /// What the numbers have decided, to be kept beside the packed words.
    pub fn choices(&self) -> [u32; 4] {
        bytemuck::cast([self.scales, self.zero_points].map(Numbers::to_words))
    }

    /// The layout that had these [`choices`](Self::choices), if one can have.
    pub fn with_choices(matrix: BlockedMatrix, choices: &[u32]) -> Option<Self> {
        let (&[scales, zero_points], []) = choices.as_chunks() else { return None };
        let [scales, zero_points] = [scales, zero_points].map(Numbers::from_words);
        Some(Self { matrix, scales: scales?, zero_points: zero_points? })
    }

    /// How many words [`pack`](Self::pack) makes.
    pub fn packed_len(&self) -> usize {
        volume(&[self.matrix.panels(), self.matrix.blocks(), self.block_words()])
    }

    /// Lays the matrix out, with the numbers that [`new`](Self::new) was given. Each slice has one
    /// column after another, and each byte its first level lowest.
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
        let (matrix, len) = (self.matrix, self.block_words());
        let (blocks, block_bytes) = (matrix.blocks(), matrix.block_len * matrix.bits / 8);
        cpu.for_each_chunk(packed, len, len, |first, words| {
            words.fill(0);
            for (index, words) in (first..).zip(words.chunks_exact_mut(len)) {
                let (start, block) = (index / blocks * PANEL, index % blocks);
                let (header, lines) = words.split_at_mut(self.header_words());
                for (lane, column) in (start..matrix.columns.min(start + PANEL)).enumerate() {
                    let at = column * blocks + block;
                    self.scales.write(header, lane, scales[at]);
                    if matrix.has_zero_points {
                        let words = &mut header[self.scales.len()..];
                        self.zero_points.write(words, lane, matrix.unsigned(zero_points[at]));
                    }
                    let bytes = &levels[at * block_bytes..][..block_bytes];
                    self.pack_levels(bytes, lines.as_chunks_mut().0, lane);
                }
            }
        });
    }

    fn pack_levels(&self, bytes: &[u8], lines: &mut [PanelLine], lane: usize) {
        if self.matrix.bits == 2 {
            for (line, &pair) in lines.iter_mut().zip(bytes.as_chunks().0) {
                let narrow = u32::from(u16::from_le_bytes(pair));
                line[lane] = (0..8).map(|at| (narrow >> (2 * at) & 3) << (4 * at)).sum();
            }
        } else {
            // Flipping the top bit adds 128 to a signed level.
            let flip = if self.matrix.is_signed { 0x8080_8080 } else { 0 };
            for (line, &word) in lines.iter_mut().zip(bytes.as_chunks().0) {
                line[lane] = u32::from_le_bytes(word) ^ flip;
            }
        }
    }

    #[inline(always)]
    pub(super) fn panel<'a>(&self, packed: &'a [u32], panel: usize) -> &'a [u32] {
        let len = self.matrix.blocks() * self.block_words();
        &packed[panel * len..][..len]
    }

    /// Each block's header, with its lines of levels.
    #[inline(always)]
    pub(super) fn blocks<'a>(
        &self,
        panel: &'a [u32],
    ) -> impl Iterator<Item = (&'a Header, &'a [PanelLine])> + use<'a> {
        let skipped = self.header_words();
        panel.chunks_exact(self.block_words()).map(move |block| {
            let header = block.first_chunk().expect("a block has at least two lines of levels");
            (header, block[skipped..].as_chunks().0)
        })
    }

    /// The header and the lines for one run of a rounded row.
    ///
    /// # Safety
    /// `panel` must be [one](Self::panel) of this layout's, the run must exist, and it must meet
    /// `LINES` lines.
    #[inline(always)]
    pub(super) unsafe fn run<'a, const LINES: usize>(
        &self,
        panel: &'a [u32],
        run: usize,
    ) -> (&'a Header, &'a [PanelLine; LINES]) {
        let block = run >> (self.matrix.block_len / RUN_LEN).trailing_zeros();
        let lines = (block + 1) * self.header_words() + run * LINES * PANEL;
        // SAFETY: the run's lines follow the earlier runs' and the headers so far. A block is longer
        // than a `Header`.
        unsafe {
            let header = panel.as_ptr().add(block * self.block_words());
            (&*header.cast(), &*panel.as_ptr().add(lines).cast())
        }
    }

    /// A block's scales, and its zero points.
    #[inline(always)]
    pub(super) fn read_header<S: Simd>(&self, simd: S, header: &Header) -> [Wide<S>; 2] {
        let zero_points = &header[self.scales.len().min(PANEL)..];
        [self.scales.read(simd, header), self.zero_points.read(simd, zero_points)]
    }

    #[inline(always)]
    fn header_words(&self) -> usize {
        self.scales.len() + self.zero_points.len()
    }

    #[inline(always)]
    fn block_words(&self) -> usize {
        let lines = self.matrix.block_len / self.matrix.levels_per_word();
        lines.saturating_mul(PANEL).saturating_add(self.header_words())
    }
}
