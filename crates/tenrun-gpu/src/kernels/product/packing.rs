//! Lays constant weights out for the shaders, once.
//!
//! A packed matrix has a row for each position along the depth, so neighbouring threads read
//! neighbouring columns. Rows are padded to whole quads. Narrow levels lie several to a word, along the
//! depth, and the numbers that go with them follow as more rows:
//!
//! ```text
//! floats:   [depth][columns] of float32, float16 or bfloat16
//! bytes:    [depth / 4][columns] | each column's sum | each column's zero point
//! blocked:  [depth / levels in a word][columns] | [blocks][columns] scales | the same of zero points
//! ```
//!
//! A matrix that is too large for one buffer is cut into *parts* of whole columns.

use std::ops::Range;
use std::sync::Arc;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Operator, Result, evaluate};
use tenrun_ops::{
    Binary, BlockedMatrix, Concat, MatMul, Pad, Reduce, Reduction, SliceBySize, Transpose,
};
use tenrun_optimize::narrow_form;
use tenrun_tensor::{DType, Shape, Tensor};

use super::geometry::{Kind, is_direct};
use crate::device::Gpu;
use crate::kernels::{Refusal, require};
use crate::session::lasting;

/// A thread with no help would loop a quarter as often.
const DEEPEST: usize = 1 << 17;

/// Constant weights, as the model has them.
pub(super) struct Source {
    weights: Constant,
    form: Form,
    shape: Shape,
    pub depth: usize,
    pub columns: usize,
    is_by_column: bool,
    groups: usize,
    is_direct: bool,
}

#[derive(Debug)]
pub(super) enum Form {
    Floats,
    /// With their zero points.
    Levels(Constant),
    /// With the scales, and any zero points.
    Blocked(BlockedMatrix, Vec<Constant>),
}

#[derive(Clone)]
pub(super) struct Packed {
    /// Before packing.
    pub shape: Shape,
    pub parts: Vec<Part>,
}

#[derive(Clone)]
pub(super) struct Part {
    pub columns: Range<usize>,
    pub layout: Layout,
    pub tensor: Tensor,
}

#[derive(Clone, Copy)]
pub(super) enum Layout {
    Floats,
    /// Zero points are taken off beforehand where the levels still fit a byte.
    Bytes {
        has_zero_points: bool,
    },
    Blocked(BlockedMatrix),
}

impl Source {
    /// `None` unless the weights are one matrix, or a convolution's.
    pub fn new(kind: &Kind, weights: &Constant, form: Form) -> Option<Self> {
        let shape = weights.shape().clone();
        let (columns, depth, is_by_column) = match (kind, &shape[..]) {
            (Kind::Dense(MatMul { transpose_b: false, .. }), &[depth, columns]) => {
                (columns, depth, false)
            }
            (Kind::Dense(_), &[columns, depth]) => (columns, depth, true),
            (Kind::Conv(_) | Kind::Transposed(_), [columns, rest @ ..]) if rest.len() >= 2 => {
                (*columns, rest.iter().product(), true)
            }
            _ => return None,
        };
        let groups = Some(kind.groups()).filter(|&it| it > 0 && depth > 0 && columns > 0)?;
        let is_direct = is_direct(groups, shape[shape.len() - 1], columns / groups);
        let weights = narrow_form(weights).unwrap_or_else(|| weights.clone());
        Some(Self { weights, form, shape, depth, columns, is_by_column, groups, is_direct })
    }

    /// `constants` are the levels, the scales and any zero points. `None` if they do not fit the sizes,
    /// as they need not in a branch that is never taken.
    pub fn blocked(matrix: BlockedMatrix, mut constants: Vec<Constant>) -> Option<Self> {
        let BlockedMatrix { depth, columns, bits, block_len, .. } = matrix;
        let (weights, blocks) = (constants.remove(0), columns.checked_mul(matrix.blocks())?);
        let has = |constant: &Constant, count| constant.fact().element_count().known() == count;
        let fits = has(&weights, blocks.checked_mul(block_len / 8 * bits))
            && constants.iter().all(|it| has(it, Some(blocks)));
        let (form, shape) = (Form::Blocked(matrix, constants), [depth, columns].into());
        fits.then_some(Self {
            weights,
            form,
            shape,
            depth,
            columns,
            is_by_column: true,
            groups: 1,
            is_direct: false,
        })
    }

    pub fn check(&self, gpu: &Gpu) -> Result<(), Refusal> {
        require(
            self.depth <= if self.is_direct { DEEPEST / 32 } else { DEEPEST },
            "its sums are too long",
        )?;
        let most = self.most_columns(gpu);
        require(
            most >= self.columns || most > 0 && self.groups == 1,
            "its weights are more than one buffer holds",
        )
    }

    /// In one part: whole quads.
    fn most_columns(&self, gpu: &Gpu) -> usize {
        let column_bytes = match &self.form {
            Form::Levels(_) if !self.is_direct => self.depth.next_multiple_of(16) + 8,
            Form::Levels(_) => 4 * self.depth,
            Form::Floats => self.depth * self.weights.dtype().size().unwrap_or(4),
            Form::Blocked(matrix, _) => matrix.blocks() * (matrix.block_len * matrix.bits / 8 + 8),
        };
        gpu.most_bound_bytes().saturating_sub(crate::memory::PADDING) / column_bytes / 4 * 4
    }

    pub fn pack(&self, gpu: &Arc<Gpu>, store: &WeightStore) -> Result<Packed> {
        let others = match &self.form {
            Form::Floats => &[][..],
            Form::Levels(zero_points) => std::slice::from_ref(zero_points),
            Form::Blocked(_, numbers) => numbers,
        };
        let constants = Vec::from_iter([&self.weights].into_iter().chain(others));
        store.packed(&constants, (&self.form, self.is_by_column, self.is_direct), || {
            let loaded = constants.iter().map(|it| it.load()).collect::<Result<Vec<_>>>()?;
            let most = self.most_columns(gpu);
            let part = |first: usize| {
                let columns = first..self.columns.min(first + most);
                let (layout, matrix) = self.lay_out(&loaded, &columns)?;
                let padding = [0, 0, 0, (columns.len().next_multiple_of(4) - columns.len()) as i64];
                let padded = apply(Pad::Constant, &[&matrix, &padding.into()])?;
                Ok(Part { columns, layout, tensor: lasting(gpu, &padded)? })
            };
            Ok(Packed {
                shape: self.shape.clone(),
                parts: (0..self.columns).step_by(most).map(part).collect::<Result<_>>()?,
            })
        })
    }

    fn lay_out(&self, loaded: &[Tensor], columns: &Range<usize>) -> Result<(Layout, Tensor)> {
        // Any of the tensors, with a row for each of the chosen columns.
        let by_column = |tensor: &Tensor| match tensor.len() {
            1 => Ok(tensor.reshape([1, 1])?),
            len => take(&tensor.reshape([self.columns, len / self.columns])?, 0, columns),
        };
        let matrix = match self.is_by_column {
            true => by_column(&loaded[0])?,
            false if matches!(self.form, Form::Floats) => {
                return Ok((Layout::Floats, take(&loaded[0], 1, columns)?));
            }
            false => transposed(&take(&loaded[0], 1, columns)?)?,
        };
        let (layout, rows) = match &self.form {
            Form::Floats => (Layout::Floats, matrix),
            Form::Levels(_) => self.levels(&matrix, &by_column(&loaded[1])?)?,
            Form::Blocked(blocked, _) => {
                let numbers = loaded[1..].iter().map(by_column);
                let pieces = [Ok(matrix)].into_iter().chain(numbers).collect::<Result<Vec<_>>>()?;
                (Layout::Blocked(*blocked), in_words(&pieces)?)
            }
        };
        Ok((layout, transposed(&rows)?))
    }

    fn levels(&self, levels: &Tensor, zero_points: &Tensor) -> Result<(Layout, Tensor)> {
        let (wide, zero_points) = (levels.cast(DType::I32)?, zero_points.cast(DType::I32)?);
        let centred = apply(Binary::Sub, &[&wide, &zero_points])?;
        if self.is_direct {
            return Ok((Layout::Floats, centred.cast(DType::F32)?));
        }
        let has_zero_points =
            centred.as_slice::<i32>()?.iter().any(|&it| i8::try_from(it).is_err());
        let middle = Tensor::scalar(if levels.dtype() == DType::U8 { 128 } else { 0 });
        let signed = if has_zero_points { apply(Binary::Sub, &[&wide, &middle])? } else { centred };
        let sums = apply(
            Reduce { reduction: Reduction::Sum, keep_axes: true },
            &[&signed, &[1i64].into()],
        )?;
        let zeros = apply(Binary::Sub, &[&zero_points, &middle])?;
        let zeros = apply(Binary::Add, &[&zeros, &Tensor::zeros(DType::I32, sums.shape())?])?;
        let padding = [0, 0, 0, (self.depth.next_multiple_of(16) - self.depth) as i64];
        let bytes = apply(Pad::Constant, &[&signed.cast(DType::I8)?, &padding.into()])?;
        Ok((Layout::Bytes { has_zero_points }, in_words(&[bytes, sums, zeros])?))
    }
}

fn apply(operator: impl Operator, inputs: &[&Tensor]) -> Result<Tensor> {
    Ok(evaluate(&operator, inputs, &mut Context::serial())?.remove(0))
}

fn transposed(matrix: &Tensor) -> Result<Tensor> {
    apply(Transpose { permutation: vec![1, 0] }, &[matrix])
}

fn take(matrix: &Tensor, axis: usize, range: &Range<usize>) -> Result<Tensor> {
    if range.len() == matrix.shape()[axis] {
        return Ok(matrix.clone());
    }
    let (mut starts, mut sizes) = ([0; 2], [-1; 2]);
    (starts[axis], sizes[axis]) = (range.start as i64, range.len() as i64);
    apply(SliceBySize, &[matrix, &starts.into(), &sizes.into()])
}

/// The rows of the matrices side by side, as words.
fn in_words(matrices: &[Tensor]) -> Result<Tensor> {
    let words = |it: &Tensor| -> Result<_> {
        let rows = it.shape()[0];
        Ok(Tensor::from_bytes(DType::U32, [rows, it.as_bytes()?.len() / 4 / rows], it.as_bytes()?)?)
    };
    let words = matrices.iter().map(words).collect::<Result<Vec<_>>>()?;
    apply(Concat { axis: 1 }, &Vec::from_iter(&words))
}
