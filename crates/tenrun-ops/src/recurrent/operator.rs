use tenrun_tensor::Interrupt;

use super::Cell;
use super::levels::RecurrentLevels;
use super::step::{State, Step};
use super::weights::{FloatMatrices, RecurrentWeights};
use crate::quantization::weights::IntegerWeights;
use crate::support::*;

/// What a sequence gives at a step that its mask skips. Its state stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskedOutput {
    /// Zeros.
    Zero,
    /// What it gave at the step before, or zeros at the first.
    Previous,
    /// The output that the state holds, which may be the initial one.
    State,
}

/// Runs a cell over time. Add it with [`compose::recurrent`](crate::compose::recurrent).
///
/// It takes `[x, mask, output, memory, bias, peepholes, normalization, projection_bias, weights,
/// projection]`, where `x` is `[time, batch, gates * units]` and an empty vector stands for an
/// absent input. It gives every step's output, the last output, and an LSTM's last memory.
///
/// An LSTM without a projection may have 8-bit weights, and then takes their scales and zero points
/// last, one for each gate value. It rounds each row of its output to 8 bits to multiply it by them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recurrent {
    /// What a step computes.
    pub cell: Cell,
    /// Whether the steps run from the last to the first. Each output stays at its input's time.
    pub reverse: bool,
    /// Bounds the magnitude of each gate before its activation.
    pub clip: Option<f32>,
    /// What a skipped step gives.
    pub masked_output: MaskedOutput,
}

/// Fails unless an input has `dims`, or is absent.
fn check_optional(fact: &Fact, role: &str, dims: &[Dim]) -> Result<()> {
    let agree =
        |own: &[Dim]| own.len() == dims.len() && own.iter().zip(dims).all(|(a, b)| a.may_equal(b));
    ensure!(
        fact.admits(&[0]) || fact.dims().is_none_or(agree),
        "{role} must have the shape {dims:?}, but is {fact}"
    );
    Ok(())
}

impl Recurrent {
    /// The position of the first of the two matrices among the inputs.
    pub const MATRICES: usize = 8;

    /// Forwards, without a clip, and with zeros at skipped steps.
    pub fn new(cell: Cell) -> Self {
        Self { cell, reverse: false, clip: None, masked_output: MaskedOutput::Zero }
    }

    /// The number of gate values, of units and of outputs.
    fn sizes(&self, weights: &Fact, projection: &Fact) -> Result<[Dim; 3]> {
        let [gates, width] = weights.dims_of_rank("the recurrent weights")?;
        let units = gates.map(|gates| gates / self.cell.gates());
        let is_projected = projection.element_count() != Dim::Known(0);
        let fits = (units * self.cell.gates()).may_equal(gates)
            && ![units, width].contains(&Dim::Known(0))
            && (is_projected || width.may_equal(units));
        ensure!(fits, "{weights} are not the recurrent weights of {} gates", self.cell.gates());
        ensure!(
            !is_projected || matches!(self.cell, Cell::Lstm(_)),
            "only an LSTM has a projection"
        );
        check_optional(projection, "the projection", &[width, units])?;
        Ok([gates, units, width])
    }

    fn check_levels(&self, weights: &Fact, projection: &Fact, encoding: &[Fact]) -> Result<()> {
        let gates = axis_size(weights, 0)?;
        let is_vector =
            |it: &Fact| it.dims().is_none_or(|dims| dims.len() == 1 && dims[0].may_equal(gates));
        let suits = matches!(self.cell, Cell::Lstm(_))
            && projection.admits(&[0])
            && projection.dtype == DType::F32
            && (weights.shape().is_none() || RecurrentLevels::PRODUCT.suits(DType::F32, weights))
            && encoding.iter().map(|it| it.dtype).eq([DType::F32, weights.dtype])
            && encoding.iter().all(is_vector);
        ensure!(suits, "this layer cannot take {weights} as levels");
        Ok(())
    }

    /// The evaluation in `f32`. It reads no input from the matrices on.
    #[doc(hidden)]
    pub fn evaluate_packed(
        &self,
        weights: &RecurrentWeights,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (time, batch, width) =
            (outputs[0].shape()[0], outputs[0].shape()[1], outputs[0].shape()[2]);
        let (x, mask) = (inputs[0].as_slice::<f32>()?, inputs[1].as_slice::<bool>()?);
        let units = inputs[0].shape()[2] / self.cell.gates();
        let (sequence, finals) = outputs.split_at_mut(1);
        let (output, memory) = finals.split_at_mut(1);
        let memory = memory.first_mut().map_or(Ok(&mut [][..]), Tensor::as_mut_slice)?;
        let state = State { output: output[0].as_mut_slice()?, memory };
        for (values, initial) in [(&mut *state.output, inputs[2]), (&mut *state.memory, inputs[3])]
        {
            values.fill(0.0);
            values
                .iter_mut()
                .zip(initial.as_slice()?)
                .for_each(|(value, initial)| *value = *initial);
        }
        let [bias, peepholes, normalization, projection_bias] =
            [4, 5, 6, 7].map(|at| inputs[at].as_slice());
        let (bias, peepholes, normalization, projection_bias) =
            (bias?, peepholes?, normalization?, projection_bias?);
        let sequence = sequence[0].as_mut_slice::<f32>()?;
        let (x_len, y_len) = (batch * units * self.cell.gates(), batch * width);
        let room = state.memory.len() + x_len + batch * units;
        context.with_scratch(
            room + weights.scratch_len(&context.cpu(), batch),
            |cpu, scratch| {
                let step = Step {
                    layer: self,
                    cpu,
                    weights,
                    units,
                    bias,
                    peepholes,
                    normalization,
                    projection_bias,
                };
                let (memory, scratch) = scratch.split_at_mut(state.memory.len());
                let mut previous = None;
                for at in (0..time).map(|turn| if self.reverse { time - 1 - turn } else { turn }) {
                    Interrupt::check()?;
                    let mut next = State { output: &mut sequence[at * y_len..][..y_len], memory };
                    step.run(&x[at * x_len..][..x_len], &state, &mut next, scratch)?;
                    for row in 0..batch {
                        let (own, cells) =
                            (row * width..(row + 1) * width, row * units..(row + 1) * units);
                        let given = at * y_len + own.start..at * y_len + own.end;
                        if mask.get(at * batch + row) == Some(&false) {
                            let previous = previous.map(|at| at * y_len + own.start);
                            self.skip(sequence, given, previous, &state.output[own]);
                            continue;
                        }
                        state.output[own].copy_from_slice(&sequence[given]);
                        if let Some(kept) = state.memory.get_mut(cells.clone()) {
                            kept.copy_from_slice(&memory[cells]);
                        }
                    }
                    previous = Some(at);
                }
                Ok(())
            },
        )?
    }

    fn skip(
        &self,
        sequence: &mut [f32],
        given: std::ops::Range<usize>,
        previous: Option<usize>,
        held: &[f32],
    ) {
        match (self.masked_output, previous) {
            (MaskedOutput::State, _) => sequence[given].copy_from_slice(held),
            (MaskedOutput::Previous, Some(start)) => {
                sequence.copy_within(start..start + held.len(), given.start)
            }
            _ => sequence[given].fill(0.0),
        }
    }
}

impl Operator for Recurrent {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [
            x,
            mask,
            output,
            memory,
            bias,
            peepholes,
            normalization,
            projection_bias,
            weights,
            projection,
        ] = inputs.leading(Self::MATRICES + 4)?;
        let dtype = check_same_type(inputs[2..Self::MATRICES].iter().chain([x, projection]))?;
        if !dtype.is_float() || dtype == DType::F64 {
            return Err(unsupported!(
                "a recurrent layer computes in float32, and cannot take {dtype}"
            ));
        }
        let [gates, units, width] = self.sizes(weights, projection)?;
        match &inputs[Self::MATRICES + 2..] {
            [] => check_same_type([x, weights]).map(drop)?,
            encoding => self.check_levels(weights, projection, encoding)?,
        }
        let [time, batch, sums] = x.dims_of_rank("the sequence")?;
        ensure!(
            sums.may_equal(gates),
            "the input gives {sums} gate values, but the recurrent weights {gates}"
        );
        ensure!(mask.dtype == DType::Bool, "the mask must be bool, but is {mask}");
        check_optional(mask, "the mask", &[time, batch])?;
        check_optional(output, "the initial output", &[batch, width])?;
        check_optional(memory, "the initial memory", &[batch, units])?;
        check_optional(bias, "the recurrent bias", &[gates])?;
        check_optional(peepholes, "the peepholes", &[units * 3])?;
        check_optional(normalization, "the gate normalization", &[2.into(), gates])?;
        check_optional(projection_bias, "the projection's bias", &[width])?;
        let mut results =
            vec![Fact::new(dtype, [time, batch, width]), Fact::new(dtype, [batch, width])];
        results
            .extend(matches!(self.cell, Cell::Lstm(_)).then(|| Fact::new(dtype, [batch, units])));
        Ok(results)
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        // The sequence has the batch second, and the last states have it first.
        let along = |input: usize, axis| {
            if inputs[input].rank() == Some(1) { Reach::Whole } else { Reach::Along(axis) }
        };
        let is_batch = axis.position == usize::from(axis.output == 0);
        is_batch.then(|| vec![Reach::Along(1), along(1, 1), along(2, 0), along(3, 0)])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if inputs[0].dtype() != DType::F32 {
            return widened(self, inputs, outputs, context);
        }
        let (matrix, projection) = (inputs[Self::MATRICES], inputs[Self::MATRICES + 1]);
        let weights = match inputs[Self::MATRICES + 2..] {
            [scales, zero_points] => {
                let (product, levels) = (&RecurrentLevels::PRODUCT, [matrix, zero_points]);
                let weights = IntegerWeights::pack(product, DType::U8, levels, context)?;
                RecurrentWeights::Levels(RecurrentLevels { weights, scales: scales.clone() })
            }
            _ => RecurrentWeights::Floats(FloatMatrices::new(
                &self.cell, matrix, projection, context,
            )?),
        };
        self.evaluate_packed(&weights, inputs, outputs, context)?;
        if let RecurrentWeights::Floats(floats) = weights {
            floats.recycle(context);
        }
        Ok(())
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        2 * inputs[0].len() as u64 * outputs[0].shape()[2] as u64
    }
}
