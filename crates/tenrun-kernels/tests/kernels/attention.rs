use half::f16;
use proptest::bool::weighted;
use proptest::option;
use proptest::prelude::*;
use tenrun_kernels::attention::{Attention, Band, Blind, Cache, Grid, Hidden, Mask, Sizes};

use crate::support::{cases, check, noise, unravel};

/// One query's result, straight from the definition.
fn naive(call: &Attention<'_, f32>, [sequence, query, head]: [usize; 3]) -> Vec<f64> {
    let Sizes { keys, depth, value_depth, .. } = call.sizes;
    let at = |of: &Grid<'_, f32>, row, column| f64::from(of.at([sequence, head, row, column]));
    let cached = |operand: usize, row, column| match &call.cache {
        Cache::Plain(grids) => at(&grids[operand], row, column),
        Cache::Halves(grids) => {
            f16::from_bits(grids[operand].at([sequence, head, row, column])).into()
        }
    };
    let position = call.starts.get(sequence).unwrap_or(&0) + query as i64;
    let in_band = |key: usize| {
        call.band.before.is_none_or(|most| position - key as i64 <= most as i64)
            && call.band.after.is_none_or(|most| key as i64 - position <= most as i64)
    };
    let weight = |key| {
        let products = (0..depth).map(|k| at(&call.queries, query, k) * cached(0, k, key));
        let mut score = products.sum::<f64>() * f64::from(call.scale);
        if let Some(cap) = call.softcap.map(f64::from) {
            score = cap * (score / cap).tanh();
        }
        let hides = |mask: &Mask<'_, f32>| matches!(mask, Mask::Flags(flags, visible) if flags.at([sequence, head, query, key]) != *visible);
        if !in_band(key) || call.masks.iter().any(hides) {
            score = match call.hidden {
                Hidden::Dropped => f64::NEG_INFINITY,
                Hidden::Replaced(by) => by.into(),
                Hidden::Lowered(by) => score + f64::from(by),
            };
        }
        for mask in call.masks {
            if let Mask::Added(mask) | Mask::AddedOrHiding(mask) = mask {
                score += at(mask, query, key);
            }
        }
        (key, score.exp())
    };
    let exists = |key: usize| call.lengths.get(sequence).is_none_or(|&len| (key as i64) < len);
    let counts = |&key: &usize| exists(key) && (in_band(key) || call.hidden != Hidden::Dropped);
    let weights = Vec::from_iter((0..keys).filter(counts).map(weight));
    let sink = call.sinks.get(head).map_or(0.0, |&sink| f64::from(sink).exp());
    let total = sink + weights.iter().map(|(_, weight)| weight).sum::<f64>();
    let are_zero = total == 0.0 && call.blind != Blind::Nan
        || total.is_nan() && call.blind == Blind::ZeroIfNan;
    let mixed = |column| {
        let share = |weight| if are_zero { 0.0 } else { weight };
        let terms = weights.iter().map(|&(key, weight)| share(weight) * cached(1, key, column));
        terms.sum::<f64>() / if are_zero { 1.0 } else { total }
    };
    (0..value_depth).map(mixed).collect()
}

fn check_call(call: &Attention<'_, f32>) -> Vec<f64> {
    let shape = [call.sizes.batch, call.sizes.queries, call.sizes.heads];
    let places = (0..shape.iter().product()).map(|flat| unravel(flat, &shape));
    let expected = Vec::from_iter(places.flat_map(|at| naive(call, [at[0], at[1], at[2]])));
    check(&expected, 1e-5, |cpu| {
        let mut output = vec![7.0; expected.len()];
        call.run(cpu, &mut vec![f32::NAN; call.scratch_len(cpu)], &mut output);
        output
    });
    expected
}

/// Matrices that overlap, so that little data serves many heads.
fn grid<T>(values: &[T], [row, column]: [usize; 2], repeats: usize) -> Grid<'_, T> {
    Grid { values, strides: [5, 1, row, column], repeats }
}

fn plain<'a>(sizes: Sizes, [queries, keys, values]: [&'a [f32]; 3]) -> Attention<'a, f32> {
    Attention {
        sizes,
        queries: grid(queries, [sizes.depth, 1], 1),
        cache: Cache::Plain([
            grid(keys, [1, sizes.depth], 1),
            grid(values, [sizes.value_depth, 1], 1),
        ]),
        scale: 0.4,
        softcap: None,
        masks: &[],
        band: Band::ALL,
        starts: &[],
        lengths: &[],
        sinks: &[],
        hidden: Hidden::Dropped,
        blind: Blind::Nan,
    }
}

fn sizes() -> impl Strategy<Value = Sizes> {
    let short = (prop_oneof![Just(1), 1..8usize, 1..70usize], prop_oneof![Just(64), 1..80usize]);
    let long = (prop_oneof![Just(1), Just(14)], prop_oneof![Just(1024), 500..1100usize]);
    let depths = (0..18usize, prop_oneof![3 => 1..5usize, 3 => Just(32), 1 => Just(205)]);
    (1..3usize, prop_oneof![Just(1), Just(6)], prop_oneof![3 => short, 1 => long], depths).prop_map(
        |(batch, heads, (queries, keys), (depth, value_depth))| Sizes {
            batch,
            heads,
            queries,
            keys,
            depth,
            value_depth,
        },
    )
}

proptest! {
    #![proptest_config(cases(192))]

    #[test]
    fn attention_matches_its_formula(
        sizes in sizes(),
        (repeats, is_transposed, is_half) in (prop_oneof![Just([3, 3]), [1..4usize, 1..4usize]], [weighted(0.3), weighted(0.3)], any::<bool>()),
        mask_kinds in proptest::collection::vec((0..4usize, 0..3usize), 0..3),
        (before, after) in (option::of(prop_oneof![0..9usize, 0..900usize]), option::of(0..3usize)),
        (starts, lengths) in (option::of([-0.2..1.1, 0.5..1.0]), option::of([-0.1..1.2, 0.5..1.0])),
        (softcap, has_sinks) in (option::weighted(0.2, Just(0.7f32)), any::<bool>()),
        hidden in prop_oneof![3 => Just(Hidden::Dropped), 1 => Just(Hidden::Replaced(-2.0)), 1 => Just(Hidden::Lowered(-1.0))],
        blind in prop_oneof![Just(Blind::Nan), Just(Blind::Zero), Just(Blind::ZeroIfNan)],
    ) {
        let Sizes { queries, keys, depth, value_depth, .. } = sizes;
        let data = noise(16 + (queries + keys) * (depth + value_depth), 1);
        let biases = Vec::from_iter(noise(16 + queries * keys, 2).iter().map(|&x| if x < -0.3 { f32::NEG_INFINITY } else { 3.0 * x }));
        let flags = Vec::from_iter(noise(16 + queries * keys, 3).iter().map(|&x| x < 0.2));
        let masks = Vec::from_iter(mask_kinds.into_iter().map(|(kind, layout)| {
            let strides = [[keys, 1], [0, 1], [1, 0]][layout];
            match kind {
                0 => Mask::Added(grid(&biases, strides, 1)),
                1 => Mask::AddedOrHiding(grid(&biases, strides, 1)),
                _ => Mask::Flags(grid(&flags, strides, 1), kind == 2),
            }
        }));
        let [starts, lengths] = [starts, lengths].map(|shares: Option<[f64; 2]>| {
            Vec::from_iter(shares.into_iter().flatten().map(|share| (share * keys as f64) as i64))
        });
        let halves = Vec::from_iter(data.iter().map(|&it| f16::from_f32(it).to_bits()));
        let strides = [if is_transposed[0] { [keys, 1] } else { [1, depth] }, if is_transposed[1] { [1, keys] } else { [value_depth, 1] }];
        check_call(&Attention {
            cache: match is_half {
                true => Cache::Halves([0, 1].map(|at| grid(&halves[1 + at..], strides[at], repeats[at]))),
                false => Cache::Plain([0, 1].map(|at| grid(&data[1 + at..], strides[at], repeats[at]))),
            },
            softcap,
            masks: &masks,
            band: Band { before, after },
            starts: &starts,
            lengths: &lengths,
            sinks: if has_sinks { &data[..6] } else { &[] },
            hidden,
            blind,
            ..plain(sizes, [&data; 3])
        });
    }
}

#[test]
fn a_nan_reaches_only_the_queries_that_have_it_in_their_band() {
    let sizes = Sizes { batch: 1, heads: 1, queries: 600, keys: 600, depth: 2, value_depth: 2 };
    let (clean, mut spoilt) = (noise(1200, 1), noise(1200, 2));
    spoilt[2 * 301] = f32::NAN;
    let band = Band { before: Some(20), after: Some(0) };
    for (operands, columns) in [([&clean, &spoilt, &clean], 2), ([&clean, &clean, &spoilt], 1)] {
        let results = check_call(&Attention { band, ..plain(sizes, operands.map(|it| &it[..])) });
        assert_eq!(results.iter().filter(|it| it.is_nan()).count(), 21 * columns);
    }
}

#[test]
fn a_nan_in_any_tile_clears_all_of_a_guarded_query_s_weights() {
    for (queries, place) in [1, 2].into_iter().flat_map(|it| [(it, 0), (it, 700), (it, 1499)]) {
        let sizes = Sizes { batch: 1, heads: 1, queries, keys: 1500, depth: 1, value_depth: 1 };
        let (clean, mut keys) = (noise(1500, 1), noise(1500, 2));
        keys[place] = f32::NAN;
        let call = Attention { blind: Blind::ZeroIfNan, ..plain(sizes, [&clean, &keys, &clean]) };
        assert_eq!(check_call(&call), vec![0.0; queries]);
    }
}

#[test]
fn a_lone_query_takes_keys_and_values_of_any_length() {
    let data = noise(8000, 1);
    for (keys, depth, value_depth) in [(1, 1, 1), (8, 64, 64), (19, 37, 205), (600, 8, 9)] {
        let sizes = Sizes { batch: 2, heads: 2, queries: 1, keys, depth, value_depth };
        check_call(&plain(sizes, [&data[7..], &data[3..], &data]));
    }
}
