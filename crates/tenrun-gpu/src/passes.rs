//! The passes that form the GPU's own operators.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Graph, Result, Value};
use tenrun_ops::{Quantize, QuantizedLayer};
use tenrun_optimize::matching::replace_values;
use tenrun_optimize::quantized;
use tenrun_tensor::DType;

use crate::formula::{Formula, Operand};

/// Rows that a layer rounds itself are multiplied as floats, by weights that stay narrow.
pub fn form_integer_layers(graph: &mut Graph) -> Result<()> {
    if quantized::form(graph, |dtype| dtype != DType::F32)? {
        fuse_integer_epilogues(graph)
    } else {
        Ok(())
    }
}

pub fn fuse_integer_epilogues(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        let (Some(Quantize { .. }), &[x, scale, zero_point]) = (node.downcast(), &node.inputs[..])
        else {
            return quantized::absorb(graph, node);
        };
        let to = quantized::encoding(graph, scale, zero_point);
        let to = to.filter(|_| graph.made_by::<QuantizedLayer>(x).is_some());
        to.map_or(Ok(None), |to| quantized::giving_bytes(graph, x, to))
    })
}

/// Makes each elementwise node a [`Formula`], with those before it that nothing else reads.
pub fn join_formulas(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        let Some(mut joined) = Expression::of(graph, node) else { return Ok(None) };
        for &input in &node.inputs {
            let reads = node.inputs.iter().filter(|&&it| it == input).count();
            let inner =
                graph.made_by::<Formula>(input).filter(|_| graph.read_count(input) == reads);
            let longer = inner.map(|(formula, inputs)| joined.with(input, formula, inputs));
            joined = longer.filter(|it| it.fits(graph)).unwrap_or(joined);
        }
        graph.apply(joined.formula, &joined.inputs).map(Some)
    })
}

/// A formula, and the values that its inputs stand for.
struct Expression {
    formula: Formula,
    inputs: Vec<Value>,
}

impl Expression {
    fn of(graph: &Rewriter, node: &Node) -> Option<Self> {
        let formula = Formula::of(node.operator()?.clone(), node.inputs.len());
        Some(Self { formula, inputs: node.inputs.clone() }).filter(|it| it.fits(graph))
    }

    fn fits(&self, graph: &Rewriter) -> bool {
        self.formula
            .compile(&Vec::from_iter(self.inputs.iter().map(|&it| graph.fact(it))))
            .is_some()
    }

    /// With `inner`, which reads `inner_inputs`, in the place of the input `replaced`.
    fn with(&self, replaced: Value, inner: &Formula, inner_inputs: &[Value]) -> Self {
        let mut inputs = Vec::new();
        let mut input = |value: Value| {
            let known = inputs.iter().position(|&it| it == value);
            inputs.extend(known.is_none().then_some(value));
            Operand::Input(known.unwrap_or(inputs.len() - 1))
        };
        let mut formula = Formula::default();
        let result = formula.extend(inner, |at| input(inner_inputs[at]));
        formula.extend(&self.formula, |at| match self.inputs[at] {
            value if value == replaced => result,
            value => input(value),
        });
        Self { formula, inputs }
    }
}
