use tenrun_kernels::{Head, Matrix};

use crate::support::*;

/// The order of an operand's axes, as a [`Transpose`](crate::Transpose) would take it.
type Order = [usize; 4];

/// Takes `[queries, keys, values, scale, key repeats, value repeats, mask?, replacements?]`, and
/// gives `softmax(scale · queries @ keys + mask) @ values` as `[batch, query, head, depth]`. Each
/// replacement that is not NaN takes the place of its scaled score, before the mask is added.
///
/// Each operand is `float32`. It is read in place through its order, with each head of the keys and
/// values taken as often as an `int64` says, and then broadcasts as in those products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FusedAttention {
    /// Makes the queries `[batch, head, query, depth]`, and must leave the last axis last; then the
    /// keys `[batch, head, depth, key]`, and the values `[batch, head, key, depth]`.
    pub orders: [Order; 3],
    /// Whether probabilities that are NaN, as those of a fully masked query are, become zero.
    pub zero_nan: bool,
}

/// A tensor as a grid of matrices. An axis of size 1 has stride 0, and so broadcasts.
struct Grid<'a> {
    values: &'a [f32],
    sizes: [usize; 4],
    strides: [usize; 4],
    /// How often each head is taken.
    repeats: usize,
}

impl<'a> Grid<'a> {
    /// Lends the tensor where it lies, as a cache has room between its heads.
    fn with<R>(
        tensor: &Tensor,
        order: Order,
        read: impl FnOnce(Grid<'_>) -> Result<R>,
    ) -> Result<R> {
        let missing = 4 - tensor.rank();
        let shape: [usize; 4] = std::array::from_fn(|axis| {
            axis.checked_sub(missing).map_or(1, |own| tensor.shape()[own])
        });
        tensor.read_rows(2usize.saturating_sub(missing), |bytes, row_bytes| {
            let row = row_bytes / size_of::<f32>();
            let steps = [shape[1] * row, row, shape[3], 1];
            let strides = order.map(|axis| if shape[axis] == 1 { 0 } else { steps[axis] });
            let values = if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) };
            read(Grid { values, sizes: order.map(|axis| shape[axis]), strides, repeats: 1 })
        })?
    }

    /// [`with`](Self::with) for an optional operand that broadcasts to the scores.
    fn with_scores<R>(
        tensor: Option<&&Tensor>,
        read: impl FnOnce(Option<Grid<'_>>) -> Result<R>,
    ) -> Result<R> {
        match tensor {
            Some(tensor) => Grid::with(tensor, [0, 1, 2, 3], |grid| read(Some(grid))),
            None => read(None),
        }
    }

    fn matrix(&self, sequence: usize, head: usize, shape: [usize; 2]) -> Matrix<'a> {
        let [sequence_step, head_step, strides @ ..] = self.strides;
        let values = self.values.get(sequence * sequence_step + head / self.repeats * head_step..);
        Matrix { values: values.unwrap_or_default(), shape, strides }
    }
}

impl FusedAttention {
    fn attend(
        &self,
        [q, k, v]: [&Grid<'_>; 3],
        [mask, replacements]: [Option<&Grid<'_>>; 2],
        scale: f32,
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let [batch, queries, heads, value_depth] = [0, 1, 2, 3].map(|axis| output.shape()[axis]);
        let (keys, depth, output) = (v.sizes[2], q.sizes[3], output.as_mut_slice()?);
        if keys == 0 {
            output.fill(0.0);
            return Ok(());
        }
        let kernel = tenrun_kernels::Attention {
            batch,
            heads,
            queries,
            keys,
            depth,
            value_depth,
            scale,
            zero_nan: self.zero_nan,
        };
        let operands = |sequence, head| Head {
            queries: q.matrix(sequence, head, [queries, depth]),
            keys: k.matrix(sequence, head, [depth, keys]),
            values: v.matrix(sequence, head, [keys, value_depth]),
            mask: mask.map(|it| it.matrix(sequence, head, [queries, keys])),
            replacements: replacements.map(|it| it.matrix(sequence, head, [queries, keys])),
        };
        context.with_scratch(kernel.scratch_len(&context.cpu()), |cpu, scratch| {
            kernel.run(cpu, &operands, scratch, output);
        })
    }
}

impl Operator for FusedAttention {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [q, k, v, scale, _, _] = inputs.leading(8)?;
        ensure!(
            check_same_type([q, k, v, scale].into_iter().chain(&inputs[6..]))? == DType::F32,
            "takes float32, not {}",
            q.dtype
        );
        ensure!(scale.element_count().may_equal(1), "the scale must be one number, not {scale}");
        let is_order = |order: &Order| (0..4).all(|axis| order.contains(&axis));
        ensure!(
            self.orders.iter().all(is_order) && self.orders[0][3] == 3,
            "{self:?} is not valid"
        );
        let read = |fact: &Fact, operand: usize| {
            let dims = fact.dims_of_rank::<4>("an operand of attention");
            let [batch, heads, rows, columns] =
                dims.map(|dims| self.orders[operand].map(|axis| dims[axis]))?;
            let repeats =
                match if operand == 0 { Some(vec![1]) } else { inputs.integers(3 + operand)? }
                    .as_deref()
                {
                    Some(&[count]) if count > 0 => Dim::Known(to_size(count)?),
                    Some(other) => return Err(invalid!("cannot take each head {other:?} times")),
                    None => Dim::Unknown,
                };
            Ok([batch, heads * repeats, rows, columns])
        };
        let mut scores = product(read(q, 0)?, read(k, 1)?)?;
        for mask in &inputs[6..] {
            let masked = broadcast_facts(DType::F32, [&Fact::new(DType::F32, scores), mask])?;
            scores = masked.dims_of_rank("the masked scores")?;
        }
        let [batch, heads, queries, depth] = product(scores, read(v, 2)?)?;
        Ok(vec![Fact::new(DType::F32, [batch, queries, heads, depth])])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let ([q, k, v], scale) = (self.orders, *inputs[3].item()?);
        let repeats = [to_size(integer(inputs[4])?)?, to_size(integer(inputs[5])?)?];
        Grid::with(inputs[0], q, |q| {
            Grid::with(inputs[1], k, |k| {
                Grid::with(inputs[2], v, |v| {
                    let (k, v) =
                        (Grid { repeats: repeats[0], ..k }, Grid { repeats: repeats[1], ..v });
                    Grid::with_scores(inputs.get(6), |mask| {
                        Grid::with_scores(inputs.get(7), |replacements| {
                            let masks = [mask.as_ref(), replacements.as_ref()];
                            self.attend([&q, &k, &v], masks, scale, &mut outputs[0], context)
                        })
                    })
                })
            })
        })
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        let keys = inputs[2].shape()[self.orders[2][2]];
        2 * keys as u64 * (inputs[0].len() + outputs[0].len()) as u64
    }
}

fn product(left: [Dim; 4], right: [Dim; 4]) -> Result<[Dim; 4]> {
    ensure!(left[3].may_equal(right[2]), "cannot multiply {left:?} by {right:?}");
    let batch = broadcast_dims(&left[..2], &right[..2])?;
    Ok([batch[0], batch[1], left[2], right[3]])
}
