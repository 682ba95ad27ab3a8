//! `TfLiteType`, and how a tensor of strings lies in memory.

use std::ffi::{CStr, c_char};

use tenrun::DType::{self, *};
use tenrun::tensor::ByteString;
use tenrun::{Shape, Tensor};

use crate::failure::{Result, ensure, invalid};

/// By their codes, which start at 1.
#[rustfmt::skip]
const TYPES: [(Option<DType>, &CStr); 23] = [
    (Some(F32), c"FLOAT32"), (Some(I32), c"INT32"), (Some(U8), c"UINT8"), (Some(I64), c"INT64"),
    (Some(String), c"STRING"), (Some(Bool), c"BOOL"), (Some(I16), c"INT16"), (Some(Complex64), c"COMPLEX64"),
    (Some(I8), c"INT8"), (Some(F16), c"FLOAT16"), (Some(F64), c"FLOAT64"), (Some(Complex128), c"COMPLEX128"),
    (Some(U64), c"UINT64"), (None, c"RESOURCE"), (Some(Variant), c"VARIANT"), (Some(U32), c"UINT32"),
    (Some(U16), c"UINT16"), (Some(I4), c"INT4"), (Some(BF16), c"BFLOAT16"), (Some(I2), c"INT2"),
    (Some(U4), c"UINT4"), (Some(F8E4M3FN), c"FLOAT8_E4M3FN"), (Some(F8E5M2), c"FLOAT8_E5M2"),
];

/// Zero for a type that TensorFlow Lite lacks.
pub fn code_of(dtype: DType) -> i32 {
    (1..).zip(TYPES).find(|(_, (known, _))| *known == Some(dtype)).map_or(0, |(code, _)| code)
}

/// The bytes of one number. TensorFlow Lite packs narrower types, which tenrun holds a byte each.
pub fn size_in_c(dtype: DType) -> Option<usize> {
    dtype.size().filter(|_| dtype.bits() >= 8)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTypeGetName(code: i32) -> *const c_char {
    let unknown = if code == 0 { c"NOTYPE" } else { c"Unknown type" };
    super::nth(&TYPES, code.saturating_sub(1)).map_or(unknown, |it| it.1).as_ptr()
}

/// As `i32`s, the count, where each string starts, and where the last ends. Then the strings.
pub fn pack_strings(strings: &[ByteString]) -> Result<Vec<u8>> {
    let (mut end, mut bytes) = (4 * (strings.len() + 2), Vec::new());
    let ends = strings.iter().map(|string| string.len()).chain([0]).map(|len| {
        end += len;
        end - len
    });
    for number in [strings.len()].into_iter().chain(ends) {
        bytes.extend(
            i32::try_from(number).map_err(|_| invalid("the strings are over 2 GiB"))?.to_ne_bytes(),
        );
    }
    strings.iter().for_each(|string| bytes.extend_from_slice(string));
    Ok(bytes)
}

pub fn unpack_strings(shape: Shape, bytes: &[u8]) -> Result<Tensor> {
    let (count, numbers) = (shape.element_count()?, bytes.as_chunks().0);
    let number = |at: usize| numbers.get(at).map(|&it| u32::from_ne_bytes(it) as usize);
    ensure!(number(0).unwrap_or(0) == count, "shape {shape} needs {count} strings");
    let string = |at: usize| bytes.get(number(at + 1)?..number(at + 2)?).map(ByteString::from);
    let strings = (0..count).map(string).collect::<Option<Vec<_>>>();
    Ok(Tensor::new(shape, strings.ok_or_else(|| invalid("a string lies outside the tensor"))?)?)
}
