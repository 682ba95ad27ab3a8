//! Pooling over windows and over whole images.

use super::*;

pub(super) fn rules() -> Rules {
    vec![
        simple("AveragePooling1D", Dropped, |it| pool(it, Pooling::Average, 1)),
        simple("AveragePooling2D", Dropped, |it| pool(it, Pooling::Average, 2)),
        simple("AveragePooling3D", Dropped, |it| pool(it, Pooling::Average, 3)),
        simple("MaxPooling1D", Dropped, |it| pool(it, Pooling::Max, 1)),
        simple("MaxPooling2D", Dropped, |it| pool(it, Pooling::Max, 2)),
        simple("MaxPooling3D", Dropped, |it| pool(it, Pooling::Max, 3)),
        simple("GlobalAveragePooling1D", Dropped, average_over_steps),
        simple("GlobalAveragePooling2D", Dropped, |it| global(it, Reduction::Mean, 2)),
        simple("GlobalAveragePooling3D", Dropped, |it| global(it, Reduction::Mean, 3)),
        simple("GlobalMaxPooling1D", Dropped, |it| global(it, Reduction::Max, 1)),
        simple("GlobalMaxPooling2D", Dropped, |it| global(it, Reduction::Max, 2)),
        simple("GlobalMaxPooling3D", Dropped, |it| global(it, Reduction::Max, 3)),
    ]
}

fn pool(layer: &Layer, pooling: Pooling, rank: usize) -> Result<Value> {
    let taps = layer.config.sizes("pool_size", rank, &[2])?;
    let plain = Window::plain(rank);
    let paddings = [("valid", plain.padding), ("same", Padding::SameUpper)];
    let padding = layer.config.choice("padding", &paddings)?;
    let window = Window { strides: layer.config.sizes("strides", rank, &taps)?, padding, ..plain };
    on_image(layer, |x| {
        layer.apply(Pool { pooling, taps, window, overhang: Overhang::Never }, &[x])
    })
}

fn global(layer: &Layer, reduction: Reduction, rank: i64) -> Result<Value> {
    reduce_spatial(layer, reduction, layer.x()?, rank)
}

fn reduce_spatial(layer: &Layer, reduction: Reduction, x: Value, rank: i64) -> Result<Value> {
    let first = if layer.config.channels_first()? { 2 } else { 1 };
    layer.reduce(reduction, x, &Vec::from_iter(first..first + rank), layer.config.flag("keepdims")?)
}

/// Keras leaves masked steps out of the mean, and TF.js does not.
fn average_over_steps(layer: &Layer) -> Result<Value> {
    let Some(mask) = layer.input()?.mask.filter(|_| layer.is_keras_3()) else {
        return global(layer, Reduction::Mean, 1);
    };
    let channels = if layer.config.channels_first()? { 1 } else { 2 };
    let weights = layer.unsqueeze(layer.cast(mask, DType::F32)?, &[channels])?;
    let sum = reduce_spatial(layer, Reduction::Sum, layer.mul(layer.x()?, weights)?, 1)?;
    layer.div(sum, reduce_spatial(layer, Reduction::Sum, weights, 1)?)
}
