//! `OrtKeyValuePairs`, which also holds the entries of options.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::sync::OnceLock;

use super::calls::{New, Out};
use crate::array::Text;
use crate::failure::Result;

#[derive(Default)]
pub struct Pairs {
    entries: BTreeMap<CString, CString>,
    /// The keys, and the values, as C reads them.
    lists: OnceLock<(Vec<*const c_char>, Vec<*const c_char>)>,
}

impl Pairs {
    pub fn get(&self, key: &CStr) -> Option<&CStr> {
        self.entries.get(key).map(|value| &**value)
    }

    pub fn insert(&mut self, key: Text, value: Text) -> Result {
        self.entries.insert(key.c_str()?.into(), value.c_str()?.into());
        self.lists.take();
        Ok(())
    }
}

impl Clone for Pairs {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), lists: Default::default() }
    }
}

pub fn CreateKeyValuePairs(out: New<Pairs>) {
    _ = out.set(Box::default());
}

pub fn AddKeyValuePair(pairs: &mut Pairs, key: Text, value: Text) {
    _ = pairs.insert(key, value);
}

pub fn RemoveKeyValuePair(pairs: &mut Pairs, key: Text) {
    _ = key.c_str().map(|key| pairs.entries.remove(key));
    pairs.lists.take();
}

pub fn GetKeyValue(pairs: &Pairs, key: Text) -> *const c_char {
    key.c_str().ok().and_then(|key| pairs.get(key)).map_or(ptr::null(), CStr::as_ptr)
}

type List<'a> = Out<'a, *const *const c_char>;

pub fn GetKeyValuePairs(pairs: &Pairs, keys: List, values: List, count: Out<usize>) {
    let (own_keys, own_values) = pairs.lists.get_or_init(|| {
        pairs.entries.iter().map(|(key, value)| (key.as_ptr(), value.as_ptr())).unzip()
    });
    _ = [keys.set(own_keys.as_ptr()), values.set(own_values.as_ptr()), count.set(own_keys.len())];
}
