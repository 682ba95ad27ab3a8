//! Attention as an importer describes it, and the two ways to build it.

use super::prelude::*;

/// The parts of an attention, which becomes one node or plain operators.
#[derive(Clone, Debug)]
pub struct AttentionParts {
    /// The queries, keys and values, each `[batch, head, token, depth]`. Keys and values may have
    /// fewer heads, each of which then serves several heads in a row.
    pub operands: [Value; 3],
    /// Multiplies the scores. The default is `1 / √depth`.
    pub scale: Option<Value>,
    /// The masks, positions and sinks. Floats and integers may have any width.
    pub extras: Vec<(Extra, Value)>,
    /// All but the orders and the extras, which are set from the fields above.
    pub settings: Attention,
    /// What to compute in: by default `float32`, or `float64` if an operand is.
    pub dtype: DType,
}

/// What attention computes on its way, each `[batch, head, query, key]`, and its result.
#[derive(Clone, Copy, Debug)]
pub struct AttentionStages {
    /// The scaled products.
    pub scaled: Value,
    /// Those after the softcap.
    pub capped: Value,
    /// Those after the band and the masks.
    pub masked: Value,
    /// Their softmax.
    pub weights: Value,
    /// The mixed values, as `[batch, head, query, depth]`.
    pub result: Value,
}

impl AttentionParts {
    /// Attention in which every query sees every key.
    pub fn new(b: &Builder, operands: [Value; 3]) -> Self {
        let has_doubles = operands.iter().any(|&it| b.dtype(it) == DType::F64);
        let dtype = if has_doubles { DType::F64 } else { DType::F32 };
        Self { operands, scale: None, extras: Vec::new(), settings: Attention::default(), dtype }
    }

    /// Adds an extra, if there is a value for it.
    pub fn add(&mut self, extra: Extra, value: impl Into<Option<Value>>) {
        self.extras.extend(value.into().map(|value| (extra, value)));
    }

    /// The result as `[batch, head, query, depth]`, from an [`Attention`] node.
    pub fn fused(&self, b: &Builder) -> Result<Value> {
        let (fixed @ [queries, keys, values, _], mut extras) = self.converted(b)?;
        for (extra, shared) in [(Extra::KeyRepeats, keys), (Extra::ValueRepeats, values)] {
            extras.extend(repeats(b, shared, queries)?.map(|count| (extra, count)));
        }
        let (extras, given): (_, Vec<_>) = extras.into_iter().unzip();
        let operator = Attention { extras, orders: Attention::default().orders, ..self.settings };
        b.transpose(b.apply(operator, &[&fixed[..], &given].concat())?, &[0, 2, 1, 3])
    }

    /// The same from plain operators, which hold all the scores. It is for models that ask for
    /// those, and is what tests hold [`fused`](Self::fused) against.
    pub fn plain(&self, b: &Builder) -> Result<AttentionStages> {
        let ([queries, keys, values, scale], extras) = self.converted(b)?;
        let product = MatMul { transpose_b: true, ..MatMul::default() };
        let scaled =
            b.mul(b.apply(product, &[queries, repeat_heads(b, keys, queries)?])?, scale)?;
        let capped = match self.settings.softcap {
            Some(cap) => b.mul(b.unary(Unary::Tanh, b.div(scaled, cap)?)?, cap)?,
            None => scaled,
        };
        let masked = Masking::new(b, &self.settings, &extras, [queries, keys])?.apply(capped)?;
        let weights = weights(b, masked, find(&extras, Extra::Sinks), self.settings.blind)?;
        let result = b.matmul(weights, repeat_heads(b, values, queries)?)?;
        Ok(AttentionStages { scaled, capped, masked, weights, result })
    }

    /// The operands with the scale, and the extras, in the types that the operator takes.
    fn converted(&self, b: &Builder) -> Result<([Value; 4], Extras)> {
        let float = |x| {
            ensure!(b.dtype(x).is_float(), "attention takes floats, not {}", b.dtype(x));
            b.adapt(x, self.dtype)
        };
        let [queries, keys, values] = self.operands;
        let scale = match self.scale {
            Some(scale) => float(scale)?,
            None => {
                let depth = int_scalar(b, b.size_of_axis(queries, 3)?)?;
                b.unary(Unary::Rsqrt, b.cast(depth, self.dtype)?)?
            }
        };
        let convert = |&(extra, value): &(Extra, Value)| {
            let converted = match extra {
                Extra::Visible | Extra::Invisible => b.cast(value, DType::Bool),
                Extra::Bias | Extra::HidingBias => b.cast(value, self.dtype),
                Extra::Sinks => b.reshape(float(value)?, &[-1]),
                _ => int_vector(b, value),
            };
            Ok((extra, converted?))
        };
        let extras = self.extras.iter().map(convert).collect::<Result<_>>()?;
        Ok(([float(queries)?, float(keys)?, float(values)?, scale], extras))
    }
}

type Extras = Vec<(Extra, Value)>;

fn find(extras: &Extras, wanted: Extra) -> Option<Value> {
    extras.iter().find(|(extra, _)| *extra == wanted).map(|&(_, value)| value)
}

/// How many heads of `like` share each head of `x`, unless that is known to be one.
fn repeats(b: &Builder, x: Value, like: Value) -> Result<Option<Value>> {
    let (own, wanted) = (b.size_of_axis(x, 1)?, b.size_of_axis(like, 1)?);
    if let Some((own, wanted)) = b.known_number(own).zip(b.known_number(wanted)) {
        if own == wanted {
            return Ok(None);
        }
        ensure!(wanted % own == 0.0, "{wanted} heads cannot share {own}");
    }
    b.div(wanted, own).map(Some)
}

/// Repeats each head of `x`, along axis 1, until it has as many as `like`.
pub fn repeat_heads(b: &Builder, x: Value, like: Value) -> Result<Value> {
    let Some(repeats) = repeats(b, x, like)? else { return Ok(x) };
    b.gather(x, b.div(count_up_to(b, b.size_of_axis(like, 1)?)?, repeats)?, 1)
}

/// Builds the band and the masks as whole matrices.
struct Masking<'a> {
    b: &'a Builder,
    settings: &'a Attention,
    extras: &'a Extras,
    query_count: Value,
    key_count: Value,
}

impl<'a> Masking<'a> {
    fn new(
        b: &'a Builder,
        settings: &'a Attention,
        extras: &'a Extras,
        [queries, keys]: [Value; 2],
    ) -> Result<Self> {
        let (query_count, key_count) = (b.size_of_axis(queries, 2)?, b.size_of_axis(keys, 2)?);
        Ok(Self { b, settings, extras, query_count, key_count })
    }

    fn apply(&self, mut scores: Value) -> Result<Value> {
        let Self { b, settings, extras, .. } = *self;
        let (keys, mut masks) = (count_up_to(b, self.key_count)?, Vec::new());
        let mut present = Vec::new();
        if let Some(lengths) = find(extras, Extra::Lengths) {
            present.push(b.binary(Compare::Less, keys, b.reshape(lengths, &[-1, 1, 1, 1])?)?);
        }
        for &(extra, mut mask) in extras.iter().filter(|(extra, _)| extra.is_mask()) {
            if settings.has_short_masks {
                present.push(b.binary(Compare::Less, keys, b.size_of_axis(mask, -1)?)?);
                mask = self.widen(mask)?;
            }
            masks.push((extra, mask));
        }

        let mut visible = self.in_band(keys)?;
        if settings.hidden == Hidden::Dropped {
            present.append(&mut visible);
        }
        for &(extra, mask) in &masks {
            match extra {
                Extra::Visible => visible.push(mask),
                Extra::Invisible => visible.push(b.unary(Unary::Not, mask)?),
                _ => {}
            }
        }
        if let Some(visible) = all(b, &visible)? {
            scores = match settings.hidden {
                Hidden::Dropped => b.select(visible, scores, f64::NEG_INFINITY)?,
                Hidden::Replaced(by) => b.select(visible, scores, by)?,
                Hidden::Lowered(by) => b.select(visible, scores, b.add(scores, by)?)?,
            };
        }
        for &(extra, mask) in &masks {
            if matches!(extra, Extra::Bias | Extra::HidingBias) {
                scores = b.add(scores, mask)?;
            }
            if extra == Extra::HidingBias {
                present.push(b.binary(Compare::NotEqual, mask, f64::NEG_INFINITY)?);
            }
        }
        // Selecting, unlike adding, also hides a score that is NaN.
        all(b, &present)?.map_or(Ok(scores), |it| b.select(it, scores, f64::NEG_INFINITY))
    }

    /// A condition for each side on which the band ends.
    fn in_band(&self, keys: Value) -> Result<Vec<Value>> {
        let (b, Band { before, after }) = (self.b, self.settings.band);
        let mut positions = b.unsqueeze(count_up_to(b, self.query_count)?, &[1])?;
        if let Some(starts) = find(self.extras, Extra::Starts) {
            positions = b.add(positions, b.reshape(starts, &[-1, 1, 1, 1])?)?;
        }
        let side = |most: usize, later, earlier| {
            let most = i64::try_from(most).unwrap_or(i64::MAX);
            b.binary(Compare::LessOrEqual, b.sub(later, earlier)?, most)
        };
        let sides =
            [before.map(|it| side(it, positions, keys)), after.map(|it| side(it, keys, positions))];
        sides.into_iter().flatten().collect()
    }

    /// Pads a short mask to the number of keys.
    fn widen(&self, mask: Value) -> Result<Value> {
        let b = self.b;
        let missing = b.max(b.sub(self.key_count, b.size_of_axis(mask, -1)?)?, 0)?;
        let pads = b.concat(&[b.ints(&vec![0; (2 * b.rank(mask)?).max(1) - 1]), missing], 0)?;
        b.apply(Pad::Constant, &[mask, pads, zero_like(b, mask)?])
    }
}

fn all(b: &Builder, conditions: &[Value]) -> Result<Option<Value>> {
    let Some((&first, rest)) = conditions.split_first() else { return Ok(None) };
    rest.iter().try_fold(first, |all, &next| b.binary(Binary::And, all, next)).map(Some)
}

/// The softmax of the scores and the sinks, without the sinks' share.
fn weights(b: &Builder, mut scores: Value, sinks: Option<Value>, blind: Blind) -> Result<Value> {
    if let Some(sinks) = sinks {
        let rows = b.apply(ShapeOf { start: 0, end: 3 }, &[scores])?;
        let column =
            b.expand(b.reshape(sinks, &[-1, 1, 1])?, b.concat(&[rows, b.ints(&[1])], 0)?)?;
        scores = b.concat(&[scores, column], 3)?;
    }
    let weights = b.apply(Softmax { axis: -1, log: false }, &[scores])?;
    let weights = match blind {
        Blind::Nan => weights,
        Blind::Zero => {
            let best = b.reduce(Reduction::Max, scores, &[-1], true)?;
            b.select(b.binary(Compare::NotEqual, best, f64::NEG_INFINITY)?, weights, 0)?
        }
        Blind::ZeroIfNan => {
            b.select(b.apply(Classify::IsNan, &[weights])?, zero_like(b, weights)?, weights)?
        }
    };
    if sinks.is_some() { b.slice(weights, 3, 0, -1) } else { Ok(weights) }
}
