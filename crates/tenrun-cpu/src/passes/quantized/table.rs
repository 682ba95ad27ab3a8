//! Replaces a function of one byte by a table of its 256 results.

use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Context, Result, Role, Value, evaluate};
use tenrun_ops::{Quantize, is_byte};
use tenrun_tensor::Tensor;

use crate::operators::LookUp;
use tenrun_optimize::quantized::dequantized;

/// The most values that are followed, which keeps the pass linear.
const MOST_VALUES: usize = 48;

/// The bytes for `x`, if each of its elements depends on one byte alone.
pub fn tabulate(
    graph: &Rewriter,
    x: Value,
    [scale, zero_point]: [Value; 2],
) -> Result<Option<Value>> {
    let mut trace = Trace { graph, source: None, visits: 0, constant_rank: 0 };
    let (Some(reals), Some(source)) = (trace.results(x), trace.source) else { return Ok(None) };
    let (Some(scale), Some(zero_point)) = (graph.known(scale), graph.known(zero_point)) else {
        return Ok(None);
    };
    if trace.constant_rank > graph.fact(source).rank().unwrap_or(0) {
        return Ok(None);
    }
    let inputs = [&reals, &scale, &zero_point];
    let table = evaluate(&Quantize::default(), &inputs, &mut Context::serial())?.remove(0);
    if table.dtype() == graph.dtype(source) && table.as_bytes()?.iter().copied().eq(0..=u8::MAX) {
        return Ok(Some(source));
    }
    graph.apply(LookUp { table }, &[source]).map(Some)
}

/// Evaluates a value for every byte that it can come from.
struct Trace<'a> {
    graph: &'a Rewriter,
    source: Option<Value>,
    visits: usize,
    /// A constant of a higher rank than the source would add axes.
    constant_rank: usize,
}

impl Trace<'_> {
    fn results(&mut self, value: Value) -> Option<Tensor> {
        let graph = self.graph;
        self.visits += 1;
        if let Some(constant) = graph.constant_of(value) {
            self.constant_rank = self.constant_rank.max(constant.shape().len());
            return constant.ready()?.reshape([]).ok();
        }
        let node = graph
            .producer(value)
            .filter(|node| node.role() == Role::Maps || dequantized(graph, value).is_some());
        let (Some(node), true) = (node, self.visits < MOST_VALUES) else {
            let is_source =
                is_byte(graph.dtype(value)) && *self.source.get_or_insert(value) == value;
            let bytes: [u8; 256] = std::array::from_fn(|byte| byte as u8);
            return is_source
                .then(|| Tensor::from_bytes(graph.dtype(value), [256], &bytes).ok())?;
        };
        let inputs: Vec<_> =
            node.inputs.iter().map(|&input| self.results(input)).collect::<Option<_>>()?;
        evaluate(&**node.operator()?, &Vec::from_iter(&inputs), &mut Context::serial()).ok()?.pop()
    }
}
