//! One message of an Arrow file or stream: a header, and a body of buffers.

use std::collections::HashMap;
use std::io::Read;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_ipc::{CompressionType, DictionaryBatch, DictionaryBatchArgs, RecordBatchArgs};
use arrow_schema::SchemaRef;
use flatbuffers::{FlatBufferBuilder, WIPOffset};
use tenrun_graph::{Result, ensure};
use tenrun_tensor::{Budget, Interrupt};

use super::unpack::Codec;
use crate::arrow::damaged;
use crate::error::io_error;

const CONTINUATION: [u8; 4] = [0xff; 4];
/// The size that a buffer states when compression would not have made it smaller.
const STORED: i64 = -1;
const ALIGNMENT: usize = 16;
const READ_STEP: u64 = 16 << 20;

type Dictionaries = HashMap<i64, ArrayRef>;

/// The header's bytes.
pub struct Message(Vec<u8>);

impl Message {
    /// Reads up to the body. `None` is the stream's end.
    pub fn read(from: &mut dyn Read) -> Result<Option<Self>> {
        Interrupt::check()?;
        let mut size = read_at_most(from, 4)?;
        if size == CONTINUATION {
            size = read_exactly(from, 4)?;
        }
        match size[..] {
            [] | [0, 0, 0, 0] => Ok(None),
            [a, b, c, d] => {
                Ok(Some(Self(read_exactly(from, u32::from_le_bytes([a, b, c, d]).into())?)))
            }
            _ => Err(damaged("it ends inside a message")),
        }
    }

    pub fn header(&self) -> Result<arrow_ipc::Message<'_>> {
        arrow_ipc::root_as_message(&self.0).map_err(damaged)
    }

    pub fn body_size(&self) -> Result<u64> {
        self.header()?.bodyLength().try_into().map_err(damaged)
    }

    /// `None` if it is no record batch.
    pub fn rows(&self) -> Result<Option<u64>> {
        let batch = self.header()?.header_as_record_batch();
        batch.map(|batch| batch.length().try_into().map_err(damaged)).transpose()
    }

    pub fn read_batch(
        &self,
        from: &mut dyn Read,
        schema: &SchemaRef,
        dictionaries: &Dictionaries,
        columns: &[usize],
    ) -> Result<RecordBatch> {
        let (header, mut builder) = (self.header()?, FlatBufferBuilder::new());
        let (plain, body) = self.unpack(header.header_as_record_batch(), from, &mut builder)?;
        builder.finish_minimal(plain);
        let plain = flatbuffers::root::<arrow_ipc::RecordBatch>(builder.finished_data())
            .map_err(damaged)?;
        read_record_batch(
            &body,
            plain,
            schema.clone(),
            dictionaries,
            Some(columns),
            &header.version(),
        )
        .map_err(damaged)
    }

    pub fn read_dictionary(
        &self,
        from: &mut dyn Read,
        schema: &SchemaRef,
        all: &mut Dictionaries,
    ) -> Result<()> {
        let (header, mut builder) = (self.header()?, FlatBufferBuilder::new());
        let packed = header
            .header_as_dictionary_batch()
            .ok_or_else(|| damaged("a message is of no known kind"))?;
        let (data, body) = self.unpack(packed.data(), from, &mut builder)?;
        let parts =
            DictionaryBatchArgs { id: packed.id(), data: Some(data), isDelta: packed.isDelta() };
        let plain = DictionaryBatch::create(&mut builder, &parts);
        builder.finish_minimal(plain);
        let plain =
            flatbuffers::root::<DictionaryBatch>(builder.finished_data()).map_err(damaged)?;
        read_dictionary(&body, plain, schema, all, &header.version()).map_err(damaged)
    }

    /// Reads the body, and describes the same batch without compression in `builder`.
    fn unpack<'b>(
        &self,
        batch: Option<arrow_ipc::RecordBatch>,
        from: &mut dyn Read,
        builder: &mut FlatBufferBuilder<'b>,
    ) -> Result<(WIPOffset<arrow_ipc::RecordBatch<'b>>, Buffer)> {
        let batch = batch.ok_or_else(|| damaged("a message has no rows"))?;
        let mut body = read_exactly(from, self.body_size()?)?;
        let mut buffers = Vec::from_iter(batch.buffers().into_iter().flatten().copied());
        if let Some(compression) = batch.compression() {
            let codec = match compression.codec() {
                CompressionType::LZ4_FRAME => Codec::Lz4Frame,
                CompressionType::ZSTD => Codec::Zstd,
                _ => return Err(damaged("its compression is of no known kind")),
            };
            let packed = std::mem::take(&mut body);
            for buffer in &mut buffers {
                *buffer = unpack_buffer(codec, &packed, buffer, &mut body)?;
            }
        }
        let nodes = Vec::from_iter(batch.nodes().into_iter().flatten().copied());
        let counts = Vec::from_iter(batch.variadicBufferCounts().into_iter().flatten());
        let parts = RecordBatchArgs {
            length: batch.length(),
            nodes: Some(builder.create_vector(&nodes)),
            buffers: Some(builder.create_vector(&buffers)),
            compression: None,
            variadicBufferCounts: Some(builder.create_vector(&counts)),
        };
        Ok((arrow_ipc::RecordBatch::create(builder, &parts), Buffer::from_vec(body)))
    }
}

/// Adds a buffer of `packed` to `body`, and returns its place there.
fn unpack_buffer(
    codec: Codec,
    packed: &[u8],
    place: &arrow_ipc::Buffer,
    body: &mut Vec<u8>,
) -> Result<arrow_ipc::Buffer> {
    let bytes =
        packed.get(place.offset() as usize..).and_then(|it| it.get(..place.length() as usize));
    let bytes = bytes.ok_or_else(|| damaged("a buffer lies outside its message"))?;
    let start = body.len().next_multiple_of(ALIGNMENT);
    body.resize(start, 0);
    match bytes.split_first_chunk().map(|(size, rest)| (i64::from_le_bytes(*size), rest)) {
        None | Some((0, _)) => {}
        Some((STORED, bytes)) => body.extend_from_slice(bytes),
        Some((size, bytes)) => {
            let end = start.saturating_add(size as usize);
            codec.unpack(bytes, end, body)?;
            ensure!(body.len() == end, "{}", damaged("a buffer is smaller than it says"));
        }
    }
    Budget::check(body.len())?;
    Ok(arrow_ipc::Buffer::new(start as i64, (body.len() - start) as i64))
}

/// The memory grows with the bytes that come, so a wrong `size` costs none.
fn read_at_most(from: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size.min(READ_STEP) as usize);
    loop {
        let step = READ_STEP.min(size - bytes.len() as u64);
        let count =
            from.take(step).read_to_end(&mut bytes).map_err(|it| io_error("cannot read it", it))?;
        Budget::check(bytes.len())?;
        if (count as u64) < READ_STEP {
            return Ok(bytes);
        }
    }
}

pub fn read_exactly(from: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    let bytes = read_at_most(from, size)?;
    ensure!(bytes.len() as u64 == size, "{}", damaged("it ends inside a message"));
    Ok(bytes)
}
