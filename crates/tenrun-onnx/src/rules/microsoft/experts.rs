//! Mixtures of experts: each token goes through the few two-layer networks that its router picks.
//!
//! Each expert is a branch of its own, which runs only if it has a token.

use super::blocked::unpacked;
use super::*;

pub fn rules() -> Rules {
    vec![rule("MoE", 1, of_floats), rule("QMoE", 1, of_levels)]
}

/// One layer of all the experts.
struct ExpertWeights {
    /// How the weights are quantized, if they are.
    matrix: Option<BlockedMatrix>,
    /// Each operand after the input, for each expert.
    operands: Vec<Vec<Value>>,
    biases: Option<Vec<Value>>,
}

fn of_floats(node: &Node) -> Result<Value> {
    refuse_third_layer(node, 6..8)?;
    let layer = |weights: usize| {
        let operands = [node.widen(node.input(weights)?)?];
        ExpertWeights::new(node, None, &operands, node.optional(weights + 1))
    };
    let normalizes = node.get_or("normalize_routing_weights", false)?;
    mix(node, [layer(2)?, layer(4)?], route(node, normalizes, None)?)
}

fn of_levels(node: &Node) -> Result<Value> {
    refuse_third_layer(node, (8..11).chain([13]))?;
    node.choice("quant_type", &[("int", ())])?;
    if node.get_or("weights_prepacked", 0i64)? > 0 {
        return Err(unsupported!("weights that are packed for another runtime are not supported"));
    }
    node.ignore(&["fc3_expert_weight_bits"]);
    let layers = [
        quantized_layer(node, 2, 11, "fc1_expert_weight_bits")?,
        quantized_layer(node, 5, 12, "fc2_expert_weight_bits")?,
    ];
    // Without weights of their own, the chosen experts' probabilities always add up to 1.
    let weights = node.optional(14);
    let normalizes = node.get_or("normalize_routing_weights", false)? || weights.is_none();
    mix(node, layers, route(node, normalizes, weights)?)
}

fn refuse_third_layer(node: &Node, mut at: impl Iterator<Item = usize>) -> Result<()> {
    match at.find(|&position| node.optional(position).is_some()) {
        Some(position) => Err(unsupported!("input {position}, of a third layer, is not supported")),
        None => Ok(()),
    }
}

/// The levels are the input at `first`, and the scales and the biases follow it.
fn quantized_layer(
    node: &Node,
    first: usize,
    zeros: usize,
    own_bits: &str,
) -> Result<ExpertWeights> {
    let bits = node.get_or(own_bits, node.get_or("expert_weight_bits", 4usize)?)?;
    let levels = node.input(first)?;
    let (2 | 4 | 8, Some(columns), Some(bytes @ ..0x1000_0000)) =
        (bits, node.known_size(levels, 1), node.known_size(levels, 2))
    else {
        return Err(unsupported!("the experts need 2, 4 or 8 bits, and sizes known at load"));
    };
    let (depth, block_size) = (bytes * 8 / bits, node.get_or("block_size", 0usize)?);
    let matrix = BlockedMatrix {
        depth,
        columns,
        bits,
        // One scale for a whole column is repeated for each of its blocks.
        block_len: if block_size == 0 { 1 << depth.trailing_zeros().min(7) } else { block_size },
        has_zero_points: node.optional(zeros).is_some(),
        is_signed: false,
        may_round_left: blocked::may_round_input(node)?,
    };
    let shape = node.ints(&[1, columns as i64, matrix.blocks() as i64]);
    let per_block = |table| {
        let by_column = node.reshape(table, &[0, columns as i64, -1])?;
        node.expand(node.cast(by_column, DType::F32)?, shape)
    };
    let mut operands = vec![levels, per_block(node.input(first + 1)?)?];
    if let Some(packed) = node.optional(zeros) {
        let count = if node.rank(packed)? == 2 { columns } else { matrix.blocks() };
        operands.push(per_block(node.slice(
            unpacked(node, packed, bits)?,
            -1,
            0,
            count as i64,
        )?)?);
    }
    ExpertWeights::new(node, Some(matrix), &operands, node.optional(first + 2))
}

impl ExpertWeights {
    fn new(
        node: &Node,
        matrix: Option<BlockedMatrix>,
        operands: &[Value],
        biases: Option<Value>,
    ) -> Result<Self> {
        const MOST_EXPERTS: usize = 4096;
        let Some(count @ 1..=MOST_EXPERTS) = node.known_size(node.input(2)?, 0) else {
            return Err(unsupported!("there must be 1 to {MOST_EXPERTS} experts, known at load"));
        };
        let each = |all: Value| compose::unstack(node, all, 0, count);
        Ok(Self {
            matrix,
            operands: operands.iter().copied().map(each).collect::<Result<_>>()?,
            biases: biases.map(|it| each(node.widen(it)?)).transpose()?,
        })
    }

    fn apply(&self, node: &Node, expert: usize, x: Value) -> Result<Value> {
        let inputs =
            Vec::from_iter([x].into_iter().chain(self.operands.iter().map(|it| it[expert])));
        let y = match self.matrix {
            Some(matrix) => node.apply(BlockedMatMul::new(matrix), &inputs)?,
            None => node.apply(MatMul { transpose_b: true, ..MatMul::default() }, &inputs)?,
        };
        self.biases.as_ref().map_or(Ok(y), |biases| node.add(y, biases[expert]))
    }
}

/// The experts that each token goes to, and their shares of its result, both as `[tokens, k]`.
fn route(node: &Node, normalizes: bool, weights: Option<Value>) -> Result<[Value; 2]> {
    refuse_flag(node, "use_sparse_mixer")?;
    let (scores, count) = (node.widen(node.input(1)?)?, node.ints(&[node.get_or("k", 1)?]));
    // ONNX Runtime prefers the later of two equal experts.
    let backwards = compose::reverse(node, scores, node.ints(&[1]))?;
    let best = node.apply_many(TopK { axis: 1, extreme: Extreme::Max }, &[backwards, count])?[1];
    let chosen = node.sub(node.sub(node.size_of_axis(node.input(2)?, 0)?, 1)?, best)?;
    let weights = match weights {
        Some(weights) => node.widen(weights)?,
        None => node.apply(Softmax { axis: -1, log: false }, &[scores])?,
    };
    let shares = node.apply(GatherElements { axis: 1 }, &[weights, chosen])?;
    let total = || node.reduce(Reduction::Sum, shares, &[1], true);
    Ok([chosen, if normalizes { node.div(shares, total()?)? } else { shares }])
}

fn mix(
    node: &Node,
    [first, second]: [ExpertWeights; 2],
    [chosen, shares]: [Value; 2],
) -> Result<Value> {
    let count = first.operands[0].len();
    node.widened(|x| {
        let rows =
            node.reshape_parts(x, &[node.sizes(chosen, 0, 1)?, node.size_of_axis(x, -1)?])?;
        // This refuses a router for another number of experts.
        let router = node.reshape(node.input(1)?, &[0, count as i64])?;
        let shape = node.concat(&[node.sizes(router, 0, 1)?, node.size_of_axis(x, -1)?], 0)?;
        let mut sum = node.filled(node.dtype(x), 0, shape)?;
        for expert in 0..count {
            node.count_node()?;
            let is_chosen = node.binary(Compare::Equal, chosen, expert as i64)?;
            sum =
                node.either(node.reduce(Reduction::Max, is_chosen, &[0, 1], false)?, |is_used| {
                    if !is_used {
                        return Ok(sum);
                    }
                    let places = node.apply(NonZero, &[is_chosen])?;
                    let tokens = node.slice(places, 1, 0, 1)?;
                    let pick = |all, at| node.apply(GatherNd { batch_axes: 0 }, &[all, at]);
                    let inner = activate(node, first.apply(node, expert, pick(rows, tokens)?)?)?;
                    let share = node.unsqueeze(pick(shares, places)?, &[1])?;
                    let results = node.mul(second.apply(node, expert, inner)?, share)?;
                    node.apply(
                        ScatterNd { reduction: Some(Reduction::Sum) },
                        &[sum, tokens, results],
                    )
                })?;
        }
        node.reshape_like(sum, x)
    })
}

fn activate(node: &Node, x: Value) -> Result<Value> {
    refuse_flag(node, "swiglu_limit_after_activation")?;
    let functions = [
        ("relu", Some(Unary::Relu)),
        ("gelu", Some(Unary::GeluTanh)),
        ("silu", Some(Unary::Silu)),
        ("identity", Some(Unary::Identity)),
        ("swiglu", None),
    ];
    let (alpha, beta) =
        (node.get_or("activation_alpha", 1f32)?, node.get_or("activation_beta", 0f32)?);
    let (max, fusion) =
        (node.get_or("swiglu_limit", f32::INFINITY)?, node.get_or("swiglu_fusion", 0i64)?);
    if let Some(function) = node.choice("activation_type", &functions)? {
        return node.unary(function, x);
    }
    if fusion != 1 {
        return Err(unsupported!("attribute \"swiglu_fusion\" is {fusion}, not 1"));
    }
    let pairs = compose::unstack(node, node.reshape(x, &[0, -1, 2])?, 2, 2)?;
    let (gate, linear) = (node.min(pairs[0], max)?, node.max(node.min(pairs[1], max)?, -max)?);
    let opening = node.unary(Unary::Sigmoid, node.mul(gate, alpha)?)?;
    node.mul(node.mul(gate, opening)?, node.add(linear, beta)?)
}
