//! Turns a chunk of records into a piece of the output.

use std::sync::OnceLock;

use tenrun_graph::{Error, Result, Signature, ensure, invalid};
use tenrun_tensor::{Budget, ErrorKind, Interrupt, Tensor};

use super::Options;
use super::checkpoint::Counts;
use super::chunk::{Chunk, ChunkSize};
use super::encode::{Encoder, OutputEncoding, Piece};
use super::loading::{LoadedModel, flatten};
use super::plan::{self, Plan};
use super::rows::Rows;
use super::source::Request;
use super::summary::Notices;
use crate::Model;

/// Images and sparse rows grow when decoded. Past this size, those so far are run first.
const DECODED_BYTES: usize = 8 << 20;

/// What a job's threads share.
pub struct Scorer {
    pub model: Model,
    pub signature: Signature,
    pub budget: Budget,
    pub options: Options,
    pub encoding: OutputEncoding,
    pub notices: Notices,
    pub skips_bad_records: bool,
    pub chunk_size: ChunkSize,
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
    pub fn new(
        loaded: LoadedModel,
        options: Options,
        encoding: OutputEncoding,
        notices: Notices,
        skips_bad_records: bool,
    ) -> Result<Self> {
        let LoadedModel { model, budget, .. } = loaded;
        let signature = match &options.signature {
            Some(key) => model.signature(key),
            None => model.default_signature(),
        };
        let signature = signature.map_err(flatten)?.clone();
        check_names(&options, &signature)?;
        let chunk_size = plan::chunk_size(&signature, options.batch.map(usize::from))?;
        let plan = OnceLock::new();
        Ok(Self {
            model,
            signature,
            budget,
            options,
            encoding,
            notices,
            skips_bad_records,
            chunk_size,
            plan,
        })
    }

    pub fn request(&self) -> Request {
        Request::new(&self.options, &self.signature, self.skips_bad_records, self.notices.clone())
    }

    /// Makes the plan, if there is none yet. If no record of `chunk` will do, returns their faults.
    pub fn plan_from(&self, chunk: &Chunk) -> Result<Option<Scored>> {
        let mut rejected = Scored::default();
        for index in (0..chunk.len()).take_while(|_| self.plan.get().is_none()) {
            match Plan::new(self, chunk, index).map_err(|error| chunk.locate(index, error)) {
                Ok(plan) => {
                    plan.reading.notice().into_iter().for_each(|it| self.notices.add(it));
                    _ = self.plan.set(plan);
                }
                Err(error) if self.skips_bad_records && !ends_job(&error) => {
                    rejected.faults.push(error)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(self.plan.get().is_none().then_some(rejected))
    }

    /// What precedes `rows` rows.
    pub fn header(&self, rows: u64) -> Result<Vec<u8>> {
        Encoder::header(self.plan.get().map(|plan| &plan.encoder), self, rows)
    }

    pub fn score(&self, chunk: &Chunk) -> Result<Scored> {
        let plan = self.plan.get().ok_or_else(|| invalid!("a chunk came before the plan"))?;
        let (mut rows, mut piece, mut faults) =
            (Rows::new(self, &plan.reading, chunk), Piece::default(), Vec::new());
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
                let results = run(self, plan, &rows)
                    .map_err(|(row, it)| chunk.locate(rows.record_index(row), it))?;
                encode(plan, &rows, results, &mut piece, &mut faults);
                rows.truncate(0);
            }
        }
        let counts = Counts { missing: rows.missing, ..piece.counts };
        let bytes = self.encoding.compress(plan.encoder.finish(piece, chunk)?)?;
        faults.sort_by_key(|&(index, _)| index);
        let faults = Vec::from_iter(faults.into_iter().map(|(index, it)| chunk.locate(index, it)));
        Ok(Scored { bytes, rows: (chunk.len() - faults.len()) as u64, counts, faults })
    }
}

fn check_names(options: &Options, signature: &Signature) -> Result<()> {
    for (at, (input, _)) in options.map.iter().enumerate() {
        let is_known = signature.input(input).is_some();
        ensure!(is_known, "no input named {input:?}; {}", signature.describe_inputs());
        let is_new = options.map[..at].iter().all(|(earlier, _)| earlier != input);
        ensure!(is_new, "input {input:?} is mapped twice");
    }
    let mut names = Vec::from_iter(signature.outputs.iter().map(|port| &port.name));
    for (name, feature) in &options.keep {
        ensure!(
            !names.contains(&name),
            "the output already has a {name:?}; give {feature:?} another name in `keep`"
        );
        names.push(name);
    }
    Ok(())
}

/// Whether a failure says nothing against the record at hand.
fn ends_job(error: &Error) -> bool {
    !matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unsupported)
}

/// Rows are grouped by shape and never padded in length, which would change their results.
fn run(scorer: &Scorer, plan: &Plan, rows: &Rows) -> Result<Results, (usize, Error)> {
    let mut order = Vec::from_iter(0..rows.len());
    order.sort_by(|&first, &second| rows.compare_shapes(first, second));
    let groups = order.chunk_by(|&first, &second| rows.compare_shapes(first, second).is_eq());
    let mut batches = Vec::from_iter(groups.flat_map(|group| group.chunks(plan.batch)));
    let mut results = Results { calls: Vec::new(), places: vec![Ok((0, 0)); rows.len()] };
    while let Some(batch) = batches.pop() {
        if !plan.may_share(scorer, rows, batch).map_err(|error| (batch[0], error))? {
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
