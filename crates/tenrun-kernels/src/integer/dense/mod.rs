//! Quantized convolution as a matrix product. It suits any filter.
//!
//! A row of the left operand is the window under one output pixel, read where it lies in the input:
//! a few *runs* of contiguous levels, one for each line of the window. A column of the weights is
//! one output channel.
//!
//! This file cuts the product up for the threads and the cache. A *piece* is up to 128 rows times
//! some panels. Its rows stay in the cache while the panels pass them, a strip at a time.
//!
//! | File | Job |
//! |---|---|
//! | `pack`, `input` | lay out the weights, and the levels |
//! | `crossing` | the terms that let words be multiplied half as often |
//! | `multiplier`, `tile`, `microkernels` | add products to sums in registers |
//! | `amx`, `octets` | the same on Intel's matrix unit, and with ARM's i8mm |
//! | `strip` | walk a tile down the rows |

mod amx;
mod crossing;
mod input;
mod microkernels;
mod multiplier;
#[cfg(target_arch = "aarch64")]
mod octets;
mod pack;
mod strip;
mod tile;

use std::ops::Range;

use fearless_simd::prelude::*;

use amx::{AmxRows, Lattice};
use input::{RowEncoding, SLACK};
use pack::Panel;
pub(super) use pack::{Packing, cheapest_method};
use strip::{Levels, Strip, tile_size};

use super::job::Job;
use super::lanes::Integers;
use super::operands::Input;
use super::panel::{MAX_PANELS, TILE_ROWS};
use super::plan::{ConvPlan, Method};
use crate::cpu::share;
use crate::matrix_unit::MatrixUnit;
use crate::patches::{Patches, RowGrid};
use crate::simd::dispatch;
use crate::walk::volume;
use crate::wide::WIDE;
use crate::{Cpu, Isa, Window};

const MAX_PIECE_ROWS: usize = amx::MAX_ROWS;
/// The fewest rows that repay reading all the weights.
const MIN_PIECE_ROWS: usize = 48;
/// The fewest rows that repay widening a panel once for all of them.
const LEAST_WIDENING_ROWS: usize = 4;

/// What multiplies, the vectors or the matrix unit, and the sizes of piece that suit it.
#[derive(Clone, Copy)]
struct Engine {
    uses_amx: bool,
    /// A piece's rows are a multiple of this, up to `max_rows`.
    row_unit: usize,
    max_rows: usize,
    /// Products that take as long as one simple operation on one element in memory.
    products_per_cost: usize,
    /// The fewest panels that repay converting the same rows again.
    least_panels: usize,
}

impl Engine {
    const VECTORS: Self = Self {
        uses_amx: false,
        row_unit: TILE_ROWS,
        max_rows: MAX_PIECE_ROWS / TILE_ROWS * TILE_ROWS,
        products_per_cost: 16,
        least_panels: 4,
    };
    const MATRIX_UNIT: Self = Self {
        uses_amx: true,
        row_unit: amx::HEIGHT,
        max_rows: MAX_PIECE_ROWS,
        products_per_cost: 64,
        least_panels: 16,
    };

    fn choose(cpu: &Cpu, plan: &ConvPlan, window: &Window) -> Self {
        // Gathering the rows and waiting for the unit cost as much as a small product.
        let is_large = window.output_pixels() >= amx::HEIGHT / 2
            && plan.joined_taps * plan.filter.inputs >= 48
            && plan.depth().saturating_mul(plan.filter.outputs) >= 8 * 1024;
        match (cpu.isa(), plan.method) {
            (Isa::Amx, Method::Quads) if is_large => Self::MATRIX_UNIT,
            _ => Self::VECTORS,
        }
    }

    /// The bytes of scratch for a piece's gathered rows, or for a widened panel.
    fn room(self, plan: &ConvPlan, rows: usize) -> usize {
        let depth = || Packing::new(plan).padded_depth();
        match plan.method {
            _ if self.uses_amx => amx::scratch_bytes(rows.min(self.max_rows), depth()),
            Method::NarrowWords if rows >= LEAST_WIDENING_ROWS => 2 * WIDE * depth(),
            _ => 0,
        }
    }
}

/// Whether the input's pixels are the rows. Those are converted a piece at a time, in the cache.
fn is_matrix(plan: &ConvPlan, window: &Window) -> bool {
    window.is_pointwise() && plan.filter.groups == 1
}

/// The bytes of scratch for the converted images, and for each thread's rows.
pub(super) fn scratch_bytes(cpu: &Cpu, plan: &ConvPlan, window: &Window) -> [usize; 2] {
    let (engine, rows) = (Engine::choose(cpu, plan, window), window.output_pixels());
    let room =
        |levels: usize| levels.saturating_mul(plan.method.level_bytes()).saturating_add(SLACK);
    let [images, converted] = match is_matrix(plan, window) {
        true => [0, room(plan.depth() * rows.min(engine.max_rows))],
        false => [room(Patches::copied(window, plan.filter.input_channels()).len()), 0],
    };
    [images, engine.room(plan, rows).saturating_add(converted)]
}

pub(super) fn run(job: &Job<'_>, images: &mut [u8]) {
    let Job { cpu, plan, window, input, .. } = *job;
    let (packing, channels) = (Packing::new(plan), plan.filter.input_channels());
    // Runs are read in whole iterations, which must not pass the end of the input.
    let levels = input.as_levels(plan.method).filter(|_| packing.has_whole_iterations());
    let (patches, levels) = match Patches::in_place(window, channels) {
        Some(patches) if levels.is_some() || is_matrix(plan, window) => (patches, levels),
        _ => {
            let patches = Patches::copied(window, channels);
            input.convert_images(cpu, plan.method, &patches, images);
            (patches, Some(&*images))
        }
    };
    let mut runs = patches.runs(plan.joined_taps);
    runs.iter_mut().for_each(|offset| *offset *= plan.method.level_bytes());
    let [height, width] = tile_size(cpu, plan.method);
    let engine = Engine::choose(cpu, plan, window);
    let grid = patches.grid();
    let lattice = engine.uses_amx.then(|| Lattice::of(&grid, packing.padded_run_len())).flatten();
    Product { job, engine, packing, levels, grid, lattice, runs: &runs, height, width }.share_out();
}

struct Product<'a> {
    job: &'a Job<'a>,
    engine: Engine,
    packing: Packing,
    /// `None` if each piece converts its own.
    levels: Option<&'a [u8]>,
    grid: RowGrid,
    /// If the matrix unit reads the rows in place, pieces are cut from the places of this.
    lattice: Option<Lattice>,
    /// Where each run of a row starts, in bytes from the row's start.
    runs: &'a [usize],
    /// The rows in a tile.
    height: usize,
    /// The panels in a strip.
    width: usize,
}

impl Product<'_> {
    /// Cuts the rows into `row_ranges`, and each group's panels into `parts`, and computes every
    /// piece.
    fn share_out(&self) {
        let Job { cpu, plan, .. } = *self.job;
        let (rows, groups, panels) =
            (self.grid.count(), plan.filter.groups, self.packing.panels_per_group);
        let Engine { row_unit, max_rows, products_per_cost, least_panels, .. } = self.engine;
        let places = self.lattice.map_or(rows, |lattice| lattice.places);
        let row_at = |place| rows.min(self.lattice.map_or(place, |it| it.rows_before(place)));
        let (units, strips) = (places.div_ceil(row_unit), panels.div_ceil(self.width));
        let cost = volume(&[rows.max(row_unit), plan.depth() + 2 * WIDE, groups * panels * WIDE]);
        let cost = cost / products_per_cost;
        let (tasks, threads) = (cpu.task_count(cost), cpu.width(cost));
        let by_rows = tasks > 1 && self.shares_out_rows(threads);
        let mut row_ranges = places.div_ceil(max_rows);
        let mut parts = tasks.div_ceil(row_ranges * groups).min(panels / least_panels).max(1);
        if by_rows {
            let wanted = row_ranges.max(tasks.min(rows / MIN_PIECE_ROWS));
            (row_ranges, parts) = (wanted.next_multiple_of(threads).min(units), 1);
        }
        if tasks > 1
            && !(row_ranges * groups * parts).is_multiple_of(threads)
            && row_ranges < 4 * threads
        {
            parts = (parts - parts % threads).max(threads).min(strips);
        }
        let pieces = groups * row_ranges * parts;
        let tasks = tasks.min(pieces);
        self.job.for_each_task(cost, tasks, &|task, scratch| {
            // SAFETY: that engine is chosen only where the CPU has the unit, and tasks do not nest.
            let _unit = self.engine.uses_amx.then(|| unsafe { MatrixUnit::hold() });
            for piece in share(pieces, tasks, task) {
                let (row_range, slice) = match by_rows {
                    true => (piece / (groups * parts), piece % (groups * parts)),
                    false => (piece % row_ranges, piece / row_ranges),
                };
                let (group, part) = (slice / parts, slice % parts);
                let (units, strips) =
                    (share(units, row_ranges, row_range), share(strips, parts, part));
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
        let ConvPlan { filter, .. } = self.job.plan;
        let levels = volume(&[self.grid.count(), filter.inputs + filter.outputs]);
        volume(&[self.job.plan.depth(), filter.outputs, threads]) <= levels.saturating_mul(4)
    }

    fn run_piece(
        &self,
        group: usize,
        rows: Range<usize>,
        panels: Range<usize>,
        scratch: &mut [u8],
    ) {
        let Job { cpu, plan, input, packed, ref finish, .. } = *self.job;
        let scale = if let Input::Words(_, scale) = input { scale } else { 0.0 };
        let mut encodings = [RowEncoding { scale, zero: 0 }; MAX_PIECE_ROWS];
        let starts = &mut [0; MAX_PIECE_ROWS][..rows.len()];
        self.grid.locate_all(self.levels.map_or(0, |_| rows.start), starts);
        let (room, scratch) = scratch.split_at_mut(self.engine.room(plan, rows.len()));
        let left = self.levels.unwrap_or_else(|| {
            input.convert_rows(
                cpu,
                plan.method,
                rows.clone(),
                plan.depth(),
                scratch,
                &mut encodings,
            );
            scratch
        });
        let left = &left[group * plan.filter.inputs * plan.method.level_bytes()..];
        let widens = plan.method == Method::NarrowWords && rows.len() >= LEAST_WIDENING_ROWS;
        let (widened, room) = room.split_at_mut(if widens { room.len() } else { 0 });
        let method = if widens { Method::Words } else { plan.method };
        let crosses = method == Method::Words
            && rows.len() >= crossing::ROWS
            && !matches!(input, Input::Words(..))
            && crossing::pays(cpu, &self.packing, panels.len() * WIDE);
        let crossings = crosses.then(|| {
            let mut crossings = [0; MAX_PIECE_ROWS];
            crossing::of_rows(cpu, left, [starts, self.runs], self.packing.run_len, &mut crossings);
            crossings
        });
        let amx_rows = self.engine.uses_amx.then(|| {
            let (runs, run_len) = (self.runs, self.packing.padded_run_len());
            let in_place =
                self.lattice.and_then(|it| AmxRows::in_place(left, starts, runs, run_len, it.stride));
            in_place.unwrap_or_else(
                || dispatch!(cpu, simd => AmxRows::gathered(simd, left, [starts, runs], run_len, room)),
            )
        });
        let levels = match input {
            Input::Bytes(_, encoding) => Levels::Bytes(encoding.zero()),
            Input::Words(..) => Levels::Words(&encodings),
            Input::RoundedFloats(_) => Levels::BytesByRow(&encodings),
        };
        let Packing { panel_bytes, iterations, panels_per_group, .. } = self.packing;
        let outputs = plan.filter.outputs;
        let column = |panel: usize| group * outputs + outputs.min(panel * WIDE);
        // By the last tile, all the weights of the next strip have been asked for.
        let tiles = rows.len().div_ceil(self.height);
        let upcoming_step =
            (self.width * panel_bytes).div_ceil(self.runs.len() * iterations * tiles).min(64);
        for first in panels.clone().step_by(self.width) {
            let count = self.width.min(panels.end - first);
            let panel =
                |next: usize| self.packing.panel(packed, group * panels_per_group + first + next);
            let mut weights = [panel(0); MAX_PANELS];
            (1..count).for_each(|next| weights[next] = panel(next));
            let upcoming = weights[count - 1].blocks.as_ptr_range().end;
            if widens {
                weights[0] = widen(cpu, weights[0], widened);
            }
            let mut strip = Strip {
                left: left.as_ptr(),
                starts,
                runs: self.runs,
                iterations,
                levels,
                amx_rows: amx_rows.as_ref(),
                crossings: crossings.as_ref().map(|it| &it[..]),
                panels: &weights[..count],
                finish,
                top: rows.start,
                columns: column(first)..column(first + count),
                upcoming,
                upcoming_step,
            };
            // SAFETY: rows and panels are padded to whole iterations, no other piece has these
            // outputs, and the task holds the matrix unit if it is used.
            unsafe { strip.multiply(cpu, method) };
        }
        // SAFETY: these are the outputs of this piece, which no other has.
        unsafe { finish.complete(cpu, rows, column(panels.start)..column(panels.end)) };
    }
}

/// A panel of [`Method::NarrowWords`] as one of [`Method::Words`].
fn widen<'a>(cpu: &Cpu, panel: Panel<'a>, room: &'a mut [u8]) -> Panel<'a> {
    let blocks = room.as_chunks_mut().0.iter_mut().zip(panel.blocks.as_chunks().0);
    dispatch!(cpu, simd => for (words, bytes) in blocks {
        *words = simd.widen_signed_bytes(bytes).to_bytes().to_array();
    });
    Panel { blocks: room, ..panel }
}
