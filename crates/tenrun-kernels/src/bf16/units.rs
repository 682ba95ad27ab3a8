//! What multiplies one tile: 32 rows by two panels.

#![cfg_attr(not(target_arch = "x86_64"), allow(unused))]

use super::PANEL;
use crate::Filter;
use crate::isa::Extension;
use crate::matrix_unit::{MatrixUnit, instruction};
use crate::simd::{CACHE_LINE, prefetch};

/// The rows and the columns of a tile, and the depth that the matrix unit takes at once.
pub(super) const SIDE: usize = 32;
/// The rows that vectors take at once, which is sixteen sums in flight.
const GROUP_ROWS: usize = 8;

#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Sums(pub [[f32; SIDE]; SIDE]);

impl Sums {
    pub(super) const ZERO: Self = Self([[0.0; SIDE]; SIDE]);
}

/// Instructions of this CPU that multiply `bfloat16` numbers. They take subnormal numbers for zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bf16Unit(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// `vdpbf16ps`, with twice the products of an `f32` instruction.
    Vectors,
    /// `tdpbf16ps`, with about sixteen times.
    Matrix,
    /// Plain arithmetic.
    Emulated,
}

impl Bf16Unit {
    /// Far too slow for use, but it lets any CPU test all the rest.
    pub const EMULATED: Self = Self(Kind::Emulated);

    /// The units that this CPU has, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [(Extension::AmxBf16, Kind::Matrix), (Extension::Avx512Bf16, Kind::Vectors)]
            .into_iter()
            .filter_map(|(extension, kind)| extension.is_available().then_some(Self(kind)))
    }

    /// Whether it is faster than Winograd's method is in `f32`. That method's larger weights slow it
    /// down once they come from memory.
    pub fn beats_winograd(self, filter: &Filter) -> bool {
        self.0 != Kind::Vectors || filter.inputs.saturating_mul(filter.outputs) >= 1 << 16
    }

    /// A thread may hold one at a time.
    pub(super) fn hold(self) -> Held {
        // SAFETY: that kind is made only where the CPU has the unit, and pieces of work do not nest.
        let _matrix = (self.0 == Kind::Matrix).then(|| unsafe { MatrixUnit::hold() });
        Held { kind: self.0, _matrix }
    }
}

/// The weights that come next, which are fetched while others are multiplied.
#[derive(Clone, Copy)]
pub(super) struct Upcoming {
    next: *const u8,
    /// The bytes to move on for each pair of depth in a group of rows.
    step: usize,
}

impl Upcoming {
    /// What follows `weights`, at a pace that fetches as much while `rows` rows pass them.
    pub(super) fn after(weights: &[u16], rows: usize) -> Self {
        let step = (2 * CACHE_LINE).div_ceil(rows.div_ceil(GROUP_ROWS).max(1));
        Self { next: weights.as_ptr_range().end.cast(), step }
    }
}

pub(super) struct Held {
    kind: Kind,
    _matrix: Option<MatrixUnit>,
}

impl Held {
    /// Finds the sums of at least the first `rows` rows. `left` is a whole tile's rows, and `weights`
    /// its two panels.
    pub(super) fn multiply(
        &self,
        left: &[u16],
        rows: usize,
        weights: &[u16],
        upcoming: &mut Upcoming,
        sums: &mut Sums,
    ) {
        let (stride, depth) = (left.len() / SIDE, weights.len() / SIDE);
        assert!(depth.is_multiple_of(SIDE) && depth <= stride && rows <= SIDE);
        let tile =
            Tile { left, stride, rows, panels: weights.split_at(PANEL * depth).into(), depth };
        match self.kind {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the CPU has the instructions, and the sizes were checked.
            Kind::Vectors => unsafe { tile.on_vectors(upcoming, sums) },
            // SAFETY: the thread holds the unit, and the sizes were checked.
            Kind::Matrix => unsafe { tile.on_matrix_unit(sums) },
            _ => tile.emulated(sums),
        }
    }
}

struct Tile<'a> {
    left: &'a [u16],
    stride: usize,
    rows: usize,
    panels: [&'a [u16]; 2],
    depth: usize,
}

impl Tile<'_> {
    fn emulated(&self, sums: &mut Sums) {
        let real = |bits: u16| f32::from_bits(u32::from(bits) << 16);
        for (left, sums) in self.left.chunks(self.stride).zip(&mut sums.0[..self.rows]) {
            for (column, sum) in sums.iter_mut().enumerate() {
                let panel = &self.panels[column / PANEL][column % PANEL * 2..];
                let term = |at: usize| real(left[at]) * real(panel[at / 2 * 2 * PANEL + at % 2]);
                *sum = (0..self.depth).map(term).sum();
            }
        }
    }

    /// # Safety
    /// The CPU must have AVX-512's `bfloat16` products.
    #[cfg(target_arch = "x86_64")]
    unsafe fn on_vectors(&self, upcoming: &mut Upcoming, sums: &mut Sums) {
        for top in (0..self.rows).step_by(GROUP_ROWS) {
            // SAFETY: the CPU has the instructions, and a tile is whole groups of rows.
            unsafe {
                match self.rows - top {
                    ..=2 => self.rows_on_vectors::<2>(top, upcoming, sums),
                    3..=5 => self.rows_on_vectors::<5>(top, upcoming, sums),
                    _ => self.rows_on_vectors::<GROUP_ROWS>(top, upcoming, sums),
                }
            }
        }
    }

    /// # Safety
    /// The tile must have `ROWS` rows from `top` on.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512bf16")]
    unsafe fn rows_on_vectors<const ROWS: usize>(
        &self,
        top: usize,
        upcoming: &mut Upcoming,
        sums: &mut Sums,
    ) {
        use std::arch::x86_64::*;
        use std::mem::transmute;

        let (left, Upcoming { mut next, step }) = (&self.left[top * self.stride..], *upcoming);
        let mut totals = [[_mm512_setzero_ps(); 2]; ROWS];
        for at in (0..self.depth).step_by(2) {
            (0..2).for_each(|line| prefetch(next.wrapping_add(line * CACHE_LINE)));
            next = next.wrapping_add(step);
            // SAFETY: each row has a pair of values at this depth, and each panel a vector.
            unsafe {
                let [low, high] = self.panels;
                let low = low.as_ptr().add(at * PANEL).cast::<__m512bh>().read_unaligned();
                let high = high.as_ptr().add(at * PANEL).cast::<__m512bh>().read_unaligned();
                for (row, totals) in totals.iter_mut().enumerate() {
                    let pair = left.as_ptr().add(row * self.stride + at).cast::<i32>();
                    let pair =
                        transmute::<__m512i, __m512bh>(_mm512_set1_epi32(pair.read_unaligned()));
                    *totals = [
                        _mm512_dpbf16_ps(totals[0], pair, low),
                        _mm512_dpbf16_ps(totals[1], pair, high),
                    ];
                }
            }
        }
        upcoming.next = next;
        for (sums, totals) in sums.0[top..].iter_mut().zip(totals) {
            // SAFETY: both are 32 floats.
            *sums = unsafe { transmute::<[__m512; 2], [f32; SIDE]>(totals) };
        }
    }

    /// The sums are in registers 0 to 3, the rows in 4 and 5, and the weights in 6 and 7.
    ///
    /// # Safety
    /// The thread must hold the [`MatrixUnit`].
    unsafe fn on_matrix_unit(&self, sums: &mut Sums) {
        const HALF: usize = SIDE / 2;
        macro_rules! load {
            ($register:literal, $values:expr, $stride:expr) => {
                instruction!(concat!("tileloadd tmm", $register, ", [{} + {}]"), in(reg) $values.as_ptr(), in(reg) $stride * size_of::<u16>())
            };
        }
        let results = sums.0.as_mut_ptr().cast::<f32>();
        macro_rules! store {
            ($register:literal, $row:expr, $column:expr) => {
                instruction!(concat!("tilestored [{} + {}], tmm", $register), in(reg) results.add($row * SIDE + $column), in(reg) SIDE * size_of::<f32>())
            };
        }
        // SAFETY: the thread holds the unit. Each load is of sixteen rows of 32 values, and each
        // store of sixteen rows of sixteen sums, all of which the tile has.
        unsafe {
            instruction!("tilezero tmm0", "tilezero tmm1", "tilezero tmm2", "tilezero tmm3");
            for at in (0..self.depth).step_by(SIDE) {
                load!(4, self.left[at..], self.stride);
                load!(6, self.panels[0][at * PANEL..], 2 * PANEL);
                instruction!("tdpbf16ps tmm0, tmm4, tmm6");
                load!(7, self.panels[1][at * PANEL..], 2 * PANEL);
                instruction!("tdpbf16ps tmm1, tmm4, tmm7");
                if self.rows > HALF {
                    load!(5, self.left[HALF * self.stride + at..], self.stride);
                    instruction!("tdpbf16ps tmm2, tmm5, tmm6", "tdpbf16ps tmm3, tmm5, tmm7");
                }
            }
            store!(0, 0, 0);
            store!(1, 0, HALF);
            store!(2, HALF, 0);
            store!(3, HALF, HALF);
        }
    }
}
