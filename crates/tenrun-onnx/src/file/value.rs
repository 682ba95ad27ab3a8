//! The `.pb` files that hold one input or output of a model.

use prost::Message;
use tenrun_graph::{Content, Fact, Port, Result, ensure, invalid};
use tenrun_io::Blob;
use tenrun_tensor::{ByteString, DType, Optional, Tensor, TensorList, TensorMap};

use super::proto::{Container, MapProto, TensorProto};
use super::tensor::{Store, store, strings};
use super::types::{code_of, dtype_of};
use super::wire::decode;

/// Reads a `TensorProto`, `SequenceProto`, `OptionalProto` or `MapProto`, whichever `port` takes.
pub fn decode_value(bytes: &[u8], port: &Port) -> Result<Tensor> {
    let file = Blob::from(bytes.to_vec());
    let store = Store::new(&file, None);
    match port.content.as_deref() {
        None => store.constant(&decode::<TensorProto>(&file, "TensorProto")?.0)?.load(),
        Some(Content::Map { value, .. }) => read_map(&store, &decode(&file, "MapProto")?.0, *value),
        Some(_) => {
            let (container, _) = decode(&file, "SequenceProto or OptionalProto")?;
            read_container(&store, &container, &port.fact())
        }
    }
}

/// Writes a value as the `TensorProto`, `SequenceProto`, `OptionalProto` or `MapProto` of `port`.
pub fn encode_value(tensor: &Tensor, port: &Port) -> Result<Vec<u8>> {
    let name = port.name.clone();
    Ok(if tensor.dtype() != DType::Variant {
        store(tensor, &name)?.encode_to_vec()
    } else if let Ok(map) = tensor.as_variant::<TensorMap>() {
        MapProto { name, ..write_map(map)? }.encode_to_vec()
    } else {
        Container { name, ..write_container(tensor)? }.encode_to_vec()
    })
}

fn read_container(store: &Store, container: &Container, fact: &Fact) -> Result<Tensor> {
    let (element, is_list) = match fact.content.as_deref() {
        Some(Content::List(element)) => (element, true),
        Some(Content::Optional(element)) => (element, false),
        _ => return Err(invalid!("expected {fact}, but found a sequence or an optional")),
    };
    let map_values = match element.content.as_deref() {
        Some(Content::Map { value, .. }) => *value,
        _ => DType::F32,
    };
    let tensors = container.tensors.iter().map(|tensor| store.constant(tensor)?.load());
    let nested = container.sequences.iter().chain(&container.optionals);
    let items = tensors
        .chain(nested.map(|inner| read_container(store, inner, element)))
        .chain(container.maps.iter().map(|map| read_map(store, map, map_values)));
    let mut items = items.collect::<Result<Vec<_>>>()?;
    for item in &items {
        ensure!(item.dtype() == element.dtype, "expected {fact}, but found {}", Fact::of(item));
    }
    if is_list {
        return Ok(Tensor::from_variant(TensorList::new(element.dtype, items)));
    }
    ensure!(items.len() <= 1, "an optional cannot hold {} values", items.len());
    Ok(Tensor::from_variant(items.pop().map_or_else(Optional::none, Optional::some)))
}

fn read_map(store: &Store, map: &MapProto, dtype: DType) -> Result<Tensor> {
    let keys = match dtype_of(map.key_type)? {
        DType::String => strings(&map.string_keys),
        key_type => Tensor::from(&map.keys[..]).cast(key_type)?,
    };
    let (mut bytes, mut texts) = (Vec::new(), Vec::new());
    for stored in &map.values.tensors {
        let value = store.constant(stored)?.load()?;
        let fits = value.dtype() == dtype && value.len() == 1;
        ensure!(fits, "each value of the map must be one {dtype}, not {}", Fact::of(&value));
        match dtype {
            DType::String => texts.push(value.item::<ByteString>()?.clone()),
            _ => bytes.extend_from_slice(value.as_bytes()?),
        }
    }
    let values = match dtype {
        DType::String => Tensor::from(texts),
        _ => Tensor::from_bytes(dtype, [map.values.tensors.len()], &bytes)?,
    };
    Ok(Tensor::from_variant(TensorMap::new(keys, values)?))
}

// The codes of a container's `elem_type`.
const TENSOR: i32 = 1;
const SEQUENCE: i32 = 3;
const MAP: i32 = 4;
const OPTIONAL: i32 = 5;

fn write_container(value: &Tensor) -> Result<Container> {
    let (items, elem_type) = match value.as_variant::<Optional>() {
        Ok(optional) => (optional.components.as_deref().unwrap_or_default(), 0),
        Err(_) => (&value.as_variant::<TensorList>()?.tensors[..], TENSOR),
    };
    let mut container = Container { elem_type, ..Container::default() };
    for item in items {
        container.elem_type = if item.dtype() != DType::Variant {
            container.tensors.push(store(item, "")?);
            TENSOR
        } else if let Ok(map) = item.as_variant::<TensorMap>() {
            container.maps.push(write_map(map)?);
            MAP
        } else if item.as_variant::<Optional>().is_ok() {
            container.optionals.push(write_container(item)?);
            OPTIONAL
        } else {
            container.sequences.push(write_container(item)?);
            SEQUENCE
        };
    }
    Ok(container)
}

fn write_map(TensorMap { keys, values, .. }: &TensorMap) -> Result<MapProto> {
    let mut map = MapProto { key_type: code_of(keys.dtype())?, ..MapProto::default() };
    match keys.as_slice::<ByteString>() {
        Ok(texts) => map.string_keys = texts.iter().map(|text| text.to_vec()).collect(),
        Err(_) => map.keys = keys.cast_to_vec()?,
    }
    ensure!(values.rank() == 1, "a map's values must be scalars, not rows of {}", Fact::of(values));
    let scalar = |at: usize| match values.dtype().size() {
        Some(size) => {
            Tensor::from_bytes(values.dtype(), [], &values.as_bytes()?[at * size..][..size])
        }
        None => Ok(Tensor::scalar(values.as_slice::<ByteString>()?[at].clone())),
    };
    let tensors = (0..values.len()).map(|at| store(&scalar(at)?, "")).collect::<Result<_>>()?;
    map.values = Container { elem_type: TENSOR, tensors, ..Container::default() };
    Ok(map)
}
