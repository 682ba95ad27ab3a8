//! Ending a computation early.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// When to give up. The default never does.
///
/// A stopped kernel returns with its output unfinished, so check [`Stop::holds`] before using it.
#[derive(Clone, Default)]
pub struct Stop(Option<Arc<dyn Fn() -> bool + Send + Sync>>);

// The condition is only asked, so a panic leaves nothing half changed.
impl RefUnwindSafe for Stop {}
impl std::panic::UnwindSafe for Stop {}

impl Stop {
    /// Never gives up.
    pub const NEVER: Self = Self(None);

    /// Stops once `condition` holds, which it must from then on. Any thread may ask it.
    pub fn when(condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(condition)))
    }

    /// Whether work should stop now.
    #[inline]
    pub fn holds(&self) -> bool {
        self.0.as_ref().is_some_and(|condition| condition())
    }
}

impl fmt::Debug for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.0.is_some() { "Stop::when(..)" } else { "Stop::default()" })
    }
}
