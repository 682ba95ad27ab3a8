//! The functions that make tensors, and that ask what a value is.

use std::ptr;

use tenrun::tensor::{TensorList, TensorMap, try_vec};
use tenrun::{DType, Shape};

use super::calls::{New, Out};
use super::containers::type_of;
use super::memory::{AllocatorHandle, HOST, MemoryInfo};
use super::types::{MAP, SEQUENCE, TENSOR, TensorInfo, TypeInfo, element_code, element_type};
use super::value::{Elements, Foreign, Value, byte_len, shape_of};
use crate::array::Array;
use crate::failure::{Result, ensure, invalid, unsupported};

pub fn CreateTensorAsOrtValue(
    allocator: AllocatorHandle,
    sizes: Array<i64>,
    rank: usize,
    code: i32,
    out: New<Value>,
) -> Result {
    // SAFETY: the header has `rank` sizes.
    let (dtype, shape) = (element_type(code)?, shape_of(unsafe { sizes.with_len(rank) }?)?);
    allocator.ensure_host()?;
    let elements = if dtype == DType::String {
        Elements::Strings(try_vec(Vec::new(), shape.element_count()?)?.into())
    } else {
        let len = byte_len(dtype, &shape)?;
        let start = allocator.allocate(len)?;
        // SAFETY: it has this many bytes. Rust may not read those that were never written.
        unsafe { start.write_bytes(0, len) };
        Elements::Foreign(Foreign { start, owner: Some(allocator) })
    };
    out.set(Value::new(dtype, shape, elements).into())
}

pub fn CreateTensorWithDataAsOrtValue(
    info: &MemoryInfo,
    start: *mut u8,
    len: usize,
    sizes: Array<i64>,
    rank: usize,
    code: i32,
    out: New<Value>,
) -> Result {
    info.ensure_host()?;
    // SAFETY: the header has `rank` sizes.
    let shape = shape_of(unsafe { sizes.with_len(rank) }?)?;
    out.set(over(element_type(code)?, shape, (start, len), None)?.into())
}

pub fn CreateTensorWithDataAndDeleterAsOrtValue(
    owner: AllocatorHandle,
    start: *mut u8,
    len: usize,
    sizes: Array<i64>,
    rank: usize,
    code: i32,
    out: New<Value>,
) -> Result {
    owner.ensure_host()?;
    // SAFETY: the header has `rank` sizes.
    let shape = shape_of(unsafe { sizes.with_len(rank) }?)?;
    out.set(over(element_type(code)?, shape, (start, len), Some(owner))?.into())
}

/// After a failure the memory is still the caller's.
fn over(
    dtype: DType,
    shape: Shape,
    (start, len): (*mut u8, usize),
    owner: Option<AllocatorHandle>,
) -> Result<Value> {
    let needed = byte_len(dtype, &shape)?;
    ensure!(needed <= len, "{dtype}{shape} needs {needed} bytes, but {len} were given");
    ensure!(needed == 0 || !start.is_null(), "the elements of {dtype}{shape} are null");
    Ok(Value::new(dtype, shape, Elements::Foreign(Foreign { start, owner })))
}

/// It serves `GetTensorData` too.
pub fn GetTensorMutableData(value: &Value, out: Out<*mut u8>) -> Result {
    out.set(value.tensor()?.start()?)
}

pub fn TensorAt(value: &Value, position: Array<i64>, rank: usize, out: Out<*mut u8>) -> Result {
    // SAFETY: the header has `rank` indices.
    let (tensor, position) = (value.tensor()?, unsafe { position.with_len(rank) }?);
    let (size, axes) =
        (byte_len(tensor.dtype, &Shape::default())?, position.iter().zip(&tensor.sizes));
    let is_inside =
        rank == tensor.sizes.len() && axes.clone().all(|(at, &size)| (0..size).contains(at));
    ensure!(is_inside, "{position:?} is not a position in shape {}", tensor.shape);
    let index = axes.fold(0, |index, (at, size)| index * size + at);
    out.set(tensor.start()?.wrapping_add(index as usize * size))
}

pub fn GetTensorSizeInBytes(value: &Value, out: Out<usize>) -> Result {
    out.set(value.tensor()?.byte_len()?)
}

pub fn GetTensorMemoryInfo(value: &Value, out: Out<&MemoryInfo>) -> Result {
    value.tensor()?;
    out.set(&HOST)
}

pub fn GetTensorTypeAndShape(value: &Value, out: New<TensorInfo>) -> Result {
    let tensor = value.tensor()?;
    out.set(TensorInfo::new(tensor.dtype, &tensor.sizes).into())
}

pub fn GetTensorElementTypeAndShapeDataReference(
    value: &Value,
    code: Out<i32>,
    sizes: Out<*const i64>,
    rank: Out<usize>,
) -> Result {
    let tensor = value.tensor()?;
    code.set(element_code(tensor.dtype))?;
    sizes.set(tensor.sizes.first().map_or(ptr::null(), |_| tensor.sizes.as_ptr()))?;
    rank.set(tensor.sizes.len())
}

/// An optional that holds nothing has no type.
pub fn GetTypeInfo(value: &Value, out: Out<Option<Box<TypeInfo>>>) -> Result {
    out.set(match value {
        Value::Tensor(tensor) => {
            Some(TypeInfo::Tensor(TensorInfo::new(tensor.dtype, &tensor.sizes)).into())
        }
        Value::Container(container) => Some(type_of(container).into()),
        Value::Absent => None,
    })
}

pub fn GetValueType(value: &Value, out: Out<i32>) -> Result {
    out.set(match value {
        Value::Tensor(_) => TENSOR,
        Value::Container(it) if it.as_variant::<TensorList>().is_ok() => SEQUENCE,
        Value::Container(it) if it.as_variant::<TensorMap>().is_ok() => MAP,
        _ => 0,
    })
}

pub fn IsTensor(value: &Value, out: Out<i32>) -> Result {
    out.set(matches!(value, Value::Tensor(_)).into())
}

pub fn IsSparseTensor(_: &Value, out: Out<i32>) -> Result {
    out.set(0)
}

pub fn HasValue(value: &Value, out: Out<i32>) -> Result {
    out.set((!matches!(value, Value::Absent)).into())
}

type Values<'a> = Array<Option<&'a Value>>;

pub fn CopyTensors(
    _environment: &(),
    sources: Values,
    targets: Values,
    stream: *mut (),
    count: usize,
) -> Result {
    if !stream.is_null() {
        return Err(unsupported("streams"));
    }
    // SAFETY: the header has `count` sources and targets.
    for pair in unsafe { sources.with_len(count)?.iter().zip(targets.with_len(count)?) } {
        let (Some(source), Some(target)) = pair else { return Err(invalid("a tensor is null")) };
        target.tensor()?.write(&source.view()?.to_tensor())?;
    }
    Ok(())
}
