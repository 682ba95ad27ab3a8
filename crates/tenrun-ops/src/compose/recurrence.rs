use super::prelude::*;

/// The tensors of one direction of a recurrent layer, with gates in the order of its [`Cell`].
///
/// `width` is the size of an output: the number of units, unless there is a projection.
#[derive(Clone, Copy, Debug)]
pub struct RecurrentInputs {
    /// `[time, batch, features]`.
    pub x: Value,
    /// Swaps the time and batch axes of `x`, of the mask and of the resulting sequence.
    pub batch_first: bool,
    /// `[gates * units, features]`.
    pub input_weights: Value,
    /// `[gates * units, width]`.
    pub recurrent_weights: Value,
    /// The scales and zero points of those, each `[gates * units]`, if they are an LSTM's 8-bit levels.
    pub recurrent_encoding: Option<[Value; 2]>,
    /// `[gates * units]`, added to the input's product.
    pub input_bias: Option<Value>,
    /// `[gates * units]`, added to the last output's product, and so reset with it in a GRU.
    pub recurrent_bias: Option<Value>,
    /// `[batch, width]`; zeros if absent.
    pub initial_output: Option<Value>,
    /// An LSTM's `[batch, units]`; zeros if absent.
    pub initial_memory: Option<Value>,
    /// `[time, batch]`: whether each step is taken.
    pub mask: Option<Value>,
    /// `[batch]`: the steps from this time on are skipped.
    pub lengths: Option<Value>,
    /// An LSTM's `[3 * units]`, for its input, forget and output gates.
    pub peepholes: Option<Value>,
    /// An LSTM's `[2, 4 * units]`: each gate is normalized, scaled by one row and shifted by the other.
    pub normalization: Option<Value>,
    /// An LSTM's `[width, units]`.
    pub projection: Option<Value>,
    /// `[width]`, added to the projection.
    pub projection_bias: Option<Value>,
}

impl RecurrentInputs {
    /// Time first, and nothing that is optional.
    pub fn new(x: Value, input_weights: Value, recurrent_weights: Value) -> Self {
        Self {
            x,
            input_weights,
            recurrent_weights,
            batch_first: false,
            recurrent_encoding: None,
            input_bias: None,
            recurrent_bias: None,
            initial_output: None,
            initial_memory: None,
            mask: None,
            lengths: None,
            peepholes: None,
            normalization: None,
            projection: None,
            projection_bias: None,
        }
    }
}

/// The results of [`recurrent`].
#[derive(Clone, Copy, Debug)]
pub struct RecurrentOutputs {
    /// `[time, batch, width]`.
    pub sequence: Value,
    /// `[batch, width]`, after the last step that was taken.
    pub output: Value,
    /// An LSTM's `[batch, units]`, likewise.
    pub memory: Option<Value>,
}

/// A recurrent layer: one product for the inputs of all steps, and then the recurrence.
pub fn recurrent(
    b: &Builder,
    layer: Recurrent,
    inputs: RecurrentInputs,
) -> Result<RecurrentOutputs> {
    let swapped = |value, order: &[usize]| {
        if inputs.batch_first { b.transpose(value, order) } else { Ok(value) }
    };
    let x = swapped(inputs.x, &[1, 0, 2])?;
    let mut mask =
        inputs.mask.map(|mask| swapped(b.cast(mask, DType::Bool)?, &[1, 0])).transpose()?;
    if let Some(lengths) = inputs.lengths {
        let times = b.unsqueeze(count_up_to(b, b.size_of_axis(x, 0)?)?, &[1])?;
        let within = b.binary(Compare::Less, times, int_vector(b, lengths)?)?;
        mask = Some(mask.map_or(Ok(within), |mask| b.binary(Binary::And, mask, within))?);
    }
    let factors = Vec::from_iter([x, inputs.input_weights].into_iter().chain(inputs.input_bias));
    let sums = b.apply(MatMul { transpose_b: true, ..MatMul::default() }, &factors)?;
    let no_mask = b.constant(Tensor::zeros(DType::Bool, [0])?);
    let absent = b.constant(Tensor::zeros(b.dtype(x), [0])?);
    let optional = [
        inputs.initial_output,
        inputs.initial_memory,
        inputs.recurrent_bias,
        inputs.peepholes,
        inputs.normalization,
        inputs.projection_bias,
        Some(inputs.recurrent_weights),
        inputs.projection,
    ];
    let mut operands = vec![sums, mask.unwrap_or(no_mask)];
    operands.extend(optional.map(|it| it.unwrap_or(absent)));
    operands.extend(inputs.recurrent_encoding.into_iter().flatten());
    let results = b.apply_many(layer, &operands)?;
    let sequence = swapped(results[0], &[1, 0, 2])?;
    Ok(RecurrentOutputs { sequence, output: results[1], memory: results.get(2).copied() })
}

/// Reorders the equal blocks of the first axis: the result's block `i` is block `order[i]`.
pub fn reorder_gates(b: &Builder, x: Value, order: &[usize]) -> Result<Value> {
    let blocks = b.apply_many(Split { axis: 0, parts: order.len() }, &[x])?;
    let blocks: Option<Vec<_>> = order.iter().map(|&at| blocks.get(at).copied()).collect();
    b.concat(&blocks.ok_or_else(|| invalid!("{order:?} is not an order of gates"))?, 0)
}
