use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;
use tenrun::Tensor;
use tenrun::tensor::{json, npy, npz, safetensors};

/// A folder to work in, with copies of the fixtures.
fn workspace() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for group in ["digits", "digits/tfjs-graph", "signatures"] {
        for entry in fs::read_dir(Path::new("../../fixtures").join(group)).unwrap().flatten() {
            if entry.path().is_file() {
                fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
            }
        }
    }
    folder
}

/// The exit status, standard output and standard error.
fn tenrun(folder: &TempDir, arguments: &str) -> (i32, String, String) {
    let output =
        cargo_bin_cmd!("tenrun").current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[track_caller]
fn succeed(folder: &TempDir, arguments: &str) -> String {
    let (status, output, errors) = tenrun(folder, arguments);
    assert_eq!((status, errors.as_str()), (0, ""), "{arguments}");
    output
}

#[test]
fn each_format_names_the_sample_digit_whatever_its_extension() {
    let folder = workspace();
    fs::copy(folder.path().join("digits.onnx"), folder.path().join("mödel.bin")).unwrap();
    fs::copy(folder.path().join("seven.png"), folder.path().join("SIEBEN.PNG")).unwrap();
    for model in ["digits.onnx", "digits.tflite", "model.json", ".", "mödel.bin"] {
        let output = succeed(
            &folder,
            &format!("run {model} --input SIEBEN.PNG --top 1 --labels labels.txt"),
        );
        assert_eq!(output, "probabilities\n  seven  0.9858\n");
    }
}

#[test]
fn a_cache_and_a_precision_are_asked_for_by_name() {
    let folder = workspace();
    let run =
        |flags| format!("run digits.onnx --input seven.png --top 1 --labels labels.txt {flags}");
    for _ in 0..2 {
        assert_eq!(
            succeed(&folder, &run("--cache kept/weights")),
            "probabilities\n  seven  0.9858\n"
        );
        assert_ne!(fs::read_dir(folder.path().join("kept/weights")).unwrap().count(), 0);
    }
    assert!(succeed(&folder, &run("--precision BF16")).contains("seven  0.98"));
    for (flags, cause) in
        [("--precision int4", "exact or bf16"), ("--cache seven.png", "as a cache")]
    {
        let (status, _, errors) = tenrun(&folder, &run(flags));
        assert!(status != 0 && errors.contains(cause), "{errors}");
    }
}

#[test]
fn outputs_are_printed_or_saved_in_each_format() {
    let folder = workspace();
    let add = "run add_sub.tflite --signature add --input x=[2,4]";
    assert_eq!(succeed(&folder, add), "output_0: float32[2]\n[4. 6.]\n");
    let saved = |name: &str| {
        assert_eq!(succeed(&folder, &format!("{add} --output {name}")), "");
        fs::read(folder.path().join(name)).unwrap()
    };
    let expected = vec![("output_0".to_owned(), Tensor::from([4f32, 6.0]))];
    assert_eq!(npz::read(&saved("out.NPZ")).unwrap(), expected);
    assert_eq!(safetensors::read(&saved("out.safetensors")).unwrap(), expected);
    assert_eq!(
        json::read_named(&saved("out.json"), |_| Some(tenrun::DType::F32)).unwrap(),
        expected
    );
    assert_eq!(npy::read(&saved("out.npy")).unwrap(), expected[0].1);

    succeed(&folder, &format!("{add} --output protos --output-format onnx-pb"));
    for input in ["out.npy", "protos/output_0.pb"] {
        let output =
            succeed(&folder, &format!("run add_sub.tflite --signature sub --input {input}"));
        assert_eq!(output, "output_0: float32[2]\n[2. 4.]\n");
    }
}

#[test]
fn bad_input_gives_one_message_and_leaves_the_output_alone() {
    let folder = workspace();
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    let write = |name, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("cut.onnx", &read("digits.onnx")[..20_000]);
    write("cut.tflite", &read("digits.tflite")[..20_000]);
    write("two.txt", b"yes\nno\n");
    let json = String::from_utf8(read("model.json")).unwrap();
    write(
        "odd.json",
        json.replace("\"Softmax\"", "\"Mystery\"").replace("\"MaxPool\"", "\"Enigma\"").as_bytes(),
    );
    write("out.npz", b"earlier");
    let cases = [
        ("absent.onnx --input seven.png", "cannot read absent.onnx"),
        ("cut.onnx --input seven.png", "cut short"),
        ("cut.tflite --input seven.png", "cut short"),
        ("odd.json --input seven.png", "Enigma, Mystery"),
        ("digits.onnx", r#"input "pixels" is missing"#),
        (
            "digits.onnx --input image=seven.png",
            r#"no input named "image"; signature "serving_default" takes: pixels"#,
        ),
        ("digits.onnx --input absent.png", "cannot read absent.png"),
        ("digits.onnx --input [\"seven\"]", "float32"),
        (
            "digits.onnx --input [1,2]",
            "cannot have shape [2]; the model takes pixels (float32[batch, 8, 8, 1])",
        ),
        ("digits.tflite --input [[[[1,2]]]]", "the model declares pixels (float32[?, 8, 8, 1])"),
        ("digits.onnx --input seven.png --labels two.txt", "there are 2 labels"),
        ("digits.onnx --input seven.png --fetch nothing", r#"no value named "nothing""#),
        ("digits.onnx --input seven.png --memory-limit 1KiB", "memory limit"),
        ("digits.onnx --input seven.png --timeout 0", "deadline"),
        ("add_sub.tflite --input [1]", r#"["add", "sub"] with --signature"#),
    ];
    for (arguments, cause) in cases {
        let (status, output, errors) =
            tenrun(&folder, &format!("run {arguments} --output out.npz"));
        assert_eq!(
            (status, output.as_str(), errors.lines().count()),
            (1, "", 1),
            "{arguments}: {errors}"
        );
        assert!(errors.contains(cause), "{arguments}: {errors}");
        assert_eq!(read("out.npz"), b"earlier");
    }
    assert!(succeed(&folder, "inspect odd.json").ends_with("from running\n  Enigma\n  Mystery\n"));
}

#[test]
fn a_wrong_call_exits_with_two() {
    for arguments in ["run", "run digits.onnx --threads 0", "run digits.onnx --output out.xyz"] {
        assert_eq!(tenrun(&workspace(), arguments).0, 2, "{arguments}");
    }
}

#[test]
fn inspect_shows_the_signature_and_the_operators() {
    let output = succeed(&workspace(), "inspect digits.onnx");
    for line in
        ["format: ONNX", "weights: 38.", "input   pixels (float32[batch, 8, 8, 1])", "Conv       2"]
    {
        assert!(output.contains(line), "{output}");
    }
}

#[test]
fn bench_makes_inputs_up_and_reports_times() {
    let folder = workspace();
    let report = succeed(&folder, "bench digits.onnx --seconds 0.01 --json");
    let (names, figures): (Vec<_>, Vec<_>) =
        json::read_named(report.as_bytes(), |_| None).unwrap().into_iter().unzip();
    assert_eq!(names, ["load_ms", "first_run_ms", "median_ms", "p90_ms", "runs"]);
    assert!(figures.iter().all(|figure| figure.cast_to_vec::<f64>().unwrap()[0] > 0.0));
    assert!(succeed(&folder, "bench digits.tflite --seconds 0 --profile").contains("Softmax"));
}

#[test]
fn verbose_shows_loading_passes_and_steps() {
    let (_, _, spans) = tenrun(&workspace(), "run digits.onnx --input seven.png -v");
    for span in ["load:import", "load:pass{name=\"fuse epilogues\"}", "operator=\"Softmax\""] {
        assert!(spans.contains(span), "{spans}");
    }
}

#[test]
fn compare_names_the_value_that_differs() {
    let folder = workspace();
    let compare = "compare digits.onnx --inputs inputs.npz --reference expected-onnx.npz";
    assert!(succeed(&folder, compare).starts_with("1 values match"));
    let (status, _, errors) = tenrun(&folder, &format!("{compare} --input seven.png"));
    assert_eq!(status, 1);
    assert!(
        errors
            .contains(r#""probabilities" is float32[1, 10], but the reference is float32[32, 10]"#)
    );
}

#[test]
fn the_manuals_operator_list_is_current() {
    let listed = succeed(&workspace(), "ops --markdown");
    let manual = fs::read_to_string("../../docs/operators.md").unwrap();
    assert!(manual.lines().eq(listed.lines()), "run: tenrun ops --markdown > docs/operators.md");
}

#[cfg(feature = "gpu")]
#[test]
fn a_gpu_is_used_or_its_absence_is_an_error() {
    let folder = workspace();
    let run = "run digits.onnx --input seven.png --top 1 --device";
    let (status, _, errors) = tenrun(&folder, &format!("{run} gpu:none-such"));
    assert!(status == 1 && errors.contains("no GPU"), "{errors}");
    assert_eq!(tenrun(&folder, &format!("{run} cuda")).0, 2);
    if !tenrun(&folder, "devices").1.contains("gpu:0") {
        assert!(std::env::var_os("TENRUN_REQUIRE_GPU").is_none(), "there is no adapter");
        assert_eq!(tenrun(&folder, &format!("{run} gpu")).0, 1);
        return;
    }
    // Drivers may write to standard error.
    let output = |arguments: &str| tenrun(&folder, arguments).1;
    assert_eq!(output(&format!("{run} GPU")), output(&format!("{run} cpu")));
    assert!(output("inspect digits.tflite --device gpu").contains("with every step on it"));
    let report = output("bench model.json --device gpu --seconds 0.01 --json");
    assert!(report.contains(r#""transfers":2,"cpu_steps":0"#), "{report}");
    let scores = output("score digits.onnx seven.png --top 1 --device gpu");
    assert!(scores.contains("0.985"), "{scores}");
}
