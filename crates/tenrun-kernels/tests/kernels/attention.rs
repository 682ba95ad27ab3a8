use proptest::prelude::*;
use tenrun_kernels::{Attention, Head, Matrix};

use crate::support::{cases, check, noise, unravel};

fn naive(sizes: &Attention, head: &Head<'_>, query: usize, column: usize) -> f64 {
    let at = |of: &Matrix<'_>, y, x| f64::from(of.values[y * of.strides[0] + x * of.strides[1]]);
    let weight = |key| {
        let score: f64 =
            (0..sizes.depth).map(|k| at(&head.queries, query, k) * at(&head.keys, k, key)).sum();
        let replacement = head.replacements.map(|it| at(&it, query, key)).filter(|it| !it.is_nan());
        (replacement.unwrap_or(score * f64::from(sizes.scale))
            + head.mask.map_or(0.0, |mask| at(&mask, query, key)))
        .exp()
    };
    let total: f64 = (0..sizes.keys).map(weight).sum();
    let mixed: f64 = (0..sizes.keys).map(|key| weight(key) * at(&head.values, key, column)).sum();
    if total == 0.0 && sizes.zero_nan { 0.0 } else { mixed / total }
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn attention_matches_its_formula(
        (batch, heads, queries) in (1..3usize, 1..4usize, prop_oneof![Just(1), 1..30usize]),
        (keys, depth, value_depth) in (prop_oneof![1..40usize, Just(400)], 0..18usize, prop_oneof![1..5usize, Just(16)]),
        (mask_kind, replacement_kind, zero_nan) in (0..4usize, 0..4usize, any::<bool>()),
    ) {
        let sizes = Attention { batch, heads, queries: if keys == 400 { 13 } else { queries }, keys, depth, value_depth, scale: 0.4, zero_nan };
        let queries = sizes.queries;
        let data = noise(8 + (queries + keys) * (depth + value_depth), 1);
        let mask: Vec<_> = noise(queries * keys, 2).iter().map(|&x| if x < -0.3 { f32::NEG_INFINITY } else { x }).collect();
        let replacements: Vec<_> = noise(queries * keys, 3).iter().map(|&x| if x < 0.5 { f32::NAN } else { -x }).collect();
        let operands = |sequence: usize, head: usize| {
            let start = sequence * heads + head;
            let strides = [None, Some([keys, 1]), Some([0, 1]), Some([1, 0])];
            Head {
                queries: Matrix::row_major(&data[start..], queries, depth),
                keys: Matrix::row_major(&data[start + 1..], keys, depth).transposed(),
                values: Matrix::row_major(&data[start + 2..], keys, value_depth),
                mask: strides[mask_kind].map(|strides| Matrix { values: &mask, shape: [queries, keys], strides }),
                replacements: strides[replacement_kind].map(|strides| Matrix { values: &replacements, shape: [queries, keys], strides }),
            }
        };
        let shape = [batch, queries, heads, value_depth];
        let expected: Vec<_> = (0..shape.iter().product()).map(|flat| {
            let at = unravel(flat, &shape);
            naive(&sizes, &operands(at[0], at[2]), at[1], at[3])
        }).collect();
        check(&expected, 1e-5, |cpu| {
            let mut output = vec![f32::NAN; expected.len()];
            sizes.run(cpu, &operands, &mut vec![f32::NAN; sizes.scratch_len(cpu)], &mut output);
            output
        });
    }
}
