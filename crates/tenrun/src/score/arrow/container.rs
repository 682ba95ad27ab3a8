//! Makes Parquet, or an Arrow file or stream, of the messages that a job has written.

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;
use tenrun_graph::Result;

use super::unwritable;
use crate::score::OutputFormat;

/// A row group is held in memory until it has this size, or the library's million rows.
const ROW_GROUP_BYTES: usize = 32 << 20;

pub struct Container {
    format: OutputFormat,
    messages: StreamDecoder,
    /// Made once the schema has come.
    writer: Option<Writer>,
}

/// Each writes to a vector that is emptied as it goes, so that the output may be any stream.
enum Writer {
    Parquet(ArrowWriter<Vec<u8>>),
    File(FileWriter<Vec<u8>>),
    Stream(StreamWriter<Vec<u8>>),
}

impl Container {
    pub fn new(format: OutputFormat) -> Self {
        Self { format, messages: StreamDecoder::new(), writer: None }
    }

    /// Takes more of the messages, cut anywhere, and returns more of the output.
    pub fn convert(&mut self, messages: &[u8]) -> Result<Vec<u8>> {
        let mut rest = Buffer::from(messages);
        while let Some(batch) = self.messages.decode(&mut rest).map_err(unwritable)? {
            self.writer()?.write(&batch)?;
        }
        Ok(self.writer.as_mut().map(Writer::take_bytes).unwrap_or_default())
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.messages.finish().map_err(unwritable)?;
        let writer = self.writer()?;
        match writer {
            Writer::Parquet(writer) => writer.finish().map(drop).map_err(unwritable)?,
            Writer::File(writer) => writer.finish().map_err(unwritable)?,
            Writer::Stream(writer) => writer.finish().map_err(unwritable)?,
        }
        Ok(writer.take_bytes())
    }

    fn writer(&mut self) -> Result<&mut Writer> {
        let schema = || self.messages.schema().ok_or_else(|| unwritable("it has no columns"));
        let writer = self.writer.take().map_or_else(|| Writer::new(self.format, schema()?), Ok)?;
        Ok(self.writer.insert(writer))
    }
}

impl Writer {
    fn new(format: OutputFormat, schema: SchemaRef) -> Result<Self> {
        Ok(match format {
            OutputFormat::Parquet => {
                // Scores hardly repeat, so looking for a dictionary would only cost time.
                let mut settings = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_dictionary_enabled(false);
                for field in schema.fields().iter().filter(|it| it.data_type().is_string()) {
                    let column = ColumnPath::new(vec![field.name().clone()]);
                    settings = settings.set_column_dictionary_enabled(column, true);
                }
                let writer = ArrowWriter::try_new(Vec::new(), schema, Some(settings.build()));
                Self::Parquet(writer.map_err(unwritable)?)
            }
            OutputFormat::Arrow => {
                Self::File(FileWriter::try_new(Vec::new(), &schema).map_err(unwritable)?)
            }
            _ => Self::Stream(StreamWriter::try_new(Vec::new(), &schema).map_err(unwritable)?),
        })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Parquet(writer) => {
                writer.write(batch).map_err(unwritable)?;
                let is_full = writer.in_progress_size() >= ROW_GROUP_BYTES;
                if is_full { writer.flush().map_err(unwritable) } else { Ok(()) }
            }
            Self::File(writer) => writer.write(batch).map_err(unwritable),
            Self::Stream(writer) => writer.write(batch).map_err(unwritable),
        }
    }

    fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(match self {
            Self::Parquet(writer) => writer.inner_mut(),
            Self::File(writer) => writer.get_mut(),
            Self::Stream(writer) => writer.get_mut(),
        })
    }
}
