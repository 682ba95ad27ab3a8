//! Attention's operands, which are read where they lie.

use std::ops::Range;

use crate::registers::{F16, Stored, dispatch_widest};
use crate::{Cpu, Matrix};

/// A matrix for each head of each sequence.
#[derive(Clone, Copy, Debug)]
pub struct Grid<'a, T> {
    /// At least as many values as the strides reach.
    pub values: &'a [T],
    /// The distance between sequences, heads, rows and columns. Zero broadcasts an axis.
    pub strides: [usize; 4],
    /// How many heads in a row take each of its own. At least one.
    pub repeats: usize,
}

/// The keys, with a column for each, and then the values, with a row for each.
#[derive(Clone, Copy, Debug)]
pub enum Cache<'a, T> {
    /// In the type of the queries.
    Plain([Grid<'a, T>; 2]),
    /// The bits of `float16`. In each grid, the rows or the columns must be contiguous.
    Halves([Grid<'a, u16>; 2]),
}

impl<T: Copy> Cache<'_, T> {
    pub(super) fn strides(&self) -> [[usize; 4]; 2] {
        match self {
            Self::Plain(grids) => grids.map(|it| it.strides),
            Self::Halves(grids) => grids.map(|it| it.strides),
        }
    }

    /// How many of `heads` in a row have the same keys, and how many the same values.
    pub(super) fn sharing(&self, heads: usize) -> [usize; 2] {
        match self {
            Self::Plain(grids) => grids.map(|it| it.sharing(heads)),
            Self::Halves(grids) => grids.map(|it| it.sharing(heads)),
        }
    }
}

/// Changes scores before the softmax.
#[derive(Clone, Copy, Debug)]
pub enum Mask<'a, T> {
    /// Hides each key whose flag is not the given one.
    Flags(Grid<'a, bool>, bool),
    /// Is added.
    Added(Grid<'a, T>),
    /// Is added, but minus infinity also takes the place of a score that is NaN.
    AddedOrHiding(Grid<'a, T>),
}

/// Part of a row of a mask.
#[derive(Clone, Copy)]
pub(super) enum Row<'a, T> {
    Each(&'a [T]),
    All(T),
}

impl<'a, T: Copy> Grid<'a, T> {
    /// The element at a sequence, head, row and column.
    pub fn at(&self, index: [usize; 4]) -> T {
        self.values[self.offset(index)]
    }

    /// The columns of a row. There must be some.
    #[inline(always)]
    pub(super) fn row(
        &self,
        [sequence, head, row]: [usize; 3],
        columns: &Range<usize>,
    ) -> Row<'a, T> {
        let values = &self.values[self.offset([sequence, head, row, columns.start])..];
        match self.strides[3] {
            0 => Row::All(values[0]),
            1 => Row::Each(&values[..columns.len()]),
            _ => panic!("a mask's rows must be contiguous"),
        }
    }

    fn sharing(&self, heads: usize) -> usize {
        if self.strides[1] == 0 { heads } else { self.repeats }
    }

    #[inline(always)]
    fn offset(&self, [sequence, head, row, column]: [usize; 4]) -> usize {
        let steps = self.strides;
        // A division would show on short rows.
        let head = if self.repeats == 1 { head } else { head / self.repeats };
        sequence * steps[0] + head * steps[1] + row * steps[2] + column * steps[3]
    }

    /// The part of a head's matrix that has this `shape`, and its first element at `corner`.
    #[inline(always)]
    pub(super) fn matrix(&self, corner: [usize; 4], shape: [usize; 2]) -> Matrix<'a, T> {
        let values = self.values.get(self.offset(corner)..).unwrap_or_default();
        Matrix { values, shape, strides: [self.strides[2], self.strides[3]] }
    }

    /// The first rows of the heads from `head` on, as one matrix. No head may be repeated.
    pub(super) fn across_heads(
        &self,
        [sequence, head]: [usize; 2],
        shape: [usize; 2],
    ) -> Matrix<'a, T> {
        assert_eq!(self.repeats, 1);
        let strides = [self.strides[1], self.strides[3]];
        Matrix { strides, ..self.matrix([sequence, head, 0, 0], shape) }
    }
}

/// Copies a matrix of `float16` into `room`, as `f32`.
pub(super) fn widened<'a>(cpu: &Cpu, matrix: Matrix<'_, u16>, room: &'a mut [f32]) -> Matrix<'a> {
    let ([rows, columns], [step, column_step]) = (matrix.shape, matrix.strides);
    if column_step != 1 && columns > 1 {
        assert!(step == 1 || rows <= 1, "neither rows nor columns are contiguous");
        return widened(cpu, matrix.transposed(), room).transposed();
    }
    let room = &mut room[..rows * columns];
    dispatch_widest!(cpu, simd => for (row, target) in room.chunks_mut(columns.max(1)).enumerate() {
        F16::widen(simd, &matrix.values[row * step..][..columns], target);
    });
    Matrix::row_major(room, rows, columns)
}
