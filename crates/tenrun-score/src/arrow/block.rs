//! Some rows of Parquet or Arrow, in columns.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::FieldRef;
use tenrun_graph::{Result, ensure, invalid};
use tenrun_tensor::{ByteString, DType, Element, Tensor};

use super::digest;
use super::tensors::Conversion;
use super::value::Value;
use crate::names::Key;
use crate::origin::{Encoding, Origin};

pub struct Block {
    pub origin: Arc<Origin>,
    /// Its place in its file, from 0.
    pub first_row: u64,
    pub rows: usize,
    /// In the order of the origin's names. Those that the job does not need were not read.
    pub columns: Vec<Option<ArrayRef>>,
    /// What the file says about each of them.
    pub fields: Vec<Option<FieldRef>>,
}

impl Block {
    fn layout(&self) -> (&[String], bool) {
        match &self.origin.encoding {
            Encoding::Table { columns, decimal_comma } => (columns, *decimal_comma),
            _ => (&[], false),
        }
    }

    /// Each column's name, and its value in one row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (&str, Value<'_>)> {
        let (names, decimal_comma) = self.layout();
        let values =
            self.columns.iter().map(move |it| Value { array: it.as_deref(), row, decimal_comma });
        names.iter().map(|name| &**name).zip(values)
    }

    pub fn column(&self, key: &Key) -> Result<&ArrayRef> {
        let column = key.column.and_then(|at| self.columns.get(at)?.as_ref());
        column.ok_or_else(|| invalid!("{key} was not read"))
    }

    /// All rows of some columns, side by side.
    pub fn join(&self, keys: &[Key], dtype: DType, missing: &mut u64) -> Result<Tensor> {
        let mut conversion =
            Conversion { dtype: Some(dtype), decimal_comma: self.layout().1, missing };
        let parts = keys.iter().map(|key| conversion.all(self.column(key)?));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        if let [only] = &parts[..] {
            return Ok(only.clone());
        }
        let width = parts.iter().map(|part| part.len() / self.rows).sum::<usize>();
        ensure!(width > 0, "the rows are empty");
        let (shape, rows) = ([self.rows, width], self.rows);
        match dtype.size() {
            None => interleave::<ByteString>(&parts, rows, width),
            Some(size) => {
                // Only the elements' size matters, so a few loops serve all types.
                let (word, words) = match size {
                    1 | 2 => (DType::U8, size),
                    _ => (DType::U32, size / 4),
                };
                let as_words = |part: &Tensor| part.reinterpret(word, [part.len() * words]);
                let parts = parts.iter().map(as_words).collect::<Result<Vec<_>, _>>()?;
                let joined = match word {
                    DType::U8 => interleave::<u8>(&parts, rows, width * words),
                    _ => interleave::<u32>(&parts, rows, width * words),
                };
                Ok(joined?.reinterpret(dtype, shape)?)
            }
        }
    }

    /// Adds the values of some columns to `kept`, one row after another.
    pub fn decode(&self, keys: &[Key], kept: &mut Vec<Tensor>) -> Result<()> {
        for row in 0..self.rows {
            for key in keys {
                let array = Some(&**self.column(key)?);
                kept.push(Value { array, row, decimal_comma: false }.to_kept()?);
            }
        }
        Ok(())
    }

    /// The checksum after `before` of the values, however they are encoded and cut into blocks.
    pub fn checksum(&self, before: u32) -> u32 {
        let mut hashes = vec![0; self.rows];
        self.columns.iter().flatten().for_each(|column| digest::mix_in(column, &mut hashes));
        crc32c::crc32c_append(
            before,
            &Vec::from_iter(hashes.into_iter().flat_map(u64::to_le_bytes)),
        )
    }
}

fn interleave<T: Element + Clone>(parts: &[Tensor], rows: usize, width: usize) -> Result<Tensor> {
    let mut joined = Tensor::zeros(T::DTYPE, [rows, width])?;
    let (all, mut start) = (joined.as_mut_slice::<T>()?, 0);
    for part in parts.iter().filter(|part| !part.is_empty()) {
        let (values, size) = (part.as_slice::<T>()?, part.len() / rows);
        let rows = all.chunks_exact_mut(width);
        match size {
            1 => rows.zip(values).for_each(|(row, value)| row[start] = value.clone()),
            _ => rows
                .zip(values.chunks(size))
                .for_each(|(row, it)| row[start..][..size].clone_from_slice(it)),
        }
        start += size;
    }
    Ok(joined)
}
