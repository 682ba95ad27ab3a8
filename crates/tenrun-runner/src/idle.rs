use std::sync::{Mutex, MutexGuard, PoisonError};

use tenrun_tensor::Tensor;
use tenrun_threads::PerProcess;

use crate::machine::Machine;

/// The machines of finished calls, whose buffers the next calls reuse.
///
/// It keeps one more than there are calls running: enough under a steady load, and only one once a
/// burst has passed.
pub struct IdleMachines(PerProcess<Mutex<Stock>>);

struct Stock {
    machines: Vec<Machine>,
    running: usize,
}

impl IdleMachines {
    pub fn new(machine: Machine) -> Self {
        Self(PerProcess::new(Mutex::new(Stock { machines: vec![machine], running: 0 })))
    }

    /// A machine for good, if one is idle.
    pub fn take(&self) -> Option<Machine> {
        self.stock().machines.pop()
    }

    /// [`take`](Self::take) for a call that will [`finish`](Self::finish).
    pub fn start(&self) -> Option<Machine> {
        let mut stock = self.stock();
        stock.running += 1;
        stock.machines.pop()
    }

    pub fn finish(&self, machine: Machine) {
        let mut stock = self.stock();
        stock.machines.push(machine);
        let excess = stock.machines.len().saturating_sub(stock.running);
        // A call that forks ends in a child that has not counted it.
        stock.running = stock.running.saturating_sub(1);
        let surplus = Vec::from_iter(stock.machines.drain(..excess));
        // Freeing takes long, and other calls need not wait for it.
        drop(stock);
        drop(surplus);
    }

    /// Returns a machine that was [taken](Self::take).
    pub fn put_back(&self, machine: Machine) {
        self.stock().running += 1;
        self.finish(machine);
    }

    /// Gives a buffer to the machine that the next call will get.
    pub fn offer(&self, spare: Tensor) {
        if let Some(machine) = self.stock().machines.last_mut() {
            machine.context.recycle(spare);
        }
    }

    /// Frees all machines, and tells how many there were.
    pub fn clear(&self) -> usize {
        let machines = std::mem::take(&mut self.stock().machines);
        machines.len()
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        // A forked child takes over its parent's machines, unless the fork caught them locked.
        let inherit = |parents: &Mutex<Stock>| {
            let machines = parents.try_lock().map(|mut it| std::mem::take(&mut it.machines));
            Mutex::new(Stock { machines: machines.unwrap_or_default(), running: 0 })
        };
        self.0.get(inherit).lock().unwrap_or_else(PoisonError::into_inner)
    }
}
