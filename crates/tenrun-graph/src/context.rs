use std::sync::Arc;

use tenrun_tensor::{DType, Interrupt, Shape, Tensor, TensorList, Variant};
use tenrun_threads::{Stop, ThreadPool, Threads};

use crate::backend::Session;
use crate::{ErrorKind, Result};

/// Buffers up to this size are all as good as each other.
const SMALL_BYTES: usize = 256;

/// Names a piece of state that lasts between runs: a variable, a table, a random generator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StateId(pub(crate) usize);

/// What an operator may use while it runs. Each interpreter has its own.
pub struct Context {
    pool: Option<Arc<ThreadPool>>,
    stop: Stop,
    /// What the device keeps for this interpreter, if the model has one.
    #[doc(hidden)]
    pub session: Option<Box<dyn Session>>,
    /// Whether some outputs of this call will be inputs of the next.
    #[doc(hidden)]
    pub is_carrying: bool,
    /// Memory of dead tensors with its size, the most recently used last.
    spare: Vec<(usize, Tensor)>,
    /// A dead list of maps, which took several allocations for each.
    spare_maps: Option<Tensor>,
    state: Vec<Variant>,
}

impl Context {
    /// A context without buffers or state, which computes on `pool`.
    pub fn new(pool: Arc<ThreadPool>) -> Self {
        Self { pool: Some(pool), ..Self::serial() }
    }

    /// A context that computes on the calling thread.
    pub fn serial() -> Self {
        let mut context = Self {
            pool: None,
            stop: Stop::NEVER,
            session: None,
            is_carrying: false,
            spare: Vec::new(),
            spare_maps: None,
            state: Vec::new(),
        };
        context.watch_interrupt();
        context
    }

    /// Makes kernels stop early for the [`Interrupt`] now in force, and tells whether there is one.
    ///
    /// A kernel that stops leaves garbage, so [`Interrupt::check`] must follow each evaluation.
    pub fn watch_interrupt(&mut self) -> bool {
        let interrupt = Interrupt::current();
        let is_watching = interrupt.is_some();
        let stop = interrupt.map(|it| Stop::when(move || it.has_fired()));
        self.stop = stop.unwrap_or_default();
        is_watching
    }

    /// The threads to compute on. They skip their tasks once the run is interrupted.
    #[doc(hidden)]
    #[inline]
    pub fn threads(&self) -> Threads<'_> {
        Threads { pool: self.pool.as_deref(), stop: &self.stop }
    }

    /// The device's [`session`](Self::session), for an operator that was placed there.
    #[doc(hidden)]
    pub fn device(&mut self) -> Result<&mut dyn Session> {
        let missing = || crate::Error::new(ErrorKind::Internal, "the model has no device");
        Ok(&mut **self.session.as_mut().ok_or_else(missing)?)
    }

    /// A tensor with unspecified elements, in recycled memory where some fits.
    pub fn allocate(&mut self, dtype: DType, shape: &Shape) -> Result<Tensor> {
        let is_alike = |(_, last): &mut (usize, Tensor)| {
            last.dtype() == dtype
                && last.quantization().is_none()
                && last.shape().iter().eq(shape.iter())
        };
        if let Some((_, tensor)) = self.spare.pop_if(is_alike) {
            return Ok(tensor);
        }
        let needed =
            shape.iter().fold(dtype.size().unwrap_or(0), |n, &size| n.saturating_mul(size));
        let spare = if needed > 0 { self.take_spare(needed) } else { None };
        let mut tensor = spare.unwrap_or_default();
        if tensor.reallocate(dtype, shape).is_err() {
            // Spares count against the budget too.
            self.release_buffers();
            tensor.reallocate(dtype, shape)?;
        }
        Ok(tensor)
    }

    /// Keeps the memory of a dead tensor for later use, unless something else shares it.
    #[inline]
    pub fn recycle(&mut self, tensor: Tensor) {
        // Operators that make their own outputs would otherwise grow the list with every run.
        const MOST_SPARES: usize = 256;
        let size = tensor.reusable_bytes();
        if size == 0 {
            if tensor.dtype() == DType::Variant {
                self.recycle_container(tensor);
            }
            return;
        }
        if self.spare.len() == MOST_SPARES {
            self.spare.remove(0);
        }
        self.spare.push((size, tensor));
    }

    /// Gives all recycled memory back to the system, and tells whether there was any.
    pub fn release_buffers(&mut self) -> bool {
        self.session.as_mut().is_some_and(|session| session.release_buffers())
            | self.spare_maps.take().is_some()
            | !std::mem::take(&mut self.spare).is_empty()
    }

    /// The last list of maps that was [recycled](Self::recycle), to be filled anew.
    #[doc(hidden)]
    pub fn take_spare_maps(&mut self) -> Option<Tensor> {
        self.spare_maps.take()
    }

    /// Keeping any other list would make a live clone of it copy itself on its next change.
    #[cold]
    fn recycle_container(&mut self, tensor: Tensor) {
        let list = tensor.item::<Variant>().ok().and_then(Variant::get::<TensorList>);
        if list.is_some_and(|list| list.element_dtype == DType::Variant) {
            self.spare_maps = Some(tensor);
        }
    }

    /// A piece of state, which is empty until an operator sets it.
    pub fn state(&mut self, id: StateId) -> &mut Variant {
        if self.state.len() <= id.0 {
            self.state.resize_with(id.0 + 1, Variant::default);
        }
        &mut self.state[id.0]
    }

    /// All state, so that it can be saved and restored.
    pub fn all_state(&mut self) -> &mut Vec<Variant> {
        &mut self.state
    }

    /// A copy of all state, which shares its tensors until they are written.
    pub fn copy_of_state(&self) -> Vec<Variant> {
        self.state.clone()
    }

    /// The tightest spare that holds `needed` bytes, or else one that is only somewhat too small:
    /// replacing that keeps memory flat while shapes grow.
    fn take_spare(&mut self, needed: usize) -> Option<Tensor> {
        // A small tensor that sat in a large buffer would force a second large one.
        let useful = needed / 2 + 1..=needed.saturating_mul(4).max(SMALL_BYTES);
        let sizes = self.spare.iter().map(|(size, _)| *size).enumerate().rev();
        let is_tight =
            |&(_, size): &(usize, usize)| (needed..=needed.max(SMALL_BYTES)).contains(&size);
        let (position, _) = sizes.clone().find(is_tight).or_else(|| {
            sizes
                .filter(|(_, size)| useful.contains(size))
                .min_by_key(|&(_, size)| (size < needed, size.abs_diff(needed)))
        })?;
        Some(self.spare.remove(position).1)
    }
}
