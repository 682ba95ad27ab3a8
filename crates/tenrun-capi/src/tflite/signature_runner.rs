//! `TfLiteSignatureRunner`. Its tensors and names are the interpreter's, and last as long as that does.

use std::ffi::c_char;
use std::ptr;

use super::interpreter::{Interpreter, TfLiteInterpreterCancel};
use super::nth;
use super::report::Status;
use super::subgraph::{Side, Subgraph};
use super::tensor::Tensor;
use crate::array::{Array, Text};
use crate::failure::{Result, ensure, invalid};

/// The header has the interpreter outlive it.
struct Runner<'a> {
    interpreter: &'a Interpreter,
    subgraph: &'a Subgraph,
}

type Handle<'a> = Option<&'a Runner<'a>>;

/// With no key, it gives the model's first signature.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureRunner(
    interpreter: Option<&Interpreter>,
    key: Text,
) -> Option<Box<Runner<'_>>> {
    let interpreter = interpreter?;
    interpreter.reporter.attempt(|| {
        let key = if key.is_null() { &interpreter.subgraphs[0].c_key } else { key.c_str()? };
        let subgraph = interpreter.subgraphs.iter().find(|it| *it.c_key == *key);
        let subgraph =
            subgraph.ok_or_else(|| invalid(format_args!("no signature is named {key:?}")))?;
        Ok(Box::new(Runner { interpreter, subgraph }))
    })
}

/// Some clients do this after they have deleted the interpreter, so it must not look inside.
#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerDelete(_: Option<Box<std::mem::MaybeUninit<Runner>>>) {}

fn named(side: &Side, name: Text) -> Result<&Tensor> {
    let name = name.c_str()?;
    let tensor = side.tensors.iter().find(|it| *it.alias == *name);
    tensor.ok_or_else(|| invalid(format_args!("the signature has no {name:?} there")))
}

macro_rules! sides {
    ($($side:ident: $count:ident, $name:ident, $tensor:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $count(runner: Handle) -> usize {
            runner.map_or(0, |it| it.subgraph.$side.tensors.len())
        }

        #[unsafe(no_mangle)]
        extern "C" fn $name(runner: Handle, position: i32) -> *const c_char {
            let Some(Side { tensors, by_alias, .. }) = runner.map(|it| &it.subgraph.$side) else {
                return ptr::null();
            };
            nth(by_alias, position).map_or(ptr::null(), |&at| tensors[at].alias.as_ptr())
        }

        #[unsafe(no_mangle)]
        extern "C" fn $tensor(runner: Handle<'_>, name: Text) -> Option<&Tensor> {
            let Runner { interpreter, subgraph } = runner?;
            interpreter.reporter.attempt(|| named(&subgraph.$side, name))
        }
    )*};
}

sides! {
    inputs: TfLiteSignatureRunnerGetInputCount, TfLiteSignatureRunnerGetInputName, TfLiteSignatureRunnerGetInputTensor;
    outputs: TfLiteSignatureRunnerGetOutputCount, TfLiteSignatureRunnerGetOutputName, TfLiteSignatureRunnerGetOutputTensor;
}

/// Unlike the interpreter's function, it changes only the sizes that the model leaves free.
#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerResizeInputTensor(
    runner: Handle,
    name: Text,
    sizes: Array<i32>,
    rank: i32,
) -> Status {
    let Some(Runner { interpreter, subgraph }) = runner else { return Status::Error };
    interpreter.reporter.status(|| {
        // SAFETY: the header has `rank` sizes. A negative rank is too long, and is refused.
        let (input, sizes) =
            (named(&subgraph.inputs, name)?, unsafe { sizes.with_len(rank as usize) }?);
        let is_free =
            input.port.fact().admits(&sizes.iter().map(|&size| size as usize).collect::<Vec<_>>());
        ensure!(is_free, "{} cannot have shape {sizes:?}", input.port);
        subgraph.resize(input, sizes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerAllocateTensors(runner: Handle) -> Status {
    runner.map_or(Status::Error, |it| it.interpreter.allocate(it.subgraph))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerInvoke(runner: Handle) -> Status {
    runner.map_or(Status::Error, |it| it.interpreter.invoke(it.subgraph))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerCancel(runner: Handle) -> Status {
    TfLiteInterpreterCancel(runner.map(|it| it.interpreter))
}
