//! Arrow's IPC files and streams.
//!
//! The library's readers have zstd only in C, and allocate whatever a message claims to need. So the
//! messages are found and unpacked here, and only decoded there.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::read_footer_length;
use arrow_schema::SchemaRef;
use tenrun_graph::{Result, ensure, invalid, unsupported};
use tenrun_recordio::Input;

use super::grouped::{GroupedFile, Reader};
use super::message::{Message, read_exactly};
use crate::arrow::damaged;
use crate::chunk::ChunkSize;
use crate::source::data::Data;

const MAGIC: &[u8; 6] = b"ARROW1";

pub struct IpcFile {
    schema: SchemaRef,
    messages: Messages,
}

enum Messages {
    /// With where each message after the schema starts, in the order in which they apply.
    Listed(File, Vec<u64>),
    Streamed(Box<dyn Read>),
}

impl IpcFile {
    pub fn open(data: Data) -> Result<Self> {
        let is_named =
            matches!(&data, Data::Inputs(inputs) if inputs[..] != [Input::StandardInput]);
        let stream: Box<dyn Read> = match (data.open_file()?, data) {
            (Some(file), _) if is_named && file.metadata().is_ok_and(|it| it.is_file()) => {
                return Self::list(file);
            }
            (Some(file), _) => Box::new(file),
            (None, Data::Reader(reader)) => reader.0,
            (None, _) => return Err(invalid!("Arrow needs a file or standard input")),
        };
        Self::stream(stream)
    }

    /// A file is a stream between a magic word and an index, so most can be read as one.
    fn stream(mut stream: Box<dyn Read>) -> Result<Self> {
        let start = read_exactly(&mut stream, 8)?;
        let schema = if start.starts_with(MAGIC) {
            let needs_index = |_| invalid!("this Arrow file needs its index, so give it by name");
            first_schema(&mut stream).map_err(needs_index)?
        } else {
            stream = Box::new(std::io::Cursor::new(start).chain(stream));
            first_schema(&mut stream)?
        };
        Ok(Self { schema, messages: Messages::Streamed(stream) })
    }

    fn list(mut file: File) -> Result<Self> {
        let start = read_exactly(&mut file, MAGIC.len() as u64)?;
        ensure!(!start.starts_with(b"FEA1"), "this is Feather of version 1; save it again");
        let (schema, starts) = match start == MAGIC {
            true => read_index(&mut file)?,
            false => walk(&mut file)?,
        };
        Ok(Self { schema, messages: Messages::Listed(file, starts) })
    }
}

fn to_schema(schema: Option<arrow_ipc::Schema>) -> Result<SchemaRef> {
    let schema = schema.ok_or_else(|| damaged("it has no schema"))?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err(unsupported!("its numbers are big-endian"));
    }
    Ok(Arc::new(try_fb_to_schema(schema).map_err(damaged)?))
}

fn first_schema(stream: &mut dyn Read) -> Result<SchemaRef> {
    let first = Message::read(stream).map_err(|error| error.at("this is no Arrow file"))?;
    to_schema(first.ok_or_else(|| damaged("it is empty"))?.header()?.header_as_schema())
}

fn read_index(file: &mut File) -> Result<(SchemaRef, Vec<u64>)> {
    let mut end = [0; 10];
    file.seek(SeekFrom::End(-10)).and_then(|_| file.read_exact(&mut end)).map_err(damaged)?;
    let size = read_footer_length(end).map_err(damaged)?;
    file.seek(SeekFrom::End(-10 - size as i64)).map_err(damaged)?;
    let bytes = read_exactly(file, size as u64)?;
    let index = arrow_ipc::root_as_footer(&bytes).map_err(damaged)?;
    let blocks = index.dictionaries().into_iter().chain(index.recordBatches()).flatten();
    Ok((to_schema(index.schema())?, blocks.map(|block| block.offset() as u64).collect()))
}

/// A stream has no index, but each message says where the next one is.
fn walk(file: &mut File) -> Result<(SchemaRef, Vec<u64>)> {
    file.rewind().map_err(damaged)?;
    let (schema, mut starts) = (first_schema(file)?, Vec::new());
    loop {
        let start = file.stream_position().map_err(damaged)?;
        let Some(message) = Message::read(file)? else { return Ok((schema, starts)) };
        file.seek_relative(message.body_size()? as i64).map_err(damaged)?;
        starts.push(start);
    }
}

fn message_at(file: &mut File, start: u64) -> Result<Message> {
    file.seek(SeekFrom::Start(start)).map_err(damaged)?;
    Message::read(file)?.ok_or_else(|| damaged("a message is missing"))
}

impl GroupedFile for IpcFile {
    fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    fn group_sizes(&mut self) -> Result<Option<Vec<u64>>> {
        let Messages::Listed(file, starts) = &mut self.messages else { return Ok(None) };
        let rows = starts
            .iter()
            .filter_map(|&at| message_at(file, at).and_then(|it| it.rows()).transpose());
        rows.collect::<Result<_>>().map(Some)
    }

    fn read(
        self: Box<Self>,
        columns: Vec<usize>,
        groups: Range<usize>,
        _: ChunkSize,
    ) -> Result<Reader> {
        let Self { schema, mut messages } = *self;
        let (mut dictionaries, mut next_message, mut next_group) = (HashMap::new(), 0, 0);
        Ok(Box::new(move || {
            while next_group < groups.end {
                let (message, body): (_, &mut dyn Read) = match &mut messages {
                    Messages::Streamed(stream) => (Message::read(stream)?, stream),
                    Messages::Listed(file, starts) => (
                        starts.get(next_message).map(|&at| message_at(file, at)).transpose()?,
                        file,
                    ),
                };
                let Some(message) = message else { break };
                next_message += 1;
                if message.rows()?.is_none() {
                    message.read_dictionary(body, &schema, &mut dictionaries)?;
                    continue;
                }
                next_group += 1;
                if next_group > groups.start {
                    return message.read_batch(body, &schema, &dictionaries, &columns).map(Some);
                }
            }
            Ok(None)
        }))
    }
}
