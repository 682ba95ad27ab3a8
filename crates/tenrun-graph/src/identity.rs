//! When two constants are known to be the same, without reading either.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tenrun_tensor::Tensor;

use crate::constant::{Origin, SMALL};
use crate::{Constant, Operator, Role};

/// Equal for constants that are the same range of one file, the same few numbers, or the results of
/// the same operator on equal constants. Equal numbers that came about otherwise count as different.
#[derive(Clone, Debug)]
pub struct Identity(pub(crate) Constant);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        are_same(&self.0, &other.0)
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hash(&self.0, hasher);
    }
}

fn are_same(left: &Constant, right: &Constant) -> bool {
    let have_same_origin = || match (&*left.origin, &*right.origin) {
        _ if Arc::ptr_eq(&left.origin, &right.origin) => true,
        (Origin::Ready(left), Origin::Ready(right)) => {
            // Bytes, since 0.0 equals -0.0.
            few_bytes(left).is_some_and(|bytes| Some(bytes) == few_bytes(right))
        }
        (Origin::Stored(left), Origin::Stored(right)) => left.position == right.position,
        (Origin::Folded(left), Origin::Folded(right)) => {
            left.inputs.len() == right.inputs.len()
                && left.inputs.iter().zip(&right.inputs).all(|(a, b)| are_same(a, b))
                && do_the_same(&*left.operator, &*right.operator)
        }
        _ => false,
    };
    (left.dtype(), left.shape()) == (right.dtype(), right.shape()) && have_same_origin()
}

/// The bytes, if they are cheap to look at.
fn few_bytes(tensor: &Tensor) -> Option<&[u8]> {
    (tensor.len() <= SMALL && !tensor.is_on_device()).then(|| tensor.as_bytes().ok())?
}

fn do_the_same(left: &dyn Operator, right: &dyn Operator) -> bool {
    left.role() != Role::Other
        && (left as &dyn Any).type_id() == (right as &dyn Any).type_id()
        && format!("{left:?}") == format!("{right:?}")
}

fn hash(constant: &Constant, hasher: &mut impl Hasher) {
    constant.shape()[..].hash(hasher);
    match &*constant.origin {
        Origin::Ready(tensor) if few_bytes(tensor).is_some() => few_bytes(tensor).hash(hasher),
        Origin::Stored(stored) => stored.position.hash(hasher),
        Origin::Folded(folded) if folded.operator.role() != Role::Other => {
            format!("{:?}", folded.operator).hash(hasher);
            folded.inputs.iter().for_each(|input| hash(input, hasher));
        }
        _ => Arc::as_ptr(&constant.origin).hash(hasher),
    }
}
