//! Finds a table of embeddings that the last layer of a language model multiplies by too.

use std::collections::HashSet;

use tenrun_graph::ir::{Node, Place};
use tenrun_graph::{Graph, Result};
use tenrun_ops::{Gather, MatMul};
use tenrun_optimize::matching::replace_values;

use crate::operators::TiedGather;
use crate::packing::matrix::Source;

pub fn share(graph: &mut Graph) -> Result<()> {
    let matrix_of = |node: &Node| {
        let product = node.downcast::<MatMul>().filter(|_| node.place == Place::Host)?;
        Source::of_product(product, graph.values[node.inputs[1]].constant.as_ref()?)
    };
    #[expect(clippy::mutable_key_type, reason = "a constant never changes")]
    let mut packed = HashSet::new();
    for block in graph.blocks() {
        block.visit(&mut |node| packed.extend(matrix_of(node).as_ref().map(Source::identity)));
    }
    replace_values(graph, |graph, node| {
        let Some(Gather { axis: 0, batch_axes: 0 }) = node.downcast() else { return Ok(None) };
        let source = graph.constant_of(node.inputs[0]).as_ref().and_then(TiedGather::source);
        let is_tied = source.is_some_and(|source| packed.contains(&source.identity()));
        is_tied.then(|| graph.apply(TiedGather, &node.inputs)).transpose()
    })
}
