//! Matrix products in `f32`: `output = epilogue(left × right)`.
//!
//! The right operand, usually weights, is packed into *panels* of two vectors' width: 16 columns
//! with AVX2, and 32 with AVX-512. A panel holds those columns of row 0, then of row 1, and so on,
//! so the inner loop reads it from start to end.
//!
//! ```text
//! right (depth × columns)        packed, with panels two columns wide
//!
//!   a b c d e                    a b f g | c d h i | e 0 j 0
//!   f g h i j
//! ```
//!
//! The left operand is never packed, since each of its values is loaded singly and broadcast. Its
//! rows may lie anywhere and consist of several runs, which lets a convolution use the same loop.
//!
//! | File | Job |
//! |---|---|
//! | `weights` | packing |
//! | `tile` | the inner loop, with sums in registers |
//! | `product` | cutting a product up for the threads and the caches |
//! | `halves` | weights that are kept in 16 bits |
//! | `numbers` | the same product of `f64` and of integers |

mod halves;
mod numbers;
mod product;
mod tile;
mod weights;

pub use numbers::{Factor, multiply_numbers};
pub(crate) use product::{Operands, Product};
pub(crate) use tile::TILE_ROWS;
pub(crate) use weights::{Packing, Weights};

use bytemuck::Pod;

use crate::epilogue::Sink;
use crate::walk::volume;
use crate::{Cpu, Epilogue, FloatFormat, FloatSlice};

/// A matrix whose first element is the first of `values`.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T = f32> {
    /// At least as many values as the shape and strides reach.
    pub values: &'a [T],
    /// Rows, then columns.
    pub shape: [usize; 2],
    /// The distance between rows, then between columns.
    pub strides: [usize; 2],
}

impl<'a, T> Matrix<'a, T> {
    /// A matrix whose rows follow each other.
    pub fn row_major(values: &'a [T], rows: usize, columns: usize) -> Self {
        Self { values, shape: [rows, columns], strides: [columns, 1] }
    }

    /// The same values with rows and columns swapped.
    #[must_use]
    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    fn assert_inside(&self) {
        let span = |axis: usize| (self.shape[axis] - 1).saturating_mul(self.strides[axis]);
        assert!(self.shape.contains(&0) || span(0).saturating_add(span(1)) < self.values.len());
    }

    /// The product of this matrix with one of `columns` columns.
    pub(crate) fn times(&self, columns: usize) -> Product<'static> {
        self.assert_inside();
        let [rows, depth] = self.shape;
        assert!(self.strides[1] == 1 || depth <= 1, "a left operand's rows must be contiguous");
        Product::plain(rows, self.strides[0], depth, columns)
    }
}

/// How many values [`pack`] makes of a matrix with `depth` rows. Saturates on overflow.
pub fn packed_len(cpu: &Cpu, depth: usize, columns: usize) -> usize {
    Packing::new(cpu, depth, columns, depth).len()
}

/// Lays a right operand out for [`gemm`] with the same instruction set. `T` is `f32`, `u16` for
/// either 16-bit format, or a [`Factor`].
///
/// # Panics
/// If `packed` does not have [`packed_len`] values.
pub fn pack<T: Pod + Send + Sync>(cpu: &Cpu, matrix: Matrix<'_, T>, packed: &mut [T]) {
    let [depth, columns] = matrix.shape;
    Packing::new(cpu, depth, columns, depth).pack(cpu, &matrix, packed);
}

/// Packs one rectangle of a matrix of `shape`, so that all of it need never be in memory at once.
/// `corner` is the row and column of the piece's first value.
///
/// If `packed` starts as zeros, pieces that cover the matrix make what [`pack`] does, in any order.
///
/// # Panics
/// If the piece is not inside the matrix, or `packed` does not have [`packed_len`] values.
pub fn pack_piece<T: Pod + Send + Sync>(
    cpu: &Cpu,
    shape: [usize; 2],
    corner: [usize; 2],
    piece: Matrix<'_, T>,
    packed: &mut [T],
) {
    let [depth, columns] = shape;
    Packing::new(cpu, depth, columns, depth).pack_piece(cpu, corner, &piece, packed);
}

/// Reads one column of a packed matrix of `columns` columns back out, with its bits unchanged.
/// `output` has one value for each row.
///
/// # Panics
/// If there is no such column, or `packed` does not fit the sizes.
pub fn unpack_column<T: Copy>(
    cpu: &Cpu,
    packed: &[T],
    columns: usize,
    column: usize,
    output: &mut [T],
) {
    Packing::new(cpu, output.len(), columns, output.len()).unpack_column(packed, column, output);
}

/// How many values of scratch [`gemm`] needs, which is none for `f32` weights. Saturates on overflow.
pub fn gemm_scratch_len(
    cpu: &Cpu,
    [rows, depth, columns]: [usize; 3],
    format: FloatFormat,
) -> usize {
    let packing = Packing::new(cpu, depth, columns, depth);
    Product::plain(rows, depth, depth, columns).scratch_len(cpu, &packing, 1, format)
}

/// Multiplies `left`, whose rows are contiguous, by a packed matrix of `columns` columns.
///
/// 16-bit weights give the same result, bit for bit, as `f32` weights of the same values.
///
/// # Panics
/// If a slice does not fit the shapes.
pub fn gemm(
    cpu: &Cpu,
    left: Matrix<'_>,
    packed: FloatSlice<'_>,
    columns: usize,
    epilogue: &Epilogue<'_>,
    scratch: &mut [f32],
    output: &mut [f32],
) {
    let [rows, depth] = left.shape;
    assert_eq!(output.len(), volume(&[rows, columns]));
    let (packing, sink) =
        (Packing::new(cpu, depth, columns, depth), Sink::new(output, columns, epilogue));
    let operands = |_, weights| Operands { left: left.values, weights, sink };
    // SAFETY: `times` checks the left operand's size, and the output's was checked above.
    unsafe { left.times(columns).run_packed(cpu, (&packing, packed), 1, scratch, operands) };
}

/// Products of one size whose right operands are not known ahead, such as attention's.
#[derive(Clone, Copy, Debug)]
pub struct BatchedGemm {
    /// How many products there are.
    pub count: usize,
    /// The rows of each left operand.
    pub rows: usize,
    /// The columns of each left operand, and the rows of each right one.
    pub depth: usize,
    /// The columns of each right operand.
    pub columns: usize,
}

impl BatchedGemm {
    /// How many values of scratch [`BatchedGemm::run`] needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu) -> usize {
        packed_len(cpu, self.depth, self.columns).saturating_mul(self.count.min(cpu.threads()))
    }

    /// Writes the products one after another. `operands` gives the left and right matrix of each;
    /// the left one's rows must be contiguous.
    ///
    /// # Panics
    /// If a matrix or slice does not fit the sizes.
    pub fn run<'a>(
        &self,
        cpu: &Cpu,
        operands: &(dyn Fn(usize) -> [Matrix<'a>; 2] + Sync),
        epilogue: &Epilogue<'_>,
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        let Self { count, rows, depth, columns } = *self;
        assert_eq!(output.len(), volume(&[count, rows, columns]));
        if output.is_empty() {
            return;
        }
        let packing = Packing::new(cpu, depth, columns, depth);
        let sink = Sink::new(output, columns, epilogue);
        let cost = Product::plain(rows, depth, depth, columns).cost() + packing.len();
        cpu.for_each_job(count, cost, scratch, packing.len(), &|cpu, index, scratch| {
            let [left, right] = operands(index);
            assert!(left.shape == [rows, depth] && right.shape == [depth, columns]);
            let weights = Weights::for_one_use(cpu, &right, rows, packing, scratch);
            let operands = Operands { left: left.values, weights, sink: sink.at(index * rows, 0) };
            // SAFETY: the sizes were checked, and each product has its own rows of the output.
            unsafe { left.times(columns).run(cpu, 1, &|_| operands) };
        });
    }
}
