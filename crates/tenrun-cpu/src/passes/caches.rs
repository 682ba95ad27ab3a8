//! Lets the keys and values that a decoder is given grow in place, and be read where they lie.

use std::collections::HashSet;

use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Dim, Graph, Result, Value};
use tenrun_ops::internals::axis_size;
use tenrun_ops::{Attention, Build, Cast, Concat, RepeatHeads};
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

/// Has attention widen keys and values as it reads them, and not the whole cache at every step.
pub fn keep_narrow(graph: &mut Graph) -> Result<()> {
    rewrite(graph, Folding::All, &mut |graph, node| {
        let narrow = |at: usize| before_widening(graph, node.inputs[at]);
        if let Some(&repeat) = node.downcast::<RepeatHeads>()
            && let Some(heads) = narrow(0)
        {
            let results = graph.apply_many(repeat, &[heads, node.inputs[1], node.inputs[2]])?;
            return Ok(Some(vec![graph.cast(results[0], DType::F32)?, results[1]]));
        }
        if let Some(attention) = node.downcast::<Attention>().filter(|it| it.can_read_halves())
            && let [Some(keys), Some(values)] = [1, 2].map(narrow)
        {
            let inputs = [&[node.inputs[0], keys, values], &node.inputs[3..]].concat();
            return graph.apply_many(attention.clone(), &inputs).map(Some);
        }
        Ok(None)
    })
}

fn before_widening(graph: &Rewriter, value: Value) -> Option<Value> {
    let (Cast(DType::F32), &[narrow]) = graph.made_by(value)? else { return None };
    (graph.dtype(narrow) == DType::F16).then_some(narrow)
}
