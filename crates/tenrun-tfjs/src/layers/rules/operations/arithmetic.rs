//! Functions of each element, and products.

use tenrun_graph::Operator;

use super::*;
use crate::layers::rules::activation::{KERAS_3_HARD_SIGMOID, general_relu};

pub(super) fn rules() -> Rules {
    [of_one_tensor(), activations(), of_several_tensors()].concat()
}

fn of_one_tensor() -> Rules {
    [
        one("ops.Absolute tf.math.abs", |it| exact(it, Unary::Abs)),
        one("ops.Negative tf.math.negative", |it| exact(it, Unary::Neg)),
        one("ops.Sign tf.math.sign", |it| exact(it, Unary::Sign)),
        one("ops.Square tf.math.square", |it| exact(it, Unary::Square)),
        one("ops.Arccos tf.math.acos", |it| real(it, Unary::Acos)),
        one("ops.Arcsin tf.math.asin", |it| real(it, Unary::Asin)),
        one("ops.Arctan tf.math.atan", |it| real(it, Unary::Atan)),
        one("ops.Ceil tf.math.ceil", |it| real(it, Unary::Ceil)),
        one("ops.Cos tf.math.cos", |it| real(it, Unary::Cos)),
        one("ops.Cosh tf.math.cosh", |it| real(it, Unary::Cosh)),
        one("ops.Erf tf.math.erf", |it| real(it, Unary::Erf)),
        one("ops.Exp tf.math.exp", |it| real(it, Unary::Exp)),
        one("ops.Expm1 tf.math.expm1", |it| real(it, Unary::Expm1)),
        one("ops.Floor tf.math.floor", |it| real(it, Unary::Floor)),
        one("ops.Log tf.math.log", |it| real(it, Unary::Log)),
        one("ops.Log1p tf.math.log1p", |it| real(it, Unary::Log1p)),
        one("ops.Reciprocal tf.math.reciprocal", |it| real(it, Unary::Reciprocal)),
        one("ops.Rsqrt tf.math.rsqrt", |it| real(it, Unary::Rsqrt)),
        one("ops.Sin tf.math.sin", |it| real(it, Unary::Sin)),
        one("ops.Sinh tf.math.sinh", |it| real(it, Unary::Sinh)),
        one("ops.Sqrt tf.math.sqrt", |it| real(it, Unary::Sqrt)),
        one("ops.Tan tf.math.tan", |it| real(it, Unary::Tan)),
        one("ops.Round tf.math.round", round),
        one("ops.Isnan tf.math.is_nan", |it| it.apply(Classify::IsNan, &[first_as_float(it)?])),
        one("ops.LogicalNot tf.math.logical_not", |it| {
            it.unary(Unary::Not, it.cast(first(it)?, DType::Bool)?)
        }),
        one("ops.Cast ops.ConvertToTensor tf.cast tf.convert_to_tensor", |it| {
            let x = first(it)?;
            in_named_type(it, x, it.dtype(x))
        }),
        one("ops.StopGradient tf.identity tf.stop_gradient", |it| it.operand(0, &["variable"])),
    ]
    .concat()
}

fn activations() -> Rules {
    [
        one("ops.Elu tf.nn.elu", |it| {
            real(it, Unary::Elu { alpha: it.option(&["alpha"])?.unwrap_or(1.0) })
        }),
        one("ops.Gelu tf.nn.gelu", |it| {
            let is_approximate = it.option(&["approximate"])?.unwrap_or(it.is_keras_3());
            real(it, if is_approximate { Unary::GeluTanh } else { Unary::Gelu })
        }),
        one("ops.HardSigmoid", |it| real(it, KERAS_3_HARD_SIGMOID)),
        one("ops.HardSilu", |it| real(it, Unary::HardSwish)),
        one("ops.LeakyRelu tf.nn.leaky_relu", |it| {
            let alpha = it.option(&["negative_slope", "alpha"])?.unwrap_or(0.2);
            real(it, Unary::LeakyRelu { alpha })
        }),
        one("ops.LogSoftmax tf.nn.log_softmax", |it| softmax(it, true)),
        one("ops.ReLU", |it| {
            general_relu(it, first_as_float(it)?, |key, default| {
                Ok(it.option(&[key])?.unwrap_or(default))
            })
        }),
        one("ops.Relu tf.nn.relu", |it| exact(it, Unary::Relu)),
        one("ops.Relu6 tf.nn.relu6", |it| exact(it, RELU6)),
        one("ops.Selu tf.nn.selu", |it| selu(it, first_as_float(it)?)),
        one("ops.Sigmoid tf.math.sigmoid", |it| real(it, Unary::Sigmoid)),
        one("ops.Silu tf.nn.silu", |it| real(it, Unary::Silu)),
        one("ops.Softmax tf.nn.softmax", |it| softmax(it, false)),
        one("ops.Softplus tf.math.softplus", |it| real(it, Unary::Softplus)),
        one("ops.Softsign tf.nn.softsign", |it| softsign(it, first_as_float(it)?)),
        one("ops.Tanh tf.math.tanh", |it| real(it, Unary::Tanh)),
    ]
    .concat()
}

fn of_several_tensors() -> Rules {
    [
        one("ops.Add tf.__operators__.add tf.math.add", |it| binary(it, Binary::Add)),
        one("ops.FloorDivide tf.compat.v1.floor_div", |it| binary(it, Binary::FloorDiv)),
        one("ops.Maximum tf.math.maximum", |it| binary(it, Binary::Max)),
        one("ops.Minimum tf.math.minimum", |it| binary(it, Binary::Min)),
        one("ops.Mod tf.math.floormod", |it| binary(it, Binary::Mod)),
        one("ops.Multiply tf.math.multiply", |it| binary(it, Binary::Mul)),
        one("ops.Power tf.math.pow", |it| binary(it, Binary::Pow)),
        one("ops.Subtract tf.math.subtract", |it| binary(it, Binary::Sub)),
        one("tf.math.squared_difference", |it| binary(it, Binary::SquaredDifference)),
        one("ops.Equal tf.math.equal", |it| binary(it, Compare::Equal)),
        one("ops.Greater tf.math.greater", |it| binary(it, Compare::Greater)),
        one("ops.GreaterEqual tf.math.greater_equal", |it| binary(it, Compare::GreaterOrEqual)),
        one("ops.Less tf.math.less", |it| binary(it, Compare::Less)),
        one("ops.LessEqual tf.math.less_equal", |it| binary(it, Compare::LessOrEqual)),
        one("ops.NotEqual tf.math.not_equal", |it| binary(it, Compare::NotEqual)),
        one("ops.LogicalAnd tf.math.logical_and", |it| {
            it.apply(Binary::And, &pair_of(it, DType::Bool)?)
        }),
        one("ops.LogicalOr tf.math.logical_or", |it| {
            it.apply(Binary::Or, &pair_of(it, DType::Bool)?)
        }),
        one("ops.Divide ops.TrueDivide tf.math.truediv", |it| {
            it.apply(Binary::Div, &pair_of(it, DType::F32)?)
        }),
        one("ops.DivideNoNan tf.math.divide_no_nan", |it| {
            let [x, y] = pair_of(it, DType::F32)?;
            it.select(it.binary(Compare::NotEqual, y, 0)?, it.div(x, y)?, 0)
        }),
        one("tf.nn.bias_add", bias_add),
        one("ops.Clip tf.clip_by_value", clip),
        one("ops.Where tf.where", select),
        one("ops.Dot", dot),
        one("ops.Einsum", einstein_sum),
        one("ops.Matmul tf.linalg.matmul", matrix_product),
    ]
    .concat()
}

/// A function that keeps integers.
fn exact(layer: &Layer, function: Unary) -> Result<Value> {
    layer.unary(function, first(layer)?)
}

fn real(layer: &Layer, function: Unary) -> Result<Value> {
    layer.unary(function, first_as_float(layer)?)
}

fn round(layer: &Layer) -> Result<Value> {
    if layer.option(&["decimals"])?.unwrap_or(0i64) != 0 {
        return Err(unsupported!("the argument \"decimals\" must be 0"));
    }
    let x = first(layer)?;
    if layer.dtype(x).is_integer() { Ok(x) } else { layer.unary(Unary::Round, x) }
}

fn softmax(layer: &Layer, log: bool) -> Result<Value> {
    layer.apply(Softmax { axis: axis_or(layer, -1)?, log }, &[first_as_float(layer)?])
}

fn pair(layer: &Layer) -> Result<[Value; 2]> {
    let both = promoted(layer, &[first(layer)?, layer.operand(1, &["x2", "y", "b", "bias"])?])?;
    Ok([both[0], both[1]])
}

fn pair_of(layer: &Layer, dtype: DType) -> Result<[Value; 2]> {
    let [x, y] = pair(layer)?;
    Ok([layer.cast(x, dtype)?, layer.cast(y, dtype)?])
}

fn binary(layer: &Layer, operator: impl Operator) -> Result<Value> {
    layer.apply(operator, &pair(layer)?)
}

fn bias_add(layer: &Layer) -> Result<Value> {
    let [x, bias] = pair(layer)?;
    let channels_first =
        layer.option(&["data_format"])?.is_some_and(|it: &str| it.starts_with("NC"));
    with_channels_last(layer, x, channels_first, |x| layer.add(x, bias))
}

fn clip(layer: &Layer) -> Result<Value> {
    let bounds =
        [(["x_max", "clip_value_max"], Binary::Min), (["x_min", "clip_value_min"], Binary::Max)];
    bounds.into_iter().try_fold(first(layer)?, |x, (names, function)| {
        let Some(bound) = layer.keyword_tensor(&names)? else { return Ok(x) };
        layer.apply(function, &promoted(layer, &[x, bound])?)
    })
}

fn select(layer: &Layer) -> Result<Value> {
    let condition = layer.cast(layer.operand(0, &["condition"])?, DType::Bool)?;
    let choices = [layer.operand(1, &["x1", "x"])?, layer.operand(2, &["x2", "y"])?];
    let choices = promoted(layer, &choices)?;
    layer.select(condition, choices[0], choices[1])
}

/// NumPy's `dot`, where it is a matrix product.
fn dot(layer: &Layer) -> Result<Value> {
    let [a, b] = pair(layer)?;
    match (layer.rank(a)?, layer.rank(b)?) {
        (0, _) | (_, 0) => layer.mul(a, b),
        (1, _) | (_, 1 | 2) => layer.matmul(a, b),
        _ => Err(unsupported!("the second operand must have at most two axes")),
    }
}

fn einstein_sum(layer: &Layer) -> Result<Value> {
    let operands = (0..layer.positional_count()).map(|at| layer.operand(at, &["operands"]));
    let operands = promoted(layer, &operands.collect::<Result<Vec<_>>>()?)?;
    einsum(layer, layer.required(&["subscripts"])?, &operands)
}

fn matrix_product(layer: &Layer) -> Result<Value> {
    let [mut a, b] = pair(layer)?;
    if layer.option(&["transpose_a"])? == Some(true) {
        a = shapes::swap_axes(layer, a, [-2, -1])?;
    }
    let transpose_b = layer.option(&["transpose_b"])?.unwrap_or(false);
    layer.apply(MatMul { transpose_b, ..MatMul::default() }, &[a, b])
}
