//! Steps that rules of several families share.

use super::prelude::*;

impl Node<'_> {
    /// Applies `operator` to the node's first `N` inputs.
    pub fn forward<const N: usize>(&self, operator: impl Operator) -> Result<Value> {
        self.apply(operator, &self.inputs::<N>()?)
    }

    /// `x` in `other`'s element type.
    pub fn cast_like(&self, x: Value, other: Value) -> Result<Value> {
        self.cast(x, self.dtype(other))
    }

    /// A narrow float as `float32`, so that a formula of several steps is rounded only once.
    pub fn widen(&self, x: Value) -> Result<Value> {
        let dtype = self.dtype(x);
        if dtype.is_float() && dtype.bits() < 32 { self.adapt(x, DType::F32) } else { Ok(x) }
    }

    /// Applies a formula to the [widened](Self::widen) first input, and narrows the result again.
    pub fn widened(&self, formula: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
        let x = self.input(0)?;
        self.adapt(formula(self.widen(x)?)?, self.dtype(x))
    }

    /// The elements of `x` as a vector.
    pub fn flat(&self, x: Value) -> Result<Value> {
        if self.fact(x).rank() == Some(1) { Ok(x) } else { self.reshape(x, &[-1]) }
    }

    /// The only element of `x` as a scalar. Exporters often give a vector in its place.
    pub fn item(&self, x: Value) -> Result<Value> {
        if self.fact(x).rank() == Some(0) { Ok(x) } else { self.reshape(x, &[]) }
    }

    /// The sizes of the axes `start..end`.
    pub fn sizes(&self, x: Value, start: i64, end: i64) -> Result<Value> {
        self.apply(ShapeOf { start, end }, &[x])
    }

    /// The size of an axis, if it is the same on every run.
    pub fn known_size(&self, x: Value, axis: i64) -> Option<usize> {
        let dims = self.fact(x).dims?;
        dims[resolve_axis(axis, dims.len()).ok()?].known()
    }

    /// The rank, as a vector of one element.
    pub fn rank_of(&self, x: Value) -> Result<Value> {
        self.shape_of(self.shape_of(x)?)
    }

    /// `0..count`, where `count` has one element.
    pub fn count_to(&self, count: Value) -> Result<Value> {
        let dtype = self.dtype(count);
        self.apply(Range, &[self.scalar(dtype, 0)?, self.item(count)?, self.scalar(dtype, 1)?])
    }

    /// A tensor of `shape` that is `number` everywhere.
    pub fn filled(&self, dtype: DType, number: impl Operand, shape: Value) -> Result<Value> {
        self.expand(self.scalar(dtype, number)?, shape)
    }

    /// `x` in the shape of `other`.
    pub fn reshape_like(&self, x: Value, other: Value) -> Result<Value> {
        self.reshape_to(x, self.shape_of(other)?)
    }

    /// `x` in the shape that these vectors make together.
    pub fn reshape_parts(&self, x: Value, parts: &[Value]) -> Result<Value> {
        self.reshape_to(x, self.concat(parts, 0)?)
    }

    /// `x` with `count` more axes of size 1 at its end.
    pub fn with_trailing_axes(&self, x: Value, count: usize) -> Result<Value> {
        if count == 0 { Ok(x) } else { self.unsqueeze(x, &Vec::from_iter(-(count as i64)..0)) }
    }

    /// `x` with the axis `from` at position `to`.
    pub fn move_axis(&self, x: Value, from: i64, to: i64) -> Result<Value> {
        if from == to {
            return Ok(x);
        }
        let rank = self.rank(x)?;
        let mut order = Vec::from_iter(0..rank);
        let moved = order.remove(resolve_axis(from, rank)?);
        order.insert(resolve_axis(to, rank)?, moved);
        if order.is_sorted() { Ok(x) } else { self.transpose(x, &order) }
    }

    /// `x[starts:ends]` along `axes`, with bounds that are computed.
    pub fn slice_between(
        &self,
        x: Value,
        axes: &[i64],
        starts: Value,
        ends: Value,
    ) -> Result<Value> {
        let steps = self.ints(&vec![1; axes.len()]);
        self.apply(Slice, &[x, starts, ends, self.ints(axes), steps])
    }

    /// Whether a list is empty: a constant, unless its length is decided at run time.
    pub fn is_empty(&self, list: Value) -> Result<Value> {
        self.binary(Compare::Equal, self.shape_of(self.flat(list)?)?, 0)
    }

    /// One of two values, of which only the chosen one is computed.
    pub fn either(
        &self,
        condition: Value,
        mut branch: impl FnMut(bool) -> Result<Value>,
    ) -> Result<Value> {
        Ok(self.conditional(condition, |holds| Ok(vec![branch(holds)?]))?[0])
    }
}
