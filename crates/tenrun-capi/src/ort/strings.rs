//! Tensors of strings. What comes out of one has no final zero.

use std::sync::MutexGuard;

use tenrun::tensor::try_vec;

use super::calls::Out;
use super::value::{Elements, Value};
use crate::array::{Array, Room, Text};
use crate::failure::{Code, Result, ensure, invalid};
use crate::loading::locked;

fn strings(value: &Value) -> Result<MutexGuard<'_, Vec<Vec<u8>>>> {
    match &value.tensor()?.elements {
        Elements::Strings(strings) => Ok(locked(strings)),
        _ => Err(invalid("the tensor does not hold strings")),
    }
}

fn with_string(value: &Value, index: usize, work: impl FnOnce(&mut Vec<u8>) -> Result) -> Result {
    let mut strings = strings(value)?;
    ensure!(index < strings.len(), "there is no string {index} among {}", strings.len());
    work(&mut strings[index])
}

pub fn FillStringTensor(value: &Value, texts: Array<Text>, count: usize) -> Result {
    // SAFETY: the header has `count` strings.
    let (texts, mut strings) = (unsafe { texts.with_len(count) }?, strings(value)?);
    ensure!(count == strings.len(), "the tensor holds {} strings, not {count}", strings.len());
    *strings =
        texts.iter().map(|text| Ok(text.c_str()?.to_bytes().into())).collect::<Result<_>>()?;
    Ok(())
}

pub fn FillStringTensorElement(value: &Value, text: Text, index: usize) -> Result {
    with_string(value, index, |string| text.c_str().map(|text| *string = text.to_bytes().into()))
}

pub fn GetResizedStringTensorElementBuffer(
    value: &Value,
    index: usize,
    len: usize,
    out: Out<*mut u8>,
) -> Result {
    with_string(value, index, |string| {
        // Callers that know ONNX Runtime's strings write a zero after the end.
        let mut resized = try_vec(0, len.saturating_add(1))?;
        resized.iter_mut().zip(&*string).for_each(|(byte, old)| *byte = *old);
        resized.truncate(len);
        *string = resized;
        out.set(string.as_mut_ptr())
    })
}

pub fn GetStringTensorDataLength(value: &Value, out: Out<usize>) -> Result {
    out.set(strings(value)?.iter().map(Vec::len).sum())
}

pub fn GetStringTensorContent(
    value: &Value,
    bytes: Room<u8>,
    len: usize,
    offsets: Room<usize>,
    count: usize,
) -> Result {
    let strings = strings(value)?;
    let needed = strings.iter().map(Vec::len).sum();
    if count != strings.len() || len < needed {
        let held = format_args!("{} strings of {needed} bytes", strings.len());
        return Err(
            Code::FAIL.because(format_args!("the tensor holds {held}, not {count} of {len}"))
        );
    }
    let starts = strings.iter().scan(0, |end, it| Some(std::mem::replace(end, *end + it.len())));
    // SAFETY: the header has room for `len` bytes and `count` offsets.
    unsafe {
        bytes.fill(needed, strings.iter().flatten().copied())?;
        offsets.fill(count, starts)
    }
}

pub fn GetStringTensorElementLength(value: &Value, index: usize, out: Out<usize>) -> Result {
    with_string(value, index, |string| out.set(string.len()))
}

pub fn GetStringTensorElement(value: &Value, len: usize, index: usize, bytes: Room<u8>) -> Result {
    with_string(value, index, |string| {
        ensure!(len >= string.len(), "the string needs {} bytes, not {len}", string.len());
        // SAFETY: the header has room for `len` bytes.
        unsafe { bytes.fill(string.len(), string.iter().copied()) }
    })
}
