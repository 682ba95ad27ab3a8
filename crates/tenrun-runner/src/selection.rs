//! Which steps a call may leave out when only some of the outputs are wanted.

use crate::program::{Program, Read, Routine, Step, Work};

/// What a call must compute, and where its caller wants the results. The default is all, on the host.
#[derive(Default)]
pub struct Wanted {
    /// For each step, whether it must run.
    pub is_needed: Vec<bool>,
    /// The positions of the outputs that may stay on a device.
    pub kept: Vec<usize>,
}

impl Routine {
    /// Only the outputs at `positions` are computed, and no other comes to the host.
    pub fn for_outputs(&self, program: &Program, positions: &[usize]) -> Wanted {
        let mut is_kept = vec![true; self.outputs.len()];
        positions.iter().for_each(|&at| is_kept[at] = false);
        let kept = (0..is_kept.len()).filter(|&at| is_kept[at]).collect();
        Wanted { is_needed: self.steps_for(program, positions), kept }
    }

    /// For each step, whether it has an effect or leads to an output at one of the `positions`.
    fn steps_for(&self, program: &Program, positions: &[usize]) -> Vec<bool> {
        let mut is_read = vec![false; program.slots.len()];
        mark(positions.iter().map(|&at| &self.outputs[at]), &mut is_read);
        let mut is_needed = vec![false; self.steps.len()];
        for (step, is_needed) in self.steps.iter().zip(&mut is_needed).rev() {
            *is_needed = step.outputs.iter().any(|&slot| is_read[slot]) || step.is_stateful();
            if *is_needed {
                step.mark_reads(&mut is_read);
            }
        }
        is_needed
    }
}

impl Step {
    fn routines(&self) -> &[Routine] {
        match &self.work {
            Work::Compute(..) | Work::Dispatch(..) | Work::Download => &[],
            Work::If(branches) => &branches[..],
            Work::While(body) => std::slice::from_ref(body),
        }
    }

    fn is_stateful(&self) -> bool {
        match &self.work {
            Work::Compute(operator, _) | Work::Dispatch(operator, _) => operator.is_stateful(),
            _ => self.routines().iter().flat_map(|it| &it.steps).any(Self::is_stateful),
        }
    }

    fn mark_reads(&self, is_read: &mut [bool]) {
        mark(&self.inputs, is_read);
        for routine in self.routines() {
            mark(&routine.outputs, is_read);
            routine.steps.iter().for_each(|step| step.mark_reads(is_read));
        }
    }
}

fn mark<'a>(reads: impl IntoIterator<Item = &'a Read>, is_read: &mut [bool]) {
    for read in reads {
        if let Read::Shared(slot) | Read::Last(slot) = *read {
            is_read[slot] = true;
        }
    }
}
