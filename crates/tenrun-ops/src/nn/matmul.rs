use tenrun_kernels::{BatchedGemm, Factor, Matrix};

use super::epilogue;
use crate::Unary;
use crate::support::*;

/// Takes `[a, b, bias?, residual?]`, and gives `activation(a @ b + bias + residual)`.
///
/// The product is NumPy's: leading axes broadcast, and a vector stands for a row or a column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MatMul {
    /// Whether the last two axes of `b` are swapped.
    pub transpose_b: bool,
    /// Applied last.
    pub activation: Unary,
}

/// An operand as a stack of matrices. A vector has no `outer` axis.
struct Operand<'a, D> {
    batch: &'a [D],
    outer: Option<D>,
    depth: D,
}

impl<'a, D: Copy> Operand<'a, D> {
    fn new(axes: &'a [D], depth_is_last: bool) -> Result<Self> {
        match *axes {
            [] => Err(invalid!("cannot multiply by a scalar")),
            [depth] => Ok(Self { batch: &[], outer: None, depth }),
            [ref batch @ .., outer, depth] if depth_is_last => {
                Ok(Self { batch, outer: Some(outer), depth })
            }
            [ref batch @ .., depth, outer] => Ok(Self { batch, outer: Some(outer), depth }),
        }
    }
}

/// The sizes in a product of two tensors.
struct Sizes {
    result: Shape,
    /// Which matrix of each operand goes into each of the result's.
    batches: Runs<2>,
    rows: usize,
    depth: usize,
    columns: usize,
}

impl Sizes {
    /// Where `b` is a single matrix, all the rows of `a` count as one matrix too.
    fn new(a: &Shape, b: &Shape, transpose_b: bool) -> Result<Self> {
        let (left, right) = (Operand::new(a, true)?, Operand::new(b, transpose_b)?);
        let from_end = |batch: &[usize], back| batch.iter().rev().nth(back).copied().unwrap_or(1);
        let broadcast = |back| match from_end(left.batch, back) {
            1 => from_end(right.batch, back),
            len => len,
        };
        let batch: Shape =
            (0..left.batch.len().max(right.batch.len())).rev().map(broadcast).collect();
        let (batches, rows) = if is_single(right.batch) {
            (Runs::new(&[], [&[], &[]]), Shape::from(&a[..a.len() - 1]).element_count()?)
        } else {
            (Runs::new(&batch, [left.batch, right.batch]), left.outer.unwrap_or(1))
        };
        let result = batch.iter().copied().chain(left.outer).chain(right.outer).collect();
        Ok(Self { result, batches, rows, depth: left.depth, columns: right.outer.unwrap_or(1) })
    }
}

fn is_single(batch: &[usize]) -> bool {
    batch.iter().all(|&len| len == 1)
}

impl MatMul {
    fn product(&self, a: &Fact, b: &Fact) -> Result<Fact> {
        let dtype = check_numbers([a, b])?;
        let (Some(left), Some(right)) = (a.dims(), b.dims()) else {
            return Ok(Fact::unranked(dtype));
        };
        let (left, right) = (Operand::new(left, true)?, Operand::new(right, self.transpose_b)?);
        ensure!(left.depth.may_equal(right.depth), "cannot multiply {a} by {b}");
        let batch = broadcast_dims(left.batch, right.batch)?;
        Ok(Fact::new(dtype, batch.into_iter().chain(left.outer).chain(right.outer)))
    }

    /// The matrix of `b` that `values` start with.
    fn right_matrix<'a, T>(&self, values: &'a [T], depth: usize, columns: usize) -> Matrix<'a, T> {
        let strides = if self.transpose_b { [1, depth] } else { [columns, 1] };
        Matrix { values, shape: [depth, columns], strides }
    }

    fn multiply_floats(
        &self,
        inputs: &[&Tensor],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let Sizes { result, batches, rows, depth, columns } =
            Sizes::new(inputs[0].shape(), inputs[1].shape(), self.transpose_b)?;
        let (a, b) = (inputs[0].as_slice()?, inputs[1].as_slice()?);
        let operands = |index| {
            let [left, right] = batches.positions(index);
            let left = Matrix::row_major(&a[left * rows * depth..], rows, depth);
            [left, self.right_matrix(&b[right * depth * columns..], depth, columns)]
        };
        epilogue::fuse(
            (&result, columns),
            &inputs[2..],
            self.activation,
            output,
            context,
            &|epilogue, product, context| {
                let gemm =
                    BatchedGemm { count: product.len() / (rows * columns), rows, depth, columns };
                context.with_scratch(gemm.scratch_len(&context.cpu()), |cpu, scratch| {
                    gemm.run(cpu, &operands, epilogue, scratch, product);
                })
            },
        )
    }

    /// The product alone, of types without a fused epilogue.
    fn multiply<T: Factor>(&self, a: &Tensor, b: &Tensor, context: &mut Context) -> Result<Tensor> {
        let Sizes { result, batches, rows, depth, columns } =
            Sizes::new(a.shape(), b.shape(), self.transpose_b)?;
        let room = tenrun_kernels::packed_len(&context.cpu(), depth, columns);
        let mut scratch = context.allocate(a.dtype(), &[room].into())?;
        let mut product = context.allocate(a.dtype(), &result)?;
        let (cpu, a, b) = (&context.cpu(), bits::<T>(a)?, bits::<T>(b)?);
        let multiply_all = |packed: &mut [T], product: &mut [T]| {
            product.chunks_mut((rows * columns).max(1)).enumerate().try_for_each(
                |(index, product)| {
                    let [left, right] = batches.positions(index);
                    let right = self.right_matrix(&b[right * depth * columns..], depth, columns);
                    tenrun_kernels::pack(cpu, right, packed);
                    let left = Matrix::row_major(&a[left * rows * depth..], rows, depth);
                    tenrun_kernels::multiply_numbers(cpu, left, packed, columns, product);
                    pace(product.len().saturating_mul(depth + 1))
                },
            )
        };
        write_bits(&mut scratch, |packed| {
            write_bits(&mut product, |product| multiply_all(packed, product))
        })???;
        context.recycle(scratch);
        Ok(product)
    }
}

impl Operator for MatMul {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [a, b] = inputs.leading(4)?;
        epilogue::infer(self.product(a, b)?, &inputs[2..])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let (a, b) = (inputs[0].rank()?, inputs[1].rank()?);
        let factors = match (a, b, axis.rank - axis.position) {
            (_, 1, _) => [Reach::Along(axis.position), Reach::Whole],
            (1, ..) => return None,
            (_, _, 1) => [Reach::Whole, Reach::Along(b - 1 - usize::from(self.transpose_b))],
            (_, _, 2) => [Reach::Along(a - 2), Reach::Whole],
            _ => [axis.broadcast(&inputs[0]), axis.broadcast(&inputs[1])],
        };
        Some(factors.into_iter().chain(axis.elementwise(&inputs[2..])?).collect())
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (a, b) = (inputs[0], inputs[1]);
        let product = match a.dtype() {
            DType::F32 => return self.multiply_floats(inputs, &mut outputs[0], context),
            DType::F64 => self.multiply::<f64>(a, b, context)?,
            DType::I32 | DType::U32 => self.multiply::<i32>(a, b, context)?,
            DType::I64 | DType::U64 => self.multiply::<i64>(a, b, context)?,
            _ => return widened(self, inputs, outputs, context),
        };
        let result = epilogue::apply(product, &inputs[2..], self.activation, context)?;
        context.recycle(std::mem::replace(&mut outputs[0], result));
        Ok(())
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        multiply_adds(&outputs[0], &inputs[0].shape()[inputs[0].rank() - 1..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn vectors_lose_their_axis_and_batches_broadcast() {
        let inputs = [counting(&[2]), counting(&[2, 2, 3])];
        assert_eq!(
            run(MatMul::default(), &inputs),
            tensor(&[2, 3], [3f32, 4.0, 5.0, 9.0, 10.0, 11.0])
        );
    }

    #[test]
    fn the_epilogue_follows_the_product() {
        let dense = MatMul { transpose_b: true, activation: Unary::Relu };
        let (bias, residual) = ([-9f32, 1.0].into(), tensor(&[2, 1], [0f32, 10.0]));
        let inputs = [counting(&[1, 2]), counting(&[2, 2]), bias, residual];
        assert_eq!(run(dense, &inputs), tensor(&[2, 2], [0f32, 4.0, 2.0, 14.0]));
    }
}
