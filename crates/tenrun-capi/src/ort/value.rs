//! `OrtValue`, and how it becomes a model's input or is made of an output.

use std::sync::{Arc, Mutex};
use std::{ptr, slice};

use smallvec::SmallVec;
use tenrun::tensor::{ByteString, Optional};
use tenrun::{DType, Shape, Tensor, TensorView};

use super::memory::AllocatorHandle;
use crate::failure::{Code, Result, ensure, invalid, unsupported};
use crate::loading::locked;

/// Clones share their elements, as a binding does with the value that it was given.
#[derive(Clone)]
pub enum Value {
    Tensor(Arc<TensorValue>),
    /// A list or a map, which never changes.
    Container(Tensor),
    /// An optional that holds nothing.
    Absent,
}

pub struct TensorValue {
    pub dtype: DType,
    pub shape: Shape,
    /// The same, as C reads it.
    pub sizes: SmallVec<[i64; 6]>,
    pub elements: Elements,
}

pub enum Elements {
    Foreign(Foreign),
    Output(Mutex<Output>),
    Strings(Mutex<Vec<Vec<u8>>>),
}

/// Memory of the caller's, or of an allocator that then frees it.
pub struct Foreign {
    pub start: *mut u8,
    pub owner: Option<AllocatorHandle>,
}

/// A model's output may share its memory with a weight, so it is made the caller's own only when
/// that asks for the pointer. Until then it goes to the next run as it is.
pub struct Output {
    tensor: Tensor,
    start: Option<*mut u8>,
}

// SAFETY: the header leaves it to callers not to write elements while a run reads them, and
// allocators serve any thread.
unsafe impl Send for TensorValue {}
// SAFETY: a shared value only gives out its pointer, and all that it changes is behind a lock.
unsafe impl Sync for TensorValue {}

impl Drop for Foreign {
    fn drop(&mut self) {
        // SAFETY: the memory is that allocator's, and the last value that pointed to it is gone.
        self.owner.iter().for_each(|owner| unsafe { owner.free(self.start) });
    }
}

pub fn shape_of(sizes: &[i64]) -> Result<Shape> {
    let size = |&size| {
        usize::try_from(size)
            .map_err(|_| Code::FAIL.because(format_args!("{sizes:?} is not a shape")))
    };
    sizes.iter().map(size).collect()
}

/// ONNX Runtime packs narrower types, which tenrun holds a byte each.
pub fn byte_len(dtype: DType, shape: &Shape) -> Result<usize> {
    ensure!(dtype != DType::String, "a tensor of strings has no bytes of its own");
    let size = dtype.size().filter(|_| dtype.bits() >= 8);
    let size =
        size.ok_or_else(|| unsupported(format_args!("inputs and outputs of {dtype} in C")))?;
    Ok(shape.element_count()? * size)
}

impl TensorValue {
    pub fn byte_len(&self) -> Result<usize> {
        byte_len(self.dtype, &self.shape)
    }

    /// The elements stay there for as long as the value lives.
    pub fn start(&self) -> Result<*mut u8> {
        match &self.elements {
            Elements::Foreign(foreign) => Ok(foreign.start),
            Elements::Output(output) => match &mut *locked(output) {
                Output { start: Some(start), .. } => Ok(*start),
                Output { tensor, start } => {
                    Ok(*start.insert(tensor.write_bytes(<[u8]>::as_mut_ptr)?))
                }
            },
            Elements::Strings(_) => {
                Err(unsupported("pointers to strings; use GetStringTensorContent"))
            }
        }
    }

    fn view(&self) -> Result<TensorView<'_>> {
        match &self.elements {
            Elements::Strings(strings) => {
                let strings =
                    Vec::from_iter(locked(strings).iter().map(|it| ByteString::from(&it[..])));
                return Ok(Tensor::new(self.shape.clone(), strings)?.into());
            }
            Elements::Output(output) => {
                if let Output { tensor, start: None } = &*locked(output) {
                    return Ok(tensor.clone().into());
                }
            }
            Elements::Foreign(_) => {}
        }
        let bytes = match self.byte_len()? {
            0 => &[],
            // SAFETY: the length was checked when the value was made, and the header has the caller
            // keep the memory, and leave it alone during a run.
            len => unsafe { slice::from_raw_parts(self.start()?, len) },
        };
        Ok(TensorView::from_bytes(self.dtype, self.shape.clone(), bytes)?)
    }

    /// Fails unless `tensor` can be [written](Self::write) here.
    pub fn ensure_fits(&self, tensor: &Tensor) -> Result {
        let (dtype, shape) = (tensor.dtype(), tensor.shape());
        let fits = (dtype, shape) == (self.dtype, &self.shape);
        ensure!(fits, "a value of {}{} cannot take {dtype}{shape}", self.dtype, self.shape);
        Ok(())
    }

    pub fn write(&self, tensor: &Tensor) -> Result {
        self.ensure_fits(tensor)?;
        if let Elements::Strings(strings) = &self.elements {
            *locked(strings) = strings_of(tensor)?;
        } else if !tensor.is_empty() {
            let bytes = tensor.as_bytes()?;
            // SAFETY: the value has as many bytes, since its type and shape are the same.
            unsafe { ptr::copy(bytes.as_ptr(), self.start()?, bytes.len()) };
        }
        Ok(())
    }
}

fn strings_of(tensor: &Tensor) -> Result<Vec<Vec<u8>>> {
    Ok(tensor.as_slice::<ByteString>()?.iter().map(|it| it.to_vec()).collect())
}

impl Value {
    pub fn new(dtype: DType, shape: Shape, elements: Elements) -> Self {
        let sizes = shape.iter().map(|&size| size as i64).collect();
        Self::Tensor(Arc::new(TensorValue { dtype, shape, sizes, elements }))
    }

    pub fn of(tensor: Tensor) -> Result<Self> {
        let (dtype, shape) = (tensor.dtype(), tensor.shape().clone());
        let elements = match dtype {
            DType::Variant => {
                return match tensor.as_variant::<Optional>() {
                    Ok(optional) => optional.value().cloned().map_or(Ok(Self::Absent), Self::of),
                    Err(_) => Ok(Self::Container(tensor)),
                };
            }
            DType::String => Elements::Strings(strings_of(&tensor)?.into()),
            _ => byte_len(dtype, &shape)
                .map(|_| Elements::Output(Output { tensor, start: None }.into()))?,
        };
        Ok(Self::new(dtype, shape, elements))
    }

    pub fn tensor(&self) -> Result<&TensorValue> {
        let Self::Tensor(tensor) = self else { return Err(invalid("the value is not a tensor")) };
        Ok(tensor)
    }

    /// Numbers are not copied.
    pub fn view(&self) -> Result<TensorView<'_>> {
        match self {
            Self::Tensor(tensor) => tensor.view(),
            Self::Container(container) => Ok(container.clone().into()),
            Self::Absent => Ok(Tensor::from_variant(Optional::none()).into()),
        }
    }
}
