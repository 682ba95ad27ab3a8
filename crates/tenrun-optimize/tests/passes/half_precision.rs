use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::{Build, Unary};
use tenrun_tensor::DType;

use crate::harness::{optimized, optimized_within, weights};

#[test]
fn a_chain_is_rounded_at_its_ends_and_fuses_between_them() {
    // Whole hundredths, since the plain graph rounds to 11 bits after each step.
    let remaining = optimized_within(1.0, &[2, 8], |b, x| {
        let narrow = |value| b.cast(value, DType::F16);
        let sums = b.matmul(narrow(x)?, narrow(weights(b, &[8, 4]))?)?;
        let activated = b.unary(Unary::Tanh, b.add(sums, narrow(weights(b, &[4]))?)?)?;
        Ok(vec![b.cast(b.mul(b.transpose(activated, &[1, 0])?, 100.0)?, DType::I32)?])
    });
    let computing: Vec<_> = remaining.iter().filter(|name| *name != "Cast").collect();
    assert_eq!(computing[0], "MatMul");
    assert_eq!((computing.len(), remaining.len()), (3, 7), "{remaining:?}");
}

#[test]
fn a_value_has_one_rounding_for_all_its_readers() {
    type Path = fn(&Builder, Value) -> Result<Value>;
    let same_elements: [Path; 4] = [
        |b, x| b.gather(x, b.ints(&[0, 1, 2]), 1),
        |b, x| b.gather(b.reshape(x, &[0, 3])?, b.ints(&[0, 1, 2]), 1),
        |b, x| b.gather(b.max(x, -9.0)?, b.ints(&[0, 1, 2]), 1),
        |b, x| b.cast(b.cast(x, DType::F32)?, DType::F16),
    ];
    for path in same_elements {
        // A difference between roundings is made far larger than the tolerance.
        optimized(&[2, 3], |b, x| {
            let third = b.div(b.cast(x, DType::F16)?, 3.0)?;
            Ok(vec![b.mul(b.sub(third, path(b, third)?)?, 1000.0)?])
        });
    }
}
