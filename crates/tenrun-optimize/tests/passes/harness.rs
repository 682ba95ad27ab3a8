use tenrun_cpu::CpuBackend;
use tenrun_graph::{Builder, Fact, Graph, Port, Result, Value};
use tenrun_ops::{Build, Conv, Padding, Unary, Window};
use tenrun_optimize::Backends;
use tenrun_runner::{Model, Options};
use tenrun_tensor::{DType, Tensor};

/// Values between -1 and 1 that differ with the shape and the seed.
pub fn noise(shape: &[usize], seed: usize) -> Tensor {
    Tensor::from_fn(shape, |at| ((at + 7 * seed + shape.len()) as f32 * 12.9898).sin()).unwrap()
}

pub fn weights(builder: &Builder, shape: &[usize]) -> Value {
    builder.constant(noise(shape, 99))
}

/// A 3×3 convolution that keeps the size of an image.
pub fn conv(builder: &Builder, x: Value, channels: usize) -> Result<Value> {
    let window = Window { padding: Padding::SameUpper, ..Window::plain(2) };
    let kernel = weights(builder, &[channels, 3, 3, channels]);
    builder.apply(Conv { window, groups: 1, activation: Unary::Identity }, &[x, kernel])
}

/// [`conv`] as an importer of channels-first models builds it.
pub fn channels_first_conv(builder: &Builder, x: Value, channels: usize) -> Result<Value> {
    builder.to_channels_first(conv(builder, builder.to_channels_last(x, 4)?, channels)?, 4)
}

/// Builds a graph of one input, checks that the passes keep its results, and gives the names of
/// the operators that remain.
#[track_caller]
pub fn optimized(
    shape: &[usize],
    build: impl FnOnce(&Builder, Value) -> Result<Vec<Value>>,
) -> Vec<String> {
    optimized_within(0.0, shape, build)
}

/// [`optimized`], where integer results may differ by some `steps`.
#[track_caller]
pub fn optimized_within(
    steps: f64,
    shape: &[usize],
    build: impl FnOnce(&Builder, Value) -> Result<Vec<Value>>,
) -> Vec<String> {
    let builder = Builder::new();
    let sizes = shape.iter().enumerate().map(|(axis, &size)| (axis > 0).then_some(size));
    let x = builder.input(Fact::new(DType::F32, sizes));
    let port = |name: String, value| (Port::new(name, &builder.fact(value)), value);
    let outputs = build(&builder, x).unwrap().into_iter().enumerate();
    let outputs = outputs.map(|(position, value)| port(position.to_string(), value)).collect();
    builder.finish_signature("main", vec![port("x".into(), x)], outputs).unwrap();
    let mut graph = builder.finish(Default::default());

    let [plain, fast] = [false, true].map(|optimize| load(graph.clone(), optimize));
    compare(&plain, &fast, &noise(shape, 0), steps);
    optimize(&mut graph);
    let mut names = Vec::new();
    graph
        .blocks()
        .for_each(|block| block.visit(&mut |node| names.push(node.operator_name().into())));
    names
}

/// Runs the passes, the CPU's own too.
pub fn optimize(graph: &mut Graph) {
    tenrun_optimize::optimize(graph, Backends { host: &CpuBackend::default(), device: None })
        .unwrap();
}

fn load(graph: Graph, optimize: bool) -> Model {
    let mut options = Options::default();
    options.optimize = optimize;
    Model::new(graph, &options).unwrap()
}

/// Compares on `tame`, on copies of it with one wild element, and on an empty batch.
#[track_caller]
fn compare(plain: &Model, fast: &Model, tame: &Tensor, steps: f64) {
    let run = |model: &Model, x: &Tensor| model.run([("x", x.clone())]).map(|it| it.into_vec());
    let steps_for = |output: &Tensor| if output.dtype().is_integer() { steps } else { 0.0 };
    let usual = run(plain, tame).unwrap();
    for (expected, actual) in usual.iter().zip(&run(fast, tame).unwrap()) {
        assert_close(actual, expected, steps_for(expected));
    }

    for place in [0, tame.len() / 3, tame.len() - 1] {
        let with = |wild: f32| {
            let mut x = tame.clone();
            x.as_mut_slice().unwrap()[place] = wild;
            x
        };
        let with_nan = run(plain, &with(f32::NAN)).unwrap();
        for wild in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -3.4e38, 1e5] {
            let [expected, actual] = [plain, fast].map(|model| run(model, &with(wild)).unwrap());
            for output in 0..usual.len() {
                let tolerance = tolerance(&usual[output], steps_for(&usual[output]));
                let [usual, with_nan, expected, actual] =
                    [&usual, &with_nan, &expected, &actual].map(|it| numbers(&it[output]));
                for (at, &actual) in actual.iter().enumerate() {
                    // What depends on an outlier may round in any way, or overflow earlier.
                    let is_independent = usual[at] == with_nan[at] && usual[at] == expected[at];
                    let is_right = match is_independent {
                        true => actual == usual[at] || (actual - usual[at]).abs() <= tolerance,
                        false => !wild.is_nan() || actual.is_nan() == expected[at].is_nan(),
                    };
                    assert!(is_right, "with {wild} at {place}, {actual} is not {}", expected[at]);
                }
            }
        }
    }

    let mut shape = tame.shape().clone();
    shape[0] = 0;
    let empty = Tensor::zeros(DType::F32, shape).unwrap();
    if let Ok(expected) = run(plain, &empty) {
        for (expected, actual) in expected.iter().zip(&run(fast, &empty).unwrap()) {
            assert_close(actual, expected, steps_for(expected));
        }
    }
}

fn numbers(tensor: &Tensor) -> Vec<f64> {
    tensor.cast_to_vec().unwrap()
}

fn tolerance(expected: &Tensor, steps: f64) -> f64 {
    let sizes = numbers(expected).into_iter().map(f64::abs).filter(|size| size.is_finite());
    if steps > 0.0 { steps } else { 1e-4 * sizes.fold(0.1, f64::max) }
}

#[track_caller]
pub fn assert_close(actual: &Tensor, expected: &Tensor, steps: f64) {
    assert_eq!(Fact::of(actual), Fact::of(expected));
    let tolerance = tolerance(expected, steps);
    for (a, e) in numbers(actual).into_iter().zip(numbers(expected)) {
        assert!(a == e || (a - e).abs() <= tolerance || a.is_nan() && e.is_nan(), "{a} is not {e}");
    }
}
