use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use tenrun_gpu::Settings;
use tenrun_ops::{Attention, Band, Blind, Extra, Hidden, Rotary};
use tenrun_tensor::{DType, Tensor};

use crate::harness::{BASELINE, Case, floats, for_cases, integers};

#[test]
fn attention_in_each_variant() {
    for variant in 0..5 {
        let sizes =
            (1..70usize, 1..300usize, select(vec![5, 16, 64, 72]), select(vec![3, 32, 64, 136]));
        let extras = subsequence(
            vec![Extra::Starts, Extra::Lengths, Extra::Sinks, Extra::Visible, Extra::Bias],
            0..4,
        );
        let bands =
            select(vec![Band::ALL, Band::CAUSAL, Band { before: Some(40), after: Some(3) }]);
        let hiding = (
            select(vec![Hidden::Dropped, Hidden::Replaced(-1e4), Hidden::Lowered(-8.0)]),
            select(vec![Blind::Nan, Blind::Zero]),
        );
        let settings =
            Settings { variant: Some(variant), is_baseline: variant == 4, ..Settings::default() };
        let cases = (sizes, extras, bands, hiding, any::<[bool; 2]>());
        for_cases(
            settings,
            4,
            cases,
            |gpu,
             (
                (queries, keys, depth, value_depth),
                mut extras,
                band,
                (hidden, blind),
                [is_capped, is_narrow],
            )| {
                extras.extend([Extra::KeyRepeats, Extra::ValueRepeats]);
                let cache = |depth| {
                    floats(&[2, 2, keys, depth])
                        .cast(if is_narrow { DType::F16 } else { DType::F32 })
                        .unwrap()
                };
                let mut inputs = vec![
                    floats(&[2, queries, 4, depth]),
                    cache(depth),
                    cache(value_depth),
                    Tensor::scalar(0.3f32),
                ];
                inputs.extend(extras.iter().map(|extra| match extra {
                    Extra::Starts | Extra::Lengths => {
                        integers(DType::I64, &[2], 0..keys as i64 + 1)
                    }
                    Extra::Sinks => floats(&[4]),
                    Extra::Visible => integers(DType::Bool, &[2, 1, 1, keys], 0..4),
                    Extra::Bias => floats(&[4, queries, keys]),
                    _ => Tensor::scalar(2i64),
                }));
                let (orders, softcap) =
                    ([[0, 2, 1, 3], [0, 1, 3, 2], [0, 1, 2, 3]], is_capped.then_some(1.5));
                let attention = Attention {
                    orders,
                    extras,
                    softcap,
                    band,
                    hidden,
                    blind,
                    has_short_masks: false,
                };
                Case::new(attention, inputs).within(1e-5, 1.0).check(gpu);
            },
        );
    }
}

#[test]
fn rotary_turns_pairs() {
    let cases =
        (select(vec![Rotary::Halves, Rotary::Neighbours]), 1..9usize, 1..20usize, 0..4usize);
    for_cases(BASELINE, 12, cases, |gpu, (rotary, rows, pairs, rest)| {
        let inputs = [
            floats(&[2, rows, 3, 2 * pairs + rest]),
            floats(&[rows, 1, pairs]),
            floats(&[1, rows, 1, pairs]),
        ];
        Case::new(rotary, inputs).within(1e-6, 1.0).check(gpu);
    });
}
