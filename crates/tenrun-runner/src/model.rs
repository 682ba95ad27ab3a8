use std::fmt;
use std::sync::Arc;

use tenrun_cpu::{CpuBackend, Precision};
use tenrun_graph::backend::{Backend, WeightCache, WeightStore};
use tenrun_graph::{Constant, Graph, Metadata, Port, Signature, ThreadPool};
use tenrun_optimize::{Backends, CpuStep};
use tenrun_tensor::{Budget, ErrorKind, Tensor, TensorList, TensorMap, TensorView, Variant};

use crate::entry::Entry;
use crate::idle::IdleMachines;
use crate::machine::{Hardware, Machine};
use crate::program::{Compiler, Program};
use crate::selection::Wanted;
use crate::{Error, Interpreter, Result, Runner, SignatureRunner};

/// How to prepare a graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The threads that one call may use, the caller's included. By default, all models share one
    /// pool with a thread for each core.
    pub threads: Option<usize>,
    /// Threads to share with other models. [`threads`](Self::threads) then counts for nothing.
    pub pool: Option<Arc<ThreadPool>>,
    /// Whether to fold and fuse. Turning it off helps to find where a result goes wrong.
    pub optimize: bool,
    /// How exactly the CPU multiplies.
    pub precision: Precision,
    /// Keeps packed weights for later processes.
    #[doc(hidden)]
    pub cache: Option<Arc<dyn WeightCache>>,
    /// Runs the nodes that it supports, and leaves the rest to the CPU.
    #[doc(hidden)]
    pub device: Option<Arc<dyn Backend>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: None,
            pool: None,
            optimize: true,
            precision: Precision::Exact,
            cache: None,
            device: None,
        }
    }
}

/// A model that is ready to run. It is `Send` and `Sync`, and clones share its weights.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub program: Program,
    pub entries: Vec<Entry>,
    pub budget: Budget,
    pub initial_state: Vec<Variant>,
    metadata: Metadata,
    cpu_steps: Vec<CpuStep>,
    hardware: Hardware,
    pub idle: IdleMachines,
}

impl Model {
    /// Optimizes a graph, packs its weights, and runs its initializer.
    ///
    /// The [`Budget`] in force stays with the model, and covers all its runs. Outputs leave it when
    /// the caller gets them.
    pub fn new(graph: Graph, options: &Options) -> Result<Self> {
        let budget = Budget::current();
        budget.scope(|| Shared::new(graph, options)).map(|shared| Self(Arc::new(shared)))
    }

    /// The ways to call the model.
    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        self.0.entries.iter().map(|entry| &*entry.signature)
    }

    /// The signature named `key`.
    pub fn signature(&self, key: &str) -> Result<&Signature> {
        Ok(&self.0.entries[self.0.position(key)?].signature)
    }

    /// The only signature, or else the one named `serving_default`.
    pub fn default_signature(&self) -> Result<&Signature> {
        match &self.0.entries[..] {
            [only] => Ok(&only.signature),
            _ => self
                .signature(Signature::DEFAULT_KEY)
                .map_err(|_| Error::NoDefaultSignature { available: self.0.keys() }),
        }
    }

    /// What the [default signature](Self::default_signature) takes.
    pub fn inputs(&self) -> Result<&[Port]> {
        Ok(&self.default_signature()?.inputs)
    }

    /// What the [default signature](Self::default_signature) gives.
    pub fn outputs(&self) -> Result<&[Port]> {
        Ok(&self.default_signature()?.outputs)
    }

    /// What the model's file says about it.
    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// The name of the GPU that it runs on, if any.
    pub fn adapter(&self) -> Option<&str> {
        self.0.hardware.device.as_deref().map(Backend::name)
    }

    /// What stays on the CPU although the model has a GPU, apart from the arithmetic of sizes.
    pub fn cpu_steps(&self) -> &[CpuStep] {
        &self.0.cpu_steps
    }

    /// Copies a tensor to the model's GPU, so that many calls can take it from there. Without a GPU,
    /// it gives the same tensor.
    pub fn upload(&self, tensor: &Tensor) -> Result<Tensor> {
        let session = self.0.hardware.device.as_ref().and_then(|device| device.session());
        let upload = || session.map_or_else(|| Ok(tensor.clone()), |mut it| it.keep(tensor));
        Ok(self.0.budget.scope(upload)?)
    }

    /// The budget that covers the model and all its runs.
    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    /// The threads that it computes on. For tenrun's own jobs, which run calls side by side on them.
    #[doc(hidden)]
    pub fn pool(&self) -> &ThreadPool {
        &self.0.hardware.pool
    }

    /// An interpreter, which keeps variables and buffers between calls.
    pub fn interpreter(&self) -> Interpreter {
        Interpreter::new(self.clone())
    }

    /// A runner for one signature that owns its interpreter.
    pub fn runner(&self, key: &str) -> Result<Runner> {
        SignatureRunner::new(self.interpreter(), key)
    }

    /// Takes back an output that is a short list of maps, which the next call may then fill anew.
    /// That is several times faster than making one.
    #[doc(hidden)]
    pub fn reuse_maps(&self, output: Tensor) {
        // The list has left the budget, so only a small one may stay.
        const MOST_ENTRIES: usize = 1 << 16;
        let Ok(TensorList { tensors, .. }) = output.as_variant() else { return };
        let Some(Ok(TensorMap { keys, .. })) = tensors.first().map(Tensor::as_variant) else {
            return;
        };
        if tensors.len().saturating_mul(keys.len() + 1) <= MOST_ENTRIES {
            self.0.idle.offer(output);
        }
    }

    /// Frees the buffers that calls to [`run`](Self::run) have left for reuse.
    pub fn release_buffers(&self) {
        self.0.idle.clear();
    }
}

impl Shared {
    fn new(mut graph: Graph, options: &Options) -> Result<Self> {
        let own_pool = || options.threads.map_or_else(ThreadPool::shared, ThreadPool::new);
        let pool = options.pool.clone().unwrap_or_else(own_pool);
        let hardware = Hardware { pool, device: options.device.clone() };
        let host = &CpuBackend { precision: options.precision };
        let backends = Backends { host, device: options.device.as_deref() };
        tenrun_optimize::remove_dead_code(&mut graph);
        let outline = |entry| tenrun_optimize::Outline::new(entry, &graph.values);
        let outlines = Vec::from_iter(graph.entries.iter().map(outline));
        if options.optimize {
            tenrun_optimize::optimize(&mut graph, backends)?;
        } else {
            tenrun_optimize::place(&mut graph, backends);
        }
        let weights = WeightStore::new(options.cache.clone());
        let cpu_steps = tenrun_optimize::bind(&mut graph, backends, &weights, &hardware.pool)?;

        let _span = tracing::debug_span!("compile").entered();
        let mut compiler = Compiler::new(&graph.values, weights);
        let initializer = compiler.compile(&graph.initializer)?;
        let mut entries = Vec::new();
        for (entry, outline) in graph.entries.into_iter().zip(outlines) {
            let ports = entry.signature.inputs.iter();
            let defaults = ports.map(|port| port.default.as_ref().map(Constant::load).transpose());
            let defaults = defaults.collect::<Result<_, _>>()?;
            let routine = compiler.compile(&entry.block)?;
            let signature = Arc::new(entry.signature);
            entries.push(Entry { signature, routine, outline, defaults });
        }
        let program = compiler.program;
        let mut machine = Machine::new(&program, &hardware);
        machine.call(&program, &initializer, &[], std::iter::empty(), &mut Vec::new())?;
        let initial_state = machine.context.all_state().clone();
        let (budget, metadata) = (Budget::current().for_calls(), graph.metadata);
        let idle = IdleMachines::new(machine);
        Ok(Self { program, entries, budget, initial_state, metadata, cpu_steps, hardware, idle })
    }

    pub fn position(&self, key: &str) -> Result<usize> {
        let position = self.entries.iter().position(|entry| entry.signature.key == key);
        position.ok_or_else(|| Error::UnknownSignature { key: key.into(), available: self.keys() })
    }

    /// A machine in the initial state.
    pub fn machine(&self) -> Machine {
        self.in_initial_state(self.idle.take())
    }

    fn in_initial_state(&self, idle: Option<Machine>) -> Machine {
        let mut machine = idle.unwrap_or_else(|| Machine::new(&self.program, &self.hardware));
        machine.context.all_state().clone_from(&self.initial_state);
        machine.context.is_carrying = false;
        machine.kept.clear();
        machine
    }

    /// Runs from the initial state. `deliver` may keep clones of the results, but not the results
    /// themselves, which may be borrowed inputs.
    pub fn run<R>(
        &self,
        entry: &Entry,
        Wanted { is_needed, kept }: &Wanted,
        inputs: &mut [TensorView],
        mut deliver: impl FnMut(Vec<Tensor>, &mut Machine) -> Result<R>,
    ) -> Result<R> {
        // The machine lives inside the loan, so that a panic drops its tensors in time.
        let mut call = |inputs: &mut dyn Iterator<Item = Tensor>| {
            let (mut machine, mut results) = (self.in_initial_state(self.idle.start()), Vec::new());
            machine.kept.extend(kept);
            let outcome = entry.call(&self.program, &mut machine, is_needed, inputs, &mut results);
            let outcome = outcome.map(|()| deliver(results, &mut machine));
            self.idle.finish(machine);
            outcome
        };
        let outcome = self.budget.scope(|| match TensorView::lend(inputs, &mut call) {
            // The buffers that other calls have left may be what is in the way.
            Err(error) if error.kind() == ErrorKind::Limit && self.idle.clear() > 1 => {
                TensorView::lend(inputs, call)
            }
            outcome => outcome,
        });
        outcome.map_err(|error| entry.explain(error, inputs.iter().map(|view| &**view)))?
    }

    fn keys(&self) -> Vec<String> {
        self.entries.iter().map(|entry| entry.signature.key.clone()).collect()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("signatures", &self.0.keys()).finish_non_exhaustive()
    }
}
