//! Subgraphs, sequences and functions.

use super::support::*;

fn doubling(trips: i64) -> TestModel {
    opset(18)
        .input("trips", Tensor::scalar(trips))
        .input("x", floats(&[2], [1, 3]))
        .subgraph(
            "doubling",
            "turn, go, sum",
            "twice = Add(sum, sum); row = Neg(sum)",
            "go, twice, row",
        )
        .nodes("last, rows = Loop(trips, , x) body=doubling")
}

#[test]
fn a_loop_carries_values_and_stacks_rows() {
    doubling(2)
        .gives("last", floats(&[2], [4, 12]))
        .gives("rows", floats(&[2, 2], [-1, -3, -2, -6]));
}

#[test]
fn a_loop_without_trips_keeps_the_shape_of_its_rows() {
    let model = doubling(0);
    model.gives("last", floats(&[2], [1, 3]));
    let graph = Importer::default().import(&model.file("rows")).unwrap();
    assert_eq!(model.run(graph, "rows", true), floats(&[0, 2], []));
}

#[test]
fn a_loop_stops_on_its_condition_and_may_grow_a_value() {
    opset(18)
        .input("x", ints([7]))
        .input("limit", Tensor::scalar(2i64))
        .constant("yes", Tensor::scalar(true))
        .subgraph(
            "growing",
            "turn, go, all",
            "more = Concat(all, x) axis=0; on = Less(turn, limit)",
            "on, more",
        )
        .nodes("y = Loop(, yes, x) body=growing")
        .gives("y", ints([7, 7, 7, 7]));
}

#[test]
fn a_branch_reads_outer_values_that_are_listed_after_it() {
    for (flag, expected) in [(true, -4), (false, 2)] {
        opset(18)
            .input("flag", Tensor::scalar(flag))
            .input("x", floats(&[1], [2]))
            .subgraph("then", "", "minus = Neg(square)", "minus")
            .subgraph("else", "", "", "x")
            .nodes("y = If(flag) then_branch=then else_branch=else; square = Mul(x, x)")
            .gives("y", floats(&[1], [expected]));
    }
}

#[test]
fn a_scan_follows_its_axes_and_directions() {
    opset(18)
        .input("start", floats(&[2], [0, 0]))
        .input("x", counting(&[2, 3]))
        .subgraph("summing", "sum, column", "next = Add(sum, column)", "next, next")
        .nodes("total, y = Scan(start, x) body=summing num_scan_inputs=1 scan_input_axes=[1] scan_input_directions=[1] scan_output_axes=[-1]")
        .gives("total", floats(&[2], [3, 12]))
        .gives("y", floats(&[2, 3], [2, 3, 3, 5, 9, 12]));
}

#[test]
fn sequences_are_edited_and_mapped() {
    opset(18)
        .input("x", ints([1, 2, 3]))
        .constant("first", Tensor::scalar(0i64))
        .subgraph("negating", "item", "minus = Neg(item)", "minus")
        .nodes("parts = SplitToSequence(x); fewer = SequenceErase(parts)")
        .nodes("more = SequenceInsert(fewer, x, first); mapped = SequenceMap(more) body=negating")
        .nodes("y = ConcatFromSequence(mapped) axis=0")
        .gives("y", ints([-1, -2, -3, -1, -2]));
}

#[test]
fn a_function_gets_attributes_defaults_and_absent_inputs() {
    opset(18)
        .importing("local", 1)
        .input("x", floats(&[2], [-10, 10]))
        .constant("top", Tensor::scalar(5f32))
        .function(
            "out = local.Leak(in, most) slope=0.5",
            "low = LeakyRelu(in) alpha=@slope; out = Clip(low, , most)",
        )
        .nodes("plain = local.Leak(x); given = local.Leak(x, top) slope=0.1")
        .gives("plain", floats(&[2], [-5, 10]))
        .gives("given", floats(&[2], [-1, 5]));
}

/// Were each level built twice, these would pass the limit on nodes.
#[test]
fn deeply_nested_loops_load() {
    const DEPTH: usize = 22;
    let scanning = ("inner, rows = Loop(once, , x) body=body; next = Neg(old)", "go, next, rows");
    let growing =
        ("inner = Loop(once, , x) body=body; next = Concat(old, inner) axis=0", "go, next");
    let cases = [
        (scanning, "last, y", "go, old, old", Tensor::new(vec![1; DEPTH + 2], [7i64]).unwrap()),
        (growing, "y", "go, old", Tensor::from([7i64; DEPTH + 1])),
    ];
    for ((nodes, outputs), results, innermost, expected) in cases {
        let model = opset(18).input("x", ints([7])).constant("once", Tensor::scalar(1i64));
        let model = model.subgraph("body", "turn, go, old", "", innermost);
        (0..DEPTH)
            .fold(model, |model, _| model.subgraph("body", "turn, go, old", nodes, outputs))
            .nodes(&format!("{results} = Loop(once, , x) body=body"))
            .gives("y", expected);
    }
}
