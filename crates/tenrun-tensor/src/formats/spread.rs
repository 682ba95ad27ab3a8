use std::collections::HashSet;

use crate::{DType, Error, Optional, Result, Tensor, TensorList, TensorMap};

/// Replaces each list, map and optional by its tensors, for formats that hold only arrays.
pub(crate) fn spread<'a>(
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
) -> Result<Vec<(String, &'a Tensor)>> {
    let mut entries = Vec::new();
    for (name, tensor) in tensors {
        add(&mut entries, name.as_ref().to_owned(), tensor);
    }
    let mut names = HashSet::new();
    match entries.iter().find(|(name, _)| !names.insert(name.clone())) {
        Some((name, _)) => Err(Error::Unsupported(format!("two entries are named {name:?}"))),
        None => Ok(entries),
    }
}

fn add<'a>(entries: &mut Vec<(String, &'a Tensor)>, name: String, tensor: &'a Tensor) {
    let parts = if tensor.dtype() != DType::Variant {
        return entries.push((name, tensor));
    } else if let Ok(map) = tensor.as_variant::<TensorMap>() {
        add(entries, format!("{name}.keys"), &map.keys);
        return add(entries, format!("{name}.values"), &map.values);
    } else if let Ok(list) = tensor.as_variant::<TensorList>() {
        &list.tensors[..]
    } else if let Ok(optional) = tensor.as_variant::<Optional>() {
        match optional.components.as_deref().unwrap_or_default() {
            [only] => return add(entries, name, only),
            components => components,
        }
    } else {
        return entries.push((name, tensor));
    };
    for (index, part) in parts.iter().enumerate().filter(|(_, part)| !TensorList::is_unset(part)) {
        add(entries, format!("{name}.{index}"), part);
    }
}
