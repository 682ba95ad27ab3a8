//! A JSON file of settings.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tenrun_graph::{Result, invalid};
use tenrun_tensor::json;

/// Only the settings that are asked for are parsed, since others may hold Python's `Infinity`.
#[derive(Default)]
pub struct Config {
    name: String,
    members: HashMap<String, String>,
}

/// A setting that may be written as a value or as a list.
#[derive(Deserialize)]
#[serde(untagged)]
enum Several<T> {
    One(T),
    List(Vec<T>),
}

impl Config {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut members = HashMap::new();
        json::members(text, |key, value| _ = members.insert(key.into(), value.into()))
            .map_err(|cause| invalid!("cannot read {name}: {cause}"))?;
        Ok(Self { name: name.into(), members })
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// `None` if it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(text) = self.members.get(key) else { return Ok(None) };
        serde_json::from_str(text)
            .map_err(|_| invalid!("{} has an invalid {key}: {text:.60}", self.name))
    }

    /// The first of `keys` that is set.
    pub fn first<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<Option<T>> {
        keys.iter().find_map(|key| self.get(key).transpose()).transpose()
    }

    pub fn list<T: DeserializeOwned>(&self, key: &str) -> Result<Vec<T>> {
        Ok(match self.get(key)? {
            None => Vec::new(),
            Some(Several::One(value)) => vec![value],
            Some(Several::List(values)) => values,
        })
    }

    /// A number of tokens. Transformers writes -1 or 10³⁰ where there is no bound.
    pub fn length(&self, keys: &[&str]) -> Result<Option<usize>> {
        Ok(self.first::<f64>(keys)?.filter(|it| (1.0..1e9).contains(it)).map(|it| it as usize))
    }

    /// The object called `key`, which is empty if there is none.
    pub fn section(&self, key: &str) -> Result<Self> {
        let text = self.members.get(key).filter(|text| text.starts_with('{'));
        text.map_or(Ok(Self::default()), |text| Self::parse(&self.name, text))
    }

    /// These settings, with those of `other` that they lack.
    pub fn or(mut self, other: Self) -> Self {
        let lacking = other.members.into_iter().filter(|(key, _)| !self.members.contains_key(key));
        let lacking = Vec::from_iter(lacking);
        self.members.extend(lacking);
        if self.name.is_empty() { Self { name: other.name, ..self } } else { self }
    }
}
