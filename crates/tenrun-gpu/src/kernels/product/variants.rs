//! The shapes of tile that a product may be computed in, and which are worth timing.

/// How a group's threads are arranged, and what each computes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tile {
    pub down: usize,
    pub across: usize,
    /// Threads that share the depth of the same outputs. They keep a GPU busy when those are few.
    pub slices: usize,
    /// A thread keeps this many rows by this many quads in registers.
    pub rows: usize,
    pub quads: usize,
    pub method: Method,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// The group loads both operands into its memory, a few steps at a time.
    Staged,
    /// Each thread reads its own operands, and relies on the cache.
    Streamed,
    /// Staged, and multiplied as cooperative matrices.
    Matrices,
}

const fn staged([down, across]: [usize; 2], [rows, quads]: [usize; 2]) -> Tile {
    Tile { down, across, slices: 1, rows, quads, method: Method::Staged }
}

const fn streamed([down, across, slices]: [usize; 3], [rows, quads]: [usize; 2]) -> Tile {
    Tile { down, across, slices, rows, quads, method: Method::Streamed }
}

const TILES: [Tile; 11] = [
    staged([16, 16], [8, 2]),
    staged([8, 8], [8, 2]),
    staged([16, 16], [4, 1]),
    staged([8, 8], [4, 1]),
    staged([32, 4], [4, 1]),
    streamed([8, 8, 1], [8, 1]),
    streamed([64, 1, 1], [4, 1]),
    streamed([2, 8, 8], [4, 1]),
    streamed([1, 64, 1], [1, 1]),
    streamed([1, 16, 16], [1, 1]),
    streamed([1, 4, 64], [1, 1]),
];

const MATRICES: Tile = Tile { method: Method::Matrices, ..staged([8, 16], [8, 1]) };

impl Tile {
    /// The rows and the columns of a group.
    pub fn size(&self) -> [usize; 2] {
        [self.down * self.rows, self.across * self.quads * 4]
    }

    /// A guess at the time, on a GPU that runs so many threads at once.
    fn estimate(&self, [count, rows, depth, columns]: [usize; 4], threads: f64) -> f64 {
        let [tile_rows, tile_columns] = self.size();
        let groups =
            count as f64 * rows.div_ceil(tile_rows) as f64 * columns.div_ceil(tile_columns) as f64;
        let waves = (groups * (self.down * self.across * self.slices) as f64 / threads).max(1.0);
        let (steps, per_load) = match self.method {
            Method::Streamed => (depth.div_ceil(4 * self.slices), 6),
            _ => (depth.div_ceil(16) * 4, 3),
        };
        let step = 16 * self.rows * self.quads + per_load * (self.rows + 4 * self.quads);
        waves * (steps * step + 4 * self.slices + 32 * self.rows * self.quads) as f64
    }
}

/// All tiles, the likeliest first, and how many of them are worth timing: the best guesses for a
/// middling, a large and a small GPU.
pub(super) fn ranked(sizes: [usize; 4], has_matrices: bool) -> (Vec<Tile>, usize) {
    let mut tiles = Vec::with_capacity(TILES.len() + 1);
    let mut add = |tile: Tile| tiles.extend((!tiles.contains(&tile)).then_some(tile));
    for (threads, count) in [(4096.0, 1), (32768.0, 1), (64.0, 2)] {
        let mut estimates = TILES.map(|tile| (tile.estimate(sizes, threads), tile));
        estimates.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A second guess of the same method would tell little.
        let other = estimates
            .iter()
            .find(|it| it.1.method != estimates[0].1.method && it.0 < 2.0 * estimates[0].0);
        [&estimates[0]].into_iter().chain(other).take(count).for_each(|&(_, tile)| add(tile));
    }
    tiles.extend((has_matrices && sizes[1] >= 16).then_some(MATRICES));
    let tried = tiles.len();
    let rest = Vec::from_iter(TILES.into_iter().filter(|tile| !tiles.contains(tile)));
    tiles.extend(rest);
    (tiles, tried)
}
