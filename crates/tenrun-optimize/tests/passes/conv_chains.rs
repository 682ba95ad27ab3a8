use tenrun_graph::{Builder, Fact, Port, Result, Value};
use tenrun_ops::{Build, Conv, Padding, Unary, Window};
use tenrun_runner::{Model, Options};
use tenrun_tensor::DType;

use crate::harness::{noise, optimize, weights};
use crate::quantized::{INPUT, OUTPUT, UNSIGNED, quantize, quantized_weights, rounded};

/// Large enough for bands on any CPU with two threads, and small enough to run whole.
const LARGE: [usize; 4] = [2, 203, 250, 16];
const SMALL: [usize; 4] = [2, 9, 5, 16];
const EMPTY: [usize; 4] = [0, 9, 5, 16];

fn conv(b: &Builder, x: Value, kernel: Value, groups: usize, stride: usize) -> Result<Value> {
    let window =
        Window { padding: Padding::SameUpper, strides: vec![stride; 2], ..Window::plain(2) };
    let sums = b.apply(Conv { window, groups, activation: Unary::Identity }, &[x, kernel])?;
    let channels = b.fact(kernel).shape().unwrap()[0];
    b.add(sums, weights(b, &[channels]))
}

/// The operators that remain of `build`, which gives its inner images and then its result.
///
/// Inner images that are outputs cannot be chained away, so a second model computes the result layer by
/// layer, as other tests check. Both must give the same bits.
#[track_caller]
fn chained(build: impl Fn(&Builder, Value) -> Result<Vec<Value>>) -> Vec<String> {
    let [mut graph, apart] = [1, usize::MAX].map(|wanted| {
        let builder = Builder::new();
        let x = builder.input(Fact::new(DType::F32, [None, None, None, Some(16)]));
        let port = |name: String, value| (Port::new(name, &builder.fact(value)), value);
        let images = build(&builder, x).unwrap().into_iter().rev().take(wanted).enumerate();
        let outputs = images.map(|(position, value)| port(position.to_string(), value)).collect();
        builder.finish_signature("main", vec![port("x".into(), x)], outputs).unwrap();
        builder.finish(Default::default())
    });
    let mut options = Options::default();
    options.threads = Some(2);
    let models = [graph.clone(), apart].map(|graph| Model::new(graph, &options).unwrap());
    for shape in [LARGE, SMALL, EMPTY] {
        let x = noise(&shape, 0);
        let [chain, apart] =
            models.each_ref().map(|it| it.run([("x", x.clone())]).unwrap().into_vec().remove(0));
        assert!(chain == apart, "they differ for {shape:?}");
    }
    optimize(&mut graph);
    let mut names = Vec::new();
    graph.blocks().for_each(|it| it.visit(&mut |node| names.push(node.operator_name().into())));
    names
}

#[test]
fn float_layers_run_in_bands() {
    let names = chained(|b, x| {
        let wide = b.unary(Unary::Relu, conv(b, x, weights(b, &[64, 1, 1, 16]), 1, 1)?)?;
        let summed = b.add(conv(b, wide, weights(b, &[16, 3, 3, 64]), 1, 1)?, x)?;
        Ok(vec![wide, summed, conv(b, summed, weights(b, &[5, 3, 3, 16]), 1, 2)?])
    });
    assert_eq!(names, ["ConvChain"]);
}

#[test]
fn a_residual_that_broadcasts_makes_them_run_whole() {
    let names = chained(|b, x| {
        let first_line = b.slice(x, 1, 0, 1)?;
        let wide = conv(b, x, weights(b, &[64, 1, 1, 16]), 1, 1)?;
        let summed = b.add(conv(b, wide, weights(b, &[16, 1, 1, 64]), 1, 1)?, first_line)?;
        let line = conv(b, first_line, weights(b, &[16, 1, 1, 16]), 1, 1)?;
        let grown = b.add(line, summed)?;
        Ok(vec![wide, summed, grown, conv(b, grown, weights(b, &[3, 1, 1, 16]), 1, 1)?])
    });
    assert_eq!(names, ["Slice", "ConvChain", "ConvChain"]);
}

#[test]
fn layers_of_bytes_run_in_bands() {
    let names = chained(|b, x| {
        let layer = |x, shape: [usize; 4], groups, levels| {
            rounded(b, conv(b, x, quantized_weights(b, &shape, 0)?, groups, 1)?, levels)
        };
        let x = rounded(b, x, INPUT)?;
        let wide = layer(x, [96, 1, 1, 16], 1, UNSIGNED)?;
        let filtered = layer(wide, [96, 3, 3, 1], 96, INPUT)?;
        let summed = b.add(layer(filtered, [16, 1, 1, 96], 1, OUTPUT)?, x)?;
        Ok(vec![wide, filtered, quantize(b, summed, UNSIGNED)?])
    });
    assert_eq!(names, ["Quantize", "ConvChain"]);
}
