//! A model's tensors under the file's own indices, by which LiteRT's interfaces address them.

use tenrun_graph::{Constant, Port, Result};
use tenrun_io::ModelFile;

use crate::flatbuffer::FlatBuffer;
use crate::schema::{Model, SignatureDef, Subgraph};

/// Every tensor that a TFLite file declares. It reads no weights.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TensorTable {
    /// The tensors of each subgraph.
    pub subgraphs: Vec<Vec<DeclaredTensor>>,
    /// In the order of the model's signatures.
    pub signatures: Vec<SignatureTensors>,
    /// If not, the one signature stands for the first subgraph.
    pub declares_signatures: bool,
}

/// A tensor of a subgraph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeclaredTensor {
    /// Its name, type, quantization and shape, with any free sizes.
    pub port: Port,
    /// The shape before any input is resized.
    pub initial_shape: Vec<usize>,
    /// Its value, if the file holds one that can be read.
    pub constant: Option<Constant>,
    /// Whether an operator gives it.
    pub is_computed: bool,
}

/// Which tensors a signature's inputs and outputs are, in their order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignatureTensors {
    /// The subgraph that they belong to.
    pub subgraph: usize,
    /// The index of each input.
    pub inputs: Vec<usize>,
    /// The index of each output.
    pub outputs: Vec<usize>,
}

impl TensorTable {
    /// Reads the declarations of a TFLite file.
    pub fn read(file: &ModelFile) -> Result<Self> {
        let flatbuffer = FlatBuffer::new(file.blob().clone())?;
        let model = Model::read(&flatbuffer, file)?;
        let indices = |aliases: &[(String, usize)]| aliases.iter().map(|it| it.1).collect();
        let locate = |it: &SignatureDef| SignatureTensors {
            subgraph: it.subgraph,
            inputs: indices(&it.inputs),
            outputs: indices(&it.outputs),
        };
        Ok(Self {
            subgraphs: model.subgraphs.iter().map(|it| declared(&model, it)).collect(),
            signatures: model.signatures.iter().map(locate).collect(),
            declares_signatures: model.declares_signatures,
        })
    }
}

fn declared(model: &Model, subgraph: &Subgraph) -> Vec<DeclaredTensor> {
    let mut tensors = Vec::from_iter(subgraph.tensors.iter().map(|tensor| {
        let bytes = Some(&model.buffers[tensor.buffer]).filter(|it| !it.is_empty());
        DeclaredTensor {
            port: tensor.port(&tensor.name),
            initial_shape: tensor.shape.to_vec(),
            constant: bytes.and_then(|bytes| crate::weights::constant(tensor, bytes).ok()),
            is_computed: false,
        }
    }));
    for &index in subgraph.operators.iter().flat_map(|operator| &operator.outputs) {
        tensors[index].is_computed = true;
    }
    tensors
}
