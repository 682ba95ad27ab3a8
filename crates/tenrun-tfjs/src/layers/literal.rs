//! The constants and type names in a Keras configuration. Every number is `int32` or `float32`.

use crate::json::{FromJson, excerpt};
use crate::prelude::*;

/// The entries of a list or a tuple.
pub(super) fn items(json: &Json) -> Option<Vec<&Json>> {
    match json {
        Json::Array(entries) if !json[0].is_string() => Some(entries.iter().collect()),
        _ if json["class_name"] == "__tuple__" => {
            items(json["config"].get("value").or(json.get("items")).unwrap_or(&json["config"]))
        }
        _ => None,
    }
}

/// A number, nested lists of numbers, or an array that Keras saved with its type.
pub(super) fn literal(json: &Json) -> Result<Tensor> {
    if json[0] == "_CONSTANT_VALUE" {
        return literal(&json[2]);
    }
    if json["class_name"] == "__numpy__" || json["class_name"] == "__tensor__" {
        let dtype = dtype_named(json["config"]["dtype"].as_str().unwrap_or_default())?;
        return Ok(literal(&json["config"]["value"])?.cast(dtype)?);
    }
    let misfit = || unsupported!("{} is neither a tensor nor an array of numbers", excerpt(json));
    let (mut shape, mut level) = (Vec::new(), vec![json]);
    while let Some(len) = level.first().and_then(|it| items(it)).map(|it| it.len()) {
        let lists = level.into_iter().map(|it| items(it).filter(|it| it.len() == len));
        level = lists.collect::<Option<Vec<_>>>().ok_or_else(misfit)?.concat();
        shape.push(len);
    }
    let flat = if level.iter().any(|it| it.is_f64() || it.is_string()) {
        level.into_iter().map(f32::from_json).collect::<Option<Tensor>>()
    } else if level.iter().any(|it| it.is_boolean()) {
        level.into_iter().map(Json::as_bool).collect()
    } else {
        level.into_iter().map(|it| i32::try_from(it.as_i64()?).ok()).collect()
    };
    Ok(flat.ok_or_else(misfit)?.into_shape(shape)?)
}

/// Narrower types are refused, since they would round or wrap around.
pub(super) fn dtype_named(name: &str) -> Result<DType> {
    match name {
        "float32" | "float64" => Ok(DType::F32),
        "int32" | "int64" => Ok(DType::I32),
        "bool" => Ok(DType::Bool),
        _ => Err(unsupported!("the type {name:?} is not supported")),
    }
}

/// The operands in the widest of their types.
pub(super) fn promoted(builder: &Builder, operands: &[Value]) -> Result<Vec<Value>> {
    let has = |dtype: &DType| operands.iter().any(|&it| builder.dtype(it) == *dtype);
    match [DType::F32, DType::I32].into_iter().find(has) {
        Some(widest) => operands.iter().map(|&it| builder.cast(it, widest)).collect(),
        None => Ok(operands.to_vec()),
    }
}
