//! Visiting `N` strided arrays of one shape together, in two-dimensional tiles.

use smallvec::{SmallVec, smallvec};

use crate::Cpu;

/// Elements in a tile: small enough for the L1 cache, and to share a job out evenly.
pub(crate) const TILE_AREA: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis<const N: usize> {
    pub len: usize,
    /// Each array's step along this axis, in elements.
    pub strides: [isize; N],
}

/// Outermost first.
pub(crate) type Axes<const N: usize> = SmallVec<[Axis<N>; 8]>;

#[derive(Clone, Copy)]
pub(crate) struct Tile<const N: usize> {
    pub offsets: [isize; N],
    pub rows: Axis<N>,
    pub columns: Axis<N>,
}

impl<const N: usize> Axis<N> {
    pub(crate) const UNIT: Self = Self { len: 1, strides: [0; N] };

    /// The axis along which pieces of `size` elements lie.
    fn pieces(self, size: usize) -> Self {
        let strides = self.strides.map(|stride| stride.wrapping_mul(size as isize));
        Self { len: self.len.div_ceil(size), strides }
    }

    fn piece(self, size: usize, index: usize) -> Self {
        Self { len: size.min(self.len - index * size), ..self }
    }
}

/// Drops axes of one element, and joins neighbours that every array steps through evenly.
pub(crate) fn merge<const N: usize>(axes: impl IntoIterator<Item = Axis<N>>) -> Axes<N> {
    let mut merged = Axes::<N>::new();
    for axis in axes.into_iter().filter(|axis| axis.len != 1) {
        match merged.last_mut() {
            Some(outer) if outer.strides == axis.pieces(axis.len).strides => {
                *outer = Axis { len: outer.len * axis.len, ..axis };
            }
            _ => merged.push(axis),
        }
    }
    merged
}

/// Covers `axes`, none of them empty, with tiles over the last two, at most `width` columns wide.
pub(crate) fn for_each_tile<const N: usize>(
    cpu: &Cpu,
    axes: Axes<N>,
    width: usize,
    visit: &(dyn Fn(&Tile<N>) + Sync),
) {
    for_each_costly_tile(cpu, axes, width, 1, visit);
}

/// [`for_each_tile`], where an element takes as long as `cost` additions.
pub(crate) fn for_each_costly_tile<const N: usize>(
    cpu: &Cpu,
    mut axes: Axes<N>,
    width: usize,
    cost: usize,
    visit: &(dyn Fn(&Tile<N>) + Sync),
) {
    let columns = axes.pop().unwrap_or(Axis::UNIT);
    let rows = axes.pop().unwrap_or(Axis::UNIT);
    if axes.is_empty() && rows.len * columns.len <= TILE_AREA {
        return visit(&Tile { offsets: [0; N], rows, columns });
    }
    let width = width.min(columns.len);
    let height = (TILE_AREA / width.next_power_of_two()).clamp(1, rows.len);
    axes.extend([rows.pieces(height), columns.pieces(width)]);
    let tiles = axes.iter().map(|axis| axis.len).product();
    cpu.for_each_range(tiles, cost * (width * height + 32), &|range| {
        let mut position = Position::new(&axes, range.start);
        for _ in range {
            let [.., row, column] = position.indices[..] else { unreachable!() };
            let (rows, columns) = (rows.piece(height, row), columns.piece(width, column));
            visit(&Tile { offsets: position.offsets, rows, columns });
            position.advance(&axes);
        }
    });
}

struct Position<const N: usize> {
    indices: SmallVec<[usize; 8]>,
    offsets: [isize; N],
}

impl<const N: usize> Position<N> {
    fn new(axes: &[Axis<N>], mut flat: usize) -> Self {
        let mut position = Self { indices: smallvec![0; axes.len()], offsets: [0; N] };
        for (which, axis) in axes.iter().enumerate().rev() {
            position.step(which, axis, (flat % axis.len) as isize);
            flat /= axis.len;
        }
        position
    }

    fn advance(&mut self, axes: &[Axis<N>]) {
        for (which, axis) in axes.iter().enumerate().rev() {
            if self.indices[which] + 1 < axis.len {
                return self.step(which, axis, 1);
            }
            self.step(which, axis, 1 - axis.len as isize);
        }
    }

    fn step(&mut self, which: usize, axis: &Axis<N>, steps: isize) {
        self.indices[which] = self.indices[which].wrapping_add_signed(steps);
        for (offset, stride) in self.offsets.iter_mut().zip(axis.strides) {
            *offset += steps * stride;
        }
    }
}

/// The number of elements in `shape`, or `usize::MAX`, which no slice has, if that overflows.
pub(crate) fn volume(shape: &[usize]) -> usize {
    shape.iter().fold(1, |product, &len| product.saturating_mul(len))
}
