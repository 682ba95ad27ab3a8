//! The operator that stands for a node on the GPU.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use tenrun_graph::backend::{Bound, Session, WeightStore};
use tenrun_graph::ir::{Node, Values};
use tenrun_graph::{Context, Error, ErrorKind, Fact, Facts, Memory, Operator, Result, evaluate};
use tenrun_tensor::{DType, Tensor};

use crate::device::Gpu;
use crate::kernels::{self, Call, Kernel};
use crate::session::GpuSession;

pub struct OnGpu {
    operator: Arc<dyn Operator>,
    pub kernel: Box<dyn Kernel>,
    /// Where the weights that the kernel holds were among the inputs, and what they were.
    position: usize,
    weights: Vec<Fact>,
}

impl OnGpu {
    pub fn bind(
        gpu: &Arc<Gpu>,
        node: &Node,
        values: &Values,
        store: &WeightStore,
    ) -> Result<Bound> {
        let internal = |message| Error::new(ErrorKind::Internal, message);
        let operator =
            node.operator().ok_or_else(|| internal("control flow is the host's".into()))?.clone();
        let mut kernel =
            kernels::choose(gpu, node, values).map_err(|refusal| internal(refusal.0))?;
        kernel.absorb(gpu, store)?;
        let absorbed = kernel.weights();
        let weights =
            node.inputs[absorbed.clone()].iter().map(|&it| values[it].fact.clone()).collect();
        let inputs = (0..node.inputs.len()).filter(|input| !absorbed.contains(input)).collect();
        Ok(Bound {
            operator: Arc::new(Self { operator, kernel, position: absorbed.start, weights }),
            inputs,
        })
    }

    /// For the rare shapes that only a run shows a kernel not to take.
    fn evaluate_on_host(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let on_device = Vec::from_iter(inputs.iter().copied().filter(|it| it.is_on_device()));
        let mut fetched = session(context)?.fetch(&on_device)?.into_iter();
        let on_host = |&input: &&Tensor| {
            if input.is_on_device() { fetched.next() } else { Some(input.clone()) }
        };
        let inputs = Vec::from_iter(inputs.iter().filter_map(on_host));
        let results = evaluate(&*self.operator, &Vec::from_iter(&inputs), context)?;
        let session = session(context)?;
        session.traffic().cpu_steps += 1;
        for (output, result) in outputs.iter_mut().zip(results) {
            *output = session.upload(&result)?;
        }
        Ok(())
    }
}

fn session(context: &mut Context) -> Result<&mut GpuSession> {
    let session: &mut dyn Any = context.device()?;
    session.downcast_mut().ok_or_else(|| Error::new(ErrorKind::Internal, "the device is not a GPU"))
}

impl fmt::Debug for OnGpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("OnGpu").field(&self.operator).finish()
    }
}

impl Operator for OnGpu {
    fn name(&self) -> &str {
        self.operator.name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.with_inserted(self.position, &self.weights, |all| self.operator.infer(all))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        match self.kernel.record(Call { session: session(context)?, inputs, outputs }) {
            Err(error) if error.kind() == ErrorKind::Unsupported && self.weights.is_empty() => {
                self.evaluate_on_host(inputs, outputs, context)
            }
            outcome => outcome,
        }
    }

    fn memory(&self, dtype: DType) -> Memory {
        match self.operator.memory(dtype) {
            // A shader may not read the buffer that it writes.
            Memory::InPlace => Memory::Provided,
            memory => memory,
        }
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        self.kernel.flops(inputs, outputs).unwrap_or_else(|| self.operator.flops(inputs, outputs))
    }
}
