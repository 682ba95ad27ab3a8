//! MediaPipe's custom operators, whose options are the bytes of a C struct.

use super::convolution::window;
use super::prelude::*;
use crate::schema::options::Border;

pub fn rules() -> Rules {
    vec![
        one("Convolution2DTransposeBias", transposed_convolution),
        many("MaxPoolingWithArgmax2D", pool_with_positions),
        one("MaxUnpooling2D", unpool),
    ]
}

/// The padding, and the `N` numbers that follow it.
fn settings<const N: usize>(node: &Node) -> Result<(Border, [i64; N])> {
    let field = |position: usize| {
        let mut bytes = [0; 4];
        let read = node.operator.custom_options.read_at(4 * position, &mut bytes);
        read.map_err(|_| invalid!("the custom options must have {} fields", N + 1))?;
        Result::<i64>::Ok(u32::from_le_bytes(bytes).into())
    };
    let mut numbers = [0; N];
    for (position, number) in numbers.iter_mut().enumerate() {
        *number = field(position + 1)?;
    }
    match field(0)? {
        1 => Ok((Border::Same, numbers)),
        2 => Ok((Border::Valid, numbers)),
        other => Err(unsupported!("option padding: kind {other} is not supported")),
    }
}

fn spatial_sizes(node: &Node, x: Value) -> Result<Value> {
    node.slice(node.shape_of(x)?, 0, 1, 3)
}

fn transposed_convolution(node: &Node) -> Result<Value> {
    let (border, [stride_w, stride_h]) = settings(node)?;
    let (x, weights) = (node.real(0)?, node.weights(1, None)?);
    let (strides, taps) = (node.ints(&[stride_h, stride_w]), spatial_sizes(node, weights)?);
    let steps = node.sub(spatial_sizes(node, x)?, 1)?;
    let overhang = match border {
        Border::Same => node.min(taps, node.add(node.binary(Binary::Mod, steps, strides)?, 1)?)?,
        Border::Valid => taps,
    };
    let sizes = node.add(node.mul(steps, strides)?, overhang)?;
    let window = window(border, &[stride_h as usize, stride_w as usize], &[1, 1]);
    let operator = ConvTranspose { window, groups: 1, activation: Unary::Identity };
    node.apply(operator, &[x, weights, sizes, node.real(2)?])
}

/// The greatest element of each window, and its row-major position there, as a float.
fn pool_with_positions(node: &Node) -> Result<Vec<Value>> {
    let (border, [stride_w, stride_h, width, height, activation]) = settings(node)?;
    if activation != 0 {
        return Err(unsupported!("option activation: function {activation} is not supported"));
    }
    let window = window(border, &[stride_h as usize, stride_w as usize], &[1, 1]);
    let taps = vec![height as usize, width as usize];
    let pool = ArgMaxPool { taps, window, overhang: Overhang::Never, index: PoolIndex::Tap };
    let found = node.apply_many(pool, &[node.real(0)?])?;
    Ok(vec![found[0], node.cast(found[1], DType::F32)?])
}

/// Puts each element at its position in a window of zeros.
fn unpool(node: &Node) -> Result<Value> {
    let (_, [stride_w, stride_h, width, height]) = settings(node)?;
    if (stride_h, stride_w) != (height, width) {
        return Err(unsupported!(
            "strides of {stride_h} and {stride_w} differ from the window's sides"
        ));
    }
    let (x, depth) = (node.real(0)?, node.scalar(DType::I64, height.saturating_mul(width))?);
    let [on, off] = [true, false].map(|flag| node.constant(Tensor::scalar(flag)));
    let encoding = compose::OneHot { depth, on, off, axis: 0, wraps: false };
    let is_here = compose::one_hot(node, node.cast(node.raw(1)?, DType::I64)?, encoding)?;
    // Each position has an image of its own, and these are interleaved.
    let shape = [node.ints(&[-1]), node.slice(node.shape_of(x)?, 0, 1, 4)?];
    let images = node.reshape_to(node.select(is_here, x, 0)?, node.concat(&shape, 0)?)?;
    let no_crops = node.constant(Tensor::zeros(DType::I64, [2, 2])?);
    compose::batch_to_space(node, images, node.ints(&[height, width]), no_crops)
}
