//! What the first good records settle for the whole job.

use tenrun_graph::{Extent, Port, Result, Signature, ensure};
use tenrun_tensor::Tensor;

use super::chunk::{Chunk, ChunkSize};
use super::encode::{Encoder, Field};
use super::rows::{Reading, Rows};
use super::scorer::Scorer;
use super::sharing::Sharing;

/// How many rows are run both alone and together, to see which outputs have a row for each.
const TRIAL_ROWS: usize = 3;

pub struct Plan {
    pub reading: Reading,
    /// The most rows in one call.
    pub batch: usize,
    sharing: Sharing,
    /// For each output, whether its first axis runs over the batch. If not, all of it is the row.
    pub row_axes: Vec<bool>,
    pub encoder: Encoder,
}

impl Plan {
    /// Plans from the record at `first`, and fails if that record cannot be scored.
    pub fn new(scorer: &Scorer, chunk: &Chunk, first: usize) -> Result<Self> {
        let reading = Reading::new(scorer, chunk, first)?;
        let mut rows = Rows::new(scorer, &reading, chunk);
        rows.push(first)?;
        let mut trial = vec![(0, rows.run(&[0])?)];
        let wanted = TRIAL_ROWS.min(reading.fixed_size.unwrap_or(TRIAL_ROWS));
        for index in (first + 1..chunk.len()).take(4 * TRIAL_ROWS) {
            let row = rows.len();
            if trial.len() < wanted
                && rows.push(index).is_ok()
                && rows.compare_shapes(0, row).is_eq()
            {
                trial.extend(rows.run(&[row]).map(|outputs| (row, outputs)));
            }
        }
        trial.resize(wanted, trial[0].clone());
        let (members, alone): (Vec<_>, Vec<_>) = trial.into_iter().unzip();
        let together = reading.takes_batches.then(|| rows.run(&members).ok()).flatten();

        let has_rows =
            |output: &Tensor, rows| Field::row_count(output) == Some(reading.padded(rows));
        let row_axis = |(at, port): (usize, &Port)| {
            alone.iter().all(|outputs| has_rows(&outputs[at], 1))
                && match &together {
                    Some(outputs) => has_rows(&outputs[at], wanted),
                    None => reading.declares_row_axis(port),
                }
        };
        let row_axes = Vec::from_iter(scorer.signature.outputs.iter().enumerate().map(row_axis));
        let together = together.filter(|_| !row_axes.contains(&false));
        let batch = match (together, scorer.options.batch) {
            (Some(_), _) => scorer.chunk_size.batch,
            (None, Some(asked)) if asked.get() > 1 => {
                tracing::warn!(
                    "this model cannot give a row for each of a batch, so rows run alone"
                );
                1
            }
            _ => 1,
        };
        let batch = batch.min(reading.fixed_size.unwrap_or(batch));
        let mut fields = Vec::new();
        rows.fields(0, (&alone[0], 0), &row_axes, &mut fields);
        let encoder = Encoder::new(scorer, &reading, chunk, &fields)?;
        Ok(Self { reading, batch, sharing: Sharing::default(), row_axes, encoder })
    }

    /// Whether some rows of one shape may run together: the user asked for batches, or the graph
    /// shows that no row's result depends on the others.
    pub fn may_share(&self, scorer: &Scorer, rows: &Rows, batch: &[usize]) -> Result<bool> {
        if batch.len() == 1 || scorer.options.batch.is_some() {
            return Ok(true);
        }
        self.sharing.is_safe(&scorer.model, &scorer.signature.key, &rows.input_shapes(batch))
    }
}

/// Batches that fit the cache, and chunks with enough work to be worth handing to a thread.
pub fn chunk_size(signature: &Signature, asked: Option<usize>) -> Result<ChunkSize> {
    const BATCH_ELEMENTS: usize = 1 << 15;
    const FREE_SIZE: usize = 256;
    const LARGEST_BATCH: usize = 1 << 20;

    let inputs = || signature.inputs.iter().filter(|port| port.default.is_none());
    let row_sizes =
        |port: &Port| Vec::from_iter(port.shape.iter().flatten().skip(1).map(Extent::fixed));
    let elements = |port| {
        row_sizes(port).iter().map(|it| it.unwrap_or(FREE_SIZE)).fold(1, usize::saturating_mul)
    };
    let row = inputs().chain(&signature.outputs).map(elements).fold(0, usize::saturating_add);
    let usual = (BATCH_ELEMENTS / row.max(1)).clamp(1, 256);
    ensure!(asked.is_none_or(|it| it <= LARGEST_BATCH), "a batch has at most {LARGEST_BATCH} rows");
    let fixed = inputs().find_map(|port| port.shape.as_ref()?.first()?.fixed());
    let batch = asked.or(fixed.filter(|size| (2..=LARGEST_BATCH).contains(size))).unwrap_or(usual);
    // Rows of unequal length need more company to find others of their own shape.
    let is_ragged = inputs().any(|port| row_sizes(port).contains(&None));
    let rows =
        if is_ragged { 8 * batch.max(usual) } else { (4 * BATCH_ELEMENTS / row.max(1)).min(2048) };
    Ok(ChunkSize { batch, rows: rows.max(1).next_multiple_of(batch) })
}
