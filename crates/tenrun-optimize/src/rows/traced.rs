//! What is known of a value in the call on a batch, and in the call on one row.

use std::rc::Rc;

use tenrun_graph::Fact;
use tenrun_graph::ir::Node;
use tenrun_tensor::{DType, Shape, Tensor};

/// The sizes of the two calls.
#[derive(Clone, Copy)]
pub struct Batch {
    pub rows: usize,
    /// 1, unless the model takes a fixed number of rows. A single row is then repeated to fill it.
    pub rows_alone: usize,
}

/// A tensor in one of the calls.
#[derive(Clone, PartialEq)]
pub struct Side {
    pub fact: Fact,
    /// The elements, if shapes and small constants decide them.
    pub value: Option<Tensor>,
}

/// Where the rows lie in a tensor.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// Nowhere: it is the same in both calls, whatever the data.
    Shared,
    /// In row-major order, the rows take turns with `run` elements each, and a row's elements are
    /// those of the single call. Unlike an axis, this stays true through any reshape.
    Rows { run: usize },
    /// It may depend on several rows, or on their number, since this node.
    Mixed(Option<&'a Node>),
}

#[derive(Clone)]
pub struct Traced<'a> {
    pub together: Side,
    pub alone: Side,
    pub place: Place<'a>,
}

/// A value of the graph.
#[derive(Clone)]
pub enum Item<'a> {
    Tensor(Rc<Traced<'a>>),
    /// A list, whose slots may be unset.
    List(Rc<Vec<Option<Rc<Traced<'a>>>>>),
    /// A list of maps, such as a classifier's probabilities by name.
    MapForEachRow,
}

impl<'a> From<Traced<'a>> for Item<'a> {
    fn from(tensor: Traced<'a>) -> Self {
        Self::Tensor(tensor.into())
    }
}

impl<'a> Traced<'a> {
    pub fn shared(side: Side) -> Self {
        Self { together: side.clone(), alone: side, place: Place::Shared }
    }

    pub fn constant(tensor: Tensor) -> Self {
        Self::shared(Side { fact: Fact::of(&tensor), value: Some(tensor) })
    }

    /// A value of which not even the shape is known.
    pub fn lost(cause: Option<&'a Node>) -> Self {
        let side = Side { fact: Fact::unranked(DType::Variant), value: None };
        Self { place: Place::Mixed(cause), ..Self::shared(side) }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.place, Place::Shared)
    }

    /// The elements, if they are known and the same in both calls.
    pub fn shared_value(&self) -> Option<&Tensor> {
        self.together.value.as_ref().filter(|_| self.is_shared())
    }

    /// The shapes in the call on the batch and in the single one, if both are known.
    pub fn shapes(&self) -> Option<(Shape, Shape)> {
        self.together.fact.shape().zip(self.alone.fact.shape())
    }

    pub fn mixed_by(&self) -> Option<&'a Node> {
        if let Place::Mixed(node) = self.place { node } else { None }
    }

    /// The node to blame for what is made of this. Sizes are harmless until something uses them.
    pub fn cause(&self) -> Option<&'a Node> {
        self.mixed_by().filter(|_| self.together.value.is_none())
    }
}

/// The number of elements from one index along `axis` to the next.
pub fn stride(shape: &[usize], axis: usize) -> usize {
    shape.iter().skip(axis + 1).fold(1, |product, &size| product.saturating_mul(size))
}

impl Batch {
    pub fn input(self, dtype: DType, shape: &Shape) -> Traced<'static> {
        let side =
            |rows| Side { fact: Fact::new(dtype, [rows].iter().chain(&shape[1..])), value: None };
        let place = Place::Rows { run: stride(shape, 0) };
        Traced { together: side(self.rows), alone: side(self.rows_alone), place }
    }

    /// Whether the first axis has exactly one index for each row.
    pub fn leads(self, tensor: &Traced) -> bool {
        let has_rows = tensor.shapes().is_some_and(|(shape, _)| shape.first() == Some(&self.rows));
        has_rows && self.runs_along(tensor, 0, 1)
    }

    /// Whether the two calls' shapes allow that the rows take turns along `axis`, with `turn`
    /// indices each. An axis that merges the rows with 12 heads has turns of 12.
    pub fn could_run_along(self, tensor: &Traced, axis: usize, turn: usize) -> bool {
        let Some((together, alone)) = tensor.shapes() else { return false };
        let fits = |(at, (&size, &single)): (usize, (&usize, &usize))| match at == axis {
            true => {
                size.is_multiple_of(self.rows.saturating_mul(turn))
                    && size / self.rows * self.rows_alone == single
            }
            false => size == single,
        };
        axis < together.len()
            && together.len() == alone.len()
            && together.iter().zip(alone.iter()).enumerate().all(fits)
    }

    /// Whether they [do](Self::could_run_along).
    pub fn runs_along(self, tensor: &Traced, axis: usize, turn: usize) -> bool {
        let Some((shape, _)) = tensor.shapes() else { return false };
        let wanted = stride(&shape, axis).saturating_mul(turn);
        self.could_run_along(tensor, axis, turn)
            && (shape.contains(&0)
                || matches!(tensor.place, Place::Rows { run } if run == wanted)
                || self.is_repeated(tensor, wanted) == Some(true))
    }

    /// Whether known elements, such as an initial state's zeros, are the same for every row.
    fn is_repeated(self, tensor: &Traced, run: usize) -> Option<bool> {
        let (together, alone) = (tensor.together.value.as_ref()?, tensor.alone.value.as_ref()?);
        let run = run.checked_mul(together.dtype().size()?).filter(|&bytes| bytes > 0)?;
        let rounds = together.as_bytes().ok()?.chunks(run * self.rows);
        let singles = alone.as_bytes().ok()?.chunks(run * self.rows_alone);
        Some(
            rounds
                .zip(singles)
                .all(|(round, single)| round.chunks(run).all(|it| single.starts_with(it))),
        )
    }
}
