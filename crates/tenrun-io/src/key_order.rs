//! The order of the keys in a JSON text. It gives a TF.js model the order of its outputs.
//!
//! serde_json sorts keys, unless its feature `preserve_order` is on. A library must not turn that
//! on, since it would change the maps of every program that uses the library.

use std::collections::HashMap;

use serde::{Serialize, Serializer};
use serde_json::Value;
use tenrun_tensor::json;

/// The text that a JSON value was parsed from. The value may have changed since.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyOrder<'a>(pub &'a str);

impl<'a> KeyOrder<'a> {
    /// The order within the member `key` of this object.
    pub fn at(self, key: &str) -> Self {
        let mut found = "";
        _ = json::members(self.0, |name, text| found = if name == key { text } else { found });
        Self(found)
    }

    /// The members of `object`, each with the order within it. Those that the text lacks come last.
    pub fn members(self, object: &Value) -> Vec<(&String, &Value, Self)> {
        let mut places = HashMap::new();
        _ = json::members(self.0, |name, text| {
            let next = places.len();
            places.entry(name).or_insert((next, text)).1 = text;
        });
        let place = |name: &str| places.get(name).copied().unwrap_or((usize::MAX, ""));
        let mut members = Vec::from_iter(object.as_object().into_iter().flatten());
        members.sort_by_key(|(name, _)| place(name).0);
        members.into_iter().map(|(name, value)| (name, value, Self(place(name).1))).collect()
    }

    /// `value` as JSON, with the keys in this order at every depth.
    pub fn write(self, value: &Value) -> String {
        serde_json::to_string(&Ordered(value, self)).unwrap_or_default()
    }
}

pub(crate) struct Ordered<'a>(pub &'a Value, pub KeyOrder<'a>);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self(value, order) = self;
        match value {
            Value::Object(_) => {
                let members = order.members(value).into_iter();
                serializer.collect_map(members.map(|(name, it, order)| (name, Ordered(it, order))))
            }
            Value::Array(elements) => {
                let texts = json::elements(order.0).unwrap_or_default().into_iter();
                let elements = elements.iter().zip(texts.chain(std::iter::repeat("")));
                serializer.collect_seq(elements.map(|(it, text)| Ordered(it, KeyOrder(text))))
            }
            _ => value.serialize(serializer),
        }
    }
}

/// Whether this program's `Value`s keep their keys in the order in which they came.
pub(crate) fn values_keep_order() -> bool {
    let map = serde_json::Map::from_iter(["b", "a"].map(|key| (key.to_owned(), Value::Null)));
    !map.keys().is_sorted()
}
