//! `TfLiteTensor`. Programs read its fields directly, so they lie as in the header.
//!
//! Programs also keep its pointer to the elements from call to call. So it has memory of its own, which
//! moves only when its size changes. The model reads inputs there, and outputs are copied there.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::{ptr, slice};

use tenrun::{DType, Extent, Port, Shape, TensorView};

use super::elements::{code_of, pack_strings, size_in_c, unpack_strings};
use super::report::{Reporter, Status};
use crate::array::{Array, Room};
use crate::failure::{Result, c_string, ensure, invalid, unsupported};

// The values of `TfLiteAllocationType`.
const READ_ONLY: i32 = 1;
const IN_ARENA: i32 = 2;
const DYNAMIC: i32 = 4;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Levels {
    scale: f32,
    zero_point: i32,
}

/// `TfLiteAffineQuantization`, and then its two arrays.
#[repr(C)]
struct LevelsByChannel {
    scales: *const i32,
    zero_points: *const i32,
    axis: i32,
    arrays: [Vec<i32>; 2],
}

#[repr(C)]
pub struct Tensor {
    code: i32,
    data: Cell<*mut u8>,
    dims: Cell<*const i32>,
    levels: Levels,
    allocation_kind: i32,
    bytes: Cell<usize>,
    allocation: usize,
    name: *const c_char,
    delegate: usize,
    buffer_handle: i32,
    is_stale: bool,
    is_variable: bool,
    quantization: Quantization,
    sparsity: usize,
    dims_signature: *const i32,
    // The header's fields end here.
    pub port: Port,
    pub alias: CString,
    reporter: Reporter,
    own: RefCell<Own>,
}

#[repr(C)]
struct Quantization {
    is_affine: i32,
    levels: Option<Box<LevelsByChannel>>,
}

/// What the header's fields point to.
struct Own {
    shape: Shape,
    dims: Vec<i32>,
    /// Bytes, which start on a cache line.
    memory: tenrun::Tensor,
    _fixed: (CString, Vec<i32>),
}

/// A `TfLiteIntArray` or a `TfLiteFloatArray`: the count, and then the elements.
fn counted(elements: impl ExactSizeIterator<Item = i32>) -> Vec<i32> {
    [elements.len() as i32].into_iter().chain(elements).collect()
}

impl Tensor {
    /// It has no memory yet.
    pub fn new(port: &Port, shape: Shape, reporter: Reporter) -> Result<Self> {
        let size = |extent: &Extent| extent.fixed().map_or(-1, |size| size as i32);
        let (name, signature) = (
            c_string(&port.tensor_name),
            counted(port.shape.as_deref().unwrap_or_default().iter().map(size)),
        );
        let by_channel = port.quantization.as_ref().map(|it| {
            let scales = counted(it.scales.iter().map(|scale| scale.to_bits() as i32));
            let zero_points = counted(it.zero_points.iter().map(|&zero| zero as i32));
            Box::new(LevelsByChannel {
                scales: scales.as_ptr(),
                zero_points: zero_points.as_ptr(),
                axis: it.axis as i32,
                arrays: [scales, zero_points],
            })
        });
        let levels =
            match port.quantization.as_ref().map(|it| (&it.scales[..], &it.zero_points[..])) {
                Some((&[scale], &[zero_point])) => Levels { scale, zero_point: zero_point as i32 },
                _ => Levels::default(),
            };
        let tensor = Self {
            code: code_of(port.dtype),
            data: ptr::null_mut::<u8>().into(),
            dims: ptr::null::<i32>().into(),
            levels,
            allocation_kind: if port.dtype == DType::String { DYNAMIC } else { IN_ARENA },
            bytes: 0.into(),
            allocation: 0,
            name: name.as_ptr(),
            delegate: 0,
            buffer_handle: -1,
            is_stale: false,
            is_variable: false,
            quantization: Quantization {
                is_affine: by_channel.is_some().into(),
                levels: by_channel,
            },
            sparsity: 0,
            dims_signature: signature.as_ptr(),
            port: port.clone(),
            alias: c_string(&port.name),
            reporter,
            own: Own {
                shape: Shape::default(),
                dims: Vec::new(),
                memory: Default::default(),
                _fixed: (name, signature),
            }
            .into(),
        };
        tensor.resize(&shape).map(|_| tensor)
    }

    pub fn constant(mut self, value: &tenrun::Tensor) -> Result<Self> {
        self.allocation_kind = READ_ONLY;
        self.store(value).map(|()| self)
    }

    pub fn shape(&self) -> Shape {
        self.own.borrow().shape.clone()
    }

    /// Whether the shape is new. If the size is too, the tensor then has no elements until it is allocated.
    pub fn resize(&self, shape: &Shape) -> Result<bool> {
        let own = &mut *self.own.borrow_mut();
        if own.shape == *shape && !own.dims.is_empty() {
            return Ok(false);
        }
        ensure!(
            shape.iter().all(|&size| i32::try_from(size).is_ok()),
            "shape {shape} is too large for C"
        );
        if let Some(size) = size_in_c(self.port.dtype) {
            let len = shape.element_count()? * size;
            if self.bytes.replace(len) != len {
                self.data.set(ptr::null_mut());
            }
        }
        own.shape = shape.clone();
        own.dims.clear();
        own.dims.extend([shape.len()].iter().chain(shape.iter()).map(|&it| it as i32));
        self.dims.set(own.dims.as_ptr());
        Ok(true)
    }

    pub fn allocate(&self) -> Result {
        if self.data.get().is_null() { self.reallocate(self.bytes.get()) } else { Ok(()) }
    }

    /// Zeros take the elements' place.
    fn reallocate(&self, len: usize) -> Result {
        let mut memory = tenrun::Tensor::zeros(DType::U8, [len])?;
        self.data.set(if len > 0 { memory.as_mut_slice()?.as_mut_ptr() } else { ptr::null_mut() });
        self.bytes.set(len);
        self.own.borrow_mut().memory = memory;
        Ok(())
    }

    fn elements(&self) -> Result<&[u8]> {
        let Self { port, data, bytes, .. } = self;
        if port.dtype != DType::String && size_in_c(port.dtype).is_none() {
            return Err(unsupported(format_args!("the elements of {port} in C")));
        }
        ensure!(
            bytes.get() == 0 || !data.get().is_null(),
            "{port} has no memory; allocate the tensors first"
        );
        if bytes.get() == 0 {
            return Ok(&[]);
        }
        // SAFETY: `data` has that many bytes, and an interpreter serves one thread at a time.
        Ok(unsafe { slice::from_raw_parts(data.get(), bytes.get()) })
    }

    /// Strings take as many bytes as they need.
    fn write(&self, bytes: &[u8]) -> Result {
        if self.port.dtype == DType::String && bytes.len() != self.bytes.get() {
            self.reallocate(bytes.len())?;
        }
        let len = self.elements()?.len();
        ensure!(bytes.len() == len, "{} holds {len} bytes, not {}", self.port, bytes.len());
        // SAFETY: both have that many bytes.
        unsafe { ptr::copy(bytes.as_ptr(), self.data.get(), len) };
        Ok(())
    }

    pub fn view(&self) -> Result<TensorView<'_>> {
        match self.port.dtype {
            DType::String => Ok(unpack_strings(self.shape(), self.elements()?)?.into()),
            dtype => Ok(TensorView::from_bytes(dtype, self.shape(), self.elements()?)?),
        }
    }

    /// An output that has no form in C stays empty, so that the others can be read.
    pub fn store(&self, value: &tenrun::Tensor) -> Result {
        self.resize(value.shape())?;
        match value.dtype() {
            DType::String => self.write(&pack_strings(value.as_slice()?)?),
            dtype if size_in_c(dtype).is_none() => Ok(()),
            _ => self.allocate().and_then(|()| self.write(value.as_bytes()?)),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorType(tensor: Option<&Tensor>) -> i32 {
    tensor.map_or(0, |it| it.code)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorNumDims(tensor: Option<&Tensor>) -> i32 {
    tensor.map_or(-1, |it| it.own.borrow().shape.len() as i32)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorDim(tensor: Option<&Tensor>, axis: i32) -> i32 {
    tensor
        .and_then(|it| super::nth(&it.own.borrow().shape, axis).copied())
        .map_or(-1, |size| size as i32)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorByteSize(tensor: Option<&Tensor>) -> usize {
    tensor.map_or(0, |it| it.bytes.get())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorData(tensor: Option<&Tensor>) -> *mut u8 {
    tensor.map_or(ptr::null_mut(), |it| it.data.get())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorName(tensor: Option<&Tensor>) -> *const c_char {
    tensor.map_or(ptr::null(), |it| it.name)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorQuantizationParams(tensor: Option<&Tensor>) -> Levels {
    tensor.map(|it| it.levels).unwrap_or_default()
}

fn status(tensor: Option<&Tensor>, work: impl FnOnce(&Tensor) -> Result) -> Status {
    tensor.map_or(Status::Error, |it| it.reporter.status(|| work(it)))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorCopyFromBuffer(
    tensor: Option<&Tensor>,
    bytes: Array<u8>,
    len: usize,
) -> Status {
    status(tensor, |tensor| match tensor.allocation_kind {
        READ_ONLY => Err(invalid(format_args!("{} is a constant", tensor.port))),
        // SAFETY: the header has `len` bytes.
        _ => tensor.write(unsafe { bytes.with_len(len) }?),
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorCopyToBuffer(
    tensor: Option<&Tensor>,
    room: Room<u8>,
    len: usize,
) -> Status {
    status(tensor, |tensor| {
        let bytes = tensor.elements()?;
        ensure!(bytes.len() == len, "{} holds {} bytes, not {len}", tensor.port, bytes.len());
        // SAFETY: the header has room for `len` bytes.
        unsafe { room.fill(len, bytes.iter().copied()) }
    })
}

/// It makes room for strings, and leaves any other tensor alone.
#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorRealloc(len: usize, tensor: Option<&Tensor>) -> Status {
    status(tensor, |tensor| {
        if tensor.allocation_kind != DYNAMIC {
            return Ok(());
        }
        let mut bytes = tenrun::tensor::try_vec(0, len)?;
        bytes.iter_mut().zip(tensor.elements()?).for_each(|(byte, old)| *byte = *old);
        tensor.write(&bytes)
    })
}
