//! Convolutions. ONNX puts channels first and the graph puts them last, so each is wrapped in
//! transposes, which a later pass cancels.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![rule("Conv", 1.., conv), rule("ConvTranspose", 1.., conv_transpose)]
}

/// An attribute with `length` entries, each `default` if it is absent or empty.
pub fn per_axis(node: &Node, name: &str, length: usize, default: usize) -> Result<Vec<usize>> {
    let given = node.get::<Vec<usize>>(name)?.filter(|list| !list.is_empty());
    let list = given.unwrap_or_else(|| vec![default; length]);
    ensure!(list.len() == length, "attribute {name:?} needs {length} entries, but is {list:?}");
    let is_sane = list.iter().all(|&entry| (default..1 << 30).contains(&entry));
    ensure!(is_sane, "attribute {name:?} cannot be {list:?}");
    Ok(list)
}

/// The attributes `strides`, `dilations`, `pads` and `auto_pad`.
pub fn window(node: &Node, spatial: usize) -> Result<Window> {
    let window = padded_window(node, spatial)?;
    let paddings = [
        ("NOTSET", window.padding.clone()),
        ("", window.padding.clone()),
        ("VALID", Window::plain(spatial).padding),
        ("SAME_UPPER", Padding::SameUpper),
        ("SAME_LOWER", Padding::SameLower),
    ];
    Ok(Window { padding: node.choice("auto_pad", &paddings)?, ..window })
}

/// [`window`] for an operator without `auto_pad`.
pub fn padded_window(node: &Node, spatial: usize) -> Result<Window> {
    let pads = per_axis(node, "pads", 2 * spatial, 0)?;
    Ok(Window {
        strides: per_axis(node, "strides", spatial, 1)?,
        dilations: per_axis(node, "dilations", spatial, 1)?,
        padding: Padding::Explicit((0..spatial).map(|it| (pads[it], pads[spatial + it])).collect()),
    })
}

/// The number of spatial axes of a convolution, whose weights must agree with `kernel_shape`.
pub fn spatial_rank(node: &Node, x: Value, weights: Value) -> Result<usize> {
    let fact = node.fact(weights);
    if let Some(taps) = node.get::<Vec<usize>>("kernel_shape")?.filter(|it| !it.is_empty()) {
        let fits = |dims: &[tenrun_graph::Dim]| {
            dims.len() == taps.len() + 2 && dims[2..].iter().zip(&taps).all(|(a, b)| a.may_equal(b))
        };
        ensure!(
            fact.dims().is_none_or(fits),
            "attribute \"kernel_shape\" is {taps:?}, but the weights are {fact}"
        );
        return Ok(taps.len());
    }
    let rank = node.rank(weights).or_else(|_| node.rank(x))?;
    ensure!(rank > 2, "the weights must have a spatial axis, but are {fact}");
    Ok(rank - 2)
}

/// The node's convolution, with a bias for each output channel.
pub fn convolve(node: &Node, x: Value, weights: Value, bias: Option<Value>) -> Result<Value> {
    let spatial = spatial_rank(node, x, weights)?;
    let (window, groups) = (window(node, spatial)?, node.get_or("group", 1)?);
    let rank = spatial + 2;
    let mut inputs = vec![node.to_channels_last(x, rank)?, node.to_channels_last(weights, rank)?];
    inputs.extend(bias);
    let y = node.apply(Conv { window, groups, activation: Unary::Identity }, &inputs)?;
    node.to_channels_first(y, rank)
}

fn conv(node: &Node) -> Result<Value> {
    convolve(node, node.input(0)?, node.input(1)?, node.optional(2))
}

pub fn counts(node: &Node, counts: &[usize]) -> Value {
    node.constant(counts.iter().map(|&count| count as i64).collect::<Tensor>())
}

/// How far `sizes` positions reach if they are `steps` apart: `(sizes - 1) * steps`.
pub fn reach(node: &Node, sizes: Value, steps: &[usize]) -> Result<Value> {
    node.mul(node.sub(sizes, 1)?, counts(node, steps))
}

fn conv_transpose(node: &Node) -> Result<Value> {
    let [x, weights] = node.inputs()?;
    let spatial = spatial_rank(node, x, weights)?;
    let (window, groups) = (window(node, spatial)?, node.get_or("group", 1usize)?);
    let (before, sizes) = transposed_frame(node, &window, x, weights)?;
    let known_before = node.known_ints(before);
    let mut pads = vec![(0, 0); spatial];
    pads.iter_mut().zip(known_before.iter().flatten()).for_each(|(pad, &it)| pad.0 = it as usize);
    let computed = if known_before.is_some() { sizes } else { node.add(before, sizes)? };

    let image = node.to_channels_last(x, spatial + 2)?;
    let mut inputs = vec![image, transposed_kernel(node, weights, groups, spatial)?, computed];
    inputs.extend(node.optional(2));
    let window = Window { padding: Padding::Explicit(pads), ..window };
    let mut y =
        node.apply(ConvTranspose { window, groups, activation: Unary::Identity }, &inputs)?;
    if known_before.is_none() {
        y = node.slice_between(y, &Vec::from_iter(1..=spatial as i64), before, computed)?;
    }
    node.to_channels_first(y, spatial + 2)
}

/// What is cut before each spatial axis of a transposed convolution, and the sizes that are kept.
fn transposed_frame(
    node: &Node,
    window: &Window,
    x: Value,
    weights: Value,
) -> Result<(Value, Value)> {
    let spatial = window.strides.len();
    let extra = counts(node, &per_axis(node, "output_padding", spatial, 0)?);
    let taps = reach(node, node.sizes(weights, 2, i64::MAX)?, &window.dilations)?;
    let last_extent = node.add(node.add(taps, 1)?, extra)?;
    let full = node.add(reach(node, node.sizes(x, 2, i64::MAX)?, &window.strides)?, last_extent)?;
    let first_half = |cut: Value| match window.padding {
        Padding::SameUpper => node.div(cut, 2),
        _ => node.sub(cut, node.div(cut, 2)?),
    };
    if let Some(shape) = node.get::<&[i64]>("output_shape")?.filter(|shape| !shape.is_empty()) {
        let fits = shape.len() == spatial || shape.len() == spatial + 2;
        ensure!(fits, "attribute \"output_shape\" needs {spatial} entries, but is {shape:?}");
        let sizes = node.ints(&shape[shape.len() - spatial..]);
        return Ok((first_half(node.max(node.sub(full, sizes)?, 0)?)?, sizes));
    }
    let (before, cut) = match &window.padding {
        Padding::Explicit(pads) => {
            let (before, both): (Vec<_>, Vec<_>) = pads.iter().map(|&(a, b)| (a, a + b)).unzip();
            (counts(node, &before), counts(node, &both))
        }
        Padding::SameUpper | Padding::SameLower => {
            let cut = node.max(node.sub(last_extent, counts(node, &window.strides))?, 0)?;
            (first_half(cut)?, cut)
        }
    };
    Ok((before, node.sub(full, cut)?))
}

/// From `[inputs, outputs / groups, taps..]` to `[outputs, taps.., inputs / groups]`.
fn transposed_kernel(node: &Node, weights: Value, groups: usize, spatial: usize) -> Result<Value> {
    ensure!(groups > 0, "attribute \"group\" cannot be 0");
    if groups == 1 {
        return node.transpose(weights, &Vec::from_iter((1..spatial + 2).chain([0])));
    }
    let (groups, rest) = (counts(node, &[groups]), node.ints(&[-1]));
    let grouped =
        node.reshape_parts(weights, &[groups, rest, node.sizes(weights, 1, i64::MAX)?])?;
    let moved = node.move_axis(grouped, 1, -1)?;
    node.reshape_parts(moved, &[rest, node.sizes(moved, 2, i64::MAX)?])
}
