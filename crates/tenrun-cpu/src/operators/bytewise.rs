//! Operators from bytes to bytes, which stand for `Dequantize`, a float operator and `Quantize`.

use std::fmt;

use tenrun_graph::{Context, Dim, Fact, Facts, Operator, Result, Role, ensure, invalid};
use tenrun_kernels::integer::{self, Combination, Encoding};
use tenrun_ops::internals::{
    KERNEL_AXES, OnCpu, broadcast_facts, check_levels, kernel_window, level_type,
};
use tenrun_ops::{Expand, Pool, Pooling, is_byte};
use tenrun_tensor::Tensor;

/// Replaces each byte by its entry in a table of 256 bytes.
#[derive(Clone, PartialEq)]
pub struct LookUp {
    /// Its type is the result's.
    pub table: Tensor,
}

/// A tensor's own text leaves elements out, and an operator with a role must show them all.
impl fmt::Debug for LookUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LookUp").field(&self.table.dtype()).field(&self.table.as_bytes()).finish()
    }
}

impl Operator for LookUp {
    fn role(&self) -> Role {
        Role::Maps
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(is_byte(x.dtype) && is_byte(self.table.dtype()), "takes and gives 8-bit integers");
        Ok(vec![x.with_dtype(self.table.dtype())])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let table = self.table.as_bytes()?.try_into().map_err(|_| invalid!("needs 256 entries"))?;
        let bytes = inputs[0].as_bytes()?;
        Ok(outputs[0]
            .write_bytes(|output| integer::look_up(&context.cpu(), table, bytes, output))?)
    }
}

/// Adds or multiplies two tensors of bytes, with broadcasting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuantizedBinary(pub Combination);

/// Whether a broadcast to `result` just repeats all of `operand`, in runs that fill vectors.
fn repeats(operand: &Tensor, result: &Tensor) -> bool {
    const LEAST_RUN: usize = 16;
    let leading_ones = operand.shape().iter().take_while(|&&size| size == 1).count();
    operand.len() >= LEAST_RUN && result.shape().ends_with(&operand.shape()[leading_ones..])
}

impl Operator for QuantizedBinary {
    fn name(&self) -> &str {
        if self.0.multiplies { "QuantizedMul" } else { "QuantizedAdd" }
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let operands: &[Fact; 2] = inputs.exactly()?;
        operands
            .iter()
            .zip(self.0.inputs)
            .try_for_each(|(x, encoding)| check_levels(x, encoding))?;
        Ok(vec![broadcast_facts(level_type(self.0.output), operands)?])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (output, mut how, mut operands) = (&mut outputs[0], self.0, [inputs[0], inputs[1]]);
        if operands[0].len() < operands[1].len() {
            operands.swap(0, 1);
            how.inputs.swap(0, 1);
        }
        let mut copies = [None, None];
        for (index, operand) in operands.into_iter().enumerate() {
            if operand.len() < output.len() && (index == 0 || !repeats(operand, output)) {
                let sizes = Tensor::from_fn([output.rank()], |axis| output.shape()[axis] as i64)?;
                copies[index] = tenrun_graph::evaluate(&Expand, &[operand, &sizes], context)?.pop();
            }
        }
        let [left, right] = [0, 1].map(|index| copies[index].as_ref().unwrap_or(operands[index]));
        let (left, right) = (left.as_bytes()?, right.as_bytes()?);
        output.write_bytes(|output| integer::combine(&context.cpu(), &how, left, right, output))?;
        copies.into_iter().flatten().for_each(|dead| context.recycle(dead));
        Ok(())
    }
}

/// A [`Pool`] of bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct QuantizedPool {
    /// What is computed.
    pub pool: Pool,
    /// Of the input.
    pub from: Encoding,
    /// Of the result. For a maximum, it is the input's.
    pub to: Encoding,
}

impl QuantizedPool {
    /// Whether the kernel takes this pool, with sums that fit in 32 bits.
    pub fn suits(pool: &Pool) -> bool {
        let taps = pool.taps.iter().product::<Dim>().known();
        pool.taps.len() <= KERNEL_AXES && taps.is_some_and(|taps| taps <= 1 << 23)
    }
}

impl Operator for QuantizedPool {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_levels(x, self.from)?;
        let keeps_encoding = self.pool.pooling != Pooling::Max || self.from == self.to;
        ensure!(Self::suits(&self.pool) && keeps_encoding, "has no kernel for {:?}", self.pool);
        Ok(vec![self.pool.infer(inputs)?[0].with_dtype(level_type(self.to))])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (Self { pool, from, to }, shape) = (self, inputs[0].shape());
        let slides = pool.window.slides(shape, &pool.taps, pool.overhang)?;
        let (window, channels) = (kernel_window(shape[0], &slides), shape[shape.len() - 1]);
        let (pooling, input) = (pool.kernel(&slides), (inputs[0].as_bytes()?, *from));
        Ok(outputs[0].write_bytes(|output| {
            integer::pool(&context.cpu(), pooling, &window, channels, input, (output, *to));
        })?)
    }
}
