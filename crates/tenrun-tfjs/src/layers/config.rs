//! One layer's entry in a Keras configuration, in any dialect.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::rules::is_only_a_layer;
use crate::json::{FromJson, elements, read};
use crate::prelude::*;

#[derive(Clone, Copy)]
pub(super) struct Config<'a> {
    pub class: &'a str,
    pub name: &'a str,
    /// The whole entry, which also says how the layer is connected.
    pub entry: &'a Json,
    options: &'a Json,
}

impl<'a> Config<'a> {
    pub fn parse(entry: &'a Json) -> Result<Self> {
        let options = &entry["config"];
        let name = entry["name"].as_str().or(options["name"].as_str()).unwrap_or_default();
        Ok(Self {
            class: read(field(entry, "class_name"), "a layer's class_name")?,
            name,
            entry,
            options,
        })
    }

    /// Whether this is one of Keras 3's operations, which it lists among the layers.
    ///
    /// Eleven have a layer's class name, and the HDF5 format leaves out their module. But those
    /// layers say whether they are trainable, and no operation does.
    pub fn is_operation(&self) -> bool {
        let is_called_in_keras_3 = self.entry["inbound_nodes"][0].get("args").is_some();
        is_called_in_keras_3 && !self.has("trainable") && !is_only_a_layer(self.class)
    }

    /// The TensorFlow function, if this is the layer in which Keras 2 wraps one.
    fn wrapped_function(&self) -> Option<&'a str> {
        let wraps = matches!(self.class, "TFOpLambda" | "SlicingOpLambda");
        self.options["function"].as_str().filter(|_| wraps)
    }

    /// Such as `Dense`, `ops.Add` or `tf.math.add`.
    pub fn rule_name(&self) -> Cow<'a, str> {
        match self.wrapped_function() {
            Some(function) => format!("tf.{function}").into(),
            None if self.is_operation() => format!("ops.{}", self.class).into(),
            None => self.class.into(),
        }
    }

    /// Whether its calls have constants, or tensors by name.
    pub fn takes_arguments(&self) -> bool {
        let attention =
            ["AdditiveAttention", "Attention", "GroupedQueryAttention", "MultiHeadAttention"];
        self.is_operation() || self.wrapped_function().is_some() || attention.contains(&self.class)
    }

    /// An option; ask for an `Option` where it may be null or absent.
    pub fn get<T: FromJson<'a>>(&self, key: &str) -> Result<T> {
        read(field(self.options, key), format_args!("option {key:?}"))
    }

    pub fn get_or<T: FromJson<'a>>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.get::<Option<T>>(key)?.unwrap_or(default))
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        self.get_or(key, false)
    }

    /// Whether an option is there, and not null.
    pub fn has(&self, key: &str) -> bool {
        !field(self.options, key).is_null()
    }

    /// Whether an option is there, and null.
    pub fn is_null(&self, key: &str) -> bool {
        self.options.get(key).is_some_and(Json::is_null)
    }

    /// What an option's word stands for. The first choice is the default.
    pub fn choice<T: Clone>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.get_or(key, choices[0].0)?;
        let chosen = choices.iter().find(|(name, _)| same_word(name, word));
        chosen.map(|(_, meaning)| meaning.clone()).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            unsupported!("option {key:?} is {word:?}, but tenrun has only: {}", names.join(", "))
        })
    }

    /// Refuses an option that is switched on.
    pub fn refuse(&self, key: &str) -> Result<()> {
        match field(self.options, key) {
            Json::Null | Json::Bool(false) => Ok(()),
            _ => Err(unsupported!("option {key:?} is not supported")),
        }
    }

    /// A size for each of `rank` axes, which may be given once for all.
    pub fn sizes(&self, key: &str, rank: usize, default: &[usize]) -> Result<Vec<usize>> {
        let sizes: Vec<usize> = self.get_or(key, default.to_vec())?;
        let sizes = if sizes.len() == 1 { sizes.repeat(rank) } else { sizes };
        let fits = sizes.len() == rank && !sizes.contains(&0);
        ensure!(fits, "option {key:?} must hold {rank} sizes above 0, but is {sizes:?}");
        Ok(sizes)
    }

    pub fn channels_first(&self) -> Result<bool> {
        self.choice("data_format", &[("channels_last", false), ("channels_first", true)])
    }

    /// The layer that an option holds.
    pub fn inner(&self, key: &str) -> Result<Self> {
        Self::parse(self.get(key)?)
    }

    /// The layers that an option lists. Early versions wrote a `Sequential` as the bare list.
    pub fn listed(&self, key: &str) -> Result<Vec<Self>> {
        let list = if self.options.is_array() { self.options } else { self.get(key)? };
        elements(list).iter().map(Self::parse).collect()
    }

    /// Visits this layer and all inside it. The JSON parser has limited the depth.
    pub fn visit(&self, visitor: &mut dyn FnMut(Config<'a>)) {
        visitor(*self);
        let held = ["layers", "cells", "layer", "backward_layer", "cell"];
        let held = held.iter().filter_map(|key| self.get::<Vec<&Json>>(key).ok()).flatten();
        for inner in held.chain(elements(self.options)).filter_map(|it| Self::parse(it).ok()) {
            inner.visit(visitor);
        }
    }

    /// The input that an `InputLayer`, or the first layer of a `Sequential`, declares.
    pub fn declared_input(&self) -> Result<Option<Fact>> {
        type Sizes = Option<Vec<Option<usize>>>;
        let with_batch = self.get::<Sizes>("batch_input_shape")?.or(self.get("batch_shape")?);
        let without = self.get::<Sizes>("input_shape")?.map(|it| [vec![None], it].concat());
        let Some(sizes) = with_batch.or(without) else { return Ok(None) };
        // Keras 3 writes a policy object in place of the name.
        let policy = field(self.options, "dtype");
        let dtype = match policy.as_str().or(policy["config"]["name"].as_str()).unwrap_or("float32")
        {
            "bool" => DType::Bool,
            "string" => DType::String,
            name if name.contains("float") => DType::F32,
            name if name.contains("int") => DType::I32,
            name => return Err(unsupported!("an input of type {name:?} is not supported")),
        };
        Ok(Some(Fact::new(dtype, sizes)))
    }

    /// The options that a tensor can hold, for a user's rule.
    pub fn as_attributes(&self) -> BTreeMap<String, Tensor> {
        let options = self.options.as_object().into_iter().flatten();
        options.filter_map(|(key, json)| Some((key.clone(), to_tensor(json)?))).collect()
    }
}

/// A field under its Keras name, or under the camel-case one that TF.js takes too.
pub(super) fn field<'a>(object: &'a Json, key: &str) -> &'a Json {
    let similar = || object.as_object()?.iter().find(|(name, _)| same_word(name, key));
    object.get(key).or_else(|| Some(similar()?.1)).unwrap_or(&Json::Null)
}

/// Whether two words differ at most as `hard_sigmoid` and `hardSigmoid` do.
pub(super) fn same_word(first: &str, second: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|&it| it != b'_').map(|it| it.to_ascii_lowercase())
    }
    letters(first).eq(letters(second))
}

fn to_tensor(json: &Json) -> Option<Tensor> {
    let list = |json| {
        let texts = Vec::<&str>::from_json(json).filter(|it| !it.is_empty());
        (texts.map(Tensor::from_strings))
            .or_else(|| Vec::<i64>::from_json(json).map(Tensor::from))
            .or_else(|| Vec::<f32>::from_json(json).map(Tensor::from))
            .or_else(|| Vec::<bool>::from_json(json).map(Tensor::from))
    };
    if json.is_array() || json.is_object() { list(json) } else { list(json)?.into_shape([]).ok() }
}
