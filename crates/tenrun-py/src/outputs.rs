//! Tensors as NumPy arrays, and sequences, optionals and maps as lists, `None` and dictionaries.
//!
//! A model may give one string or tensor a million times over at no cost, where Python gets a copy
//! of each. So each copy is paid for before it is made.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};
use tenrun::tensor::npy::type_code;
use tenrun::tensor::{ByteString, Optional, TensorList, TensorMap};
use tenrun::{DType, Tensor};

use crate::arrays::{Object, as_array};
use crate::bounds::{Bounds, Call};
use crate::calls::OrRaise;
use crate::device::DeviceTensor;
use crate::exit::Pass;

// About what CPython takes for each of these besides their content.
const STRING_OVERHEAD: usize = 64;
const ARRAY_OVERHEAD: usize = 320;
const MAP_ENTRY_OVERHEAD: usize = 100;

/// Owns the memory of an array, which is why an output needs no copy.
#[pyclass(frozen, module = "tenrun._native")]
struct Memory {
    tensor: Tensor,
    address: usize,
}

#[pymethods]
impl Memory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, self.tensor.shape().iter())?)?;
        interface.set_item("typestr", type_code(self.tensor.dtype()))?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
    }
}

/// Has NumPy convert `values` into the elements of a new `tensor`, which it does without the GIL.
pub fn filled_by_numpy(mut tensor: Tensor, values: &Object<'_>) -> PyResult<Tensor> {
    let (py, address) = (values.py(), address_of(&mut tensor)?);
    let memory = Bound::new(py, Memory { tensor: tensor.clone(), address })?;
    as_array(memory.as_any(), None)?.set_item(py.Ellipsis(), values)?;
    Ok(tensor)
}

fn address_of(tensor: &mut Tensor) -> PyResult<usize> {
    tensor.write_bytes(|it| it.as_mut_ptr().expose_provenance()).or_raise()
}

/// [`Call::value`] under the default limits.
pub fn to_python(py: Python<'_>, tensor: Tensor) -> PyResult<Object<'_>> {
    Bounds::default().begin_call(py, None)?.value(tensor)
}

impl<'py> Call<'py> {
    pub fn dictionary<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a String>,
        tensors: Vec<Tensor>,
    ) -> PyResult<Bound<'py, PyDict>> {
        self.dictionary_with(names, tensors, |_, _| None)
    }

    /// `kept` gives the outputs that are not to become arrays.
    pub fn dictionary_with<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a String>,
        tensors: Vec<Tensor>,
        kept: impl Fn(&String, &Tensor) -> Option<DeviceTensor>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let _pass = Pass::take(self.py);
        let dictionary = PyDict::new(self.py);
        for (name, tensor) in names.into_iter().zip(tensors) {
            match kept(name, &tensor) {
                Some(kept) => dictionary.set_item(name, kept)?,
                None => dictionary.set_item(name, self.value(tensor)?)?,
            }
        }
        Ok(dictionary)
    }

    /// The caller's own, writable value. Elements are copied only if something else shares them.
    pub fn value(&mut self, tensor: Tensor) -> PyResult<Object<'py>> {
        let _pass = Pass::take(self.py);
        match tensor.dtype() {
            DType::Variant => self.container(&tensor),
            DType::String => self.strings(&tensor),
            narrow if type_code(narrow).is_none() => {
                let wide = if narrow.is_float() { DType::F32 } else { DType::I8 };
                self.spend(byte_count(&tensor, wide))?;
                self.array(tensor.cast(wide).or_raise()?)
            }
            dtype => {
                if !tensor.is_writable_in_place() {
                    self.spend(byte_count(&tensor, dtype))?;
                }
                self.array(tensor)
            }
        }
    }

    fn array(&self, mut tensor: Tensor) -> PyResult<Object<'py>> {
        let address = address_of(&mut tensor)?;
        as_array(Bound::new(self.py, Memory { tensor, address })?.as_any(), None)
    }

    fn strings(&mut self, tensor: &Tensor) -> PyResult<Object<'py>> {
        let (py, strings) = (self.py, PyList::empty(self.py));
        // A pointer to each is in the list, and then in the array too.
        self.spend(tensor.len().saturating_mul(2 * size_of::<usize>()))?;
        for bytes in tensor.as_slice::<ByteString>().or_raise()? {
            let text = bytes.to_str();
            self.spend(STRING_OVERHEAD + text.map_or(bytes.len(), size_in_python))?;
            strings.append(match text {
                Ok(text) => PyString::new(py, text).into_any(),
                Err(_) => PyBytes::new(py, bytes).into_any(),
            })?;
        }
        as_array(&strings, Some("O"))?.call_method1("reshape", (tensor.shape().to_vec(),))
    }

    fn container(&mut self, tensor: &Tensor) -> PyResult<Object<'py>> {
        if let Ok(TensorList { tensors, .. }) = tensor.as_variant() {
            let (list, mut last_keys) = (PyList::empty(self.py), None);
            for item in tensors {
                self.spend(ARRAY_OVERHEAD)?;
                list.append(match item.as_variant() {
                    Ok(map) => self.map(map, &mut last_keys)?,
                    Err(_) => self.value(item.clone())?,
                })?;
            }
            return Ok(list.into_any());
        }
        if let Ok(map) = tensor.as_variant() {
            return self.map(map, &mut None);
        }
        // A runner's variant is empty until its first call.
        match tensor.as_variant().ok().and_then(Optional::value) {
            Some(value) => self.value(value.clone()),
            None => Ok(self.py.None().into_bound(self.py)),
        }
    }

    /// The maps of a classifier all have the same keys, so the `last` ones are kept for the next.
    fn map<'t>(
        &mut self,
        TensorMap { keys, values }: &'t TensorMap,
        last: &mut Option<(&'t Tensor, Vec<Object<'py>>)>,
    ) -> PyResult<Object<'py>> {
        self.spend(keys.len().saturating_mul(MAP_ENTRY_OVERHEAD))?;
        let (_, keys) = match last {
            Some(last) if last.0 == keys => last,
            _ => last.insert((keys, self.elements(keys)?)),
        };
        let (map, keys) = (PyDict::new(self.py), keys.iter());
        match values.as_slice::<f32>() {
            Ok(floats) => {
                floats.iter().zip(keys).try_for_each(|(it, key)| map.set_item(key, it))?
            }
            Err(_) => {
                let mut pairs = self.elements(values)?.into_iter().zip(keys);
                pairs.try_for_each(|(it, key)| map.set_item(key, it))?;
            }
        }
        Ok(map.into_any())
    }

    fn elements(&mut self, vector: &Tensor) -> PyResult<Vec<Object<'py>>> {
        self.value(vector.clone())?.call_method0("tolist")?.extract()
    }
}

fn byte_count(tensor: &Tensor, dtype: DType) -> usize {
    tensor.len().saturating_mul(dtype.size().unwrap_or(0))
}

/// CPython stores every character of a string at the width of its widest.
fn size_in_python(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    let width = match text.chars().max() {
        Some('\u{10000}'..) => 4,
        Some('\u{100}'..) => 2,
        _ => 1,
    };
    width * text.chars().count()
}
