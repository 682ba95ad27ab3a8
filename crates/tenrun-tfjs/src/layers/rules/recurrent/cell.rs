//! One cell's run over a sequence.

use super::super::activation::{Activation, ActivationOption};
use super::super::{convolution, wrappers};
use super::*;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    Gru,
    Lstm,
    ConvLstm,
}

#[derive(Clone, Copy)]
pub(super) struct Run {
    /// `[batch, time, ..]`
    pub x: Value,
    pub mask: Option<Value>,
    pub reverse: bool,
    pub masked_output: MaskedOutput,
}

pub(super) struct Steps {
    /// Each output lies at its input's time, whichever way the steps went.
    pub sequence: Value,
    pub states: Vec<Value>,
}

/// A cell's weights, in Keras's layout, and its options.
pub(super) struct Parameters<'a> {
    pub kind: Kind,
    pub kernel: Value,
    pub recurrent_kernel: Value,
    pub bias: Option<Value>,
    pub recurrent_bias: Option<Value>,
    pub activation: ActivationOption<'a>,
    pub gate: ActivationOption<'a>,
    pub resets_after: bool,
}

impl Kind {
    pub fn of(cell: &Layer) -> Result<Self> {
        match cell.config.class.trim_end_matches("Cell") {
            "SimpleRNN" => Ok(Self::Plain),
            "GRU" => Ok(Self::Gru),
            "LSTM" => Ok(Self::Lstm),
            "ConvLSTM2D" => Ok(Self::ConvLstm),
            _ => Err(unsupported!("a {:?} cannot serve as a recurrent cell", cell.config.class)),
        }
    }

    pub fn states(self) -> usize {
        if matches!(self, Self::Lstm | Self::ConvLstm) { 2 } else { 1 }
    }

    /// Runs from the `given` states, or else from those of the last run, or from zeros.
    pub fn run(self, cell: &Layer, run: Run, given: &[Value], is_stateful: bool) -> Result<Steps> {
        let parameters = Parameters::read(cell, self)?;
        let start = |state_shape: Value| {
            let zeros = cell.expand(cell.scalar(DType::F32, 0)?, state_shape)?;
            let state = |position| match given.get(position) {
                Some(&state) => Ok(state),
                None if is_stateful => {
                    let variable =
                        ReadVariable { state: cell.state(position), fact: cell.fact(zeros) };
                    cell.apply(variable, &[zeros])
                }
                None => Ok(zeros),
            };
            (0..self.states()).map(state).collect::<Result<Vec<_>>>()
        };
        let weights_taken = cell.weights_taken();
        let steps = match self {
            Self::ConvLstm => parameters.run_on_images(cell, run, start)?,
            _ => parameters.run_on_vectors(cell, run, start)?,
        };
        // A step is built several times, and each would take other weights.
        if cell.weights_taken() != weights_taken {
            return Err(unsupported!("the activation of a recurrent layer cannot have weights"));
        }
        for (position, &state) in steps.states.iter().enumerate().filter(|_| is_stateful) {
            cell.apply_many(AssignVariable { state: cell.state(position) }, &[state])?;
        }
        Ok(steps)
    }
}

impl<'a> Parameters<'a> {
    fn read(cell: &Layer<'a>, kind: Kind) -> Result<Self> {
        let (kernel, recurrent_kernel) = (cell.weight("kernel")?, cell.weight("recurrent_kernel")?);
        let resets_after = kind == Kind::Gru && cell.config.flag("reset_after")?;
        let (bias, recurrent_bias) = match cell.weight_if("use_bias", "bias")? {
            Some(both) if resets_after => {
                let rows = unstack(cell, both, 0, 2)?;
                (Some(rows[0]), Some(rows[1]))
            }
            bias => (bias, None),
        };
        let activation = ActivationOption::of(cell, "activation", "tanh")?;
        let gate = ActivationOption::of(cell, "recurrent_activation", "hard_sigmoid")?;
        Ok(Self {
            kind,
            kernel,
            recurrent_kernel,
            bias,
            recurrent_bias,
            activation,
            gate,
            resets_after,
        })
    }

    fn run_on_vectors(
        &self,
        cell: &Layer,
        run: Run,
        start: impl Fn(Value) -> Result<Vec<Value>>,
    ) -> Result<Steps> {
        let sizes = [cell.size_of_axis(run.x, 0)?, cell.size_of_axis(self.recurrent_kernel, 0)?];
        let states = start(cell.concat(&sizes, 0)?)?;
        let Some(fused) = self.fused_cell() else {
            let x = self.add_bias(cell, cell.matmul(run.x, self.kernel)?)?;
            return stepwise::run(cell, self, Run { x, ..run }, &states);
        };
        let transposed = |kernel| cell.transpose(kernel, &[1, 0]);
        let inputs = RecurrentInputs {
            batch_first: true,
            input_bias: self.bias,
            recurrent_bias: self.recurrent_bias,
            initial_output: states.first().copied(),
            initial_memory: states.get(1).copied(),
            mask: run.mask,
            ..RecurrentInputs::new(
                run.x,
                transposed(self.kernel)?,
                transposed(self.recurrent_kernel)?,
            )
        };
        let Run { reverse, masked_output, .. } = run;
        let outputs =
            recurrent(cell, Recurrent { reverse, masked_output, ..Recurrent::new(fused) }, inputs)?;
        let states = [outputs.output].into_iter().chain(outputs.memory).collect();
        Ok(Steps { sequence: outputs.sequence, states })
    }

    fn run_on_images(
        &self,
        cell: &Layer,
        run: Run,
        start: impl Fn(Value) -> Result<Vec<Value>>,
    ) -> Result<Steps> {
        let channels_first = cell.config.channels_first()?;
        let x = wrappers::over_steps(cell, run.x, |images| {
            let images = if channels_first { cell.to_channels_last(images, 4)? } else { images };
            self.add_bias(
                cell,
                convolve(cell, images, self.kernel, convolution::window(cell, 2)?, 1)?,
            )
        })?;
        let mut sizes =
            vec![cell.size_of_axis(x, 0)?, cell.apply(ShapeOf { start: 2, end: 4 }, &[x])?];
        sizes.insert(
            if channels_first { 1 } else { 2 },
            cell.size_of_axis(self.recurrent_kernel, 2)?,
        );
        let states = start(cell.concat(&sizes, 0)?)?;
        if !channels_first {
            return stepwise::run(cell, self, Run { x, ..run }, &states);
        }
        let each = |states: Vec<Value>, order: [usize; 4]| {
            states
                .into_iter()
                .map(|state| cell.transpose(state, &order))
                .collect::<Result<Vec<_>>>()
        };
        let steps = stepwise::run(cell, self, Run { x, ..run }, &each(states, [0, 2, 3, 1])?)?;
        let sequence = cell.transpose(steps.sequence, &[0, 1, 4, 2, 3])?;
        Ok(Steps { sequence, states: each(steps.states, [0, 3, 1, 2])? })
    }

    fn add_bias(&self, builder: &Builder, x: Value) -> Result<Value> {
        self.bias.map_or(Ok(x), |bias| builder.add(x, bias))
    }

    /// The cell as one operator, unless an activation takes several.
    fn fused_cell(&self) -> Option<Cell> {
        let fused = |option: &ActivationOption| match *option {
            ActivationOption::Named(Activation::Unary(function)) => {
                Some(GateActivation::Unary(function))
            }
            _ => None,
        };
        let (gate, candidate) = (fused(&self.gate)?, fused(&self.activation)?);
        Some(match self.kind {
            Kind::Plain => Cell::Plain(candidate),
            Kind::Gru => Cell::Gru(Gru { gate, candidate, resets_after: self.resets_after }),
            Kind::Lstm | Kind::ConvLstm => {
                Cell::Lstm(Lstm { gate, candidate, output: candidate, ..Lstm::default() })
            }
        })
    }
}
