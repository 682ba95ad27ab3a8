//! Convolutions and pools.

use super::prelude::*;
use crate::schema::options::{Activation, Border};

pub fn rules() -> Rules {
    vec![
        one("CONV_2D", convolve),
        one("DEPTHWISE_CONV_2D", convolve_depthwise),
        one("CONV_3D", convolve_volume),
        one("TRANSPOSE_CONV", transposed),
        one("CONV_3D_TRANSPOSE", transposed_volume),
        one("AVERAGE_POOL_2D", |it| pool(it, Pooling::Average)),
        one("MAX_POOL_2D", |it| pool(it, Pooling::Max)),
        one("L2_POOL_2D", root_mean_square_pool),
    ]
}

pub fn window(border: Border, strides: &[usize], dilations: &[usize]) -> Window {
    Window {
        strides: strides.into(),
        dilations: dilations.into(),
        padding: border.padding(strides.len()),
    }
}

fn convolve(node: &Node) -> Result<Value> {
    let it: options::Conv2D = node.options()?;
    let window = window(it.padding, &[it.stride_h, it.stride_w], &[it.dilation_h, it.dilation_w]);
    let channels = node.size(0, 3)?.zip(node.size(1, 3)?);
    let groups = channels.and_then(|(all, in_group)| all.checked_div(in_group)).unwrap_or(1);
    convolution(node, node.weights(1, None)?, window, groups.max(1), it.activation)
}

fn convolve_depthwise(node: &Node) -> Result<Value> {
    let it: options::DepthwiseConv2D = node.options()?;
    let window = window(it.padding, &[it.stride_h, it.stride_w], &[it.dilation_h, it.dilation_w]);
    // Converters write 0 for the multiplier at times, so the shapes come first.
    let from_option = node.size(1, 3)?.map(|outputs| outputs / it.depth_multiplier.max(1));
    let groups = node.size(0, 3)?.or(from_option);
    let groups = groups.ok_or_else(|| unsupported!("the number of channels must be fixed"))?;
    convolution(node, node.weights(1, Some(&[3, 1, 2, 0]))?, window, groups, it.activation)
}

fn convolve_volume(node: &Node) -> Result<Value> {
    let (window, activation) = volume_options(node)?;
    convolution(node, node.weights(1, Some(&[4, 0, 1, 2, 3]))?, window, 1, activation)
}

fn volume_options(node: &Node) -> Result<(Window, Activation)> {
    let it: options::Conv3D = node.options()?;
    let strides = [it.stride_d, it.stride_h, it.stride_w];
    let dilations = [it.dilation_d, it.dilation_h, it.dilation_w];
    Ok((window(it.padding, &strides, &dilations), it.activation))
}

fn convolution(
    node: &Node,
    weights: Value,
    window: Window,
    groups: usize,
    activation: Activation,
) -> Result<Value> {
    let inputs = Vec::from_iter([node.real(0)?, weights].into_iter().chain(node.bias(2, [0, 1])?));
    let y = node.apply(Conv { window, groups, activation: Unary::Identity }, &inputs)?;
    node.activate(y, activation)
}

fn transposed(node: &Node) -> Result<Value> {
    let it: options::TransposeConv = node.options()?;
    let window = window(it.padding, &[it.stride_h, it.stride_w], &[1, 1]);
    transposed_convolution(node, node.weights(1, None)?, window, it.activation)
}

fn transposed_volume(node: &Node) -> Result<Value> {
    let (window, activation) = volume_options(node)?;
    transposed_convolution(node, node.weights(1, Some(&[3, 0, 1, 2, 4]))?, window, activation)
}

/// The inputs are the output's shape, the weights, the image and the bias.
fn transposed_convolution(
    node: &Node,
    weights: Value,
    window: Window,
    activation: Activation,
) -> Result<Value> {
    let sizes = node.slice(node.vector(0)?, 0, 1, -1)?;
    let inputs = [node.real(2)?, weights, sizes].into_iter().chain(node.bias(3, [2, 1])?);
    let operator = ConvTranspose { window, groups: 1, activation: Unary::Identity };
    node.activate(node.apply(operator, &Vec::from_iter(inputs))?, activation)
}

fn pool_options(node: &Node, pooling: Pooling) -> Result<(Pool, Activation)> {
    let it: options::Pool2D = node.options()?;
    let window = window(it.padding, &[it.stride_h, it.stride_w], &[1, 1]);
    let taps = vec![it.filter_h, it.filter_w];
    Ok((Pool { pooling, taps, window, overhang: Overhang::Never }, it.activation))
}

fn pool(node: &Node, pooling: Pooling) -> Result<Value> {
    let (pool, activation) = pool_options(node, pooling)?;
    node.activate(node.apply(pool, &[node.real(0)?])?, activation)
}

fn root_mean_square_pool(node: &Node) -> Result<Value> {
    let (pool, activation) = pool_options(node, Pooling::Average)?;
    let mean_square = node.apply(pool, &[node.unary(Unary::Square, node.real(0)?)?])?;
    node.activate(node.unary(Unary::Sqrt, mean_square)?, activation)
}
