//! The attention operator: what it takes, and its shape rule.

mod doubles;
mod evaluate;

pub use tenrun_kernels::attention::{Band, Blind, Hidden};

use crate::support::*;

/// The order of an operand's axes, as a [`Transpose`](crate::Transpose) would take it.
type Order = [usize; 4];

/// The inputs that come before the [extras](Attention::extras).
const FIXED_INPUTS: usize = 4;

/// Takes `[queries, keys, values, scale, extras..]`, and gives the values mixed by the softmax of
/// the scores, as `[batch, query, head, depth]`. It never holds all the scores at once.
///
/// A score starts as `scale · queries @ keys`. It is capped; then hidden, if the band or a flag says
/// so; and then the biases are added. Sequences and heads broadcast as in a product, and masks as in
/// a sum. The floats are all `float32` or all `float64`, except that `float32` queries may
/// [meet](Self::can_read_halves) `float16` keys and values.
#[derive(Clone, Debug, PartialEq)]
pub struct Attention {
    /// How the operands are read in place. The first makes the queries `[batch, head, query,
    /// depth]`, and must leave the last axis last. The others make the keys `[batch, head, depth,
    /// key]`, and the values `[batch, head, key, depth]`.
    pub orders: [Order; 3],
    /// What the inputs after the scale are. Only masks may come more than once.
    pub extras: Vec<Extra>,
    /// Turns a score `x` into `softcap · tanh(x / softcap)`.
    pub softcap: Option<f32>,
    /// The keys that a query sees around its own position.
    pub band: Band,
    /// What hiding does to a score.
    pub hidden: Hidden,
    /// What a query gives that sees no key.
    pub blind: Blind,
    /// Whether masks may stop before the last key, in place of broadcasting along the keys. The
    /// keys past a mask's end are left out.
    pub has_short_masks: bool,
}

/// An optional input of [`Attention`]. A vector may have one entry that stands for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    /// One integer: how many heads in a row share each head of the keys.
    KeyRepeats,
    /// The same for the values.
    ValueRepeats,
    /// `int64[batch]`: the position of the first query among the keys, if that is not 0.
    Starts,
    /// `int64[batch]`: the keys from here on are left out, with their values.
    Lengths,
    /// `float[heads]`: a score that takes part in the softmax, and has no value.
    Sinks,
    /// A mask of flags, which hides the keys where it is false.
    Visible,
    /// A mask of flags, which hides the keys where it is true.
    Invisible,
    /// A mask of floats, which is added to the scores.
    Bias,
    /// A [`Bias`](Self::Bias) in which minus infinity also takes the place of a NaN score.
    HidingBias,
}

impl Extra {
    /// Whether the input broadcasts to `[batch, head, query, key]`.
    pub fn is_mask(self) -> bool {
        matches!(self, Self::Visible | Self::Invisible | Self::Bias | Self::HidingBias)
    }
}

impl Default for Attention {
    /// Every query sees every key, and each operand is `[batch, head, token, depth]`.
    fn default() -> Self {
        Self {
            orders: [[0, 1, 2, 3], [0, 1, 3, 2], [0, 1, 2, 3]],
            extras: Vec::new(),
            softcap: None,
            band: Band::ALL,
            hidden: Hidden::Dropped,
            blind: Blind::Nan,
            has_short_masks: false,
        }
    }
}

impl Attention {
    /// Whether the keys and values may be `float16`: their last axis must be one of a head's two.
    pub fn can_read_halves(&self) -> bool {
        self.orders[1..].iter().all(|order| order[2..].contains(&3))
    }

    /// The position of an extra among the inputs.
    fn position(&self, extra: Extra) -> Option<usize> {
        Some(FIXED_INPUTS + self.extras.iter().position(|&it| it == extra)?)
    }

    /// Each extra with its input.
    fn extras_in<'a, T>(&self, inputs: &'a [T]) -> impl Iterator<Item = (Extra, &'a T)> {
        self.extras.iter().copied().zip(&inputs[FIXED_INPUTS..])
    }

    fn check_settings(&self, input_count: usize) -> Result<()> {
        let count = FIXED_INPUTS + self.extras.len();
        ensure!(input_count == count, "needs {count} inputs, but has {input_count}");
        let is_order = |order: &Order| (0..4).all(|axis| order.contains(&axis));
        let is_first = |(at, &extra): (usize, &Extra)| self.position(extra) == Some(at);
        let is_valid = self.orders.iter().all(is_order)
            && self.orders[0][3] == 3
            && (FIXED_INPUTS..).zip(&self.extras).filter(|it| !it.1.is_mask()).all(is_first);
        ensure!(is_valid, "{self:?} is not valid");
        Ok(())
    }

    /// The sizes of the queries, keys or values, in their order and with their heads repeated.
    fn operand_dims(&self, inputs: &Facts, operand: usize) -> Result<[Dim; 4]> {
        let dims = inputs[operand].dims_of_rank::<4>("an operand of attention")?;
        let [batch, heads, rows, columns] = self.orders[operand].map(|axis| dims[axis]);
        let extra = [None, Some(Extra::KeyRepeats), Some(Extra::ValueRepeats)][operand];
        let repeats = match extra.and_then(|it| self.position(it)) {
            None => Dim::Known(1),
            Some(position) => match inputs.integers(position)?.as_deref() {
                Some(&[count]) if count > 0 => Dim::Known(to_size(count)?),
                Some(other) => return Err(invalid!("cannot take each head {other:?} times")),
                None => Dim::Unknown,
            },
        };
        Ok([batch, heads * repeats, rows, columns])
    }

    /// The sizes of the `scores` once an extra of attention in `dtype` has been applied.
    fn apply_extra(
        &self,
        scores: [Dim; 4],
        extra: Extra,
        fact: &Fact,
        dtype: DType,
    ) -> Result<[Dim; 4]> {
        const ONE: Dim = Dim::Known(1);
        let (wanted, mut dims) = match extra {
            Extra::KeyRepeats | Extra::ValueRepeats => return Ok(scores),
            Extra::Starts | Extra::Lengths => {
                (DType::I64, vec![fact.dims_of_rank::<1>("a list of positions")?[0], ONE, ONE, ONE])
            }
            Extra::Sinks => (dtype, vec![fact.dims_of_rank::<1>("the sinks")?[0], ONE, ONE]),
            Extra::Visible | Extra::Invisible => (DType::Bool, mask_dims(fact)),
            Extra::Bias | Extra::HidingBias => (dtype, mask_dims(fact)),
        };
        ensure!(fact.dtype == wanted, "{extra:?} takes {wanted}, not {fact}");
        if let Some(width) = dims.last_mut().filter(|_| self.has_short_masks && extra.is_mask()) {
            let fits = width.known().zip(scores[3].known()).is_none_or(|(own, keys)| own <= keys);
            ensure!(fits, "the mask {fact} is longer than the {} keys", scores[3]);
            *width = ONE;
        }
        Fact::new(dtype, broadcast_dims(&scores, &dims)?).dims_of_rank("the masked scores")
    }
}

impl Operator for Attention {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        self.check_settings(inputs.len())?;
        let (dtype, scale) = (check_same_type([&inputs[0], &inputs[3]])?, &inputs[3]);
        let cached = check_same_type(&inputs[1..3])?;
        if (dtype, cached) != (DType::F32, DType::F16) || !self.can_read_halves() {
            check_same_type(&inputs[..2])?;
        }
        ensure!(matches!(dtype, DType::F32 | DType::F64), "takes float32 or float64, not {dtype}");
        ensure!(scale.element_count().may_equal(1), "the scale must be one number, not {scale}");
        let mut scores = product(self.operand_dims(inputs, 0)?, self.operand_dims(inputs, 1)?)?;
        for (extra, fact) in self.extras_in(inputs) {
            scores = self.apply_extra(scores, extra, fact, dtype)?;
        }
        let [batch, heads, queries, depth] = product(scores, self.operand_dims(inputs, 2)?)?;
        Ok(vec![Fact::new(dtype, [batch, queries, heads, depth])])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let repeats = [Extra::KeyRepeats, Extra::ValueRepeats];
        // The same axis, counted as in `[batch, head, query, key]`.
        let scored = match axis.position {
            0 => 0,
            1 if self.band == Band::ALL => 2,
            2 if !repeats.iter().any(|it| self.extras.contains(it)) => 1,
            _ => return None,
        };
        let along = |fact: &Fact, own: usize| match fact.dims().and_then(|dims| dims.get(own)) {
            Some(&size) if size != Dim::Known(1) => Reach::Along(own),
            _ => Reach::Whole,
        };
        let operand = |at: usize| match (at, scored) {
            (1 | 2, 2) => Reach::Whole,
            _ => along(&inputs[at], self.orders[at][scored]),
        };
        let extras = self.extras_in(inputs).map(|(extra, fact)| match (extra, scored) {
            (Extra::Starts | Extra::Lengths, 0) | (Extra::Sinks, 1) => along(fact, 0),
            _ if extra.is_mask() => OutputAxis::new(0, scored, 4).broadcast(fact),
            _ => Reach::Whole,
        });
        Some((0..3).map(operand).chain([Reach::Whole]).chain(extras).collect())
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        match inputs[0].dtype() {
            DType::F32 => self.attend::<f32>(inputs, &mut outputs[0], |call, output| {
                context.with_scratch(call.scratch_len(&context.cpu()), |cpu, scratch| {
                    call.run(cpu, scratch, output);
                })
            }),
            _ => self.attend(inputs, &mut outputs[0], doubles::attend),
        }
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        let keys = inputs[2].shape()[self.orders[2][2]];
        2 * keys as u64 * (inputs[0].len() + outputs[0].len()) as u64
    }
}

fn mask_dims(mask: &Fact) -> Vec<Dim> {
    mask.dims().unwrap_or(&[Dim::Unknown; 4]).to_vec()
}

fn product(left: [Dim; 4], right: [Dim; 4]) -> Result<[Dim; 4]> {
    ensure!(left[3].may_equal(right[2]), "cannot multiply {left:?} by {right:?}");
    let batch = broadcast_dims(&left[..2], &right[..2])?;
    Ok([batch[0], batch[1], left[2], right[3]])
}
