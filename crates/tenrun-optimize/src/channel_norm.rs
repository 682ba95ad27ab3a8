//! Writes instance and group normalization with sums over the image's own axes.
//!
//! They come as layer normalization of rows, between two reshapes. Those would keep an image
//! channels-first, and so cost a transpose on each side.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Dim, Graph, Result, Value};
use tenrun_ops::{Binary, Build, LayerNorm, Reduction, Reshape, ShapeOf, Unary};
use tenrun_tensor::DType;

use crate::matching::{as_binary, replace_values};

/// An image as rows of `[batch, groups, the rest]`.
#[derive(Clone, Copy)]
struct Groups {
    image: Value,
    rank: usize,
    channels: usize,
    count: usize,
}

pub fn spell_out(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        // PyTorch's group normalization is an instance normalization between two more reshapes.
        let is_outermost = |(it, _): &(Groups, f32)| groups(graph, it.image).is_none();
        let Some((groups, epsilon)) = restored(graph, node).filter(is_outermost) else {
            return Ok(None);
        };
        let mean = groups.mean(graph, groups.image)?;
        let squares = graph.binary(Binary::SquaredDifference, groups.image, mean)?;
        let factor =
            graph.unary(Unary::Rsqrt, graph.add(groups.mean(graph, squares)?, epsilon)?)?;
        graph.mul(graph.sub(groups.image, mean)?, factor).map(Some)
    })
}

impl Groups {
    /// The mean of each group of `x`, given for each of its channels.
    fn mean(self, graph: &Rewriter, x: Value) -> Result<Value> {
        let means = graph.reduce(Reduction::Mean, x, &Vec::from_iter(2..self.rank as i64), true)?;
        if self.count == self.channels {
            return Ok(means);
        }
        let (count, each) = (self.count as i64, (self.channels / self.count) as i64);
        let means =
            graph.reduce(Reduction::Mean, graph.reshape(means, &[0, count, each])?, &[2], true)?;
        let mut sizes = vec![1; self.rank];
        (sizes[0], sizes[1]) = (0, count * each);
        graph.reshape(graph.expand(means, graph.ints(&[each]))?, &sizes)
    }
}

fn groups(graph: &Rewriter, rows: Value) -> Option<Groups> {
    let (Reshape { zero_copies: true }, &[image, sizes]) = graph.made_by(rows)? else {
        return None;
    };
    let (dims, sizes) = (graph.fact(image).dims?, graph.known_ints(sizes)?);
    let (&[_, Dim::Known(channels), _, ..], &[0, count, -1]) = (&dims[..], &sizes[..]) else {
        return None;
    };
    let count = if count == 0 { channels } else { usize::try_from(count).ok()? };
    let fits = graph.dtype(image) == DType::F32
        && (1..=i32::MAX as usize).contains(&channels)
        && channels.is_multiple_of(count);
    fits.then_some(Groups { image, rank: dims.len(), channels, count })
}

/// The groups and the epsilon, if `node` gives normalized rows the shape of their image again.
fn restored(graph: &Rewriter, node: &Node) -> Option<(Groups, f32)> {
    let (Reshape { .. }, &[result, shape]) = (node.downcast()?, &node.inputs[..]) else {
        return None;
    };
    let (rows, epsilon) = normalized(graph, result)?;
    let groups = groups(graph, rows)?;
    let sizes = graph.fact(groups.image).shape();
    let restores = graph.made_by(shape) == Some((&ShapeOf::ALL, &[groups.image]))
        || sizes.is_some() && sizes == graph.fact(node.outputs[0]).shape();
    restores.then_some((groups, epsilon))
}

/// The rows and the epsilon, if `value` is those rows normalized.
fn normalized(graph: &Rewriter, value: Value) -> Option<(Value, f32)> {
    let before =
        |value, function, neutral| unchanged(graph, value, function, neutral).unwrap_or(value);
    let value = before(before(value, Binary::Add, 0.0), Binary::Mul, 1.0);
    let node = graph.producer(value).filter(|_| graph.read_count(value) == 1)?;
    if let (Some(&LayerNorm { epsilon, centred: true }), &[rows]) =
        (node.downcast(), &node.inputs[..])
    {
        return Some((rows, epsilon));
    }
    // Only one instance normalization is looked through.
    graph.made_by::<LayerNorm>(*node.inputs.first()?)?;
    let (groups, epsilon) = restored(graph, node)?;
    (groups.rank == 3 && groups.count == groups.channels).then_some((groups.image, epsilon))
}

/// `x`, if `value` is `function` of that and of a constant that leaves it as it is.
fn unchanged(graph: &Rewriter, value: Value, function: Binary, neutral: f32) -> Option<Value> {
    let (found, [x, other]) = as_binary(graph.producer(value)?)?;
    let constant = graph.constant_of(other).filter(|_| found == function)?;
    let fits = match (graph.fact(x).dims()?, &constant.shape()[..]) {
        (&[_, rows, _], &[count, 1]) => rows.may_equal(count),
        _ => false,
    };
    let is_neutral =
        || Some(constant.load().ok()?.as_slice::<f32>().ok()?.iter().all(|&it| it == neutral));
    (fits && graph.read_count(value) == 1 && is_neutral()?).then_some(x)
}
