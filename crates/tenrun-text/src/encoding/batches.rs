//! Puts texts into batches, and runs those side by side.
//!
//! Only texts of one length share a batch. Nothing is then spent on padding, and no export that
//! mishandles its mask can let one text's length change another's result.

use std::cmp::Reverse;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use tenrun_graph::{Error, ErrorKind, Result, ThreadPool};
use tenrun_tensor::{Budget, Interrupt};
use tenrun_threads::Threads;

/// Enough rows to pay for reading the weights, and few enough for the activations to stay cached.
const TOKENS_PER_BATCH: usize = 384;

/// The positions in `lengths` of each batch's texts. The largest batch comes first, so that the
/// threads end together. `may_share` is asked about a number of rows and their length.
pub fn group(
    lengths: &[usize],
    most_rows: usize,
    may_share: impl Fn(usize, usize) -> Result<bool>,
) -> Result<Vec<Vec<usize>>> {
    let mut order = Vec::from_iter(0..lengths.len());
    order.sort_by_key(|&text| lengths[text]);
    let mut batches = Vec::new();
    for alike in order.chunk_by(|&first, &second| lengths[first] == lengths[second]) {
        let length = lengths[alike[0]];
        let most = TOKENS_PER_BATCH.div_ceil(length.max(1)).min(most_rows);
        for batch in alike.chunks(alike.len().div_ceil(alike.len().div_ceil(most))) {
            let rows =
                if batch.len() == 1 || may_share(batch.len(), length)? { batch.len() } else { 1 };
            batches.extend(batch.chunks(rows).map(<[usize]>::to_vec));
        }
    }
    batches.sort_by_key(|batch| Reverse(batch.len() * lengths[batch[0]]));
    Ok(batches)
}

/// Calls `work` on each of `items`, under the caller's budget and interrupt.
///
/// A model's call that finds its pool busy computes alone, and whole calls side by side keep the
/// cores busier than one call spread over them. Too few items for that are taken in turn.
pub fn side_by_side<T: Sync, R: Send + Sync>(
    pool: &ThreadPool,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if items.len() < 2 * pool.threads() {
        return items.iter().map(work).collect();
    }
    let (budget, interrupt) = (Budget::current(), Interrupt::current().unwrap_or_default());
    let results = Vec::from_iter(items.iter().map(|_| OnceLock::new()));
    let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let take_items = || {
        while !has_failed.load(Relaxed)
            && let at = next.fetch_add(1, Relaxed)
            && let Some(item) = items.get(at)
        {
            let result = Interrupt::check().map_err(Error::from).and_then(|()| work(item));
            has_failed.fetch_or(result.is_err(), Relaxed);
            _ = results[at].set(result);
        }
    };
    Threads::of(pool).run(pool.threads(), &|_, _| interrupt.scope(|| budget.scope(take_items)));
    // Items are taken in order, so a failure comes before any that was left out.
    let left_out = || Err(Error::new(ErrorKind::Internal, "a text was left out"));
    results.into_iter().map(|result| result.into_inner().unwrap_or_else(left_out)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_share_a_batch_only_with_their_own_length_and_if_the_model_allows() {
        let lengths = [3, 7, 3, 200, 200, 200, 7, 3];
        let batches = group(&lengths, usize::MAX, |_, length| Ok(length != 7)).unwrap();
        assert_eq!(batches, [&[3, 4][..], &[5], &[0, 2, 7], &[1], &[6]]);
    }
}
