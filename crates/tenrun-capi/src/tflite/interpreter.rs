//! `TfLiteInterpreter`. It serves one thread at a time, except that any may cancel its call.

use std::cell::OnceCell;
use std::ffi::c_char;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use tenrun::{CancelToken, Interrupt};
use tenrun_tflite::DeclaredTensor;

use super::model::Model;
use super::nth;
use super::options::{Options, threads_of};
use super::report::{Reporter, Status};
use super::subgraph::{Side, Subgraph};
use super::tensor::Tensor;
use crate::array::Array;
use crate::failure::{Result, invalid, unsupported};
use crate::loading::locked;

pub struct Interpreter {
    engine: Mutex<tenrun::Interpreter>,
    /// One for each signature. A file that declares none has one all the same.
    pub subgraphs: Vec<Subgraph>,
    has_signatures: bool,
    /// Which of them the interpreter's own functions speak of.
    main: usize,
    /// All tensors of that subgraph. One that is no input or output is made when it is asked for.
    declared: Vec<(DeclaredTensor, OnceCell<Box<Tensor>>)>,
    pub reporter: Reporter,
    cancel: Option<CancelToken>,
}

impl Interpreter {
    fn new(model: &Model, options: &Options, reporter: Reporter) -> Result<Self> {
        if let Some(function) = options.refused {
            return Err(unsupported(function));
        }
        let (loaded, table) = (model.load(options.threads)?, model.table.as_ref());
        let subgraph = |(at, signature)| {
            Subgraph::new(signature, table.map(|it| (it, &it.signatures[at])), reporter)
        };
        let subgraphs =
            loaded.signatures().enumerate().map(subgraph).collect::<Result<Vec<_>>>()?;
        let main =
            (0..subgraphs.len()).min_by_key(|&at| table.map(|it| it.signatures[at].subgraph));
        let main = main.ok_or_else(|| invalid("the model has no signature"))?;
        let declared = table.iter().flat_map(|it| &it.subgraphs[it.signatures[main].subgraph]);
        Ok(Self {
            engine: loaded.interpreter().into(),
            subgraphs,
            has_signatures: table.is_none_or(|it| it.declares_signatures),
            main,
            declared: declared.map(|it| (it.clone(), OnceCell::new())).collect(),
            reporter,
            cancel: options.can_cancel.then(CancelToken::default),
        })
    }

    pub fn main(&self) -> &Subgraph {
        &self.subgraphs[self.main]
    }

    pub fn allocate(&self, subgraph: &Subgraph) -> Status {
        self.reporter.status(|| subgraph.allocate(&mut locked(&self.engine)))
    }

    /// Only a call that is under way can be cancelled.
    pub fn invoke(&self, subgraph: &Subgraph) -> Status {
        let invoke = || self.reporter.status(|| subgraph.invoke(&mut locked(&self.engine)));
        let Some(token) = &self.cancel else { return invoke() };
        let is_cancelled = Arc::<AtomicBool>::from(token.clone());
        is_cancelled.store(false, Relaxed);
        match Interrupt::on(token.clone()).scope(invoke) {
            Status::Error if is_cancelled.load(Relaxed) => Status::Cancelled,
            status => status,
        }
    }

    /// The optimizer leaves no inner values, so of the tensors here only constants have elements.
    fn inner_tensor(&self, index: i32) -> Option<&Tensor> {
        let (declared, tensor) = nth(&self.declared, index)?;
        let make = || {
            let tensor =
                Tensor::new(&declared.port, declared.initial_shape[..].into(), self.reporter)?;
            match &declared.constant {
                Some(constant) => tensor.constant(&constant.load()?),
                None => Ok(tensor),
            }
        };
        if tensor.get().is_none() {
            _ = tensor.set(self.reporter.attempt(make)?.into());
        }
        tensor.get().map(|it| &**it)
    }
}

type Handle<'a> = Option<&'a Interpreter>;

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCreate(
    model: Option<&Model>,
    options: Option<&Options>,
) -> Option<Box<Interpreter>> {
    let (model, options) = (model?, &options.cloned().unwrap_or_default());
    let reporter =
        if options.reporter.callback.is_some() { options.reporter } else { model.reporter };
    reporter.attempt(|| Interpreter::new(model, options, reporter).map(Box::new))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCreateWithSelectedOps(
    model: Option<&Model>,
    options: Option<&Options>,
) -> Option<Box<Interpreter>> {
    TfLiteInterpreterCreate(model, options)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterDelete(_: Option<Box<Interpreter>>) {}

macro_rules! sides {
    ($($side:ident: $count:ident, $tensor:ident, $indices:ident, $index:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $count(interpreter: Handle) -> i32 {
            interpreter.map_or(0, |it| it.main().$side.tensors.len() as i32)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $tensor(interpreter: Handle<'_>, position: i32) -> Option<&Tensor> {
            nth(&interpreter?.main().$side.tensors, position)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $indices(interpreter: Handle) -> *const i32 {
            interpreter.map_or(ptr::null(), |it| it.main().$side.indices.as_ptr())
        }

        #[unsafe(no_mangle)]
        extern "C" fn $index(interpreter: Handle, position: i32) -> i32 {
            *interpreter.and_then(|it| nth(&it.main().$side.indices, position)).unwrap_or(&-1)
        }
    )*};
}

sides! {
    inputs: TfLiteInterpreterGetInputTensorCount, TfLiteInterpreterGetInputTensor,
        TfLiteInterpreterInputTensorIndices, TfLiteInterpreterGetInputTensorIndex;
    outputs: TfLiteInterpreterGetOutputTensorCount, TfLiteInterpreterGetOutputTensor,
        TfLiteInterpreterOutputTensorIndices, TfLiteInterpreterGetOutputTensorIndex;
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetTensor(interpreter: Handle<'_>, index: i32) -> Option<&Tensor> {
    let (interpreter, Subgraph { inputs, outputs, .. }) = (interpreter?, interpreter?.main());
    let mut ends = [inputs, outputs]
        .into_iter()
        .flat_map(|Side { indices, tensors, .. }| indices.iter().zip(tensors));
    ends.find(|it| *it.0 == index).map(|it| it.1).or_else(|| interpreter.inner_tensor(index))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterResizeInputTensor(
    interpreter: Handle,
    position: i32,
    sizes: Array<i32>,
    rank: i32,
) -> Status {
    let Some(interpreter) = interpreter else { return Status::Error };
    interpreter.reporter.status(|| {
        let input = nth(&interpreter.main().inputs.tensors, position);
        let input = input.ok_or_else(|| invalid(format_args!("there is no input {position}")))?;
        // SAFETY: the header has `rank` sizes. A negative rank is too long, and is refused.
        interpreter.main().resize(input, unsafe { sizes.with_len(rank as usize) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterAllocateTensors(interpreter: Handle) -> Status {
    interpreter.map_or(Status::Error, |it| it.allocate(it.main()))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterInvoke(interpreter: Handle) -> Status {
    interpreter.map_or(Status::Error, |it| it.invoke(it.main()))
}

#[unsafe(no_mangle)]
pub extern "C" fn TfLiteInterpreterCancel(interpreter: Handle) -> Status {
    interpreter
        .and_then(|it| it.cancel.as_ref())
        .map(CancelToken::cancel)
        .map_or(Status::Error, |()| Status::Ok)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterResetVariableTensors(interpreter: Handle) -> Status {
    let Some(interpreter) = interpreter else { return Status::Error };
    locked(&interpreter.engine).reset();
    Status::Ok
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterModifyGraphWithDelegate(
    interpreter: Handle,
    delegate: *const i32,
) -> Status {
    let Some(interpreter) = interpreter else { return Status::Error };
    let accepted = interpreter
        .reporter
        .attempt(|| threads_of(delegate).ok_or_else(|| unsupported("any delegate but XNNPACK")));
    accepted.map_or(Status::ApplicationError, |_| Status::Ok)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureCount(interpreter: Handle) -> i32 {
    interpreter.filter(|it| it.has_signatures).map_or(0, |it| it.subgraphs.len() as i32)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureKey(
    interpreter: Handle,
    position: i32,
) -> *const c_char {
    let subgraph =
        interpreter.filter(|it| it.has_signatures).and_then(|it| nth(&it.subgraphs, position));
    subgraph.map_or(ptr::null(), |it| it.c_key.as_ptr())
}
