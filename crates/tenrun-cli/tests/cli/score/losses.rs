//! What a job must not destroy or expose.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

/// Leaves `out.jsonl` unfinished, at a bad row after 4,096 saved ones.
fn stop_at_a_bad_row(folder: &Folder) {
    folder.write("a.csv", [dataset("csv", 0..5000), b"?,0.5,2\n".into()].concat());
    let advice =
        "4096 rows are saved: go on from them with --resume, or discard them with --restart";
    folder.refuse("linear.onnx a.csv -o out.jsonl", advice);
}

fn shell(folder: &Folder, script: &str) -> String {
    let script = script.replace("score", "\"$0\" score");
    let run = Command::new("sh").args(["-c", &script, TENRUN]).current_dir(&folder.0).output();
    String::from_utf8(run.unwrap().stderr).unwrap()
}

#[test]
fn the_output_is_never_something_that_is_read() {
    let folder = Folder::new();
    folder.write("a.csv", dataset("csv", 0..3));
    folder.write("b.csv.partial", dataset("csv", 0..3));
    folder.write("parts/a.csv", dataset("csv", 0..3));
    symlink("linear.onnx", folder.path("link.csv")).unwrap();
    for (script, victim) in [
        ("score linear.onnx a.csv -o linear.onnx --output-format csv", "linear.onnx"),
        ("score linear.onnx a.csv -o link.csv", "linear.onnx"),
        (
            "score model.json seven.png -o group1-shard1of1.bin --output-format csv",
            "group1-shard1of1.bin",
        ),
        (
            "score digits.onnx seven.png --labels labels.txt -o labels.txt --output-format csv",
            "labels.txt",
        ),
        ("score linear.onnx --input-format csv -o a.csv < a.csv", "a.csv"),
        ("score linear.onnx a.csv >> a.csv", "a.csv"),
        ("score linear.onnx a.csv -o /dev/stdout --output-format csv >> a.csv", "a.csv"),
        ("score linear.onnx b.csv.partial --input-format csv -o b.csv", "b.csv.partial"),
        ("score linear.onnx parts -o parts/a.csv", "parts/a.csv"),
    ] {
        let before = folder.read(victim);
        assert!(shell(&folder, script).starts_with("error: the output would"), "{script}");
        assert!(folder.read(victim) == before, "{script}");
    }
}

#[test]
fn a_descriptor_is_written_where_the_shell_has_put_it() {
    let folder = Folder::new();
    folder.write("a.csv", dataset("csv", 0..2));
    let call = "score linear.onnx a.csv --output-format jsonl -o";
    shell(&folder, &format!("{{ echo first; {call} /dev/stdout; echo next; }} > all"));
    shell(&folder, &format!("{call} /dev/stdout >> all; {call} /dev/fd/3 3>> all"));
    assert_eq!(folder.read("all"), format!("first\n{0}next\n{0}{0}", expected(2)).as_bytes());
}

#[test]
fn progress_stays_until_a_restart_has_rows_of_its_own() {
    let folder = Folder::new();
    stop_at_a_bad_row(&folder);
    let saved = || ["partial", "checkpoint"].map(|end| folder.read(&format!("out.jsonl.{end}")));
    let before = saved();
    for call in
        ["linear.onnx a.csv", "linear.onnx typo.csv", "linear.onnx a.csv --restart --keep typo"]
    {
        folder.refuse(
            &format!("{call} -o out.jsonl"),
            "with --resume, or discard them with --restart",
        );
        assert!(saved() == before, "{call}");
    }
    folder.write("a.csv", dataset("csv", 0..3));
    folder.score("linear.onnx a.csv -o out.jsonl --restart");
    assert_eq!(folder.read("out.jsonl"), expected(3).as_bytes());
    assert!(!folder.path("out.jsonl.checkpoint").exists());
}

#[test]
fn only_rows_that_are_not_yet_scored_may_be_mended() {
    let folder = Folder::new();
    stop_at_a_bad_row(&folder);
    let call = "linear.onnx a.csv -o out.jsonl --resume";
    let mended = String::from_utf8(dataset("csv", 0..5001)).unwrap();
    for (old, new) in [("\n7,0.5,0\n", "\n7,0.5,1\n"), ("a,b,c", "b,a,c")] {
        folder.write("a.csv", mended.replace(old, new));
        folder.refuse(call, "the data has changed");
    }
    folder.write("a.csv", mended);
    let mut partial = folder.read("out.jsonl.partial");
    for _ in 0..2 {
        partial[1000] ^= 1;
        folder.write("out.jsonl.partial", &partial);
        let errors = folder.run(call, b"").2;
        assert_ne!(
            errors.contains("out.jsonl.partial is damaged"),
            folder.path("out.jsonl").exists()
        );
    }
    assert!(folder.read("out.jsonl") == expected(5001).as_bytes());
}

#[test]
fn a_shard_does_not_resume_once_its_bounds_have_moved() {
    let folder = Folder::new();
    let text =
        |rows, bad| String::from_utf8(dataset("csv", 0..rows)).unwrap().replace("\n3000,", bad);
    let call = "linear.onnx a.csv -o out.jsonl --shard 0/2 --resume";
    folder.write("a.csv", text(8000, "\n?,"));
    folder.refuse(call, "line 3002");
    folder.write("a.csv", text(7998, "\n3000,"));
    folder.refuse(call, "cut into other shards");
    folder.write("a.csv", text(8000, "\n3000,"));
    folder.score(call);
    assert!(folder.read("out.jsonl") == expected(4000).as_bytes());
}

#[test]
fn the_unfinished_files_are_as_private_as_the_output() {
    let folder = Folder::new();
    folder.write("out.jsonl", "");
    fs::set_permissions(folder.path("out.jsonl"), fs::Permissions::from_mode(0o640)).unwrap();
    stop_at_a_bad_row(&folder);
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("out.jsonl.partial"), mode("out.jsonl.checkpoint")], [0o640; 2]);
    folder.score("linear.onnx a.csv -o out.jsonl --resume --on-error skip");
    assert_eq!(mode("out.jsonl"), 0o640);
}

/// `fixtures/README.md` says how the checkpoint was made.
#[test]
fn a_checkpoint_of_version_1_resumes() {
    let folder = Folder::new();
    let rows = (0..4200).map(|it| format!("{};{},5;{};\"é{}\"\n", it % 10, it % 3, it % 7, it % 2));
    folder.write("a.csv", "a;b;c;Kürzel \"1\"\n".to_owned() + &String::from_iter(rows));
    let run = |more: &str| {
        let call = "linear.onnx a.csv --map x=a,b,c --decimal-comma --fetch y --batch 64 --shard 0/2 --fit crop --mean 0.5";
        let run =
            folder.command(&format!("{call} {more}")).args(["--keep", "k=Kürzel \"1\""]).output();
        String::from_utf8(run.unwrap().stderr).unwrap()
    };
    for name in ["out.csv.partial", "out.csv.checkpoint"] {
        folder.write(name, fs::read(Path::new("../../fixtures/checkpoint-1").join(name)).unwrap());
    }
    assert!(
        run("--std 2 -o out.csv --resume").contains("the options have changed: std was [-2.0];")
    );
    let refusal =
        run("--std=-2 --pixels 0..1 --size 4 --interpolation nearest -o out.csv --resume");
    assert!(
        refusal.contains("size was not set, interpolation was not set, pixels was not set"),
        "{refusal}"
    );
    assert!(run("--std=-2 -o out.csv --resume").contains("2048 of them before resuming"));
    run("--std=-2 -o whole.csv");
    assert!(folder.read("out.csv") == folder.read("whole.csv"));
}
