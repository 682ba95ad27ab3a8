use tenrun_ops::{Binary, Cast, Compare, Select};
use tenrun_tensor::{DType, Tensor};

use crate::{assert_holds, bits, noise, numbers, run, tied};

const WHOLE: [usize; 3] = [30, 67, 19];
/// Each pair broadcasts to [`WHOLE`].
const PAIRS: [[[usize; 3]; 2]; 6] = [
    [WHOLE, WHOLE],
    [WHOLE, [1, 1, 1]],
    [[1, 1, 1], WHOLE],
    [WHOLE, [1, 1, 19]],
    [[30, 67, 1], [30, 1, 19]],
    [[1, 67, 19], [30, 1, 1]],
];

/// The position in an operand of `shape` for each element of the result.
fn spread([a, b, c]: [usize; 3]) -> impl Iterator<Item = usize> {
    let [_, rows, columns] = WHOLE;
    (0..WHOLE.iter().product()).map(move |at: usize| {
        (at / columns / rows % a * b + at / columns % rows % b) * c + at % columns % c
    })
}

fn expanded(tensor: &Tensor) -> Vec<f64> {
    let numbers = numbers(tensor);
    spread(tensor.shape()[..].try_into().unwrap()).map(|at| numbers[at]).collect()
}

fn exact(function: Binary, a: i128, b: i128) -> i128 {
    let floor = a.div_euclid(b) - i128::from(b < 0 && a % b != 0);
    match function {
        Binary::Add => a + b,
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a / b,
        Binary::Rem => a % b,
        Binary::FloorDiv => floor,
        Binary::Mod => a - floor * b,
        Binary::Min => a.min(b),
        _ => a ^ b,
    }
}

#[test]
fn integers_of_every_width_are_exact_and_wrap() {
    use Binary::*;
    macro_rules! check {
        ($($T:ty),*) => {$(
            // Numbers of every magnitude, and the pair whose quotient overflows.
            let any = |at, seed| match bits(at, seed + 2) % 66 {
                64 => <$T>::MIN,
                65 => !0,
                shift => (bits(at, seed) as $T) >> (shift as u32 % <$T>::BITS),
            };
            let number = |at, side| if side == 1 && any(at, side) == 0 { 3 } else { any(at, side) };
            for (shapes, function) in PAIRS.into_iter().flat_map(|it| [Add, Mul, Div, Rem, FloorDiv, Mod, Min, Xor].map(|f| (it, f))) {
                let [a, b] = [0, 1].map(|side| Tensor::from_fn(shapes[side], |at| number(at, side)).unwrap());
                let [left, right] = [&a, &b].map(|it| it.as_slice::<$T>().unwrap());
                let pairs = spread(shapes[0]).zip(spread(shapes[1]));
                let expected = pairs.map(|(x, y)| exact(function, left[x].into(), right[y].into()) as $T);
                let actual = run(function, &[&a, &b]).to_vec::<$T>().unwrap();
                assert!(actual.into_iter().eq(expected), "{function:?} of {} {shapes:?}", a.dtype());
            }
        )*};
    }
    check!(i8, u8, i16, i32, u32, i64, u64);
}

#[test]
fn comparisons_and_choices_broadcast() {
    let dtypes = [DType::F32, DType::F16, DType::F64, DType::U8, DType::I32, DType::I64];
    for ([left, right], dtype) in PAIRS.into_iter().flat_map(|it| dtypes.map(|dtype| (it, dtype))) {
        let (a, b) = (tied(&left, dtype, 0), tied(&right, dtype, 1));
        let pairs = Vec::from_iter(expanded(&a).into_iter().zip(expanded(&b)));
        let tests = [
            (Compare::NotEqual, f64::ne as fn(&f64, &f64) -> bool),
            (Compare::Less, f64::lt),
            (Compare::GreaterOrEqual, f64::ge),
        ];
        for (compare, holds) in tests {
            assert_holds(&run(compare, &[&a, &b]), pairs.iter().map(|(a, b)| holds(a, b).into()));
        }
        for shape in [WHOLE, [30, 67, 1], [1, 1, 19]] {
            let condition = noise(&shape, 2, 2).cast(DType::Bool).unwrap();
            let picked = expanded(&condition)
                .into_iter()
                .zip(&pairs)
                .map(|(it, &(a, b))| if it == 1.0 { a } else { b });
            assert_holds(&run(Select, &[&condition, &a, &b]), picked);
        }
    }
}

#[test]
fn casts_are_those_of_the_language() {
    let floats = Tensor::from_fn([70_001], |at| f32::from_bits(bits(at, 0) as u32)).unwrap();
    let longs = Tensor::from_fn([70_001], |at| bits(at, 1) as i64 >> (at % 64)).unwrap();
    macro_rules! check {
        ($($x:ident: $From:ty => $To:ty as $dtype:ident),*) => {$(
            let expected = Tensor::from(Vec::from_iter($x.as_slice::<$From>().unwrap().iter().map(|&it| it as $To)));
            assert_holds(&run(Cast(DType::$dtype), &[&$x]), numbers(&expected));
        )*};
    }
    check!(floats: f32 => i32 as I32, floats: f32 => i64 as I64, floats: f32 => f64 as F64);
    check!(longs: i64 => i32 as I32, longs: i64 => u8 as U8, longs: i64 => f32 as F32, longs: i64 => f64 as F64);
    for x in [&floats, &longs] {
        assert_holds(
            &run(Cast(DType::Bool), &[x]),
            numbers(x).iter().map(|&it| (it != 0.0).into()),
        );
    }
}
