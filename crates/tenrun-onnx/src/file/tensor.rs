//! Turns stored tensors into constants, and tensors into messages.

use std::cell::RefCell;
use std::collections::HashMap;

use tenrun_graph::{Constant, Error, ErrorKind, Result, ensure, invalid};
use tenrun_io::{Blob, ModelFile};
use tenrun_tensor::{
    ByteString, DType, Element, LimitExceeded, Limits, Shape, Tensor, try_with_capacity,
};

use super::packing::{pack, packed_len, unpack};
use super::proto::{SparseTensor, TensorProto};
use super::types::{code_of, dtype_of};

/// Where the bytes of a file's tensors are.
pub struct Store<'a> {
    file: &'a Blob,
    model: Option<&'a ModelFile>,
    /// Hundreds of tensors name the same external file, which is opened once.
    external: RefCell<HashMap<String, Blob>>,
}

impl<'a> Store<'a> {
    pub fn new(file: &'a Blob, model: Option<&'a ModelFile>) -> Self {
        Self { file, model, external: RefCell::default() }
    }

    pub fn constant(&self, proto: &TensorProto) -> Result<Constant> {
        let name = &proto.name;
        self.locate(proto).map_err(|error| error.at(format_args!("tensor {name:?}")))
    }

    /// The dense form of a sparse tensor.
    pub fn sparse(&self, sparse: &SparseTensor) -> Result<Constant> {
        let values = self.constant(&sparse.values)?.load()?;
        let indices = self.constant(&sparse.indices)?.load()?;
        let name = &sparse.values.name;
        let dense = shape_of(&sparse.dims).and_then(|shape| densify(&values, &indices, shape));
        Ok(dense.map_err(|error| error.at(format_args!("sparse tensor {name:?}")))?.into())
    }

    fn locate(&self, proto: &TensorProto) -> Result<Constant> {
        let (dtype, shape) = (dtype_of(proto.data_type)?, shape_of(&proto.dims)?);
        let needed = packed_len(dtype, shape.element_count()?);
        let bytes = match self.located(proto)? {
            _ if proto.is_external => self.external(proto, needed)?,
            Some(bytes) => bytes,
            None => return Ok(from_lists(proto, dtype, shape)?.into()),
        };
        check_length(dtype, &shape, bytes.len())?;
        if (1..8).contains(&dtype.bits()) {
            return Constant::deferred(dtype, shape.clone(), move || {
                unpack(&bytes.to_vec()?, dtype, &shape)
            });
        }
        let place = (bytes.position(), bytes.stamp());
        Constant::stored(dtype, shape, place, move |at, to| Ok(bytes.read_at(at, to)?))
    }

    /// The raw or packed floating-point data, which decoding has left in the file.
    fn located(&self, proto: &TensorProto) -> Result<Option<Blob>> {
        let part =
            |&[offset, length]: &[u64; 2]| self.file.slice_at(offset as usize, length as usize);
        Ok(match proto.spans.as_chunks().0 {
            [] => None,
            [only] => Some(part(only)?),
            many => Some(Blob::concat(many.iter().map(part).collect::<Result<Vec<_>, _>>()?)?),
        })
    }

    fn external(&self, proto: &TensorProto, needed: usize) -> Result<Blob> {
        let entry = |key: &str| {
            let found = proto.external_data.iter().find(|entry| entry.key == key);
            found.map(|entry| String::from_utf8_lossy(&entry.value))
        };
        let number = |key: &str, default: usize| {
            let Some(text) = entry(key) else { return Ok(default) };
            text.parse().map_err(|_| invalid!("its external data's {key} cannot be {text:?}"))
        };
        let location =
            entry("location").ok_or_else(|| invalid!("its external data has no file"))?;
        let model = self.model.ok_or_else(|| invalid!("only a model can have external data"))?;
        let mut opened = self.external.borrow_mut();
        if !opened.contains_key(&*location) {
            let file = model.sibling(&location).map_err(|error| match error {
                tenrun_io::Error::NotFound { .. } => {
                    let advice = "download it too, and keep it beside the model";
                    let message = format_args!("its external data is missing: {error}; {advice}");
                    Error::new(ErrorKind::Io, message).caused_by(error)
                }
                other => other.into(),
            })?;
            opened.insert(location.to_string(), file);
        }
        Ok(opened[&*location].slice_at(number("offset", 0)?, number("length", needed)?)?)
    }
}

fn shape_of(dims: &[i64]) -> Result<Shape> {
    LimitExceeded::check("rank", Limits::current().rank, dims.len())?;
    let shape = dims.iter().map(|&size| usize::try_from(size).ok()).collect::<Option<Shape>>();
    shape.ok_or_else(|| invalid!("a shape cannot be {dims:?}"))
}

fn check_length(dtype: DType, shape: &Shape, found: usize) -> Result<()> {
    let needed = packed_len(dtype, shape.element_count()?);
    ensure!(found == needed, "{dtype}{shape} takes {needed} bytes, but the file has {found}");
    Ok(())
}

/// A tensor whose elements are stored one by one, mostly in a wider type.
fn from_lists(proto: &TensorProto, dtype: DType, shape: Shape) -> Result<Tensor> {
    let words = || Tensor::from(&proto.int32_data[..]);
    let list = match dtype {
        DType::String => return Ok(strings(&proto.string_data).into_shape(shape)?),
        DType::F32 | DType::Complex64 => Tensor::from(&proto.float_data[..]),
        DType::F64 | DType::Complex128 => Tensor::from(&proto.double_data[..]),
        DType::I64 => Tensor::from(&proto.int64_data[..]),
        DType::U32 | DType::U64 => Tensor::from(&proto.uint64_data[..]).cast(dtype)?,
        DType::I32 | DType::Bool => words().cast(dtype)?,
        DType::F6E2M3 | DType::F6E3M2 => {
            let codes: Tensor = proto.int32_data.iter().map(|&code| code as u8 & 0x3f).collect();
            return Ok(codes.reinterpret(dtype, shape)?);
        }
        _ => words().cast(if dtype.bits() == 16 { DType::U16 } else { DType::U8 })?,
    };
    check_length(dtype, &shape, list.as_bytes()?.len())?;
    match dtype.bits() {
        1..8 => unpack(list.as_bytes()?, dtype, &shape),
        _ => Ok(list.reinterpret(dtype, shape)?),
    }
}

/// A vector of strings.
pub fn strings(texts: &[Vec<u8>]) -> Tensor {
    texts.iter().map(|text| ByteString::from(&text[..])).collect()
}

/// Each value has one row-major position, or one index for each axis.
fn densify(values: &Tensor, indices: &Tensor, shape: Shape) -> Result<Tensor> {
    // Each access to bools checks the whole tensor.
    if values.dtype() == DType::Bool {
        let bytes = densify(&values.cast(DType::U8)?, indices, shape)?;
        return Ok(bytes.cast(DType::Bool)?);
    }
    let mut dense = Tensor::zeros(values.dtype(), &shape)?;
    let sizes = if indices.rank() == 2 { shape } else { [dense.len()].into() };
    let fits = !sizes.is_empty() && indices.len() == values.len() * sizes.len();
    ensure!(fits, "indices of shape {} do not fit {} values", indices.shape(), values.len());
    for (at, index) in indices.as_slice::<i64>()?.chunks(sizes.len()).enumerate() {
        let position = index.iter().zip(sizes.iter()).try_fold(0, |outer, (&index, &size)| {
            usize::try_from(index).ok().filter(|&it| it < size).map(|index| outer * size + index)
        });
        let position = position.ok_or_else(|| invalid!("index {index:?} is outside {sizes}"))?;
        match values.dtype() {
            DType::String => copy_element::<ByteString>(values, at, &mut dense, position)?,
            dtype => {
                let width = dtype.size().unwrap_or(0);
                let value = &values.as_bytes()?[at * width..][..width];
                dense.write_bytes(|all| all[position * width..][..width].copy_from_slice(value))?;
            }
        }
    }
    Ok(dense)
}

fn copy_element<T: Element>(from: &Tensor, at: usize, to: &mut Tensor, place: usize) -> Result<()> {
    to.as_mut_slice::<T>()?[place] = from.as_slice::<T>()?[at].clone();
    Ok(())
}

/// The message that holds `tensor`.
pub fn store(tensor: &Tensor, name: &str) -> Result<TensorProto> {
    let mut proto = TensorProto {
        name: name.into(),
        data_type: code_of(tensor.dtype())?,
        dims: tensor.shape().iter().map(|&size| size as i64).collect(),
        ..TensorProto::default()
    };
    match tensor.dtype().bits() {
        0 => {
            let texts = tensor.as_slice::<ByteString>()?;
            proto.string_data = texts.iter().map(|text| text.to_vec()).collect();
        }
        1..8 => proto.raw_data = Some(pack(tensor)?),
        _ => {
            let bytes = tensor.as_bytes()?;
            proto.raw_data.insert(try_with_capacity(bytes.len())?).extend_from_slice(bytes);
        }
    }
    Ok(proto)
}
