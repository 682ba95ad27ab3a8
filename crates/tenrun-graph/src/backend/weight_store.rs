use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::{Constant, Identity, Result};

/// The packed weights of a model that is being loaded, each packed once for each layout.
///
/// So branches and signatures share a weight, whatever has been fused around it.
#[derive(Default)]
pub struct WeightStore(Mutex<HashMap<Key, Arc<dyn Any + Send + Sync>>>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    weights: Vec<Identity>,
    layout: String,
    packed: TypeId,
}

/// Filled by the first thread that needs it, while the others wait.
type Slot<T> = OnceLock<Result<T>>;

impl WeightStore {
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
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(key).or_insert_with(|| Arc::new(Slot::<T>::new())).clone();
        drop(slots);
        let slot = slot.downcast_ref::<Slot<T>>().expect("the key names the slot's type");
        slot.get_or_init(pack).clone()
    }
}
