//! What changes the next tokens' scores before one is chosen.

use super::decoder::Decoder;
use super::*;

/// As in ONNX Runtime. It is finite, so that a row whose tokens are all forbidden can go on.
const FORBIDDEN: f32 = f32::MIN;

pub struct Penalties {
    repetition: Option<Value>,
    ngram_size: usize,
    /// Flags for the vocabulary.
    allowed: Option<Value>,
    /// Flags for each row, which hold for the first new token.
    allowed_first: Option<Value>,
    prompt_length: Value,
    min_length: Option<Value>,
    /// Flags for the vocabulary, all set but that of the token that ends a text.
    continues: Value,
}

impl Penalties {
    /// The inputs from `first` on are `repetition_penalty`, `vocab_mask` and `prefix_vocab_mask`.
    pub fn of(node: &Node, decoder: &Decoder, first: usize) -> Result<Self> {
        let (extents, vocabulary) = (decoder.extents, node.ints(&[decoder.vocabulary as i64]));
        let flags = |position: usize, sizes: &[Value], message| {
            let read = |x| node.binary(Compare::NotEqual, of_shape(node, x, sizes, message)?, 0);
            node.optional(position).map(read).transpose()
        };
        let allowed_first = flags(
            first + 2,
            &[node.size_of_axis(extents.prompt, 0)?, vocabulary],
            "prefix_vocab_mask must have the shape [batch, vocabulary]",
        )?;
        let positive = |penalty| {
            let check = Require("repetition_penalty must be positive");
            node.apply(check, &[penalty, node.binary(Compare::Greater, penalty, 0)?])
        };
        let end = token(node, "eos_token_id")?;
        Ok(Self {
            repetition: number(node, first, DType::F32)?.map(positive).transpose()?,
            ngram_size: node.get_or("no_repeat_ngram_size", 0)?,
            allowed: flags(
                first + 1,
                &[vocabulary],
                "vocab_mask must have the shape [vocabulary]",
            )?,
            allowed_first: allowed_first.map(|x| extents.for_each_beam(node, x, 0)).transpose()?,
            prompt_length: node.size_of_axis(extents.prompt, 1)?,
            min_length: number(node, 2, DType::I64)?,
            continues: node.binary(Compare::NotEqual, node.count_to(vocabulary)?, end)?,
        })
    }

    pub fn apply(&self, node: &Node, mut scores: Value, tokens: Value) -> Result<Value> {
        let length = node.size_of_axis(tokens, 1)?;
        let keeping = |flags, scores| node.select(flags, scores, FORBIDDEN);
        if let Some(penalty) = self.repetition {
            let applies = node.binary(Compare::NotEqual, penalty, 1)?;
            scores = change_if(node, applies, scores, |it| discourage(node, it, tokens, penalty))?;
        }
        if self.ngram_size > 0 {
            let rule = ForbidRepeats { size: self.ngram_size, score: FORBIDDEN };
            scores = node.apply(rule, &[scores, tokens])?;
        }
        if let Some(allowed) = self.allowed {
            scores = keeping(allowed, scores)?;
        }
        if let Some(allowed) = self.allowed_first {
            let is_first = node.binary(Compare::Equal, length, self.prompt_length)?;
            scores = change_if(node, is_first, scores, |it| keeping(allowed, it))?;
        }
        if let Some(min_length) = self.min_length {
            let is_short = node.binary(Compare::Less, length, min_length)?;
            scores = change_if(node, is_short, scores, |it| keeping(self.continues, it))?;
        }
        Ok(scores)
    }
}

pub fn change_if(
    node: &Node,
    condition: Value,
    scores: Value,
    change: impl Fn(Value) -> Result<Value>,
) -> Result<Value> {
    node.either(condition, |holds| if holds { change(scores) } else { Ok(scores) })
}

/// Lowers the score of each token that its row already has, once however often it has it.
fn discourage(node: &Node, scores: Value, tokens: Value, penalty: Value) -> Result<Value> {
    let old = node.apply(GatherElements { axis: 1 }, &[scores, tokens])?;
    let is_negative = node.binary(Compare::Less, old, 0)?;
    let new = node.select(is_negative, node.mul(old, penalty)?, node.div(old, penalty)?)?;
    node.apply(ScatterElements { axis: 1, reduction: None }, &[scores, tokens, new])
}

/// Divides by a temperature. One that is not positive stands for none.
pub fn tempered(node: &Node, scores: Value, temperature: Value) -> Result<Value> {
    let is_set = node.binary(Compare::Greater, temperature, 0)?;
    node.div(scores, node.select(is_set, temperature, 1)?)
}
