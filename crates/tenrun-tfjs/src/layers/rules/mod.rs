//! The rule for each layer class.

mod activation;
mod attention;
mod attention_axes;
mod convolution;
mod dense;
mod merge;
mod normalization;
mod operations;
mod pooling;
mod preprocessing;
mod recurrent;
mod reshaping;
mod wrappers;

use std::collections::HashSet;
use std::sync::LazyLock;

use tenrun_opset::{Rule, rule_in};

use self::Masks::{Dropped, Kept, KeptByKeras};
use super::layer::{Layer, Signal};
use crate::Importer;
use crate::network::*;
use crate::prelude::*;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Lower {
    /// A layer with one output.
    Simple(fn(&Layer) -> Result<Value>, Masks),
    /// A layer that gives its outputs with their masks.
    Full(fn(&Layer) -> Result<Vec<Signal>>),
}

/// What becomes of the input's mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Masks {
    Kept,
    /// TF.js drops it.
    KeptByKeras,
    Dropped,
}

type Rules = Vec<Rule<Lower>>;

fn simple(class: &str, masks: Masks, lower: fn(&Layer) -> Result<Value>) -> Rule<Lower> {
    rule_in(Importer::LAYERS, class, .., Lower::Simple(lower, masks))
}

fn full(class: &str, lower: fn(&Layer) -> Result<Vec<Signal>>) -> Rule<Lower> {
    rule_in(Importer::LAYERS, class, .., Lower::Full(lower))
}

pub(crate) fn rules() -> Rules {
    let families = [
        activation::rules(),
        attention::rules(),
        convolution::rules(),
        dense::rules(),
        merge::rules(),
        normalization::rules(),
        operations::rules(),
        pooling::rules(),
        preprocessing::rules(),
        recurrent::rules(),
        reshaping::rules(),
        wrappers::rules(),
    ];
    families.concat()
}

/// Whether `class` is known as a layer, and not also as an operation.
pub(super) fn is_only_a_layer(class: &str) -> bool {
    static NAMES: LazyLock<HashSet<String>> =
        LazyLock::new(|| rules().iter().map(|rule| rule.operator().into()).collect());
    NAMES.contains(class) && !NAMES.contains(&format!("ops.{class}"))
}

/// Adds the layer's bias, if it has one, and applies its activation.
fn bias_and_activation(layer: &Layer, x: Value) -> Result<Value> {
    activation::activate(layer, add_bias(layer, x)?)
}

fn add_bias(layer: &Layer, x: Value) -> Result<Value> {
    layer.weight_if("use_bias", "bias")?.map_or(Ok(x), |bias| layer.add(x, bias))
}

/// Does `work` on the input with its channels last, whatever the layer's `data_format`.
fn on_image(layer: &Layer, work: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    with_channels_last(layer, layer.x()?, layer.config.channels_first()?, work)
}

/// A mask with axes added at its end, so that it broadcasts with `x`.
fn align_mask(builder: &Builder, mask: Value, x: Value) -> Result<Value> {
    builder.unsqueeze(mask, &Vec::from_iter(builder.rank(mask)? as i64..builder.rank(x)? as i64))
}
