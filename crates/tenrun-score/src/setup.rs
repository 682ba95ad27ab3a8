//! What is known of a job before it has read a record.

use tenrun_graph::{Extent, Port, Result, Signature, ensure};
use tenrun_tensor::Budget;

use crate::chunk::ChunkSize;
use crate::engine::Engine;
use crate::loading::LoadedModel;
use crate::options::Options;
use crate::output_format::OutputEncoding;
use crate::source::Request;
use crate::summary::Notices;

/// Enough for texts to find others of their own length, and few enough for frequent checkpoints.
const TEXTS_AT_ONCE: usize = 512;

pub struct Setup {
    pub engine: Engine,
    pub signature: Signature,
    pub budget: Budget,
    pub options: Options,
    pub encoding: OutputEncoding,
    pub notices: Notices,
    pub skips_bad_records: bool,
    pub chunk_size: ChunkSize,
}

impl Setup {
    pub fn new(
        loaded: LoadedModel,
        options: Options,
        encoding: OutputEncoding,
        notices: Notices,
        skips_bad_records: bool,
    ) -> Result<Self> {
        let LoadedModel { engine, budget, .. } = loaded;
        let signature = engine.signature(&options)?;
        check_names(&options, &signature)?;
        let text_batch = engine.is_text().then_some(TEXTS_AT_ONCE);
        let mut chunk_size = chunk_size(&signature, options.batch.map(usize::from).or(text_batch))?;
        if engine.is_text() {
            chunk_size.rows = chunk_size.batch;
        }
        Ok(Self {
            engine,
            signature,
            budget,
            options,
            encoding,
            notices,
            skips_bad_records,
            chunk_size,
        })
    }

    pub fn request(&self) -> Request {
        Request::new(&self.options, &self.signature, self.skips_bad_records, self.notices.clone())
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

/// Batches that fit the cache, and chunks with enough work to be worth handing to a thread.
fn chunk_size(signature: &Signature, asked: Option<usize>) -> Result<ChunkSize> {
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
