//! Takes a job's results in order, writes them, and tells the caller.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use tenrun_graph::{Result, ensure};

use crate::checkpoint::Progress;
use crate::chunk::Chunk;
use crate::options::Options;
use crate::output::Output;
use crate::pipeline::Pipeline;
use crate::scorer::Scorer;
use crate::source::{Data, Listing, Request};
use crate::summary::{Event, Notices, Summary};

pub struct Run {
    pub scorer: Arc<Scorer>,
    pub listing: Listing,
    pub threads: Option<NonZeroUsize>,
}

impl Run {
    pub fn to(
        self,
        output: &mut dyn Output,
        start: Progress,
        mut observe: impl FnMut(Event),
    ) -> Result<Summary> {
        let Self { scorer, listing, threads } = self;
        ensure!(
            start.skipped == 0 || scorer.setup.skips_bad_records,
            "cannot resume without `skip_bad_records`, which was in use"
        );
        #[cfg(unix)]
        let mut listing = listing;
        #[cfg(unix)]
        let mut epoch = listing.borrow_epoch();
        let threads = threads.or_else(|| std::thread::available_parallelism().ok());
        let (threads, paths) = (threads.map_or(1, usize::from), listing.paths());
        let mut pipeline = Pipeline::start(&scorer, listing, threads, start.read)?;
        let mut now = start;
        loop {
            let next = pipeline.next();
            scorer.setup.notices.take().into_iter().map(Event::Notice).for_each(&mut observe);
            let Some((chunk, scored)) = next? else { break };
            now.skipped += scored.faults.len() as u64;
            for fault in scored.faults {
                if !scorer.setup.skips_bad_records {
                    return Err(fault);
                }
                observe(Event::Skipped(fault.into()));
            }
            now.read = chunk.read;
            if scored.rows > 0 {
                #[cfg(unix)]
                epoch.keep();
                let header = if now.rows == 0 { scorer.header(0)? } else { Vec::new() };
                now.rows += scored.rows;
                now.bytes += (header.len() + scored.bytes.len()) as u64;
                now.counts.add(scored.counts);
                output.append([&header, &scored.bytes], now)?;
            }
            observe(Event::Progress { summary: summarize(start, now), fraction: chunk.fraction });
        }
        if now.rows == 0 {
            ensure!(now.skipped == 0, "all {} records are bad", now.skipped);
            if let Some(paths) = paths.clone() {
                // Without that, the output only lacks the columns' types.
                _ = plan_from_other_shards(&scorer, paths);
            }
            let header = scorer.header(0)?;
            output.append([&header, &[]], Progress { bytes: header.len() as u64, ..now })?;
        }
        #[cfg(unix)]
        epoch.keep();
        output.finish(&scorer.header(now.rows)?)?;
        let empty = std::mem::take(&mut pipeline.empty_rows);
        if let Some((file, line)) =
            empty.first.as_ref().filter(|_| paths.is_some_and(|it| it.len() > 1))
        {
            observe(Event::Notice(format!("the first empty row is in {file}, line {line}")));
        }
        let first_empty_line = empty.first.map(|(_, line)| line);
        Ok(Summary { empty_rows: empty.count, first_empty_line, ..summarize(start, now) })
    }
}

fn summarize(start: Progress, now: Progress) -> Summary {
    Summary {
        rows: now.rows,
        skipped: now.skipped,
        resumed: start.rows,
        missing: now.counts.missing,
        escaped_cells: now.counts.escaped_cells,
        not_finite: now.counts.not_finite,
        cut_texts: now.counts.cut_texts,
        ..Summary::default()
    }
}

/// Readers of Parquet and Arrow want the same columns in each part, so an empty shard needs them.
fn plan_from_other_shards(scorer: &Scorer, paths: Vec<PathBuf>) -> Result<()> {
    if scorer.setup.options.shard.is_none() || !scorer.setup.encoding.format.is_columnar() {
        return Ok(());
    }
    let options = Options { shard: None, ..scorer.setup.options.clone() };
    let data = Data::Inputs(paths.into_iter().map(Into::into).collect());
    scorer.setup.budget.scope(|| {
        let listing = Listing::new(data, &options, &Notices::default())?;
        let request = Request::new(&options, &scorer.setup.signature, true, Notices::default());
        let (mut source, mut chunk) =
            (listing.open(request, scorer.setup.chunk_size)?, Chunk::default());
        source.fill(&mut chunk, scorer.setup.chunk_size, u64::MAX)?;
        scorer.plan_from(&chunk).map(drop)
    })
}
