//! Scores the next token of a sequence, and keeps the cache of the tokens before it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tenrun_graph::{Port, Signature, invalid, unsupported};
use tenrun_loader::Model;
use tenrun_runner::Runner;
use tenrun_tensor::{DType, Tensor};

use super::files::{LOGITS, Models};
use crate::Result;
use crate::inputs::{self, Call, Heads, Meaning};

/// The most tokens in one call, which bounds its memory.
const PIECE: usize = 512;
/// A token that is read alone takes about as long as so many in a prompt.
const COST_ALONE: usize = 8;

pub struct Decoder {
    plan: Arc<Plan>,
    runner: Runner,
    /// The tokens that the cache holds.
    cached: Vec<u32>,
    /// What the encoder has given.
    encoded: Vec<(Meaning, Tensor)>,
    /// The time inside the model, for the caller to read and reset.
    pub model_time: Duration,
}

struct Plan {
    form: Form,
    inputs: Vec<(Port, Meaning)>,
    first: Option<(Model, Vec<(Port, Meaning)>)>,
    parts: Vec<Part>,
    /// A cache is of use only on the side of this length that it was made on.
    short_context: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Every call reads the whole sequence.
    WithoutCache,
    /// A call reads any number of tokens after the cache.
    AnyLength,
    /// The first call reads a whole prompt, and the others one token. Merged and split decoders were
    /// traced so, and would let several tokens see each other's future.
    OneAtATime,
}

/// A part of the cache.
struct Part {
    input: String,
    output: String,
    /// Whether it holds the encoder's keys or values, which only the first call gives.
    is_of_encoder: bool,
    empty: Tensor,
}

impl Decoder {
    pub fn new(models: &Models, heads: Heads, short_context: Option<usize>) -> Result<Self> {
        let signature = models.decoder.default_signature()?;
        let inputs = inputs::recognize(signature)?;
        let past = inputs.iter().filter(|(_, meaning)| *meaning == Meaning::Past);
        let parts = past.map(|(port, _)| Part::new(port, heads)).collect::<Result<Vec<_>>>()?;
        let has = |wanted| inputs.iter().any(|(_, meaning)| *meaning == wanted);
        if !has(Meaning::Tokens) {
            return Err(invalid!("the decoder has no input called input_ids").into());
        }
        let form =
            match models.first.is_some() || has(Meaning::HasCache) || takes_one_token(signature) {
                _ if parts.is_empty() => Form::WithoutCache,
                true => Form::OneAtATime,
                false => Form::AnyLength,
            };
        let mut runner = models.decoder.runner(&signature.key)?;
        for part in &parts {
            runner.set_input(&part.input, part.empty.clone())?;
            if !part.is_of_encoder {
                runner.carry(&part.output, &part.input)?;
            } else if models.first.is_none() {
                runner.keep_on_device(&part.output)?;
            }
        }
        let first = match &models.first {
            Some(model) => Some((model.clone(), inputs::recognize(model.default_signature()?)?)),
            None => None,
        };
        let short_context = short_context.unwrap_or(usize::MAX);
        let plan = Plan { form, inputs, first, parts, short_context }.into();
        Ok(Self {
            plan,
            runner,
            cached: Vec::new(),
            encoded: Vec::new(),
            model_time: Duration::ZERO,
        })
    }

    pub fn fork(&self) -> Self {
        let (plan, cached, encoded) =
            (self.plan.clone(), self.cached.clone(), self.encoded.clone());
        Self { plan, runner: self.runner.fork(), cached, encoded, model_time: Duration::ZERO }
    }

    /// Starts anew on what an encoder has given.
    pub fn attend_to(&mut self, states: Tensor, mask: Tensor) -> Result<()> {
        self.encoded = vec![(Meaning::Encoded, states), (Meaning::EncodedMask, mask)];
        self.forget()
    }

    /// Cuts the cache to what is of use for `tokens`, and tells how many of them it then holds.
    pub fn reuse_for(&mut self, tokens: &[u32]) -> Result<usize> {
        // The last token is always read, since its scores are not kept.
        let before_last = &tokens[..tokens.len().saturating_sub(1)];
        let kept = self.cached.iter().zip(before_last).take_while(|(old, new)| old == new).count();
        let is_dearer = self.plan.form == Form::OneAtATime
            && (tokens.len() - kept - 1) * COST_ALONE > tokens.len();
        let is_stale = self.crosses(self.cached.len(), kept) || self.crosses(kept, tokens.len());
        if kept == 0 || is_dearer || is_stale || kept < self.cached.len() && !self.cut(kept) {
            self.forget()?;
        }
        Ok(self.cached.len())
    }

    /// Fills `scores` for the token after `tokens`, which start with those of the cache.
    pub fn score(&mut self, tokens: &[u32], scores: &mut Vec<f32>) -> Result<()> {
        if self.crosses(self.cached.len(), tokens.len()) {
            self.forget()?;
        }
        let mut logits = Tensor::default();
        while let unread @ [_, ..] = &tokens[self.cached.len()..] {
            let count = match self.plan.form {
                Form::WithoutCache => return last_row(&self.read(unread)?, scores),
                Form::AnyLength if self.crosses(self.cached.len(), tokens.len()) => {
                    self.plan.short_context + 1
                }
                Form::AnyLength => unread.len().div_ceil(unread.len().div_ceil(PIECE)),
                Form::OneAtATime if self.cached.is_empty() && !self.must_start_with_one() => {
                    unread.len()
                }
                Form::OneAtATime => 1,
            };
            logits = self.read(&unread[..count])?;
            self.cached.extend(&unread[..count]);
        }
        last_row(&logits, scores)
    }

    fn crosses(&self, from: usize, to: usize) -> bool {
        (from > self.plan.short_context) != (to > self.plan.short_context)
    }

    fn must_start_with_one(&self) -> bool {
        self.plan.first.is_none() && takes_one_token(self.runner.signature())
    }

    /// Fails for a state that is no list of positions, or a window that has dropped its oldest.
    fn cut(&mut self, length: usize) -> bool {
        let is_whole = |part: &Part| {
            let axis = part.empty.shape().iter().position(|&size| size == 0);
            let held = axis
                .and_then(|axis| self.runner.input(&part.input).ok()?.shape().get(axis).copied());
            part.is_of_encoder || held == Some(self.cached.len())
        };
        let is_cut = self.plan.parts.iter().all(is_whole) && self.runner.cut(length).is_ok();
        if is_cut {
            self.cached.truncate(length);
        }
        is_cut
    }

    fn forget(&mut self) -> Result<()> {
        self.cached.clear();
        self.plan
            .parts
            .iter()
            .try_for_each(|part| self.runner.set_input(&part.input, part.empty.clone()))
    }

    /// Makes one call, and gives its logits.
    fn read(&mut self, tokens: &[u32]) -> Result<Tensor> {
        let Self { plan, runner, cached, encoded, model_time } = self;
        let call = Call::of_row(tokens, cached.len());
        if let (Some((model, inputs)), 0) = (&plan.first, call.cached) {
            let inputs = values(inputs, call, encoded)?;
            let outputs = timed(model_time, || model.run(inputs))?;
            for part in &plan.parts {
                runner.set_input(&part.input, outputs.get(&part.output)?.clone())?;
            }
            return outputs.get(LOGITS).cloned();
        }
        for (name, value) in values(&plan.inputs, call, encoded)? {
            runner.set_input(name, value)?;
        }
        timed(model_time, || runner.invoke())?;
        for part in plan.parts.iter().filter(|part| part.is_of_encoder && call.cached == 0) {
            runner.set_input(&part.input, runner.output(&part.output)?.tensor.clone())?;
        }
        Ok(runner.output(LOGITS)?.tensor.clone())
    }
}

impl Part {
    fn new(port: &Port, heads: Heads) -> Result<Self> {
        let output = match port.name.strip_prefix("past_key_values") {
            Some(rest) => format!("present{rest}"),
            None => port.name.replacen("past", "present", 1),
        };
        let empty = heads.empty_cache(port, 1)?;
        if !empty.is_empty() && (port.name.ends_with("key") || port.name.ends_with("value")) {
            return Err(unsupported!(
                "the cache {port} has a fixed length, and tenrun needs one that grows"
            )
            .into());
        }
        Ok(Self {
            input: port.name.clone(),
            output,
            is_of_encoder: port.name.contains(".encoder."),
            empty,
        })
    }
}

pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let (start, outcome) = (Instant::now(), work());
    *total += start.elapsed();
    outcome
}

fn takes_one_token(signature: &Signature) -> bool {
    let length = signature.input("input_ids").and_then(|port| port.shape.as_ref()?.get(1)?.fixed());
    length == Some(1)
}

/// All inputs but the cache.
fn values<'a>(
    inputs: &'a [(Port, Meaning)],
    call: Call,
    encoded: &[(Meaning, Tensor)],
) -> Result<Vec<(&'a str, Tensor)>> {
    let mut values = Vec::new();
    for (port, meaning) in inputs.iter().filter(|(_, meaning)| *meaning != Meaning::Past) {
        let value = match encoded.iter().find(|(own, _)| own == meaning) {
            Some((_, value)) => Some(value.cast(port.dtype)?),
            None => call.input(port, *meaning)?,
        };
        values.push((
            &*port.name,
            value.ok_or_else(|| invalid!("the input {port} needs an encoder"))?,
        ));
    }
    Ok(values)
}

fn last_row(logits: &Tensor, scores: &mut Vec<f32>) -> Result<()> {
    let (&[1, (1..), size @ (1..)], wide) = (&logits.shape()[..], logits.cast(DType::F32)?) else {
        return Err(invalid!(
            "the model gives logits of shape {}, and no row for each token",
            logits.shape()
        )
        .into());
    };
    wide.as_slice()?[wide.len() - size..].clone_into(scores);
    Ok(())
}
