//! Turns a tensor's stored bytes into a constant.

use tenrun_graph::{Constant, Result, ensure, invalid};
use tenrun_io::Blob;
use tenrun_tensor::{ByteString, DType, Shape, Tensor, try_with_capacity};

use crate::schema::TensorInfo;
use crate::sparse::Sparsity;

/// The constant that `bytes` encode. A large one is read only when it is needed.
pub fn constant(tensor: &TensorInfo, bytes: &Blob) -> Result<Constant> {
    let (dtype, shape, bytes) = (tensor.dtype, tensor.shape.clone(), bytes.clone());
    if dtype == DType::String {
        return Ok(strings(&bytes.to_vec()?, &shape)?.into());
    }
    let sparsity = tensor.sparsity.map(|table| Sparsity::read(table, &shape)).transpose()?;
    let stored_shape = sparsity.as_ref().map_or(shape.clone(), |it| [it.stored_count()].into());
    let needed = stored_shape.element_count()?.saturating_mul(dtype.bits()).div_ceil(8);
    let found = bytes.len();
    ensure!(needed <= found, "{dtype}{shape} needs {needed} bytes, but its buffer has {found}");
    let bytes = bytes.slice(..needed)?;
    if sparsity.is_none() && dtype.bits() >= 8 {
        let place = (bytes.position(), bytes.stamp());
        return Constant::stored(dtype, shape, place, move |at, to| Ok(bytes.read_at(at, to)?));
    }
    Constant::deferred(dtype, shape, move || {
        let stored = elements(&bytes, dtype, &stored_shape)?;
        match &sparsity {
            Some(sparsity) => sparsity.expand(&stored),
            None => Ok(stored),
        }
    })
}

fn elements(bytes: &Blob, dtype: DType, shape: &Shape) -> Result<Tensor> {
    if !matches!(dtype, DType::I4 | DType::U4 | DType::I2) {
        return Ok(bytes.read_tensor(dtype, shape)?);
    }
    // The first element of each byte is in its lowest bits.
    let (packed, bits) = (bytes.to_vec()?, dtype.bits());
    let mut tensor = Tensor::zeros(dtype, shape)?;
    tensor.write_bytes(|elements| {
        for (elements, byte) in elements.chunks_mut(8 / bits).zip(packed) {
            for (position, element) in elements.iter_mut().enumerate() {
                let on_top = byte << (8 - bits * (position + 1));
                *element = match dtype {
                    DType::U4 => on_top >> 4,
                    _ => (on_top.cast_signed() >> (8 - bits)).cast_unsigned(),
                };
            }
        }
    })?;
    Ok(tensor)
}

/// The layout is a count, each string's offset, the offset of the end, and the text.
fn strings(bytes: &[u8], shape: &Shape) -> Result<Tensor> {
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize);
    let (count, found) = (shape.element_count()?, word(0).unwrap_or(0));
    ensure!(count == found, "shape {shape} needs {count} strings, but its buffer has {found}");
    let mut strings = try_with_capacity(count.min(bytes.len()))?;
    for index in 1..=count {
        let text = word(index).zip(word(index + 1)).and_then(|(start, end)| bytes.get(start..end));
        let text = text.ok_or_else(|| invalid!("string {} lies outside its buffer", index - 1))?;
        strings.push(ByteString::from(text));
    }
    Ok(Tensor::new(shape, strings)?)
}
