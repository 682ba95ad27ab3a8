//! The right operand of a product, packed from the form in which the file has it.
//!
//! So it keeps its width, and all that read the same weight share one packed copy, whichever of them
//! transposes it first.

use std::any::Any;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Identity, Result, unsupported};
use tenrun_kernels::{Cpu, Matrix};
use tenrun_ops::{MatMul, Transpose};
use tenrun_tensor::{DType, Tensor, bf16, f16, match_types};

use super::gathered;
use super::width::narrow_form;

/// About how many weights are read from the file at a time.
const PIECE: usize = 1 << 16;
/// A piece has a multiple of this many lines, so that it fills whole panels.
const LEAST_LINES: usize = 32;

#[derive(Clone, Debug)]
pub struct PackedMatrix {
    pub depth: usize,
    pub columns: usize,
    pub values: Tensor,
}

/// A matrix before packing.
pub struct Source {
    weights: Constant,
    /// Whether the weights hold one column after another.
    by_column: bool,
    depth: usize,
    columns: usize,
}

impl Source {
    /// `None` unless `weights` is one matrix or a vector.
    pub fn of(weights: &Constant, mut by_column: bool) -> Option<Self> {
        let [depth, columns] =
            match weights.shape()[..] {
                [depth] => [depth, 1],
                [ref batch @ .., first, second] if batch.iter().all(|&len| len == 1) => {
                    if by_column { [second, first] } else { [first, second] }
                }
                _ => return None,
            };
        let mut weights = narrow_form(weights).unwrap_or_else(|| weights.clone());
        while let Some(original) = before_transposing(&weights) {
            (weights, by_column) = (original, !by_column);
        }
        Some(Self { weights, by_column, depth, columns })
    }

    /// The right operand of `product`, if the kernel takes it packed.
    pub fn of_product(product: &MatMul, weights: &Constant) -> Option<Self> {
        matches!(weights.dtype(), DType::F32 | DType::F64 | DType::I32 | DType::I64)
            .then(|| Self::of(weights, product.transpose_b))?
    }

    /// The type that the packed matrix has.
    pub fn dtype(&self) -> DType {
        self.weights.dtype()
    }

    /// Equal for sources that share a packed matrix.
    pub fn identity(&self) -> (Identity, bool) {
        (self.weights.identity(), self.by_column)
    }

    pub fn pack(&self, store: &WeightStore) -> Result<PackedMatrix> {
        let Self { depth, columns, .. } = *self;
        let [values] = store.tensors(&[&self.weights], ("matrix", self.by_column), || {
            let len = tenrun_kernels::packed_len(&Cpu::serial(), depth, columns);
            let mut values = Tensor::zeros(self.dtype(), [len])?;
            let line_len = if self.by_column { depth } else { columns };
            let lines = (PIECE / line_len.max(1)).max(1).next_multiple_of(LEAST_LINES);
            if self.weights.shape().len() == 2 {
                self.weights.load_in_pieces(lines, |lines, piece| {
                    self.pack_lines(lines.start, piece, &mut values)
                })?;
            } else {
                self.pack_lines(0, &self.weights.load()?, &mut values)?;
            }
            Ok([gathered(values, store)?])
        })?;
        Ok(PackedMatrix { depth, columns, values })
    }

    /// Packs the rows or the columns from `first` on that `piece` holds.
    fn pack_lines(&self, first: usize, piece: &Tensor, packed: &mut Tensor) -> Result<()> {
        let Self { depth, columns, .. } = *self;
        if piece.is_empty() {
            return Ok(());
        }
        let (corner, shape, strides) = match self.by_column {
            true => ([0, first], [depth, piece.len() / depth], [1, depth]),
            false => ([first, 0], [piece.len() / columns, columns], [columns, 1]),
        };
        match_types!(piece.dtype(), [f32, f16, bf16, f64, i32, i64], T => {
            let (piece, cpu) = (Matrix { values: piece.as_slice::<T>()?, shape, strides }, Cpu::serial());
            tenrun_kernels::pack_piece(&cpu, [depth, columns], corner, piece, packed.as_mut_slice()?);
            Ok(())
        }, _ => Err(unsupported!("cannot pack {}", piece.dtype())))
    }
}

fn before_transposing(weights: &Constant) -> Option<Constant> {
    let (operator, inputs) = weights.recipe()?;
    let Transpose { permutation } = (&**operator as &dyn Any).downcast_ref()?;
    (permutation[..] == [1, 0]).then(|| inputs[0].clone())
}
