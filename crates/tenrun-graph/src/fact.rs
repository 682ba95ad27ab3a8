use std::cell::Cell;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use tenrun_tensor::{DType, LimitExceeded, Limits, Shape, Tensor};

use crate::{Dim, Result, ensure, invalid};

/// What holds for a value on every run. Passes rely on it, so a mere hint is not a fact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    /// The element type, which is always known.
    pub dtype: DType,
    /// The axes, if the rank is known.
    pub dims: Option<Vec<Dim>>,
    /// What a scalar variant holds, if that is known.
    pub content: Option<Arc<Content>>,
}

/// What a scalar variant holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// A list of such tensors.
    List(Fact),
    /// Such a tensor, or nothing.
    Optional(Fact),
    /// A map between elements of two types.
    Map {
        /// The type of the keys.
        key: DType,
        /// The type of the values.
        value: DType,
    },
}

impl Fact {
    /// A tensor of known rank.
    pub fn new(dtype: DType, dims: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self { dtype, dims: Some(dims.into_iter().map(Into::into).collect()), content: None }
    }

    /// A tensor of rank 0.
    pub fn scalar(dtype: DType) -> Self {
        Self::ranked(dtype, Some(0))
    }

    /// A tensor of which the rank may be known, but no size.
    pub fn ranked(dtype: DType, rank: Option<usize>) -> Self {
        Self { dtype, dims: rank.map(|rank| vec![Dim::Unknown; rank]), content: None }
    }

    /// A tensor of unknown rank.
    pub fn unranked(dtype: DType) -> Self {
        Self::ranked(dtype, None)
    }

    /// A scalar variant.
    pub fn holding(content: Content) -> Self {
        Self { content: Some(Arc::new(content)), ..Self::scalar(DType::Variant) }
    }

    /// The type and shape of `tensor`.
    pub fn of(tensor: &Tensor) -> Self {
        Self::new(tensor.dtype(), tensor.shape().iter())
    }

    /// The same shape with another element type.
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, dims: self.dims.clone(), content: None }
    }

    /// The axes, if the rank is known.
    pub fn dims(&self) -> Option<&[Dim]> {
        self.dims.as_deref()
    }

    /// The number of axes, if it is known.
    pub fn rank(&self) -> Option<usize> {
        self.dims().map(<[Dim]>::len)
    }

    /// The shape, if all of it is known.
    pub fn shape(&self) -> Option<Shape> {
        self.dims()?.iter().map(|dim| dim.known()).collect()
    }

    /// The number of elements.
    pub fn element_count(&self) -> Dim {
        self.dims().map_or(Dim::Unknown, |dims| dims.iter().product())
    }

    /// The axes of a tensor that must have rank `N`. `role` names it in the error.
    pub fn dims_of_rank<const N: usize>(&self, role: &str) -> Result<[Dim; N]> {
        let Some(dims) = self.dims() else { return Ok([Dim::Unknown; N]) };
        dims.try_into().map_err(|_| invalid!("{role} must have rank {N}, but is {self}"))
    }

    /// Whether a tensor of `shape` agrees with what is known.
    pub fn admits(&self, shape: &[usize]) -> bool {
        self.dims().is_none_or(|dims| {
            dims.len() == shape.len()
                && dims.iter().zip(shape).all(|(dim, size)| dim.may_equal(size))
        })
    }

    /// Refuses too many axes, and containers that are nested too deeply.
    pub(crate) fn check_limits(&self) -> Result<()> {
        let limits = Limits::current();
        LimitExceeded::check("rank", limits.rank, self.rank().unwrap_or(0))?;
        let levels = std::iter::successors(Some(self), |fact| match fact.content.as_deref()? {
            Content::List(element) | Content::Optional(element) => Some(element),
            Content::Map { .. } => None,
        });
        Ok(LimitExceeded::check("parser_nesting", limits.parser_nesting, levels.count())?)
    }

    /// What holds for a value that is either `self` or `other`.
    pub fn either(&self, other: &Fact) -> Result<Fact> {
        ensure!(self.dtype == other.dtype, "a value cannot be both {self} and {other}");
        let common = |(a, b): (&Dim, &Dim)| if a == b { *a } else { Dim::Unknown };
        let pair = self.dims().zip(other.dims()).filter(|(a, b)| a.len() == b.len());
        let dims = pair.map(|(a, b)| a.iter().zip(b).map(common).collect());
        let content = match (self.content.as_deref(), other.content.as_deref()) {
            (Some(Content::List(a)), Some(Content::List(b))) => Some(Content::List(a.either(b)?)),
            (Some(Content::Optional(a)), Some(Content::Optional(b))) => {
                Some(Content::Optional(a.either(b)?))
            }
            (a, b) => a.filter(|_| a == b).cloned(),
        };
        Ok(Fact { dtype: self.dtype, dims, content: content.map(Arc::new) })
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.content.as_deref(), self.dims()) {
            (Some(Content::List(element)), _) => write!(f, "list of {element}"),
            (Some(Content::Optional(element)), _) => write!(f, "optional {element}"),
            (Some(Content::Map { key, value }), _) => write!(f, "map from {key} to {value}"),
            (None, Some(dims)) => write!(f, "{}{dims:?}", self.dtype),
            (None, None) => write!(f, "{}[...]", self.dtype),
        }
    }
}

/// The inputs of a shape rule: a slice of facts, and the values that are known.
pub struct Facts<'a> {
    facts: &'a [Fact],
    values: &'a [Option<&'a Tensor>],
    consulted: Vec<Cell<bool>>,
}

impl<'a> Facts<'a> {
    /// `values` runs beside `facts`; missing entries are unknown.
    pub fn new(facts: &'a [Fact], values: &'a [Option<&'a Tensor>]) -> Self {
        Self { facts, values, consulted: vec![Cell::new(false); facts.len()] }
    }

    /// All inputs, if there are `N`.
    pub fn exactly<const N: usize>(&self) -> Result<&'a [Fact; N]> {
        self.leading(N)
    }

    /// The first `N` inputs, if there are between `N` and `most`.
    pub fn leading<const N: usize>(&self, most: usize) -> Result<&'a [Fact; N]> {
        let count = self.facts.len();
        ensure!(count <= most, "takes at most {most} inputs, but has {count}");
        self.facts.first_chunk().ok_or_else(|| invalid!("needs {N} inputs, but has {count}"))
    }

    /// The value of an input: always there at run time, and before that if it is a small constant.
    ///
    /// The executor notices the question, and asks the rule again whenever this value changes.
    pub fn value(&self, index: usize) -> Option<&'a Tensor> {
        self.consulted.get(index)?.set(true);
        *self.values.get(index)?
    }

    /// The [`value`](Self::value) of an input that must hold integers.
    pub fn integers(&self, index: usize) -> Result<Option<Vec<i64>>> {
        let Some(fact) = self.facts.get(index) else { return Ok(None) };
        ensure!(fact.dtype.is_integer(), "input {index} must hold integers, but is {fact}");
        Ok(self.value(index).map(Tensor::cast_to_vec).transpose()?)
    }

    /// Gives `rule` these inputs with `others` put in at position `at`, as for an operator that has
    /// absorbed those.
    #[doc(hidden)]
    pub fn with_inserted<T>(
        &self,
        at: usize,
        others: &[Fact],
        rule: impl FnOnce(&Facts) -> T,
    ) -> T {
        let (mut facts, mut values) = (self.facts.to_vec(), self.values.to_vec());
        let at = at.min(facts.len());
        values.resize(facts.len(), None);
        facts.splice(at..at, others.iter().cloned());
        values.splice(at..at, others.iter().map(|_| None));
        let all = Facts::new(&facts, &values);
        let outcome = rule(&all);
        let own = all.consulted[..at].iter().chain(&all.consulted[at + others.len()..]);
        own.zip(&self.consulted).for_each(|(asked, own)| own.set(own.get() || asked.get()));
        outcome
    }

    /// The inputs whose value was asked for.
    pub fn consulted(&self) -> impl Iterator<Item = usize> {
        (0..self.facts.len()).filter(|&index| self.consulted[index].get())
    }
}

impl Deref for Facts<'_> {
    type Target = [Fact];

    fn deref(&self) -> &[Fact] {
        self.facts
    }
}
