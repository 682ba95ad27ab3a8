//! Tensors and containers as they cross to JavaScript, where they are `Packed` in `js/values.ts`.

use js_sys::{Array, Uint8Array, Uint32Array};
use tenrun::custom::invalid;
use tenrun::tensor::{ByteString, Optional, TensorList, TensorMap};
use tenrun::{Content, DType, Shape, Tensor};
use wasm_bindgen::prelude::*;

use crate::error::Result;

pub fn to_js(tensor: &Tensor) -> Result<JsValue> {
    let (kind, contents): (_, JsValue) = match tensor.dtype() {
        DType::Variant => {
            if let Ok(optional) = tensor.as_variant::<Optional>() {
                return optional.value().map_or(Ok(JsValue::NULL), to_js);
            } else if let Ok(TensorMap { keys, values }) = tensor.as_variant() {
                ("map", Array::of2(&to_js(keys)?, &to_js(values)?).into())
            } else {
                let list: &TensorList = tensor.as_variant()?;
                let parts = (0..list.tensors.len()).map(|at| to_js(&list.get(at)?));
                ("list", parts.collect::<Result<Array>>()?.into())
            }
        }
        DType::String => {
            let text = |it: &ByteString| {
                str::from_utf8(it).map_or_else(|_| Uint8Array::from(&it[..]).into(), JsValue::from)
            };
            ("string", tensor.as_slice()?.iter().map(text).collect::<Array>().into())
        }
        dtype => (dtype.name(), Uint8Array::from(tensor.as_bytes()?).into()),
    };
    let shape: Array = tensor.shape().iter().map(|&size| JsValue::from(size)).collect();
    Ok(Array::of3(&kind.into(), &shape, &contents).into())
}

/// `content` is what the input holds, if it is a container.
pub fn from_js(value: JsValue, content: Option<&Content>) -> Result<Tensor> {
    if let Some(Content::Optional(inner)) = content {
        let held =
            (!value.is_null()).then(|| from_js(value, inner.content.as_deref())).transpose()?;
        return Ok(Tensor::from_variant(held.map_or_else(Optional::none, Optional::some)));
    }
    let packed: Array =
        value.dyn_into().map_err(|_| invalid!("an input that is not optional is null"))?;
    let (kind, contents) = (packed.get(0).as_string().unwrap_or_default(), packed.get(2));
    let shape: Shape =
        Uint32Array::new(&packed.get(1)).to_vec().into_iter().map(|it| it as usize).collect();
    let parts = || contents.unchecked_ref::<Array>().iter();
    Ok(match (&kind[..], content) {
        ("list", Some(Content::List(element))) => {
            let tensors = parts()
                .map(|it| from_js(it, element.content.as_deref()))
                .collect::<Result<Vec<_>>>()?;
            if let Some(odd) = tensors.iter().find(|it| it.dtype() != element.dtype) {
                return Err(
                    invalid!("a list of {} cannot hold {}", element.dtype, odd.dtype()).into()
                );
            }
            Tensor::from_variant(TensorList::new(element.dtype, tensors))
        }
        ("map", Some(&Content::Map { key, .. })) => {
            let part = |at| from_js(contents.unchecked_ref::<Array>().get(at), None);
            let (keys, values) = (part(0)?, part(1)?);
            let keys = if keys.is_empty() { Tensor::zeros(key, [0])? } else { keys };
            if keys.dtype() != key {
                return Err(invalid!("a map's keys must be {key}, not {}", keys.dtype()).into());
            }
            Tensor::from_variant(TensorMap::new(keys, values)?)
        }
        ("list" | "map", _) => {
            return Err(invalid!("a {kind} was given for an input that takes none").into());
        }
        ("string", _) => {
            let bytes = |it: JsValue| {
                it.as_string().map_or_else(|| Uint8Array::new(&it).to_vec(), Vec::from)
            };
            Tensor::new(shape, Vec::from_iter(parts().map(|it| ByteString::from(&bytes(it)[..]))))?
        }
        _ => Tensor::from_bytes(
            kind.parse()?,
            shape,
            &contents.unchecked_ref::<Uint8Array>().to_vec(),
        )?,
    })
}
