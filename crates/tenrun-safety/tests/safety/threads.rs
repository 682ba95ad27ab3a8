//! Many threads on one model and one pool, beside calls that fail.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use tenrun::custom::{Context, Fact, Facts, Lowering, Operator, Result, rule_in};
use tenrun::io::ModelFile;
use tenrun::{CancelToken, ErrorKind, Format, Interrupt, Loader, Model, Tensor};
use tenrun_safety::FIXTURES;

use crate::onnx::file;
use crate::random::Random;
use crate::{limits, run};

const THREADS: usize = 16;

fn pixels(batch: usize) -> [(&'static str, Tensor); 1] {
    let random = &mut Random::new("pixels", batch as u64);
    [("pixels", Tensor::from_fn([batch, 8, 8, 1], |_| random.below(17) as f32 / 16.0).unwrap())]
}

#[test]
fn every_thread_gets_the_answer_of_a_lone_run() {
    let batches = [1, 2, 7, 64, 200];
    for name in ["digits.onnx", "digits.tflite", "tfjs-graph", "tfjs-layers"] {
        let open = |threads| {
            Loader::new().threads(threads).open(format!("{FIXTURES}/digits/{name}")).unwrap()
        };
        let (alone, shared, start) = (open(1), open(4), Barrier::new(THREADS));
        let expected = batches.map(|batch| alone.run(pixels(batch)).unwrap()[0].clone());
        let caller = |number: usize| {
            let mut runner = shared.runner("serving_default").unwrap();
            let random = &mut Random::new(name, number as u64);
            start.wait();
            for _ in 0..10 {
                let which = random.below(batches.len());
                let (inputs, expected) = (pixels(batches[which]), &expected[which]);
                // A call that is cut short must leave nothing behind; one that is not must be right.
                let deadline = Interrupt::after(Duration::from_micros(random.below(1000) as u64));
                match deadline.scope(|| shared.run(inputs.clone())) {
                    Ok(outputs) => assert_eq!(outputs[0], *expected),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Timeout),
                }
                assert_eq!(shared.run(inputs.clone()).unwrap()[0], *expected);
                runner.set_input("pixels", inputs[0].1.clone()).unwrap();
                runner.invoke().unwrap();
                assert_eq!(*runner.output("probabilities").unwrap(), *expected);
            }
        };
        thread::scope(|scope| {
            (0..THREADS).for_each(|number| _ = scope.spawn(move || caller(number)))
        });
    }
}

/// Copies its input, after calling its function with the first element on the pool's threads.
struct Calling<F>(F);

impl<F> std::fmt::Debug for Calling<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Calling")
    }
}

impl<F: Fn(f32) + Send + Sync + 'static> Operator for Calling<F> {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Ok(inputs.to_vec())
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let first = inputs[0].as_slice::<f32>()?[0];
        context.threads().run(8, &|_, _| self.0(first));
        outputs[0] = inputs[0].clone();
        Ok(())
    }
}

pub fn calling(
    loader: Loader,
    text: &str,
    call: impl Fn(f32) + Clone + Send + Sync + 'static,
) -> Model {
    let lowering = Lowering::operator(move |_| Ok(Calling(call.clone())));
    let loader = loader.operator(Format::Onnx, rule_in("local", "Call", .., lowering));
    loader.load(&ModelFile::from_bytes(file(&[1], text)).unwrap()).unwrap()
}

#[test]
fn the_model_and_its_pool_outlive_a_panic_and_a_cancel_on_the_pools_threads() {
    let token = CancelToken::default();
    let interrupt = Interrupt::on(token.clone());
    let text =
        "c = local.Call x; m = Expand c [300,300]; p = MatMul m m; y = ReduceMax p keepdims=0";
    let model = calling(Loader::new().threads(4), text, move |x| match x {
        ..0.0 => std::panic::resume_unwind(Box::new("too low")),
        0.0 => token.cancel(),
        _ => {}
    });
    for _ in 0..3 {
        let error = run(&model, [-1f32]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert!(
            error.to_string().ends_with("(Calling): the operator panicked: too low"),
            "{error}"
        );
        assert_eq!(run(&model, [2f32]), Ok(Tensor::scalar(1200f32)));
        assert_eq!(
            interrupt.scope(|| run(&model, [0f32])).unwrap_err().kind(),
            ErrorKind::Cancelled
        );
        assert_eq!(run(&model, [3f32]), Ok(Tensor::scalar(2700f32)));
    }
}

#[test]
fn the_buffers_of_finished_calls_give_way() {
    static MEETING: Barrier = Barrier::new(2);
    let loader = Loader::new().threads(1).limits(limits(|it| it.memory = 4 << 20));
    let text = "c = local.Call x; s = Cast c to=7; e = Expand 1.0 s; y = ReduceSum e keepdims=0";
    let model = calling(loader, text, |x| _ = (x < 500_000.0).then(|| MEETING.wait()));
    // Two calls at once leave two sets of buffers.
    thread::scope(|scope| {
        (0..2).for_each(|_| _ = scope.spawn(|| run(&model, [400_000f32]).unwrap()))
    });
    assert_eq!(run(&model, [900_000f32]), Ok(Tensor::scalar(900_000f32)));
}
