//! Cuts a layer into tasks, each a block of rows that meets some panels of weights in turn.

use std::ops::Range;

use super::amx::{self, Bands, Lattice, Unit};
use super::layer::Job;
use super::left::{Line, SLACK};
use super::pack::Packing;
use super::tile::{Levels, MAX_PANELS, ROW_UNIT, Strip, tile_size};
use super::{Input, Layer, Method};
use crate::cpu::share;
use crate::patches::{Patches, RowGrid};
use crate::simd::dispatch;
use crate::walk::volume;
use crate::wide::WIDE;
use crate::{Cpu, Isa, Window};

const MAX_BLOCK_ROWS: usize = amx::MAX_ROWS;
/// The fewest rows that repay reading all the weights.
const LEAST_BLOCK_ROWS: usize = 48;

/// What multiplies: the vectors, or the matrix unit.
#[derive(Clone, Copy)]
struct Engine {
    has_bands: bool,
    /// Blocks are made of this many rows at a time, up to `block_rows`.
    row_unit: usize,
    block_rows: usize,
    /// Products that take as long as one simple operation on one element in memory.
    products_per_cost: usize,
    /// The fewest panels that repay converting the same rows again.
    least_panels: usize,
}

impl Engine {
    const VECTORS: Self = Self {
        has_bands: false,
        row_unit: ROW_UNIT,
        block_rows: MAX_BLOCK_ROWS / ROW_UNIT * ROW_UNIT,
        products_per_cost: 16,
        least_panels: 4,
    };
    const MATRIX_UNIT: Self = Self {
        has_bands: true,
        row_unit: amx::HEIGHT,
        block_rows: MAX_BLOCK_ROWS,
        products_per_cost: 64,
        least_panels: 16,
    };

    fn choose(cpu: &Cpu, layer: &Layer, window: &Window) -> Self {
        // Gathering the rows and waiting for the unit cost as much as a small product.
        let is_large = window.output_pixels() >= amx::HEIGHT / 2
            && layer.joined_taps * layer.filter.inputs >= 48
            && layer.depth().saturating_mul(layer.filter.outputs) >= 8 * 1024;
        match (cpu.isa(), layer.method) {
            (Isa::Amx, Method::Quads) if is_large => Self::MATRIX_UNIT,
            _ => Self::VECTORS,
        }
    }

    /// The bytes of scratch for a block's gathered rows.
    fn room(self, layer: &Layer, rows: usize) -> usize {
        let rows = rows.min(self.block_rows);
        if self.has_bands { amx::room(rows, Packing::new(layer).padded_depth()) } else { 0 }
    }
}

/// Whether the input's pixels are the rows. Those are converted a block at a time, in the cache.
fn is_matrix(layer: &Layer, window: &Window) -> bool {
    window.is_pointwise() && layer.filter.groups == 1
}

/// The bytes of scratch for the converted images, and for each thread's rows.
pub(super) fn rooms(cpu: &Cpu, layer: &Layer, window: &Window) -> [usize; 2] {
    let (engine, rows) = (Engine::choose(cpu, layer, window), window.output_pixels());
    let room =
        |levels: usize| levels.saturating_mul(layer.method.level_bytes()).saturating_add(SLACK);
    let [images, converted] = match is_matrix(layer, window) {
        true => [0, room(layer.depth() * rows.min(engine.block_rows))],
        false => [room(Patches::copied(window, layer.filter.input_channels()).len()), 0],
    };
    [images, engine.room(layer, rows).saturating_add(converted)]
}

pub(super) fn run(job: &Job<'_>, images: &mut [u8]) {
    let Job { cpu, layer, window, input, .. } = *job;
    let (packing, channels) = (Packing::new(layer), layer.filter.input_channels());
    // Runs are read in whole turns, which must not pass the end of the input.
    let levels = input.as_levels(layer.method).filter(|_| packing.has_whole_turns());
    let (patches, levels) = match Patches::in_place(window, channels) {
        Some(patches) if levels.is_some() || is_matrix(layer, window) => (patches, levels),
        _ => {
            let patches = Patches::copied(window, channels);
            input.convert_images(cpu, layer.method, &patches, images);
            (patches, Some(&*images))
        }
    };
    let mut runs = patches.runs(layer.joined_taps);
    runs.iter_mut().for_each(|offset| *offset *= layer.method.level_bytes());
    let [height, width] = tile_size(cpu, layer.method);
    let engine = Engine::choose(cpu, layer, window);
    let grid = patches.grid();
    let lattice = engine.has_bands.then(|| Lattice::of(&grid, packing.padded_run_len())).flatten();
    Product { job, engine, packing, levels, grid, lattice, runs: &runs, height, width }.share_out();
}

struct Product<'a> {
    job: &'a Job<'a>,
    engine: Engine,
    packing: Packing,
    /// `None` if each block converts its own.
    levels: Option<&'a [u8]>,
    grid: RowGrid,
    /// Blocks are cut from its places, if there is one.
    lattice: Option<Lattice>,
    /// In bytes.
    runs: &'a [usize],
    /// The rows in a tile.
    height: usize,
    /// The panels in a strip.
    width: usize,
}

impl Product<'_> {
    fn share_out(&self) {
        let Job { cpu, layer, .. } = *self.job;
        let (rows, groups, panels) =
            (self.grid.count(), layer.filter.groups, self.packing.panels_per_group);
        let Engine { row_unit, block_rows, products_per_cost, least_panels, .. } = self.engine;
        let places = self.lattice.map_or(rows, |lattice| lattice.places);
        let row_at = |place| rows.min(self.lattice.map_or(place, |it| it.rows_before(place)));
        let (units, strips) = (places.div_ceil(row_unit), panels.div_ceil(self.width));
        let cost = volume(&[rows.max(row_unit), layer.depth() + 2 * WIDE, groups * panels * WIDE]);
        let (tasks, threads) = (cpu.task_count(cost / products_per_cost), cpu.threads());
        let by_rows = tasks > 1 && self.shares_out_rows(threads);
        let mut blocks = places.div_ceil(block_rows);
        let mut parts = tasks.div_ceil(blocks * groups).min(panels / least_panels).max(1);
        if by_rows {
            let wanted = blocks.max(tasks.min(rows / LEAST_BLOCK_ROWS));
            (blocks, parts) = (wanted.next_multiple_of(threads).min(units), 1);
        }
        if tasks > 1 && !(blocks * groups * parts).is_multiple_of(threads) && blocks < 4 * threads {
            parts = (parts - parts % threads).max(threads).min(strips);
        }
        let pieces = groups * blocks * parts;
        let tasks = tasks.min(pieces);
        self.job.for_each_task(tasks, &|task, scratch| {
            // SAFETY: only a CPU with the matrix unit has bands, and tasks do not nest.
            let _unit = self.engine.has_bands.then(|| unsafe { Unit::hold() });
            for piece in share(pieces, tasks, task) {
                let (block, slice) = match by_rows {
                    true => (piece / (groups * parts), piece % (groups * parts)),
                    false => (piece % blocks, piece / blocks),
                };
                let (group, part) = (slice / parts, slice % parts);
                let (units, strips) = (share(units, blocks, block), share(strips, parts, part));
                let rows = row_at(units.start * row_unit)..row_at(units.end * row_unit);
                let panels = strips.start * self.width..panels.min(strips.end * self.width);
                if !rows.is_empty() {
                    self.run_piece(group, rows, panels, scratch);
                }
            }
        });
    }

    /// Whether each thread keeps to its own pixels, and reads all the weights. Weights are cheaper
    /// to share than pixels, which another core has just written or is about to read.
    fn shares_out_rows(&self, threads: usize) -> bool {
        let Layer { filter, .. } = self.job.layer;
        let levels = volume(&[self.grid.count(), filter.inputs + filter.outputs]);
        volume(&[self.job.layer.depth(), filter.outputs, threads]) <= levels.saturating_mul(4)
    }

    fn run_piece(
        &self,
        group: usize,
        rows: Range<usize>,
        panels: Range<usize>,
        scratch: &mut [u8],
    ) {
        let Job { cpu, layer, input, packed, ref finish, .. } = *self.job;
        let scale = if let Input::Words(_, scale) = input { scale } else { 0.0 };
        let mut lines = [Line { scale, zero: 0 }; MAX_BLOCK_ROWS];
        let starts = &mut [0; MAX_BLOCK_ROWS][..rows.len()];
        self.grid.locate_all(self.levels.map_or(0, |_| rows.start), starts);
        let (room, scratch) = scratch.split_at_mut(self.engine.room(layer, rows.len()));
        let left = self.levels.unwrap_or_else(|| {
            input.convert_rows(cpu, layer.method, rows.clone(), layer.depth(), scratch, &mut lines);
            scratch
        });
        let left = &left[group * layer.filter.inputs * layer.method.level_bytes()..];
        let bands = self.engine.has_bands.then(|| {
            let (runs, run_len) = (self.runs, self.packing.padded_run_len());
            let in_place =
                self.lattice.and_then(|it| Bands::in_place(left, starts, runs, run_len, it.stride));
            in_place.unwrap_or_else(
                || dispatch!(cpu, simd => Bands::gathered(simd, left, [starts, runs], run_len, room)),
            )
        });
        let levels = match input {
            Input::Bytes(_, encoding) => Levels::Short(encoding.zero()),
            Input::Words(..) => Levels::Long(&lines),
            Input::RoundedFloats(_) => Levels::ByRow(&lines),
        };
        let Packing { panel_bytes, turns, panels_per_group, .. } = self.packing;
        let outputs = layer.filter.outputs;
        let column = |panel: usize| group * outputs + outputs.min(panel * WIDE);
        // By the last tile, all the weights of the next strip have been asked for.
        let tiles = rows.len().div_ceil(self.height);
        let upcoming_step =
            (self.width * panel_bytes).div_ceil(self.runs.len() * turns * tiles).min(64);
        for first in panels.clone().step_by(self.width) {
            let count = self.width.min(panels.end - first);
            let panel =
                |next: usize| self.packing.panel(packed, group * panels_per_group + first + next);
            let mut weights = [panel(0); MAX_PANELS];
            (1..count).for_each(|next| weights[next] = panel(next));
            let mut strip = Strip {
                left: left.as_ptr(),
                starts,
                runs: self.runs,
                turns,
                levels,
                bands: bands.as_ref(),
                panels: &weights[..count],
                finish,
                top: rows.start,
                columns: column(first)..column(first + count),
                upcoming: weights[count - 1].blocks.as_ptr_range().end,
                upcoming_step,
            };
            // SAFETY: the operands are padded to whole turns, and the pieces are disjoint.
            unsafe { strip.multiply(cpu, layer.method) };
        }
        // SAFETY: as above.
        unsafe { finish.complete(cpu, rows, column(panels.start)..column(panels.end)) };
    }
}
