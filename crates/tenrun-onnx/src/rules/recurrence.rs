//! Recurrent layers.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        many("GRU", 1.., |node| layer(node, stored(node)?, &["Sigmoid", "Tanh"], &[0, 1, 2], gru)),
        many("LSTM", 1.., |node| lstm_layer(node, stored(node)?)),
        many("RNN", 1.., |node| {
            layer(node, stored(node)?, &["Tanh"], &[0], |_, own| Ok(Cell::Plain(own[0])))
        }),
    ]
}

/// What a layer multiplies.
#[derive(Clone, Copy)]
pub struct Weights {
    pub x: Value,
    /// For the input and for the state, each `[directions, gates * units, width]`.
    pub matrices: [Value; 2],
    /// If those are levels, the scales and zero points of each, as `[directions, gates * units]`.
    pub encodings: Option<[[Value; 2]; 2]>,
}

fn stored(node: &Node) -> Result<Weights> {
    Ok(Weights { x: node.input(0)?, matrices: [node.input(1)?, node.input(2)?], encodings: None })
}

pub fn lstm_layer(node: &Node, weights: Weights) -> Result<Vec<Value>> {
    // ONNX's gates are input, output, forget and candidate.
    layer(node, weights, &["Sigmoid", "Tanh", "Tanh"], &[0, 2, 3, 1], lstm)
}

fn gru(node: &Node, own: &[GateActivation]) -> Result<Cell> {
    let resets_after = node.get_or("linear_before_reset", false)?;
    Ok(Cell::Gru(Gru { gate: own[0], candidate: own[1], resets_after }))
}

fn lstm(node: &Node, own: &[GateActivation]) -> Result<Cell> {
    let coupling = node.get_or("input_forget", false)?.then_some(Coupling::ForgetFromInput);
    let (gate, candidate, output) = (own[0], own[1], own[2]);
    Ok(Cell::Lstm(Lstm {
        gate,
        candidate,
        output,
        coupling,
        memory_clip: None,
        projection_clip: None,
        grids: None,
    }))
}

/// The activations of all directions. Each takes the next alpha and beta, if it has a use for them.
fn activations(node: &Node, defaults: Vec<&str>) -> Result<Vec<GateActivation>> {
    let mut alphas = node.get_or::<&[f32]>("activation_alpha", &[])?.iter().copied();
    let mut betas = node.get_or::<&[f32]>("activation_beta", &[])?.iter().copied();
    let mut alpha = |default: f32| alphas.next().unwrap_or(default);
    let mut beta = |default: f32| betas.next().unwrap_or(default);
    let names = node.get::<Vec<&str>>("activations")?.unwrap_or(defaults.clone());
    ensure!(
        names.len() >= defaults.len(),
        "attribute \"activations\" needs {} entries",
        defaults.len()
    );
    let activation = |name: &&str| {
        Ok(GateActivation::Unary(match name.to_lowercase().as_str() {
            "relu" => Unary::Relu,
            "tanh" => Unary::Tanh,
            "sigmoid" => Unary::Sigmoid,
            "softplus" => Unary::Softplus,
            "elu" => Unary::Elu { alpha: alpha(1.0) },
            "leakyrelu" => Unary::LeakyRelu { alpha: alpha(0.01) },
            "hardsigmoid" => Unary::HardSigmoid { alpha: alpha(0.2), beta: beta(0.5) },
            "softsign" => return Ok(GateActivation::Softsign),
            "affine" => return Ok(GateActivation::Affine { alpha: alpha(1.0), beta: beta(0.0) }),
            "scaledtanh" => {
                return Ok(GateActivation::ScaledTanh { alpha: alpha(1.0), beta: beta(1.0) });
            }
            "thresholdedrelu" => return Ok(GateActivation::ThresholdedRelu { alpha: alpha(1.0) }),
            _ => return Err(unsupported!("attribute \"activations\" has the unknown {name:?}")),
        }))
    };
    names.iter().map(activation).collect()
}

/// The tensors of one direction, with the gates in `order`.
fn direction_inputs(
    node: &Node,
    weights: Weights,
    direction: usize,
    order: &[usize],
    batch_first: bool,
) -> Result<RecurrentInputs> {
    let own =
        |x: Value, axis: i64| node.gather(x, node.scalar(DType::I64, direction as i64)?, axis);
    let optional =
        |position: usize, axis: i64| node.optional(position).map(|x| own(x, axis)).transpose();
    let ordered = |it| reorder_gates(node, own(it, 0)?, order);
    let [input_weights, recurrent_weights] = weights.matrices.map(ordered);
    let mut inputs = RecurrentInputs::new(weights.x, input_weights?, recurrent_weights?);
    if let Some(encodings) = weights.encodings {
        let [[scales, zeros], [recurrent_scales, recurrent_zeros]] =
            encodings.map(|it| it.map(ordered));
        let by_gate = Dequantize { granularity: Granularity::along(0) };
        inputs.input_weights = node.apply(by_gate, &[inputs.input_weights, scales?, zeros?])?;
        inputs.recurrent_encoding = Some([recurrent_scales?, recurrent_zeros?]);
    }
    if let Some(biases) = optional(3, 0)? {
        let halves = node.apply_many(Split { axis: 0, parts: 2 }, &[biases])?;
        inputs.input_bias = Some(reorder_gates(node, halves[0], order)?);
        inputs.recurrent_bias = Some(reorder_gates(node, halves[1], order)?);
    }
    (inputs.batch_first, inputs.lengths) = (batch_first, node.optional(4));
    inputs.initial_output = optional(5, batch_first.into())?;
    if order.len() == 4 {
        inputs.initial_memory = optional(6, batch_first.into())?;
        inputs.peepholes =
            optional(7, 0)?.map(|it| reorder_gates(node, it, &[0, 2, 1])).transpose()?;
    }
    Ok(inputs)
}

fn layer(
    node: &Node,
    weights: Weights,
    defaults: &[&str],
    order: &[usize],
    cell: fn(&Node, &[GateActivation]) -> Result<Cell>,
) -> Result<Vec<Value>> {
    node.ignore(&["output_sequence"]);
    let directions: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let directions = node.choice("direction", &directions)?;
    let fact = node.fact(weights.matrices[1]);
    let [stored, _, units] = fact.dims_of_rank("the recurrent weights")?;
    let fits =
        stored.may_equal(directions.len()) && units.may_equal(node.get::<usize>("hidden_size")?);
    ensure!(fits, "attributes \"direction\" and \"hidden_size\" do not fit the weights {fact}");

    let (activations, batch_first) =
        (activations(node, defaults.repeat(directions.len()))?, node.get_or("layout", false)?);
    let (mut sequences, mut outputs, mut memories) = (Vec::new(), Vec::new(), Vec::new());
    for (direction, (&reverse, own)) in
        directions.iter().zip(activations.chunks(defaults.len())).enumerate()
    {
        let layer =
            Recurrent { reverse, clip: node.get("clip")?, ..Recurrent::new(cell(node, own)?) };
        let results = recurrent(
            node,
            layer,
            direction_inputs(node, weights, direction, order, batch_first)?,
        )?;
        sequences.push(results.sequence);
        outputs.push(results.output);
        memories.extend(results.memory);
    }
    let axis = i64::from(batch_first);
    let parts = [(sequences, axis + 1), (outputs, axis), (memories, axis)];
    parts.iter().filter(|(it, _)| !it.is_empty()).map(|(it, axis)| stack(node, it, *axis)).collect()
}
