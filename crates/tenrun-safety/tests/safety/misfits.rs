//! A node that is wrong for its inputs' shapes fails only if it runs, whichever pass meets it.

use tenrun::{ErrorKind, Model, Tensor};

use crate::onnx::{graph, model, node, nodes};

#[test]
fn a_wrong_node_in_a_branch_fails_only_when_that_is_taken() {
    let wrong = [
        "Transpose r perm=[1,0]",
        "Softmax r axis=3",
        "Concat r r axis=2",
        "MatMul r [[1.0],[2.0],[3.0]]",
        "Add r [1.0,2.0,3.0]",
    ];
    for wrong in wrong {
        let then = graph(&[], nodes(&format!("r = Relu x; a = {wrong}; b = Relu a")), &["b"]);
        let choice = node("y = If positive").with_graph("then_branch", then);
        let choice = choice.with_graph("else_branch", graph(&[], nodes("z = Neg x"), &["z"]));
        let start = nodes("sum = ReduceSum x; positive = Greater sum 0.0");
        let model =
            Model::from_bytes(model(&[2], [start, vec![choice]].concat()).encode()).unwrap();
        let run = |x: [f32; 2]| model.run([("x", Tensor::from(x))]);
        assert_eq!(run([-1.0, -2.0]).unwrap()[0], [1f32, 2.0].into());
        assert_eq!(run([1.0, 2.0]).unwrap_err().kind(), ErrorKind::Invalid);
    }
}
