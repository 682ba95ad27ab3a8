//! The tensors of one signature, and the three steps on them: resize, allocate, invoke.

use std::cell::Cell;
use std::ffi::CString;

use tenrun::{Interpreter, Port, Shape, Signature};
use tenrun_tflite::{SignatureTensors, TensorTable};

use super::report::Reporter;
use super::tensor::Tensor;
use crate::failure::{Result, c_string, ensure, invalid};

pub struct Subgraph {
    key: String,
    pub c_key: CString,
    pub inputs: Side,
    pub outputs: Side,
    is_allocated: Cell<bool>,
}

pub struct Side {
    /// In the subgraph's order. They never move.
    pub tensors: Vec<Tensor>,
    /// The file's index of each.
    pub indices: Vec<i32>,
    /// Their positions in the order of their aliases, in which a signature runner lists them.
    pub by_alias: Vec<usize>,
}

impl Side {
    fn new(tensors: impl Iterator<Item = (usize, Result<Tensor>)>) -> Result<Self> {
        let (indices, tensors): (_, Vec<_>) =
            tensors.map(|(index, tensor)| Ok((index as i32, tensor?))).collect::<Result<_>>()?;
        let mut by_alias = Vec::from_iter(0..tensors.len());
        by_alias.sort_by_key(|&at| &tensors[at].alias);
        Ok(Self { tensors, indices, by_alias })
    }
}

impl Subgraph {
    /// `places` is where a TFLite file has the tensors. Those of another format are numbered from
    /// the first input to the last output, without the inputs that have a default.
    pub fn new(
        signature: &Signature,
        places: Option<(&TensorTable, &SignatureTensors)>,
        reporter: Reporter,
    ) -> Result<Self> {
        let inputs = Vec::from_iter(signature.inputs.iter().filter(|it| it.default.is_none()));
        let side = |ports: &[&Port], first: usize, indices: fn(&SignatureTensors) -> &[usize]| {
            Side::new(ports.iter().enumerate().map(|(at, port)| {
                let (index, shape) =
                    places.map_or((first + at, port.initial_shape()), |(table, places)| {
                        let index = indices(places)[at];
                        (
                            index,
                            Shape::from(&table.subgraphs[places.subgraph][index].initial_shape[..]),
                        )
                    });
                (index, Tensor::new(port, shape, reporter))
            }))
        };
        Ok(Self {
            key: signature.key.clone(),
            c_key: c_string(&signature.key),
            outputs: side(&Vec::from_iter(&signature.outputs), inputs.len(), |it| &it.outputs)?,
            inputs: side(&inputs, 0, |it| &it.inputs)?,
            is_allocated: false.into(),
        })
    }

    pub fn resize(&self, input: &Tensor, sizes: &[i32]) -> Result {
        let size = |&size| {
            usize::try_from(size).map_err(|_| invalid(format_args!("{sizes:?} is not a shape")))
        };
        if input.resize(&sizes.iter().map(size).collect::<Result<_>>()?)? {
            self.is_allocated.set(false);
        }
        Ok(())
    }

    pub fn allocate(&self, interpreter: &mut Interpreter) -> Result {
        if self.is_allocated.get() {
            return Ok(());
        }
        let mut runner = interpreter.signature_runner(&self.key)?;
        for input in &self.inputs.tensors {
            runner.resize_input(&input.port.name, input.shape())?;
            input.allocate()?;
        }
        runner.allocate_tensors()?;
        for (output, expected) in self.outputs.tensors.iter().zip(runner.outputs()) {
            output.resize(expected.shape())?;
            output.allocate()?;
        }
        self.is_allocated.set(true);
        Ok(())
    }

    pub fn invoke(&self, interpreter: &mut Interpreter) -> Result {
        ensure!(
            self.is_allocated.get(),
            "the tensors must be allocated first, and again after a resize"
        );
        let inputs = self.inputs.tensors.iter().map(|it| Ok((&it.port.name, it.view()?)));
        let inputs = inputs.collect::<Result<smallvec::SmallVec<[_; 4]>>>()?;
        interpreter.call(&self.key, inputs, |results| {
            self.outputs.tensors.iter().zip(results).try_for_each(|(output, it)| output.store(it))
        })?
    }
}
