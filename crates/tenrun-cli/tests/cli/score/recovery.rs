use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::time::Duration;

use super::*;

fn files_named(folder: &Folder, start: &str) -> Vec<String> {
    let names =
        fs::read_dir(&folder.0).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter(|name| name.starts_with(start)));
    names.sort();
    names
}

#[test]
fn a_bad_record_stops_the_job_or_is_listed_and_counted() {
    let folder = Folder::new();
    folder.write("a.jsonl", "{\"ids\": [1\n[1]\n[9]\n\n[2]\n[0.5]\n");
    folder.write("out.jsonl", "old");
    folder.refuse(
        "tokens.onnx a.jsonl --output out.jsonl",
        "a.jsonl, line 1: this is not a whole JSON",
    );
    assert_eq!((folder.read("out.jsonl"), files_named(&folder, "out").len()), (b"old".into(), 1));

    let (status, output, errors) =
        folder.run("tokens.onnx a.jsonl --on-error skip --fetch mean", b"");
    assert_eq!((status, output.as_str()), (0, "{\"mean\":10.0}\n{\"mean\":20.0}\n"));
    let places = Vec::from_iter(errors.lines().filter_map(|line| line.split(": ").nth(1)));
    assert_eq!(places, ["a.jsonl, line 1", "a.jsonl, line 3", "a.jsonl, line 6"]);
    assert!(errors.contains("scored 2 rows in") && errors.ends_with("skipped 3 bad records\n"));
    folder.refuse("linear.onnx a.jsonl --on-error skip", "all 5 records are bad");
}

#[test]
fn damaged_framing_is_a_bad_record_too() {
    let folder = Folder::new();
    let (sound, mut damaged) = (dataset("tfrecord", 0..3), dataset("tfrecord", 0..1));
    damaged[20] ^= 1;
    folder.write(
        "a.tfrecord",
        [&sound[..], &damaged, &dataset("tfrecord", 3..5), &damaged[..15]].concat(),
    );
    folder.refuse("linear.onnx a.tfrecord --output out.jsonl", "a.tfrecord, record 3");

    let (status, _, errors) =
        folder.run("linear.onnx a.tfrecord --output out.jsonl --on-error skip --resume", b"");
    assert_eq!((status, folder.read("out.jsonl")), (0, expected(5).into()), "{errors}");
    assert!(errors.ends_with("3 of them before resuming; skipped 2 bad records\n"), "{errors}");
}

fn checkpointed_rows(folder: &Folder, output: &str) -> u64 {
    let Ok(text) = fs::read(folder.path(&format!("{output}.checkpoint"))) else { return 0 };
    serde_json::from_slice::<serde_json::Value>(&text).unwrap()["progress"]["rows"]
        .as_u64()
        .unwrap()
}

/// Feeds a job slowly until it saves a new checkpoint, and then a little more.
fn start_and_pass_a_checkpoint(folder: &Folder, call: &str, output: &str, data: &[u8]) -> Child {
    let before = checkpointed_rows(folder, output);
    let mut child = folder.command(call).stdin(Stdio::piped()).spawn().unwrap();
    let mut pieces = data.chunks(data.len() / 200);
    let mut feed = || child.stdin.as_mut().unwrap().write_all(pieces.next().unwrap()).unwrap();
    while checkpointed_rows(folder, output) == before {
        feed();
        std::thread::sleep(Duration::from_millis(50));
    }
    (0..8).for_each(|_| feed());
    child
}

#[test]
fn a_job_that_is_killed_twice_loses_and_doubles_no_row() {
    let (folder, data) = (Folder::new(), dataset("pbr", 0..30_000));
    let columnar = ["out.parquet", "out.arrow"].into_iter().filter(|_| cfg!(feature = "parquet"));
    let outputs = ["out.jsonl", "out.csv", "out.tsv.gz", "out.npy", "out.pbr"].into_iter();
    for output in outputs.chain(columnar) {
        let call = format!("linear.onnx --output {output} --resume");
        assert_eq!(folder.run(&call, &data).0, 0);
        let whole = folder.read(output);
        fs::remove_file(folder.path(output)).unwrap();

        for _ in 0..2 {
            let mut child = start_and_pass_a_checkpoint(&folder, &call, output, &data);
            folder.refuse(&call, "another job is writing");
            child.kill().unwrap();
            assert_eq!(child.wait().unwrap().code(), None);
            assert!(!folder.path(output).exists());
        }
        for other in [dataset("pbr", 1..20_000), dataset("pbr", 0..10)] {
            assert!(folder.run(&call, &other).2.contains("the data has changed"));
        }
        let (status, _, errors) = folder.run(&call, &data);
        assert!(status == 0 && errors.contains("before resuming"), "{errors}");
        assert!(folder.read(output) == whole);
        assert_eq!(files_named(&folder, output), [output]);
    }
}

/// Runs a job whose writes fail once its file has some 100 kB.
fn fill_the_disk(folder: &Folder, call: &str) {
    let script = format!("trap '' XFSZ; ulimit -f 200; exec \"$0\" score {call}");
    let output =
        Command::new("sh").args(["-c", &script, TENRUN]).current_dir(&folder.0).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("cannot write out.jsonl"),
        "{output:?}"
    );
    assert_eq!(files_named(folder, "out"), ["out.jsonl.checkpoint", "out.jsonl.partial"]);
}

#[test]
fn a_job_goes_on_after_a_full_disk_unless_something_changed() {
    let folder = Folder::new();
    folder.write("a.csv", dataset("csv", 0..20_000));
    let call = "linear.onnx a.csv --output out.jsonl --resume";
    fill_the_disk(&folder, call);

    folder.refuse(&format!("{call} --batch 2"), "the options have changed");
    folder.refuse(&format!("{call} --fetch y"), "the options have changed");
    let mut model = folder.read("linear.onnx");
    let weight = model.windows(4).position(|bytes| bytes == 2f32.to_le_bytes()).unwrap();
    model[weight] = 1;
    let checkpoint = String::from_utf8(folder.read("out.jsonl.checkpoint")).unwrap();
    for (name, changed, reason) in [
        ("linear.onnx", model, "the model has changed"),
        (
            "out.jsonl.checkpoint",
            checkpoint.replace("\"version\": 2", "\"version\": 3").into(),
            "has version 3",
        ),
        ("out.jsonl.checkpoint", b"{".into(), "the checkpoint is damaged"),
        ("out.jsonl.partial", b"{".into(), "was cut short"),
    ] {
        let original = folder.read(name);
        folder.write(name, changed);
        folder.refuse(call, reason);
        folder.write(name, original);
    }

    assert!(folder.run(&format!("{call} --threads 1"), b"").2.contains("before resuming"));
    assert!(folder.read("out.jsonl") == expected(20_000).as_bytes());
}

#[test]
fn resuming_notices_a_changed_weight_shard_or_data_file() {
    let folder = Folder::new();
    let mut pixels = npy_file(&Tensor::zeros(tenrun::DType::F32, [3000, 64]).unwrap());
    folder.write("a.npy", &pixels);
    folder.write("b.npy", dataset("npy", 0..1));
    let call = "model.json a.npy b.npy --output out.jsonl --resume";
    folder.refuse(call, "b.npy, record 0");

    let mut weights = folder.read("group1-shard1of1.bin");
    pixels[1000] = 1;
    folder.write("a.npy", &pixels);
    folder.refuse(call, "the data has changed");
    weights[0] ^= 1;
    folder.write("group1-shard1of1.bin", weights);
    folder.refuse(call, "the model has changed");
}

#[test]
fn a_timeout_ends_a_job_that_waits_for_data_and_a_closed_pipe_ends_it_quietly() {
    let folder = Folder::new();
    let start = |call| {
        folder
            .command(call)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    let mut waiting = start("linear.onnx --timeout 0.5").unwrap();
    let _held_open = waiting.stdin.take();
    assert!(
        String::from_utf8(waiting.wait_with_output().unwrap().stderr).unwrap().contains("deadline")
    );

    folder.write("a.pbr", dataset("pbr", 0..30_000));
    let mut printing = start("linear.onnx a.pbr").unwrap();
    printing.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let ended = printing.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn json_that_is_not_one_record_a_line_is_named() {
    let folder = Folder::new();
    for (text, reason) in [
        ("[{\"ids\": [1]}, {\"ids\": [2]}]", "this array holds objects"),
        ("[\n{\"ids\": [1]}\n]", "this array holds objects or goes past its line"),
        ("# ids\n[1]", "this line is not a JSON"),
        ("```json\n[1]\n```", "this line is not a JSON"),
    ] {
        folder.write("a.jsonl", text);
        folder.refuse("tokens.onnx a.jsonl", &format!("a.jsonl, line 1: {reason}"));
    }
}
