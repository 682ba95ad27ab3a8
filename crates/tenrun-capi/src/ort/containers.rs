//! Sequences and maps. What goes into one, or comes out, is the caller's own copy.

use std::collections::BTreeMap;

use tenrun::custom::Fact;
use tenrun::tensor::{ByteString, TensorList, TensorMap};
use tenrun::{DType, Port, Tensor};

use super::calls::{New, Out};
use super::types::{MAP, SEQUENCE, TypeInfo, element_code};
use super::value::Value;
use crate::array::Array;
use crate::failure::{Failure, Result, ensure, invalid};

fn neither() -> Failure {
    invalid("the value is not a sequence or a map")
}

/// The tensors in a sequence may differ in shape, so it has none.
pub fn type_of(container: &Tensor) -> TypeInfo {
    let any = |dtype| {
        Box::new(TypeInfo::of(&Port::new("", &Fact::ranked(dtype, None)), &BTreeMap::new()))
    };
    if let Ok(TensorMap { keys, values }) = container.as_variant() {
        return TypeInfo::Map(element_code(keys.dtype()), any(values.dtype()));
    }
    let Ok(TensorList { element_dtype, tensors, .. }) = container.as_variant() else {
        return TypeInfo::Opaque;
    };
    TypeInfo::Sequence(match tensors.first() {
        Some(first) if *element_dtype == DType::Variant => type_of(first).into(),
        _ => any(*element_dtype),
    })
}

pub fn CreateValue(
    parts: Array<Option<&Value>>,
    count: usize,
    kind: i32,
    out: New<Value>,
) -> Result {
    let copy = |part: &Option<&Value>| {
        Ok(part.ok_or_else(|| invalid("a part is null"))?.view()?.to_tensor())
    };
    // SAFETY: the header has `count` parts.
    let parts = unsafe { parts.with_len(count) }?.iter().map(copy).collect::<Result<Vec<_>>>()?;
    let container = match (kind, &parts[..]) {
        (MAP, [keys, values]) => {
            ensure!(
                matches!(keys.dtype(), DType::I64 | DType::String),
                "keys cannot be {}",
                keys.dtype()
            );
            let [keys, values] = [keys, values].map(|it| it.reshape([it.len()]));
            Tensor::from_variant(in_order(&TensorMap::new(keys?, values?)?)?)
        }
        (SEQUENCE, [first, ..]) => {
            ensure!(
                parts.iter().all(|it| it.dtype() == first.dtype()),
                "a sequence's parts differ in type"
            );
            Tensor::from_variant(TensorList::new(first.dtype(), parts))
        }
        _ => return Err(invalid(format_args!("{count} parts make no value of kind {kind}"))),
    };
    out.set(Value::Container(container).into())
}

pub fn GetValueCount(value: &Value, out: Out<usize>) -> Result {
    let Value::Container(container) = value else { return Err(neither()) };
    out.set(container.as_variant::<TensorList>().map_or(2, |list| list.tensors.len()))
}

/// The parts of a map are its keys and its values.
pub fn GetValue(value: &Value, index: i32, _allocator: &(), out: New<Value>) -> Result {
    let Value::Container(container) = value else { return Err(neither()) };
    let part = match (container.as_variant::<TensorMap>(), usize::try_from(index)) {
        (Ok(map), Ok(0)) => in_order(map)?.keys,
        (Ok(map), Ok(1)) => in_order(map)?.values,
        (Err(_), Ok(index)) => container.as_variant::<TensorList>()?.get(index)?,
        _ => return Err(invalid(format_args!("the value has no part {index}"))),
    };
    out.set(Value::of(part)?.into())
}

/// ONNX Runtime's maps are sorted, and keep the first value of a key.
fn in_order(TensorMap { keys, values }: &TensorMap) -> Result<TensorMap> {
    fn positions<K: Ord>(keys: &[K]) -> Vec<usize> {
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&at| &keys[at]);
        order.dedup_by_key(|&mut at| &keys[at]);
        order
    }
    let order = match keys.as_slice::<ByteString>() {
        Ok(texts) => positions(texts),
        Err(_) => positions(&keys.cast_to_vec::<i64>()?),
    };
    let pick = |tensor: &Tensor| match tensor.dtype().size() {
        Some(size) => {
            let bytes = tensor.as_bytes()?;
            let picked =
                Vec::from_iter(order.iter().flat_map(|at| &bytes[at * size..][..size]).copied());
            Tensor::from_bytes(tensor.dtype(), [order.len()], &picked)
        }
        None => tensor
            .as_slice::<ByteString>()
            .map(|all| Vec::from_iter(order.iter().map(|&at| all[at].clone())).into()),
    };
    Ok(TensorMap::new(pick(keys)?, pick(values)?)?)
}
