//! What a whole model promises on a GPU.

use std::sync::Arc;
use std::time::Duration;

use tenrun_gpu::{GpuBackend, Settings};
use tenrun_graph::{Builder, Dim, Fact, Metadata, Port, Result, Value};
use tenrun_ops::{Binary, Cast, Concat, Gather, MatMul, Unary};
use tenrun_runner::{Model, Options, RunOptions};
use tenrun_tensor::{Budget, DType, ErrorKind, Limits, Tensor};

use crate::harness::{BASELINE, floats, open};

const WIDTH: usize = 64;

/// From rows `x` to `y`.
fn model(gpu: Option<&GpuBackend>, body: impl Fn(&Builder, Value) -> Result<Value>) -> Model {
    let (graph, fact) = (Builder::new(), Fact::new(DType::F32, [Dim::Unknown, WIDTH.into()]));
    let x = graph.input(fact.clone());
    let y = body(&graph, x).unwrap();
    graph
        .finish_signature(
            "main",
            vec![(Port::new("x", &fact), x)],
            vec![(Port::new("y", &graph.fact(y)), y)],
        )
        .unwrap();
    let mut options = Options::default();
    options.device = gpu.map(|gpu| Arc::new(gpu.clone()) as _);
    Model::new(graph.finish(Metadata::default()), &options).unwrap()
}

fn layers(graph: &Builder, x: Value, count: usize) -> Result<Value> {
    let weights = graph.apply(
        Binary::Mul,
        &[graph.constant(floats(&[WIDTH, WIDTH])), graph.constant(Tensor::scalar(0.125f32))],
    )?;
    (0..count).try_fold(x, |x, _| {
        graph.apply(Unary::Tanh, &[graph.apply(MatMul::default(), &[x, weights])?])
    })
}

fn two_layers(graph: &Builder, x: Value) -> Result<Value> {
    layers(graph, x, 2)
}

fn run(model: &Model, x: &Tensor) -> Tensor {
    model.run([("x", x.clone())]).unwrap().into_vec().remove(0)
}

#[track_caller]
fn assert_close(actual: &Tensor, expected: &Tensor) {
    assert_eq!(actual.shape(), expected.shape());
    let pairs = actual.as_slice::<f32>().unwrap().iter().zip(expected.as_slice::<f32>().unwrap());
    pairs.for_each(|(a, e)| assert!((a - e).abs() <= 1e-5, "{a} is not {e}"));
}

#[test]
fn a_warm_run_makes_nothing_and_moves_only_its_input_and_output() {
    let Some(gpu) = open(Settings::default()) else { return };
    let (on_gpu, x) = (model(Some(&gpu), two_layers), floats(&[300, WIDTH]));
    let mut runner = on_gpu.runner("main").unwrap();
    runner.set_input("x", x.clone()).unwrap();
    runner.invoke().unwrap();
    let traffic = runner.traffic(|it| it.invoke()).unwrap();
    assert_eq!([traffic.new_buffers, traffic.new_pipelines, traffic.cpu_steps], [0; 3]);
    assert_eq!([traffic.dispatches, traffic.transfers], [2, 2]);
    assert_close(runner.output("y").unwrap().tensor, &run(&model(None, two_layers), &x));
}

#[test]
fn carried_state_stays_on_the_device() {
    let Some(gpu) = open(BASELINE) else { return };
    let growing = |graph: &Builder, x| graph.apply(Concat { axis: 0 }, &[x, two_layers(graph, x)?]);
    let (on_cpu, mut x) = (model(None, growing), floats(&[1, WIDTH]));
    let mut runner = model(Some(&gpu), growing).runner("main").unwrap();
    runner.set_input("x", x.clone()).unwrap();
    runner.carry("y", "x").unwrap();
    for step in 0..4 {
        assert_eq!(runner.traffic(|it| it.invoke()).unwrap().transfers, u64::from(step == 0));
        x = run(&on_cpu, &x);
        assert_close(runner.output("y").unwrap().tensor, &x);
    }
}

#[test]
fn a_caller_keeps_tensors_on_the_device_for_any_model() {
    let Some(gpu) = open(BASELINE) else { return };
    let (on_gpu, on_cpu, x) =
        (model(Some(&gpu), two_layers), model(None, two_layers), floats(&[3, WIDTH]));
    let keep = |x: &Tensor| {
        on_gpu
            .run_with([("x", x)], &RunOptions::new().keep_on_device(["y"]))
            .unwrap()
            .into_vec()
            .remove(0)
    };
    let once = keep(&on_gpu.upload(&x).unwrap());
    let twice = keep(&once);
    assert!(once.is_on_device() && twice.is_on_device());
    let expected = run(&on_cpu, &run(&on_cpu, &x));
    assert_close(&twice, &expected);
    assert_close(&run(&on_cpu, &once), &expected);
    assert_close(&run(&model(open(BASELINE).as_ref(), two_layers), &once), &expected);
}

#[test]
fn threads_share_a_model() {
    let Some(gpu) = open(BASELINE) else { return };
    let (on_gpu, on_cpu) = (&model(Some(&gpu), two_layers), &model(None, two_layers));
    std::thread::scope(|scope| {
        for rows in 1..5 {
            let x = floats(&[rows, WIDTH]);
            scope.spawn(move || {
                (0..20).for_each(|_| assert_close(&run(on_gpu, &x), &run(on_cpu, &x)))
            });
        }
    });
}

#[test]
fn what_has_no_kernel_runs_on_the_cpu_and_says_why() {
    let Some(gpu) = open(BASELINE) else { return };
    let mixed = |graph: &Builder, x| {
        two_layers(graph, graph.apply(Unary::Asinh, &[two_layers(graph, x)?])?)
    };
    let (on_gpu, x) = (model(Some(&gpu), mixed), floats(&[3, WIDTH]));
    assert_close(&run(&on_gpu, &x), &run(&model(None, mixed), &x));
    let [step] = on_gpu.cpu_steps() else { panic!("{:?}", on_gpu.cpu_steps()) };
    assert!(step.operator == "Asinh" && step.reason.contains("no GPU kernel"), "{step:?}");
}

#[test]
fn a_bad_index_fails_one_call() {
    let Some(gpu) = open(BASELINE) else { return };
    let lookup = |graph: &Builder, x| {
        let (table, indices) =
            (graph.constant(floats(&[4, WIDTH])), graph.apply(Cast(DType::I64), &[x])?);
        two_layers(graph, graph.apply(Gather { axis: 0, batch_axes: 0 }, &[table, indices])?)
    };
    let (on_gpu, x) = (model(Some(&gpu), lookup), floats(&[1, WIDTH]));
    let error = on_gpu.run([("x", Tensor::new([1, WIDTH], [9f32; WIDTH]).unwrap())]).unwrap_err();
    assert!(error.to_string().contains("index 9 is out of range"), "{error}");
    assert_close(&run(&on_gpu, &x), &run(&model(None, lookup), &x));
}

#[test]
fn a_deadline_ends_long_work_and_the_next_call_is_sound() {
    let Some(gpu) = open(Settings { piece_cost: Some(1 << 20), ..BASELINE }) else { return };
    let (on_gpu, x) = (model(Some(&gpu), |graph, x| layers(graph, x, 200)), floats(&[2, WIDTH]));
    let (expected, large) =
        (run(&on_gpu, &x), Tensor::zeros(DType::F32, [1 << 17, WIDTH]).unwrap());
    let error = on_gpu
        .run_with([("x", &large)], &RunOptions::new().timeout(Duration::from_millis(100)))
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert_eq!(run(&on_gpu, &x), expected);
}

#[test]
fn device_memory_counts_against_the_budget() {
    let Some(gpu) = open(BASELINE) else { return };
    let mut limits = Limits::default();
    limits.memory = 1 << 20;
    let budget = Budget::new(limits);
    let (on_gpu, x) = (budget.scope(|| model(Some(&gpu), two_layers)), floats(&[2, WIDTH]));
    assert!(budget.used() >= 4 * WIDTH * WIDTH);
    // One tensor of these rows fits, and two do not.
    let error = on_gpu.run([("x", floats(&[3000, WIDTH]))]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    assert_close(&run(&on_gpu, &x), &run(&model(None, two_layers), &x));
    drop(on_gpu);
    assert_eq!(budget.used(), 0);
}

#[test]
fn rows_too_many_for_one_buffer_are_refused_by_name() {
    let Some(gpu) = open(Settings { most_bound_bytes: Some(1 << 16), ..BASELINE }) else { return };
    let error = model(Some(&gpu), two_layers).run([("x", floats(&[1000, WIDTH]))]).unwrap_err();
    assert!(error.to_string().contains("more than the 65536"), "{error}");
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(gpu) = open(BASELINE) else { return };
    let (on_gpu, x) = (model(Some(&gpu), two_layers), floats(&[2, WIDTH]));
    let (expected, kept) = (run(&on_gpu, &x), on_gpu.upload(&x).unwrap());
    gpu.lose();
    for _ in 0..2 {
        assert_eq!(on_gpu.run([("x", x.clone())]).unwrap_err().kind(), ErrorKind::Device);
    }
    assert!(matches!(kept.as_bytes(), Err(tenrun_tensor::Error::Device(_))));
    assert_eq!(run(&model(open(BASELINE).as_ref(), two_layers), &x), expected);
}
