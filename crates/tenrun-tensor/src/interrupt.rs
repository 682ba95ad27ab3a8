use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::budget::scoped;
use crate::{Error, Result};

thread_local! {
    static CURRENT: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
}

/// Lets another thread stop a call. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

impl CancelToken {
    /// Asks every call that holds this token to stop.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }
}

impl From<CancelToken> for Arc<AtomicBool> {
    fn from(token: CancelToken) -> Self {
        token.0
    }
}

/// When to give up. Loading and running poll the interrupt whose [`scope`](Self::scope) they are in.
#[derive(Clone, Default)]
pub struct Interrupt {
    /// Work fails with [`Error::Timeout`] from this moment on.
    pub deadline: Option<Instant>,
    /// Work fails with [`Error::Cancelled`] once this token is cancelled.
    pub cancel: Option<CancelToken>,
    poll: Option<Arc<dyn Fn() + Send + Sync>>,
    /// The interrupt of the scope around this one's.
    outer: Option<Arc<Interrupt>>,
}

impl Interrupt {
    /// Gives up when `timeout` has passed from now.
    pub fn after(timeout: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(timeout), ..Self::default() }
    }

    /// Gives up once `token` is cancelled.
    pub fn on(token: CancelToken) -> Self {
        Self { cancel: Some(token), ..Self::default() }
    }

    /// Calls `poll` now and then, for a caller that must look for its reason to cancel.
    #[must_use]
    pub fn polling(self, poll: impl Fn() + Send + Sync + 'static) -> Self {
        Self { poll: Some(Arc::new(poll)), ..self }
    }

    /// The interrupt in force on this thread. It fires when that of any enclosing scope does.
    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Runs `work` with this interrupt in force on the calling thread, beside any that already is.
    pub fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        scoped(&CURRENT, self.inside(Self::current()), work)
    }

    /// Fails if the interrupt in force has fired.
    pub fn check() -> Result<()> {
        Self::poll();
        CURRENT.with_borrow(|current| current.as_ref().map_or(Ok(()), Self::outcome))
    }

    /// [`check`](Self::check) for this interrupt, on any thread. For tenrun's own kernels.
    #[doc(hidden)]
    pub fn has_fired(&self) -> bool {
        Self::poll();
        self.outcome().is_err()
    }

    fn inside(&self, outer: Option<Self>) -> Self {
        let Some(outer) = outer else { return self.clone() };
        let deadline = self.deadline.into_iter().chain(outer.deadline).min();
        let outer = match &self.outer {
            Some(own) => own.inside(Some(outer)),
            None => outer,
        };
        Self { deadline, outer: Some(outer.into()), ..self.clone() }
    }

    fn with_outer_ones(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |inner| inner.outer.as_deref())
    }

    fn poll() {
        // A callback may open a scope of its own, so none is called under the borrow.
        let has_callback = |it: &&Self| it.with_outer_ones().any(|it| it.poll.is_some());
        if let Some(current) = CURRENT.with_borrow(|it| it.as_ref().filter(has_callback).cloned()) {
            current.with_outer_ones().flat_map(|it| &it.poll).for_each(|poll| poll());
        }
    }

    fn outcome(&self) -> Result<()> {
        if self.with_outer_ones().flat_map(|it| &it.cancel).any(|token| token.0.load(Relaxed)) {
            return Err(Error::Cancelled);
        }
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Error::Timeout),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Interrupt");
        fields
            .field("deadline", &self.deadline)
            .field("cancel", &self.cancel)
            .finish_non_exhaustive()
    }
}
