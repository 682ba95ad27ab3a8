//! A Parquet column's pages, decompressed here.
//!
//! The library has zstd only in C, and allocates whatever a page claims to need. So it is told that
//! the pages are not compressed, and each is unpacked and checked on its way to the decoder.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use tenrun_graph::unsupported;
use tenrun_tensor::Budget;

use super::unpack::Codec;

/// A page of this size is believed even from a writer that sums its pages' sizes wrongly.
const USUAL_PAGE_LIMIT: usize = 64 << 20;

/// `None` for pages that need nothing done here.
fn codec_of(column: &ColumnChunkMetaData) -> tenrun_graph::Result<Option<Codec>> {
    Ok(match column.compression() {
        // The old LZ4 comes in three framings, which the library tells apart.
        Compression::UNCOMPRESSED | Compression::LZ4 => None,
        Compression::LZ4_RAW => Some(Codec::Lz4Block),
        Compression::SNAPPY => Some(Codec::Snappy),
        Compression::GZIP(_) => Some(Codec::Gzip),
        Compression::ZSTD(_) => Some(Codec::Zstd),
        other => {
            let name = if other == Compression::LZO { "LZO" } else { "Brotli" };
            return Err(unsupported!("it is compressed with {name}; save it with snappy or zstd"));
        }
    })
}

pub fn check_compression(column: &ColumnChunkMetaData) -> tenrun_graph::Result<()> {
    codec_of(column).map(drop)
}

/// One column's pages in each of some row groups.
pub struct ColumnPages {
    pub file: Arc<File>,
    pub index: Arc<ParquetMetaData>,
    pub column: usize,
    pub groups: Range<usize>,
}

impl ColumnPages {
    fn open(&self, group: usize) -> Result<Box<dyn PageReader>> {
        let group = self.index.row_group(group);
        let mut column = group.column(self.column).clone();
        let (codec, size) = (codec_of(&column).map_err(general)?, column.uncompressed_size());
        if codec.is_some() {
            column = column.into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
        }
        let rows = group.num_rows() as usize;
        let packed = SerializedPageReader::new(self.file.clone(), &column, rows, None)?;
        Ok(Box::new(Pages {
            packed,
            codec,
            most_bytes: usize::try_from(size)?.max(USUAL_PAGE_LIMIT),
            values_left: column.num_values(),
        }))
    }
}

impl Iterator for ColumnPages {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.groups.next().map(|group| self.open(group))
    }
}

impl PageIterator for ColumnPages {}

struct Pages {
    packed: SerializedPageReader<File>,
    codec: Option<Codec>,
    /// What the index says of all pages together, which no single page may exceed.
    most_bytes: usize,
    values_left: i64,
}

impl Pages {
    fn unpack(&mut self, mut page: Page) -> Result<Page> {
        let (buffer, plain, is_packed) = match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0, true),
            Page::DataPageV2 {
                buf,
                def_levels_byte_len,
                rep_levels_byte_len,
                is_compressed,
                ..
            } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize, *is_compressed)
            }
        };
        if let Some(codec) = self.codec.filter(|_| is_packed && plain < buffer.len()) {
            let mut bytes = buffer[..plain].to_vec();
            codec.unpack(&buffer[plain..], self.most_bytes, &mut bytes).map_err(general)?;
            *buffer = bytes.into();
        }
        // The decoders allocate for as many values as a page claims to have.
        let count = page.num_values() as usize;
        let is_possible = match page {
            Page::DictionaryPage { .. } => count <= page.buffer().len() * 8,
            _ => {
                self.values_left -= count as i64;
                self.values_left >= 0
            }
        };
        if matches!(page.encoding(), Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BYTE_ARRAY)
        {
            Budget::check(count.saturating_mul(2 * size_of::<i32>())).map_err(general)?;
        }
        is_possible.then_some(page).ok_or_else(|| general("a page claims too many values"))
    }
}

fn general(cause: impl ToString) -> ParquetError {
    ParquetError::General(cause.to_string())
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.packed.get_next_page()?.map(|page| self.unpack(page)).transpose()
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.packed.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.packed.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.packed.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
