//! Turns a chunk of records into a piece of the output.

use std::sync::OnceLock;

use tenrun_graph::{Error, Result, invalid};
use tenrun_tensor::{ErrorKind, Interrupt, Tensor};

use crate::chunk::Chunk;
use crate::encode::{Encoder, Piece};
use crate::plan::Plan;
use crate::rows::Rows;
use crate::setup::Setup;
use crate::summary::Counts;

/// Images and sparse rows grow when decoded. Past this size, those so far are run first.
const DECODED_BYTES: usize = 8 << 20;

/// What a job's threads share.
pub struct Scorer {
    pub setup: Setup,
    plan: OnceLock<Plan>,
}

#[derive(Default)]
pub struct Scored {
    pub bytes: Vec<u8>,
    pub rows: u64,
    pub counts: Counts,
    /// The bad records, in order.
    pub faults: Vec<Error>,
}

/// The outputs of some calls, and for each row its call and place there, or why it has none.
struct Results {
    calls: Vec<Vec<Tensor>>,
    places: Vec<Result<(usize, usize)>>,
}

impl Scorer {
    pub fn new(setup: Setup) -> Self {
        Self { setup, plan: OnceLock::new() }
    }

    /// Makes the plan, if there is none yet. If no record of `chunk` will do, returns their faults.
    pub fn plan_from(&self, chunk: &Chunk) -> Result<Option<Scored>> {
        let mut rejected = Scored::default();
        for index in (0..chunk.len()).take_while(|_| self.plan.get().is_none()) {
            match Plan::new(&self.setup, chunk, index).map_err(|error| chunk.locate(index, error)) {
                Ok(plan) => {
                    plan.reading.notice().into_iter().for_each(|it| self.setup.notices.add(it));
                    _ = self.plan.set(plan);
                }
                Err(error) if self.setup.skips_bad_records && !ends_job(&error) => {
                    rejected.faults.push(error)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(self.plan.get().is_none().then_some(rejected))
    }

    /// What precedes `rows` rows.
    pub fn header(&self, rows: u64) -> Result<Vec<u8>> {
        Encoder::header(self.plan.get().map(|plan| &plan.encoder), &self.setup, rows)
    }

    pub fn score(&self, chunk: &Chunk) -> Result<Scored> {
        let plan = self.plan.get().ok_or_else(|| invalid!("a chunk came before the plan"))?;
        let (mut rows, mut piece, mut faults) =
            (Rows::new(&self.setup, &plan.reading, chunk), Piece::default(), Vec::new());
        #[cfg(feature = "parquet")]
        let is_decoded = rows.push_all();
        #[cfg(not(feature = "parquet"))]
        let is_decoded = false;
        for index in (0..chunk.len()).skip(if is_decoded { chunk.len() - 1 } else { 0 }) {
            if !is_decoded && let Err(fault) = rows.push(index) {
                Interrupt::check()?;
                faults.push((index, fault));
            }
            let is_full =
                rows.size_in_bytes() > DECODED_BYTES && rows.len().is_multiple_of(plan.batch);
            if is_full || index + 1 == chunk.len() {
                let results = run(&self.setup, plan, &rows)
                    .map_err(|(row, it)| chunk.locate(rows.record_index(row), it))?;
                encode(plan, &rows, results, &mut piece, &mut faults);
                rows.truncate(0);
            }
        }
        let counts =
            Counts { missing: rows.missing, cut_texts: rows.cut_texts.get(), ..piece.counts };
        let bytes = self.setup.encoding.compress(plan.encoder.finish(piece, chunk)?)?;
        faults.sort_by_key(|&(index, _)| index);
        let faults = Vec::from_iter(faults.into_iter().map(|(index, it)| chunk.locate(index, it)));
        Ok(Scored { bytes, rows: (chunk.len() - faults.len()) as u64, counts, faults })
    }
}

/// Whether a failure says nothing against the record at hand.
fn ends_job(error: &Error) -> bool {
    !matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unsupported)
}

/// Rows are grouped by shape and never padded in length, which would change their results.
fn run(setup: &Setup, plan: &Plan, rows: &Rows) -> Result<Results, (usize, Error)> {
    let mut order = Vec::from_iter(0..rows.len());
    order.sort_by(|&first, &second| rows.compare_shapes(first, second));
    let groups = order.chunk_by(|&first, &second| rows.compare_shapes(first, second).is_eq());
    let mut batches = Vec::from_iter(groups.flat_map(|group| group.chunks(plan.batch)));
    let mut results = Results { calls: Vec::new(), places: vec![Ok((0, 0)); rows.len()] };
    while let Some(batch) = batches.pop() {
        if !plan.may_share(setup, rows, batch).map_err(|error| (batch[0], error))? {
            batches.extend(batch.chunks(1));
            continue;
        }
        let check =
            |it: Vec<_>| rows.check_row_counts(&it, &plan.row_axes, batch.len()).map(|()| it);
        match (rows.run(batch).and_then(check), batch) {
            (Ok(outputs), _) => {
                for (place, &row) in batch.iter().enumerate() {
                    results.places[row] = Ok((results.calls.len(), place));
                }
                results.calls.push(outputs);
            }
            (Err(error), _) if ends_job(&error) => return Err((batch[0], error)),
            (Err(fault), &[row]) => results.places[row] = Err(fault),
            // Halving finds the rows at fault.
            (Err(_), _) => batches.extend(batch.chunks(batch.len().div_ceil(2))),
        }
    }
    Ok(results)
}

fn encode(
    plan: &Plan,
    rows: &Rows,
    results: Results,
    piece: &mut Piece,
    faults: &mut Vec<(usize, Error)>,
) {
    let mut fields = Vec::new();
    for (row, place) in results.places.into_iter().enumerate() {
        let written = place.and_then(|(call, place)| {
            rows.fields(row, (&results.calls[call], place), &plan.row_axes, &mut fields);
            plan.encoder.write_row(rows.record_index(row), &fields, piece)
        });
        if let Err(fault) = written {
            faults.push((rows.record_index(row), fault));
        }
    }
}
