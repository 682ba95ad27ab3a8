//! One use of a layer in a functional model, and where its inputs come from.

use std::collections::{BTreeMap, HashMap};

use super::arguments::Arguments;
use super::config::Config;
use super::layer::Signal;
use super::literal::items;
use crate::json::{FromJson, excerpt, read};
use crate::prelude::*;

/// One use of a layer.
pub(super) struct Call<'a> {
    pub layer: Config<'a>,
    pub number: usize,
    pub inputs: Vec<Source<'a>>,
    /// The masks that are passed by hand, beside the first inputs.
    pub masks: Vec<Option<Source<'a>>>,
    pub arguments: Arguments<'a>,
}

/// One output of one call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Source<'a> {
    pub layer: &'a str,
    pub call: usize,
    pub output: usize,
}

/// The outputs of each call, by layer name and call number.
pub(super) type Results<'a> = HashMap<(&'a str, usize), Vec<Signal>>;

impl<'a> Call<'a> {
    pub fn parse(layer: Config<'a>, number: usize, json: &'a Json) -> Result<Self> {
        if layer.takes_arguments() {
            let arguments = Arguments::parse(layer, json);
            let (inputs, masks) = (arguments.sources(), Vec::new());
            return Ok(Self { layer, number, inputs, masks, arguments });
        }
        // Keras 3 has `{args, kwargs}`; earlier versions append the keywords to each input.
        let (mut inputs, keywords) = match json.get("args") {
            Some(arguments) => (sources(arguments)?, &json["kwargs"]),
            None if json[0].is_string() => (sources(json)?, &json[3]),
            None => (sources(json)?, &json[0][3]),
        };
        let mut masks = Vec::new();
        for (keyword, value) in keywords.as_object().into_iter().flatten() {
            match keyword.as_str() {
                _ if value.is_null() => {}
                // Dropout passes its input through, as it does for TF.js.
                "training" => {}
                "initial_state" | "initialState" | "states" if inputs.len() > 1 => {}
                "initial_state" | "initialState" | "states" => inputs.extend(sources(value)?),
                "mask" => {
                    let each = items(value).unwrap_or(vec![value]).into_iter();
                    masks =
                        each.map(|it| Ok(sources(it)?.first().copied())).collect::<Result<_>>()?;
                }
                _ => return Err(unsupported!("the call argument {keyword:?} is not supported")),
            }
        }
        Ok(Self { layer, number, inputs, masks, arguments: Arguments::default() })
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source<'a>> {
        self.inputs.iter().chain(self.masks.iter().flatten())
    }
}

impl<'a> Source<'a> {
    /// The output that `json` refers to, if it is such a reference.
    pub fn parse(json: &'a Json) -> Option<Self> {
        let is_marked = json["class_name"] == "__keras_tensor__";
        let triple = if is_marked { &json["config"]["keras_history"] } else { json };
        let (call, output) = (usize::from_json(&triple[1])?, usize::from_json(&triple[2])?);
        Some(Self { layer: triple[0].as_str()?, call, output })
    }

    pub fn find(&self, results: &Results) -> Result<Signal> {
        let Self { layer, call, output } = *self;
        let outputs = results.get(&(layer, call)).ok_or_else(|| {
            invalid!(
                "call {call} of layer {layer:?} is missing, or does not follow from the inputs"
            )
        })?;
        outputs
            .get(output)
            .copied()
            .ok_or_else(|| invalid!("layer {layer:?} has no output {output}"))
    }
}

/// The `[layer, call, output]` triples in any nesting of lists and dictionaries.
pub(super) fn sources(json: &Json) -> Result<Vec<Source<'_>>> {
    let nested: Vec<&Json> = match json {
        _ if json["class_name"] == "__keras_tensor__" => vec![&json["config"]["keras_history"]],
        _ if json["class_name"] == "__tuple__" => Vec::from_json(json).unwrap_or_default(),
        Json::Array(entries) => match entries.first().and_then(Json::as_str) {
            Some(layer) => {
                let (call, output) =
                    (read(&json[1], "a call index")?, read(&json[2], "an output index")?);
                return Ok(vec![Source { layer, call, output }]);
            }
            None => entries.iter().collect(),
        },
        // Keras numbers the tensors of a dictionary in the order of its sorted keys.
        Json::Object(entries) => BTreeMap::from_iter(entries).into_values().collect(),
        Json::Null => Vec::new(),
        _ => {
            return Err(unsupported!("a layer's input must be a tensor, but is {}", excerpt(json)));
        }
    };
    Ok(nested.into_iter().map(sources).collect::<Result<Vec<_>>>()?.concat())
}
