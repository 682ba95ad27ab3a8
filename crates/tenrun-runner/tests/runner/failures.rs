use std::time::Duration;

use tenrun_graph::{Context, Fact, Facts, Operator, Result};
use tenrun_ops::{Build, Compare};
use tenrun_runner::{Model, RunOptions};
use tenrun_tensor::{Budget, CancelToken, DType, ErrorKind, Interrupt, Limits, Tensor};

use crate::built;

/// Turns forever if `x` is positive.
fn endless() -> Model {
    built(|b, x| {
        let is_positive = b.binary(Compare::Greater, x, 0.0)?;
        Ok(b.repeat_while(is_positive, &[x], |same| Ok((is_positive, same.to_vec())))?[0])
    })
}

#[test]
fn a_deadline_or_a_token_ends_an_endless_loop() {
    let (model, token) = (endless(), CancelToken::default());
    let spin = || model.run([("x", [1f32].into())]).unwrap_err().kind();
    assert_eq!(Interrupt::after(Duration::from_millis(20)).scope(spin), ErrorKind::Timeout);

    let interrupt = Interrupt::on(token.clone());
    std::thread::scope(|scope| {
        let call = scope.spawn(|| interrupt.scope(spin));
        token.cancel();
        assert_eq!(call.join().unwrap(), ErrorKind::Cancelled);
    });
    assert_eq!(model.run([("x", [0f32].into())]).unwrap()[0], [0f32].into());
}

#[test]
fn options_bound_each_call_that_uses_them() {
    let (model, token) = (endless(), CancelToken::default());
    let options = RunOptions::new().timeout(Duration::from_millis(20)).cancel(token.clone());
    let spin = || model.run_with([("x", Tensor::from([1f32]))], &options).unwrap_err().kind();
    assert_eq!(spin(), ErrorKind::Timeout);
    token.cancel();
    assert_eq!(spin(), ErrorKind::Cancelled);
}

#[test]
fn the_budget_of_loading_covers_every_run() {
    let mut limits = Limits::default();
    limits.memory = 1 << 20;
    let model = Budget::new(limits).scope(|| built(|b, x| b.expand(x, b.cast(x, DType::I64)?)));
    let run = |len: f32| model.run([("x", [len].into())]).map(|outputs| outputs[0].len());
    assert_eq!(run(300_000.0).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(run(200_000.0), Ok(200_000));
}

#[derive(Debug)]
struct PanicsOnNegative;

impl Operator for PanicsOnNegative {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Ok(inputs.to_vec())
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        assert!(*inputs[0].item::<f32>()? >= 0.0);
        outputs[0] = inputs[0].clone();
        Ok(())
    }
}

#[test]
fn a_runner_outlives_a_panic_with_its_outputs_intact() {
    let mut runner =
        built(|b, x| b.apply(PanicsOnNegative, &[b.sub(x, 1.0)?])).runner("main").unwrap();
    for (x, succeeds, y) in [(3f32, true, 2f32), (0.0, false, 2.0), (5.0, true, 4.0)] {
        runner.set_input("x", [x].into()).unwrap();
        assert_eq!(runner.invoke().is_ok(), succeeds);
        assert_eq!(*runner.output("y").unwrap(), [y].into());
    }
}

#[test]
fn allocating_finds_shapes_that_do_not_fit() {
    let mut runner = built(|b, x| {
        b.set_origin("pairs");
        b.reshape(x, &[-1, 2])
    })
    .runner("main")
    .unwrap();
    runner.resize_input("x", [3]).unwrap();
    let message = runner.allocate_tensors().unwrap_err().to_string();
    assert_eq!(message, r#"node "pairs" (Reshape): cannot reshape float32[3] to [-1, 2]"#);
    runner.resize_input("x", [6]).unwrap();
    runner.allocate_tensors().unwrap();
    assert_eq!(runner.output("y").unwrap().shape(), &[3, 2]);
}
