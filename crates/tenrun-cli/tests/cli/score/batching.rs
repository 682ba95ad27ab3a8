use super::*;

#[test]
fn any_batch_size_and_any_declared_one_give_the_same_rows() {
    let folder = Folder::new();
    for count in [0, 1, 11] {
        folder.write("a.pbr", dataset("pbr", 0..count));
        for model in ["linear", "fixed_batch", "no_batch"] {
            for batch in ["", "--batch 1", "--batch 3", "--batch 64"] {
                assert_eq!(
                    folder.score(&format!("{model}.onnx a.pbr {batch}")),
                    expected(count),
                    "{model} {batch}"
                );
            }
        }
    }
}

#[test]
fn rows_of_unequal_length_keep_their_order_and_are_not_padded() {
    let example = |ids: &[i64]| Example::new().with("ids", ids.to_vec()).encode().unwrap();
    let examples = [&[1, 3][..], &[4], &[0, 2], &[1, 2, 3], &[2]].map(example);
    let found = Folder::new().score_text(
        "tokens.onnx --fetch mean",
        "a.tfrecord",
        framed(Framing::TfRecord, examples),
    );
    assert_eq!(found, [20, 40, 10, 20, 20].map(|mean| format!("{{\"mean\":{mean}.0}}\n")).concat());
}

#[test]
fn rows_that_would_affect_each_other_run_alone_unless_a_batch_is_asked_for() {
    let folder = Folder::new();
    // The first rows are alike, so that only the graph can show the dynamic quantization.
    folder.write("a.jsonl", "[0,1,255]\n".repeat(20) + "[0,0,25500]\n");
    assert!(folder.score("dynamic.onnx a.jsonl").starts_with("{\"y\":[0.0,1.0,255.0]}\n"));
    assert!(
        folder.score("dynamic.onnx a.jsonl --batch 32").starts_with("{\"y\":[0.0,0.0,300.0]}\n")
    );

    folder.write("a.jsonl", "[1,1,1]\n[2,2,2]\n");
    assert!(folder.score("running_sum.onnx a.jsonl").ends_with("{\"y\":[2.0,2.0,2.0]}\n"));
    assert!(
        folder.score("running_sum.onnx a.jsonl --batch 2").ends_with("{\"y\":[3.0,3.0,3.0]}\n")
    );
}

#[test]
fn equal_rows_at_the_start_do_not_hide_that_rows_mix() {
    let rows = "[2,2,2]\n".repeat(20) + "[4,10,7]\n";
    let found = Folder::new().score_text("centred.onnx", "a.jsonl", rows);
    assert_eq!(found, "{\"y\":[0.0,0.0,0.0]}\n".repeat(21));
}

#[test]
fn each_row_starts_from_the_initial_state() {
    let found = Folder::new().score_text(
        "shared_variable.tflite --signature accumulate",
        "a.jsonl",
        "3\n2\n",
    );
    assert_eq!(found, "{\"output_0\":3.0}\n{\"output_0\":2.0}\n");
}

#[test]
fn an_output_without_a_batch_axis_belongs_whole_to_its_record() {
    // Together, these three rows happen to give three values.
    let found = Folder::new().score_text(
        "positives.onnx --batch 3",
        "a.jsonl",
        "[1,0,2]\n[0,0,0]\n[0,5,0]\n",
    );
    assert_eq!(found, "{\"y\":[1.0,2.0]}\n{\"y\":[]}\n{\"y\":[5.0]}\n");
}
