//! Declared types, as element types, facts and ports.

use tenrun_graph::{Content, Extent, Fact, Port, Result, invalid, unsupported};
use tenrun_tensor::DType::{self, *};
use tenrun_tensor::{LimitExceeded, Limits};

use super::proto::{Dimension, TypeProto, ValueInfo};

/// ONNX's element types with their names, in the order of their codes, which start at 1.
#[rustfmt::skip]
const ELEMENT_TYPES: [(DType, &str); 28] = [
    (F32, "FLOAT"), (U8, "UINT8"), (I8, "INT8"), (U16, "UINT16"), (I16, "INT16"), (I32, "INT32"),
    (I64, "INT64"), (String, "STRING"), (Bool, "BOOL"), (F16, "FLOAT16"), (F64, "DOUBLE"),
    (U32, "UINT32"), (U64, "UINT64"), (Complex64, "COMPLEX64"), (Complex128, "COMPLEX128"),
    (BF16, "BFLOAT16"), (F8E4M3FN, "FLOAT8E4M3FN"), (F8E4M3FNUZ, "FLOAT8E4M3FNUZ"),
    (F8E5M2, "FLOAT8E5M2"), (F8E5M2FNUZ, "FLOAT8E5M2FNUZ"), (U4, "UINT4"), (I4, "INT4"),
    (F4E2M1, "FLOAT4E2M1"), (F8E8M0, "FLOAT8E8M0"), (U2, "UINT2"), (I2, "INT2"),
    (F6E2M3, "FLOAT6E2M3"), (F6E3M2, "FLOAT6E3M2"),
];

/// The type that `TensorProto.DataType` has this number for.
pub fn dtype_of(code: impl Into<i64>) -> Result<DType> {
    let code = code.into();
    let found = (1..).zip(ELEMENT_TYPES).find(|&(known, _)| known == code);
    found.map(|(_, (dtype, _))| dtype).ok_or_else(|| unsupported!("element type {code} is unknown"))
}

pub fn dtype_named(name: &str) -> Result<DType> {
    let found = ELEMENT_TYPES.iter().find(|(_, known)| *known == name);
    found.map(|&(dtype, _)| dtype).ok_or_else(|| unsupported!("element type {name:?} is unknown"))
}

/// The inverse of [`dtype_of`].
pub fn code_of(dtype: DType) -> Result<i32> {
    let found = (1..).zip(ELEMENT_TYPES).find(|&(_, (known, _))| known == dtype);
    found.map(|(code, _)| code).ok_or_else(|| invalid!("ONNX has no tensors of {dtype}"))
}

fn extent(dimension: &Dimension) -> Extent {
    match dimension.dim_value.and_then(|size| usize::try_from(size).ok()) {
        Some(size) => Extent::Fixed(size),
        None if dimension.dim_param.is_empty() => Extent::Any,
        None => Extent::Named(dimension.dim_param.clone()),
    }
}

impl TypeProto {
    /// The axes of a tensor that declares them.
    pub fn extents(&self) -> Option<Vec<Extent>> {
        Some(self.tensor.as_ref()?.shape.as_ref()?.dim.iter().map(extent).collect())
    }

    pub fn fact(&self) -> Result<Fact> {
        // Exporters declare a container with the sizes of its first tensor, whatever the others'.
        let element = |declared: &TypeProto| -> Result<Fact> {
            let fact = declared.fact()?;
            Ok(Fact { content: fact.content.clone(), ..Fact::ranked(fact.dtype, fact.rank()) })
        };
        let content = match self {
            Self { tensor: Some(tensor), .. } => {
                let sizes = |axes: Vec<Extent>| axes.iter().map(|it| it.fixed().into()).collect();
                let dims = self.extents().map(sizes);
                let fact = Fact { dtype: dtype_of(tensor.elem_type)?, dims, content: None };
                LimitExceeded::check("rank", Limits::current().rank, fact.rank().unwrap_or(0))?;
                return Ok(fact);
            }
            Self { sequence: Some(list), .. } => Content::List(element(&list.elem_type)?),
            Self { optional: Some(inner), .. } => Content::Optional(element(&inner.elem_type)?),
            Self { map: Some(map), .. } => {
                Content::Map { key: dtype_of(map.key_type)?, value: map.value_type.fact()?.dtype }
            }
            _ => return Err(unsupported!("its type is no tensor, sequence, optional or map")),
        };
        Ok(Fact::holding(content))
    }
}

impl ValueInfo {
    /// The port as it is declared.
    pub fn port(&self) -> Result<Port> {
        let fact = self.declared.fact().map_err(|error| error.at(format!("{:?}", self.name)))?;
        let mut port = Port::new(&self.name, &fact);
        port.shape = self.declared.extents().or(port.shape);
        Ok(port)
    }

    /// The port of an output of which `fact` holds; the declaration only fills the gaps.
    pub fn output_port(&self, fact: &Fact) -> Port {
        let mut port = Port::new(&self.name, fact);
        match (&mut port.shape, self.declared.extents()) {
            (Some(known), Some(declared)) if known.len() == declared.len() => {
                let gaps = known.iter_mut().zip(declared).filter(|(it, _)| **it == Extent::Any);
                gaps.for_each(|(gap, hint)| *gap = hint);
            }
            (None, declared) => port.shape = declared,
            _ => {}
        }
        port
    }
}
