//! Runs one operator on the GPU, and compares its results with the CPU's.

use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use tenrun_gpu::{GpuBackend, Settings};
use tenrun_graph::backend::{Backend, WeightStore};
use tenrun_graph::ir::{Action, Node, Place, Values};
use tenrun_graph::{Context, Fact, Operator, Result, evaluate};
use tenrun_tensor::{DType, Tensor};

pub const BASELINE: Settings =
    Settings { variant: None, is_baseline: true, most_bound_bytes: None, piece_cost: None };

/// A device of its own, if there is an adapter.
pub fn open(settings: Settings) -> Option<GpuBackend> {
    static HAS_ADAPTER: OnceLock<bool> = OnceLock::new();
    let has_adapter = *HAS_ADAPTER.get_or_init(|| {
        let has_adapter = !tenrun_gpu::adapters().is_empty();
        if !has_adapter {
            // The test harness would capture `eprintln!`.
            _ = writeln!(std::io::stderr(), "SKIPPED: the GPU tests, since there is no adapter");
        }
        has_adapter
    });
    assert!(has_adapter || std::env::var_os("TENRUN_REQUIRE_GPU").is_none(), "there is no adapter");
    has_adapter.then(|| pollster::block_on(GpuBackend::request(None, settings)).unwrap())
}

/// Tries `count` cases. Each new kind of case compiles a shader, so they are few, and the same
/// on each run unless `PROPTEST_CASES` asks for more.
pub fn for_cases<S: Strategy>(
    settings: Settings,
    count: u32,
    cases: S,
    test: impl Fn(&GpuBackend, S::Value),
) {
    let Some(gpu) = open(settings) else { return };
    let count = std::env::var("PROPTEST_CASES").map_or(count, |it| it.parse().unwrap());
    let config = Config {
        cases: count,
        max_shrink_iters: 32,
        failure_persistence: None,
        ..Config::default()
    };
    let seed = [settings.variant.map_or(0, |it| 1 + it as u8); 32];
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &seed));
    let outcome = runner.run(&cases, |case| {
        test(&gpu, case);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("with {settings:?}: {failure}"));
}

fn scrambled(at: usize, shape: &[usize]) -> u32 {
    let seed = shape.iter().fold(at as u64 + 1, |seed, &size| seed * 31 + size as u64);
    let mixed = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

/// Between -1 and 1, in steps that `f16` holds too.
pub fn floats(shape: &[usize]) -> Tensor {
    Tensor::from_fn(shape, |at| (scrambled(at, shape) % 513) as f32 / 256.0 - 1.0).unwrap()
}

/// Integers in `range`, as elements of `dtype`.
pub fn integers(dtype: DType, shape: &[usize], range: std::ops::Range<i64>) -> Tensor {
    let within = |at| range.start + i64::from(scrambled(at, shape)) % (range.end - range.start);
    Tensor::from_fn(shape, within).unwrap().cast(dtype).unwrap()
}

/// Any bytes.
pub fn levels(dtype: DType, shape: &[usize]) -> Tensor {
    integers(dtype, shape, if dtype == DType::I8 { -128..128 } else { 0..256 })
}

/// One operator with its inputs.
pub struct Case {
    operator: Arc<dyn Operator>,
    inputs: Vec<Tensor>,
    constants: Vec<usize>,
    /// The error that is allowed, relative to an element or to `floor`, whichever is larger.
    tolerance: f64,
    floor: f64,
}

impl Case {
    pub fn new(operator: impl Operator, inputs: impl IntoIterator<Item = Tensor>) -> Self {
        let (operator, inputs) = (Arc::new(operator), Vec::from_iter(inputs));
        Self { operator, inputs, constants: Vec::new(), tolerance: 0.0, floor: 1.0 }
    }

    /// The inputs that are weights.
    pub fn constants(self, constants: impl IntoIterator<Item = usize>) -> Self {
        Self { constants: Vec::from_iter(constants), ..self }
    }

    /// For floats that are rounded along the way.
    pub fn within(self, tolerance: f64, floor: f64) -> Self {
        Self { tolerance, floor, ..self }
    }

    /// The GPU must give what the CPU gives, and compute it itself.
    #[track_caller]
    pub fn check(&self, gpu: &GpuBackend) {
        let expected = self.on_cpu().unwrap();
        let facts = Vec::from_iter(expected.iter().map(Fact::of));
        for (actual, expected) in self.on_gpu(gpu, &facts).unwrap().iter().zip(&expected) {
            assert_eq!(Fact::of(actual), Fact::of(expected));
            if !expected.dtype().is_float() && self.tolerance == 0.0 {
                assert!(actual == expected, "{:?}: {actual} is not {expected}", self.operator);
            }
            let [actual, expected] = [actual, expected].map(|it| it.cast_to_vec::<f64>().unwrap());
            for (at, (a, e)) in actual.into_iter().zip(expected).enumerate() {
                let is_near =
                    e.is_finite() && (a - e).abs() <= self.tolerance * e.abs().max(self.floor);
                assert!(
                    a == e || is_near || a.is_nan() && e.is_nan(),
                    "{:?}: element {at} is {a}, not {e}",
                    self.operator
                );
            }
        }
    }

    pub fn on_cpu(&self) -> Result<Vec<Tensor>> {
        evaluate(&*self.operator, &Vec::from_iter(&self.inputs), &mut Context::serial())
    }

    pub fn on_gpu(&self, gpu: &GpuBackend, outputs: &[Fact]) -> Result<Vec<Tensor>> {
        let mut values = Values::default();
        let add = |(at, input): (usize, &Tensor)| {
            values.add(Fact::of(input), self.constants.contains(&at).then(|| input.clone().into()))
        };
        let node = Node {
            name: "case".into(),
            action: Action::Compute(self.operator.clone()),
            place: Place::Device,
            inputs: self.inputs.iter().enumerate().map(add).collect(),
            outputs: outputs.iter().map(|fact| values.add(fact.clone(), None)).collect(),
        };
        assert_eq!(gpu.refusal(&node, &values), None, "{:?}", self.operator);
        let bound = gpu.bind(&node, &values, &WeightStore::default())?.unwrap();

        let (mut session, mut inputs, mut results) =
            (gpu.session().unwrap(), Vec::new(), Vec::new());
        for &at in &bound.inputs {
            let is_uploaded = gpu.place_of_input(&node, at, &values) == Some(Place::Device);
            inputs.push(if is_uploaded {
                session.upload(&self.inputs[at])?
            } else {
                self.inputs[at].clone()
            });
        }
        for fact in outputs {
            results.push(session.allocate(fact.dtype, &fact.shape().unwrap())?);
        }
        let mut context = Context::serial();
        context.session = Some(session);
        bound.operator.evaluate(&Vec::from_iter(&inputs), &mut results, &mut context)?;

        let session = context.device()?;
        assert_eq!(session.traffic().cpu_steps, 0, "{:?} fell back on the host", self.operator);
        let mut arrival = session.download(&Vec::from_iter(&results));
        loop {
            match arrival.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())) {
                Poll::Ready(tensors) => return tensors,
                Poll::Pending => session.wait()?,
            }
        }
    }
}
