use tenrun_graph::{Builder, Fact, Port, Result, Value};
use tenrun_ops::{Build, Compare, Reduction, Unary};
use tenrun_runner::{Model, Outputs, RunOptions};
use tenrun_tensor::{DType, Tensor};

use crate::built;

fn run(model: &Model, x: &[f32]) -> Vec<f32> {
    model.run([("x", x.into())]).unwrap()[0].to_vec().unwrap()
}

fn sum_is_below(b: &Builder, x: Value, bound: f32) -> Result<Value> {
    b.binary(Compare::Less, b.reduce(Reduction::Sum, x, &[0], false)?, bound)
}

#[test]
fn a_loop_reads_outer_values_on_every_turn_and_may_never_turn() {
    let model = built(|b, x| {
        let outer = b.add(x, 1.0)?;
        let results = b.repeat_while(sum_is_below(b, outer, 7.0)?, &[outer], |carried| {
            let longer = b.concat(&[b.unary(Unary::Square, carried[0])?, outer], 0)?;
            Ok((sum_is_below(b, longer, 7.0)?, vec![longer]))
        })?;
        Ok(results[0])
    });
    assert_eq!(run(&model, &[1.0]), [16.0, 4.0, 2.0]);
    assert_eq!(run(&model, &[9.0]), [10.0]);
}

#[test]
fn carried_values_may_swap() {
    let model = built(|b, x| {
        let results = b.repeat_while(sum_is_below(b, x, 10.0)?, &[x, x], |pair| {
            Ok((sum_is_below(b, pair[1], 10.0)?, vec![pair[1], b.add(pair[0], pair[1])?]))
        })?;
        b.concat(&results, 0)
    });
    assert_eq!(run(&model, &[1.0]), [13.0, 21.0]);
}

#[test]
fn a_faulty_branch_fails_only_when_it_is_taken() {
    let model = built(|b, x| {
        let results = b.conditional(sum_is_below(b, x, 0.0)?, |is_negative| {
            Ok(vec![if is_negative { b.squeeze(x, &[3])? } else { x }])
        })?;
        Ok(results[0])
    });
    let error = model.run([("x", [-1f32].into())]).unwrap_err();
    assert!(error.to_string().ends_with("(Squeeze): axis 3 is out of range for rank 1"), "{error}");
    assert_eq!(run(&model, &[1.0]), [1.0]);
}

#[test]
fn a_shape_that_depends_on_elements_follows_them() {
    let model =
        built(|b, x| b.expand(b.slice(x, 0, 0, 1)?, b.cast(b.slice(x, 0, 1, 2)?, DType::I64)?));
    assert_eq!(run(&model, &[5.0, 1.0]), [5.0]);
    assert_eq!(run(&model, &[5.0, 3.0]), [5.0; 3]);
    assert_eq!(run(&model, &[5.0, 0.0]), [0f32; 0]);
}

#[test]
fn a_view_is_not_overwritten_through_its_source() {
    let model = built(|b, x| {
        let source = b.add(x, 1.0)?;
        let view = b.reshape(source, &[-1])?;
        b.concat(&[b.unary(Unary::Neg, source)?, view], 0)
    });
    assert_eq!(run(&model, &[1.0]), [-2.0, 2.0]);
}

#[test]
fn only_the_wanted_outputs_are_computed_with_what_their_branches_read() {
    let b = Builder::new();
    let x = b.input(Fact::ranked(DType::F32, Some(1)));
    let (outer, needs_three) = (b.add(x, 1.0).unwrap(), b.reshape(x, &[3]).unwrap());
    let branch = |holds| Ok(vec![if holds { outer } else { b.mul(outer, 2.0)? }]);
    let chosen = b.conditional(sum_is_below(&b, x, 0.0).unwrap(), branch).unwrap()[0];
    let port = |name, value| (Port::new(name, &b.fact(value)), value);
    let outputs = vec![port("three", needs_three), port("chosen", chosen)];
    b.finish_signature("main", vec![port("x", x)], outputs).unwrap();
    let model = Model::new(b.finish(Default::default()), &Default::default()).unwrap();

    let run = |x: &[f32], names: &[&str]| {
        let options = RunOptions::new().outputs(names.iter().copied());
        model.run_with([("x", Tensor::from(x))], &options).map(Outputs::into_vec)
    };
    assert_eq!(run(&[1.0], &["chosen"]).unwrap(), [[4f32].into()]);
    assert_eq!(run(&[-5.0], &["chosen"]).unwrap(), [[-4f32].into()]);
    assert!(run(&[1.0], &["three"]).is_err());
    assert_eq!(run(&[0.0; 3], &["chosen", "three"]).unwrap(), [[2f32; 3].into(), [0f32; 3].into()]);
    assert!(run(&[1.0], &["other"]).unwrap_err().to_string().contains("other"));
}
