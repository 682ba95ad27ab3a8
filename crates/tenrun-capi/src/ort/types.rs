//! `OrtTypeInfo`, which also serves as the descriptions of sequences, maps and optionals.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};

use tenrun::custom::Fact;
use tenrun::{Content, DType, Extent, Port};

use super::calls::{New, Out};
use crate::array::{Array, Room, Text};
use crate::failure::{Result, c_string, invalid};

// The values of `ONNXType`.
pub const TENSOR: i32 = 1;
pub const SEQUENCE: i32 = 2;
pub const MAP: i32 = 3;
const OPAQUE: i32 = 4;
pub const OPTIONAL: i32 = 6;

/// An `ONNXTensorElementDataType` is ONNX's code, except that these three come in another order.
const REORDERED: [(DType, i32); 3] = [(DType::U2, 24), (DType::I2, 25), (DType::F8E8M0, 26)];

pub fn element_code(dtype: DType) -> i32 {
    let reordered = REORDERED.iter().find(|it| it.0 == dtype).map(|it| it.1);
    reordered.or(tenrun::onnx::code_of(dtype).ok()).unwrap_or(0)
}

pub fn element_type(code: i32) -> Result<DType> {
    let reordered = REORDERED.iter().find(|it| it.1 == code).map(|it| it.0);
    reordered
        .or(tenrun::onnx::dtype_of(code).ok())
        .ok_or_else(|| invalid(format_args!("{code} is not a type of element")))
}

#[derive(Clone)]
pub enum TypeInfo {
    Tensor(TensorInfo),
    Sequence(Box<Self>),
    /// The code of the keys, and the values.
    Map(i32, Box<Self>),
    Optional(Box<Self>),
    Opaque,
}

#[derive(Clone, Default)]
pub struct TensorInfo {
    code: i32,
    /// A free size is -1.
    pub sizes: Vec<i64>,
    /// As many as the sizes, or fewer.
    names: Vec<CString>,
    has_shape: bool,
}

impl TensorInfo {
    pub fn new(dtype: DType, sizes: &[i64]) -> Self {
        Self { code: element_code(dtype), sizes: sizes.into(), names: Vec::new(), has_shape: true }
    }
}

impl TypeInfo {
    /// `fixed` has the sizes that the caller has given to named axes.
    pub fn of(port: &Port, fixed: &BTreeMap<String, i64>) -> Self {
        let inner = |fact: &Fact| Box::new(Self::of(&Port::new("", fact), fixed));
        let axis = |extent: &Extent| match extent {
            Extent::Named(name) => {
                fixed.get(name).map_or((-1, c_string(name)), |&size| (size, CString::default()))
            }
            other => (other.fixed().map_or(-1, |size| size as i64), CString::default()),
        };
        match port.content.as_deref() {
            Some(Content::List(element)) => Self::Sequence(inner(element)),
            Some(Content::Optional(element)) => Self::Optional(inner(element)),
            Some(&Content::Map { key, value }) => {
                Self::Map(element_code(key), inner(&Fact::ranked(value, None)))
            }
            _ if port.dtype == DType::Variant => Self::Opaque,
            _ => {
                let (sizes, names) = port.shape.iter().flatten().map(axis).unzip();
                Self::Tensor(TensorInfo {
                    code: element_code(port.dtype),
                    sizes,
                    names,
                    has_shape: port.shape.is_some(),
                })
            }
        }
    }

    pub fn kind(&self) -> i32 {
        match self {
            Self::Tensor(_) => TENSOR,
            Self::Sequence(_) => SEQUENCE,
            Self::Map(..) => MAP,
            Self::Optional(_) => OPTIONAL,
            Self::Opaque => OPAQUE,
        }
    }
}

pub fn GetOnnxTypeFromTypeInfo(info: &TypeInfo, out: Out<i32>) -> Result {
    out.set(info.kind())
}

pub fn CastTypeInfoToTensorInfo<'a>(
    info: &'a TypeInfo,
    out: Out<Option<&'a TensorInfo>>,
) -> Result {
    out.set(if let TypeInfo::Tensor(tensor) = info { Some(tensor) } else { None })
}

pub fn cast<'a, const KIND: i32>(info: &'a TypeInfo, out: Out<Option<&'a TypeInfo>>) -> Result {
    out.set(Some(info).filter(|it| it.kind() == KIND))
}

pub fn contained_type(info: &TypeInfo, out: New<TypeInfo>) -> Result {
    match info {
        TypeInfo::Sequence(inner) | TypeInfo::Map(_, inner) | TypeInfo::Optional(inner) => {
            out.set(inner.clone())
        }
        _ => Err(invalid("the type is not a sequence, a map or an optional")),
    }
}

pub fn GetMapKeyType(info: &TypeInfo, out: Out<i32>) -> Result {
    let &TypeInfo::Map(keys, _) = info else { return Err(invalid("the type is not a map")) };
    out.set(keys)
}

/// tenrun does not keep denotations.
pub fn GetDenotationFromTypeInfo(
    _: &TypeInfo,
    denotation: Out<*const c_char>,
    len: Out<usize>,
) -> Result {
    denotation.set(c"".as_ptr())?;
    len.set(0)
}

pub fn GetTensorElementType(info: &TensorInfo, out: Out<i32>) -> Result {
    out.set(info.code)
}

pub fn GetDimensionsCount(info: &TensorInfo, out: Out<usize>) -> Result {
    out.set(info.sizes.len())
}

pub fn GetDimensions(info: &TensorInfo, sizes: Room<i64>, count: usize) -> Result {
    // SAFETY: the header has room for `count`.
    unsafe { sizes.fill(count.min(info.sizes.len()), info.sizes.iter().copied()) }
}

pub fn GetSymbolicDimensions(
    info: &TensorInfo,
    names: Room<*const c_char>,
    count: usize,
) -> Result {
    let own = (0..).map(|axis| info.names.get(axis).map_or(c"", |it| it).as_ptr());
    // SAFETY: the header has room for `count`.
    unsafe { names.fill(count.min(info.sizes.len()), own) }
}

/// The count is -1 if any size is free.
pub fn GetTensorShapeElementCount(info: &TensorInfo, out: Out<usize>) -> Result {
    if info.sizes.iter().any(|&size| size < 0) {
        return out.set(usize::MAX);
    }
    out.set(super::value::shape_of(&info.sizes)?.element_count()?)
}

pub fn TensorTypeAndShape_HasShape(info: &TensorInfo) -> bool {
    info.has_shape
}

pub fn SetTensorElementType(info: &mut TensorInfo, code: i32) -> Result {
    info.code = code;
    Ok(())
}

pub fn SetDimensions(info: &mut TensorInfo, sizes: Array<i64>, rank: usize) -> Result {
    // SAFETY: the header has `rank` sizes.
    (info.sizes, info.has_shape) = (unsafe { sizes.with_len(rank) }?.into(), true);
    Ok(())
}

pub fn SetSymbolicDimensions(info: &mut TensorInfo, names: Array<Text>, count: usize) -> Result {
    // SAFETY: the header has `count` names.
    let names = unsafe { names.with_len(count) }?;
    info.names = names.iter().map(|name| Ok(name.c_str()?.into())).collect::<Result<_>>()?;
    info.sizes.resize(info.sizes.len().max(count), -1);
    info.has_shape = true;
    Ok(())
}
