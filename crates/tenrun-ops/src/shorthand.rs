use tenrun_graph::{Builder, Value};

use crate::support::*;
use crate::*;

/// A value, or a number that takes the type of the value beside it.
pub trait Operand {
    /// The operand as a value; a number becomes a scalar of `dtype`.
    fn into_value(self, builder: &Builder, dtype: DType) -> Result<Value>;
}

impl Operand for Value {
    fn into_value(self, _: &Builder, _: DType) -> Result<Value> {
        Ok(self)
    }
}

macro_rules! number_operands {
    ($($type:ty),*) => {$(
        impl Operand for $type {
            fn into_value(self, builder: &Builder, dtype: DType) -> Result<Value> {
                Ok(builder.constant(Tensor::scalar(self).cast(dtype)?))
            }
        }
    )*};
}

number_operands!(f32, f64, i32, i64);

macro_rules! binary_shorthands {
    ($($name:ident => $operator:ident),*) => {$(
        #[doc = concat!("[`Binary::", stringify!($operator), "`].")]
        fn $name(&self, left: Value, right: impl Operand) -> Result<Value> {
            self.binary(Binary::$operator, left, right)
        }
    )*};
}

/// Short ways to add common operators, so that a lowering reads like its formula.
pub trait Build {
    /// The builder that is added to.
    fn builder(&self) -> &Builder;

    /// A scalar of `dtype`.
    fn scalar(&self, dtype: DType, number: impl Operand) -> Result<Value> {
        number.into_value(self.builder(), dtype)
    }

    /// An `int64` vector.
    fn ints(&self, values: &[i64]) -> Value {
        self.builder().constant(Tensor::from(values))
    }

    /// The integers of a small constant.
    fn known_ints(&self, value: Value) -> Option<Vec<i64>> {
        self.builder().known(value).filter(|it| it.dtype().is_integer())?.cast_to_vec().ok()
    }

    /// The number of a constant with one element, of any rank.
    fn known_number(&self, value: Value) -> Option<f64> {
        self.builder().known(value).filter(|it| it.len() == 1)?.cast_to_vec().ok()?.pop()
    }

    /// [`Unary`]; the identity adds no node.
    fn unary(&self, function: Unary, x: Value) -> Result<Value> {
        if function == Unary::Identity { Ok(x) } else { self.builder().apply(function, &[x]) }
    }

    /// [`Binary`] or [`Compare`].
    fn binary(&self, operator: impl Operator, left: Value, right: impl Operand) -> Result<Value> {
        let right = right.into_value(self.builder(), self.builder().dtype(left))?;
        self.builder().apply(operator, &[left, right])
    }

    binary_shorthands!(add => Add, sub => Sub, mul => Mul, div => Div, min => Min, max => Max);

    /// [`Select`].
    fn select(&self, condition: Value, if_true: Value, if_false: impl Operand) -> Result<Value> {
        let if_false = if_false.into_value(self.builder(), self.builder().dtype(if_true))?;
        self.builder().apply(Select, &[condition, if_true, if_false])
    }

    /// [`Cast`], unless `x` has that type.
    fn cast(&self, x: Value, dtype: DType) -> Result<Value> {
        if self.builder().dtype(x) == dtype {
            Ok(x)
        } else {
            self.builder().apply(Cast(dtype), &[x])
        }
    }

    /// [`Adapt`] where that applies and `x` is computed, and otherwise [`cast`](Self::cast).
    fn adapt(&self, x: Value, dtype: DType) -> Result<Value> {
        use DType::{BF16, F16, F32};
        let builder = self.builder();
        match (builder.dtype(x), dtype, builder.constant_of(x)) {
            (F16 | BF16, F32, None) | (F32, F16 | BF16, None) => builder.apply(Adapt(dtype), &[x]),
            _ => self.cast(x, dtype),
        }
    }

    /// The whole shape, as `int64`.
    fn shape_of(&self, x: Value) -> Result<Value> {
        self.builder().apply(ShapeOf::ALL, &[x])
    }

    /// The size of one axis, as an `int64` vector of one element.
    fn size_of_axis(&self, x: Value, axis: i64) -> Result<Value> {
        axis_size(&self.builder().fact(x), axis)?;
        let end = if axis == -1 { i64::MAX } else { axis.saturating_add(1) };
        self.builder().apply(ShapeOf { start: axis, end }, &[x])
    }

    /// [`Reshape`], where 0 copies the input's size and -1 takes the rest.
    fn reshape(&self, x: Value, sizes: &[i64]) -> Result<Value> {
        self.builder().apply(Reshape { zero_copies: true }, &[x, self.ints(sizes)])
    }

    /// [`Reshape`] to a computed shape, where 0 is a size like any other.
    fn reshape_to(&self, x: Value, shape: Value) -> Result<Value> {
        self.builder().apply(Reshape::default(), &[x, shape])
    }

    /// [`Squeeze`].
    fn squeeze(&self, x: Value, axes: &[i64]) -> Result<Value> {
        self.builder().apply(Squeeze, &[x, self.ints(axes)])
    }

    /// [`Unsqueeze`].
    fn unsqueeze(&self, x: Value, axes: &[i64]) -> Result<Value> {
        self.builder().apply(Unsqueeze, &[x, self.ints(axes)])
    }

    /// [`Transpose`].
    fn transpose(&self, x: Value, permutation: &[usize]) -> Result<Value> {
        self.builder().apply(Transpose { permutation: permutation.to_vec() }, &[x])
    }

    /// Moves axis 1 of a tensor of `rank` to the end.
    fn to_channels_last(&self, x: Value, rank: usize) -> Result<Value> {
        self.transpose(x, &Vec::from_iter([0].into_iter().chain(2..rank).chain([1])))
    }

    /// Moves the last axis of a tensor of `rank` to position 1.
    fn to_channels_first(&self, x: Value, rank: usize) -> Result<Value> {
        let last = rank.saturating_sub(1);
        self.transpose(x, &Vec::from_iter([0, last].into_iter().chain(1..last)))
    }

    /// [`Concat`].
    fn concat(&self, parts: &[Value], axis: i64) -> Result<Value> {
        self.builder().apply(Concat { axis }, parts)
    }

    /// `start..end` of one axis.
    fn slice(&self, x: Value, axis: i64, start: i64, end: i64) -> Result<Value> {
        let [starts, ends, axes, steps] = [start, end, axis, 1].map(|bound| self.ints(&[bound]));
        self.builder().apply(Slice, &[x, starts, ends, axes, steps])
    }

    /// [`Expand`]; with a scalar, this fills a shape.
    fn expand(&self, x: Value, shape: Value) -> Result<Value> {
        self.builder().apply(Expand, &[x, shape])
    }

    /// [`Gather`] without batch axes.
    fn gather(&self, x: Value, indices: Value, axis: i64) -> Result<Value> {
        self.builder().apply(Gather { axis, batch_axes: 0 }, &[x, indices])
    }

    /// [`Reduce`].
    fn reduce(
        &self,
        reduction: Reduction,
        x: Value,
        axes: &[i64],
        keep_axes: bool,
    ) -> Result<Value> {
        self.builder().apply(Reduce { reduction, keep_axes }, &[x, self.ints(axes)])
    }

    /// [`MatMul`] without an epilogue.
    fn matmul(&self, a: Value, b: Value) -> Result<Value> {
        self.builder().apply(MatMul::default(), &[a, b])
    }
}

impl Build for Builder {
    fn builder(&self) -> &Builder {
        self
    }
}
