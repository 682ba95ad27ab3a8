use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use tenrun_tensor::{DType, Shape, Tensor};

use crate::{
    Context, Fact, Identity, Operator, Result, catching_panics, ensure, evaluate, invalid,
};

/// Constants up to this many elements are always in memory, so shape rules can read them.
pub(crate) const SMALL: usize = 1024;
/// Loading recurses, and repeats shared steps, so longer chains of folding are cut short.
const MOST_STEPS: usize = 24;

/// A tensor that is the same on every run. A large one is read only when it is needed.
#[derive(Clone)]
pub struct Constant {
    dtype: DType,
    shape: Shape,
    pub(crate) origin: Arc<Origin>,
}

pub(crate) enum Origin {
    Ready(Tensor),
    Stored(Stored),
    Decoded(Box<dyn Fn() -> Result<Tensor> + Send + Sync>),
    Folded(Folded),
}

/// Fills a buffer with a constant's bytes from an offset on.
type ReadAt = dyn Fn(usize, &mut [u8]) -> Result<()> + Send + Sync;

pub(crate) struct Stored {
    pub position: [usize; 2],
    stamp: Option<String>,
    read_at: Box<ReadAt>,
}

pub(crate) struct Folded {
    pub operator: Arc<dyn Operator>,
    pub inputs: Vec<Constant>,
    /// The reads and evaluations that loading takes.
    steps: usize,
}

impl Constant {
    /// A constant that `load` makes on demand; a small one is loaded at once.
    pub fn deferred(
        dtype: DType,
        shape: Shape,
        load: impl Fn() -> Result<Tensor> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::lazy(dtype, shape, Origin::Decoded(Box::new(load)))
    }

    /// A constant whose elements lie in a file as they do in a tensor, so that any part can be read.
    ///
    /// `position` is a number for the file, and the offset in it. `stamp` names the same bytes in
    /// any process.
    #[doc(hidden)]
    pub fn stored(
        dtype: DType,
        shape: Shape,
        (position, stamp): ([usize; 2], Option<String>),
        read_at: impl Fn(usize, &mut [u8]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let stored = Stored { position, stamp, read_at: Box::new(read_at) };
        Self::lazy(dtype, shape, Origin::Stored(stored))
    }

    /// The only output of `operator`, which has this type and shape.
    #[doc(hidden)]
    pub fn folded(
        dtype: DType,
        shape: Shape,
        operator: Arc<dyn Operator>,
        inputs: Vec<Constant>,
    ) -> Result<Self> {
        let steps = 1 + inputs.iter().map(Constant::steps).sum::<usize>();
        Self::lazy(dtype, shape, Origin::Folded(Folded { operator, inputs, steps }))
    }

    fn lazy(dtype: DType, shape: Shape, origin: Origin) -> Result<Self> {
        let constant = Self { dtype, shape, origin: Arc::new(origin) };
        let load_now = constant.shape.element_count()? <= SMALL || constant.steps() > MOST_STEPS;
        if load_now { constant.load().map(Self::from) } else { Ok(constant) }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The type and shape.
    pub fn fact(&self) -> Fact {
        Fact::new(self.dtype, self.shape.iter())
    }

    /// The tensor, if it is in memory.
    pub fn ready(&self) -> Option<&Tensor> {
        if let Origin::Ready(tensor) = &*self.origin { Some(tensor) } else { None }
    }

    /// What tells whether another constant is the same.
    #[doc(hidden)]
    pub fn identity(&self) -> Identity {
        Identity(self.clone())
    }

    /// The stamp of a constant that is [stored](Self::stored).
    #[doc(hidden)]
    pub fn stamp(&self) -> Option<&str> {
        if let Origin::Stored(stored) = &*self.origin { stored.stamp.as_deref() } else { None }
    }

    /// The operator that loading will evaluate last, and its inputs.
    #[doc(hidden)]
    pub fn recipe(&self) -> Option<(&Arc<dyn Operator>, &[Constant])> {
        let Origin::Folded(folded) = &*self.origin else { return None };
        Some((&folded.operator, &folded.inputs))
    }

    /// The tensor. One that is not in memory is read afresh, and not kept.
    pub fn load(&self) -> Result<Tensor> {
        let tensor = match &*self.origin {
            Origin::Ready(tensor) => return Ok(tensor.clone()),
            Origin::Stored(stored) => stored.read(self.dtype, &self.shape, 0)?,
            Origin::Decoded(load) => load()?,
            Origin::Folded(Folded { operator, inputs, .. }) => {
                evaluate_on(&**operator, inputs)?.pop().ok_or_else(|| invalid!("no output"))?
            }
        };
        let (declared, found) = (self.fact(), Fact::of(&tensor));
        ensure!(declared == found, "a weight is declared as {declared}, but holds {found}");
        Ok(tensor)
    }

    /// Gives `take` consecutive ranges of the first axis, and their elements. Where the file allows
    /// it, they are `rows` long, so that the whole is never in memory.
    #[doc(hidden)]
    pub fn load_in_pieces(
        &self,
        rows: usize,
        mut take: impl FnMut(Range<usize>, &Tensor) -> Result<()>,
    ) -> Result<()> {
        let all = self.shape.first().copied().unwrap_or(1);
        let Origin::Stored(stored) = &*self.origin else { return take(0..all, &self.load()?) };
        let row_bytes = self.shape.element_count()? / all * self.dtype.size().unwrap_or(0);
        let mut shape = self.shape.clone();
        (0..all).step_by(rows).try_for_each(|first| {
            shape[0] = rows.min(all - first);
            take(first..first + shape[0], &stored.read(self.dtype, &shape, first * row_bytes)?)
        })
    }

    fn steps(&self) -> usize {
        match &*self.origin {
            Origin::Ready(_) => 0,
            Origin::Stored(_) | Origin::Decoded(_) => 1,
            Origin::Folded(folded) => folded.steps,
        }
    }
}

impl Stored {
    fn read(&self, dtype: DType, shape: &Shape, offset: usize) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(dtype, shape)?;
        tensor.write_bytes(|bytes| (self.read_at)(offset, bytes))??;
        Ok(tensor)
    }
}

pub(crate) fn evaluate_on(operator: &dyn Operator, inputs: &[Constant]) -> Result<Vec<Tensor>> {
    let tensors = inputs.iter().map(Constant::load).collect::<Result<Vec<_>>>()?;
    catching_panics(|| evaluate(operator, &Vec::from_iter(&tensors), &mut Context::serial()))
}

impl From<Tensor> for Constant {
    fn from(tensor: Tensor) -> Self {
        let (dtype, shape) = (tensor.dtype(), tensor.shape().clone());
        Self { dtype, shape, origin: Arc::new(Origin::Ready(tensor)) }
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Constant({})", self.fact())
    }
}
