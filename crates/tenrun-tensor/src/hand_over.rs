//! Results that a model gives to its caller, who may keep any number of them.

use crate::storage::Elements;
use crate::{Optional, Tensor, TensorList, TensorMap, Variant};

impl Tensor {
    /// Stops counting the tensor and all that it holds against the budget of the call that made it.
    /// For tenrun's own runner.
    #[doc(hidden)]
    pub fn hand_over(&self) {
        let Some(storage) = self.storage() else { return };
        storage.reservation.hand_over();
        match &storage.elements {
            Elements::Strings(strings) => strings.iter().for_each(|string| string.hand_over()),
            Elements::Variants(variants) => variants.iter().for_each(hand_over_parts),
            _ => {}
        }
    }
}

fn hand_over_parts(variant: &Variant) {
    if let Some(list) = variant.get::<TensorList>() {
        list.tensors.iter().for_each(Tensor::hand_over);
    } else if let Some(TensorMap { keys, values }) = variant.get() {
        // Maps share their keys, which would otherwise be visited once for each.
        keys.storage().iter().for_each(|storage| storage.reservation.hand_over());
        values.hand_over();
    } else if let Some(optional) = variant.get::<Optional>() {
        optional.components.iter().flatten().for_each(Tensor::hand_over);
    }
}
