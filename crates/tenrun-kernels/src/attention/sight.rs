//! Which keys each query sees.

use std::ops::Range;

/// How many keys a query sees on each side of its own position. `None` is all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Band {
    /// Earlier keys. A limit makes a sliding window.
    pub before: Option<usize>,
    /// Later keys. Zero makes attention causal.
    pub after: Option<usize>,
}

impl Band {
    /// Every key.
    pub const ALL: Self = Self { before: None, after: None };
    /// The key at the query's own position, and all before it.
    pub const CAUSAL: Self = Self { before: None, after: Some(0) };
}

/// A band in one sequence. It moves on by one key for each query.
#[derive(Clone, Copy, Debug)]
pub struct Sight {
    /// The first query's band, which may overhang the keys.
    start: i64,
    end: i64,
    queries: i64,
    keys: i64,
}

impl Sight {
    /// The first of the `queries` is at `position`.
    pub(super) fn new(band: Band, position: i64, queries: usize, keys: usize) -> Self {
        let (queries, keys, position) = (queries as i64, keys as i64, i128::from(position));
        // An edge that is further out hides the same keys, and sums with it could overflow.
        let near = |edge: i128| edge.clamp((-queries).into(), keys.into()) as i64;
        Self {
            start: band.before.map_or(-queries, |before| near(position - before as i128)),
            end: band.after.map_or(keys, |after| near(position + after as i128 + 1)),
            queries,
            keys,
        }
    }

    /// The keys that a query sees.
    #[inline(always)]
    pub fn keys(&self, query: usize) -> Range<usize> {
        let edge = |first: i64| (first + query as i64).max(0).min(self.keys) as usize;
        edge(self.start)..edge(self.end)
    }

    /// The keys that any of some queries see.
    pub(super) fn keys_of_any(&self, queries: &Range<usize>) -> Range<usize> {
        self.keys(queries.start).start..self.keys(queries.end - 1).end
    }

    /// The queries that see any of some keys.
    #[inline(always)]
    pub(super) fn queries(&self, keys: &Range<usize>) -> Range<usize> {
        let keys = within(keys.clone(), &(0..self.keys as usize));
        if keys.is_empty() {
            return 0..0;
        }
        let inside = |query: i64| query.max(0).min(self.queries) as usize;
        inside(keys.start as i64 + 1 - self.end)..inside(keys.end as i64 - self.start)
    }
}

/// The part of `range` that is in `bounds`. It is inside the bounds even if it is empty.
#[inline(always)]
pub(super) fn within(range: Range<usize>, bounds: &Range<usize>) -> Range<usize> {
    let inside = |edge: usize| edge.max(bounds.start).min(bounds.end);
    inside(range.start)..inside(range.end)
}
