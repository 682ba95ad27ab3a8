//! The attention operator against the plain operators that it stands for.

use tenrun_graph::{Builder, Fact, Port, Result, Value};
use tenrun_ops::compose::AttentionParts;
use tenrun_ops::{Band, Blind, Build, Extra, Hidden};
use tenrun_runner::{Model, Options};
use tenrun_tensor::{DType, Tensor};

use crate::harness::{assert_close, noise, optimized};

/// Two sequences, with six heads of five queries, and two heads of seven keys.
fn operands() -> [Tensor; 3] {
    [noise(&[2, 6, 5, 4], 1), noise(&[2, 2, 7, 4], 2), noise(&[2, 2, 7, 3], 3)]
}

/// Each bit of `choices` adds one feature.
fn attention(b: &Builder, operands: [Value; 3], choices: usize) -> Result<AttentionParts> {
    let mut parts = AttentionParts::new(b, operands);
    let mut bits = (0..).map(|bit| choices >> bit & 1 == 1);
    let mut has = || bits.next() == Some(true);
    parts.settings.has_short_masks = has();
    let width = if parts.settings.has_short_masks { 6 } else { 7 };
    let floor = |x: &f32| if *x < -0.5 { f32::NEG_INFINITY } else { *x };
    let bias = Tensor::from_iter(noise(&[6 * width], 4).as_slice()?.iter().map(floor));
    let extras = [
        (Extra::Starts, Tensor::from([2i64, -1])),
        (Extra::Lengths, Tensor::from([4i32, 9])),
        (Extra::Sinks, noise(&[6], 5)),
        (Extra::Visible, Tensor::from_fn([2, 1, 5, width], |at| at % 3 > 0)?),
        (Extra::Invisible, Tensor::from_fn([width], |at| at == 2)?),
        (Extra::Bias, noise(&[5, width], 6)),
        (Extra::HidingBias, bias.into_shape([6, 1, width])?),
    ];
    for (extra, tensor) in extras {
        parts.add(extra, has().then(|| b.constant(tensor)));
    }
    let settings = &mut parts.settings;
    settings.softcap = has().then_some(0.8);
    settings.band = Band { before: has().then_some(1), after: has().then_some(0) };
    settings.hidden = match (has(), has()) {
        (false, _) => Hidden::Dropped,
        (true, false) => Hidden::Replaced(-1.5),
        (true, true) => Hidden::Lowered(-0.5),
    };
    settings.blind = [Blind::Nan, Blind::Zero, Blind::ZeroIfNan][choices % 3];
    if has() {
        parts.dtype = DType::F64;
    }
    Ok(parts)
}

#[test]
fn every_mix_of_features_gives_what_plain_operators_give() {
    for choices in (0..1 << 14).step_by(97) {
        let b = Builder::new();
        let inputs = [(); 3].map(|()| b.input(Fact::ranked(DType::F32, Some(4))));
        let parts = attention(&b, inputs, choices).unwrap();
        let outputs = [parts.fused(&b).unwrap(), parts.plain(&b).unwrap().result];
        let port = |(name, value): (&str, Value)| (Port::new(name, &b.fact(value)), value);
        let inputs = ["q", "k", "v"].into_iter().zip(inputs).map(port).collect();
        let outputs = ["fused", "plain"].into_iter().zip(outputs).map(port).collect();
        b.finish_signature("main", inputs, outputs).unwrap();

        let mut options = Options::default();
        options.optimize = false;
        let model = Model::new(b.finish(Default::default()), &options).unwrap();
        let results = model.run(["q", "k", "v"].into_iter().zip(operands())).unwrap();
        assert_close(&results[0], &results[1], 0.0);
    }
}

#[test]
fn an_importer_s_attention_absorbs_its_transposes() {
    let remaining = optimized(&[2, 5, 3, 4], |b, x| {
        let mut parts = AttentionParts::new(b, [b.transpose(x, &[0, 2, 1, 3])?; 3]);
        parts.settings.band = Band::CAUSAL;
        Ok(vec![b.transpose(parts.fused(b)?, &[0, 2, 1, 3])?])
    });
    assert_eq!(remaining, ["Attention"]);
}
