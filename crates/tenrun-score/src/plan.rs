//! What the first good records settle for the whole job.

use tenrun_graph::{Port, Result};
use tenrun_tensor::Tensor;

use crate::chunk::Chunk;
use crate::encode::{Encoder, Field};
use crate::engine::Engine;
use crate::rows::{Reading, Rows};
use crate::setup::Setup;
use crate::sharing::Sharing;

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
    pub fn new(setup: &Setup, chunk: &Chunk, first: usize) -> Result<Self> {
        let reading = Reading::new(setup, chunk, first)?;
        let mut rows = Rows::new(setup, &reading, chunk);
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
        let row_axes = Vec::from_iter(setup.signature.outputs.iter().enumerate().map(row_axis));
        let together = together.filter(|_| !row_axes.contains(&false));
        let batch = match (together, setup.options.batch) {
            (Some(_), _) => setup.chunk_size.batch,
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
        let encoder = Encoder::new(setup, &reading.copied, chunk, &fields)?;
        Ok(Self { reading, batch, sharing: Sharing::default(), row_axes, encoder })
    }

    /// Whether some rows of one shape may run together: the user asked for batches, or the graph
    /// shows that no row's result depends on the others.
    pub fn may_share(&self, setup: &Setup, rows: &Rows, batch: &[usize]) -> Result<bool> {
        if batch.len() == 1 || setup.options.batch.is_some() {
            return Ok(true);
        }
        match &setup.engine {
            Engine::Graph(model) => {
                self.sharing.is_safe(model, &setup.signature.key, &rows.input_shapes(batch))
            }
            Engine::Text(_) => Ok(true),
        }
    }
}
