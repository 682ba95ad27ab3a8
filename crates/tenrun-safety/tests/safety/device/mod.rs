//! A second back end takes some operators, and the answers stay those of the CPU alone.

mod remote;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use tenrun::{DType, Tensor};
use tenrun_graph::{Graph, Role};
use tenrun_runner::{Model, Options};
use tenrun_safety::{Sample, onnx_samples, tfjs_samples, tflite_samples};

use self::remote::{Device, Remote};
use crate::import;
use crate::onnx::{file, graph, model, node, nodes, repeat};

const FEW: &[Role] = &[Role::Multiplies, Role::Maps];
const MANY: &[Role] = &[
    Role::Multiplies,
    Role::Maps,
    Role::Combines,
    Role::Converts,
    Role::Decides,
    Role::Joins,
    Role::Rearranges,
    Role::Repeats,
    Role::Resamples,
    Role::Selects,
];

fn with_device(graph: Graph, roles: &'static [Role], optimize: bool) -> (Model, Arc<Device>) {
    let (mut options, device) = (Options::default(), Arc::<Device>::default());
    options.device = Some(Arc::new(Remote { roles, device: device.clone() }));
    options.optimize = optimize;
    (Model::new(graph, &options).unwrap(), device)
}

fn load(model: Vec<u8>, roles: &'static [Role]) -> (Model, Arc<Device>) {
    with_device(import(&Sample { model, ..Sample::default() }).unwrap(), roles, true)
}

/// The uploads, dispatches and downloads since the last look.
fn traffic(device: &Device) -> [usize; 3] {
    [&device.uploads, &device.dispatches, &device.downloads].map(|count| count.swap(0, Relaxed))
}

fn run(model: &Model, inputs: &[Tensor]) -> Option<Vec<Tensor>> {
    let ports = model.default_signature().ok()?.inputs.iter().filter(|it| it.default.is_none());
    Some(model.run(ports.map(|port| &port.name).zip(inputs.iter().cloned())).ok()?.into_vec())
}

fn is_close(actual: &Tensor, expected: &Tensor) -> bool {
    if !expected.dtype().is_float() || actual.shape() != expected.shape() {
        return expected.dtype() == DType::Variant || actual == expected;
    }
    let [actual, expected] = [actual, expected].map(|it| it.cast_to_vec::<f64>().unwrap());
    let sizes = expected.iter().map(|it| it.abs()).filter(|it| it.is_finite());
    let tolerance = 1e-5 * sizes.fold(1.0, f64::max);
    let agree =
        |(a, e): (&f64, &f64)| a == e || (a - e).abs() <= tolerance || a.is_nan() && e.is_nan();
    actual.iter().zip(&expected).all(agree)
}

#[test]
fn the_importers_models_give_the_same_answers() {
    let (mut on_device, mut wrong) = (0, Vec::new());
    for sample in [onnx_samples(), tflite_samples(), tfjs_samples()].concat() {
        let Some(graph) = import(&sample) else { continue };
        let (mut has_product, mut is_exact) = (false, true);
        for block in graph.blocks() {
            block.visit(&mut |node| {
                has_product |= node.role() == Role::Multiplies;
                // The CPU's integer kernels round otherwise than floats do.
                is_exact &= !node.is_stateful() && !node.is::<tenrun_ops::Quantize>();
            });
        }
        for (roles, optimize) in [(FEW, true), (MANY, true), (MANY, false)] {
            let mut options = Options::default();
            options.optimize = optimize;
            let load = || Model::new(graph.clone(), &options).ok();
            let alone = (has_product && (is_exact || !optimize)).then(load).flatten();
            let Some(expected) = alone.and_then(|it| run(&it, &sample.inputs)) else { continue };
            let (model, device) = with_device(graph.clone(), roles, optimize);
            let actual = run(&model, &sample.inputs);
            if !actual.is_some_and(|it| it.iter().zip(&expected).all(|(a, e)| is_close(a, e))) {
                wrong.push(sample.name.clone());
            }
            on_device += usize::from(traffic(&device)[1] > 0);
        }
    }
    assert!(wrong.is_empty() && on_device > 300, "{on_device} used the device; wrong: {wrong:?}");
}

const SWAP: &str = "[[0.0,1.0],[1.0,0.0]]";

#[test]
fn weights_go_up_once_and_only_results_come_down() {
    let text = format!(
        "p = MatMul x {SWAP}; r = Relu p; q = MatMul r {SWAP}; s = Shape q; t = Abs s; f = Reshape q t; y = Mul f f"
    );
    let (model, device) = load(file(&[-1, 2], &text), MANY);
    assert_eq!(traffic(&device), [1, 0, 0]);
    for _ in 0..2 {
        let y = run(&model, &[Tensor::new([1, 2], [3f32, -1.0]).unwrap()]).unwrap();
        assert_eq!(y[0].to_vec::<f32>().unwrap(), [9.0, 0.0]);
        assert_eq!(traffic(&device), [1, 3, 1]);
    }
}

#[test]
fn a_small_island_stays_on_the_host() {
    let (model, device) = load(file(&[2], "n = Neg x; y = Abs n"), MANY);
    assert_eq!(run(&model, &[[3f32, -1.0].into()]).unwrap(), [[3f32, 1.0].into()]);
    assert_eq!(traffic(&device), [0, 0, 0]);
}

#[test]
fn a_run_pauses_inside_branches_and_loops() {
    let body = format!("p = MatMul old {SWAP}; new = Add p outer");
    let then = graph(&[], vec![repeat("3", "x", &body, "last")], &["last"]);
    let choice = node("y = If positive").with_graph("then_branch", then);
    let choice = choice.with_graph("else_branch", graph(&[], nodes("z = Neg outer"), &["z"]));
    let start =
        "outer = MatMul x [[2.0,0.0],[0.0,3.0]]; sum = ReduceSum outer; positive = Greater sum 0.0";
    let (model, device) = load(model(&[2], [nodes(start), vec![choice]].concat()).encode(), FEW);

    // [1, 2] becomes [4, 7], then [9, 10], then [12, 15].
    for (x, expected, pauses) in [([1f32, 2.0], [12f32, 15.0], 2), ([-1.0, -1.0], [2.0, 3.0], 1)] {
        assert_eq!(run(&model, &[x.into()]).unwrap(), [expected.into()]);
        let paused = |wants_pause| {
            let (options, mut count) = (tenrun::RunOptions::new(), 0);
            let mut call = pin!(model.run_async([("x", x.into())], &options, wants_pause));
            let outputs = loop {
                match call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(outputs) => break outputs.unwrap(),
                    Poll::Pending => (count, ()) = (count + 1, device.drain()),
                }
            };
            assert_eq!(outputs[0], expected.into());
            count
        };
        assert_eq!(paused(|| false), pauses);
        assert!(paused(|| true) > pauses + 3);
    }
}

#[test]
fn a_failure_on_the_device_is_an_error_and_the_next_run_is_sound() {
    let text = format!("p = MatMul x {SWAP}; i = Cast x to=7; y = Gather p i");
    let (model, _) = load(file(&[2], &text), MANY);
    let error = model.run([("x", [0f32, 5.0].into())]).unwrap_err();
    assert!(error.to_string().contains("index 5 is out of range"), "{error}");
    assert_eq!(run(&model, &[[0f32, 1.0].into()]).unwrap(), [[1f32, 0.0].into()]);
}
