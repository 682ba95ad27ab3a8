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
pub use weight_store::WeightStore;

use crate::ir::{Node, Values};
use crate::{Graph, Operator, Result};

/// A kind of hardware: what it runs, how it fuses, and how it lays weights out.
pub trait Backend: Debug + Send + Sync {
    /// Whether it can run the node. It is asked before the passes that fuse, and again after them.
    fn supports(&self, node: &Node, values: &Values) -> bool;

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

/// A tensor on its way to the host.
pub type Arrival = Pin<Box<dyn Future<Output = Result<Tensor>> + Send>>;

/// One interpreter's use of a device: its queue of work, and its buffers.
///
/// A tensor that one session made may be read by any other of the same back end.
pub trait Session: Any + Send {
    /// A tensor on the device, with unspecified elements.
    fn allocate(&mut self, dtype: DType, shape: &Shape) -> Result<Tensor>;

    /// Copies a tensor to the device.
    fn upload(&mut self, tensor: &Tensor) -> Result<Tensor>;

    /// Submits the work so far, and starts to copy a tensor to the host.
    fn download(&mut self, tensor: &Tensor) -> Arrival;

    /// Blocks until a download may have arrived, but not so long that a deadline would be missed.
    fn wait(&mut self) -> Result<()>;
}
