use tenrun_graph::{Builder, Fact, Graph, Port, Result};
use tenrun_ops::{Attention, Build, Concat, Expand, Softmax};
use tenrun_runner::{Model, Options};
use tenrun_tensor::{DType, Tensor};

use crate::harness::{assert_close, noise, optimize};

/// The shape of a cache of so many `tokens`, which lie along `axis`. It has two sequences of three heads.
fn shape<T: From<usize> + Copy>(axis: usize, tokens: T) -> Vec<T> {
    let mut shape = vec![2.into(), 3.into(), 4.into()];
    shape.insert(axis, tokens);
    shape
}

/// A decoder whose keys are its values, and are each shared by two heads in PyTorch's way.
fn decoder(dtype: DType, axis: usize) -> Result<Graph> {
    let b = Builder::new();
    let [token, past] = [(); 2].map(|()| b.input(Fact::new(dtype, shape(axis, None))));
    let present = b.apply(Concat { axis: axis as i64 }, &[past, token])?;
    let mut order = Vec::from_iter((0..4).filter(|&it| it != axis));
    order.insert(2, axis);
    let upright = |x| if axis == 2 { Ok(x) } else { b.transpose(x, &order) };
    let for_all_heads = |x| -> Result<_> {
        let (x, sizes) = (upright(x)?, |before: &[i64]| {
            b.concat(&[b.ints(before), b.size_of_axis(x, axis as i64)?, b.ints(&[4])], 0)
        });
        if axis != 2 {
            return Ok(x);
        }
        b.reshape_to(b.expand(b.unsqueeze(x, &[2])?, sizes(&[2, 3, 2])?)?, sizes(&[2, 6])?)
    };
    let (keys, values) = (for_all_heads(present)?, for_all_heads(present)?);
    let scores = b.matmul(for_all_heads(token)?, b.transpose(keys, &[0, 1, 3, 2])?)?;
    let mixed = b.matmul(b.apply(Softmax { axis: -1, log: false }, &[scores])?, values)?;
    let ports = |named: &[(&str, _)]| {
        Vec::from_iter(named.iter().map(|&(name, value)| (Port::new(name, &b.fact(value)), value)))
    };
    let outputs = ports(&[("mixed", mixed), ("present", present), ("size", b.shape_of(keys)?)]);
    b.finish_signature("main", ports(&[("token", token), ("past", past)]), outputs)?;
    Ok(b.finish(Default::default()))
}

fn check_decoder(dtype: DType, axis: usize) {
    let mut graph = decoder(dtype, axis).unwrap();
    optimize(&mut graph);
    let nodes = &graph.blocks().flat_map(|block| &block.nodes).collect::<Vec<_>>();
    assert!(nodes.iter().any(|it| it.operator_name() == "Append"));
    let attention = nodes.iter().find(|it| it.is::<Attention>()).unwrap();
    assert_eq!(graph.values[attention.inputs[1]].fact.dtype, dtype, "along axis {axis}");
    // Only the queries are really copied.
    assert_eq!(nodes.iter().filter(|it| it.is::<Expand>()).count(), usize::from(axis == 2));

    let mut options = Options::default();
    let fast = Model::new(decoder(dtype, axis).unwrap(), &options).unwrap();
    options.optimize = false;
    let plain = Model::new(decoder(dtype, axis).unwrap(), &options).unwrap();
    let mut past = Tensor::zeros(dtype, shape(axis, 0)).unwrap();
    let (mut runner, mut passed, mut kept) = (fast.runner("main").unwrap(), past.clone(), vec![]);
    runner.set_input("past", past.clone()).unwrap();
    runner.carry("present", "past").unwrap();
    // The plain graph rounds its scores and its weights to float16 too.
    let tolerance = if dtype == DType::F16 { 4e-3 } else { 0.0 };
    for turn in 0..100 {
        let token =
            noise(&shape(axis, if turn % 7 == 0 { 5 } else { 1 }), turn).cast(dtype).unwrap();
        let expected = plain.run([("token", token.clone()), ("past", past)]).unwrap();
        let by_hand = fast.run([("token", token.clone()), ("past", passed)]).unwrap();
        runner.set_input("token", token).unwrap();
        runner.invoke().unwrap();
        assert_close(&runner.output("mixed").unwrap(), &expected[0], tolerance);
        assert_close(&by_hand[0], &expected[0], tolerance);
        assert_eq!(by_hand[2], expected[2]);
        (past, passed) = (expected[1].clone(), by_hand[1].clone());
        if turn % 40 == 3 {
            kept.push((Tensor::clone(&runner.output("present").unwrap()), past.clone()));
            kept.push((passed.clone(), past.clone()));
        }
    }
    kept.iter().for_each(|(grown, copied)| assert_eq!(grown, copied));
}

#[test]
fn a_carried_cache_gives_what_a_copied_one_does_and_leaves_earlier_results_alone() {
    for (dtype, axis) in
        [DType::F32, DType::F16].into_iter().flat_map(|it| (0..4).map(move |axis| (it, axis)))
    {
        check_decoder(dtype, axis);
    }
}
