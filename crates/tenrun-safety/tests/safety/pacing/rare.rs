//! Calls of the operators that none of the tests' models reach.

use std::sync::Arc;

use tenrun::tensor::ByteString;
use tenrun::{DType, Tensor};
use tenrun_cpu::{BlockedSiblings, Sibling, SumOfLevels, SumOfSquares, Summation, TiedGather};
use tenrun_graph::Operator;
use tenrun_ops::*;

use super::calls::Call;
use super::enlarge::ELEMENTS;

/// These hand whole tensors on, to their outputs or to other operators, and touch no element.
pub const WITHOUT_LOOPS: &[&str] = &[
    "ConvChain",
    "ListEdit",
    "ListGet",
    "OptionalGet",
    "OptionalHas",
    "OptionalNone",
    "QuantizedResidual",
    "ReadVariable",
    "RepeatedShape",
];

fn call<const N: usize>(operator: impl Operator, inputs: [Tensor; N]) -> Call {
    Call { operator: Arc::new(operator), inputs: inputs.into() }
}

pub fn calls() -> Vec<Call> {
    let floats = |shape: &[usize]| Tensor::from_fn(shape, |at| at as f32).unwrap();
    let bytes = |shape: &[usize]| floats(shape).cast(DType::U8).unwrap();
    let (words, word) = (|| Tensor::from_strings(["1", "22", "333"]), ByteString::from("a"));
    let rounding = PowerRounding::Up;
    let digits = Digits::new(3, 5).unwrap();
    let bigrams = JoinNgrams {
        widths: vec![2],
        separator: word.clone(),
        pads: [word.clone(), word.clone()],
        pad_width: None,
        keeps_short: false,
    };
    let many_words = Tensor::from_fn([ELEMENTS], |_| word.clone()).unwrap();
    let zero = || Tensor::scalar(0u8);
    let (copies, heads) = (Tensor::from([1i64, 2, 2, 3, 4]), Tensor::from([-1i64, 2, 6, 4]));
    let matrix = BlockedMatrix {
        depth: 32,
        columns: 2,
        bits: 8,
        block_len: 32,
        has_zero_points: false,
        is_signed: false,
        may_round_left: true,
    };
    let sibling = Sibling::new(BlockedMatMul::new(matrix), 2).unwrap();
    let sum = Summation { axes: 1..2, keep_axes: false, is_mean: true };
    let encoding = Encoding { scale: 1.0, zero_point: 0, signed: false };
    vec![
        call(BlockedSiblings(vec![sibling]), [floats(&[3, 32]), bytes(&[64]), floats(&[2])]),
        call(CastToFloat8 { dtype: DType::F8E5M2, saturate: true, rounding }, [floats(&[3])]),
        call(
            ColumnsToImage { window: Window::plain(1) },
            [floats(&[1, 2, ELEMENTS / 2]), [ELEMENTS as i64 / 2 + 1].into(), [2i64].into()],
        ),
        call(CountNgrams::new(&words(), &[0], &[0, 1, 2], 1..=1, 0).unwrap(), [words()]),
        call(CumulativeLogSumExp { axis: 0 }, [floats(&[3])]),
        call(
            Elementwise::new(vec![Step::Input(0), Step::Unary(Unary::Erf)]).unwrap(),
            [floats(&[3])],
        ),
        call(
            IntegerConv { window: Window::plain(1), groups: 2 },
            [bytes(&[1, 5, 4]), bytes(&[2, 3, 2]), zero(), zero()],
        ),
        call(bigrams, [many_words, [0, ELEMENTS as i64].into()]),
        call(MatchPattern::new("2+").unwrap(), [words()]),
        call(NormalizeWords::new(&["1"], false, None), [words()]),
        call(PackDigits { digits, word: DType::U8 }, [bytes(&[2, 5])]),
        call(UnpackDigits(digits), [bytes(&[2, 1]), [5i64].into()]),
        call(ParseNumbers(DType::F32), [words()]),
        call(Adapt(DType::F16), [floats(&[3])]),
        call(RepeatHeads(Reshape::default()), [floats(&[ELEMENTS / 16, 2, 3, 4]), copies, heads]),
        call(Rotary::Halves, [floats(&[3, 4]), floats(&[3, 2]), floats(&[3, 2])]),
        call(RoundRows, [floats(&[2, 3])]),
        call(SumOfLevels(sum.clone(), encoding), [bytes(&[2, 3, 4])]),
        call(SumOfSquares(sum), [floats(&[2, 3, 4])]),
        call(TiedGather, [floats(&[2, 3]), [1i64, 0].into()]),
        call(TransposeBy, [floats(&[2, 3]), [1i64, 0].into()]),
    ]
}
