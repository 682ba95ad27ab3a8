//! The right operand of a product, laid out for the tile loops.
//!
//! Packing is a strided copy into panels, which [the parent module](super) draws. A matrix that is
//! used once, by only a few rows, is not worth packing, and is read where it lies.

use bytemuck::Pod;

use super::{Matrix, TILE_ROWS};
use crate::copy::copier;
use crate::walk::Axis;
use crate::{Cpu, FloatFormat, FloatSlice};

/// The order of a packed matrix's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    /// Columns come in panels two vectors wide, the last filled up with zeros.
    Panels,
    /// Each column is contiguous. This suits columns too few to fill a vector.
    Columns,
}

/// Where the tile loop finds a right operand.
///
/// The element at depth `k` of a column that starts a panel, or of any column if there are no
/// panels, is `k * depth_step + column * column_step` values from `start`.
#[derive(Clone, Copy)]
pub(crate) struct Weights {
    pub layout: Layout,
    /// Only panels may have 16 bits.
    pub format: FloatFormat,
    pub start: *const u8,
    pub depth_step: usize,
    pub column_step: usize,
}

// SAFETY: the pointer is only read from.
unsafe impl Sync for Weights {}

impl Weights {
    /// `matrix` for a product with `rows` rows: where it lies, or else packed into `room`.
    pub(crate) fn for_one_use(
        cpu: &Cpu,
        matrix: &Matrix<'_>,
        rows: usize,
        packing: Packing,
        room: &mut [f32],
    ) -> Self {
        matrix.assert_inside();
        Self::in_place(cpu, matrix, rows).unwrap_or_else(|| {
            packing.pack(cpu, matrix, room);
            packing.weights(room, 1)
        })
    }

    /// `matrix` where it lies, if its layout allows and `rows` are too few to repay packing.
    fn in_place(cpu: &Cpu, matrix: &Matrix<'_>, rows: usize) -> Option<Self> {
        let [depth_step, column_step] = matrix.strides;
        let layout = match matrix.strides {
            [_, 1] if rows == 1 && matrix.shape[1].is_multiple_of(panel_width(cpu)) => {
                Layout::Panels
            }
            [1, _] if rows <= TILE_ROWS => Layout::Columns,
            _ => return None,
        };
        let (format, start) = (FloatFormat::F32, matrix.values.as_ptr().cast());
        Some(Self { layout, format, start, depth_step, column_step })
    }

    /// The same weights, from `offset` values further on.
    pub(crate) fn skip(self, offset: usize) -> Self {
        Self { start: self.start.wrapping_add(offset * self.format.size()), ..self }
    }
}

pub(super) fn panel_width(cpu: &Cpu) -> usize {
    2 * cpu.isa().lanes()
}

/// How a matrix of some size is packed.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    layout: Layout,
    depth: usize,
    columns: usize,
    /// How many columns lie side by side.
    width: usize,
}

impl Packing {
    /// `run_len` is how much of the depth is contiguous in the left operand.
    pub(crate) fn new(cpu: &Cpu, depth: usize, columns: usize, run_len: usize) -> Self {
        let lanes = cpu.fitting(run_len).isa().lanes();
        let narrow = columns <= lanes / 2 && run_len >= 2 * lanes && depth >= 16 * columns;
        let panels = Self::in_panels(cpu, depth, columns);
        if narrow { Self { layout: Layout::Columns, width: 1, ..panels } } else { panels }
    }

    pub(crate) fn in_panels(cpu: &Cpu, depth: usize, columns: usize) -> Self {
        Self { layout: Layout::Panels, depth, columns, width: panel_width(cpu) }
    }

    pub(super) fn layout(&self) -> Layout {
        self.layout
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn len(&self) -> usize {
        self.columns.div_ceil(self.width).saturating_mul(self.width).saturating_mul(self.depth)
    }

    /// The first of the `count` matrices that `packed` holds.
    pub(crate) fn weights(&self, packed: &[f32], count: usize) -> Weights {
        self.weights_in(FloatSlice::F32(packed), count)
    }

    /// [`Packing::weights`] in any format.
    pub(super) fn weights_in(&self, packed: FloatSlice<'_>, count: usize) -> Weights {
        assert_eq!(packed.len(), self.len().saturating_mul(count), "not packed for this product");
        let Self { layout, width: depth_step, depth: column_step, .. } = *self;
        Weights { layout, format: packed.format(), start: packed.as_ptr(), depth_step, column_step }
    }

    pub(crate) fn pack<T: Pod + Send + Sync>(
        &self,
        cpu: &Cpu,
        matrix: &Matrix<'_, T>,
        packed: &mut [T],
    ) {
        assert_eq!(matrix.shape, [self.depth, self.columns]);
        let whole_panels = self.columns / self.width * self.panel_len();
        bytemuck::fill_zeroes(&mut packed[whole_panels..]);
        self.pack_piece(cpu, [0, 0], matrix, packed);
    }

    /// Writes the rectangle that starts at row `top` and column `left`, and nothing else.
    pub(crate) fn pack_piece<T: Pod + Send + Sync>(
        &self,
        cpu: &Cpu,
        [top, left]: [usize; 2],
        piece: &Matrix<'_, T>,
        packed: &mut [T],
    ) {
        let (Self { width, .. }, [rows, columns]) = (*self, piece.shape);
        piece.assert_inside();
        assert!(rows <= self.depth && top <= self.depth - rows);
        assert!(columns <= self.columns && left <= self.columns - columns);
        assert_eq!(packed.len(), self.len());
        if rows == 0 || columns == 0 {
            return;
        }
        let (panel_len, right, skipped) = (self.panel_len(), left + columns, left / width);
        let touched = &mut packed[skipped * panel_len..right.div_ceil(width) * panel_len];
        cpu.for_each_chunk(touched, panel_len, rows * width, |first, panels| {
            for (index, panel) in (skipped + first..).zip(panels.chunks_exact_mut(panel_len)) {
                let (start, end) = (left.max(index * width), right.min((index + 1) * width));
                let source = &piece.values[(start - left) * piece.strides[1]..];
                let target = &mut panel[top * width + start % width..];
                let rows = Axis { len: rows, strides: [piece.strides[0] as isize, width as isize] };
                let columns = Axis { len: end - start, strides: [piece.strides[1] as isize, 1] };
                let copy = copier(size_of::<T>()).expect("weights have 2, 4 or 8 bytes");
                // SAFETY: the piece is inside its slice, and these of its columns inside the panel.
                unsafe { copy(source.as_ptr().cast(), target.as_mut_ptr().cast(), rows, columns) };
            }
        });
    }

    pub(super) fn unpack_column<T: Copy>(&self, packed: &[T], column: usize, output: &mut [T]) {
        assert!(column < self.columns && packed.len() == self.len());
        let panel = &packed[column / self.width * self.panel_len()..];
        for (value, row) in output.iter_mut().zip(panel.chunks_exact(self.width)) {
            *value = row[column % self.width];
        }
    }

    fn panel_len(&self) -> usize {
        self.width * self.depth
    }
}
