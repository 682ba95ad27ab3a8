//! Gives a transposed convolution of levels integer products. A dense layer makes each pixel's share
//! in every tap, and the shares that overlap are added as floats.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Result, Value};
use tenrun_ops::internals::{KERNEL_AXES, Product};
use tenrun_ops::*;
use tenrun_optimize::quantized::{dequantized, dequantized_weights};

use crate::operators::OverlapAdd;

pub fn split(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let suits = |it: &&ConvTranspose| it.groups == 1 && it.window.strides.len() <= KERNEL_AXES;
    let Some(layer) = node.downcast::<ConvTranspose>().filter(suits) else { return Ok(None) };
    let (Some([x, scale, zero_point]), Some([weights, scales, zero_points])) =
        (dequantized(graph, node.inputs[0]), dequantized_weights(graph, node.inputs[1], 0))
    else {
        return Ok(None);
    };
    let fits = is_byte(graph.dtype(x)) && graph.dtype(weights) == graph.dtype(zero_points);
    let Some(kernel) = graph.fact(weights).shape().filter(|it| fits && !it.contains(&0)) else {
        return Ok(None);
    };

    let last = kernel.len() - 1;
    let taps: usize = kernel[1..last].iter().product();
    let by_tap = graph.transpose(weights, &Vec::from_iter((1..last).chain([0, last])))?;
    let matrix = graph.reshape(by_tap, &[-1, kernel[last] as i64])?;
    let product = Product::Dense(MatMul { transpose_b: true, ..MatMul::default() });
    if !product.suits(graph.dtype(x), &graph.fact(matrix)) {
        return Ok(None);
    }
    let for_each_tap = |parameter| {
        let sizes = graph.ints(&[taps as i64, kernel[0] as i64]);
        graph.reshape(graph.expand(graph.reshape(parameter, &[-1])?, sizes)?, &[-1])
    };
    let inputs = [matrix, for_each_tap(zero_points)?, x, for_each_tap(scales)?, scale, zero_point];
    let dense = QuantizedLayer { product, activation: Unary::Identity, output: None };
    let shares = graph.apply(dense, &inputs)?;
    let sum = OverlapAdd { layer: layer.clone(), kernel };
    graph.apply(sum, &[&[shares], &node.inputs[2..]].concat()).map(Some)
}
