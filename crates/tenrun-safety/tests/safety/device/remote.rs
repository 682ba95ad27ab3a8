//! A back end that behaves as a GPU does: the host cannot read its tensors, and its work is only
//! queued until someone waits for it.

use std::any::Any;
use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;

use tenrun::{DType, Shape, Tensor};
use tenrun_graph::backend::{Arrival, Backend, Bound, Pass, Session, Stage, Traffic, WeightStore};
use tenrun_graph::ir::{Node, Place, Values};
use tenrun_graph::{Context, Fact, Facts, Memory, Operator, Result, Role, evaluate};
use tenrun_tensor::DeviceMemory;

/// Empty until the job that writes it has run.
#[derive(Default)]
struct Buffer(OnceLock<Result<Tensor>>);

impl DeviceMemory for Buffer {
    fn read(&self, _: &mut [u8]) -> tenrun_tensor::Result<()> {
        panic!("the host read a tensor that was not downloaded")
    }
}

struct Job {
    operator: Arc<dyn Operator>,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

#[derive(Default)]
pub struct Device {
    queue: Mutex<Vec<Job>>,
    pub uploads: AtomicUsize,
    pub dispatches: AtomicUsize,
    pub downloads: AtomicUsize,
}

impl Device {
    /// Does all the work that is queued.
    pub fn drain(&self) {
        for Job { operator, inputs, outputs } in self.queue.lock().unwrap().drain(..) {
            let inputs = inputs.iter().map(|it| read(it).unwrap()).collect::<Result<Vec<_>>>();
            let results = inputs
                .and_then(|it| evaluate(&*operator, &Vec::from_iter(&it), &mut Context::serial()));
            for (at, output) in outputs.iter().enumerate() {
                buffer(output).unwrap().get_or_init(|| results.clone().map(|it| it[at].clone()));
            }
        }
    }
}

fn buffer(tensor: &Tensor) -> Option<&OnceLock<Result<Tensor>>> {
    let memory: &dyn Any = &**tensor.device_memory()?;
    memory.downcast_ref().map(|Buffer(content)| content)
}

/// The elements, unless they are still to be computed.
fn read(tensor: &Tensor) -> Option<Result<Tensor>> {
    match buffer(tensor) {
        Some(_) if tensor.is_empty() => {
            Some(Ok(Tensor::zeros(tensor.dtype(), tensor.shape()).unwrap()))
        }
        Some(buffer) => Some(buffer.get()?.clone().map(|it| it.reshape(tensor.shape()).unwrap())),
        None => Some(Ok(tensor.clone())),
    }
}

/// Takes the `float32` nodes that have one of its roles.
#[derive(Clone)]
pub struct Remote {
    pub roles: &'static [Role],
    pub device: Arc<Device>,
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Remote({:?})", self.roles)
    }
}

impl Backend for Remote {
    fn name(&self) -> &str {
        "remote"
    }

    fn refusal(&self, node: &Node, values: &Values) -> Option<String> {
        let mut operands = node.inputs.iter().chain(&node.outputs).map(|&it| &values[it].fact);
        let takes = self.roles.contains(&node.role())
            && values[node.inputs[0]].fact.dtype == DType::F32
            && operands.all(|fact| fact.rank().is_some());
        (!takes).then(|| "it has another role or type".into())
    }

    /// What the shape rule reads is wanted on the host.
    fn place_of_input(&self, node: &Node, input: usize, values: &Values) -> Option<Place> {
        let facts = Vec::from_iter(node.inputs.iter().map(|&it| values[it].fact.clone()));
        let inputs = Facts::new(&facts, &[]);
        _ = node.operator()?.infer(&inputs);
        // A rule stops asking at the first list of sizes that is unknown.
        let is_read = inputs
            .consulted()
            .any(|at| at == input || at < input && facts[input].dtype.is_integer());
        Some(if is_read { Place::Host } else { Place::Device })
    }

    fn passes(&self, _: Stage) -> &[(&'static str, Pass)] {
        &[]
    }

    fn bind(&self, node: &Node, _: &Values, _: &WeightStore) -> Result<Option<Bound>> {
        let operator = node.operator().filter(|it| it.memory(DType::F32) != Memory::View);
        Ok(operator.map(|operator| Bound {
            operator: Arc::new(Queued(operator.clone())),
            inputs: (0..node.inputs.len()).collect(),
        }))
    }

    fn session(&self) -> Option<Box<dyn Session>> {
        Some(Box::new(RemoteSession { device: self.device.clone(), traffic: Traffic::default() }))
    }
}

struct RemoteSession {
    device: Arc<Device>,
    traffic: Traffic,
}

impl Session for RemoteSession {
    fn allocate(&mut self, dtype: DType, shape: &Shape) -> Result<Tensor> {
        Ok(Tensor::on_device(dtype, shape, Arc::new(Buffer::default()))?)
    }

    fn upload(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if tensor.is_on_device() {
            return Ok(tensor.clone());
        }
        self.device.uploads.fetch_add(1, Relaxed);
        let copy = Tensor::from_bytes(tensor.dtype(), tensor.shape(), tensor.as_bytes()?)?;
        Ok(Tensor::on_device(tensor.dtype(), tensor.shape(), Arc::new(Buffer(Ok(copy).into())))?)
    }

    fn download(&mut self, tensors: &[&Tensor]) -> Arrival {
        assert!(tensors.iter().all(|tensor| tensor.is_on_device()));
        self.device.downloads.fetch_add(tensors.len(), Relaxed);
        let tensors = Vec::from_iter(tensors.iter().copied().cloned());
        Box::pin(poll_fn(move |_| {
            tensors.iter().map(read).collect::<Option<_>>().map_or(Poll::Pending, Poll::Ready)
        }))
    }

    fn traffic(&mut self) -> &mut Traffic {
        &mut self.traffic
    }

    fn wait(&mut self) -> Result<()> {
        self.device.drain();
        Ok(())
    }
}

#[derive(Debug)]
struct Queued(Arc<dyn Operator>);

impl Operator for Queued {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        self.0.infer(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        assert!(inputs[0].is_on_device(), "{:?} got its data from the host", self.0);
        let RemoteSession { device, .. } =
            (context.device()? as &mut dyn Any).downcast_mut().unwrap();
        device.dispatches.fetch_add(1, Relaxed);
        let (inputs, outputs) = (inputs.iter().copied().cloned().collect(), outputs.to_vec());
        device.queue.lock().unwrap().push(Job { operator: self.0.clone(), inputs, outputs });
        Ok(())
    }
}
