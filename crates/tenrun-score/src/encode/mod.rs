//! The formats of the output.

#[cfg(feature = "parquet")]
mod arrow;
mod csv;
mod field;
mod json;
mod npy;
mod protobuf;
mod ranking;

pub use field::Field;
use ranking::Ranking;
use tenrun_graph::Result;

use crate::chunk::Chunk;
use crate::names::Key;
use crate::output_format::OutputFormat;
use crate::setup::Setup;
use crate::summary::Counts;

pub struct Encoder {
    ranking: Option<Ranking>,
    writer: Writer,
}

enum Writer {
    JsonLines(json::Objects),
    Csv(csv::Table),
    Npy(npy::Array),
    Protobuf(protobuf::Records),
    #[cfg(feature = "parquet")]
    Arrow(arrow::Table),
}

/// A chunk's part of the output, while it is being written.
#[derive(Default)]
pub struct Piece {
    bytes: Vec<u8>,
    pub counts: Counts,
    #[cfg(feature = "parquet")]
    columns: arrow::Draft,
}

#[cfg_attr(not(feature = "parquet"), expect(unused_variables, reason = "only Arrow needs chunks"))]
impl Encoder {
    /// An encoder for rows like `first`: the kept features that are not copied, then the outputs.
    pub fn new(setup: &Setup, copied: &[Key], chunk: &Chunk, first: &[Field]) -> Result<Self> {
        let (mut names, kept) = (names(setup), setup.options.keep.len() - copied.len());
        let copied = Vec::from_iter(names.drain(..copied.len()).zip(copied));
        let ranking = Ranking::new(setup, first, kept)?;
        let (mut ranked, mut first) = (Vec::new(), first.to_vec());
        if let Some(ranking) = &ranking {
            names = ranking.rename(names, setup)?;
            first = ranking.apply(&first, &mut ranked)?;
        }
        let writer = match setup.encoding.format {
            OutputFormat::JsonLines => Writer::JsonLines(json::Objects::new(names)),
            OutputFormat::Csv => Writer::Csv(csv::Table::new(names, &first, b',')?),
            OutputFormat::Tsv => Writer::Csv(csv::Table::new(names, &first, b'\t')?),
            OutputFormat::Npy => Writer::Npy(npy::Array::new(names, &first)?),
            OutputFormat::Protobuf => Writer::Protobuf(protobuf::Records { names, kept }),
            #[cfg(feature = "parquet")]
            _ => Writer::Arrow(arrow::Table::new(copied, chunk, names, &first)?),
            #[cfg(not(feature = "parquet"))]
            _ => return Err(crate::error::no_parquet()),
        };
        Ok(Self { ranking, writer })
    }

    /// What precedes `rows` rows. A job that has met no row has no encoder.
    pub fn header(encoder: Option<&Self>, setup: &Setup, rows: u64) -> Result<Vec<u8>> {
        setup.encoding.compress(match (encoder.map(|it| &it.writer), setup.encoding.format) {
            (Some(Writer::Csv(table)), _) => table.header.clone(),
            (Some(Writer::Npy(array)), _) => array.header(rows)?,
            (None, OutputFormat::Npy) => npy::Array::default().header(0)?,
            #[cfg(feature = "parquet")]
            (Some(Writer::Arrow(table)), _) => table.header()?,
            #[cfg(feature = "parquet")]
            (None, format) if format.is_columnar() => {
                arrow::Table::untyped(names(setup)).header()?
            }
            _ => Vec::new(),
        })
    }

    /// Adds the row for the chunk's record at `index`, or changes nothing.
    pub fn write_row(&self, index: usize, fields: &[Field], piece: &mut Piece) -> Result<()> {
        let mut ranked = Vec::new();
        let ranked = self.ranking.as_ref().map(|it| it.apply(fields, &mut ranked)).transpose()?;
        let fields = ranked.as_deref().unwrap_or(fields);
        let (size, counts, bytes) = (piece.bytes.len(), piece.counts, &mut piece.bytes);
        let written = match &self.writer {
            Writer::JsonLines(it) => it.write_row(fields, bytes, &mut piece.counts.not_finite),
            Writer::Csv(table) => table.write_row(fields, bytes, &mut piece.counts.escaped_cells),
            Writer::Npy(array) => array.write_row(fields, bytes),
            Writer::Protobuf(records) => records.write_row(fields, bytes),
            #[cfg(feature = "parquet")]
            Writer::Arrow(table) => table.write_row(index, fields, &mut piece.columns),
        };
        written.inspect_err(|_| {
            piece.bytes.truncate(size);
            piece.counts = counts;
        })
    }

    pub fn finish(&self, piece: Piece, chunk: &Chunk) -> Result<Vec<u8>> {
        match &self.writer {
            #[cfg(feature = "parquet")]
            Writer::Arrow(table) => table.finish(piece.columns, chunk),
            _ => Ok(piece.bytes),
        }
    }
}

fn names(setup: &Setup) -> Vec<String> {
    let kept = setup.options.keep.iter().map(|(name, _)| name);
    kept.chain(setup.signature.outputs.iter().map(|port| &port.name)).cloned().collect()
}
