use tenrun_kernels::{Cpu, Reduction as Kernel};

use crate::support::*;

named_enum! {
    /// How [`Reduce`] combines elements. On `bool`, `Min` is "all" and `Max` is "any".
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[allow(missing_docs, reason = "the names are the usual ones")]
    pub enum Reduction {
        Sum,
        Mean,
        Product,
        Min,
        Max,
    }
}

/// Takes `[x, axes?]`, and combines the elements along those axes, or else along all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduce {
    /// How to combine.
    pub reduction: Reduction,
    /// Whether the axes stay, with size 1.
    pub keep_axes: bool,
}

impl Reduction {
    /// The result for no elements.
    fn neutral(self, dtype: DType) -> f64 {
        match self {
            Self::Mean if dtype.is_float() => f64::NAN,
            Self::Max if dtype != DType::Bool => f64::NEG_INFINITY,
            Self::Sum | Self::Mean | Self::Max => 0.0,
            Self::Product => 1.0,
            Self::Min => f64::INFINITY,
        }
    }

    /// The SIMD kernel for `f32`. A mean is divided after its last sweep.
    fn kernel(self) -> Option<Kernel> {
        match self {
            Self::Sum | Self::Mean => Some(Kernel::Sum),
            Self::Min => Some(Kernel::Min),
            Self::Max => Some(Kernel::Max),
            Self::Product => None,
        }
    }

    fn along<T: Number>(self, cpu: &Cpu, split: AxisSplit, input: &[T], output: &mut [T]) {
        match self {
            Self::Sum | Self::Mean => fold(cpu, split, input, output, |_| T::default(), T::plus),
            Self::Product => fold(cpu, split, input, output, |_| T::from_f64(1.0), T::times),
            Self::Min => fold(cpu, split, input, output, |first| first, T::lesser),
            Self::Max => fold(cpu, split, input, output, |first| first, T::greater),
        }
    }

    fn along_any(
        self,
        cpu: &Cpu,
        split: AxisSplit,
        input: &Tensor,
        output: &mut Tensor,
    ) -> Result<()> {
        /// The kernel takes longer to finish a shorter row than to read it.
        const SHORT_ROW: usize = 16;
        let AxisSplit { outer, len, inner } = split;
        match (input.dtype(), self.kernel()) {
            (DType::F32, Some(kernel)) if inner > 1 || len >= SHORT_ROW => {
                let (input, output) = (input.as_slice()?, output.as_mut_slice()?);
                tenrun_kernels::reduce(cpu, kernel, [outer, len, inner], input, output);
            }
            (DType::Bool, _) => {
                let input = input.as_bytes()?;
                output.write_bytes(|output| self.along(cpu, split, input, output))?;
            }
            (dtype, _) => match_types!(dtype, [f32, f64, i8, u8, i32, i64, u64],
                T => self.along::<T>(cpu, split, input.as_slice()?, output.as_mut_slice()?),
                _ => return Err(unsupported!("cannot reduce {dtype}"))),
        }
        Ok(())
    }
}

fn fold<T: Number>(
    cpu: &Cpu,
    AxisSplit { len, inner, .. }: AxisSplit,
    input: &[T],
    output: &mut [T],
    neutral_beside: impl Fn(T) -> T + Sync,
    combine: impl Fn(T, T) -> T + Copy + Sync,
) {
    /// The elements between two looks at the stop condition.
    const STINT: usize = 1 << 14;
    if inner == 1 {
        return cpu.for_each_chunk(output, 1, len + 4, |first, totals| {
            let rows = totals.iter_mut().zip(input[first * len..].chunks_exact(len));
            vectorized!(
                cpu,
                for (total, row) in rows {
                    *total = fold_row(cpu, row, neutral_beside(row[0]), combine);
                }
            );
        });
    }
    for_each_part(cpu, len, output, &|first, part| {
        vectorized!(
            cpu,
            for (block, columns, totals) in stretches(first, part, inner) {
                let (block, mut work) = (&input[block * len * inner..][..len * inner], 0);
                totals.copy_from_slice(&block[columns.clone()]);
                for row in block[inner..].chunks_exact(inner) {
                    combine_rows::<T, 32>(totals, &row[columns.clone()], combine);
                    work += totals.len();
                    if work >= STINT && cpu.stop().holds() {
                        return;
                    }
                    work %= STINT;
                }
            }
        );
    });
}

impl Reduce {
    /// Reduces each group of neighbouring axes in one sweep, innermost first.
    fn reduce(&self, x: &Tensor, reduced: &[bool], context: &mut Context) -> Result<Tensor> {
        let mut partial = x.clone();
        let mut end = reduced.len();
        for group in reduced.chunk_by(|a, b| a == b).rev() {
            let axes = end - group.len()..end;
            end = axes.start;
            if group[0] {
                let mut shape = partial.shape().clone();
                let split = AxisSplit::around(&shape, axes.clone());
                shape[axes].fill(1);
                let mut next = context.allocate(x.dtype(), &shape)?;
                self.reduction.along_any(&context.cpu(), split, &partial, &mut next)?;
                context.recycle(std::mem::replace(&mut partial, next));
            }
        }
        if self.reduction == Reduction::Mean {
            let count = x.len() / partial.len();
            match_number!(x.dtype(), T => in_pieces(partial.as_mut_slice::<T>()?, |_, totals| {
                for total in totals {
                    *total = match T::DTYPE.is_float() {
                        true => T::from_f64(total.to_f64() / count as f64),
                        false => T::from_i128(total.to_i128() / count as i128),
                    };
                }
            })?, _ => {});
        }
        Ok(partial)
    }
}

impl Operator for Reduce {
    has_role!(Combines);

    fn may_pass_on(&self) -> bool {
        matches!(self.reduction, Reduction::Min | Reduction::Max)
    }

    fn name(&self) -> &str {
        self.reduction.variant_name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.leading(2)?;
        if x.dtype != DType::Bool || !matches!(self.reduction, Reduction::Min | Reduction::Max) {
            check_numbers([x])?;
        }
        let (dims, reduced) = match (x.dims(), inputs.integers(1)?) {
            (Some(dims), Some(axes)) => (dims, axis_flags(&axes, dims.len())?),
            (Some(dims), None) if inputs.len() == 1 => (dims, dims.iter().map(|_| true).collect()),
            _ if self.keep_axes => return Ok(vec![Fact::ranked(x.dtype, x.rank())]),
            _ => return Ok(vec![Fact::ranked(x.dtype, (inputs.len() == 1).then_some(0))]),
        };
        let result = dims.iter().zip(reduced).filter_map(|(&dim, reduced)| match reduced {
            true => self.keep_axes.then_some(Dim::Known(1)),
            false => Some(dim),
        });
        Ok(vec![Fact::new(x.dtype, result)])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let reduced = axis_flags(&inputs.integers(1).ok()??, inputs[0].rank()?).ok()?;
        let mut kept = (0..reduced.len()).filter(|&at| self.keep_axes || !reduced[at]);
        kept.nth(axis.position).filter(|&at| !reduced[at]).map(|at| vec![Reach::Along(at)])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, shape) = (inputs[0], outputs[0].shape().clone());
        if x.is_empty() {
            let neutral = self.reduction.neutral(x.dtype());
            return Ok(Tensor::from_fn(shape, |_| neutral)?.cast_into(&mut outputs[0])?);
        }
        let axes =
            inputs.get(1).map_or_else(|| Ok((0..x.rank() as i64).collect()), |it| integers(it))?;
        let reduced = axis_flags(&axes, x.rank())?;
        // A mean of bytes needs a wider sum.
        let is_exact_in_bytes = matches!(x.dtype(), DType::Bool | DType::I8 | DType::U8)
            && self.reduction != Reduction::Mean;
        if !is_exact_in_bytes && !is_number(x.dtype()) {
            return widened(self, inputs, outputs, context);
        }
        let result = self.reduce(x, &reduced, context)?;
        context.recycle(std::mem::replace(&mut outputs[0], result.into_shape(shape)?));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    fn reduce(reduction: Reduction, inputs: &[Tensor]) -> Tensor {
        run(Reduce { reduction, keep_axes: false }, inputs)
    }

    #[test]
    fn axes_need_not_be_neighbours() {
        let inputs = [counting(&[2, 2, 2]), ints([0, -1])];
        assert_eq!(reduce(Reduction::Sum, &inputs), [10f32, 18.0].into());
        assert_eq!(reduce(Reduction::Mean, &inputs), [2.5f32, 4.5].into());
        assert_eq!(reduce(Reduction::Max, &inputs[..1]), Tensor::scalar(7f32));
    }

    #[test]
    fn no_elements_give_the_neutral_one() {
        let empty = |dtype| [Tensor::zeros(dtype, [0]).unwrap()];
        assert_eq!(reduce(Reduction::Max, &empty(DType::I8)), Tensor::scalar(i8::MIN));
        assert_eq!(reduce(Reduction::Max, &empty(DType::Bool)), Tensor::scalar(false));
        assert_eq!(reduce(Reduction::Product, &empty(DType::F32)), Tensor::scalar(1f32));
    }
}
