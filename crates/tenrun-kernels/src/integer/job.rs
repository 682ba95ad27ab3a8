//! One run of a quantized convolution.

use super::finish::Finish;
use super::operands::Input;
use super::plan::ConvPlan;
use crate::shared_slice::SharedSlice;
use crate::{Cpu, Window};

/// What every method works on.
pub(super) struct Job<'a> {
    pub cpu: &'a Cpu<'a>,
    pub plan: &'a ConvPlan,
    pub window: &'a Window,
    pub input: Input<'a>,
    pub packed: &'a [u8],
    pub finish: Finish<'a>,
    /// Has `room` bytes for each thread.
    pub scratch: SharedSlice<'a, u8>,
    pub room: usize,
}

impl Job<'_> {
    /// Calls `task` for each of `0..count`, with scratch of its own. `cost` is that of them all.
    pub(super) fn for_each_task(
        &self,
        cost: usize,
        count: usize,
        task: &(dyn Fn(usize, &mut [u8]) + Sync),
    ) {
        self.cpu.run(cost, count, &|index, thread| {
            // SAFETY: no two tasks that run at once have the same thread index.
            task(index, unsafe { self.scratch.part(thread * self.room..(thread + 1) * self.room) });
        });
    }
}
