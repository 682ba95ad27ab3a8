//! Writes a formula in WGSL. Each operator has a fixed pattern, whose `$0` to `$2` are its operands
//! and whose `$p` is its two parameters. `math.wgsl` has the functions.

use std::any::Any;
use std::fmt::Write;
use std::sync::Arc;

use tenrun_graph::{Fact, Facts, Operator, invalid};
use tenrun_ops::{Adapt, Binary, Cast, Classify, Compare, Dequantize, Quantize, Select, Unary};
use tenrun_tensor::DType;

use super::{Formula, only};

/// With the output and the faults, this makes the eight buffers that every adapter takes.
const MOST_BUFFERS: usize = 6;
const MOST_TERMS: usize = 32;
/// A table has a row for the parameters of so many terms.
const MOST_PARAMETERS: usize = 8;

/// The function `formula(at, positions)`, which reads each input that is not single at its position.
#[derive(Clone)]
pub struct Code {
    pub text: Arc<str>,
    /// The rows of `p.parameters`.
    pub parameters: Vec<[f32; 2]>,
    /// The inputs that have a position, in order.
    pub positioned: Vec<usize>,
    pub can_fail: bool,
}

impl Code {
    pub const INPUTS: [&str; 12] =
        ["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11"];
}

/// The type that shaders compute with for elements of `dtype`.
pub fn number_type(dtype: DType) -> Option<&'static str> {
    use DType::*;
    match dtype {
        F32 | F16 | BF16 => Some("f32"),
        Bool | I8 | U8 | I16 | U16 | I32 => Some("i32"),
        I64 => Some("Long"),
        _ => None,
    }
}

impl Formula {
    /// `None` if an operator has no pattern for its types, or the formula is too long.
    pub fn compile(&self, inputs: &[Fact]) -> Option<Code> {
        let is_single = |fact: &Fact| fact.element_count() == 1.into();
        let positioned = Vec::from_iter((0..inputs.len()).filter(|&at| !is_single(&inputs[at])));
        // A single element may be in a buffer too, unless it is a constant.
        if inputs.len() > Code::INPUTS.len()
            || positioned.len() > MOST_BUFFERS
            || self.terms.len() > MOST_TERMS
        {
            return None;
        }
        let (mut body, mut parameters, mut operands) = (String::new(), Vec::new(), Vec::new());
        for (at, fact) in inputs.iter().enumerate() {
            number_type(fact.dtype)?;
            let position = positioned.iter().position(|&it| it == at);
            let position = position.map_or("0u".into(), |it| format!("positions[{it}]"));
            _ = writeln!(body, "    let v{at} = x{at}({position});");
            operands.push((at, fact.clone()));
        }
        let mut count = inputs.len();
        let result = self.fold(&operands, |operator, operands| {
            let facts = Vec::from_iter(operands.iter().map(|(_, fact)| fact.clone()));
            let (pattern, numbers) =
                pattern(operator, &facts).ok_or_else(|| invalid!("no pattern"))?;
            let fact = only(operator.infer(&Facts::new(&facts, &[]))?)?;
            let mut value = pattern.replace(
                "$p",
                &format!("bitcast<vec2<f32>>(p.parameters[{}].xy)", parameters.len()),
            );
            parameters.extend(pattern.contains("$p").then_some(numbers));
            for (at, (name, _)) in operands.iter().enumerate() {
                value = value.replace(&format!("${at}"), &format!("v{name}"));
            }
            // Each result is rounded or wrapped to its type, as it would be in memory.
            _ = writeln!(body, "    let v{count} = from_{0}(to_{0}({value}));", fact.dtype);
            count += 1;
            Ok((count - 1, fact))
        });
        let (name, Fact { dtype, .. }) =
            result.ok().filter(|_| parameters.len() <= MOST_PARAMETERS)?;
        let text = format!(
            "fn formula(at: u32, positions: array<u32, 6>) -> Bits {{\n{body}    return to_{dtype}(v{name});\n}}\n"
        );
        Some(Code {
            can_fail: text.contains("checked_divisor"),
            text: text.into(),
            parameters,
            positioned,
        })
    }
}

/// The function `activate(x)`, and the numbers that it wants in `p.alpha` and `p.beta`.
pub fn activation(function: Unary) -> Option<(Arc<str>, [f32; 2])> {
    let (pattern, numbers) = float_unary(function)?;
    let value = pattern.replace("$p", "vec2(p.alpha, p.beta)").replace("$0", "x");
    Some((format!("fn activate(x: f32) -> f32 {{ return {value}; }}\n").into(), numbers))
}

type Pattern = (&'static str, [f32; 2]);

fn pattern(operator: &dyn Operator, inputs: &[Fact]) -> Option<Pattern> {
    let (any, last): (&dyn Any, _) = (operator, inputs.last()?.dtype);
    let (first, kind) = (inputs[0].dtype, number_type(inputs[0].dtype)?);
    let has_one_scale = || {
        inputs[1..]
            .iter()
            .all(|it| it.element_count() == 1.into() && it.rank() <= inputs[0].rank().or(Some(0)))
    };
    let plain = |pattern: &'static str| Some((pattern, [0.0; 2]));
    if let Some(&function) = any.downcast_ref() {
        return if kind == "f32" {
            float_unary(function)
        } else {
            plain(integer_unary(function, first)?)
        };
    }
    if let Some(&function) = any.downcast_ref() {
        return plain(binary(function, kind)?);
    }
    if let Some(&comparison) = any.downcast_ref() {
        return plain(compare(comparison, kind));
    }
    if let Some(to) =
        any.downcast_ref().map(|&Cast(to)| to).or(any.downcast_ref().map(|&Adapt(to)| to))
    {
        return cast(kind, to);
    }
    if let Some(class) = any.downcast_ref::<Classify>().filter(|_| kind == "f32") {
        return plain(match class {
            Classify::IsNan => "i32(is_nan($0))",
            Classify::IsInfinite => "i32(!is_nan($0) && !is_finite($0))",
            Classify::IsFinite => "i32(is_finite($0))",
        });
    }
    if any.is::<Select>() {
        return plain("select($2, $1, $0 != 0)");
    }
    let are_levels = |dtype: DType| dtype.is_integer() && number_type(dtype) == Some("i32");
    if any.is::<Quantize>()
        && kind == "f32"
        && are_levels(last)
        && last != DType::I32
        && has_one_scale()
    {
        return Some(("quantize($0, $1, $2, $p)", range(last)?));
    }
    let is_dequantize =
        any.is::<Dequantize>() && are_levels(first) && are_levels(last) && has_one_scale();
    plain("(f32($0) - f32($2)) * $1").filter(|_| is_dequantize)
}

fn range(dtype: DType) -> Option<[f32; 2]> {
    dtype.integer_range().map(|(least, most)| [least as f32, most as f32])
}

fn float_unary(function: Unary) -> Option<Pattern> {
    use Unary::*;
    let pattern = match function {
        Clamp { min, max } => return Some(("lesser(greater($0, $p.x), $p.y)", [min, max])),
        LeakyRelu { alpha } => return Some(("select($0, $0 * $p.x, $0 < 0.0)", [alpha, 0.0])),
        Elu { alpha } => {
            return Some(("select($0, exp_minus_one($0) * $p.x, $0 < 0.0)", [alpha, 0.0]));
        }
        HardSigmoid { alpha, beta } => return Some(("unit($0 * $p.x + $p.y)", [alpha, beta])),
        Identity => "$0",
        Abs => "abs($0)",
        Neg => "-$0",
        Sign => "select(sign($0), $0, is_nan($0))",
        Square => "$0 * $0",
        Sqrt => "square_root($0)",
        Rsqrt => "1.0 / square_root($0)",
        Reciprocal => "1.0 / $0",
        Exp => "exponential($0)",
        Expm1 => "exp_minus_one($0)",
        Log => "logarithm($0)",
        Log1p => "log_one_plus($0)",
        Erf => "erf($0)",
        Floor => "floor($0)",
        Ceil => "ceil($0)",
        Round => "round($0)",
        Sin => "sine($0, 0u)",
        Cos => "sine($0, 1u)",
        Tanh => "hyperbolic_tangent($0)",
        Relu => "greater($0, 0.0)",
        Sigmoid => "sigmoid($0)",
        HardSwish => "greater($0, -3.0) * unit($0 / 6.0 + 0.5)",
        Silu => "gated($0, $0)",
        Softplus => "greater($0, 0.0) + log_one_plus(exponential(-abs($0)))",
        Gelu => "gelu($0)",
        GeluTanh => "gated($0, 1.5957691 * $0 * (1.0 + 0.044715 * $0 * $0))",
        Tan | Asin | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh | Not => return None,
    };
    Some((pattern, [0.0; 2]))
}

fn integer_unary(function: Unary, dtype: DType) -> Option<&'static str> {
    Some(match (function, dtype) {
        (Unary::Identity, _) => "$0",
        (Unary::Not, _) => "~$0",
        (Unary::Neg, DType::I64) => "long_difference(Long(), $0)",
        (_, DType::I64) => return None,
        (Unary::Neg, _) => "-$0",
        (Unary::Abs, _) => "abs($0)",
        (Unary::Square, _) => "$0 * $0",
        (Unary::Relu, _) => "max($0, 0)",
        _ => return None,
    })
}

fn binary(function: Binary, kind: &str) -> Option<&'static str> {
    use Binary::*;
    Some(match (function, kind) {
        (And, _) => "$0 & $1",
        (Or, _) => "$0 | $1",
        (Xor, _) => "$0 ^ $1",
        (Add, "Long") => "long_sum($0, $1)",
        (Sub, "Long") => "long_difference($0, $1)",
        (Mul, "Long") => "long_product($0, $1)",
        (Min, "Long") => "select($0, $1, long_order($0, $1) > 0)",
        (Max, "Long") => "select($0, $1, long_order($0, $1) < 0)",
        (_, "Long") => return None,
        (Add, _) => "$0 + $1",
        (Sub, _) => "$0 - $1",
        (Mul, _) => "$0 * $1",
        (SquaredDifference, _) => "($0 - $1) * ($0 - $1)",
        (Div, "f32") => "quotient($0, $1)",
        (FloorDiv, "f32") => "floor(quotient($0, $1))",
        (Pow, "f32") => "power($0, $1)",
        (Min, "f32") => "lesser($0, $1)",
        (Max, "f32") => "greater($0, $1)",
        (PRelu, "f32") => "select($0, $0 * $1, $0 < 0.0)",
        (_, "f32") => return None,
        (Min, _) => "min($0, $1)",
        (Max, _) => "max($0, $1)",
        (Div, _) => "$0 / checked_divisor(at, $1)",
        (Rem, _) => "remainder($0, checked_divisor(at, $1))",
        (FloorDiv, _) => "floor_quotient($0, checked_divisor(at, $1))",
        (Mod, _) => "$0 - floor_quotient($0, checked_divisor(at, $1)) * $1",
        _ => return None,
    })
}

fn compare(comparison: Compare, kind: &str) -> &'static str {
    let [floats, longs, integers] = match comparison {
        Compare::Equal => {
            ["i32(are_ordered($0, $1) && $0 == $1)", "i32(all($0 == $1))", "i32($0 == $1)"]
        }
        Compare::NotEqual => {
            ["i32(!are_ordered($0, $1) || $0 != $1)", "i32(any($0 != $1))", "i32($0 != $1)"]
        }
        Compare::Less => {
            ["i32(are_ordered($0, $1) && $1 > $0)", "i32(0 > long_order($0, $1))", "i32($1 > $0)"]
        }
        Compare::LessOrEqual => [
            "i32(are_ordered($0, $1) && $0 <= $1)",
            "i32(long_order($0, $1) <= 0)",
            "i32($0 <= $1)",
        ],
        Compare::Greater => {
            ["i32(are_ordered($0, $1) && $0 > $1)", "i32(long_order($0, $1) > 0)", "i32($0 > $1)"]
        }
        Compare::GreaterOrEqual => [
            "i32(are_ordered($0, $1) && $0 >= $1)",
            "i32(long_order($0, $1) >= 0)",
            "i32($0 >= $1)",
        ],
    };
    match kind {
        "f32" => floats,
        "Long" => longs,
        _ => integers,
    }
}

fn cast(kind: &str, to: DType) -> Option<Pattern> {
    let pattern = match (kind, number_type(to)?) {
        ("f32", _) if to == DType::Bool => "i32(magnitude($0) != 0u)",
        ("Long", _) if to == DType::Bool => "i32(any($0 != Long()))",
        (_, _) if to == DType::Bool => "i32($0 != 0)",
        ("f32", "i32") if to == DType::I32 => "saturated(float_to_long($0))",
        ("f32", "i32") => {
            return Some(("clamp(saturated(float_to_long($0)), i32($p.x), i32($p.y))", range(to)?));
        }
        ("f32", "Long") => "float_to_long($0)",
        ("i32", "f32") => "f32($0)",
        ("i32", "Long") => "to_long($0)",
        ("Long", "f32") => "long_to_float($0)",
        ("Long", "i32") => "bitcast<i32>($0.x)",
        _ => "$0",
    };
    Some((pattern, [0.0; 2]))
}
