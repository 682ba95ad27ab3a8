//! The sizes of a product, and where its operands' elements are.

use tenrun_graph::{Result, unsupported};
use tenrun_ops::internals::Slide;
use tenrun_ops::{Conv, ConvTranspose, MatMul, Overhang, Window};
use tenrun_tensor::Shape;

use crate::kernels::layout::{Axis, broadcast};

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Dense(MatMul),
    Conv(Conv),
    Transposed(ConvTranspose),
}

/// `count` products of `rows × depth` by `depth × columns`: a stack of matrices, or a convolution's groups.
pub(super) struct Geometry {
    pub result: Shape,
    pub count: usize,
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// From one product to the next: the step in the left operand, in the right one, and in the channels.
    pub batches: Vec<Axis<3>>,
    /// The elements in a row or pixel of the left operand, and how many of those one product takes.
    pub row_len: usize,
    pub inputs: usize,
    /// The elements in a row of the output.
    pub channels: usize,
    /// Along the depth and along the columns of the right operand, as the model has it.
    pub right_strides: [usize; 2],
    /// `None` if each row is one pixel.
    pub slides: Option<Vec<Slide>>,
    pub is_reversed: bool,
}

/// Whether groups with so many inputs and outputs are too small for tiles.
pub(super) fn is_direct(groups: usize, inputs: usize, outputs: usize) -> bool {
    groups > 1 && (inputs < 4 || !outputs.is_multiple_of(4))
}

impl Geometry {
    pub fn groups(&self) -> usize {
        self.channels / self.columns
    }

    pub fn is_direct(&self) -> bool {
        is_direct(self.groups(), self.inputs, self.columns)
    }

    /// Whether a thread stores four neighbouring results at once.
    pub fn writes_quads(&self) -> bool {
        self.is_direct() || self.columns.is_multiple_of(4)
    }

    /// The most of `lens` in which the left operand's rows are contiguous and aligned.
    pub fn run_len(&self, lens: &[usize]) -> usize {
        let steps =
            self.batches.iter().fold(self.inputs | self.row_len, |all, axis| all | axis.strides[0]);
        lens.iter().copied().find(|&len| steps.is_multiple_of(len)).unwrap_or(1)
    }
}

impl Kind {
    pub fn window(&self) -> Option<&Window> {
        match self {
            Self::Dense(_) => None,
            Self::Conv(conv) => Some(&conv.window),
            Self::Transposed(conv) => Some(&conv.window),
        }
    }

    pub fn groups(&self) -> usize {
        match self {
            Self::Dense(_) => 1,
            Self::Conv(conv) => conv.groups,
            Self::Transposed(conv) => conv.groups,
        }
    }

    pub fn geometry(&self, x: &Shape, weights: &Shape, y: &Shape) -> Result<Geometry> {
        if weights.contains(&0) {
            return Err(unsupported!("a product with empty weights has no GPU kernel"));
        }
        let (slides, is_reversed) = match self {
            Self::Dense(dense) => return of_matrices(x, weights, dense.transpose_b),
            Self::Conv(conv) => (conv.window.slides(x, &weights[1..], Overhang::Never)?, false),
            Self::Transposed(conv) => (conv.slides(x, weights, y), true),
        };
        let (groups, channels, inputs) = (self.groups(), weights[0], weights[weights.len() - 1]);
        let sides = slides.iter().map(|slide| if is_reversed { slide.input } else { slide.output });
        let result: Shape = [x[0]].into_iter().chain(sides).chain([channels]).collect();
        let (depth, columns) = (weights[1..].iter().product(), channels / groups);
        let is_pointwise =
            |it: &Slide| (it.taps, it.stride, it.before, it.output) == (1, 1, 0, it.input);
        let is_dense = slides.iter().all(is_pointwise) && !is_direct(groups, inputs, columns);
        Ok(Geometry {
            count: groups,
            rows: result.element_count()? / channels,
            batches: Vec::from_iter(
                (groups > 1).then_some(Axis { size: groups, strides: [inputs, 0, columns] }),
            ),
            row_len: inputs * groups,
            right_strides: [1, depth],
            slides: (!is_dense).then(|| slides.to_vec()),
            result,
            depth,
            columns,
            inputs,
            channels,
            is_reversed,
        })
    }
}

/// NumPy's product: leading axes broadcast, and a vector stands for a row or a column.
fn of_matrices(a: &Shape, b: &Shape, is_transposed: bool) -> Result<Geometry> {
    let (left, right) = (&a[..a.len().saturating_sub(2)], &b[..b.len().saturating_sub(2)]);
    let (depth, rows) = (a[a.len() - 1], a.len().checked_sub(2).map(|axis| a[axis]));
    let columns = b.len().checked_sub(2).map(|axis| b[axis + usize::from(!is_transposed)]);
    let from_end = |sizes: &[usize], back| sizes.iter().rev().nth(back).copied().unwrap_or(1);
    let size =
        |back| if from_end(left, back) == 1 { from_end(right, back) } else { from_end(left, back) };
    let stack = Vec::from_iter((0..left.len().max(right.len())).rev().map(size));
    let result = stack.iter().copied().chain(rows).chain(columns).collect();
    let (mut rows, columns, mut batches) = (rows.unwrap_or(1), columns.unwrap_or(1), Vec::new());
    if right.iter().all(|&size| size == 1) {
        rows *= stack.iter().product::<usize>();
    } else {
        batches = broadcast::<3>(&stack, &[left, right])?;
        batches.iter_mut().for_each(|it| {
            it.strides = [it.strides[0] * rows * depth, it.strides[1] * depth * columns, 0]
        });
    }
    Ok(Geometry {
        count: batches.iter().map(|axis| axis.size).product(),
        right_strides: if is_transposed { [1, depth] } else { [columns, 1] },
        row_len: depth,
        inputs: depth,
        channels: columns,
        slides: None,
        is_reversed: false,
        result,
        rows,
        depth,
        columns,
        batches,
    })
}
