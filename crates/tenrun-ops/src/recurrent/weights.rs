use tenrun_kernels::{Cpu, Epilogue, FloatSlice, Matrix, gemm, pack, packed_len};

use super::levels::RecurrentLevels;
use super::{Cell, Gru};
use crate::support::*;

/// A matrix that rows are multiplied by.
#[derive(Clone, Debug)]
pub(super) struct Packed {
    values: Tensor,
    depth: usize,
    columns: usize,
}

impl Packed {
    /// `weights` has `depth` values for each column.
    fn new(weights: &[f32], depth: usize, context: &mut Context) -> Result<Self> {
        let columns = weights.len() / depth;
        let mut values =
            context.allocate(DType::F32, &[packed_len(&context.cpu(), depth, columns)].into())?;
        pack(
            &context.cpu(),
            Matrix::row_major(weights, columns, depth).transposed(),
            values.as_mut_slice()?,
        );
        Ok(Self { values, depth, columns })
    }

    /// `output = rows @ self + bias`, where the bias may be empty.
    pub fn multiply(
        &self,
        cpu: &Cpu,
        rows: &[f32],
        bias: &[f32],
        output: &mut [f32],
    ) -> Result<()> {
        let left = Matrix::row_major(rows, rows.len() / self.depth, self.depth);
        let epilogue =
            Epilogue { bias: Some(bias).filter(|bias| !bias.is_empty()), ..Epilogue::default() };
        let output = &mut output[..left.shape[0] * self.columns];
        let packed = FloatSlice::F32(self.values.as_slice()?);
        gemm(cpu, left, packed, self.columns, &epilogue, &mut [], output);
        Ok(())
    }
}

/// What a step multiplies by.
#[derive(Clone, Debug)]
pub enum RecurrentWeights {
    /// For any cell.
    Floats(FloatMatrices),
    /// For an LSTM without a projection.
    Levels(RecurrentLevels),
}

impl RecurrentWeights {
    pub(super) fn scratch_len(&self, cpu: &Cpu, batch: usize) -> usize {
        match self {
            Self::Floats(_) => 0,
            Self::Levels(levels) => levels.scratch_len(cpu, batch),
        }
    }

    /// Multiplies the last output by the first matrix, and adds the bias.
    pub(super) fn multiply(
        &self,
        cpu: &Cpu,
        [rows, bias]: [&[f32]; 2],
        scratch: &mut [f32],
        output: &mut [f32],
    ) -> Result<()> {
        match self {
            Self::Floats(floats) => floats.first.multiply(cpu, rows, bias, output),
            Self::Levels(levels) => levels.multiply(cpu, [rows, bias], scratch, output),
        }
    }

    pub(super) fn second(&self) -> Option<&Packed> {
        let Self::Floats(floats) = self else { return None };
        floats.second.as_ref()
    }
}

/// The matrices of a step, in `f32`.
#[derive(Clone, Debug)]
pub struct FloatMatrices {
    /// Multiplies the last output.
    first: Packed,
    /// Has to wait for the gates: an LSTM's projection, or a GRU's candidate after an early reset.
    second: Option<Packed>,
}

impl FloatMatrices {
    /// Packs the weights and the projection of a [`Recurrent`](super::Recurrent).
    pub fn new(
        cell: &Cell,
        recurrent: &Tensor,
        projection: &Tensor,
        context: &mut Context,
    ) -> Result<Self> {
        let (recurrent, projection) = (recurrent.cast(DType::F32)?, projection.cast(DType::F32)?);
        let (units, width) = (recurrent.shape()[0] / cell.gates(), recurrent.shape()[1]);
        let (first, second) = match cell {
            Cell::Gru(Gru { resets_after: false, .. }) => {
                recurrent.as_slice()?.split_at(2 * units * width)
            }
            _ => (recurrent.as_slice()?, projection.as_slice()?),
        };
        let second =
            (!second.is_empty()).then(|| Packed::new(second, units, context)).transpose()?;
        Ok(Self { first: Packed::new(first, width, context)?, second })
    }

    /// The depth and columns of both matrices, and then the values of each.
    pub fn into_tensors(self) -> Result<[Tensor; 3]> {
        let none = Packed { values: Tensor::zeros(DType::F32, [0])?, depth: 0, columns: 0 };
        let (first, second) = (self.first, self.second.unwrap_or(none));
        let sizes = [first.depth, first.columns, second.depth, second.columns];
        Ok([sizes.map(|size| size as u64).into(), first.values, second.values])
    }

    /// The reverse of [`into_tensors`](Self::into_tensors).
    pub fn from_tensors([sizes, first, second]: [Tensor; 3]) -> Result<Self> {
        let &[depth, columns, second_depth, second_columns] = sizes.as_slice::<u64>()? else {
            return Err(invalid!("two matrices cannot have the sizes {sizes}"));
        };
        let matrix = |values, depth, columns| Packed {
            values,
            depth: depth as usize,
            columns: columns as usize,
        };
        let second = (second_depth > 0).then(|| matrix(second, second_depth, second_columns));
        Ok(Self { first: matrix(first, depth, columns), second })
    }

    pub(super) fn recycle(self, context: &mut Context) {
        self.second
            .into_iter()
            .chain([self.first])
            .for_each(|packed| context.recycle(packed.values));
    }
}
