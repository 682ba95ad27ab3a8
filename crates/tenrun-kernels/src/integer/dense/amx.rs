//! Sums of products on Intel's matrix unit, AMX.
//!
//! The unit has eight registers, each of sixteen rows of 64 bytes. One instruction multiplies
//! 16 × 64 levels by 64 × 16 weights, and adds the result to 16 × 16 sums. Two registers of levels
//! and two of weights feed four of sums, so each load serves two instructions.
//!
//! Sixteen blocks of a panel of [`Method::Quads`](crate::integer::Method::Quads) are already laid
//! out as a register of weights. A register of levels is loaded with a single stride, so its rows
//! must be evenly spaced. They are read in place if they lie on a [`Lattice`], and are gathered into
//! scratch otherwise. The sums go to memory, from where the ordinary tile loop finishes them.

#![cfg_attr(not(target_arch = "x86_64"), allow(unused))]

use std::array;
use std::mem::MaybeUninit;

use fearless_simd::prelude::*;
use fearless_simd::u8x64;
use smallvec::SmallVec;

use super::pack::{Panel, QUADS_SLACK};
use crate::integer::lanes::{BLOCK_BYTES, Integers, Sums};
use crate::integer::panel::MAX_PANELS;
use crate::matrix_unit::instruction;
use crate::patches::RowGrid;
use crate::simd::{CACHE_LINE, prefetch};

/// The rows in a register.
pub(super) const HEIGHT: usize = 16;
/// The rows of a tile, which are multiplied at once.
const TILE_HEIGHT: usize = 2 * HEIGHT;
/// The most rows in [`AmxRows`].
pub(super) const MAX_ROWS: usize = 4 * TILE_HEIGHT;
const REGISTER_BYTES: usize = HEIGHT * BLOCK_BYTES;
const _: () = assert!(REGISTER_BYTES <= QUADS_SLACK);

/// Room for the sums of a tile of rows.
pub(super) type AmxSums<S> = MaybeUninit<[[Sums<S>; MAX_PANELS]; TILE_HEIGHT]>;

/// The bytes from one gathered row to the next: an odd number of cache lines, so that the rows
/// spread over all the sets of the cache.
fn stride_for(depth: usize) -> usize {
    (depth.div_ceil(BLOCK_BYTES) | 1).saturating_mul(BLOCK_BYTES)
}

/// The bytes of scratch for [`AmxRows::gathered`].
pub(super) fn scratch_bytes(rows: usize, depth: usize) -> usize {
    stride_for(depth).saturating_mul(rows.next_multiple_of(HEIGHT)).saturating_add(2 * CACHE_LINE)
}

/// Evenly spaced places in the input, among which are the starts of all the rows.
///
/// The windows of a convolution are evenly spaced along a line of the image, and then skip the
/// padding. An image 28 wide, padded to 30, has 30 places in each line and 28 windows. The two
/// spare places are multiplied too, and their sums are dropped.
#[derive(Clone, Copy)]
pub(super) struct Lattice {
    /// The bytes from one place to the next.
    pub stride: usize,
    /// The rows in a line.
    width: usize,
    /// The places in a line.
    pitch: usize,
    pub places: usize,
}

impl Lattice {
    /// The lattice of `grid`, if multiplying its gaps costs less than gathering would.
    pub(super) fn of(grid: &RowGrid, run_len: usize) -> Option<Self> {
        let ([stride, line, ..], width, rows) = (grid.strides, grid.lens[0], grid.count());
        let is_on_it =
            |axis: usize| grid.lens[axis] == 1 || grid.strides[axis].is_multiple_of(stride);
        if width < 2 || !run_len.is_multiple_of(BLOCK_BYTES) || !(1..4).all(is_on_it) {
            return None;
        }
        let pitch = if grid.lens[1] == 1 { width } else { line / stride };
        let places = (rows / width - 1).checked_mul(pitch)?.checked_add(width)?;
        let registers = rows.div_ceil(HEIGHT);
        (pitch >= width && places.div_ceil(HEIGHT) <= registers + registers / 8).then_some(Self {
            stride,
            width,
            pitch,
            places,
        })
    }

    pub(super) fn rows_before(&self, place: usize) -> usize {
        place / self.pitch * self.width + self.width.min(place % self.pitch)
    }
}

/// Up to [`TILE_HEIGHT`] places, which are multiplied at once.
struct AmxTile {
    /// The bytes before the first place.
    origin: usize,
    /// Whether it takes two registers.
    is_tall: bool,
    /// The row after its last.
    end: usize,
}

/// Rows that are ready for the matrix unit.
pub(super) struct AmxRows<'a> {
    levels: &'a [u8],
    stride: usize,
    /// A row is made of runs of `steps` registers' width, at these bytes from its start.
    runs: &'a [usize],
    steps: usize,
    tiles: SmallVec<[AmxTile; 8]>,
    /// Each row's place in its tile.
    pub places: [u8; MAX_ROWS],
}

impl<'a> AmxRows<'a> {
    /// Rows that start at rising multiples of `stride`. `None` if `levels` is shorter than a tile.
    pub(super) fn in_place(
        levels: &'a [u8],
        starts: &[usize],
        runs: &'a [usize],
        run_len: usize,
        stride: usize,
    ) -> Option<Self> {
        let steps = run_len.div_ceil(BLOCK_BYTES);
        let last_start = levels.len().checked_sub(runs.iter().max()? + steps * BLOCK_BYTES)?;
        let (mut tiles, mut places, mut row) = (SmallVec::new(), [0; MAX_ROWS], 0);
        while let Some(&first) = starts.get(row) {
            let within = |places: usize| starts.partition_point(|&it| it < first + places * stride);
            let (end, is_tall) = (within(TILE_HEIGHT), within(TILE_HEIGHT) > within(HEIGHT));
            // A tile that would pass the end of the levels starts earlier.
            let span = (if is_tall { TILE_HEIGHT } else { HEIGHT } - 1) * stride;
            let mut place = (first + span).saturating_sub(last_start).div_ceil(stride);
            let origin = first.checked_sub(place * stride)?;
            let mut at = first;
            for (slot, &start) in places[row..end].iter_mut().zip(&starts[row..end]) {
                while at < start {
                    (at, place) = (at + stride, place + 1);
                }
                *slot = place as u8;
                (at, place) = (at + stride, place + 1);
            }
            assert!(at - stride <= origin + span);
            tiles.push(AmxTile { origin, is_tall, end });
            row = end;
        }
        Some(Self { levels, stride, runs, steps, tiles, places })
    }

    /// Joins the runs of each row. Zeros follow them, to cancel what follows a panel.
    #[inline(always)]
    pub(super) fn gathered<S: Integers>(
        simd: S,
        left: &[u8],
        [starts, runs]: [&[usize]; 2],
        run_len: usize,
        scratch: &'a mut [u8],
    ) -> Self {
        let depth = runs.len() * run_len;
        let (stride, skipped) = (stride_for(depth), scratch.as_ptr().align_offset(CACHE_LINE));
        let levels = &mut scratch[skipped..][..scratch_bytes(starts.len(), depth) - CACHE_LINE];
        for (row, start) in starts.iter().enumerate() {
            let row = &mut levels[row * stride..];
            for (index, run) in runs.iter().enumerate() {
                let (whole, rest) = left[start + run..][..run_len].as_chunks::<BLOCK_BYTES>();
                let blocks = row[index * run_len..].as_chunks_mut::<BLOCK_BYTES>().0;
                for (block, bytes) in blocks.iter_mut().zip(whole) {
                    *block = u8x64::simd_from(simd, *bytes).to_array();
                }
                if !rest.is_empty() {
                    blocks[whole.len()] = simd.read_block(rest).to_array();
                }
            }
            if !depth.is_multiple_of(BLOCK_BYTES) {
                row[depth..][..BLOCK_BYTES].fill(0);
            }
        }
        let starts = &array::from_fn::<_, MAX_ROWS, _>(|row| row * stride)[..starts.len()];
        Self::in_place(levels, starts, &[0], depth, stride).expect("whole registers")
    }

    /// Multiplies the tile that row `top` is in, and gives the row after its last. Meanwhile it
    /// fetches its share of as many `upcoming` weights.
    ///
    /// # Safety
    /// The thread must hold the matrix unit. The panels must be as deep as the rows, and a
    /// register's bytes readable after each.
    #[inline(always)]
    pub(super) unsafe fn multiply<S: Integers>(
        &self,
        top: usize,
        panels: &[Panel<'_>],
        sums: &mut AmxSums<S>,
        upcoming: &mut *const u8,
    ) -> usize {
        let tile = self.tiles.iter().find(|tile| tile.end > top).expect("a row of these");
        for (index, pair) in panels.chunks(2).enumerate() {
            let sums = sums.as_mut_ptr().cast::<u8>().wrapping_add(2 * index * BLOCK_BYTES);
            let multiply = match (tile.is_tall, pair.len() > 1) {
                (true, true) => Self::registers::<true, true>,
                (true, false) => Self::registers::<true, false>,
                (false, true) => Self::registers::<false, true>,
                (false, false) => Self::registers::<false, false>,
            };
            // SAFETY: the caller holds the unit and vouches for the panels. `in_place` kept each
            // tile inside the levels, and `sums` has room for a whole tile.
            unsafe { *upcoming = multiply(self, tile.origin, pair, sums, *upcoming) };
        }
        tile.end
    }

    /// Multiplies one or two registers of rows (`TALL`) by one or two panels (`WIDE`), with the sums
    /// in registers 0 to 3, the levels in 4 and 5, and the weights in 6 and 7.
    ///
    /// # Safety
    /// The thread must hold the matrix unit. Whole registers must be readable of the rows from
    /// `origin` on and of the panels, and writable at `sums`.
    unsafe fn registers<const TALL: bool, const WIDE: bool>(
        &self,
        origin: usize,
        panels: &[Panel<'_>],
        sums: *mut u8,
        mut upcoming: *const u8,
    ) -> *const u8 {
        const SUMS_STRIDE: usize = MAX_PANELS * BLOCK_BYTES;
        let Self { stride, runs, steps, .. } = *self;
        let mut weights = [0, usize::from(WIDE)].map(|panel| panels[panel].blocks.as_ptr());
        let lines = (panels.len() * HEIGHT).div_ceil(self.tiles.len());
        macro_rules! load {
            ($register:literal, $levels:expr) => {
                instruction!(concat!("tileloadd tmm", $register, ", [{} + {}]"), in(reg) $levels, in(reg) stride)
            };
        }
        // Weights stream past the L1 cache, where the levels stay.
        macro_rules! stream {
            ($register:literal, $weights:expr) => {
                instruction!(concat!("tileloaddt1 tmm", $register, ", [{} + {}]"), in(reg) $weights, in(reg) BLOCK_BYTES)
            };
        }
        macro_rules! store {
            ($register:literal, $row:expr, $panel:expr) => {{
                let start = sums.add($row * SUMS_STRIDE + $panel * BLOCK_BYTES);
                instruction!(concat!("tilestored [{} + {}], tmm", $register), in(reg) start, in(reg) SUMS_STRIDE)
            }};
        }
        // SAFETY: the thread holds the unit, and each load and store is of a whole register that
        // the caller has room for.
        unsafe {
            instruction!("tilezero tmm0", "tilezero tmm1", "tilezero tmm2", "tilezero tmm3");
            for run in runs {
                for step in 0..steps {
                    let levels = self.levels.as_ptr().add(origin + run + step * BLOCK_BYTES);
                    load!(4, levels);
                    stream!(6, weights[0]);
                    instruction!("tdpbusd tmm0, tmm4, tmm6");
                    if WIDE {
                        stream!(7, weights[1]);
                        instruction!("tdpbusd tmm1, tmm4, tmm7");
                    }
                    if TALL {
                        load!(5, levels.add(HEIGHT * stride));
                        instruction!("tdpbusd tmm2, tmm5, tmm6");
                    }
                    if TALL && WIDE {
                        instruction!("tdpbusd tmm3, tmm5, tmm7");
                    }
                    for _ in 0..lines {
                        prefetch(upcoming);
                        upcoming = upcoming.wrapping_add(CACHE_LINE);
                    }
                    weights = weights.map(|at| at.wrapping_add(REGISTER_BYTES));
                }
            }
            store!(0, 0, 0);
            if WIDE {
                store!(1, 0, 1);
            }
            if TALL {
                store!(2, HEIGHT, 0);
            }
            if TALL && WIDE {
                store!(3, HEIGHT, 1);
            }
        }
        upcoming
    }
}
