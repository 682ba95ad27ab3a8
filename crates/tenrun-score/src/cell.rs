//! The cells of a table.

use std::borrow::Cow;

use tenrun_graph::{Error, Result, ensure, invalid};
use tenrun_tensor::{ByteString, DType, Tensor};

use crate::names::shorten;

/// Set in a cell's length if the spaces around its text belong to it.
const VERBATIM: u32 = 1 << 31;
/// How R, pandas, spreadsheets and databases write that there is no value.
const MISSING: [&str; 8] = ["", "NA", "N/A", "#N/A", "<NA>", "null", "None", "\\N"];

/// Strings that lie one after another, each behind its length.
///
/// Checkpoints hold a checksum of these bytes, so a change here strands stored jobs.
pub struct Cells<'a>(pub &'a [u8]);

impl<'a> Cells<'a> {
    /// Cells come from records, whose size limit is far below what the length can hold.
    pub fn write<'c>(cells: impl IntoIterator<Item = &'c [u8]>, to: &mut Vec<u8>) {
        for cell in cells {
            to.extend_from_slice(&(cell.len() as u32).to_le_bytes());
            to.extend_from_slice(cell);
        }
    }

    /// Writes the cells of a CSV row, each with whether it was in quotes.
    pub fn write_row<'c>(cells: impl Iterator<Item = (&'c [u8], bool)>, to: &mut Vec<u8>) {
        for (cell, is_quoted) in cells {
            let flag = if is_quoted && cell.trim_ascii().len() < cell.len() { VERBATIM } else { 0 };
            to.extend_from_slice(&(cell.len() as u32 | flag).to_le_bytes());
            to.extend_from_slice(cell);
        }
    }

    /// The cells of a CSV row, without the spaces that no quotes enclosed.
    pub fn of_row(mut self) -> impl Iterator<Item = &'a [u8]> {
        let trim =
            |(cell, is_verbatim): (&'a [u8], _)| if is_verbatim { cell } else { cell.trim_ascii() };
        std::iter::from_fn(move || self.take_cell().map(trim))
    }

    fn take_cell(&mut self) -> Option<(&'a [u8], bool)> {
        let (length, rest) = self.0.split_first_chunk()?;
        let length = u32::from_le_bytes(*length);
        let (cell, rest) = rest.split_at_checked((length & !VERBATIM) as usize)?;
        self.0 = rest;
        Some((cell, length & VERBATIM != 0))
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.take_cell().map(|(cell, _)| cell)
    }
}

pub fn is_missing(cell: &[u8]) -> bool {
    MISSING.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell.trim_ascii()))
}

/// Whether it is a number with either decimal mark.
pub fn is_number(cell: &[u8]) -> bool {
    str::from_utf8(cell).is_ok_and(|text| text.trim().replace(',', ".").parse::<f64>().is_ok())
}

/// Fails unless a value of `dtype` has a way to be missing.
pub fn require_nan(dtype: DType) -> Result<()> {
    ensure!(dtype.is_float(), "the value is missing, and {dtype} has no NaN to stand for it");
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub bytes: &'a [u8],
    pub decimal_comma: bool,
}

impl<'a> Cell<'a> {
    pub fn to_f32(self, missing: &mut u64) -> Result<f32> {
        let text = self.number()?;
        match text.parse::<f32>() {
            Ok(number) if number.is_finite() => Ok(number),
            _ => Ok(*self.to_tensor(DType::F32, missing)?.item()?),
        }
    }

    /// Adds 1 to `missing` if the cell stands for no number.
    pub fn to_tensor(self, dtype: DType, missing: &mut u64) -> Result<Tensor> {
        if dtype == DType::String {
            return Ok(Tensor::scalar(ByteString::from(self.text()?)));
        }
        if is_missing(self.bytes) {
            require_nan(dtype)?;
            *missing += 1;
            return Ok(Tensor::scalar(f32::NAN).convert_to(dtype)?);
        }
        let text = self.number()?;
        let widest = if let Ok(flag) = text.to_ascii_lowercase().parse::<bool>() {
            Tensor::scalar(flag)
        } else if let Some(integer) = text.parse::<i64>().ok().filter(|_| !dtype.is_float()) {
            Tensor::scalar(integer)
        } else if let Some(integer) = text.parse::<u64>().ok().filter(|_| !dtype.is_float()) {
            Tensor::scalar(integer)
        } else {
            let real = text.parse::<f64>().map_err(|_| self.not_a_number())?;
            // From 2^53 on, reading the text as a float may already have changed the integer.
            ensure!(dtype.is_float() || real.abs() < 2f64.powi(53), "{dtype} cannot hold {real:e}");
            Tensor::scalar(real)
        };
        widest.convert_to(dtype).map_err(|_| invalid!("{dtype} cannot hold {}", shorten(&text)))
    }

    fn text(self) -> Result<&'a str> {
        std::str::from_utf8(self.bytes).map_err(|_| {
            invalid!(
                "the text is not UTF-8; name its encoding with `encoding`, such as windows-1252"
            )
        })
    }

    /// The text as Rust writes numbers.
    fn number(self) -> Result<Cow<'a, str>> {
        let text = self.text()?.trim();
        if !self.decimal_comma {
            return Ok(text.into());
        }
        ensure!(!text.contains('.'), "{:?} has a point, despite `decimal_comma`", shorten(text));
        Ok(text.replace(',', ".").into())
    }

    #[cold]
    fn not_a_number(self) -> Error {
        let text = shorten(String::from_utf8_lossy(self.bytes).trim());
        if is_number(self.bytes) {
            invalid!("{text:?} has a comma; give `decimal_comma` if that is the decimal mark")
        } else {
            invalid!("{text:?} is not a plain number")
        }
    }
}
