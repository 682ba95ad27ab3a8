use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::LocalKey;

use crate::{Error, LimitExceeded, Limits, Result};

thread_local! {
    static CURRENT: RefCell<Option<Budget>> = const { RefCell::new(None) };
}

/// [`Limits`], with a count of the memory in use. Clones share the count.
///
/// A tensor that is made inside [`scope`](Self::scope) counts until it is dropped, or until a model
/// gives it to its caller.
///
/// ```
/// use tenrun_tensor::{Budget, DType, Limits, Tensor};
///
/// let mut limits = Limits::default();
/// limits.memory = 1024;
/// Budget::new(limits).scope(|| {
///     assert!(Tensor::zeros(DType::F32, [256]).is_ok());
///     assert!(Tensor::zeros(DType::F32, [257]).is_err());
/// });
/// ```
#[derive(Clone, Debug, Default)]
pub struct Budget {
    account: Arc<Account>,
    /// Whether what is made under it may be [handed over](crate::Tensor::hand_over).
    is_for_calls: bool,
}

#[derive(Debug, Default)]
struct Account {
    limits: Limits,
    used: AtomicUsize,
}

impl Budget {
    /// A budget of which nothing is used yet.
    pub fn new(limits: Limits) -> Self {
        let account = Arc::new(Account { limits, used: AtomicUsize::new(0) });
        Self { account, is_for_calls: false }
    }

    /// The same budget, for what a model makes while it runs. For tenrun's own runner.
    #[doc(hidden)]
    pub fn for_calls(&self) -> Self {
        Self { is_for_calls: true, ..self.clone() }
    }

    /// The budget of this thread's innermost scope, or a fresh default one outside any.
    pub fn current() -> Self {
        Self::with_current(|budget| budget.cloned()).unwrap_or_default()
    }

    /// The limits that this budget enforces.
    pub fn limits(&self) -> Limits {
        self.account.limits
    }

    /// The bytes that are counted now.
    pub fn used(&self) -> usize {
        self.account.used.load(Relaxed)
    }

    /// Runs `work` with this budget in force on the calling thread.
    pub fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        scoped(&CURRENT, self.clone(), work)
    }

    /// Counts `bytes` against the budget in force until the reservation is dropped.
    pub fn reserve(bytes: usize) -> Result<Reservation> {
        let Some(budget) = Self::with_current(|budget| budget.cloned()) else {
            LimitExceeded::check("memory", Limits::default().memory, bytes)?;
            return Ok(Reservation::default());
        };
        budget.take(bytes)
    }

    fn take(&self, bytes: usize) -> Result<Reservation> {
        let maximum = self.limits().memory;
        let grown = |used: usize| used.checked_add(bytes).filter(|&total| total <= maximum);
        match self.account.used.fetch_update(Relaxed, Relaxed, grown) {
            Ok(_) => Ok(Reservation { budget: Some(self.clone()), bytes: bytes.into() }),
            Err(used) => {
                let requested = used.saturating_add(bytes);
                Err(LimitExceeded { limit: "memory", maximum, requested }.into())
            }
        }
    }

    /// Fails if `bytes` more would not fit in the budget in force now.
    pub fn check(bytes: usize) -> Result<()> {
        Self::reserve(bytes).map(drop)
    }

    /// Counts memory that is already taken. If that overdraws the budget, the next request fails.
    pub(crate) fn charge(bytes: usize) -> Reservation {
        let budget = Self::with_current(|budget| budget.cloned());
        if let Some(budget) = &budget {
            budget.account.used.fetch_add(bytes, Relaxed);
            crate::pace::note_unchecked_memory(bytes);
        }
        Reservation { bytes: if budget.is_some() { bytes } else { 0 }.into(), budget }
    }

    pub(crate) fn with_current<R>(read: impl FnOnce(Option<&Budget>) -> R) -> R {
        CURRENT.with_borrow(|current| read(current.as_ref()))
    }
}

/// Memory that counts against a [`Budget`] while this value lives.
#[derive(Debug, Default)]
pub struct Reservation {
    budget: Option<Budget>,
    bytes: AtomicUsize,
}

impl Reservation {
    /// Counts `bytes` more, against the budget that it began with or else the one in force.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let mut more = match &self.budget {
            Some(budget) => budget.take(bytes)?,
            None => Budget::reserve(bytes)?,
        };
        self.budget = more.budget.take();
        *self.bytes.get_mut() += *more.bytes.get_mut();
        Ok(())
    }

    /// Stops counting memory that a call made. What was loaded with the model goes on counting.
    pub(crate) fn hand_over(&self) {
        if let Some(budget) = self.budget.as_ref().filter(|budget| budget.is_for_calls)
            && self.bytes.load(Relaxed) > 0
        {
            budget.account.used.fetch_sub(self.bytes.swap(0, Relaxed), Relaxed);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(budget) = &self.budget {
            budget.account.used.fetch_sub(*self.bytes.get_mut(), Relaxed);
        }
    }
}

/// An empty vector for short-lived data, if `capacity` elements fit in what is left of the budget.
pub fn try_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let bytes = capacity.saturating_mul(size_of::<T>());
    Budget::check(bytes)?;
    let mut vector = Vec::new();
    vector.try_reserve_exact(capacity).map_err(|_| Error::OutOfMemory(bytes))?;
    Ok(vector)
}

/// `vec![value; len]`, checked like [`try_with_capacity`].
pub fn try_vec<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut vector = try_with_capacity(len)?;
    vector.resize(len, value);
    Ok(vector)
}

/// Sets a thread-local for the duration of `work`, and restores it even if `work` panics.
pub(crate) fn scoped<T, R>(
    key: &'static LocalKey<RefCell<Option<T>>>,
    value: T,
    work: impl FnOnce() -> R,
) -> R {
    struct Restore<T: 'static>(&'static LocalKey<RefCell<Option<T>>>, Option<T>);

    impl<T> Drop for Restore<T> {
        fn drop(&mut self) {
            self.0.set(self.1.take());
        }
    }

    let _outer = Restore(key, key.replace(Some(value)));
    work()
}
