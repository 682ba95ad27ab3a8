//! What a rule sees of an operator.

use std::ops::Deref;

use tenrun_graph::{Builder, Result, Value, invalid, unsupported};
use tenrun_ops::Build;
use tenrun_tensor::DType;

use crate::program::Scope;
use crate::schema::options::{Activation, Options};
use crate::schema::{Operator, TensorInfo};

/// An operator of the file. It dereferences to the builder that it is lowered into.
pub struct Node<'a> {
    pub scope: &'a Scope<'a>,
    pub operator: &'a Operator<'a>,
}

impl<'a> Node<'a> {
    pub fn new(scope: &'a Scope<'a>, operator: &'a Operator<'a>) -> Self {
        Self { scope, operator }
    }

    pub fn options<O: Options>(&self) -> Result<O> {
        self.operator.options()
    }

    pub fn input_count(&self) -> usize {
        self.operator.inputs.len()
    }

    pub fn output_count(&self) -> usize {
        self.operator.outputs.len()
    }

    /// Whether an optional input is there.
    pub fn has(&self, input: usize) -> bool {
        self.tensor_index(input).is_ok()
    }

    pub fn tensor_index(&self, input: usize) -> Result<usize> {
        let index = self.operator.inputs.get(input).copied().flatten();
        index.ok_or_else(|| invalid!("input {input} is missing"))
    }

    /// What the file declares about an input.
    pub fn tensor(&self, input: usize) -> Result<&'a TensorInfo<'a>> {
        Ok(&self.scope.subgraph.tensors[self.tensor_index(input)?])
    }

    /// What the file declares about an output.
    pub fn output(&self, output: usize) -> Result<&'a TensorInfo<'a>> {
        let index = self.operator.outputs.get(output);
        Ok(&self.scope.subgraph.tensors
            [*index.ok_or_else(|| invalid!("output {output} is missing"))?])
    }

    /// An input as it is stored. See [`real`](Self::real) for the numbers that it stands for.
    pub fn raw(&self, input: usize) -> Result<Value> {
        self.scope.value(self.tensor_index(input)?)
    }

    /// The first `N` inputs, as they are stored.
    pub fn raws<const N: usize>(&self) -> Result<[Value; N]> {
        let mut values = [self.raw(0)?; N];
        for (input, value) in values.iter_mut().enumerate().skip(1) {
            *value = self.raw(input)?;
        }
        Ok(values)
    }

    /// All inputs, as they are stored.
    pub fn all_raw(&self) -> Result<Vec<Value>> {
        (0..self.input_count()).map(|input| self.raw(input)).collect()
    }

    /// An input of indices or sizes, as an `int64` vector.
    pub fn vector(&self, input: usize) -> Result<Value> {
        // Such a vector's length often decides a rank, and resizing an input changes no rank.
        let length =
            if self.rank_of(input).is_ok_and(|it| it == 1) { self.size(input, 0)? } else { None };
        let shape = self.ints(&[length.map_or(-1, |length| length as i64)]);
        self.reshape_to(self.cast(self.raw(input)?, DType::I64)?, shape)
    }

    /// An input that must be a constant of integers.
    pub fn constant_ints(&self, input: usize, role: &str) -> Result<Vec<i64>> {
        let known = self.known_ints(self.raw(input)?);
        known.ok_or_else(|| unsupported!("{role} must be a constant of integers"))
    }

    /// An input that must be one constant integer.
    pub fn constant_int(&self, input: usize, role: &str) -> Result<i64> {
        match self.constant_ints(input, role)?[..] {
            [only] => Ok(only),
            ref several => Err(invalid!("{role} must be one number, but is {several:?}")),
        }
    }

    /// The size of an input's axis, if it is computed or declared as fixed.
    pub fn size(&self, input: usize, axis: usize) -> Result<Option<usize>> {
        let computed = self.fact(self.raw(input)?).dims().and_then(|it| it.get(axis)?.known());
        Ok(computed.or(self.tensor(input)?.extents.get(axis).and_then(|it| it.fixed())))
    }

    /// The rank of an input: as computed, or else as declared.
    pub fn rank_of(&self, input: usize) -> Result<usize> {
        let rank = self.fact(self.raw(input)?).rank().or(self.tensor(input)?.fact().rank());
        rank.ok_or_else(|| unsupported!("the rank of input {input} must be known at load"))
    }

    /// Gives a result its declared rank if the sizes at run time would decide it. Later rules need it.
    pub fn with_rank(&self, result: Value, tensor: &TensorInfo) -> Result<Value> {
        match self.fact(result).rank() {
            None if tensor.has_rank => self.reshape(result, &vec![0; tensor.shape.len()]),
            _ => Ok(result),
        }
    }

    /// Converts indices or counts to the type that the file declares for an output.
    pub fn as_output(&self, value: Value, output: usize) -> Result<Value> {
        self.cast(value, self.output(output)?.dtype)
    }

    pub fn activate(&self, x: Value, Activation(function): Activation) -> Result<Value> {
        self.unary(function, x)
    }
}

impl Deref for Node<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.scope.program.builder
    }
}
