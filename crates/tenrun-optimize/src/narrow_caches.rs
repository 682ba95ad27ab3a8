//! Has attention widen `float16` keys and values as it reads them, and not the whole cache at every step.

use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Graph, Result, Value};
use tenrun_ops::{Attention, Build, Cast, RepeatHeads};
use tenrun_tensor::DType;

/// For a back end whose attention takes `float16` keys and values.
pub fn keep_caches_narrow(graph: &mut Graph) -> Result<()> {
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
