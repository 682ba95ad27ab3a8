//! A deadline or a token ends loading, loops and single long operators. Each model here would
//! otherwise outlast the cap by far.

use std::time::Duration;

use tenrun::records::Reader;
use tenrun::{CancelToken, ErrorKind, Interrupt, Limits, Model, Tensor};
use tenrun_safety::FIXTURES;

use crate::cap::capped;
use crate::limits::doubling_calls;
use crate::onnx::{file, model, nodes, repeat};
use crate::{limits, load, run};

fn soon() -> Interrupt {
    Interrupt::after(Duration::from_millis(200))
}

#[test]
fn loading_and_reading_poll_the_deadline_and_the_token() {
    let token = CancelToken::default();
    token.cancel();
    let cancelled = Interrupt::on(token);
    for (interrupt, kind) in
        [(Interrupt::after(Duration::ZERO), ErrorKind::Timeout), (cancelled, ErrorKind::Cancelled)]
    {
        for name in ["digits.onnx", "digits.tflite", "tfjs-graph", "tfjs-layers"] {
            let open = || Model::open(format!("{FIXTURES}/digits/{name}"));
            assert_eq!(interrupt.scope(open).unwrap_err().kind(), kind);
            Interrupt::after(Duration::from_secs(3600)).scope(open).unwrap();
        }
        let count = || Reader::open(format!("{FIXTURES}/records/images.rec"))?.count_records();
        let error = interrupt.scope(count).unwrap_err();
        let tenrun::records::ErrorKind::Stopped(cause) = error.kind() else { panic!("{error}") };
        assert_eq!(tenrun::tensor::Classified::kind(cause), kind);
    }
}

#[test]
fn a_deadline_ends_endless_inlining() {
    let bytes = doubling_calls(30, nodes("b = Identity a"));
    let unbounded = limits(|it| it.nodes = usize::MAX);
    let outcome = capped(move || soon().scope(|| load(&bytes, unbounded)));
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Timeout);
}

#[test]
fn a_deadline_ends_a_loop_without_steps() {
    let idle = model(&[1], vec![repeat("_", "x", "new = Identity old", "y")]).encode();
    let outcome = capped(move || soon().scope(|| run(&load(&idle, Limits::default())?, [1f32])));
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Timeout);
}

#[test]
fn a_deadline_ends_one_long_operator() {
    let image = "i = Expand x [1,1,2000,2000]";
    let long_operators = [
        format!("{image}; k = Expand x [1,1,1000,1000]; y = Conv i k"),
        format!("{image}; y = ConvTranspose i i pads=[1500,1500,1500,1500]"),
        format!("{image}; y = MaxPool i kernel_shape=[1000,1000]"),
        format!("{image}; y = AveragePool i kernel_shape=[1000,1000]"),
        format!("{image}; y,z = MaxPool i kernel_shape=[1000,1000]"),
        "i = Expand x [1,1,1,1]; y = RoiAlign i [[0.0,0.0,1.0,1.0]] [0] sampling_ratio=4000 output_height=100 output_width=100"
            .into(),
        "i = Expand x [1,1000000,1,1]; y = LRN i size=999999".into(),
        "i = Expand x [3000,3000]; d = Cast i to=11; y = MatMul d d".into(),
        "d = Expand 3 [2500,2500]; y = MatMul d d".into(),
        "b = Cast x to=2; i = Expand b [1,1,900,900]; k = Expand b [1,1,301,301]; y = ConvInteger i k".into(),
        format!(
            "s = Expand [\"{}\"] [100000]; y = RegexFullMatch s pattern=(a|aa)*b",
            "a".repeat(100_000)
        ),
    ];
    for text in long_operators {
        let bytes = file(&[1], &text);
        let outcome = crate::cap::try_capped(move || {
            soon().scope(|| run(&load(&bytes, Limits::default())?, Tensor::from([1f32])))
        });
        let error = outcome.expect(&text).expect_err(&text);
        assert!(matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Limit), "{text}: {error}");
    }
}

#[test]
fn an_inner_scope_keeps_the_outer_deadline_and_token() {
    let token = CancelToken::default();
    token.cancel();
    let hour = || Interrupt::after(Duration::from_secs(3600));
    for (fired, kind) in [
        (Interrupt::after(Duration::ZERO), ErrorKind::Timeout),
        (Interrupt::on(token), ErrorKind::Cancelled),
    ] {
        let model = load(&file(&[1], "y = Neg x"), Limits::default()).unwrap();
        for inner in [hour(), Interrupt::on(CancelToken::default()), Interrupt::default()] {
            let outcome = fired.scope(|| inner.scope(|| run(&model, [1f32])));
            assert_eq!(outcome.unwrap_err().kind(), kind);
        }
        assert_eq!(hour().scope(|| fired.scope(|| run(&model, [1f32]))).unwrap_err().kind(), kind);
        assert!(hour().scope(|| run(&model, [1f32])).is_ok());
    }
}

#[test]
fn writing_a_tensor_looks_at_the_deadline() {
    use tenrun::tensor::{Error, json, npy, npz, safetensors};
    let (large, sink) = (Tensor::zeros(tenrun::DType::F32, [1 << 20]).unwrap(), std::io::sink());
    let named = [("x", &large)];
    let outcomes = Interrupt::after(Duration::ZERO).scope(|| {
        [
            json::write(sink, &large),
            npy::write(sink, &large),
            npz::write(sink, named),
            safetensors::write(sink, named),
        ]
    });
    for outcome in outcomes {
        assert_eq!(outcome, Err(Error::Timeout));
    }
}
