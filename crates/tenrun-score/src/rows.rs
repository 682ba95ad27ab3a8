//! Decoded records, waiting to be run.

use std::cell::Cell;
use std::cmp::Ordering;

use tenrun_graph::{Extent, Port, Result, ensure};
use tenrun_tensor::{DType, Shape, Tensor};

use crate::binding::Binding;
use crate::chunk::Chunk;
use crate::encode::Field;
use crate::names::Key;
use crate::record::{Column, Record};
use crate::setup::Setup;

/// How records become a model's inputs.
pub struct Reading {
    inputs: Vec<Binding>,
    /// The kept features that are decoded row by row.
    kept: Vec<Key>,
    /// Those that go from Parquet or Arrow to Parquet or Arrow as whole columns.
    pub copied: Vec<Key>,
    /// The size that the batch axis must have, if that is more than 1.
    pub fixed_size: Option<usize>,
    /// Whether several rows in one call are worth a try.
    pub takes_batches: bool,
}

impl Reading {
    pub fn new(setup: &Setup, chunk: &Chunk, first: usize) -> Result<Self> {
        let mut record = Record::default();
        record.decode(chunk, first)?;
        let kept = setup.options.keep.iter().map(|(_, feature)| record.require(feature));
        let kept = kept.collect::<Result<Vec<_>>>()?;
        let inputs = Binding::all(setup, &record, &kept)?;
        #[cfg(feature = "parquet")]
        let is_copied = chunk.block.is_some() && setup.encoding.format.is_columnar();
        #[cfg(not(feature = "parquet"))]
        let is_copied = false;
        let (kept, copied) = if is_copied { (Vec::new(), kept) } else { (kept, Vec::new()) };
        let declared = inputs.iter().filter_map(|input| input.batch_extent()?.fixed()).max();
        // TFLite lets a declared size of 1 be changed, and many such models then work.
        let is_asked = setup.options.batch.is_some_and(|rows| rows.get() > 1);
        let takes_batches =
            inputs.iter().all(|it| it.is_batched) && (declared != Some(1) || is_asked);
        Ok(Self {
            inputs,
            kept,
            copied,
            fixed_size: declared.filter(|&size| size > 1),
            takes_batches,
        })
    }

    pub fn notice(&self) -> Option<String> {
        self.inputs.iter().find_map(Binding::notice)
    }

    /// The size of the batch axis in a call for `rows` rows.
    pub fn padded(&self, rows: usize) -> usize {
        self.fixed_size.unwrap_or(rows)
    }

    /// Whether the first axis of `output` is declared as the inputs' batch axis is.
    pub fn declares_row_axis(&self, output: &Port) -> bool {
        let mut batch_axes = self.inputs.iter().filter_map(Binding::batch_extent);
        match output.shape.as_ref().and_then(|shape| shape.first()) {
            Some(Extent::Fixed(_)) => batch_axes.next().is_some(),
            first => batch_axes.any(|it| Some(it) == first && *it != Extent::Any),
        }
    }
}

pub struct Rows<'a> {
    setup: &'a Setup,
    reading: &'a Reading,
    chunk: &'a Chunk,
    record: Record<'a>,
    /// Each row's record in the chunk.
    indices: Vec<usize>,
    columns: Vec<Column>,
    /// The kept features of all rows, one row after another.
    kept: Vec<Tensor>,
    /// Whether two rows may differ in shape.
    is_ragged: bool,
    /// The missing values in all rows that were ever added.
    pub missing: u64,
    /// The texts that were too long for the model, in all calls so far.
    pub cut_texts: Cell<u64>,
}

impl<'a> Rows<'a> {
    pub fn new(setup: &'a Setup, reading: &'a Reading, chunk: &'a Chunk) -> Self {
        let columns = reading.inputs.iter().map(Binding::column).collect();
        let (record, indices, kept, is_ragged, missing, cut_texts) = Default::default();
        Self {
            setup,
            reading,
            chunk,
            record,
            indices,
            columns,
            kept,
            is_ragged,
            missing,
            cut_texts,
        }
    }

    pub fn len(&self) -> usize {
        self.indices.len()
    }

    pub fn size_in_bytes(&self) -> usize {
        self.columns.iter().map(Column::size_in_bytes).sum()
    }

    pub fn record_index(&self, row: usize) -> usize {
        self.indices[row]
    }

    /// Adds the chunk's record at `index`, or changes nothing.
    pub fn push(&mut self, index: usize) -> Result<()> {
        self.decode(index).inspect_err(|_| self.truncate(self.len()))?;
        self.accept(index..index + 1);
        Ok(())
    }

    /// Adds all records at once, if the chunk has them in columns and each is sound and of one
    /// shape. That is many times as fast.
    #[cfg(feature = "parquet")]
    pub fn push_all(&mut self) -> bool {
        let Some(block) = &self.chunk.block else { return false };
        let mut inputs = self.reading.inputs.iter().zip(&mut self.columns);
        let outcome = inputs.try_for_each(|(input, column)| input.read_block(block, column));
        let outcome = outcome.and_then(|()| block.decode(&self.reading.kept, &mut self.kept));
        match outcome {
            Ok(()) => self.accept(0..block.rows),
            Err(_) => self.truncate(0),
        }
        outcome.is_ok()
    }

    fn accept(&mut self, indices: std::ops::Range<usize>) {
        self.indices.extend(indices);
        for column in &mut self.columns {
            self.missing += std::mem::take(&mut column.missing);
            self.is_ragged |= !column.has_one_shape();
        }
    }

    fn decode(&mut self, index: usize) -> Result<()> {
        self.record.decode(self.chunk, index)?;
        for (input, column) in self.reading.inputs.iter().zip(&mut self.columns) {
            input.read(self.setup, &self.record, column)?;
        }
        for key in &self.reading.kept {
            self.kept.push(self.record.get(key)?.to_kept().map_err(|error| error.at(key))?);
        }
        Ok(())
    }

    pub fn truncate(&mut self, rows: usize) {
        self.indices.truncate(rows);
        self.kept.truncate(rows * self.reading.kept.len());
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
    }

    /// An order in which rows that can share a batch are equal.
    pub fn compare_shapes(&self, first: usize, second: usize) -> Ordering {
        if !self.is_ragged {
            return Ordering::Equal;
        }
        let shapes = |row| self.columns.iter().map(move |column| column.shape(row));
        shapes(first).cmp(shapes(second))
    }

    /// The name and shape of each input in a call on some rows of one shape.
    pub fn input_shapes(&self, rows: &[usize]) -> Vec<(&str, Shape)> {
        let size = [self.reading.padded(rows.len())];
        let shape = |column: &Column| size.iter().chain(column.shape(rows[0])).copied().collect();
        let names = self.reading.inputs.iter().map(|input| &*input.port.name);
        names.zip(self.columns.iter().map(shape)).collect()
    }

    /// Calls the model, from its initial state, on rows of one shape.
    pub fn run(&self, rows: &[usize]) -> Result<Vec<Tensor>> {
        let (Setup { engine, signature, options, .. }, size) =
            (self.setup, self.reading.padded(rows.len()));
        let inputs = self.reading.inputs.iter().zip(&self.columns);
        let inputs =
            inputs.map(|(it, column)| Ok((&*it.port.name, it.tensor(column, rows, size)?)));
        let outputs =
            engine.run(&signature.key, inputs.collect::<Result<_>>()?, &self.cut_texts)?;
        let writable = |output: Tensor| match output.quantization() {
            Some(_) if options.dequantize => output.dequantize(),
            _ if output.dtype().is_float() && output.dtype().bits() < 32 => output.cast(DType::F32),
            _ if output.dtype().is_integer() && output.dtype().bits() < 8 => output.cast(DType::I8),
            _ => Ok(output),
        };
        Ok(outputs.into_iter().map(writable).collect::<Result<_, _>>()?)
    }

    /// Fails unless each output that should have a row for each of `rows` rows has.
    pub fn check_row_counts(
        &self,
        outputs: &[Tensor],
        row_axes: &[bool],
        rows: usize,
    ) -> Result<()> {
        for ((output, port), _) in
            outputs.iter().zip(&self.setup.signature.outputs).zip(row_axes).filter(|(_, has)| **has)
        {
            ensure!(
                Field::row_count(output) == Some(self.reading.padded(rows)),
                "output {port} had one row for each of the first records, but here has shape {}",
                output.shape()
            );
        }
        Ok(())
    }

    /// Lists what is written for a row: its kept features, then its place in its batch's outputs.
    pub fn fields<'f>(
        &'f self,
        row: usize,
        (outputs, place): (&'f [Tensor], usize),
        row_axes: &[bool],
        fields: &mut Vec<Field<'f>>,
    ) {
        let count = self.reading.kept.len();
        let field = |(output, &has_rows)| {
            if has_rows { Field::row(output, place) } else { Field::whole(output) }
        };
        fields.clear();
        fields.extend(self.kept[row * count..][..count].iter().map(Field::whole));
        fields.extend(outputs.iter().zip(row_axes).map(field));
    }
}
