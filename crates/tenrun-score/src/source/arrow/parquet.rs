//! Opens a Parquet file, and reads some columns of some row groups.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parquet::arrow::arrow_reader::RowGroups;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::PageIterator;
use parquet::file::metadata::{ParquetMetaData, ParquetStatisticsPolicy, RowGroupMetaData};
use tenrun_graph::{Result, ensure, invalid};

use super::grouped::{GroupedFile, Reader};
use super::pages::{self, ColumnPages};
use crate::arrow::damaged;
use crate::chunk::ChunkSize;
use crate::source::data::Data;

/// Large rows, such as pictures, are read in batches of about this size.
const BATCH_BYTES: u64 = 8 << 20;

pub struct ParquetFile {
    file: Arc<File>,
    index: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(data: Data) -> Result<Self> {
        let file = data.open_file()?.filter(|file| file.metadata().is_ok_and(|it| it.is_file()));
        let file =
            file.ok_or_else(|| invalid!("Parquet has its index at its end, so it needs a file"))?;
        let options =
            ArrowReaderOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let index = ArrowReaderMetadata::load(&file, options)
            .map_err(|cause| invalid!("this is no Parquet file, or it is damaged ({cause})"))?;
        Ok(Self { file: Arc::new(file), index })
    }
}

impl GroupedFile for ParquetFile {
    fn columns(&self) -> Vec<String> {
        self.index.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn group_sizes(&mut self) -> Result<Option<Vec<u64>>> {
        let size = |group: &RowGroupMetaData| u64::try_from(group.num_rows()).map_err(damaged);
        let index = self.index.metadata();
        let sizes = index.row_groups().iter().map(size).collect::<Result<Vec<_>>>()?;
        let (total, stated) = (
            sizes.iter().map(|&it| i128::from(it)).sum::<i128>(),
            index.file_metadata().num_rows(),
        );
        // Some old writers leave the total at 0.
        ensure!(total == stated.into() || stated == 0, "{}", damaged("its row counts disagree"));
        Ok(Some(sizes))
    }

    fn read(
        self: Box<Self>,
        columns: Vec<usize>,
        groups: Range<usize>,
        size: ChunkSize,
    ) -> Result<Reader> {
        let (schema, fields) = (self.index.parquet_schema(), self.index.schema().fields());
        let mask = ProjectionMask::roots(schema, columns);
        let groups =
            Groups { file: self.file.clone(), index: self.index.metadata().clone(), groups };
        let mut row_bytes = 1;
        for group in groups.row_groups() {
            let mut bytes = 0u64;
            for (_, column) in
                group.columns().iter().enumerate().filter(|&(at, _)| mask.leaf_included(at))
            {
                pages::check_compression(column)?;
                bytes = bytes.saturating_add(column.uncompressed_size().unsigned_abs());
            }
            row_bytes = row_bytes.max(bytes / group.num_rows().unsigned_abs().max(1));
        }
        let rows =
            size.rows.min(((BATCH_BYTES / row_bytes).max(1) as usize).next_multiple_of(size.batch));
        let levels = parquet_to_arrow_field_levels(schema, mask, Some(fields)).map_err(damaged)?;
        let reader =
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &groups, rows, None);
        let mut reader = reader.map_err(damaged)?;
        Ok(Box::new(move || reader.next().transpose().map_err(damaged)))
    }
}

struct Groups {
    file: Arc<File>,
    index: Arc<ParquetMetaData>,
    groups: Range<usize>,
}

impl RowGroups for Groups {
    fn num_rows(&self) -> usize {
        self.row_groups().map(|group| group.num_rows() as usize).fold(0, usize::saturating_add)
    }

    fn column_chunks(&self, column: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let (file, index, groups) = (self.file.clone(), self.index.clone(), self.groups.clone());
        Ok(Box::new(ColumnPages { file, index, column, groups }))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.index.row_groups()[self.groups.clone()].iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.index
    }
}
