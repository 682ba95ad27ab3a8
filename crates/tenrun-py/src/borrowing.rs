//! Inputs that a model reads where NumPy has them.

use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;
use tenrun::{DType, Port, Tensor, TensorView};

use crate::arrays::{Object, as_array, in_input, to_input};
use crate::calls::OrRaise;
use crate::device::DeviceTensor;

/// An input of one call. It must be dropped with the GIL held.
pub enum Input {
    /// Contiguous elements of this type. The buffer keeps the array from being freed or resized.
    Borrowed(DType, PyUntypedBuffer),
    Converted(Tensor),
}

impl Input {
    pub fn new(value: &Object<'_>, port: &Port) -> PyResult<Self> {
        let formats = formats_of(port.dtype);
        if formats.is_empty() || value.is_instance_of::<DeviceTensor>() {
            return to_input(value, port).map(Self::Converted);
        }
        let array = as_array(value, None).map_err(|error| in_input(value.py(), error, port))?;
        match PyUntypedBuffer::get(&array) {
            Ok(buffer)
                if formats.contains(&buffer.format().to_bytes())
                    && Some(buffer.item_size()) == port.dtype.size()
                    && buffer.len_bytes() > 0
                    && buffer.is_c_contiguous() =>
            {
                Ok(Self::Borrowed(port.dtype, buffer))
            }
            _ => to_input(&array, port).map(Self::Converted),
        }
    }

    #[allow(unsafe_code, reason = "Python gives a buffer as a pointer")]
    pub fn view(&self) -> PyResult<TensorView<'_>> {
        match self {
            Self::Borrowed(dtype, buffer) => {
                let (start, len) = (buffer.buf_ptr().cast::<u8>(), buffer.len_bytes());
                // SAFETY: a contiguous buffer that is not empty is `len` bytes from `start`, which
                // stay there until it is released, and `self` holds it. As with NumPy's own
                // functions, the caller must not write to the array from another thread meanwhile.
                let bytes = unsafe { std::slice::from_raw_parts(start, len) };
                TensorView::from_bytes(*dtype, buffer.shape(), bytes).or_raise()
            }
            Self::Converted(tensor) => Ok(tensor.into()),
        }
    }
}

/// The `struct` module's codes that may stand for `dtype`, in native byte order and alignment.
fn formats_of(dtype: DType) -> &'static [&'static [u8]] {
    match dtype {
        DType::F16 | DType::F32 | DType::F64 => &[b"e", b"f", b"d"],
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => &[b"b", b"h", b"i", b"l", b"q"],
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => &[b"B", b"H", b"I", b"L", b"Q"],
        DType::Complex64 | DType::Complex128 => &[b"Zf", b"Zd"],
        _ => &[],
    }
}
