//! Moves the addition of a quantized residual into the layer before it.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Result, Value};
use tenrun_kernels::integer::Combination;
use tenrun_ops::QuantizedLayer;
use tenrun_optimize::matching::Matching;

use crate::operators::{QuantizedBinary, QuantizedResidual};

pub fn fuse(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let Some(&QuantizedBinary(how)) = node.downcast() else { return Ok(None) };
    let fused = [0, 1].into_iter().find_map(|own| {
        let (result, residual) = (node.inputs[own], node.inputs[1 - own]);
        let (layer, inputs) = graph.solely_made_by::<QuantizedLayer>(result)?;
        let sum =
            QuantizedBinary(Combination { inputs: [own, 1 - own].map(|at| how.inputs[at]), ..how });
        let suits = !how.multiplies
            && layer.output == Some(how.inputs[own])
            && graph.may_match(result, residual);
        suits.then(|| {
            (QuantizedResidual { layer: layer.clone(), sum }, [inputs, &[residual]].concat())
        })
    });
    fused.map(|(operator, inputs)| graph.apply(operator, &inputs)).transpose()
}
