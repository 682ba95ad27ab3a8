//! The seam between a graph and the hardware that runs it. For tenrun's own back ends.
//!
//! Every model has a back end for the host, which takes any node. It may have one more, for a
//! device with memory of its own.

mod transfer;
mod weight_store;

use std::any::Any;
use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;

use tenrun_tensor::{DType, Shape, Tensor};
pub use transfer::{Download, Upload};
pub use weight_store::{WeightCache, WeightStore};

use crate::ir::{Node, Place, Values};
use crate::{Graph, Operator, Result};

/// A kind of hardware: what it runs, how it fuses, and how it lays weights out.
pub trait Backend: Debug + Send + Sync {
    /// What users call the hardware.
    fn name(&self) -> &str;

    /// Why it cannot run the node, if so. It is asked before the passes that fuse, and after them.
    fn refusal(&self, node: &Node, values: &Values) -> Option<String>;

    /// Where a node that it runs, bound or not, wants an input. `None` if either place will do.
    fn place_of_input(&self, node: &Node, input: usize, values: &Values) -> Option<Place>;

    /// Its own passes, with their names. They see only the nodes that are placed on it.
    fn passes(&self, stage: Stage) -> &[(&'static str, Pass)];

    /// The operator that runs in place of the node's own, with its weights absorbed.
    ///
    /// It is called once for each node, after all passes, and on many threads at once. `None` keeps
    /// the node as it is, which on a device suits only a reshape, or a node that reads no elements.
    fn bind(&self, node: &Node, values: &Values, weights: &WeightStore) -> Result<Option<Bound>>;

    /// What each interpreter keeps for a device. The host has none.
    fn session(&self) -> Option<Box<dyn Session>>;
}

/// A change to a whole graph.
pub type Pass = fn(&mut Graph) -> Result<()>;

/// When a back end's passes run, among those that suit any back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// While quantized weights are still as the file stores them.
    BeforeFolding,
    /// Once biases and activations have joined their layers.
    AfterFusion,
}

/// The result of [`Backend::bind`].
#[derive(Clone, Debug)]
pub struct Bound {
    pub operator: Arc<dyn Operator>,
    /// The positions of the node's inputs that it still takes.
    pub inputs: Vec<usize>,
}

/// Tensors on their way to the host.
pub type Arrival = Pin<Box<dyn Future<Output = Result<Vec<Tensor>>> + Send>>;

/// One interpreter's use of a device: its queue of work, and its buffers.
///
/// A tensor that one session has uploaded or handed over may be read by any other of the same back end.
pub trait Session: Any + Send {
    /// A tensor on the device, with unspecified elements.
    fn allocate(&mut self, dtype: DType, shape: &Shape) -> Result<Tensor>;

    /// Copies a tensor to the device, unless it is there.
    fn upload(&mut self, tensor: &Tensor) -> Result<Tensor>;

    /// [`upload`](Self::upload) for a tensor that outlasts the session, such as a weight.
    fn keep(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.upload(tensor)
    }

    /// Submits the work so far, and starts to copy tensors to the host. It fails if that work does.
    fn download(&mut self, tensors: &[&Tensor]) -> Arrival;

    /// Lets others read a result of the work that has been submitted.
    fn hand_over(&mut self, _tensor: &Tensor) {}

    /// Blocks until a download may have arrived, but not so long that a deadline would be missed.
    fn wait(&mut self) -> Result<()>;

    /// Blocks until all the work so far is done, so that a profile can time it.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    /// Ends a call, and drops whatever it has left unsubmitted.
    fn end_call(&mut self) {}

    /// Frees the buffers that are kept for reuse, and tells whether there were any.
    fn release_buffers(&mut self) -> bool {
        false
    }

    /// The counts, which a caller may clear.
    fn traffic(&mut self) -> &mut Traffic;
}

/// What has been asked of a GPU, and of the CPU beside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The kernels that were launched.
    pub dispatches: u64,
    /// The tensors that were copied to the GPU or back.
    pub transfers: u64,
    /// The steps that computed on the CPU, apart from those that only work out sizes.
    pub cpu_steps: u64,
    /// The buffers that had to be made, since none was free.
    pub new_buffers: u64,
    /// The kernels that had to be compiled.
    pub new_pipelines: u64,
}
