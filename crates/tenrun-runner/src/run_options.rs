use std::time::Duration;

use tenrun_tensor::{CancelToken, Interrupt};

/// The choices of one call of [`Model::run_with`](crate::Model::run_with). It can be used again.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    pub(crate) signature: Option<String>,
    pub(crate) outputs: Option<Vec<String>>,
    pub(crate) kept: Vec<String>,
    timeout: Option<Duration>,
    cancel: Option<CancelToken>,
}

impl RunOptions {
    /// The default signature with all its outputs, for as long as it takes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs the signature named `key`.
    pub fn signature(self, key: impl Into<String>) -> Self {
        Self { signature: Some(key.into()), ..self }
    }

    /// Computes only these outputs, and gives them in this order.
    pub fn outputs(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { outputs: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Leaves these outputs on the GPU, for another call to take. Reading one copies it to the host.
    pub fn keep_on_device(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { kept: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Gives up with [`ErrorKind::Timeout`](tenrun_tensor::ErrorKind) when a call has taken so long.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Gives up with [`ErrorKind::Cancelled`](tenrun_tensor::ErrorKind) once `token` is cancelled.
    pub fn cancel(self, token: CancelToken) -> Self {
        Self { cancel: Some(token), ..self }
    }

    /// Runs `work` under the timeout and the token.
    pub(crate) fn bound<R>(&self, work: impl FnOnce() -> R) -> R {
        if self.timeout.is_none() && self.cancel.is_none() {
            return work();
        }
        let mut interrupt = self.timeout.map(Interrupt::after).unwrap_or_default();
        interrupt.cancel.clone_from(&self.cancel);
        interrupt.scope(work)
    }
}
