//! Chooses among a kernel's variants by timing them on the adapter, on the work at hand.

use std::time::{Duration, Instant};

use tenrun_graph::Result;
use tenrun_graph::backend::Session;

use super::GpuSession;
use crate::shader::Launch;

/// Work that costs less is over before a choice could matter.
const LEAST_COST: u64 = 1 << 19;
/// Waiting for the GPU takes up to a tenth of this, so shorter work is repeated.
const LEAST_TIME: Duration = Duration::from_millis(1);
const MOST_REPEATS: usize = 256;

/// Work that is alike enough to have one fastest variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    kernel: &'static str,
    /// Each is within a factor of two.
    magnitudes: [u32; 4],
}

impl Class {
    pub fn new(kernel: &'static str, sizes: [usize; 4]) -> Self {
        Self { kernel, magnitudes: sizes.map(|size| size.next_power_of_two().ilog2()) }
    }

    /// The largest sizes of the class. Variants that are chosen by these suit all of it.
    pub fn sizes(&self) -> [usize; 4] {
        self.magnitudes.map(|it| 1 << it)
    }
}

impl GpuSession {
    /// Launches the fastest of `variants`, of which the first `tried` are worth timing. They must
    /// depend on the class alone. A browser cannot time them, and takes the first.
    pub fn launch_fastest<'a, V>(
        &mut self,
        class: Class,
        (variants, tried): (&[V], usize),
        launch: impl Fn(&V) -> Result<Launch<'a>>,
    ) -> Result<()> {
        let forced = self.gpu.settings.variant.map(|at| at % variants.len());
        let known = forced.or_else(|| self.gpu.fastest().get(&class).copied());
        let likely = launch(&variants[known.unwrap_or(0)])?;
        let is_small = likely.group_cost * (likely.groups as u64) < LEAST_COST;
        if known.is_some() || is_small || tried < 2 || cfg!(target_family = "wasm") {
            return self.launch(&likely);
        }
        let (dispatches, mut times) = (self.traffic.dispatches, Vec::new());
        for variant in variants.iter().take(tried) {
            times.push(self.time(&launch(variant)?)?);
        }
        self.traffic.dispatches = dispatches;
        let best = (0..times.len()).min_by_key(|&at| times[at]).unwrap_or(0);
        tracing::debug!(kernel = class.kernel, sizes = ?class.sizes(), best, ?times, "timed the variants");
        let best = *self.gpu.fastest().entry(class).or_insert(best);
        self.launch(&launch(&variants[best])?)
    }

    /// How long all of `launch` would take, judged by as much of it as fits in half a piece.
    fn time(&mut self, launch: &Launch) -> Result<Duration> {
        // Drivers finish compiling on the first dispatch.
        self.launch_groups(launch, 0..1)?;
        self.finish()?;
        let fitting = self.gpu.piece_cost / 2 / launch.group_cost.max(1);
        let (groups, mut repeats) = (launch.groups.min(fitting.max(1) as usize), 1);
        loop {
            let start = Instant::now();
            (0..repeats).try_for_each(|_| self.launch_groups(launch, 0..groups))?;
            self.finish()?;
            let elapsed = start.elapsed();
            if elapsed >= LEAST_TIME || repeats == MOST_REPEATS {
                return Ok(elapsed.mul_f64(launch.groups as f64 / (groups * repeats) as f64));
            }
            repeats *= 4;
        }
    }
}
