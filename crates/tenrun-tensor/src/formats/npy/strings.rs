//! NumPy's strings: a fixed number of bytes or UTF-32 characters each, padded with zeros.

use crate::{Budget, ByteString, DType, Error, Result, Shape, Tensor, pace};

pub(super) fn decode(bytes: &[u8], shape: Shape, width: usize, unicode: bool) -> Result<Tensor> {
    let _texts = Budget::reserve(bytes.len())?;
    let mut tensor = Tensor::zeros(DType::String, shape)?;
    let strings = tensor.as_mut_slice::<ByteString>()?;
    for (string, padded) in strings.iter_mut().zip(bytes.chunks_exact(width.max(1))) {
        pace(1 + width)?;
        *string = if unicode {
            let characters = padded.as_chunks().0.iter().map(|&code| character(code));
            characters.collect::<Result<String>>()?.trim_end_matches('\0').into()
        } else {
            padded[..padded.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)].into()
        };
    }
    Ok(tensor)
}

fn character(code: [u8; 4]) -> Result<char> {
    let code = u32::from_le_bytes(code);
    char::from_u32(code)
        .ok_or_else(|| Error::Malformed(format!("a string holds {code:#x}, which is not Unicode")))
}

/// The type code and the padded elements.
pub(super) fn encode(strings: &[ByteString]) -> Result<(String, Tensor)> {
    if let Some(index) = strings.iter().position(|string| string.ends_with(&[0])) {
        let reason = format!("string {index} ends in a zero byte, which NumPy would drop");
        return Err(Error::Unsupported(reason));
    }
    let mut longest = Some(1);
    for string in strings {
        pace(1 + string.len())?;
        longest = longest.and_then(|most| Some(string.to_str().ok()?.chars().count().max(most)));
    }
    if let Some(width) = longest {
        let mut padded = Tensor::zeros(DType::U32, [strings.len(), width])?;
        for (row, string) in padded.as_mut_slice::<u32>()?.chunks_mut(width).zip(strings) {
            pace(width)?;
            let characters = string.to_str().unwrap_or_default().chars();
            row.iter_mut().zip(characters).for_each(|(code, character)| *code = character.into());
        }
        return Ok((format!("<U{width}"), padded));
    }
    let width = strings.iter().map(|string| string.len()).fold(1, usize::max);
    let mut padded = Tensor::zeros(DType::U8, [strings.len(), width])?;
    for (row, string) in padded.as_mut_slice::<u8>()?.chunks_mut(width).zip(strings) {
        pace(width)?;
        row[..string.len()].copy_from_slice(string);
    }
    Ok((format!("|S{width}"), padded))
}
