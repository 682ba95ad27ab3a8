//! CSV and TSV that a spreadsheet can open safely.

use std::collections::HashSet;

use tenrun_graph::{Result, ensure, unsupported};
use tenrun_tensor::{ByteString, DType, Shape, TensorMap, Variant};

use super::field::{Field, in_field, key_names};

pub struct Table {
    pub header: Vec<u8>,
    fields: Vec<(String, Shape)>,
    separator: u8,
}

impl Table {
    pub fn new(names: Vec<String>, first: &[Field], separator: u8) -> Result<Self> {
        let (mut header, mut seen) = (Vec::new(), HashSet::new());
        for (name, &field) in names.iter().zip(first) {
            for column in columns(name, field)? {
                write_text(&column, separator, &mut header);
                ensure!(seen.insert(column.clone()), "two columns would be named {column:?}");
            }
        }
        end_row(&mut header, 0);
        let shapes = first.iter().map(|field| field.values().shape.into());
        Ok(Self { header, fields: names.into_iter().zip(shapes).collect(), separator })
    }

    pub fn write_row(&self, fields: &[Field], to: &mut Vec<u8>, escaped: &mut u64) -> Result<()> {
        let start = to.len();
        for ((name, shape), field) in self.fields.iter().zip(fields) {
            let written = write_cells(field.values(), shape, self.separator, to);
            *escaped += written.map_err(|error| in_field(error, name))?;
        }
        end_row(to, start);
        Ok(())
    }
}

fn columns(name: &str, field: Field) -> Result<Vec<String>> {
    let suffixes: Vec<String> = match field.variant().and_then(Variant::get::<TensorMap>) {
        Some(TensorMap { keys, .. }) if keys.len() == field.values().len() => key_names(keys)?,
        _ if field.values().len() == 1 => return Ok(vec![name.into()]),
        _ => (0..field.values().len()).map(|at| at.to_string()).collect(),
    };
    Ok(suffixes.iter().map(|suffix| format!("{name}_{suffix}")).collect())
}

/// Writes a separator after each cell, and returns how many it escaped.
fn write_cells(field: Field, shape: &[usize], separator: u8, to: &mut Vec<u8>) -> Result<u64> {
    if field.variant().is_some_and(Variant::is_empty) {
        to.extend(std::iter::repeat_n(separator, shape.iter().product()));
        return Ok(0);
    }
    field.require_shape(shape)?;
    let mut escaped = 0;
    if field.dtype() == DType::String {
        for string in field.elements::<ByteString>()? {
            let text = string.to_str().map_err(|_| unsupported!("it is not UTF-8 text"))?;
            escaped += u64::from(write_text(text, separator, to));
        }
    } else if field.len() > 0 {
        field.write_numbers(0..field.len(), separator, to, None)?;
        to.push(separator);
    }
    Ok(escaped)
}

/// Text that a spreadsheet would run as a formula gets an apostrophe. Returns whether it did.
fn write_text(text: &str, separator: u8, to: &mut Vec<u8>) -> bool {
    let is_negative_number = text.starts_with('-') && text.parse().is_ok_and(f64::is_finite);
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_escaped = is_formula && !is_negative_number;
    // Many readers of TSV know no quotes, so it has them only where it must. Spreadsheets may split
    // it at commas and semicolons too, which would let a formula start inside a cell.
    let is_plain = separator == b'\t'
        && !text.is_empty()
        && text.trim() == text
        && !text.contains(['\t', '\n', '\r', '"'])
        && !text
            .split([',', ';'])
            .skip(1)
            .any(|it| it.trim_start().starts_with(['=', '+', '-', '@']));
    let quote = (!is_plain).then_some(b'"');
    to.extend(quote.into_iter().chain(is_escaped.then_some(b'\'')));
    to.extend_from_slice(text.replace('"', "\"\"").as_bytes());
    to.extend(quote.into_iter().chain([separator]));
    is_escaped
}

fn end_row(to: &mut Vec<u8>, start: usize) {
    to.truncate(to.len().saturating_sub(1).max(start));
    to.push(b'\n');
}
