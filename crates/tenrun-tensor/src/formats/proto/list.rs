//! A list's metadata is varints (the count of unset slots, their indices, the element type, the
//! bound), then the element shape as a protobuf. Unset slots are left out of the tensors.

use prost::Message;

use super::{TensorShapeProto, take_varint};
use crate::wire::put_varint;
use crate::{Budget, DType, Result, TensorList, VariantTensorData, try_with_capacity};

pub(crate) fn encode(list: &TensorList) -> Result<VariantTensorData> {
    let is_unset = |index: &usize| TensorList::is_unset(&list.tensors[*index]);
    let (unset, set): (Vec<_>, Vec<_>) = (0..list.tensors.len()).partition(is_unset);
    let mut numbers = vec![unset.len() as u64];
    numbers.extend(unset.iter().map(|&index| index as u64));
    numbers.push(list.element_dtype.tensorflow_code()? as u64);
    numbers.push(list.max_len.map_or(u64::MAX, |bound| bound as u64));

    let mut metadata = Vec::new();
    numbers.into_iter().for_each(|number| put_varint(number, &mut metadata));
    metadata.extend(TensorShapeProto::new(list.element_shape.clone()).encode_to_vec());
    let tensors = set.iter().map(|&index| list.tensors[index].clone()).collect();
    Ok(VariantTensorData { metadata, tensors, ..Default::default() })
}

pub(crate) fn decode(data: VariantTensorData) -> Result<TensorList> {
    let mut metadata = &data.metadata[..];
    let mut number = || take_varint(&mut metadata).map_err(|_| data.damaged("it is cut short"));
    let unset: Vec<u64> = (0..number()?).map(|_| number()).collect::<Result<_>>()?;
    let element_dtype = DType::from_tensorflow_code(number()?.try_into().unwrap_or(i32::MAX))?;
    let max_len = usize::try_from(number()?.cast_signed()).ok();
    let _parsed = Budget::reserve(metadata.len().saturating_mul(size_of::<super::Dim>()))?;
    let shape = TensorShapeProto::decode(metadata).map_err(|error| data.damaged(error))?;

    if let Some(stray) = data.tensors.iter().find(|tensor| tensor.dtype() != element_dtype) {
        return Err(data.damaged(format!("a list of {element_dtype} holds {}", stray.dtype())));
    }
    let len = unset.len() + data.tensors.len();
    if !unset.is_sorted_by(|a, b| a < b) || unset.last().is_some_and(|&last| last >= len as u64) {
        return Err(data.damaged("its unset slots are out of order or out of range"));
    }
    let (mut tensors, marker) = (try_with_capacity(len)?, TensorList::unset());
    let mut set = data.tensors.into_iter();
    for index in unset {
        tensors.extend(set.by_ref().take(index as usize - tensors.len()));
        tensors.push(marker.clone());
    }
    tensors.extend(set);
    let element_shape = shape.sizes().map(Iterator::collect);
    Ok(TensorList { element_dtype, tensors, element_shape, max_len })
}
