//! Activation functions, as layers and as options of other layers.

use super::*;
use crate::json::read;
use crate::layers::config::same_word;

pub(super) fn rules() -> Rules {
    vec![
        simple("Activation", Kept, |it| activate(it, it.x()?)),
        simple("ELU", KeptByKeras, elu),
        simple("LeakyReLU", KeptByKeras, leaky_relu),
        simple("PReLU", Kept, |it| it.binary(Binary::PRelu, it.x()?, it.weight("alpha")?)),
        simple("ReLU", Kept, relu),
        simple("Softmax", KeptByKeras, softmax),
        simple("ThresholdedReLU", KeptByKeras, thresholded_relu),
    ]
}

#[derive(Clone, Copy)]
pub(super) enum Activation {
    Unary(Unary),
    Composed(fn(&Builder, Value) -> Result<Value>),
}

pub(super) const KERAS_3_HARD_SIGMOID: Unary = Unary::HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 };

const ACTIVATIONS: &[(&str, Activation)] = &[
    ("elu", Activation::Unary(Unary::Elu { alpha: 1.0 })),
    ("exponential", Activation::Unary(Unary::Exp)),
    ("gelu", Activation::Unary(Unary::Gelu)),
    ("gelu_new", Activation::Unary(Unary::GeluTanh)),
    ("hard_sigmoid", Activation::Unary(Unary::HardSigmoid { alpha: 0.2, beta: 0.5 })),
    ("hard_silu", Activation::Unary(Unary::HardSwish)),
    ("hard_swish", Activation::Unary(Unary::HardSwish)),
    ("leaky_relu", Activation::Unary(Unary::LeakyRelu { alpha: 0.2 })),
    ("linear", Activation::Unary(Unary::Identity)),
    ("log_softmax", Activation::Composed(|it, x| it.apply(Softmax { axis: -1, log: true }, &[x]))),
    ("mish", Activation::Composed(mish)),
    ("relu", Activation::Unary(Unary::Relu)),
    ("relu6", Activation::Unary(RELU6)),
    ("selu", Activation::Composed(selu)),
    ("sigmoid", Activation::Unary(Unary::Sigmoid)),
    ("silu", Activation::Unary(Unary::Silu)),
    ("softmax", Activation::Composed(|it, x| it.apply(Softmax { axis: -1, log: false }, &[x]))),
    ("softplus", Activation::Unary(Unary::Softplus)),
    ("softsign", Activation::Composed(softsign)),
    ("swish", Activation::Unary(Unary::Silu)),
    ("tanh", Activation::Unary(Unary::Tanh)),
];

impl Activation {
    /// The function that an option names.
    fn of(layer: &Layer, key: &str, default: &str) -> Result<Self> {
        let name = match layer.config.get::<Option<&Json>>(key)? {
            None => default,
            Some(json) if json["class_name"] == "function" => read(&json["config"], key)?,
            Some(_) => layer.config.get(key)?,
        };
        if layer.is_keras_3() && same_word(name, "hard_sigmoid") {
            return Ok(Self::Unary(KERAS_3_HARD_SIGMOID));
        }
        let found = ACTIVATIONS.iter().find(|(known, _)| same_word(known, name));
        found.map(|&(_, activation)| activation).ok_or_else(|| {
            unsupported!("option {key:?} is {name:?}, an activation that tenrun does not have")
        })
    }

    fn apply(self, builder: &Builder, x: Value) -> Result<Value> {
        match self {
            Self::Unary(function) => builder.unary(function, x),
            Self::Composed(compose) => compose(builder, x),
        }
    }
}

/// An option that names a function or holds a layer.
pub(super) enum ActivationOption<'a> {
    Named(Activation),
    Layer(Box<Layer<'a>>),
}

impl<'a> ActivationOption<'a> {
    pub fn of(layer: &Layer<'a>, key: &str, default: &str) -> Result<Self> {
        Ok(match layer.config.inner(key) {
            Ok(inner) if inner.class != "function" => {
                Self::Layer(layer.inner(inner, Vec::new()).into())
            }
            _ => Self::Named(Activation::of(layer, key, default)?),
        })
    }

    pub fn apply(&self, builder: &Builder, x: Value) -> Result<Value> {
        let mut layer = match self {
            Self::Named(function) => return function.apply(builder, x),
            Self::Layer(layer) => layer.clone(),
        };
        layer.inputs = vec![x.into()];
        match layer.lower()?[..] {
            [only] => Ok(only.value),
            _ => Err(invalid!("an activation must have one output")),
        }
    }
}

/// Applies a layer's option `activation`.
pub(super) fn activate(layer: &Layer, x: Value) -> Result<Value> {
    ActivationOption::of(layer, "activation", "linear")?.apply(layer, x)
}

fn mish(builder: &Builder, x: Value) -> Result<Value> {
    builder.mul(x, builder.unary(Unary::Tanh, builder.unary(Unary::Softplus, x)?)?)
}

fn elu(layer: &Layer) -> Result<Value> {
    layer.unary(Unary::Elu { alpha: layer.config.get_or("alpha", 1.0)? }, layer.x()?)
}

fn leaky_relu(layer: &Layer) -> Result<Value> {
    let alpha = layer.config.get_or("negative_slope", layer.config.get_or("alpha", 0.3)?)?;
    layer.unary(Unary::LeakyRelu { alpha }, layer.x()?)
}

fn relu(layer: &Layer) -> Result<Value> {
    // Keras 2.2 wrote these options as NumPy scalars.
    let number = |key: &str, default: f32| match layer.config.get::<Option<&Json>>(key)? {
        Some(json) if json.is_object() => read(&json["value"], key),
        _ => layer.config.get_or(key, default),
    };
    general_relu(layer, layer.x()?, number)
}

/// Keras's `relu`, whose options `number` gives by their names and defaults.
pub(super) fn general_relu(
    layer: &Layer,
    x: Value,
    number: impl Fn(&str, f32) -> Result<f32>,
) -> Result<Value> {
    let (slope, threshold) = (number("negative_slope", 0.0)?, number("threshold", 0.0)?);
    let max = number("max_value", f32::INFINITY)?;
    if slope == 0.0 && threshold == 0.0 {
        let is_capped = max < f32::INFINITY;
        return layer
            .unary(if is_capped { Unary::Clamp { min: 0.0, max } } else { Unary::Relu }, x);
    }
    let below = layer.mul(layer.sub(x, threshold)?, slope)?;
    layer.select(layer.binary(Compare::Greater, x, threshold)?, layer.min(x, max)?, below)
}

fn thresholded_relu(layer: &Layer) -> Result<Value> {
    let (x, theta) = (layer.x()?, layer.config.get_or("theta", 1.0)?);
    layer.select(layer.binary(Compare::Greater, x, theta)?, x, 0)
}

fn softmax(layer: &Layer) -> Result<Value> {
    let (x, mask) = (layer.x()?, layer.input()?.mask);
    let x = mask.map_or(Ok(x), |mask| layer.select(mask, x, -1e9))?;
    let y = match layer.config.get_or("axis", vec![-1])?[..] {
        [axis] => layer.apply(Softmax { axis, log: false }, &[x])?,
        ref axes => {
            let shifted = layer.sub(x, layer.reduce(Reduction::Max, x, axes, true)?)?;
            let powers = layer.unary(Unary::Exp, shifted)?;
            layer.div(powers, layer.reduce(Reduction::Sum, powers, axes, true)?)?
        }
    };
    mask.filter(|_| layer.is_keras_3()).map_or(Ok(y), |mask| layer.select(mask, y, 0))
}
