//! `.safetensors` files: named tensors of numbers and booleans.

use std::io::Write;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::spread::spread;
use crate::{Budget, DType, Error, Result, Tensor};

const TYPES: [(DType, Dtype); 19] = [
    (DType::Bool, Dtype::BOOL),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::Complex64, Dtype::C64),
    (DType::F8E4M3FN, Dtype::F8_E4M3),
    (DType::F8E4M3FNUZ, Dtype::F8_E4M3FNUZ),
    (DType::F8E5M2, Dtype::F8_E5M2),
    (DType::F8E5M2FNUZ, Dtype::F8_E5M2FNUZ),
    (DType::F8E8M0, Dtype::F8_E8M0),
];

/// Reads every tensor, in the order of their names.
pub fn read(file: &[u8]) -> Result<Vec<(String, Tensor)>> {
    let mut views = SafeTensors::deserialize(file).map_err(invalid)?.tensors();
    views.sort_by(|(left, _), (right, _)| left.cmp(right));
    let convert = |(name, view): (String, TensorView)| match from_view(&view) {
        Ok(tensor) => Ok((name, tensor)),
        Err(error) => Err(error.in_entry(&name)),
    };
    views.into_iter().map(convert).collect()
}

/// Writes named tensors.
///
/// A list `y` becomes `y.0`, `y.1` and so on, and a map `y.keys` and `y.values`. An optional is
/// its value, or is left out.
pub fn write<'a>(
    mut sink: impl Write,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
) -> Result<()> {
    crate::pace::write_paced(&mut sink, &serialize(spread(tensors)?)?)
}

fn serialize(entries: Vec<(String, &Tensor)>) -> Result<Vec<u8>> {
    let mut views = Vec::new();
    for (name, tensor) in entries {
        if name == "__metadata__" {
            return Err(Error::Unsupported(format!("safetensors reserves the name {name:?}")));
        }
        let view = to_view(tensor).map_err(|error| error.in_entry(&name))?;
        views.push((name, view));
    }
    let _file = Budget::reserve(views.iter().map(|(_, view)| view.data().len()).sum())?;
    safetensors::serialize(views, None).map_err(invalid)
}

fn from_view(view: &TensorView) -> Result<Tensor> {
    let Some(&(dtype, _)) = TYPES.iter().find(|(_, stored)| *stored == view.dtype()) else {
        return Err(Error::Unsupported(format!("type {} is not supported", view.dtype())));
    };
    Tensor::from_bytes(dtype, view.shape(), view.data())
}

fn to_view(tensor: &Tensor) -> Result<TensorView<'_>> {
    let Some(&(_, stored)) = TYPES.iter().find(|(dtype, _)| *dtype == tensor.dtype()) else {
        let reason = format!("safetensors cannot hold {}; use npz or JSON", tensor.dtype());
        return Err(Error::Unsupported(reason));
    };
    TensorView::new(stored, tensor.shape().to_vec(), tensor.as_bytes()?).map_err(invalid)
}

fn invalid(error: SafeTensorError) -> Error {
    Error::Malformed(format!("not a valid safetensors file: {error}"))
}
