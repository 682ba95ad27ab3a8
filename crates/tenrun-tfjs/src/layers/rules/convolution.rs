//! Convolutions. The kernel's own shape counts, since TF.js leaves some options out when it saves.

use super::*;

pub(super) fn rules() -> Rules {
    vec![
        simple("Conv1D", Dropped, |it| convolution(it, 1)),
        simple("Conv2D", Dropped, |it| convolution(it, 2)),
        simple("Conv3D", Dropped, |it| convolution(it, 3)),
        simple("Conv1DTranspose", Dropped, |it| transposed(it, 1)),
        simple("Conv2DTranspose", Dropped, |it| transposed(it, 2)),
        simple("Conv3DTranspose", Dropped, |it| transposed(it, 3)),
        simple("DepthwiseConv1D", Dropped, |it| depthwise(it, 1)),
        simple("DepthwiseConv2D", Dropped, |it| depthwise(it, 2)),
        simple("SeparableConv1D", Dropped, |it| separable(it, 1)),
        simple("SeparableConv2D", Dropped, |it| separable(it, 2)),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Valid,
    Same,
    Causal,
}

/// How the layer's kernel slides over `rank` axes.
pub(super) fn window(layer: &Layer, rank: usize) -> Result<Window> {
    let edges = [("valid", Edge::Valid), ("same", Edge::Same), ("causal", Edge::Causal)];
    let padding = match layer.config.choice("padding", &edges)? {
        Edge::Valid => Padding::Explicit(vec![(0, 0); rank]),
        Edge::Same => Padding::SameUpper,
        Edge::Causal => {
            Padding::Explicit(spans(layer, rank)?.iter().map(|it| (it - 1, 0)).collect())
        }
    };
    let dilations = layer.config.sizes("dilation_rate", rank, &[1])?;
    Ok(Window { strides: layer.config.sizes("strides", rank, &[1])?, dilations, padding })
}

/// The extent of the dilated kernel along each axis.
fn spans(layer: &Layer, rank: usize) -> Result<Vec<usize>> {
    let taps = layer.config.sizes("kernel_size", rank, &[])?;
    let pairs = taps.into_iter().zip(layer.config.sizes("dilation_rate", rank, &[1])?);
    Ok(pairs
        .map(|(taps, dilation)| (taps - 1).saturating_mul(dilation).saturating_add(1))
        .collect())
}

/// Keras applies the activation in the layer's own layout, which matters for a softmax.
fn finish(layer: &Layer, convolve: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    let y = on_image(layer, |x| add_bias(layer, convolve(x)?))?;
    activation::activate(layer, y)
}

fn convolution(layer: &Layer, rank: usize) -> Result<Value> {
    let groups = layer.config.get_or("groups", 1)?;
    finish(layer, |x| convolve(layer, x, layer.weight("kernel")?, window(layer, rank)?, groups))
}

fn depthwise(layer: &Layer, rank: usize) -> Result<Value> {
    // Keras 3 renamed the weight, and a file that was edited for TF.js has the old name again.
    let kernel = layer.weight_among(&["depthwise_kernel", "kernel"])?;
    finish(layer, |x| convolve_depthwise(layer, x, kernel, window(layer, rank)?))
}

fn separable(layer: &Layer, rank: usize) -> Result<Value> {
    finish(layer, |x| {
        let kernel = layer.weight("depthwise_kernel")?;
        let x = convolve_depthwise(layer, x, kernel, window(layer, rank)?)?;
        convolve(layer, x, layer.weight("pointwise_kernel")?, Window::plain(rank), 1)
    })
}

fn transposed(layer: &Layer, rank: usize) -> Result<Value> {
    let window = window(layer, rank)?;
    let extra: Option<Vec<usize>> = layer.config.get("output_padding")?;
    let extra = extra.map(|it| if it.len() == 1 { it.repeat(rank) } else { it });
    ensure!(
        extra.as_ref().is_none_or(|it| it.len() == rank),
        "option \"output_padding\" needs {rank} sizes"
    );
    let is_same = window.padding == Padding::SameUpper;
    // The output is `size * stride + growth` long.
    let growth = |(axis, span): (usize, usize)| {
        let (span, stride) = (span as i64, window.strides[axis] as i64);
        match (extra.as_ref().map(|it| it[axis] as i64), is_same) {
            (None, true) => 0,
            (None, false) => (span - stride).max(0),
            (Some(extra), true) => span % 2 - stride + extra,
            (Some(extra), false) => span - stride + extra,
        }
    };
    let growth: Vec<_> = spans(layer, rank)?.into_iter().enumerate().map(growth).collect();
    let strides: Vec<_> = window.strides.iter().map(|&stride| stride as i64).collect();
    finish(layer, |x| {
        let sizes = layer.apply(ShapeOf { start: 1, end: -1 }, &[x])?;
        let sizes = layer.add(layer.mul(sizes, layer.ints(&strides))?, layer.ints(&growth))?;
        convolve_transposed(layer, x, layer.weight("kernel")?, sizes, window)
    })
}
