//! Runs the model's subgraphs, and hands their caches from one token to the next.

use tenrun_graph::Extent;

use super::*;
use crate::attribute::Subgraph;
use crate::file::proto::ValueInfo;

/// What is chosen from one turn's logits.
pub struct Choice {
    /// The rows' tokens, with the new one.
    pub tokens: Value,
    /// The row that each one continues, if not itself.
    pub parents: Option<Value>,
    /// Flags, of which all are set when nothing is left to write.
    pub is_done: Value,
    /// What the next choice needs to know.
    pub state: Vec<Value>,
}

/// The lengths and the beams that a node asks for.
#[derive(Clone, Copy)]
pub struct Extents {
    /// `int32[batch, length]`, which each result starts with.
    pub prompt: Value,
    pub max_length: Value,
    pub beams: Option<Value>,
}

impl Extents {
    /// `x`, with each item along `axis` once for each of its beams.
    pub fn for_each_beam(&self, node: &Node, x: Value, axis: i64) -> Result<Value> {
        let Some(beams) = self.beams else { return Ok(x) };
        let rows = node.count_to(node.mul(node.size_of_axis(self.prompt, 0)?, beams)?)?;
        node.gather(x, node.div(rows, beams)?, axis)
    }
}

/// What a decoder takes beside its tokens and its own cache.
enum Feeds {
    /// As GPT-2. Both are `[rows, max_length]`, and each turn takes its part.
    Causal { positions: Value, mask: Value },
    /// As T5 and Whisper: the encoder's inputs and results, which come before and after the cache.
    Encoded { before: Vec<Value>, after: Vec<Value> },
}

impl Feeds {
    /// The rank of a cache, and the axis of its rows.
    fn cache_layout(&self) -> (usize, i64) {
        if matches!(self, Self::Causal { .. }) { (5, 1) } else { (4, 0) }
    }
}

pub struct Decoder<'a> {
    node: &'a Node<'a>,
    graph: Subgraph<'a>,
    feeds: Feeds,
    /// The first logits, if another subgraph has read the prompt.
    logits: Option<Value>,
    cache: Vec<Value>,
    pub extents: Extents,
    pub vocabulary: usize,
}

/// The size that a port declares for an axis. ONNX Runtime goes by these too.
fn declared_size(port: Option<&ValueInfo>, axis: usize) -> Option<usize> {
    port?.declared.extents()?.get(axis).and_then(Extent::fixed)
}

fn decoder_graph<'a>(node: &Node<'a>) -> Result<Subgraph<'a>> {
    let decoder: Subgraph = node.require("decoder")?;
    if decoder.graph.input.iter().any(|input| input.name == "past_sequence_length") {
        return Err(unsupported!(
            "the decoder's input \"past_sequence_length\" is not supported; export the model for \
             the CPU, without past_present_share_buffer"
        ));
    }
    Ok(decoder)
}

/// A cache without tokens, for each of the decoder's outputs after the logits.
fn empty_caches(node: &Node, decoder: Subgraph, leading: &[Value]) -> Result<Vec<Value>> {
    let empty = |port: &ValueInfo| {
        let [Some(heads), Some(width)] =
            [0, 2].map(|at| declared_size(Some(port), leading.len() + at))
        else {
            return Err(invalid!("{:?} must declare its heads and their size", port.name));
        };
        let shape = [leading, &[node.ints(&[heads as i64, 0, width as i64])]].concat();
        node.filled(port.declared.fact()?.dtype, 0, node.concat(&shape, 0)?)
    };
    decoder.graph.output.iter().skip(1).map(empty).collect()
}

/// `x`, which is then known to have this rank, as the rules of a subgraph may need.
fn ranked(node: &Node, x: Value, rank: usize) -> Result<Value> {
    if node.fact(x).rank() == Some(rank) { Ok(x) } else { node.reshape(x, &vec![0; rank]) }
}

fn logits_and_cache(outputs: Vec<Value>, caches: usize) -> Result<(Value, Vec<Value>)> {
    let count = outputs.len();
    ensure!(count == 1 + caches, "a decoder gives {count} outputs, not logits and {caches} caches");
    Ok((outputs[0], outputs[1..].to_vec()))
}

/// The `int32` mask that is given, or else the one that `usual` makes.
fn mask_or(node: &Node, given: Option<Value>, ids: Value, usual: Value) -> Result<Value> {
    let message = "attention_mask must have the shape of input_ids";
    let mask = given.map(|mask| of_shape(node, mask, &[node.shape_of(ids)?], message));
    node.cast(mask.unwrap_or(Ok(usual))?, DType::I32)
}

fn is_word(node: &Node, ids: Value) -> Result<Value> {
    node.cast(node.binary(Compare::NotEqual, ids, token(node, "pad_token_id")?)?, DType::I32)
}

impl<'a> Decoder<'a> {
    /// A model that continues its prompt, as GPT-2 does.
    pub fn causal(node: &'a Node<'a>, extents: Extents, mask: Option<Value>) -> Result<Self> {
        let (graph, Extents { prompt, max_length, .. }) = (decoder_graph(node)?, extents);
        node.ignore(&["decoder_start_token_id"]);
        let words = is_word(node, prompt)?;
        let mask = padded(node, mask_or(node, mask, prompt, words)?, 1, max_length)?;
        // Padding has position 0, and is not counted.
        let words = padded(node, words, 1, max_length)?;
        let positions = node.mul(running_sum(node, words, true)?, words)?;
        let batch = node.size_of_axis(prompt, 0)?;
        let (mut logits, mut cache) = (None, empty_caches(node, graph, &[node.ints(&[2]), batch])?);
        if let Some(first) = node.get::<Subgraph>("init_decoder")? {
            let length = node.size_of_axis(prompt, 1)?;
            let part = |x| node.slice_between(x, &[1], node.ints(&[0]), length);
            let inputs = [&[prompt, part(positions)?, part(mask)?], &cache[..]].concat();
            let decoded = logits_and_cache(node.call(first, &inputs)?, cache.len())?;
            (logits, cache) = (Some(decoded.0), decoded.1);
        }
        let [positions, mask] = [positions, mask].map(|x| extents.for_each_beam(node, x, 0));
        let feeds = Feeds::Causal { positions: positions?, mask: mask? };
        Self::new(node, extents, feeds, logits, &cache)
    }

    /// A model whose encoder reads tokens, as T5's does.
    pub fn after_text(node: &'a Node<'a>, extents: Extents, mask: Option<Value>) -> Result<Self> {
        let ids = ranked(node, node.input(0)?, 2)?;
        // Only padding on the left is hidden, since the token that ends a text may be the same.
        let usual = node.min(running_sum(node, is_word(node, ids)?, false)?, 1)?;
        Self::after_encoder(node, extents, &[ids, mask_or(node, mask, ids, usual)?])
    }

    /// A model whose encoder takes `sources`. It gives the cache of the cross-attention, and may
    /// first decode the prompt, to give logits, its hidden states and the decoder's own cache.
    pub fn after_encoder(node: &'a Node<'a>, extents: Extents, sources: &[Value]) -> Result<Self> {
        let (graph, encoder) = (decoder_graph(node)?, node.require::<Subgraph>("encoder")?);
        let caches = graph.graph.output.len().saturating_sub(1);
        let decodes = encoder.graph.output.first().is_some_and(|it| it.name == "logits");
        let prompt = decodes.then_some(extents.prompt);
        let outputs = node.call(encoder, &[sources, prompt.as_slice()].concat())?;
        let (count, wanted) = (outputs.len(), if decodes { 2 + 2 * caches } else { caches });
        ensure!(count == wanted, "the encoder must have {wanted} outputs, not {count}");
        let (first, cross) = outputs.split_at(count - caches);
        let cache = match decodes {
            true => first[2..].to_vec(),
            false => empty_caches(node, graph, &[node.size_of_axis(extents.prompt, 0)?])?,
        };
        let source = |input: &ValueInfo| {
            let found = match input.name.as_str() {
                "encoder_input_ids" => sources.first().copied(),
                "encoder_attention_mask" => sources.get(1).copied(),
                "encoder_hidden_states" => first.get(1).map(|&x| ranked(node, x, 3)).transpose()?,
                _ => None,
            };
            let unknown = || unsupported!("the decoder's input {:?} is not supported", input.name);
            extents.for_each_beam(node, found.ok_or_else(unknown)?, 0)
        };
        let inputs = graph.graph.input.iter().skip(1);
        let before = inputs.take_while(|it| it.name.starts_with("encoder_")).map(source);
        let after = cross.iter().map(|&x| extents.for_each_beam(node, ranked(node, x, 4)?, 0));
        let (before, after) = (before.collect::<Result<_>>()?, after.collect::<Result<_>>()?);
        Self::new(node, extents, Feeds::Encoded { before, after }, first.first().copied(), &cache)
    }

    /// `logits` and `cache` have one row for each item of the batch.
    fn new(
        node: &'a Node<'a>,
        extents: Extents,
        feeds: Feeds,
        logits: Option<Value>,
        cache: &[Value],
    ) -> Result<Self> {
        let graph = decoder_graph(node)?;
        let width = declared_size(graph.graph.output.first(), 2).filter(|&size| size > 0);
        let width = width.ok_or_else(|| invalid!("the logits must declare their last size"))?;
        let vocabulary = match node.get_or("vocab_size", 0i64)? {
            -1 | 0 => width,
            _ => node.require("vocab_size")?,
        };
        ensure!(vocabulary <= width, "vocab_size is {vocabulary}, but there are {width} logits");
        let (rank, axis) = feeds.cache_layout();
        let cache =
            cache.iter().map(|&x| extents.for_each_beam(node, ranked(node, x, rank)?, axis));
        let cache = cache.collect::<Result<_>>()?;
        Ok(Self { node, graph, feeds, logits, cache, extents, vocabulary })
    }

    /// The logits and the next cache.
    fn decode(&self, tokens: Value, cache: &[Value]) -> Result<(Value, Vec<Value>)> {
        let node = self.node;
        let inputs = match &self.feeds {
            &Feeds::Causal { positions, mask } => {
                let length = node.size_of_axis(tokens, 1)?;
                let prompt_length = node.size_of_axis(self.extents.prompt, 1)?;
                let is_later = node.binary(Compare::Greater, length, prompt_length)?;
                let seen = node.select(is_later, node.sub(length, 1)?, 0)?;
                let from = |x, start| node.slice_between(x, &[1], start, length);
                let mask = from(mask, node.ints(&[0]))?;
                [&[from(tokens, seen)?, from(positions, seen)?, mask], cache].concat()
            }
            Feeds::Encoded { before, after } => {
                // BART's decoder leaves the length open, and takes all tokens so far.
                let ids = match declared_size(self.graph.graph.input.first(), 1) {
                    Some(1) => node.reshape(node.slice(tokens, 1, -1, i64::MAX)?, &[0, 1])?,
                    _ => tokens,
                };
                [&[ids], &before[..], cache, after].concat()
            }
        };
        logits_and_cache(node.call(self.graph, &inputs)?, cache.len())
    }

    /// The last token's logits, as `float32[rows, vocabulary]`.
    fn last_logits(&self, logits: Value) -> Result<Value> {
        let (node, size) = (self.node, self.vocabulary as i64);
        let mut last = node.gather(logits, node.scalar(DType::I64, -1)?, 1)?;
        // An exporter may pad the logits to a round size.
        if declared_size(self.graph.graph.output.first(), 2) != Some(self.vocabulary) {
            last = node.slice(last, 1, 0, size)?;
        }
        node.cast(node.reshape(last, &[0, size])?, DType::F32)
    }

    /// Whether to go on after a choice, and what the loop carries: tokens, cache and state.
    fn carry(&self, choice: Choice, cache: &[Value]) -> Result<(Value, Vec<Value>)> {
        let (node, (rank, axis)) = (self.node, self.feeds.cache_layout());
        let mut cache = cache.iter().map(|&x| ranked(node, x, rank)).collect::<Result<Vec<_>>>()?;
        if let Some((parents, beams)) = choice.parents.zip(self.extents.beams) {
            cache = node.conditional(node.binary(Compare::Equal, beams, 1)?, |is_alone| {
                let follow = |&x| if is_alone { Ok(x) } else { node.gather(x, parents, axis) };
                cache.iter().map(follow).collect()
            })?;
        }
        let is_done = node.reduce(Reduction::Min, node.flat(choice.is_done)?, &[0], true)?;
        let length = node.size_of_axis(choice.tokens, 1)?;
        let has_room = node.binary(Compare::Less, length, self.extents.max_length)?;
        let goes_on = node.binary(Binary::And, has_room, node.unary(Unary::Not, is_done)?)?;
        Ok((goes_on, [vec![choice.tokens], cache, choice.state].concat()))
    }

    /// Decodes until all rows are done or full, and gives their tokens and the last state.
    ///
    /// `choose` gets the next token's logits, the tokens so far, and the state.
    pub fn generate(
        &self,
        state: &[Value],
        choose: impl Fn(Value, Value, &[Value]) -> Result<Choice>,
    ) -> Result<(Value, Vec<Value>)> {
        let node = self.node;
        let tokens = self.extents.for_each_beam(node, self.extents.prompt, 0)?;
        let (goes_on, initial) = match self.logits {
            Some(logits) => {
                let logits = self.extents.for_each_beam(node, self.last_logits(logits)?, 0)?;
                self.carry(choose(logits, tokens, state)?, &self.cache)?
            }
            None => (node.scalar(DType::Bool, 1)?, [&[tokens], &self.cache[..], state].concat()),
        };
        let last = node.repeat_while(goes_on, &initial, |carried| {
            let (tokens, (cache, state)) = (carried[0], carried[1..].split_at(self.cache.len()));
            let (logits, cache) = self.decode(tokens, cache)?;
            self.carry(choose(self.last_logits(logits)?, tokens, state)?, &cache)
        })?;
        Ok((last[0], last[1 + self.cache.len()..].to_vec()))
    }
}
