//! What stays counted and held once a call has returned.

use std::sync::Barrier;
use std::thread;

use tenrun::tensor::Budget;
use tenrun::{Limits, Tensor};

use crate::cap::capped;
use crate::onnx::file;
use crate::{assert_meets, limits, load, run};

#[test]
fn outputs_that_the_caller_keeps_leave_the_budget() {
    let endings = ["y = Neg e", "y = Cast e to=8", "f = Neg e; y = SequenceConstruct e f"];
    for ending in endings {
        let bytes = file(&[1], &format!("e = Expand x [5000]; {ending}"));
        let model = load(&bytes, limits(|it| it.memory = 2 << 20)).unwrap();
        let mut runner = model.runner("serving_default").unwrap();
        let mut kept = Vec::new();
        for _ in 0..120 {
            runner.invoke().unwrap();
            kept.extend([run(&model, [1f32]).unwrap(), runner.output("y").unwrap().tensor.clone()]);
        }
        assert_eq!(kept.len(), 240);
    }
}

#[test]
fn a_small_output_does_not_sit_in_a_large_recycled_buffer() {
    let text = "e = Expand x [3000]; s = ReduceSum e; y = Expand s [1000]";
    let model = load(&file(&[1], text), Limits::default()).unwrap();
    for _ in 0..3 {
        let y = model.run([("x", Tensor::from([1f32]))]).unwrap().into_vec().remove(0);
        assert_eq!((y.reusable_bytes(), &y), (4000, &Tensor::from([3000f32; 1000])));
    }
}

#[test]
fn a_burst_of_calls_leaves_the_buffers_of_one() {
    const CALLS: usize = 8;
    static MEETING: Barrier = Barrier::new(CALLS);
    static BUDGET: std::sync::OnceLock<Budget> = std::sync::OnceLock::new();
    let text = "e = Expand x [250000]; s = ReduceMax e; y = local.Call s";
    let model = crate::threads::calling(tenrun::Loader::new().threads(1), text, |_| {
        BUDGET.get_or_init(Budget::current);
        MEETING.wait();
    });
    thread::scope(|scope| {
        (0..CALLS).for_each(|_| _ = scope.spawn(|| run(&model, [1f32]).unwrap()))
    });
    assert!((1_000_000..2_000_000).contains(&BUDGET.get().unwrap().used()));
}

#[test]
fn strings_are_refused_as_they_are_made() {
    for ending in
        ["y = Cast e to=8", "s = Cast x to=8; t = Expand s [900000]; y = StringNormalizer t"]
    {
        let bytes = file(&[1], &format!("e = Expand x [900000]; {ending}"));
        let budget = limits(|it| it.memory = 40 << 20);
        assert_meets(capped(move || run(&load(&bytes, budget)?, [1e30f32])), "memory");
    }
}
