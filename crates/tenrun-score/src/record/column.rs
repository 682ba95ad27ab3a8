//! One input's values for many rows, from which batches are cut.

use std::ops::Range;

use tenrun_graph::{Result, invalid};
use tenrun_tensor::{Budget, ByteString, DType, Error, Shape, Tensor};

use super::feature::Feature;
use super::varints::Varints;

pub struct Column {
    dtype: DType,
    bytes: Vec<u8>,
    strings: Vec<ByteString>,
    /// In most columns, one run covers all rows.
    runs: Vec<Run>,
    /// The missing values that were filled in since this was last set to 0.
    pub missing: u64,
}

/// Consecutive rows of one shape.
struct Run {
    rows: Range<usize>,
    shape: Shape,
    /// Where the first row starts in `bytes` or `strings`, and how much of them a row takes.
    start: usize,
    row_size: usize,
}

impl Run {
    fn offset(&self, row: usize) -> usize {
        self.start + (row - self.rows.start) * self.row_size
    }
}

impl Column {
    pub fn new(dtype: DType) -> Self {
        Self { dtype, bytes: Vec::new(), strings: Vec::new(), runs: Vec::new(), missing: 0 }
    }

    /// Adds a feature to the unfinished row, and returns its shape unless it is a plain list.
    pub fn extend(&mut self, feature: &Feature) -> Result<Option<Shape>> {
        match (feature, self.dtype) {
            (&Feature::Numbers { dtype, bytes, shape }, _) if dtype == self.dtype => {
                self.extend_bytes(bytes)?;
                return Ok(shape.map(Shape::from));
            }
            (&Feature::Varints(bytes), DType::I64) => {
                Varints(bytes).try_for_each(|value| self.extend_bytes(&value.to_le_bytes()))?;
            }
            (Feature::Cell(cell), DType::F32) => {
                let number = cell.to_f32(&mut self.missing)?;
                self.extend_bytes(&number.to_le_bytes())?
            }
            _ => {
                let tensor = feature.to_input(self.dtype, &mut self.missing)?;
                self.extend_tensor(&tensor)?;
                return Ok(Some(tensor.shape().clone()));
            }
        }
        Ok(None)
    }

    pub fn extend_tensor(&mut self, tensor: &Tensor) -> Result<()> {
        let tensor = tensor.convert_to(self.dtype)?;
        match self.dtype {
            DType::String => self.strings.extend_from_slice(tensor.as_slice()?),
            _ => self.extend_bytes(tensor.as_bytes()?)?,
        }
        Ok(())
    }

    #[inline]
    fn extend_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        if self.bytes.capacity() - self.bytes.len() < bytes.len() {
            let size = self.bytes.len() + bytes.len();
            Budget::check(size)?;
            self.bytes.try_reserve(bytes.len()).map_err(|_| Error::OutOfMemory(size))?;
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// The elements that belong to no row yet.
    pub fn pending(&self) -> usize {
        (self.end() - self.rows_end()) / self.dtype.size().unwrap_or(1)
    }

    /// Makes `count` rows of the pending elements.
    pub fn finish_rows(&mut self, count: usize, shape: Shape) {
        let (start, end) = (self.rows_end(), self.end());
        match self.runs.last_mut() {
            Some(run) if run.shape == shape => run.rows.end += count,
            last => {
                let (first, row_size) = (last.map_or(0, |it| it.rows.end), (end - start) / count);
                self.runs.push(Run { rows: first..first + count, shape, start, row_size });
            }
        }
    }

    /// Keeps the first `rows` rows, and nothing unfinished.
    pub fn truncate(&mut self, rows: usize) {
        while self.runs.pop_if(|run| run.rows.start >= rows).is_some() {}
        if let Some(run) = self.runs.last_mut() {
            run.rows.end = run.rows.end.min(rows);
        }
        let end = self.rows_end();
        self.bytes.truncate(end);
        self.strings.truncate(end);
        self.missing = 0;
    }

    pub fn shape(&self, row: usize) -> &[usize] {
        &self.run_of(row).shape
    }

    pub fn has_one_shape(&self) -> bool {
        self.runs.len() <= 1
    }

    pub fn size_in_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Stacks rows of one shape along a new first axis of `size`. The last row fills what is left.
    pub fn stack(&self, rows: &[usize], size: usize) -> Result<Tensor> {
        let &last = rows.last().ok_or_else(|| invalid!("a batch needs a row"))?;
        let shape: Shape = [size].iter().chain(self.shape(last)).copied().collect();
        let place = |first: usize, count: usize| {
            let run = self.run_of(first);
            run.offset(first)..run.offset(first + count)
        };
        let neighbours = rows.chunk_by(|first, second| first + 1 == *second);
        let places = neighbours.map(|rows| place(rows[0], rows.len()));
        let places = places.chain(std::iter::repeat(place(last, 1)));
        let mut batch = Tensor::zeros(self.dtype, shape)?;
        match self.dtype {
            DType::String => gather(&self.strings, places, batch.as_mut_slice()?),
            _ => batch.write_bytes(|bytes| gather(&self.bytes, places, bytes))?,
        }
        Ok(batch)
    }

    fn run_of(&self, row: usize) -> &Run {
        &self.runs[self.runs.partition_point(|run| run.rows.end <= row)]
    }

    fn rows_end(&self) -> usize {
        self.runs.last().map_or(0, |run| run.offset(run.rows.end))
    }

    fn end(&self) -> usize {
        self.bytes.len() + self.strings.len()
    }
}

fn gather<T: Clone>(from: &[T], mut places: impl Iterator<Item = Range<usize>>, mut to: &mut [T]) {
    while let Some(place) = places.next().filter(|_| !to.is_empty()) {
        let (rows, rest) = to.split_at_mut(place.len());
        rows.clone_from_slice(&from[place]);
        to = rest;
    }
}
