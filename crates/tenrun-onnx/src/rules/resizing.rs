//! Resizing, and moves between space and depth.

use super::convolution::padded_window;
use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        rule("Col2Im", 18.., columns_to_image),
        rule("DepthToSpace", 1.., |node| blocks(node, depth_to_space)),
        rule("Resize", 10, |node| scale_from_corner(node, node.input(1)?)),
        rule("Resize", 11.., resize),
        rule("SpaceToDepth", 1.., |node| blocks(node, space_to_depth)),
        rule("Upsample", 1..=6, upsample_images),
        rule("Upsample", 7.., |node| scale_from_corner(node, node.require_moved("scales", 9, 1)?)),
    ]
}

fn blocks(
    node: &Node,
    rearrange: fn(&Builder, Value, i64, DepthOrder) -> Result<Value>,
) -> Result<Value> {
    let orders = [("DCR", DepthOrder::ChannelsInnermost), ("CRD", DepthOrder::ChannelsOutermost)];
    let x = node.to_channels_last(node.input(0)?, 4)?;
    node.to_channels_first(
        rearrange(node, x, node.require("blocksize")?, node.choice("mode", &orders)?)?,
        4,
    )
}

/// Resizes `inputs[0]`; with its channels last, if it is a batch of images.
fn apply(node: &Node, mut resize: Resize, inputs: &[Value]) -> Result<Value> {
    if node.fact(inputs[0]).rank() != Some(4) {
        return node.apply(resize, inputs);
    }
    let moved = |axis: i64| Ok([0, 3, 1, 2][resolve_axis(axis, 4)?]);
    let axes = resize.axes.unwrap_or_else(|| vec![0, 1, 2, 3]);
    resize.axes = Some(axes.into_iter().map(moved).collect::<Result<_>>()?);
    super::pooling::channels_last(node, resize, inputs, 4)
}

fn upsample_images(node: &Node) -> Result<Value> {
    let scales = [1f32, 1.0, node.require("height_scale")?, node.require("width_scale")?];
    scale_from_corner(node, node.constant(Tensor::from(scales)))
}

/// Before version 11, the nearest element is the next lower when growing, and else the next higher.
fn scale_from_corner(node: &Node, scales: Value) -> Result<Value> {
    let scale = |x: Value, scales: Value, interpolation: Interpolation| {
        let (target, coordinates) = (ResizeTarget::Scales, Coordinates::Asymmetric);
        apply(
            node,
            Resize { target, coordinates, interpolation, ..Resize::default() },
            &[x, scales],
        )
    };
    let mut x = node.input(0)?;
    if node.choice("mode", &[("nearest", false), ("linear", true), ("bilinear", true)])? {
        return scale(x, scales, Interpolation::Linear);
    }
    if node
        .known_number(node.reduce(Reduction::Min, scales, &[0], false)?)
        .is_none_or(|it| it < 1.0)
    {
        x = scale(x, node.min(scales, 1)?, Interpolation::Nearest(Rounding::Up))?;
    }
    scale(x, node.max(scales, 1)?, Interpolation::Nearest(Rounding::Down))
}

fn sampling(node: &Node) -> Result<Resize> {
    let roundings = [
        ("round_prefer_floor", Rounding::HalfDown),
        ("round_prefer_ceil", Rounding::HalfUp),
        ("floor", Rounding::Down),
        ("ceil", Rounding::Up),
    ];
    let interpolations = [
        ("nearest", Interpolation::Nearest(node.choice("nearest_mode", &roundings)?)),
        ("linear", Interpolation::Linear),
        ("cubic", Interpolation::Cubic { coefficient: node.get_or("cubic_coeff_a", -0.75)? }),
    ];
    let coordinates = [
        ("half_pixel", Coordinates::HalfPixel),
        ("half_pixel_symmetric", Coordinates::HalfPixelSymmetric),
        ("pytorch_half_pixel", Coordinates::HalfPixelOrFirst),
        ("tf_half_pixel_for_nn", Coordinates::PixelCenter),
        ("asymmetric", Coordinates::Asymmetric),
        ("align_corners", Coordinates::AlignCorners),
        (
            "tf_crop_and_resize",
            Coordinates::Crop { fill: node.get_or("extrapolation_value", 0.0)? },
        ),
    ];
    let policies = [
        ("stretch", ResizeTarget::Sizes),
        ("not_larger", ResizeTarget::Within),
        ("not_smaller", ResizeTarget::Covering),
    ];
    Ok(Resize {
        axes: node.get::<&[i64]>("axes")?.filter(|axes| !axes.is_empty()).map(<[i64]>::to_vec),
        target: node.choice("keep_aspect_ratio_policy", &policies)?,
        interpolation: node.choice("mode", &interpolations)?,
        coordinates: node.choice("coordinate_transformation_mode", &coordinates)?,
        antialias: node.get_or("antialias", false)?,
        exclude_outside: node.get_or("exclude_outside", false)?,
        multiplies_by_step: false,
    })
}

fn resize(node: &Node) -> Result<Value> {
    // An empty tensor stands for an input that is left out.
    let given = |position| node.optional(position).filter(|&it| node.known_size(it, 0) != Some(0));
    let (mut resize, region) = (sampling(node)?, given(1));
    let target = match (given(2), given(3)) {
        (_, Some(sizes)) => sizes,
        (Some(scales), None) => {
            resize.target = ResizeTarget::Scales;
            scales
        }
        (None, None) => return Err(invalid!("it needs scales or sizes")),
    };
    let mut inputs = vec![node.input(0)?, target];
    inputs.extend(region.filter(|_| matches!(resize.coordinates, Coordinates::Crop { .. })));
    apply(node, resize, &inputs)
}

fn columns_to_image(node: &Node) -> Result<Value> {
    let [_, image, block] = node.inputs()?;
    let spatial = node.known_size(image, 0).or(node.known_size(block, 0)).filter(|&rank| rank < 32);
    let spatial =
        spatial.ok_or_else(|| unsupported!("the image's rank is not known until run time"))?;
    node.forward::<3>(ColumnsToImage { window: padded_window(node, spatial)? })
}
