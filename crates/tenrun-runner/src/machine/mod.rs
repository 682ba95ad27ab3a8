//! Runs routines. Once shapes repeat, a run neither hashes nor allocates.

mod device;
mod operators;

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use tenrun_graph::backend::{Arrival, Backend};
use tenrun_graph::{Context, Result, ThreadPool, catching_panics};
use tenrun_tensor::{Interrupt, Tensor};

use self::operators::borrow;
use crate::preparation::Preparation;
use crate::profile::Profiler;
use crate::program::{Program, Read, Routine, Step, Work};

/// What a model runs on.
pub struct Hardware {
    pub pool: Arc<ThreadPool>,
    pub device: Option<Arc<dyn Backend>>,
}

/// All that changes while a program runs.
pub struct Machine {
    pub context: Context,
    pub profiler: Option<Profiler>,
    /// Empty between runs.
    slots: Vec<Tensor>,
    /// Tensors on their way into slots: a step's outputs, or a loop's carried values.
    transit: Vec<Tensor>,
    preparations: Vec<Preparation>,
    is_interruptible: bool,
    /// Where a paused run goes on: for each open routine a step, and for each open `If` a branch.
    /// The outermost is last.
    bookmarks: Vec<usize>,
    /// The download that a paused run waits for.
    arrival: Option<Arrival>,
    /// Whether the routine has ended, and its outputs are on their way to the host.
    is_delivering: bool,
    /// The positions of the outputs that may stay on the device.
    pub kept: Vec<usize>,
    /// Asked between steps. If it says so, the run pauses and asks to be resumed.
    pub wants_pause: Option<fn() -> bool>,
}

impl Machine {
    pub fn new(program: &Program, hardware: &Hardware) -> Self {
        let mut context = Context::new(hardware.pool.clone());
        context.session = hardware.device.as_ref().and_then(|device| device.session());
        Self {
            context,
            profiler: None,
            slots: vec![Tensor::default(); program.slots.len()],
            transit: Vec::new(),
            preparations: (0..program.step_count).map(|_| Preparation::default()).collect(),
            is_interruptible: false,
            bookmarks: Vec::new(),
            arrival: None,
            is_delivering: false,
            kept: Vec::new(),
            wants_pause: None,
        }
    }

    /// Runs a routine, and appends its results to `outputs`. It leaves out each step for which
    /// `is_needed` holds `false`, and what those would give is an empty tensor.
    pub fn call(
        &mut self,
        program: &Program,
        routine: &Routine,
        is_needed: &[bool],
        inputs: impl Iterator<Item = Tensor>,
        outputs: &mut Vec<Tensor>,
    ) -> Result<()> {
        self.start(inputs);
        loop {
            if let Poll::Ready(outcome) =
                self.resume(program, routine, is_needed, Waker::noop(), outputs)
            {
                return outcome;
            }
            if let Err(error) = self.context.device().and_then(|device| device.wait()) {
                self.abandon();
                return Err(error);
            }
        }
    }

    /// Takes the inputs of a call that [`resume`](Self::resume) will run.
    #[inline]
    pub fn start(&mut self, inputs: impl Iterator<Item = Tensor>) {
        self.transit.extend(inputs);
    }

    /// Runs until the call ends, or until it must wait for the device, which then wakes `waker`.
    #[inline]
    pub fn resume(
        &mut self,
        program: &Program,
        routine: &Routine,
        is_needed: &[bool],
        waker: &Waker,
        outputs: &mut Vec<Tensor>,
    ) -> Poll<Result<()>> {
        self.is_interruptible = self.context.watch_interrupt();
        let progress = match self.context.session {
            None => self.run(program, routine, is_needed, waker),
            Some(_) => self.run_and_deliver(program, routine, is_needed, waker),
        };
        match progress {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(())) => outputs.append(&mut self.transit),
            Err(error) => {
                self.abandon();
                return Poll::Ready(Err(error));
            }
        }
        Poll::Ready(Ok(()))
    }

    #[cold]
    pub fn abandon(&mut self) {
        self.transit.clear();
        self.slots.fill(Tensor::default());
        self.bookmarks.clear();
        (self.arrival, self.is_delivering) = (None, false);
        self.context.session.iter_mut().for_each(|session| session.end_call());
    }

    /// Takes the routine's inputs from `transit`, and leaves its outputs there.
    fn run(
        &mut self,
        program: &Program,
        routine: &Routine,
        is_needed: &[bool],
        waker: &Waker,
    ) -> Result<Poll<()>> {
        self.poll()?;
        let first = match self.bookmarks.pop() {
            Some(position) => position,
            None => {
                self.store(&routine.inputs);
                self.release(&routine.unread);
                // An endless loop may have no steps.
                if self.pauses_before(0, waker) {
                    return Ok(Poll::Pending);
                }
                0
            }
        };
        for (position, step) in (first..).zip(&routine.steps[first..]) {
            if is_needed.get(position) == Some(&false) {
                self.release(&step.dead);
                continue;
            }
            let _span =
                tracing::trace_span!("step", name = &*step.name, operator = step.operator_name())
                    .entered();
            let progress = self.step(program, step, waker);
            if progress
                .map_err(|error| error.in_node(&step.name, step.operator_name()))?
                .is_pending()
            {
                self.bookmarks.push(position);
                return Ok(Poll::Pending);
            }
            self.store(&step.outputs);
            self.release(&step.dead);
            if self.pauses_before(position + 1, waker) {
                return Ok(Poll::Pending);
            }
        }
        self.load(program, &routine.outputs);
        Ok(Poll::Ready(()))
    }

    #[inline]
    fn pauses_before(&mut self, position: usize, waker: &Waker) -> bool {
        let pauses = self.wants_pause.is_some_and(|wants_pause| wants_pause());
        if pauses {
            self.bookmarks.push(position);
            waker.wake_by_ref();
        }
        pauses
    }

    /// Leaves the step's outputs in `transit`.
    fn step(&mut self, program: &Program, step: &Step, waker: &Waker) -> Result<Poll<()>> {
        match &step.work {
            Work::Compute(operator, memory) | Work::Dispatch(operator, memory) => {
                let start = self.profiler.is_some().then(Instant::now);
                catching_panics(|| match step.work {
                    Work::Compute(..) => self.compute(program, step, &**operator, *memory),
                    _ => self.dispatch(program, step, &**operator, *memory),
                })?;
                if let Some(session) = &mut self.context.session {
                    session.traffic().cpu_steps += u64::from(step.is_host_work);
                    start.map_or(Ok(()), |_| session.finish())?;
                }
                if let (Some(start), Some(profiler)) = (start, &mut self.profiler) {
                    let (time, inputs) =
                        (start.elapsed(), borrow(program, &self.slots, &step.inputs));
                    profiler.record(step, time, &inputs, &self.transit);
                }
                self.poll().map(Poll::Ready)
            }
            Work::Download => self.download(program, step, waker),
            Work::If(branches) => {
                let branch = match self.bookmarks.pop() {
                    Some(branch) => branch,
                    None => {
                        self.load(program, &step.inputs);
                        usize::from(!self.take_condition()?)
                    }
                };
                let progress = self.run(program, &branches[branch], &[], waker)?;
                self.bookmarks.extend(progress.is_pending().then_some(branch));
                Ok(progress)
            }
            Work::While(body) => {
                if self.bookmarks.is_empty() {
                    self.load(program, &step.inputs);
                }
                while !self.bookmarks.is_empty() || self.take_condition()? {
                    if self.run(program, body, &[], waker)?.is_pending() {
                        return Ok(Poll::Pending);
                    }
                }
                Ok(Poll::Ready(()))
            }
        }
    }

    fn take_condition(&mut self) -> Result<bool> {
        let condition = self.transit.remove(0);
        let holds = *condition.item()?;
        self.context.recycle(condition);
        Ok(holds)
    }

    fn load(&mut self, program: &Program, reads: &[Read]) {
        self.transit.extend(reads.iter().map(|read| read.take(program, &mut self.slots)));
    }

    fn store(&mut self, slots: &[usize]) {
        for &slot in slots.iter().rev() {
            if let Some(tensor) = self.transit.pop() {
                self.slots[slot] = tensor;
            }
        }
    }

    fn release(&mut self, slots: &[usize]) {
        for &slot in slots {
            self.context.recycle(std::mem::take(&mut self.slots[slot]));
        }
    }

    fn poll(&self) -> Result<()> {
        if self.is_interruptible { Ok(Interrupt::check()?) } else { Ok(()) }
    }
}
