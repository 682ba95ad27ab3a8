//! What each C interface adds to a call, on a model that does next to nothing.

#![allow(missing_docs, reason = "criterion's macros make public items")]

#[path = "../crates/tenrun-capi/tests/capi/client.rs"]
mod client;

use std::hint::black_box;

use client::{Runner, Session, fixture};
use criterion::{Criterion, criterion_group, criterion_main};
use tenrun::{Loader, RunOptions, TensorView};

const MODEL: &str = "signatures/add_sub.tflite";

/// Each call takes its input from an array, and leaves its output in one.
fn calls(criterion: &mut Criterion) {
    let model = Loader::new().threads(1).open(fixture(MODEL)).unwrap();
    let (names, x, mut y) = ([c"x", c"output_0"], [2f32], [0f32]);

    let options = RunOptions::new().signature("add");
    criterion.bench_function("Model::run_with", |bencher| {
        bencher.iter(|| {
            let outputs = model.run_with([("x", TensorView::new([1], &x).unwrap())], &options);
            black_box(&mut y).copy_from_slice(outputs.unwrap()[0].as_slice().unwrap());
        });
    });
    let session = Session::open(MODEL, c"add").unwrap();
    criterion.bench_function("OrtApi::Run", |it| it.iter(|| session.run(names, &[1], &x, &mut y)));

    let mut runner = model.runner("add").unwrap();
    criterion.bench_function("SignatureRunner::invoke", |bencher| {
        bencher.iter(|| {
            runner.input_mut("x").unwrap().copy_from_slice(&x);
            runner.invoke().unwrap();
            black_box(&mut y)
                .copy_from_slice(runner.output("output_0").unwrap().as_slice().unwrap());
        });
    });
    let mut runner = Runner::open(MODEL, c"add", names);
    criterion
        .bench_function("TfLiteSignatureRunnerInvoke", |it| it.iter(|| runner.run(&x, &mut y)));
}

criterion_group!(benches, calls);
criterion_main!(benches);
