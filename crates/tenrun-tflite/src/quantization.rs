//! Converts between tensors as they are stored and the real numbers that rules compute with.
//!
//! A rule reads its inputs through [`Node::real`], and its results go through [`Node::to_stored`].
//! That makes a quantized operator `Dequantize`, the float operator and `Quantize`, which a later
//! pass turns into an integer kernel.

use tenrun_graph::{Result, Value, ensure, invalid};
use tenrun_ops::{Build, Dequantize, Granularity, Quantize};
use tenrun_tensor::{DType, Quantization, Tensor};

use crate::node::Node;
use crate::schema::{Blocks, TensorInfo, checked};

impl Node<'_> {
    /// An input with quantized integers and narrow floats as `float32`. Other types stay.
    pub fn real(&self, input: usize) -> Result<Value> {
        self.to_real(self.raw(input)?, self.tensor(input)?)
    }

    /// An optional input, like [`real`](Self::real).
    pub fn optional_real(&self, input: usize) -> Result<Option<Value>> {
        self.has(input).then(|| self.real(input)).transpose()
    }

    /// The numbers that `stored`, which has the elements of `tensor`, stands for.
    pub fn to_real(&self, stored: Value, tensor: &TensorInfo) -> Result<Value> {
        match (tensor.blocks, tensor.levels(), tensor.dtype) {
            (Some(blocks), ..) => self.dequantize_blocks(stored, blocks),
            (_, Some(levels), _) => self.dequantize(stored, levels),
            (_, _, dtype) if is_narrow_float(dtype) => self.cast(stored, DType::F32),
            _ => Ok(stored),
        }
    }

    /// A rule's result, in the type that the file declares for it.
    pub fn to_stored(&self, result: Value, tensor: &TensorInfo) -> Result<Value> {
        let (declared, found) = (tensor.dtype, self.dtype(result));
        match tensor.levels() {
            _ if declared == found => Ok(result),
            Some(levels) if found == DType::F32 => self.quantize(result, levels, declared),
            None if found == DType::F32 && is_narrow_float(declared) => self.cast(result, declared),
            _ => {
                Err(invalid!("output {:?} is declared as {declared}, but is {found}", tensor.name))
            }
        }
    }

    /// The weights of a layer as real numbers, with their axes in `order` if one is given.
    pub fn weights(&self, input: usize, order: Option<&[usize]>) -> Result<Value> {
        let (mut stored, tensor) = (self.raw(input)?, self.tensor(input)?);
        let reorder = |x| order.map_or(Ok(x), |order| self.transpose(x, order));
        let Some(levels) = tensor.levels() else { return reorder(self.real(input)?) };
        // The first dynamic-range models kept signed weights in unsigned tensors.
        let is_symmetric = levels.zero_points.iter().all(|&it| it == 0);
        if tensor.dtype == DType::U8 && is_symmetric && self.output(0)?.dtype.is_float() {
            stored = self.cast(stored, DType::I8)?;
        }
        let moved = order.and_then(|order| order.iter().position(|&axis| axis == levels.axis));
        let levels = Quantization { axis: moved.unwrap_or(levels.axis), ..(**levels).clone() };
        self.dequantize(reorder(stored)?, &levels)
    }

    /// An optional bias as real numbers. An integer one is added to the products of two other
    /// inputs, and so has their scale, whatever it declares.
    pub fn bias(&self, input: usize, [x, weights]: [usize; 2]) -> Result<Option<Value>> {
        match (self.tensor(input), self.tensor(x)?.levels(), self.tensor(weights)?.levels()) {
            (Ok(bias), Some(x), Some(weights)) if bias.dtype.is_integer() => {
                let scales: Vec<_> = weights.scales.iter().map(|it| it * x.scales[0]).collect();
                let levels = Quantization { zero_points: vec![0; scales.len()], scales, axis: 0 };
                self.dequantize(self.raw(input)?, &levels).map(Some)
            }
            _ => self.optional_real(input),
        }
    }

    pub fn quantize(&self, reals: Value, levels: &Quantization, dtype: DType) -> Result<Value> {
        let [scale, zero_point] = self.parameters(levels, dtype)?;
        let granularity = Granularity::along(levels.axis as i64);
        self.apply(Quantize { granularity, ..Quantize::default() }, &[reals, scale, zero_point])
    }

    pub fn dequantize(&self, stored: Value, levels: &Quantization) -> Result<Value> {
        let [scale, zero_point] = self.parameters(levels, self.dtype(stored))?;
        let granularity = Granularity::along(levels.axis as i64);
        self.apply(Dequantize { granularity }, &[stored, scale, zero_point])
    }

    /// The scales and zero points: scalars, unless there are several.
    pub fn parameters(&self, levels: &Quantization, dtype: DType) -> Result<[Value; 2]> {
        let (least, greatest) = dtype.integer_range().unwrap_or_default();
        for &zero_point in &levels.zero_points {
            let fits = (least..=greatest).contains(&zero_point.into());
            ensure!(fits, "zero point {zero_point} is outside the range of {dtype}");
        }
        let constant = |vector: Tensor| -> Result<Value> {
            Ok(self.constant(if vector.len() == 1 { vector.into_shape([])? } else { vector }))
        };
        let zero_points = Tensor::from(&levels.zero_points[..]).cast(dtype)?;
        Ok([constant(Tensor::from(&levels.scales[..]))?, constant(zero_points)?])
    }

    fn dequantize_blocks(&self, stored: Value, blocks: Blocks) -> Result<Value> {
        ensure!(blocks.size > 0, "quantization blocks must not be empty");
        let mut shape = self.tensor_shape(stored)?;
        shape.pop();
        shape.push(-1);
        let per_block = |index, dtype| {
            let value =
                self.scope.value(checked(index, "tensor", self.scope.subgraph.tensors.len())?)?;
            self.reshape(self.cast(value, dtype)?, &shape)
        };
        let (scales, dtype) = (per_block(blocks.scales, DType::F32)?, self.dtype(stored));
        let zero_points =
            blocks.zero_points.map_or(self.scalar(dtype, 0), |it| per_block(it, dtype))?;
        let granularity = Granularity { axis: -1, block_size: blocks.size };
        self.apply(Dequantize { granularity }, &[stored, scales, zero_points])
    }

    fn tensor_shape(&self, value: Value) -> Result<Vec<i64>> {
        let shape = self.known_ints(self.shape_of(value)?);
        shape.ok_or_else(|| invalid!("only a constant can be quantized in blocks"))
    }
}

fn is_narrow_float(dtype: DType) -> bool {
    dtype.is_float() && dtype.bits() < 32
}
