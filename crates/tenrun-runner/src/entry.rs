//! A signature with its compiled routine, and the checks on what callers hand it.

use std::sync::Arc;

use tenrun_graph::{Port, Signature};
use tenrun_optimize::Outline;
use tenrun_tensor::{ErrorKind, Shape, Tensor, TensorView};

use crate::machine::Machine;
use crate::program::{Program, Routine};
use crate::{Error, Result};

pub struct Entry {
    pub signature: Arc<Signature>,
    pub routine: Routine,
    pub outline: Outline,
    /// The value of each input that callers may leave out.
    pub defaults: Vec<Option<Tensor>>,
}

impl Entry {
    pub fn input_position(&self, name: &str) -> Result<usize> {
        let position = self.signature.inputs.iter().position(|port| port.name == name);
        position.ok_or_else(|| Error::UnknownInput {
            name: name.into(),
            expected: self.signature.describe_inputs(),
        })
    }

    /// The inputs in the signature's order, checked, with defaults for those not given.
    pub fn arrange<'a>(
        &self,
        program: &Program,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
    ) -> Result<Vec<TensorView<'a>>> {
        let mut given = Vec::from_iter(self.defaults.iter().map(|_| None));
        for (name, input) in inputs {
            let (position, view): (_, TensorView) =
                (self.input_position(name.as_ref())?, input.into());
            let view = self.as_scalar(position, &view).map_or(view, TensorView::from);
            self.check_input(program, position, &view)?;
            given[position] = Some(view);
        }
        let default = |at| self.default_input(at).map(TensorView::from);
        let or_default = |(at, input): (_, Option<_>)| input.map_or_else(|| default(at), Ok);
        given.into_iter().enumerate().map(or_default).collect()
    }

    /// One element of any shape serves a scalar input. ONNX Runtime allows that, and its clients rely on it.
    #[inline]
    pub fn as_scalar(&self, position: usize, tensor: &Tensor) -> Option<Tensor> {
        let is_scalar = self.signature.inputs[position].shape.as_ref().is_some_and(Vec::is_empty);
        (is_scalar && tensor.rank() > 0).then(|| tensor.reshape(Shape::default()).ok())?
    }

    pub fn default_input(&self, position: usize) -> Result<Tensor> {
        self.defaults[position].clone().ok_or_else(|| Error::MissingInput {
            name: self.signature.inputs[position].name.clone(),
            expected: self.signature.describe_inputs(),
        })
    }

    pub fn check_shape(&self, program: &Program, position: usize, shape: &Shape) -> Result<()> {
        if program.slots[self.routine.inputs[position]].admits(shape) {
            return Ok(());
        }
        let port = &self.signature.inputs[position];
        let (name, provided) = (port.name.clone(), shape.clone());
        Err(Error::InputShape { name, provided, declared: port.to_string() })
    }

    pub fn check_input(&self, program: &Program, position: usize, tensor: &Tensor) -> Result<()> {
        let Port { name, dtype: expected, .. } = &self.signature.inputs[position];
        if tensor.dtype() != *expected {
            let (name, provided) = (name.clone(), tensor.dtype());
            return Err(Error::InputType { name, expected: *expected, provided });
        }
        self.check_shape(program, position, tensor.shape())
    }

    /// Runs on checked inputs, and fills the empty `outputs`.
    pub fn call(
        &self,
        program: &Program,
        machine: &mut Machine,
        is_needed: &[bool],
        inputs: impl Iterator<Item = Tensor>,
        outputs: &mut Vec<Tensor>,
    ) -> tenrun_graph::Result<()> {
        machine.call(program, &self.routine, is_needed, inputs, outputs)?;
        self.finish(machine, outputs);
        Ok(())
    }

    /// Makes the results of a call what the caller expects.
    #[inline]
    pub fn finish(&self, machine: &mut Machine, outputs: &mut [Tensor]) {
        for (output, port) in outputs.iter_mut().zip(&self.signature.outputs) {
            shed_spare_room(output, machine);
            output.set_quantization(port.quantization.clone());
        }
    }

    /// Points to an input that was resized against its declaration, as the likely cause.
    pub fn explain<'a>(
        &self,
        error: tenrun_graph::Error,
        inputs: impl IntoIterator<Item = &'a Tensor>,
    ) -> Error {
        let mut pairs = self.signature.inputs.iter().zip(inputs);
        match pairs.find(|(port, input)| !port.fact().admits(input.shape())) {
            Some((port, input)) if error.kind() == ErrorKind::Invalid => {
                let shape = input.shape();
                error
                    .at(format_args!("the model declares {port}, and fails on shape {shape}"))
                    .into()
            }
            _ => error.into(),
        }
    }
}

/// An output may have been given a recycled buffer of several times its size, which a caller who
/// keeps it would keep too.
#[inline]
fn shed_spare_room(output: &mut Tensor, machine: &mut Machine) {
    let needed = output.len() * output.dtype().size().unwrap_or(0);
    if output.reusable_bytes() > needed + needed / 8 + 256
        && let Ok(bytes) = output.as_bytes()
        && let Ok(copy) = Tensor::from_bytes(output.dtype(), output.shape(), bytes)
    {
        machine.context.recycle(std::mem::replace(output, copy));
    }
}

pub fn output_position(signature: &Signature, name: &str) -> Result<usize> {
    let position = signature.outputs.iter().position(|port| port.name == name);
    position.ok_or_else(|| Error::UnknownOutput {
        name: name.into(),
        expected: signature.describe_outputs(),
    })
}
