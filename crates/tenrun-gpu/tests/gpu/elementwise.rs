use proptest::prelude::*;
use proptest::sample::select;
use tenrun_graph::Fact;
use tenrun_ops::*;
use tenrun_tensor::{DType, Tensor};

use crate::harness::{BASELINE, Case, floats, for_cases, integers, open};

const SPECIAL: [f32; 13] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    -3.0,
    2.5,
    1e-20,
    1e20,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];

/// Both signs, from 2⁻²⁰ to 2¹⁰, and the special numbers.
fn all_sizes() -> Tensor {
    let sizes = (0..1200).map(|at| (at as f32 / 40.0 - 20.0).exp2());
    Vec::from_iter(sizes.flat_map(|it| [it, -it]).chain(SPECIAL)).into()
}

#[test]
fn functions_hold_their_accuracy_over_all_sizes() {
    use Unary::*;
    let Some(gpu) = open(BASELINE) else { return };
    let exact = [Abs, Neg, Sign, Floor, Ceil, Round, Relu, Clamp { min: -1.0, max: 6.0 }];
    exact.into_iter().for_each(|function| Case::new(function, [all_sizes()]).check(&gpu));
    let smooth = [
        Square,
        Sqrt,
        Rsqrt,
        Reciprocal,
        Exp,
        Expm1,
        Log,
        Log1p,
        Erf,
        Tanh,
        Sigmoid,
        Silu,
        Softplus,
        LeakyRelu { alpha: 0.1 },
        Elu { alpha: 0.7 },
    ];
    // GPUs flush subnormal numbers to zero.
    smooth
        .into_iter()
        .for_each(|function| Case::new(function, [all_sizes()]).within(2e-6, 1e-30).check(&gpu));
    let crossing_zero =
        [Sin, Cos, Gelu, GeluTanh, HardSwish, HardSigmoid { alpha: 0.2, beta: 0.5 }];
    crossing_zero
        .into_iter()
        .for_each(|function| Case::new(function, [all_sizes()]).within(2e-6, 0.1).check(&gpu));
}

#[test]
fn special_numbers_meet_each_other() {
    let Some(gpu) = open(BASELINE) else { return };
    let pairs = || [Tensor::from(SPECIAL), Tensor::new([SPECIAL.len(), 1], SPECIAL).unwrap()];
    for function in [
        Binary::Add,
        Binary::Mul,
        Binary::Div,
        Binary::Pow,
        Binary::Min,
        Binary::Max,
        Binary::PRelu,
    ] {
        Case::new(function, pairs()).within(1e-5, 1e-30).check(&gpu);
    }
    for comparison in [Compare::Equal, Compare::NotEqual, Compare::Less, Compare::GreaterOrEqual] {
        Case::new(comparison, pairs()).check(&gpu);
    }
    for class in [Classify::IsNan, Classify::IsInfinite, Classify::IsFinite] {
        Case::new(class, [SPECIAL.into()]).check(&gpu);
    }
}

#[test]
fn integers_wrap_and_divide_exactly() {
    use Binary::*;
    let Some(gpu) = open(BASELINE) else { return };
    let numbers = [
        1,
        -1,
        3,
        -7,
        100,
        127,
        i64::from(i32::MAX),
        0x1234_5678_9abc_def1,
        i64::MIN + 1,
        i64::MAX,
    ];
    let pairs = |dtype| {
        [&[10][..], &[10, 1]].map(|shape| Tensor::new(shape, numbers).unwrap().cast(dtype).unwrap())
    };
    for function in [Add, Sub, Mul, Min, Max, Xor] {
        [DType::U8, DType::I64]
            .into_iter()
            .for_each(|dtype| Case::new(function, pairs(dtype)).check(&gpu));
    }
    for function in [Div, Rem, FloorDiv, Mod] {
        [DType::I16, DType::I32]
            .into_iter()
            .for_each(|dtype| Case::new(function, pairs(dtype)).check(&gpu));
    }
    Case::new(Compare::Less, pairs(DType::I64)).check(&gpu);
    let by_zero = Case::new(Div, [[1, 2].into(), [1, 0].into()]);
    let error = by_zero.on_gpu(&gpu, &[Fact::new(DType::I32, [2])]).unwrap_err();
    assert_eq!(error.to_string(), by_zero.on_cpu().unwrap_err().to_string());
}

#[test]
fn casts_round_and_saturate_as_on_the_cpu() {
    use DType::*;
    let Some(gpu) = open(BASELINE) else { return };
    let longs =
        Tensor::from([0, -1, 300, (1 << 24) + 1, (1 << 40) + (1 << 16) + 1, i64::MIN, i64::MAX]);
    for to in [F16, BF16, Bool, I8, U16, I32, I64] {
        Case::new(Cast(to), [all_sizes()]).check(&gpu);
        Case::new(Cast(F32), [all_sizes().cast(to).unwrap()]).check(&gpu);
    }
    [F32, Bool, I8, I32]
        .into_iter()
        .for_each(|to| Case::new(Cast(to), [longs.clone()]).check(&gpu));
    for zero_point in [Tensor::scalar(3u8), Tensor::scalar(-5i8)] {
        let (scale, levels) =
            (Tensor::scalar(0.25f32), integers(zero_point.dtype(), &[99], 0..128));
        Case::new(Quantize::default(), [all_sizes(), scale.clone(), zero_point.clone()])
            .check(&gpu);
        Case::new(Dequantize::default(), [levels, scale, zero_point]).check(&gpu);
    }
}

#[test]
fn operands_broadcast() {
    let cases = (prop::array::uniform4(select(vec![2, 3, 4, 9])), any::<[[bool; 4]; 3]>());
    for_cases(BASELINE, 16, cases, |gpu, (shape, are_whole)| {
        let [a, b, c] = are_whole
            .map(|is_whole| [0, 1, 2, 3].map(|at| if is_whole[at] { shape[at] } else { 1 }));
        Case::new(Select, [integers(DType::Bool, &a, 0..2), floats(&b[1..]), floats(&c)])
            .check(gpu);
    });
}
