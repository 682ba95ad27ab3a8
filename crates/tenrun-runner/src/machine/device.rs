//! The two places where a run waits for the device: at a download, and at its end.

use std::task::{self, Poll, Waker};

use tenrun_graph::Result;
use tenrun_graph::backend::Arrival;
use tenrun_tensor::Tensor;

use super::Machine;
use crate::program::{Program, Routine, Step};

impl Machine {
    /// [`run`](Self::run), and then one download of all the outputs that are not [kept](Self::kept).
    #[inline(never)]
    pub(super) fn run_and_deliver(
        &mut self,
        program: &Program,
        routine: &Routine,
        is_needed: &[bool],
        waker: &Waker,
    ) -> Result<Poll<()>> {
        if !self.is_delivering && self.run(program, routine, is_needed, waker)?.is_pending() {
            return Ok(Poll::Pending);
        }
        self.is_delivering = true;
        let is_wanted = |at: &usize| self.transit[*at].is_on_device() && !self.kept.contains(at);
        let wanted = Vec::from_iter((0..self.transit.len()).filter(is_wanted));
        let arrival = match self.arrival.take() {
            Some(arrival) => arrival,
            None => {
                let tensors = Vec::from_iter(wanted.iter().map(|&at| &self.transit[at]));
                self.context.device()?.download(&tensors)
            }
        };
        let Poll::Ready(tensors) = self.look_for(arrival, waker)? else { return Ok(Poll::Pending) };
        wanted.into_iter().zip(tensors).for_each(|(at, tensor)| self.transit[at] = tensor);
        let session = self.context.device()?;
        self.transit.iter().for_each(|output| session.hand_over(output));
        session.end_call();
        self.is_delivering = false;
        Ok(Poll::Ready(()))
    }

    #[inline(never)]
    pub(super) fn download(
        &mut self,
        program: &Program,
        step: &Step,
        waker: &Waker,
    ) -> Result<Poll<()>> {
        let tensor = step.inputs[0].get(program, &self.slots);
        let arrival = match self.arrival.take() {
            Some(arrival) => arrival,
            None if tensor.is_on_device() => self.context.device()?.download(&[tensor]),
            None => {
                self.load(program, &step.inputs);
                return Ok(Poll::Ready(()));
            }
        };
        Ok(self.look_for(arrival, waker)?.map(|tensors| self.transit.extend(tensors)))
    }

    /// Keeps an `arrival` that is still on its way.
    fn look_for(&mut self, mut arrival: Arrival, waker: &Waker) -> Result<Poll<Vec<Tensor>>> {
        self.poll()?;
        let progress = arrival.as_mut().poll(&mut task::Context::from_waker(waker))?;
        self.arrival = progress.is_pending().then_some(arrival);
        Ok(progress)
    }
}
