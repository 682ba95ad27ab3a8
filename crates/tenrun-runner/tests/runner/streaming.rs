use tenrun_graph::{Builder, Fact, Port};
use tenrun_ops::{Build, Reduction};
use tenrun_runner::{Model, Runner};
use tenrun_tensor::{DType, Tensor};

use crate::{built, fixture};

fn step(runner: &mut Runner) -> Vec<f32> {
    runner.invoke().unwrap();
    runner.outputs().next().unwrap().to_vec().unwrap()
}

#[test]
fn an_input_lasts_until_it_is_replaced() {
    let mut sub = fixture("add_sub").runner("sub").unwrap();
    sub.input_mut("x").unwrap()[0] = 5f32;
    assert_eq!([step(&mut sub), step(&mut sub)], [[3.0], [3.0]]);
    sub.set_input("x", [1f32, 2.0].into()).unwrap();
    assert_eq!(std::thread::spawn(move || step(&mut sub)).join().unwrap(), [-1.0, 0.0]);
}

#[test]
fn a_carried_value_may_grow_until_it_is_reset() {
    let mut runner = built(|b, x| b.concat(&[x, b.add(b.slice(x, 0, -1, i64::MAX)?, 1.0)?], 0))
        .runner("main")
        .unwrap();
    runner.set_input("x", [7f32].into()).unwrap();
    runner.carry("y", "x").unwrap();
    step(&mut runner);
    assert_eq!(step(&mut runner), [7.0, 8.0, 9.0]);
    runner.reset();
    assert_eq!(step(&mut runner), [7.0, 8.0]);
}

#[test]
fn an_output_that_the_caller_keeps_is_not_overwritten() {
    let mut add = fixture("add_sub").runner("add").unwrap();
    add.carry("output_0", "x").unwrap();
    step(&mut add);
    let kept = add.output("output_0").unwrap().tensor.clone();
    assert_eq!([step(&mut add), step(&mut add), step(&mut add)], [[4.0], [6.0], [8.0]]);
    assert_eq!(kept, [2f32].into());
}

#[test]
fn threads_share_one_model() {
    let model = fixture("add_sub");
    std::thread::scope(|scope| {
        for len in 1..8 {
            let model = &model;
            scope.spawn(move || {
                for turn in 0..200 {
                    let x = Tensor::from(vec![turn as f32; len]);
                    let outputs = model.run_signature("add", [("x", x)]).unwrap();
                    assert_eq!(outputs[0], vec![turn as f32 + 2.0; len].into());
                }
            });
        }
    });
}

#[test]
fn a_carried_value_that_grows_starts_empty() {
    let model = built(|b, x| b.concat(&[x, b.constant(Tensor::from([5f32]))], 0));
    let mut runner = model.runner("main").unwrap();
    runner.carry("y", "x").unwrap();
    assert_eq!([step(&mut runner), step(&mut runner)], [&[5.0][..], &[5.0, 5.0]]);
    runner.reset();
    assert_eq!(step(&mut runner), [5.0]);
}

#[test]
fn a_start_that_cannot_be_known_is_asked_for_and_kept() {
    // Only the elements decide the output's length.
    let model = built(|b, x| {
        let len = b.cast(b.reduce(Reduction::Sum, x, &[0], true)?, DType::I64)?;
        b.expand(b.scalar(DType::F32, 2)?, len)
    });
    let mut runner = model.runner("main").unwrap();
    runner.carry("y", "x").unwrap();
    let message = runner.invoke().unwrap_err().to_string();
    assert!(message.contains("x (float32[?])") && message.ends_with("set it first"), "{message}");
    runner.set_input("x", [1f32].into()).unwrap();
    assert_eq!([step(&mut runner), step(&mut runner)], [&[2.0][..], &[2.0, 2.0]]);
    runner.reset();
    assert_eq!(step(&mut runner), [2.0]);
}

#[test]
fn a_state_starts_at_zero_if_the_first_call_keeps_its_shape() {
    let b = Builder::new();
    let [sound, state] = [(); 2].map(|()| b.input(Fact::ranked(DType::F32, Some(1))));
    // This fails on a sound of one sample, as a new runner has.
    let frames = b.reduce(Reduction::Sum, b.reshape(sound, &[-1, 4]).unwrap(), &[1], false);
    let next = b.add(state, frames.unwrap()).unwrap();
    let port = |name, value| (Port::new(name, &b.fact(value)), value);
    let inputs = vec![port("sound", sound), port("state", state)];
    b.finish_signature("main", inputs, vec![port("next", next)]).unwrap();
    let model = Model::new(b.finish(Default::default()), &Default::default()).unwrap();

    let mut runner = model.runner("main").unwrap();
    runner.carry("next", "state").unwrap();
    runner.set_input("sound", [1f32; 4].into()).unwrap();
    assert_eq!([step(&mut runner), step(&mut runner)], [[4.0], [8.0]]);
    runner.reset();
    assert_eq!(step(&mut runner), [4.0]);
}

#[test]
fn a_growing_value_can_be_cut_and_a_fork_goes_its_own_way() {
    let model = built(|b, x| b.concat(&[x, b.reduce(Reduction::Sum, x, &[0], true)?], 0));
    let mut runner = model.runner("main").unwrap();
    runner.set_input("x", [1f32, 2.0].into()).unwrap();
    runner.carry("y", "x").unwrap();
    step(&mut runner);
    let mut fork = runner.fork();
    assert!(runner.cut(4).unwrap_err().to_string().contains("has 3 positions"));
    runner.cut(1).unwrap();
    assert_eq!([step(&mut runner), step(&mut fork)], [&[1.0, 1.0][..], &[1.0, 2.0, 3.0, 6.0]]);
    fork.cut(0).unwrap();
    assert_eq!([step(&mut runner), step(&mut fork)], [&[1.0, 1.0, 2.0][..], &[0.0]]);
}

#[test]
fn a_state_that_does_not_grow_cannot_be_cut() {
    let mut add = fixture("add_sub").runner("add").unwrap();
    add.carry("output_0", "x").unwrap();
    step(&mut add);
    assert!(add.cut(0).unwrap_err().to_string().contains("has not grown"));
    assert_eq!(step(&mut add), [4.0]);
}

#[test]
fn a_fork_has_its_own_variables() {
    let mut total = fixture("shared_variable").runner("accumulate").unwrap();
    total.set_input("x", [3f32].into()).unwrap();
    step(&mut total);
    let mut fork = total.fork();
    assert_eq!([step(&mut fork), step(&mut fork), step(&mut total)], [[6.0], [9.0], [6.0]]);
}
