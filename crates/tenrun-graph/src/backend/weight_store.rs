use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tenrun_tensor::Tensor;

use crate::{Constant, Error, ErrorKind, Identity, Result};

/// The packed weights of a model that is being loaded, each packed once for each layout.
///
/// So branches and signatures share a weight, whatever has been fused around it.
#[derive(Default)]
pub struct WeightStore {
    slots: Mutex<HashMap<Key, Arc<dyn Any + Send + Sync>>>,
    cache: Option<Arc<dyn WeightCache>>,
}

/// Keeps packed weights from one process to the next.
pub trait WeightCache: Debug + Send + Sync {
    /// What `make` gives, or has given before for equal weights and the same layout.
    fn get_or_make(
        &self,
        weights: &[&Constant],
        layout: &str,
        make: Box<dyn FnOnce() -> Result<Vec<Tensor>> + '_>,
    ) -> Result<Vec<Tensor>>;
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    weights: Vec<Identity>,
    layout: String,
    packed: TypeId,
}

/// Filled by the first thread that needs it, while the others wait.
type Slot<T> = OnceLock<Result<T>>;

impl WeightStore {
    /// A store that asks `cache` before it packs [`tensors`](Self::tensors).
    pub fn new(cache: Option<Arc<dyn WeightCache>>) -> Self {
        Self { cache, ..Self::default() }
    }

    /// What `pack` makes of `weights`. The `Debug` text of `layout` shows all else that it goes by.
    /// Clones of the result share its memory, as those of a tensor do.
    pub fn packed<T: Clone + Send + Sync + 'static>(
        &self,
        weights: &[&Constant],
        layout: impl Debug,
        pack: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = Key {
            weights: weights.iter().map(|weight| weight.identity()).collect(),
            layout: format!("{layout:?}"),
            packed: TypeId::of::<T>(),
        };
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(key).or_insert_with(|| Arc::new(Slot::<T>::new())).clone();
        drop(slots);
        let slot = slot.downcast_ref::<Slot<T>>().expect("the key names the slot's type");
        slot.get_or_init(pack).clone()
    }

    /// [`packed`](Self::packed) for tensors of numbers on the host, which a cache can keep.
    /// `layout` must also say which kind of packing this is.
    pub fn tensors<const COUNT: usize>(
        &self,
        weights: &[&Constant],
        layout: impl Debug,
        pack: impl FnOnce() -> Result<[Tensor; COUNT]>,
    ) -> Result<[Tensor; COUNT]> {
        self.packed(weights, &layout, || {
            let Some(cache) = &self.cache else { return pack() };
            let make = Box::new(|| pack().map(Vec::from));
            let tensors = cache.get_or_make(weights, &format!("{layout:?}"), make)?;
            let miscounted =
                |_| Error::new(ErrorKind::Io, "the cache has a record of another kind");
            tensors.try_into().map_err(miscounted)
        })
    }

    /// The tensor of a constant that an operator reads as it is.
    pub fn unpacked(&self, constant: &Constant) -> Result<Tensor> {
        if self.cache.is_none() || constant.ready().is_some() || constant.dtype().size().is_none() {
            return constant.load();
        }
        self.tensors(&[constant], "unpacked", || Ok([constant.load()?])).map(|[tensor]| tensor)
    }
}
