//! Inputs that a call borrows, and outputs that go into the caller's buffers.

use std::sync::{Arc, Mutex};

use tenrun_graph::{Context, Fact, Facts, Operator, Result};
use tenrun_ops::{Build, Compare, Unary};
use tenrun_runner::{Error, Model, OutputBuffer, RunOptions};
use tenrun_tensor::{DType, ErrorKind, Interrupt, Tensor, TensorView};

use crate::{built, built_with_outputs};

/// Notes where its input lies and keeps a clone of it, then panics if it is negative.
#[derive(Clone, Debug, Default)]
struct Keeper(Arc<Mutex<Vec<(usize, Tensor)>>>);

impl Operator for Keeper {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Ok(inputs.to_vec())
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let values = inputs[0].as_slice::<f32>()?;
        self.0.lock().unwrap().push((values.as_ptr().addr(), inputs[0].clone()));
        assert!(values[0] >= 0.0);
        outputs[0].as_mut_slice()?.copy_from_slice(values);
        Ok(())
    }
}

fn run_on(model: &Model, x: &[f32]) -> tenrun_runner::Result<Tensor> {
    model.run_with([("x", TensorView::new([x.len()], x)?)], &RunOptions::new())?.remove("y")
}

#[test]
fn an_operator_reads_a_view_in_place_and_can_keep_only_a_copy() {
    let keeper = Keeper::default();
    let model = built(|b, x| b.apply(keeper.clone(), &[b.reshape(x, &[-1, 1])?]));
    for first in [1.0, -1.0] {
        let mut x = [first, 2.0];
        assert_eq!(run_on(&model, &x).is_ok(), first > 0.0);
        x.fill(9.0);
        let (address, kept) = keeper.0.lock().unwrap().pop().unwrap();
        assert_eq!((address, kept.to_vec()), (x.as_ptr().addr(), Ok(vec![first, 2.0])));
    }
}

#[test]
fn a_view_is_never_written_and_no_output_borrows_from_it() {
    let looped = built(|b, x| {
        let never = b.binary(Compare::Less, b.reshape(b.mul(x, x)?, &[])?, 0.0)?;
        Ok(b.repeat_while(never, &[x], |same| Ok((never, same.to_vec())))?[0])
    });
    let (same, reshaped) = (built(|_, x| Ok(x)), built(|b, x| b.reshape(x, &[1, 1])));
    let negated = built(|b, x| b.unary(Unary::Neg, x));
    for (model, y) in [(same, 3f32), (reshaped, 3.0), (looped, 3.0), (negated, -3.0)] {
        let mut x = [3.0];
        let output = run_on(&model, &x).unwrap();
        assert_eq!(std::mem::replace(&mut x, [9.0]), [3.0]);
        assert_eq!(output.as_slice(), Ok(&[y][..]));
        assert!(output.is_writable_in_place());
        model.release_buffers();
        assert!(model.budget().used() < 100);
    }
}

#[test]
fn a_panic_of_the_callers_own_unwinds_through_a_call_that_borrows() {
    let model = built(|b, x| b.add(x, b.unary(Unary::Neg, x)?));
    let interrupt = Interrupt::default().polling(|| panic!("in the caller's callback"));
    let call = std::panic::AssertUnwindSafe(|| interrupt.scope(|| run_on(&model, &[1.0])));
    assert!(std::panic::catch_unwind(call).is_err());
    assert_eq!(run_on(&model, &[1.0]), Ok([0f32].into()));
}

fn with_two_types() -> Model {
    built_with_outputs(|b, x| Ok(vec![("same", x), ("whole", b.cast(x, DType::I32)?)]))
}

#[test]
fn buffers_get_the_outputs_and_the_model_keeps_counting_its_own() {
    let (model, options) = (with_two_types(), RunOptions::new());
    let (x, mut same, mut whole) = ([1.5f32; 1000], [0f32; 1000], vec![7i32]);
    let (x, before) = (TensorView::new([1000], &x).unwrap(), model.budget().used());
    for _ in 0..3 {
        let buffers = [("whole", OutputBuffer::from(&mut whole)), ("same", (&mut same).into())];
        let shapes = model.run_into([("x", &x)], buffers, &options);
        assert_eq!(shapes, Ok(vec![[1000].into(); 2]));
        assert_eq!(model.budget().used() - before, 4000);
    }
    assert_eq!((same, whole), ([1.5; 1000], vec![1; 1000]));
}

#[test]
fn a_buffer_that_does_not_fit_is_refused_before_any_is_written() {
    let (model, options, x) = (with_two_types(), RunOptions::new(), Tensor::from([1f32, 2.0]));
    let (mut same, mut whole) = ([0f32; 2], [0i32; 3]);
    let buffers = [("same", OutputBuffer::from(&mut same)), ("whole", (&mut whole).into())];
    let error = model.run_into([("x", &x)], buffers, &options).unwrap_err();
    let message = r#"output "whole" has shape [2], but its buffer holds 3 elements"#;
    assert_eq!((&*error.to_string(), error.kind(), same), (message, ErrorKind::Invalid, [0.0; 2]));
    let outcome = model.run_into([("x", &x)], [("whole", &mut same)], &options);
    assert!(matches!(outcome, Err(Error::OutputType { expected: DType::I32, .. })));
}
