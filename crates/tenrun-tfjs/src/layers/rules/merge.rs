//! Layers that combine several inputs.

use super::*;

pub(super) fn rules() -> Rules {
    vec![
        full("Add", |it| elementwise(it, Binary::Add)),
        full("Average", average),
        full("Concatenate", concatenate),
        simple("Dot", Dropped, dot),
        full("Maximum", |it| elementwise(it, Binary::Max)),
        full("Minimum", |it| elementwise(it, Binary::Min)),
        full("Multiply", |it| elementwise(it, Binary::Mul)),
        full("Subtract", |it| elementwise(it, Binary::Sub)),
    ]
}

/// The inputs in one type.
fn operands(layer: &Layer) -> Result<Vec<Value>> {
    let mut dtypes = layer.inputs.iter().map(|input| layer.dtype(input.value));
    let first = dtypes.next().ok_or_else(|| invalid!("there are no inputs"))?;
    let dtype = if dtypes.all(|it| it == first) { first } else { DType::F32 };
    layer.inputs.iter().map(|input| layer.cast(input.value, dtype)).collect()
}

fn elementwise(layer: &Layer, function: Binary) -> Result<Vec<Signal>> {
    let operands = operands(layer)?;
    let ranks = operands.iter().map(|&x| layer.rank(x)).collect::<Result<Vec<_>>>()?;
    let highest = ranks.iter().max().map_or(0, |&rank| rank as i64);
    // The batch axis stays first, unlike in NumPy.
    let aligned = operands.iter().zip(ranks).map(|(&x, rank)| match highest - rank as i64 {
        0 => Ok(x),
        missing => layer.unsqueeze(x, &Vec::from_iter(1..=missing)),
    });
    let aligned = aligned.collect::<Result<Vec<_>>>()?;
    let skips_masked = layer.is_keras_3() && layer.inputs.iter().any(|it| it.mask.is_some());
    let value = match function {
        Binary::Mul if skips_masked => masked_product(layer, &aligned)?,
        Binary::Max | Binary::Min if skips_masked => masked_extreme(layer, function, &aligned)?,
        _ => fold(layer, function, &aligned)?,
    };
    let masks: Vec<_> = layer.inputs.iter().filter_map(|input| input.mask).collect();
    let is_masked = !masks.is_empty() && (!layer.is_keras_3() || masks.len() == operands.len());
    let combine = if layer.is_keras_3() { Binary::Or } else { Binary::And };
    Ok(vec![Signal { value, mask: is_masked.then(|| fold(layer, combine, &masks)).transpose()? }])
}

/// Each input's mask, if it has one, in a shape that broadcasts with its operand.
fn aligned_masks(layer: &Layer, operands: &[Value]) -> Result<Vec<Option<Value>>> {
    let aligned =
        |(input, &x): (&Signal, _)| input.mask.map(|it| align_mask(layer, it, x)).transpose();
    layer.inputs.iter().zip(operands).map(aligned).collect()
}

/// A masked step counts as 1, but one that is masked in every input gives 0.
fn masked_product(layer: &Layer, operands: &[Value]) -> Result<Value> {
    let masks = aligned_masks(layer, operands)?;
    let factor = |(&x, mask): (_, &Option<_>)| mask.map_or(Ok(x), |mask| layer.select(mask, x, 1));
    let factors = operands.iter().zip(&masks).map(factor).collect::<Result<Vec<_>>>()?;
    let product = fold(layer, Binary::Mul, &factors)?;
    let Some(masks) = masks.into_iter().collect::<Option<Vec<_>>>() else { return Ok(product) };
    layer.select(fold(layer, Binary::Or, &masks)?, product, 0)
}

/// At a masked step, the other side stands in.
fn masked_extreme(layer: &Layer, function: Binary, operands: &[Value]) -> Result<Value> {
    let masks = aligned_masks(layer, operands)?;
    let (mut result, mut seen) = (operands[0], masks[0]);
    for (&x, &mask) in operands.iter().zip(&masks).skip(1) {
        let x = mask.map_or(Ok(x), |mask| layer.select(mask, x, result))?;
        let earlier = seen.map_or(Ok(result), |seen| layer.select(seen, result, x))?;
        result = layer.binary(function, earlier, x)?;
        seen =
            seen.zip(mask).map(|(seen, mask)| layer.binary(Binary::Or, seen, mask)).transpose()?;
    }
    Ok(result)
}

fn average(layer: &Layer) -> Result<Vec<Signal>> {
    let sum = elementwise(layer, Binary::Add)?[0];
    let value = layer.mul(layer.cast(sum.value, DType::F32)?, 1.0 / layer.inputs.len() as f64)?;
    Ok(vec![Signal { value, ..sum }])
}

fn concatenate(layer: &Layer) -> Result<Vec<Signal>> {
    let axis = layer.config.get_or("axis", -1)?;
    let value = layer.concat(&operands(layer)?, axis)?;
    if layer.inputs.iter().all(|input| input.mask.is_none()) {
        return Ok(vec![value.into()]);
    }
    let full_mask = |input: &Signal| {
        let mask = match input.mask {
            Some(mask) => align_mask(layer, mask, input.value)?,
            None => layer.constant(Tensor::scalar(true)),
        };
        layer.expand(mask, layer.shape_of(input.value)?)
    };
    let masks =
        layer.concat(&layer.inputs.iter().map(full_mask).collect::<Result<Vec<_>>>()?, axis)?;
    let combine = if layer.is_keras_3() { Reduction::Max } else { Reduction::Min };
    Ok(vec![Signal { value, mask: Some(layer.reduce(combine, masks, &[-1], false)?) }])
}

/// For each sample, the product over one axis of each input, with all other axes of both.
fn dot(layer: &Layer) -> Result<Value> {
    let axes: Vec<i64> = layer.config.get("axes")?;
    let ([first, second], &[first_axis, second_axis] | &[first_axis @ second_axis]) =
        (&layer.inputs[..], &axes[..])
    else {
        return Err(invalid!("needs two inputs, and one or two axes"));
    };
    let (left, left_sizes) = dot_operand(layer, first.value, first_axis)?;
    let (right, right_sizes) = dot_operand(layer, second.value, second_axis)?;
    let operator = MatMul { transpose_b: true, ..MatMul::default() };
    let product = layer.apply(operator, &[left, right])?;
    if layer.rank(first.value)? + layer.rank(second.value)? == 4 {
        return layer.reshape(product, &[0, 1]);
    }
    let sizes = layer.concat(&[layer.size_of_axis(left, 0)?, left_sizes, right_sizes], 0)?;
    layer.reshape_to(product, sizes)
}

/// The operand as `[batch, rest, axis]`, and the sizes that make up the rest.
fn dot_operand(layer: &Layer, x: Value, axis: i64) -> Result<(Value, Value)> {
    let rank = layer.rank(x)?;
    let axis = resolve_axis(axis, rank)?;
    ensure!(axis > 0, "option \"axes\" names the batch axis");
    let order = Vec::from_iter((0..rank).filter(|&it| it != axis).chain([axis]));
    let mut x = layer.transpose(layer.cast(x, DType::F32)?, &order)?;
    if layer.config.flag("normalize")? {
        x = l2_normalize(layer, x, &[-1], if layer.is_keras_3() { 1e-14 } else { 1e-7 })?;
    }
    let sizes = [layer.size_of_axis(x, 0)?, layer.ints(&[-1]), layer.size_of_axis(x, -1)?];
    let rest = layer.apply(ShapeOf { start: 1, end: -1 }, &[x])?;
    Ok((layer.reshape_to(x, layer.concat(&sizes, 0)?)?, rest))
}
