//! One value of a record, decoded only if the job asks for it.

use std::borrow::Cow;

use tenrun_graph::Result;
use tenrun_recordio::payload::ProtobufValue;
use tenrun_tensor::{ByteString, DType, Tensor, Variant, json};

use super::varints::Varints;
use crate::cell::Cell;

pub type Features<'a> = Vec<(Cow<'a, str>, Feature<'a>)>;

pub enum Feature<'a> {
    /// Little-endian elements, which are a plain list if they have no shape.
    Numbers {
        dtype: DType,
        bytes: &'a [u8],
        shape: Option<&'a [usize]>,
    },
    /// A list of `int64`, as protobuf packs it.
    Varints(&'a [u8]),
    /// One string, or an encoded image.
    Bytes(&'a [u8]),
    Json(&'a [u8]),
    Cell(Cell<'a>),
    Sparse(ProtobufValue),
    Tensor(Tensor),
    #[cfg(feature = "parquet")]
    Arrow(crate::arrow::Value<'a>),
}

impl Feature<'_> {
    /// The elements for an input of `dtype`, with the missing ones filled in and counted.
    pub fn to_input(&self, dtype: DType, missing: &mut u64) -> Result<Tensor> {
        match self {
            Self::Json(text) => Ok(json::read_with_nulls(text, Some(dtype), missing)?),
            Self::Cell(cell) => cell.to_tensor(dtype, missing),
            #[cfg(feature = "parquet")]
            Self::Arrow(value) => value.to_tensor(Some(dtype), missing),
            _ => self.to_tensor(),
        }
    }

    /// The elements in their own type. A cell's is text.
    pub fn to_tensor(&self) -> Result<Tensor> {
        Ok(match self {
            &Self::Numbers { dtype, bytes, shape } => {
                let count = [bytes.len() / dtype.size().unwrap_or(1)];
                Tensor::from_bytes(dtype, shape.unwrap_or(&count), bytes)?
            }
            Self::Varints(bytes) => Vec::from_iter(Varints(bytes)).into(),
            Self::Bytes(bytes) => Tensor::scalar(ByteString::from(*bytes)),
            Self::Json(text) => json::read_with_nulls(text, None, &mut 0)?,
            Self::Cell(cell) => cell.to_tensor(DType::String, &mut 0)?,
            Self::Sparse(value) => value.to_dense()?,
            Self::Tensor(tensor) => tensor.clone(),
            #[cfg(feature = "parquet")]
            Self::Arrow(value) => value.to_tensor(None, &mut 0)?,
        })
    }

    /// The feature as it is copied to the output.
    pub fn to_kept(&self) -> Result<Tensor> {
        Ok(match self {
            Self::Json(b"null") => Tensor::scalar(Variant::default()),
            Self::Json(text @ [b'{', ..]) => Tensor::scalar(ByteString::from(*text)),
            Self::Json(_) | Self::Numbers { shape: Some(_), .. } => self.to_tensor()?,
            #[cfg(feature = "parquet")]
            Self::Arrow(value) => value.to_kept()?,
            // These formats have lists only, so a list of one stands for a single value.
            _ => match self.to_tensor()? {
                single if single.len() == 1 => single.into_shape([])?,
                list => list,
            },
        })
    }

    /// The only string, if the feature is binary and holds just that.
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Tensor(tensor) => tensor.item::<ByteString>().ok().map(|string| &**string),
            #[cfg(feature = "parquet")]
            Self::Arrow(value) => value.bytes(),
            _ => None,
        }
    }

    /// Whether a quantized input takes it as real numbers. Text does not show its type, so it is.
    pub fn is_real(&self) -> bool {
        match self {
            Self::Json(_) | Self::Cell(_) => true,
            #[cfg(feature = "parquet")]
            Self::Arrow(value) => value.is_real(),
            _ => self.to_tensor().is_ok_and(|tensor| tensor.dtype().is_float()),
        }
    }
}
