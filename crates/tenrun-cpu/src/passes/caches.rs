//! Lets the keys and values that a decoder is given grow in place.

use std::collections::HashSet;

use tenrun_graph::{Dim, Graph, Result};
use tenrun_ops::internals::axis_size;
use tenrun_ops::{Attention, Concat};
use tenrun_tensor::DType;

use tenrun_optimize::matching::replace_values;

use crate::operators::Append;

pub fn grow_in_place(graph: &mut Graph) -> Result<()> {
    let (mut inputs, mut attends) = (HashSet::new(), false);
    for block in graph.blocks() {
        inputs.extend(block.inputs.iter().copied());
        block.visit(&mut |node| attends |= node.is::<Attention>());
    }
    // Other readers would want a contiguous copy.
    if !attends {
        return Ok(());
    }
    replace_values(graph, |graph, node| {
        let (Some(&concat), &[cache, _]) = (node.downcast::<Concat>(), &node.inputs[..]) else {
            return Ok(None);
        };
        let fact = graph.fact(cache);
        let can_grow = matches!(fact.dtype, DType::F32 | DType::F16)
            && fact.rank() == Some(4)
            && axis_size(&fact, concat.axis).is_ok_and(|size| size == Dim::Unknown);
        (can_grow && inputs.contains(&cache))
            .then(|| graph.apply(Append::new(concat), &node.inputs))
            .transpose()
    })
}
