//! Computes the bytes that a `Quantize` would give, with no floats before them.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Result, Role, Value};
use tenrun_kernels::integer::{Combination, Encoding};
use tenrun_ops::*;
use tenrun_optimize::matching::as_binary;
use tenrun_optimize::quantized::{bytes_behind, dequantized, encoding, giving_bytes};
use tenrun_tensor::DType;

use super::table::tabulate;
use crate::operators::{QuantizedBinary, QuantizedPool};

/// How many operators that only move elements are looked through.
const DEEPEST: usize = 8;

pub fn fuse(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let (Some(Quantize { .. }), &[x, scale, zero_point]) = (node.downcast(), &node.inputs[..])
    else {
        return Ok(None);
    };
    match encoding(graph, scale, zero_point).filter(|_| graph.dtype(x) == DType::F32) {
        Some(to) => Rounding { graph, scale, zero_point, to, depth: 0 }.fused(x),
        None => Ok(None),
    }
}

#[derive(Clone, Copy)]
struct Rounding<'a> {
    graph: &'a Rewriter,
    scale: Value,
    zero_point: Value,
    to: Encoding,
    depth: usize,
}

impl Rounding<'_> {
    /// The bytes for `x`, if there is a better way to them than rounding it.
    fn fused(self, x: Value) -> Result<Option<Value>> {
        let graph = self.graph;
        if let Some(bytes) = tabulate(graph, x, [self.scale, self.zero_point])? {
            return Ok(Some(bytes));
        }
        if let Some(bytes) = giving_bytes(graph, x, self.to)? {
            return Ok(Some(bytes));
        }
        let Some((node, (min, max))) = self.before_clamp(x) else { return Ok(None) };
        if let Some((how, operands)) = self.combination(node, (min, max)) {
            return graph.apply(QuantizedBinary(how), &operands).map(Some);
        }
        // A clamp that the levels imply needs no operator.
        let (zero, scale) = (f32::from(self.to.zero()), self.to.scale);
        if min / scale >= 0.5 - zero || max / scale <= 254.5 - zero || self.depth == DEEPEST {
            return Ok(None);
        }
        let inner = Self { depth: self.depth + 1, ..self };
        match node.downcast::<Pool>() {
            Some(pool) => inner.pooled(pool.clone(), node.inputs[0]),
            None => inner.moved(node),
        }
    }

    fn rounded(self, x: Value) -> Result<Value> {
        let plain = || self.graph.apply(Quantize::default(), &[x, self.scale, self.zero_point]);
        self.fused(x)?.map_or_else(plain, Ok)
    }

    /// The node that makes `x` or what `x` is a clamp of, and the bounds, if nothing else reads them.
    fn before_clamp(&self, x: Value) -> Option<(&Node, (f32, f32))> {
        let making = |x| self.graph.producer(x).filter(|_| self.graph.read_count(x) == 1);
        let node = making(x)?;
        match node.downcast::<Unary>() {
            Some(clamp) => Some((making(node.inputs[0])?, clamp.bounds()?)),
            None => Some((node, (f32::NEG_INFINITY, f32::INFINITY))),
        }
    }

    fn combination(self, node: &Node, bounds: (f32, f32)) -> Option<(Combination, [Value; 2])> {
        let (function, [left, right]) = as_binary(node)?;
        let ((left, first), (right, mut second)) =
            (bytes_behind(self.graph, left)?, bytes_behind(self.graph, right)?);
        match function {
            Binary::Add | Binary::Mul => {}
            Binary::Sub => second.scale = -second.scale,
            _ => return None,
        }
        let multiplies = function == Binary::Mul;
        Some((
            Combination { multiplies, inputs: [first, second], bounds, output: self.to },
            [left, right],
        ))
    }

    fn pooled(self, pool: Pool, x: Value) -> Result<Option<Value>> {
        let graph = self.graph;
        let (Some((bytes, from)), Some([_, scale, zero_point]), true) =
            (bytes_behind(graph, x), dequantized(graph, x), QuantizedPool::suits(&pool))
        else {
            return Ok(None);
        };
        let to = if pool.pooling == Pooling::Max { from } else { self.to };
        let mut bytes = graph.apply(QuantizedPool { pool, from, to }, &[bytes])?;
        if to != self.to {
            bytes =
                self.rounded(graph.apply(Dequantize::default(), &[bytes, scale, zero_point])?)?;
        }
        Ok(Some(bytes))
    }

    /// Whether each result of `node` is one of its inputs' elements, which all come from bytes.
    /// Rounding keeps their order, so it may come first.
    fn picks_levels(&self, node: &Node) -> bool {
        let picks = matches!(node.downcast(), Some(Binary::Min | Binary::Max))
            || matches!(
                node.downcast(),
                Some(Reduce { reduction: Reduction::Min | Reduction::Max, .. })
            )
            || node.is::<Select>();
        let mut floats = node.inputs.iter().filter(|&&input| self.graph.dtype(input) == DType::F32);
        picks && floats.all(|&input| bytes_behind(self.graph, input).is_some())
    }

    /// `node` on bytes, if it only moves elements: rounding its inputs instead gives the same.
    fn moved(self, node: &Node) -> Result<Option<Value>> {
        let moves =
            matches!(node.role(), Role::Rearranges | Role::Joins) || self.picks_levels(node);
        let Some(operator) = node.operator().filter(|_| moves) else { return Ok(None) };
        let convert = |&input: &Value| match self.graph.dtype(input) {
            DType::F32 => self.rounded(input),
            _ => Ok(input),
        };
        let mut inputs = node.inputs.iter().map(convert).collect::<Result<Vec<_>>>()?;
        if node.downcast() == Some(&Pad::Constant) && inputs.len() == 2 {
            inputs.push(
                self.graph.constant(
                    self.graph.known(self.zero_point).unwrap_or_default().into_shape([])?,
                ),
            );
        }
        Ok(self.graph.apply_shared(operator.clone(), &inputs)?.pop())
    }
}
