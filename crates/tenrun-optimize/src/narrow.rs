//! Finds the 16-bit weights behind `float32` ones, so that a back end can keep them narrow.

use std::any::Any;

use tenrun_graph::{Constant, Role};
use tenrun_ops::{Adapt, Cast};
use tenrun_tensor::DType;

/// Fewer weights stay in the cache as `float32`, and cost little memory.
const LEAST_WEIGHTS: usize = 1 << 14;

/// The same numbers in `float16` or `bfloat16`, if `weights` is large and was widened from those.
pub fn narrow_form(weights: &Constant) -> Option<Constant> {
    let is_large = weights.shape().element_count().is_ok_and(|count| count >= LEAST_WEIGHTS);
    (weights.dtype() == DType::F32 && is_large).then(|| without_widening(weights))?
}

fn without_widening(weights: &Constant) -> Option<Constant> {
    let (operator, [first, others @ ..]) = weights.recipe()? else { return None };
    let any: &dyn Any = &**operator;
    if any.is::<Cast>() || any.is::<Adapt>() {
        return match first.dtype() {
            DType::F16 | DType::BF16 => Some(first.clone()),
            DType::F32 => without_widening(first),
            _ => None,
        };
    }
    matches!(operator.role(), Role::Rearranges | Role::Selects).then_some(())?;
    let source = without_widening(first)?;
    let (dtype, inputs) = (source.dtype(), [&[source], others].concat());
    Constant::folded(dtype, weights.shape().clone(), operator.clone(), inputs).ok()
}
