//! NumPy's `.npy` files: one array each.
//!
//! ```
//! use tenrun_tensor::{Tensor, npy};
//!
//! let mut file = Vec::new();
//! npy::write(&mut file, &Tensor::from([1.5f32, 2.0]))?;
//! assert_eq!(npy::read(&file)?.as_slice::<f32>()?, [1.5, 2.0]);
//! # Ok::<(), tenrun_tensor::Error>(())
//! ```

mod header;
mod rows;
mod strings;

use std::io::{ErrorKind, Read, Write};

use header::Header;
// For scoring.
#[doc(hidden)]
pub use header::{RowMember, growing_header};
pub use rows::RowReader;

use crate::{ByteString, DType, Error, Result, Shape, Tensor};

const TYPE_CODES: [(DType, &str); 14] = [
    (DType::Bool, "|b1"),
    (DType::I8, "|i1"),
    (DType::I16, "<i2"),
    (DType::I32, "<i4"),
    (DType::I64, "<i8"),
    (DType::U8, "|u1"),
    (DType::U16, "<u2"),
    (DType::U32, "<u4"),
    (DType::U64, "<u8"),
    (DType::F16, "<f2"),
    (DType::F32, "<f4"),
    (DType::F64, "<f8"),
    (DType::Complex64, "<c8"),
    (DType::Complex128, "<c16"),
];

/// Reads an array of numbers, booleans or strings, in either byte order and either axis order.
pub fn read(mut file: &[u8]) -> Result<Tensor> {
    let size = file.len() as u64;
    read_stream(&mut file, size)
}

/// Writes `tensor`. A type that NumPy lacks, such as `bfloat16`, is widened without loss.
///
/// Strings become `<U`, or `|S` if some are not UTF-8.
pub fn write(mut sink: impl Write, tensor: &Tensor) -> Result<()> {
    write_stream(&mut sink, tensor)
}

/// NumPy's code for a type of numbers or booleans that it has, such as `<f4`.
pub fn type_code(dtype: DType) -> Option<&'static str> {
    TYPE_CODES.iter().find(|(known, _)| *known == dtype).map(|&(_, code)| code)
}

/// `size` bounds the stream, so that a damaged header cannot ask for more memory than that.
pub(crate) fn read_stream(source: &mut dyn Read, size: u64) -> Result<Tensor> {
    let header = Header::read(source)?;
    read_elements(source, header, size)
}

fn read_elements(source: &mut dyn Read, header: Header, size: u64) -> Result<Tensor> {
    let Header { type_code, fortran_order, shape } = header;
    let (dtype, width, word) =
        element_layout(&type_code).ok_or_else(|| unknown_type(&type_code))?;
    let required = shape.element_count()?.saturating_mul(width);
    if required as u64 > size {
        return Err(Error::Malformed(format!(
            "the npy file is cut short: {dtype}{shape} needs {required} bytes, but it has {size}"
        )));
    }
    let mut bytes = Tensor::zeros(DType::U8, [required])?;
    fill(source, bytes.as_mut_slice()?)?;
    if type_code.starts_with('>') {
        bytes.as_mut_slice::<u8>()?.chunks_exact_mut(word).for_each(<[u8]>::reverse);
    }
    if fortran_order && required > 0 {
        bytes = to_row_major(bytes.as_bytes()?, &shape, width)?;
    }
    match dtype {
        DType::String => strings::decode(bytes.as_bytes()?, shape, width, type_code.contains('U')),
        _ => bytes.reinterpret(dtype, shape),
    }
}

/// The type, the bytes of an element, and the bytes of the words that byte order applies to.
fn element_layout(type_code: &str) -> Option<(DType, usize, usize)> {
    let kind = type_code.trim_start_matches(['<', '>', '|', '=']);
    match kind.split_at_checked(1)? {
        ("U", length) => Some((DType::String, length.parse::<usize>().ok()?.checked_mul(4)?, 4)),
        ("S", length) => Some((DType::String, length.parse().ok()?, 1)),
        _ => {
            let &(dtype, _) = TYPE_CODES.iter().find(|(_, code)| code[1..] == *kind)?;
            let width = dtype.size()?;
            Some((dtype, width, if dtype.is_complex() { width / 2 } else { width }))
        }
    }
}

fn unknown_type(code: &str) -> Error {
    Error::Unsupported(if code.ends_with('O') {
        "the array holds pickled Python objects; save it after .astype(str) or .astype(float)"
            .into()
    } else {
        format!("NumPy type {code:?} is not supported; save numbers, booleans or strings")
    })
}

fn fill(source: &mut dyn Read, target: &mut [u8]) -> Result<()> {
    source.read_exact(target).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => Error::Malformed("the npy file is cut short".into()),
        _ => Error::Malformed(format!("the npy file is damaged: {error}")),
    })
}

fn to_row_major(column_major: &[u8], shape: &Shape, width: usize) -> Result<Tensor> {
    let mut result = Tensor::zeros(DType::U8, [column_major.len()])?;
    let target = result.as_mut_slice::<u8>()?;
    for (position, element) in column_major.chunks_exact(width).enumerate() {
        let step = |(rest, index), size: &usize| (rest / size, index * size + rest % size);
        let (_, index): (usize, usize) = shape.iter().fold((position, 0), step);
        target[index * width..][..width].copy_from_slice(element);
    }
    Ok(result)
}

pub(crate) fn write_stream(sink: &mut dyn Write, tensor: &Tensor) -> Result<()> {
    let dtype = tensor.dtype();
    let (type_code, elements) = match type_code(dtype) {
        Some(code) => (code.to_owned(), tensor.clone()),
        None if dtype == DType::String => strings::encode(tensor.as_slice::<ByteString>()?)?,
        None if dtype.is_float() => return write_stream(sink, &tensor.cast(DType::F32)?),
        None => match dtype.integer_range() {
            Some((0, _)) => return write_stream(sink, &tensor.cast(DType::U8)?),
            Some(_) => return write_stream(sink, &tensor.cast(DType::I8)?),
            None => {
                let reason = "npy holds no variants; write lists and maps to npz or JSON";
                return Err(Error::Unsupported(reason.into()));
            }
        },
    };
    Header { type_code, fortran_order: false, shape: tensor.shape().clone() }.write(sink)?;
    crate::pace::write_paced(sink, elements.as_bytes()?)
}
