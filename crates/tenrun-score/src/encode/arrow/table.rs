//! Writes results as the messages of an Arrow stream, which any thread can add to and a job can go
//! on from. A `Container` makes the output of them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, RecordBatch, StringArray, UInt64Array, new_null_array,
};
use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions, write_message};
use arrow_schema::{DataType, Schema, SchemaRef};
use tenrun_graph::{Result, ensure, invalid};

use super::member::{Member, Values};
use crate::arrow::{bytes_of, unwritable, without_dictionary};
use crate::chunk::Chunk;
use crate::encode::field::{Field, in_field};
use crate::names::Key;

pub struct Table {
    schema: SchemaRef,
    /// The columns of the data that come first, with their types and nulls.
    copied: Vec<Key>,
    members: Vec<(String, Member)>,
}

/// The rows of one message so far.
#[derive(Default)]
pub struct Draft {
    /// Each row's record in the chunk.
    indices: Vec<u64>,
    members: Vec<Values>,
}

impl Table {
    pub fn new(
        copied: Vec<(String, &Key)>,
        chunk: &Chunk,
        names: Vec<String>,
        first: &[Field],
    ) -> Result<Self> {
        let (mut fields, mut members) = (Vec::new(), Vec::new());
        for (name, key) in &copied {
            let column = copy(chunk, key).map_err(|error| in_field(error, name))?;
            // A part in which all ids are null has no type for them, and most ids are text.
            let data_type = Some(column.data_type().clone()).filter(|it| !it.is_null());
            let field = arrow_schema::Field::new(name, data_type.unwrap_or(DataType::Utf8), true);
            fields.push(field.with_metadata(extension_of(chunk, key)));
        }
        for (name, &field) in names.into_iter().zip(first) {
            let member = Member::new(field).map_err(|error| in_field(error, &name))?;
            let data_type = member.finish(Values::default())?.data_type().clone();
            fields.push(arrow_schema::Field::new(&name, data_type, true));
            members.push((name, member));
        }
        let copied = copied.into_iter().map(|(_, key)| key.clone()).collect();
        let table = Self { schema: Arc::new(Schema::new(fields)), copied, members };
        table.header().map(|_| table)
    }

    /// For a dataset without rows.
    pub fn untyped(names: Vec<String>) -> Self {
        let fields =
            names.into_iter().map(|name| arrow_schema::Field::new(name, DataType::Null, true));
        Self {
            schema: Arc::new(Schema::new(Vec::from_iter(fields))),
            copied: Vec::new(),
            members: Vec::new(),
        }
    }

    pub fn header(&self) -> Result<Vec<u8>> {
        let (options, mut bytes) = (IpcWriteOptions::default(), Vec::new());
        let mut dictionaries = DictionaryTracker::new(false);
        let message = IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            &self.schema,
            &mut dictionaries,
            &options,
        );
        ensure!(
            dictionaries.dict_id().is_empty(),
            "a dictionary inside a list or struct cannot be kept"
        );
        write_message(&mut bytes, message, &options).map_err(unwritable)?;
        Ok(bytes)
    }

    /// Adds the row for the chunk's record at `index`, or changes nothing.
    pub fn write_row(&self, index: usize, fields: &[Field], to: &mut Draft) -> Result<()> {
        to.members.resize_with(self.members.len(), Values::default);
        let mut converted = Vec::new();
        for (at, ((name, member), &field)) in self.members.iter().zip(fields).enumerate() {
            let other =
                member.conform(field, &to.members[at]).map_err(|error| in_field(error, name))?;
            converted.extend(other.map(|tensor| (at, tensor)));
        }
        for (at, ((_, member), &field)) in self.members.iter().zip(fields).enumerate() {
            let other = converted.iter().find(|(own, _)| *own == at);
            member.push(other.map_or(field, |(_, it)| Field::whole(it)), &mut to.members[at])?;
        }
        to.indices.push(index as u64);
        Ok(())
    }

    pub fn finish(&self, draft: Draft, chunk: &Chunk) -> Result<Vec<u8>> {
        let (mut columns, mut bytes) = (Vec::new(), Vec::new());
        if draft.indices.is_empty() {
            return Ok(bytes);
        }
        let good_rows =
            (draft.indices.len() < chunk.len()).then(|| UInt64Array::from(draft.indices));
        for (key, field) in self.copied.iter().zip(self.schema.fields()) {
            let column = copy(chunk, key).and_then(|column| as_type(column, field.data_type()));
            let column = column.map_err(|error| chunk.locate(0, in_field(error, field.name())))?;
            columns.push(match &good_rows {
                Some(rows) => arrow_select::take::take(&column, rows, None).map_err(unwritable)?,
                None => column,
            });
        }
        for ((_, member), values) in self.members.iter().zip(draft.members) {
            columns.push(member.finish(values)?);
        }
        let batch = RecordBatch::try_new(self.schema.clone(), columns).map_err(unwritable)?;
        let (options, mut dictionaries) =
            (IpcWriteOptions::default(), DictionaryTracker::new(false));
        let encoded = IpcDataGenerator::default().encode(
            &batch,
            &mut dictionaries,
            &options,
            &mut Default::default(),
        );
        write_message(&mut bytes, encoded.map_err(unwritable)?.1, &options).map_err(unwritable)?;
        Ok(bytes)
    }
}

/// What makes a column a UUID, a tensor or another type that is built on a plain one.
fn extension_of(chunk: &Chunk, key: &Key) -> HashMap<String, String> {
    let field =
        chunk.block.as_ref().zip(key.column).and_then(|(block, at)| block.fields[at].as_ref());
    let notes = field.into_iter().flat_map(|field| field.metadata().iter());
    let notes = notes.filter(|(name, _)| name.starts_with("ARROW:extension:"));
    notes.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// A column of the data. Strings and bytes take their plainest type, since writers differ in it.
fn copy(chunk: &Chunk, key: &Key) -> Result<ArrayRef> {
    let block = chunk.block.as_ref().ok_or_else(|| invalid!("the data has no columns"))?;
    let column = without_dictionary(block.column(key)?)?;
    let is_plain = matches!(
        column.data_type(),
        DataType::Utf8 | DataType::Binary | DataType::FixedSizeBinary(_)
    );
    let Some(bytes_at) = bytes_of(&column).filter(|_| !is_plain) else {
        return Ok(column.clone());
    };
    let rows = || (0..column.len()).map(|row| column.is_valid(row).then(|| bytes_at(row)));
    let size = rows().flatten().map(<[u8]>::len).sum::<usize>();
    ensure!(size < i32::MAX as usize, "it is too large for a column");
    let bytes = BinaryArray::from_iter(rows());
    Ok(match column.data_type().is_string() {
        true => Arc::new(StringArray::try_from_binary(bytes).map_err(unwritable)?),
        false => Arc::new(bytes),
    })
}

fn as_type(column: ArrayRef, first: &DataType) -> Result<ArrayRef> {
    match column.data_type() {
        own if own == first => Ok(column),
        _ if column.logical_null_count() == column.len() => Ok(new_null_array(first, column.len())),
        own => Err(invalid!("it holds {own} here, but {first} in the first file")),
    }
}
