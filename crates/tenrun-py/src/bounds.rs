//! The time and memory that a call may take, the making of its Python values included.

use std::time::Instant;

use pyo3::prelude::*;
use tenrun::tensor::{self, Budget, Reservation};

use crate::calls::{OrRaise, deadline_after};

/// The bytes of Python values that are made between two looks at the clock and for Ctrl-C.
const BYTES_PER_LOOK: usize = 1 << 20;

/// Counting takes longer than making a small value, so it is done once for so many bytes.
const BYTES_PER_COUNT: usize = 1 << 12;

/// A model's limits, which hold for each of its calls.
#[derive(Clone, Default)]
pub struct Bounds {
    pub budget: Budget,
    pub timeout: Option<f64>,
}

impl Bounds {
    /// A call's own `timeout` takes the place of the model's.
    pub fn begin_call<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> PyResult<Call<'py>> {
        let deadline = deadline_after(timeout.or(self.timeout))?;
        let counted = self.budget.scope(|| Budget::reserve(0)).or_raise()?;
        Ok(Call { py, deadline, counted, uncounted: 0, bytes_since_look: 0 })
    }
}

/// A call in progress. What it makes counts against the budget until it ends, and is then the
/// caller's.
pub struct Call<'py> {
    pub py: Python<'py>,
    pub deadline: Option<Instant>,
    counted: Reservation,
    uncounted: usize,
    bytes_since_look: usize,
}

impl Call<'_> {
    /// Fails if there is no room, or no time, to make `bytes` more.
    pub fn spend(&mut self, bytes: usize) -> PyResult<()> {
        self.uncounted = self.uncounted.saturating_add(bytes);
        if self.uncounted < BYTES_PER_COUNT {
            return Ok(());
        }
        let bytes = std::mem::take(&mut self.uncounted);
        self.counted.grow(bytes).or_raise()?;
        if self.bytes_since_look >= BYTES_PER_LOOK {
            self.bytes_since_look = 0;
            self.py.check_signals()?;
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(tensor::Error::Timeout).or_raise();
            }
        }
        self.bytes_since_look += bytes;
        Ok(())
    }
}
