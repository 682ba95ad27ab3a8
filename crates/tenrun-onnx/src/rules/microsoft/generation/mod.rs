//! The operators that hold a whole loop of text generation, with the model as their subgraphs.
//!
//! Each becomes a loop whose turn runs the [`decoder`], applies the [`penalties`] to its logits, and
//! chooses the next tokens. A *row* is one sequence that is being written: each item of the batch
//! has one for each beam.

mod beams;
mod decoder;
mod greedy;
mod penalties;
mod sampling;

use super::*;

pub fn rules() -> Rules {
    vec![
        many("BeamSearch", 1, beams::search),
        rule("GreedySearch", 1, greedy::search),
        rule("NGramRepeatBlock", 1, |node| {
            let [tokens, scores] = node.inputs()?;
            let size = node.require("ngram_size")?;
            node.apply(ForbidRepeats { size, score: f32::NEG_INFINITY }, &[scores, tokens])
        }),
        rule("Sampling", 1, sampling::sample),
        many("WhisperBeamSearch", 1, beams::search_whisper),
    ]
}

/// The attribute that names a token.
fn token(node: &Node, name: &str) -> Result<i32> {
    let id: usize = node.require(name)?;
    i32::try_from(id).map_err(|_| invalid!("attribute {name:?} cannot be {id}"))
}

/// An input of one number, as a vector of `dtype`.
fn number(node: &Node, position: usize, dtype: DType) -> Result<Option<Value>> {
    node.optional(position).map(|it| node.cast(node.reshape(it, &[1])?, dtype)).transpose()
}

/// `x`, with `filler` added along its last axis until that has `length`.
fn padded(node: &Node, x: Value, filler: i32, length: Value) -> Result<Value> {
    let missing = node.sub(length, node.size_of_axis(x, -1)?)?;
    let shape = node.concat(&[node.sizes(x, 0, -1)?, missing], 0)?;
    node.concat(&[x, node.filled(node.dtype(x), filler, shape)?], -1)
}

fn running_sum(node: &Node, x: Value, exclusive: bool) -> Result<Value> {
    let sum = CumulativeReduce { reduction: Reduction::Sum, exclusive, reverse: false };
    node.apply(sum, &[x, node.scalar(DType::I64, 1)?])
}

/// The `count` most extreme elements of each row, and their places. Equal ones keep their order.
fn most_extreme(node: &Node, x: Value, extreme: Extreme, count: Value) -> Result<[Value; 2]> {
    let found = node.apply_many(TopK { axis: 1, extreme }, &[x, count])?;
    Ok([found[0], found[1]])
}
