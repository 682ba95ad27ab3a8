//! Makes Parquet, or an Arrow file or stream, of the messages that a job has written.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;
use tenrun_graph::Result;

use crate::arrow::unwritable;
use crate::output_format::OutputFormat;

/// A row group is held in memory until it has this size, or this many rows.
const ROW_GROUP_BYTES: usize = 32 << 20;
const ROW_GROUP_ROWS: usize = 1 << 17;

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
                    .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
                    .set_coerce_types(true)
                    .set_dictionary_enabled(false);
                for field in schema.fields().iter().filter(|it| it.data_type().is_string()) {
                    let column = ColumnPath::new(vec![field.name().clone()]);
                    settings = settings.set_column_dictionary_enabled(column, true);
                }
                let schema = without_seconds(&RecordBatch::new_empty(schema))?.schema();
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
                writer.write(&without_seconds(batch)?).map_err(unwritable)?;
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

/// Parquet has no times in seconds, and its readers would see plain integers.
fn without_seconds(batch: &RecordBatch) -> Result<RecordBatch> {
    const MILLISECONDS: i32 = 1000;
    let too_large = || unwritable("a time is out of Parquet's range");
    let convert = |column: &ArrayRef| -> Result<ArrayRef> {
        Ok(match column.data_type() {
            DataType::Timestamp(TimeUnit::Second, zone) => {
                let times = column.as_primitive::<TimestampSecondType>();
                let finer = |time: i64| time.checked_mul(MILLISECONDS.into()).ok_or_else(too_large);
                Arc::new(
                    times
                        .try_unary::<_, TimestampMillisecondType, _>(finer)?
                        .with_timezone_opt(zone.clone()),
                )
            }
            DataType::Time32(TimeUnit::Second) => {
                let times = column.as_primitive::<Time32SecondType>();
                let finer = |time: i32| time.checked_mul(MILLISECONDS).ok_or_else(too_large);
                Arc::new(times.try_unary::<_, Time32MillisecondType, _>(finer)?)
            }
            _ => column.clone(),
        })
    };
    let columns = batch.columns().iter().map(convert).collect::<Result<Vec<_>>>()?;
    let fields = batch.schema_ref().fields().iter().zip(&columns);
    let fields = fields.map(|(field, it)| (**field).clone().with_data_type(it.data_type().clone()));
    RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), columns).map_err(unwritable)
}
