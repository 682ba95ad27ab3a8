//! Runs routines. Once shapes repeat, a run neither hashes nor allocates.

use std::time::Instant;

use smallvec::SmallVec;
use tenrun_graph::{Context, Memory, Operator, Result, catching_panics};
use tenrun_kernels::Cpu;
use tenrun_tensor::{Budget, DType, ErrorKind, Interrupt, Tensor};

use crate::preparation::Preparation;
use crate::profile::Profiler;
use crate::program::{Program, Read, Routine, Step, Work};

const INLINE_INPUTS: usize = 8;

type Borrowed<'a> = SmallVec<[&'a Tensor; INLINE_INPUTS]>;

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
}

impl Machine {
    pub fn new(program: &Program, cpu: Cpu) -> Self {
        Self {
            context: Context::new(cpu),
            profiler: None,
            slots: vec![Tensor::default(); program.slots.len()],
            transit: Vec::new(),
            preparations: (0..program.step_count).map(|_| Preparation::default()).collect(),
            is_interruptible: false,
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
        self.is_interruptible = self.context.watch_interrupt();
        self.transit.extend(inputs);
        let outcome = self.run(program, routine, is_needed);
        if outcome.is_ok() {
            outputs.append(&mut self.transit);
        } else {
            self.transit.clear();
            self.slots.fill(Tensor::default());
        }
        outcome
    }

    /// Takes the routine's inputs from `transit`, and leaves its outputs there.
    fn run(&mut self, program: &Program, routine: &Routine, is_needed: &[bool]) -> Result<()> {
        self.poll()?;
        self.store(&routine.inputs);
        self.release(&routine.unread);
        for (position, step) in routine.steps.iter().enumerate() {
            if is_needed.get(position) == Some(&false) {
                self.release(&step.dead);
                continue;
            }
            let _span =
                tracing::trace_span!("step", name = &*step.name, operator = step.operator_name())
                    .entered();
            self.step(program, step)
                .map_err(|error| error.in_node(&step.name, step.operator_name()))?;
            self.store(&step.outputs);
            self.release(&step.dead);
        }
        self.load(program, &routine.outputs);
        Ok(())
    }

    /// Leaves the step's outputs in `transit`.
    fn step(&mut self, program: &Program, step: &Step) -> Result<()> {
        match &step.work {
            Work::Compute(operator, memory) => {
                let start = self.profiler.is_some().then(Instant::now);
                catching_panics(|| self.compute(program, step, &**operator, *memory))?;
                if let (Some(start), Some(profiler)) = (start, &mut self.profiler) {
                    let (time, inputs) =
                        (start.elapsed(), borrow(program, &self.slots, &step.inputs));
                    profiler.record(step, time, &inputs, &self.transit);
                }
                self.poll()
            }
            Work::If(branches) => {
                self.load(program, &step.inputs);
                let condition = self.take_condition()?;
                self.run(program, &branches[usize::from(!condition)], &[])
            }
            Work::While(body) => {
                self.load(program, &step.inputs);
                while self.take_condition()? {
                    self.run(program, body, &[])?;
                }
                Ok(())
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
