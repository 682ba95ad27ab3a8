//! Runs routines. Once shapes repeat, a run neither hashes nor allocates.

use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::Instant;

use smallvec::SmallVec;
use tenrun_graph::backend::{Arrival, Backend};
use tenrun_graph::{Context, Memory, Operator, Result, ThreadPool, catching_panics};
use tenrun_tensor::{Budget, DType, ErrorKind, Interrupt, Tensor};

use crate::preparation::Preparation;
use crate::profile::Profiler;
use crate::program::{Program, Read, Routine, Step, Work};

const INLINE_INPUTS: usize = 8;

type Borrowed<'a> = SmallVec<[&'a Tensor; INLINE_INPUTS]>;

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
        match self.run(program, routine, is_needed, waker) {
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
    fn abandon(&mut self) {
        self.transit.clear();
        self.slots.fill(Tensor::default());
        self.bookmarks.clear();
        self.arrival = None;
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
        let first = self.bookmarks.pop().unwrap_or_else(|| {
            self.store(&routine.inputs);
            self.release(&routine.unread);
            0
        });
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
        }
        self.load(program, &routine.outputs);
        Ok(Poll::Ready(()))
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

    fn compute(
        &mut self,
        program: &Program,
        step: &Step,
        operator: &dyn Operator,
        memory: Memory,
    ) -> Result<()> {
        let Self { context, slots, transit, preparations, .. } = self;
        let (inputs, prepared) = (borrow(program, slots, &step.inputs), &mut preparations[step.id]);
        if !prepared.fits(&inputs) {
            *prepared = Preparation::new(program, step, operator, &inputs)?;
        }
        match (memory, &step.inputs[..], &prepared.outputs[..]) {
            (Memory::View, [first, ..], [Some((_, shape))]) => {
                drop(inputs);
                transit.push(first.take(program, slots).into_shape(shape)?);
            }
            (Memory::InPlace, [first @ Read::Last(_), others @ ..], [Some((dtype, shape))])
                if !prepared.is_idle
                    && (inputs[0].reusable_bytes() > 0 || dtype.size().is_none())
                    && (*dtype, shape) == (inputs[0].dtype(), inputs[0].shape()) =>
            {
                drop(inputs);
                let mut target = first.take(program, slots);
                operator.evaluate_in_place(
                    &mut target,
                    &borrow(program, slots, others),
                    context,
                )?;
                transit.push(target);
            }
            (_, _, outputs) => {
                for output in outputs {
                    transit.push(match output {
                        Some((dtype, shape)) if memory != Memory::Assigned || prepared.is_idle => {
                            context.allocate(*dtype, shape)?
                        }
                        _ => Tensor::default(),
                    });
                }
                if !prepared.is_idle {
                    evaluate(operator, &inputs, transit, context)?;
                }
                // What an operator makes by itself may have been counted without a check.
                let is_plain =
                    |it: &Option<(DType, _)>| it.as_ref().is_some_and(|it| it.0.size().is_some());
                if memory == Memory::Assigned || !outputs.iter().all(is_plain) {
                    Budget::check(0).or_else(|_| {
                        context.release_buffers();
                        Budget::check(0)
                    })?;
                }
            }
        }
        Ok(())
    }

    /// [`compute`](Self::compute) for an operator whose outputs are on the device.
    #[inline(never)]
    fn dispatch(
        &mut self,
        program: &Program,
        step: &Step,
        operator: &dyn Operator,
        memory: Memory,
    ) -> Result<()> {
        let Self { context, slots, transit, preparations, .. } = self;
        let (inputs, prepared) = (borrow(program, slots, &step.inputs), &mut preparations[step.id]);
        if !prepared.fits(&inputs) {
            *prepared = Preparation::new(program, step, operator, &inputs)?;
        }
        if let (Memory::View, [Some((_, shape))]) = (memory, &prepared.outputs[..]) {
            transit.push(inputs[0].reshape(shape)?);
            return Ok(());
        }
        for output in &prepared.outputs {
            transit.push(match output {
                Some((dtype, shape)) if memory != Memory::Assigned || prepared.is_idle => {
                    context.device()?.allocate(*dtype, shape)?
                }
                _ => Tensor::default(),
            });
        }
        if prepared.is_idle { Ok(()) } else { operator.evaluate(&inputs, transit, context) }
    }

    #[inline(never)]
    fn download(&mut self, program: &Program, step: &Step, waker: &Waker) -> Result<Poll<()>> {
        let mut arrival = match self.arrival.take() {
            Some(arrival) => arrival,
            None => self.context.device()?.download(step.inputs[0].get(program, &self.slots)),
        };
        let progress = arrival.as_mut().poll(&mut task::Context::from_waker(waker))?;
        self.arrival = progress.is_pending().then_some(arrival);
        Ok(progress.map(|tensor| self.transit.push(tensor)))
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

/// Evaluates again without the spare buffers, if they may have left no room for the operator's own.
#[inline]
fn evaluate(
    operator: &dyn Operator,
    inputs: &[&Tensor],
    outputs: &mut [Tensor],
    context: &mut Context,
) -> Result<()> {
    operator.evaluate(inputs, outputs, context).or_else(|error| {
        let may_retry = error.kind() == ErrorKind::Limit && !operator.is_stateful();
        if !(may_retry && context.release_buffers()) {
            return Err(error);
        }
        operator.evaluate(inputs, outputs, context)
    })
}

#[inline(always)]
fn borrow<'a>(program: &'a Program, slots: &'a [Tensor], reads: &[Read]) -> Borrowed<'a> {
    let Some(first) = reads.first().filter(|_| reads.len() <= INLINE_INPUTS) else {
        return reads.iter().map(|read| read.get(program, slots)).collect();
    };
    // Filling an array is several times faster than collecting.
    let mut inputs = [first.get(program, slots); INLINE_INPUTS];
    inputs.iter_mut().zip(reads).for_each(|(input, read)| *input = read.get(program, slots));
    Borrowed::from_buf_and_len(inputs, reads.len())
}
