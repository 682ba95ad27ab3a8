//! LSTM layers, with coupled gates, peepholes, layer normalization, clipping and projection.
//!
//! An integer layer computes each step in floats, and rounds its state as LiteRT stores it.

use super::{Walk, add_input, backward_input, is_given, merged};
use crate::rules::dense::linear;
use crate::rules::prelude::*;
use crate::schema::TensorInfo;
use crate::schema::options::Activation;

// Where a layer's tensors are, counted from its first weights. Each group has the input gate, the
// forget gate, the candidate (which has no peephole) and the output gate.
const RECURRENT_WEIGHTS: usize = 4;
const PEEPHOLES: usize = 8;
const BIASES: usize = 11;
const PROJECTION: usize = 15;

/// One direction of a layer. The numbers are positions among the node's inputs.
#[derive(Clone, Copy)]
struct LstmInputs<'a> {
    node: &'a Node<'a>,
    cell: Lstm,
    input: usize,
    weights: usize,
    /// The output state, which the cell state follows.
    state: usize,
    norms: Option<usize>,
    /// A second input, and its first weights.
    auxiliary: Option<(usize, usize)>,
}

pub fn one_step(node: &Node) -> Result<Vec<Value>> {
    let it: options::Lstm = node.options()?;
    if it.is_basic {
        return basic(node);
    }
    Ok(vec![
        LstmInputs::new(node, it.activation, [it.cell_clip, it.projection_clip])
            .lower(Walk::OneStep)?,
    ])
}

pub fn unidirectional(node: &Node) -> Result<Value> {
    let it: options::UnidirectionalSequenceLstm = node.options()?;
    let layer = LstmInputs::new(node, it.activation, [it.cell_clip, it.projection_clip]);
    layer.lower(Walk::Forwards { time_major: it.time_major })
}

pub fn bidirectional(node: &Node) -> Result<Vec<Value>> {
    const AUXILIARY: usize = 39;
    let it: options::BidirectionalSequenceLstm = node.options()?;
    let auxiliary = |first| has_group(node, first).then_some((AUXILIARY, first));
    let plain = LstmInputs::new(node, it.activation, [it.cell_clip, it.projection_clip]);
    let forward = LstmInputs { state: 35, norms: None, auxiliary: auxiliary(40), ..plain };
    let input = backward_input(node, AUXILIARY, 41);
    let backward =
        LstmInputs { input, weights: 18, state: 37, auxiliary: auxiliary(44), ..forward };
    let forward = forward.lower(Walk::Forwards { time_major: it.time_major })?;
    let backward = backward.lower(Walk::Backwards { time_major: it.time_major })?;
    merged(node, [forward, backward], it.merge_outputs)
}

/// Coupled gates leave out the first tensor of each group.
fn has_group(node: &Node, first: usize) -> bool {
    is_given(node, first + 1)
}

/// The first form of the operator: one matrix for all gates, and its inner values as outputs.
fn basic(node: &Node) -> Result<Vec<Value>> {
    let joined = node.concat(&[node.real(0)?, node.real(1)?], -1)?;
    let sums = linear(node, joined, node.weights(2, None)?, node.bias(3, [0, 2])?)?;
    let gates = node.apply_many(Split { axis: -1, parts: 4 }, &[sums])?;
    let gate = |position: usize| node.unary(Unary::Sigmoid, gates[position]);
    let added = node.mul(gate(0)?, node.unary(Unary::Tanh, gates[1])?)?;
    let cell = node.add(added, node.mul(gate(2)?, node.real(4)?)?)?;
    let hidden = node.mul(gate(3)?, node.unary(Unary::Tanh, cell)?)?;
    for (input, value) in [(1, hidden), (4, cell)] {
        if node.tensor(input)?.is_variable {
            node.store(input, value)?;
        }
    }
    Ok(vec![hidden, cell, joined, sums])
}

impl<'a> LstmInputs<'a> {
    fn new(node: &'a Node<'a>, Activation(function): Activation, clips: [f32; 2]) -> Self {
        let [memory_clip, projection_clip] = clips.map(|bound| (bound > 0.0).then_some(bound));
        let (candidate, output) = (function.into(), function.into());
        let cell = Lstm { candidate, output, memory_clip, projection_clip, ..Lstm::default() };
        let norms = has_group(node, 20).then_some(20);
        Self { node, cell, input: 0, weights: 1, state: 18, norms, auxiliary: None }
    }

    fn lower(&self, walk: Walk) -> Result<Value> {
        let coupling = (!is_given(self.node, self.weights)).then_some(Coupling::InputFromForget);
        let cell = Cell::Lstm(Lstm { coupling, grids: self.grids()?, ..self.cell });
        walk.run(self.node, cell, self.inputs()?, &[self.state, self.state + 1])
    }

    fn inputs(&self) -> Result<compose::RecurrentInputs> {
        let (node, first) = (self.node, self.weights);
        let (x, weights) = (node.real(self.input)?, self.stacked(first, 4)?);
        let mut inputs = compose::RecurrentInputs::new(x, weights, self.recurrent_weights()?);
        if let Some((x, weights)) = self.auxiliary {
            add_input(node, &mut inputs, x, self.stacked(weights, 4)?)?;
        }
        let biases = self.stacked(first + BIASES, 4)?;
        match self.norms {
            Some(norms) => {
                inputs.normalization =
                    Some(compose::stack(node, &[self.stacked(norms, 4)?, biases], 0)?)
            }
            None => inputs.input_bias = Some(biases),
        }
        if has_group(node, first + PEEPHOLES) {
            inputs.peepholes = Some(self.stacked(first + PEEPHOLES, 3)?);
        }
        let optional = |input| is_given(node, input).then(|| node.weights(input, None)).transpose();
        inputs.projection = optional(first + PROJECTION)?;
        inputs.projection_bias = inputs.projection.and(optional(first + PROJECTION + 1)?);
        Ok(inputs)
    }

    /// With coupled gates, the forget gate's tensor fills the unused place of the input gate's.
    fn group(&self, first: usize, count: usize) -> Result<Vec<Value>> {
        let least = usize::from(!is_given(self.node, self.weights));
        (0..count).map(|gate| self.node.weights(first + gate.max(least), None)).collect()
    }

    fn stacked(&self, first: usize, count: usize) -> Result<Value> {
        self.node.concat(&self.group(first, count)?, 0)
    }

    /// Vectors stand for diagonal matrices.
    fn recurrent_weights(&self) -> Result<Value> {
        let node = self.node;
        let matrix =
            |it| if node.rank(it)? == 1 { compose::diagonal_matrix(node, it) } else { Ok(it) };
        let gates = self.group(self.weights + RECURRENT_WEIGHTS, 4)?.into_iter().map(matrix);
        node.concat(&gates.collect::<Result<Vec<_>>>()?, 0)
    }

    fn grids(&self) -> Result<Option<LstmGrids>> {
        let node = self.node;
        if !node.tensor(self.input)?.dtype.is_integer() {
            return Ok(None);
        }
        let [_, _, _, _, hidden] = node.operator.intermediates[..] else {
            let count = node.operator.intermediates.len();
            return Err(unsupported!(
                "an integer LSTM must have 5 intermediate tensors, not {count}"
            ));
        };
        let (projected, memory) =
            (grid(node.tensor(self.state)?)?, grid(node.tensor(self.state + 1)?)?);
        let hidden = grid(&node.scope.subgraph.tensors[hidden])?;
        // Without a projection, LiteRT takes the integers of the one for those of the other.
        let agree = (hidden.step / projected.step - 1.0).abs() < 1e-3
            && hidden.multiples == projected.multiples;
        if !agree && !is_given(node, self.weights + PROJECTION) {
            return Err(unsupported!(
                "the hidden and the output state differ: {hidden:?}, {projected:?}"
            ));
        }
        Ok(Some(LstmGrids { memory, hidden, projected }))
    }
}

fn grid(tensor: &TensorInfo) -> Result<Grid> {
    let parameters = tensor.levels().zip(tensor.dtype.integer_range());
    let (levels, (least, greatest)) =
        parameters.ok_or_else(|| invalid!("tensor {:?} must be quantized", tensor.name))?;
    let multiples =
        [least, greatest].map(|level| (level - i128::from(levels.zero_points[0])) as f32);
    Ok(Grid { step: levels.scales[0], multiples })
}
