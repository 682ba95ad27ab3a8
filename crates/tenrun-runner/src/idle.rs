use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::machine::Machine;

/// The machines of finished calls, whose buffers the next calls reuse.
///
/// It keeps one more than there are calls running: enough under a steady load, and only one once a
/// burst has passed.
pub struct IdleMachines(Mutex<Stock>);

struct Stock {
    machines: Vec<Machine>,
    running: usize,
}

impl IdleMachines {
    pub fn new(machine: Machine) -> Self {
        Self(Mutex::new(Stock { machines: vec![machine], running: 0 }))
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
        stock.running -= 1;
        let surplus = Vec::from_iter(stock.machines.drain(..excess));
        // Freeing takes long, and other calls need not wait for it.
        drop(stock);
        drop(surplus);
    }

    /// Frees all machines, and tells how many there were.
    pub fn clear(&self) -> usize {
        let machines = std::mem::take(&mut self.stock().machines);
        machines.len()
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
