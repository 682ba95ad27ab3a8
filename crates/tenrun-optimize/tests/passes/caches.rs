use tenrun_graph::{Builder, Fact, Graph, Port, Result};
use tenrun_ops::{Build, Concat, Softmax};
use tenrun_runner::{Model, Options};
use tenrun_tensor::{DType, Tensor};

use crate::harness::{assert_close, noise, optimize};

/// A decoder of three heads whose keys are its values.
fn decoder() -> Result<Graph> {
    let b = Builder::new();
    let [token, past] =
        [(); 2].map(|()| b.input(Fact::new(DType::F32, [Some(1), Some(3), None, Some(4)])));
    let present = b.apply(Concat { axis: 2 }, &[past, token])?;
    let scores = b.matmul(token, b.transpose(present, &[0, 1, 3, 2])?)?;
    let mixed = b.matmul(b.apply(Softmax { axis: -1, log: false }, &[scores])?, present)?;
    let ports = |named: [(&str, _); 2]| {
        Vec::from(named.map(|(name, value)| (Port::new(name, &b.fact(value)), value)))
    };
    let outputs = ports([("mixed", mixed), ("present", present)]);
    b.finish_signature("main", ports([("token", token), ("past", past)]), outputs)?;
    Ok(b.finish(Default::default()))
}

#[test]
fn a_carried_cache_gives_what_a_copied_one_does_and_leaves_earlier_results_alone() {
    let mut graph = decoder().unwrap();
    optimize(&mut graph);
    assert!(graph.blocks().flat_map(|block| &block.nodes).any(|it| it.operator_name() == "Append"));

    let mut options = Options::default();
    let mut runner = Model::new(decoder().unwrap(), &options).unwrap().runner("main").unwrap();
    options.optimize = false;
    let plain = Model::new(decoder().unwrap(), &options).unwrap();
    let mut past = Tensor::zeros(DType::F32, [1, 3, 0, 4]).unwrap();
    runner.carry("present", "past").unwrap();
    let mut kept = Vec::new();
    for turn in 0..150 {
        let token = noise(&[1, 3, if turn % 7 == 0 { 5 } else { 1 }, 4], turn);
        let expected = plain.run([("token", token.clone()), ("past", past)]).unwrap();
        runner.set_input("token", token).unwrap();
        runner.invoke().unwrap();
        assert_close(&runner.output("mixed").unwrap(), &expected[0], 0.0);
        past = expected[1].clone();
        if turn % 40 == 3 {
            kept.push((Tensor::clone(&runner.output("present").unwrap()), past.clone()));
        }
    }
    kept.iter().for_each(|(carried, copied)| assert_eq!(carried, copied));
}
