//! Runs one operator: its shape rule if the inputs have changed, its memory, and its evaluation.

use smallvec::SmallVec;
use tenrun_graph::{Context, Memory, Operator, Result};
use tenrun_tensor::{Budget, DType, ErrorKind, Tensor};

use super::Machine;
use crate::program::{Program, Read, Step};

const INLINE_INPUTS: usize = 8;

pub(super) type Borrowed<'a> = SmallVec<[&'a Tensor; INLINE_INPUTS]>;

impl Machine {
    #[inline]
    pub(super) fn compute(
        &mut self,
        program: &Program,
        step: &Step,
        operator: &dyn Operator,
        memory: Memory,
    ) -> Result<()> {
        let Self { context, slots, transit, preparations, .. } = self;
        let (inputs, prepared) = (borrow(program, slots, &step.inputs), &mut preparations[step.id]);
        prepared.update(program, step, operator, &inputs)?;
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
    pub(super) fn dispatch(
        &mut self,
        program: &Program,
        step: &Step,
        operator: &dyn Operator,
        memory: Memory,
    ) -> Result<()> {
        let Self { context, slots, transit, preparations, .. } = self;
        let (inputs, prepared) = (borrow(program, slots, &step.inputs), &mut preparations[step.id]);
        prepared.update(program, step, operator, &inputs)?;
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
pub(super) fn borrow<'a>(
    program: &'a Program,
    slots: &'a [Tensor],
    reads: &[Read],
) -> Borrowed<'a> {
    let Some(first) = reads.first().filter(|_| reads.len() <= INLINE_INPUTS) else {
        return reads.iter().map(|read| read.get(program, slots)).collect();
    };
    // Filling an array is several times faster than collecting.
    let mut inputs = [first.get(program, slots); INLINE_INPUTS];
    inputs.iter_mut().zip(reads).for_each(|(input, read)| *input = read.get(program, slots));
    Borrowed::from_buf_and_len(inputs, reads.len())
}
