//! Inputs from NumPy arrays, and sequences, optionals and maps from lists, `None` and dictionaries.

use pyo3::buffer::{PyBuffer, PyUntypedBuffer};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use tenrun::tensor::npy::type_code;
use tenrun::tensor::{ByteString, Optional, TensorList, TensorMap};
use tenrun::{Content, DType, Port, Tensor};

use crate::calls::{OrRaise, invalid};
use crate::device::DeviceTensor;
use crate::exit::Pass;
use crate::outputs::filled_by_numpy;

/// Converting fewer elements takes less time than getting the GIL back may.
const WORTH_DETACHING: usize = 1 << 16;

pub type Object<'py> = Bound<'py, PyAny>;

pub fn as_array<'py>(value: &Object<'py>, dtype: Option<&str>) -> PyResult<Object<'py>> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    AS_ARRAY.import(value.py(), "numpy", "asarray")?.call1((value, dtype))
}

/// The value as an input for `port`. Numbers are converted, unless that would change an integer.
pub fn to_input(value: &Object<'_>, port: &Port) -> PyResult<Tensor> {
    if let Some(tensor) = DeviceTensor::within(value) {
        return Ok(tensor);
    }
    let _pass = Pass::take(value.py());
    let input = to_value(value, port.dtype, port.content.as_deref());
    input.map_err(|error| in_input(value.py(), error, port))
}

pub fn in_input(py: Python<'_>, error: PyErr, port: &Port) -> PyErr {
    _ = error.add_note(py, format!("in input {port}"));
    error
}

fn to_value(value: &Object<'_>, dtype: DType, content: Option<&Content>) -> PyResult<Tensor> {
    Ok(match content {
        Some(Content::Optional(_)) if value.is_none() => Tensor::from_variant(Optional::none()),
        Some(Content::Optional(inner)) => Tensor::from_variant(Optional::some(to_value(
            value,
            inner.dtype,
            inner.content.as_deref(),
        )?)),
        Some(Content::List(inner)) => {
            let items =
                value.try_iter()?.map(|it| to_value(&it?, inner.dtype, inner.content.as_deref()));
            Tensor::from_variant(TensorList::new(inner.dtype, items.collect::<PyResult<_>>()?))
        }
        Some(&Content::Map { key, value: dtype }) => {
            let map = value.cast::<PyDict>()?;
            let (keys, values) = (to_tensor(&map.keys(), key)?, to_tensor(&map.values(), dtype)?);
            Tensor::from_variant(TensorMap { keys, values })
        }
        _ => to_tensor(value, dtype)?,
    })
}

/// The usual input, an array of floats for a `float32` port, in one pass.
fn from_floats(value: &Object<'_>) -> PyResult<Option<Tensor>> {
    let Ok(buffer) = PyUntypedBuffer::get(value) else { return Ok(None) };
    let zeros = || Tensor::zeros(DType::F32, buffer.shape()).or_raise();
    match (buffer.format().to_bytes(), buffer.as_typed::<f32>()) {
        (b"f", Ok(floats)) if buffer.is_c_contiguous() => {
            let mut tensor = zeros()?;
            floats.copy_to_slice(value.py(), tensor.as_mut_slice().or_raise()?)?;
            Ok(Some(tensor))
        }
        (b"f" | b"d", _) if buffer.item_count() >= WORTH_DETACHING => {
            let tensor = filled_by_numpy(zeros()?, value)?;
            // An infinity may be an overflow, which the slower way refuses.
            let floats = tensor.as_slice::<f32>().or_raise()?.iter();
            let has_infinity = floats.fold(false, |any, it| any | it.is_infinite());
            Ok((!has_infinity).then_some(tensor))
        }
        _ => Ok(None),
    }
}

fn to_tensor(value: &Object<'_>, dtype: DType) -> PyResult<Tensor> {
    if dtype == DType::F32
        && let Some(tensor) = from_floats(value)?
    {
        return Ok(tensor);
    }
    let array = as_array(value, (dtype == DType::String).then_some("O"))?;
    let shape: Vec<usize> = array.getattr("shape")?.extract()?;
    let flat = array.call_method0("ravel")?;
    if dtype == DType::String {
        let string = |item: Object<'_>| match item.cast::<PyString>() {
            Ok(text) => Ok(ByteString::from(text.to_str()?)),
            Err(_) => Ok(ByteString::from(item.extract::<&[u8]>()?)),
        };
        let strings = flat.try_iter()?.map(|item| string(item?)).collect::<PyResult<Vec<_>>>()?;
        return Tensor::new(&shape[..], strings).or_raise();
    }
    let described = flat.getattr("dtype")?;
    let code: String = described.getattr("str")?.extract()?;
    let own =
        DType::ALL.iter().copied().find(|&it| type_code(it).is_some_and(|it| code[1..] == it[1..]));
    let own = own.ok_or_else(|| invalid(format_args!("an array of {described} is not {dtype}")))?;
    let flat = if code.starts_with('>') { flat.call_method0("byteswap")? } else { flat };
    let bytes = PyBuffer::<u8>::get(&flat.call_method1("view", ("u1",))?)?;
    let mut tensor = Tensor::zeros(own, &shape[..]).or_raise()?;
    tensor.write_bytes(|target| bytes.copy_to_slice(value.py(), target)).or_raise()??;
    if own == dtype || tensor.len() < WORTH_DETACHING {
        return tensor.convert_to(dtype).or_raise();
    }
    value.py().detach(|| tensor.convert_to(dtype)).or_raise()
}
