//! Dense products, look-ups, masks, and the layers that do nothing outside training.

use super::*;

pub(super) fn rules() -> Rules {
    vec![
        simple("Dense", Kept, |it| {
            bias_and_activation(it, it.matmul(it.x()?, it.weight("kernel")?)?)
        }),
        simple("EinsumDense", Dropped, einsum_dense),
        full("Embedding", embedding),
        full("Masking", masking),
        simple("InputLayer", Kept, unchanged),
        simple("ActivityRegularization", Kept, unchanged),
        simple("AlphaDropout", Kept, unchanged),
        simple("Dropout", Kept, unchanged),
        simple("GaussianDropout", Kept, unchanged),
        simple("GaussianNoise", Kept, unchanged),
        simple("Identity", Kept, unchanged),
        simple("RandomContrast", Dropped, unchanged),
        simple("RandomFlip", Dropped, unchanged),
        simple("RandomHeight", Dropped, unchanged),
        simple("RandomRotation", Dropped, unchanged),
        simple("RandomTranslation", Dropped, unchanged),
        simple("RandomWidth", Dropped, unchanged),
        simple("RandomZoom", Dropped, unchanged),
        simple("SpatialDropout1D", Kept, unchanged),
        simple("SpatialDropout2D", Kept, unchanged),
        simple("SpatialDropout3D", Kept, unchanged),
    ]
}

fn unchanged(layer: &Layer) -> Result<Value> {
    Ok(layer.input()?.value)
}

fn einsum_dense(layer: &Layer) -> Result<Value> {
    let mut y =
        einsum(layer, layer.config.get("equation")?, &[layer.x()?, layer.weight("kernel")?])?;
    if layer.config.has("bias_axes") {
        y = layer.add(y, layer.weight("bias")?)?;
    }
    activation::activate(layer, y)
}

fn embedding(layer: &Layer) -> Result<Vec<Signal>> {
    let tokens = layer.input()?.value;
    let value = layer.gather(layer.weight("embeddings")?, layer.cast(tokens, DType::I32)?, 0)?;
    let mask = layer.config.flag("mask_zero")?.then(|| layer.binary(Compare::NotEqual, tokens, 0));
    Ok(vec![Signal { value, mask: mask.transpose()? }])
}

fn masking(layer: &Layer) -> Result<Vec<Signal>> {
    let x = layer.x()?;
    let differs = layer.binary(Compare::NotEqual, x, layer.config.get_or("mask_value", 0.0)?)?;
    let mask = layer.reduce(Reduction::Max, differs, &[-1], false)?;
    Ok(vec![Signal { value: layer.select(align_mask(layer, mask, x)?, x, 0)?, mask: Some(mask) }])
}
