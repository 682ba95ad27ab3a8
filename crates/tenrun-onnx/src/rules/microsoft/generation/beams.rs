//! Beam search: each item of the batch keeps its likeliest open sequences, and its best ended ones.

use super::decoder::{Choice, Decoder, Extents};
use super::penalties::{Penalties, change_if, tempered};
use super::*;

/// What all beams but the first start with, so that they do not all choose the same token.
const HANDICAP: f32 = -1e9;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Gpt,
    T5,
    Whisper,
}

pub fn search(node: &Node) -> Result<Vec<Value>> {
    let family = match node.get_or("model_type", 0i64)? {
        0 => Family::Gpt,
        1 => Family::T5,
        2 => Family::Whisper,
        other => return Err(unsupported!("attribute \"model_type\" is {other}, not 0, 1 or 2")),
    };
    Search::new(node, family)?.run()
}

pub fn search_whisper(node: &Node) -> Result<Vec<Value>> {
    let model_type = node.get_or("model_type", 2i64)?;
    ensure!(model_type == 2, "attribute \"model_type\" is {model_type}, not 2");
    refuse_flag(node, "decoder_output_cross_qk")?;
    let for_gpus = [
        (node.optional(12).is_some(), "input cross_qk_layer_head"),
        (node.optional(13).is_some(), "input extra_decoding_ids"),
        (node.output_count() == 4, "output cross_qk"),
        (node.output_count() == 5, "output non_speech_probs"),
    ];
    if let Some((_, name)) = for_gpus.iter().find(|(is_used, _)| *is_used) {
        return Err(unsupported!("{name} is not supported; ONNX Runtime has it only on a GPU"));
    }
    node.ignore(&["no_speech_token_id"]);
    let temperature = number(node, 14, DType::F32)?;
    Search { temperature, ..Search::new(node, Family::Whisper)? }.run()
}

/// The tokens that the decoder starts from.
fn prompt(node: &Node, family: Family) -> Result<Value> {
    let given = match family {
        Family::Gpt => Some(node.input(0)?),
        Family::T5 => None,
        Family::Whisper => node.optional(10),
    };
    let batch = node.size_of_axis(node.input(0)?, 0)?;
    let Some(ids) = given else {
        let shape = node.concat(&[batch, node.ints(&[1])], 0)?;
        return node.filled(DType::I32, token(node, "decoder_start_token_id")?, shape);
    };
    let message = "the prompt must have the shape [batch, length]";
    let ids = node.reshape(ids, &[0, 0])?;
    node.cast(of_shape(node, ids, &[batch, node.size_of_axis(ids, 1)?], message)?, DType::I32)
}

/// Whisper's special tokens, if the node names its timestamps.
fn timestamp_rules(node: &Node) -> Result<Option<PairTimestamps>> {
    let id = |name: &str| node.get_or(&format!("{name}_token_id"), -1i64);
    let forbidden = [id("no_timestamps")?, id("start_of_lm")?];
    let opening = [id("decoder_start")?, id("translate")?, id("transcribe")?];
    let end = node.require("eos_token_id")?;
    let first = usize::try_from(id("beginning_timestamp")?).ok();
    Ok(first.map(|first| PairTimestamps { end, first, forbidden, opening }))
}

/// The best sequences that have ended, in order.
#[derive(Clone, Copy)]
struct Ended {
    /// `[batch, beams, length]`.
    tokens: Value,
    /// `float64[batch, beams]`. Only an empty place has minus infinity.
    scores: Value,
}

struct Search<'a> {
    node: &'a Node<'a>,
    decoder: Decoder<'a>,
    penalties: Penalties,
    temperature: Option<Value>,
    /// Whether Whisper's timestamps are asked for, and their tokens.
    timestamps: Option<(Value, Option<PairTimestamps>)>,
    batch: Value,
    beams: Value,
    length_penalty: Option<Value>,
    stops_early: bool,
    pad: i32,
}

impl<'a> Search<'a> {
    fn new(node: &'a Node<'a>, family: Family) -> Result<Self> {
        let (unused, name) = match family {
            Family::Whisper => (9, "attention_mask"),
            _ => (10, "decoder_input_ids"),
        };
        if node.optional(unused).is_some() {
            return Err(unsupported!("input {name} is not supported for this model_type"));
        }
        let prompt = prompt(node, family)?;
        let max_length = count_within(
            node,
            1,
            [node.add(node.size_of_axis(prompt, 1)?, 1)?, node.ints(&[4096])],
            "max_length must be more than the prompt's length, and at most 4096",
        )?;
        let bounds = [1, 128].map(|bound| node.ints(&[bound]));
        let beams = count_within(node, 3, bounds, "num_beams must be from 1 to 128")?;
        let extents = Extents { prompt, max_length, beams: Some(beams) };
        let decoder = match family {
            Family::Gpt => Decoder::causal(node, extents, node.optional(9))?,
            Family::T5 => Decoder::after_text(node, extents, node.optional(9))?,
            Family::Whisper => Decoder::after_encoder(node, extents, &[node.input(0)?])?,
        };
        // The other models have no logits processor to switch on.
        let (processor, mut timestamps) = (number(node, 11, DType::I64)?, None);
        if family == Family::Whisper {
            let is_on = processor.map(|it| node.binary(Compare::Equal, it, 1)).transpose()?;
            let rules = timestamp_rules(node)?;
            timestamps = is_on.map(|is_on| (is_on, rules));
        }
        Ok(Self {
            node,
            penalties: Penalties::of(node, &decoder, 6)?,
            decoder,
            temperature: None,
            timestamps,
            batch: node.size_of_axis(prompt, 0)?,
            beams,
            length_penalty: number(node, 5, DType::F32)?,
            stops_early: node.get_or("early_stopping", 0i64)? == 1,
            pad: token(node, "pad_token_id")?,
        })
    }

    /// `[batch, beams]`, and then these sizes.
    fn shape(&self, rest: &[Value]) -> Result<Value> {
        self.node.concat(&[&[self.batch, self.beams], rest].concat(), 0)
    }

    /// The first `count` along the axis of the beams.
    fn leading(&self, x: Value, count: Value) -> Result<Value> {
        self.node.slice_between(x, &[1], self.node.ints(&[0]), count)
    }

    /// The logarithm of each next token's probability, after all penalties.
    fn token_scores(&self, logits: Value, tokens: Value) -> Result<Value> {
        let node = self.node;
        let scores = node.apply(Softmax { axis: 1, log: true }, &[logits])?;
        let mut scores = self.penalties.apply(node, scores, tokens)?;
        if let Some(temperature) = self.temperature {
            scores = tempered(node, scores, temperature)?;
        }
        let Some((is_on, rules)) = self.timestamps else { return Ok(scores) };
        let Some(rules) = rules else {
            let check =
                Require("logits_processor 1 needs the attribute beginning_timestamp_token_id");
            return node.apply(check, &[scores, node.unary(Unary::Not, is_on)?]);
        };
        change_if(node, is_on, scores, |scores| node.apply(rules, &[scores, tokens]))
    }

    /// What sequences with these totals and this length would score if they ended now.
    fn final_score(&self, totals: Value, length: Value) -> Result<Value> {
        let (node, length) = (self.node, self.node.cast(length, DType::F32)?);
        let power = |penalty| node.binary(Binary::Pow, length, penalty);
        let scores = node.div(totals, self.length_penalty.map_or(Ok(length), power)?)?;
        node.max(node.cast(scores, DType::F64)?, f64::MIN)
    }

    /// Adds those of `tokens` that are `offered` and good enough. Among equals the older stays.
    fn keep_best(&self, old: Ended, tokens: Value, totals: Value, offered: Value) -> Result<Ended> {
        let node = self.node;
        let scores = self.final_score(totals, node.size_of_axis(tokens, 2)?)?;
        let scores =
            node.concat(&[old.scores, node.select(offered, scores, f64::NEG_INFINITY)?], 1)?;
        let [scores, places] = most_extreme(node, scores, Extreme::Max, self.beams)?;
        let all = node.concat(&[old.tokens, tokens], 1)?;
        Ok(Ended { tokens: node.apply(Gather { axis: 1, batch_axes: 1 }, &[all, places])?, scores })
    }

    /// Which items have enough ended sequences, and no hope of better ones among `candidates`.
    fn is_settled(&self, ended: Ended, candidates: Value, length: Value) -> Result<Value> {
        let node = self.node;
        let worst = node.slice(ended.scores, 1, -1, i64::MAX)?;
        if self.stops_early {
            return node.binary(Compare::Greater, worst, f64::NEG_INFINITY);
        }
        // ONNX Runtime steps through the candidates by half an item, so item `i` is judged by the
        // halves `i` and `i + 1`. Only for the first are those its own.
        let halves = node.reshape_parts(candidates, &[node.mul(self.batch, 2)?, self.beams])?;
        let (bests, items) = (node.slice(halves, 1, 0, 1)?, node.count_to(self.batch)?);
        let hope =
            node.max(node.gather(bests, items, 0)?, node.gather(bests, node.add(items, 1)?, 0)?)?;
        node.binary(Compare::GreaterOrEqual, worst, self.final_score(hope, length)?)
    }

    /// Chooses among the `totals` of each beam with each next token, `[batch, beams, vocabulary]`.
    fn advance(
        &self,
        totals: Value,
        tokens: Value,
        ended: Ended,
        was_done: Value,
    ) -> Result<Choice> {
        let (node, vocabulary) = (self.node, self.decoder.vocabulary as i64);
        // Each beam has one way to end, so at least half of the candidates go on.
        let (totals, count) = (node.reshape(totals, &[0, -1])?, node.mul(self.beams, 2)?);
        let [candidates, places] = most_extreme(node, totals, Extreme::Max, count)?;
        let words = node.cast(node.binary(Binary::Rem, places, vocabulary)?, DType::I32)?;
        let first_rows = node.mul(node.unsqueeze(node.count_to(self.batch)?, &[1])?, self.beams)?;
        let sources = node.add(node.div(places, vocabulary)?, first_rows)?;
        let ends = node.binary(Compare::Equal, words, token(node, "eos_token_id")?)?;

        // Only the better half may end, and the token that ends a sequence is not kept.
        let (better, is_open) =
            (|x| self.leading(x, self.beams), node.unary(Unary::Not, was_done)?);
        let offered = node.binary(Binary::And, better(ends)?, is_open)?;
        let sequences = node.gather(tokens, better(sources)?, 0)?;
        let ended = self.keep_best(ended, sequences, better(candidates)?, offered)?;
        let length = node.size_of_axis(tokens, 1)?;
        let is_done =
            node.binary(Binary::Or, was_done, self.is_settled(ended, candidates, length)?)?;

        let [_, open] = most_extreme(node, node.cast(ends, DType::I32)?, Extreme::Min, self.beams)?;
        let pick = |x, when_done: i32| {
            node.select(is_open, node.apply(GatherElements { axis: 1 }, &[x, open])?, when_done)
        };
        let (parents, next) =
            (node.flat(pick(sources, 0)?)?, node.reshape(pick(words, self.pad)?, &[-1, 1])?);
        let tokens = node.concat(&[node.gather(tokens, parents, 0)?, next], 1)?;
        let ended_tokens = padded(node, ended.tokens, self.pad, node.add(length, 1)?)?;
        let state = vec![pick(candidates, 0)?, is_done, ended_tokens, ended.scores];
        Ok(Choice { tokens, parents: Some(parents), is_done, state })
    }

    /// Each beam's total, which items are done, the two parts of [`Ended`], and, if the node has
    /// that output, a record of all candidates' totals.
    fn initial_state(&self) -> Result<Vec<Value>> {
        let (node, Extents { prompt, max_length, .. }) = (self.node, self.decoder.extents);
        let (each_beam, length) = (self.shape(&[])?, node.size_of_axis(prompt, 1)?);
        let is_first = node.binary(Compare::Equal, node.count_to(self.beams)?, 0)?;
        let mut state = vec![
            node.expand(node.select(is_first, node.scalar(DType::F32, 0)?, HANDICAP)?, each_beam)?,
            node.constant(Tensor::zeros(DType::Bool, [1, 1])?),
            node.filled(DType::I32, self.pad, self.shape(&[length])?)?,
            node.filled(DType::F64, f64::NEG_INFINITY, each_beam)?,
        ];
        if node.output_count() > 2 {
            let vocabulary = node.ints(&[self.decoder.vocabulary as i64]);
            let shape = node.concat(&[node.sub(max_length, length)?, each_beam, vocabulary], 0)?;
            state.push(node.filled(DType::F32, 0, shape)?);
        }
        Ok(state)
    }

    fn run(&self) -> Result<Vec<Value>> {
        let (node, Extents { prompt, max_length, .. }) = (self.node, self.decoder.extents);
        let message = "num_return_sequences must be from 1 to num_beams";
        let returned = count_within(node, 4, [node.ints(&[1]), self.beams], message)?;
        let by_beam = |x| node.reshape_to(x, self.shape(&[node.size_of_axis(x, 1)?])?);
        let ended = |state: &[Value]| Ended { tokens: state[2], scores: state[3] };
        let (tokens, state) =
            self.decoder.generate(&self.initial_state()?, |logits, tokens, state| {
                let scores = by_beam(self.token_scores(logits, tokens)?)?;
                let totals = node.add(scores, node.unsqueeze(state[0], &[2])?)?;
                let mut choice = self.advance(totals, tokens, ended(state), state[1])?;
                if let Some(&record) = state.get(4) {
                    let turn =
                        node.sub(node.size_of_axis(tokens, 1)?, node.size_of_axis(prompt, 1)?)?;
                    let corner = node.concat(&[turn, node.ints(&[0; 3])], 0)?;
                    choice.state.push(
                        node.apply(UpdateSlice, &[record, node.unsqueeze(totals, &[0])?, corner])?,
                    );
                }
                Ok(choice)
            })?;

        let is_open = node.unary(Unary::Not, state[1])?;
        let best = self.keep_best(ended(&state), by_beam(tokens)?, state[0], is_open)?;
        let sequences = padded(node, self.leading(best.tokens, returned)?, self.pad, max_length)?;
        let dtype = node.optional(5).map_or(DType::F32, |penalty| node.dtype(penalty));
        let scores =
            [self.leading(best.scores, returned)?].into_iter().chain(state.get(4).copied());
        [Ok(sequences)].into_iter().chain(scores.map(|it| node.cast(it, dtype))).collect()
    }
}
