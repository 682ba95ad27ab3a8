//! `tenrun embed`, `classify` and `generate`.

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder to work in, in which `models` leads to the fixtures.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let models = Path::new("../../fixtures/text").canonicalize().unwrap();
        std::os::unix::fs::symlink(models, folder.0.path().join("models")).unwrap();
        folder
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Whether it succeeded, and its standard output and error.
    fn run(&self, arguments: &str, input: &str) -> (bool, String, String) {
        let mut command = cargo_bin_cmd!("tenrun");
        command.current_dir(&self.0).args(shlex::split(arguments).unwrap());
        let output = command
            .env("HF_HUB_OFFLINE", "1")
            .env("HF_HUB_CACHE", "cache")
            .write_stdin(input)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.success(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn rows(&self, arguments: &str) -> Vec<Value> {
        let (is_done, rows, errors) = self.run(arguments, "");
        assert!(is_done, "{errors}");
        rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, words: &str) {
        let (is_done, _, errors) = self.run(arguments, "");
        assert!(!is_done && errors.contains(words), "{errors}");
    }
}

fn expected(pointer: &str) -> Value {
    let all: Value =
        serde_json::from_slice(&fs::read("../../fixtures/text/expected.json").unwrap()).unwrap();
    all.pointer(pointer).unwrap().clone()
}

fn texts() -> Vec<String> {
    serde_json::from_value(expected("/texts")).unwrap()
}

fn table(texts: &[String]) -> String {
    let rows = texts.iter().enumerate().map(|(id, text)| format!("{id};\"{text}\";x\n"));
    rows.fold("id;Review;other\n".into(), |table, row| table + &row)
}

#[track_caller]
fn assert_near(found: &Value, expected: &Value) {
    match (found, expected) {
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            found.iter().zip(expected).for_each(|(found, expected)| assert_near(found, expected));
        }
        _ => assert!(
            (found.as_f64().unwrap() - expected.as_f64().unwrap()).abs() < 1e-4,
            "{found} {expected}"
        ),
    }
}

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_column_is_embedded_in_its_order_and_cut_texts_are_counted() {
    let folder = Folder::new();
    folder.write("texts.csv", table(&texts()));
    let rows = folder.rows("embed models/embedder texts.csv --column review --keep id");
    assert_near(&column(&rows, "embedding"), &expected("/embedder/plain/vectors"));
    assert_eq!(column(&rows, "id"), json!(["0", "1", "2", "3", "4", "5"]));
    let rows = folder.rows("embed models/embedder texts.csv --keep id,other --prompt-name query");
    assert_near(&column(&rows, "embedding"), &expected("/embedder/default prompt/vectors"));

    for output in ["parquet", "arrow", "npy", "csv", "pbr", "jsonl.gz"] {
        let (is_done, _, report) = folder
            .run(&format!("embed models/embedder texts.csv --column review -o out.{output}"), "");
        assert!(
            is_done && report.contains("scored 6 rows") && report.contains("cut 1 text to"),
            "{report}"
        );
        assert!(report.contains("note: models/embedder: took onnx/model.onnx"), "{report}");
    }
    folder.refuses(
        "embed models/embedder texts.csv",
        "choose with --column among: \"id\", \"Review\"",
    );
    folder.refuses("embed models/embedder texts.csv --column body", "nothing is named \"body\"");
}

#[test]
fn texts_read_the_same_from_each_kind_of_file_and_from_shards() {
    let (folder, mut texts, mut vectors) =
        (Folder::new(), texts(), expected("/embedder/plain/vectors"));
    let empty = texts.iter().position(String::is_empty).unwrap();
    _ = (texts.remove(empty), vectors.as_array_mut().unwrap().remove(empty));
    folder.write("a.txt", format!("\u{feff}{}\r\n\r\n", texts.join("\r\n\r\n")));
    folder.write("b.csv", format!("Text\n{}\n", texts.join("\n")));
    folder.write(
        "c.jsonl",
        String::from_iter(texts.iter().map(|it| format!("{}\n", json!({"text": it, "n": 1})))),
    );
    folder.write("old.txt", texts.join("\r"));
    folder.refuses("embed models/embedder old.txt", "carriage return");
    folder.rows("embed models/embedder b.csv --keep text -o d.parquet");
    for data in ["a.txt", "b.csv", "c.jsonl", "d.parquet"] {
        assert_near(
            &column(&folder.rows(&format!("embed models/embedder {data}")), "embedding"),
            &vectors,
        );
        let shards = (0..3)
            .flat_map(|it| folder.rows(&format!("embed models/embedder {data} --shard {it}/3")));
        assert_near(&column(&Vec::from_iter(shards), "embedding"), &vectors);
    }
}

#[test]
fn a_job_resumes_with_its_counts_but_not_with_another_prompt() {
    let (folder, command) = (Folder::new(), "embed models/embedder a.jsonl -o out.jsonl --resume");
    let lines = |bad: &str| {
        let text = |at: usize| {
            if at == 700 {
                bad.into()
            } else {
                json!(texts()[3 * usize::from(at.is_multiple_of(100))]).to_string()
            }
        };
        String::from_iter((0..800).map(|at| text(at) + "\n"))
    };
    folder.write("a.jsonl", lines("[1"));
    folder.refuses(command, "512 rows are saved");
    folder.write("a.jsonl", lines("\"dog\""));
    folder.refuses(&format!("{command} --prompt x"), "the options have changed");
    let (is_done, _, report) = folder.run(command, "");
    assert!(
        is_done
            && report.contains("800 rows")
            && report.contains("512 of them before resuming; cut 7 texts"),
        "{report}"
    );
}

#[test]
fn a_classifier_writes_its_labels_and_a_cross_encoder_its_score() {
    let folder = Folder::new();
    folder.write("texts.csv", table(&texts()));
    let rows = folder.rows("classify models/classifier texts.csv --column review");
    let scores = |row: &Value| {
        Value::from_iter(["sad", "calm", "glad"].map(|label| row["scores"][label].clone()))
    };
    assert_near(&rows.iter().map(scores).collect(), &expected("/classifier"));
    assert_eq!(column(&rows[..3], "label"), json!(["sad", "glad", "calm"]));
    assert_eq!(rows[1]["score"], rows[1]["scores"]["glad"]);
    let (_, table, _) =
        folder.run("classify models/classifier texts.csv --column review --output-format tsv", "");
    assert!(
        table.starts_with("label\tscore\tscores_sad\tscores_calm\tscores_glad\nsad\t0.3598"),
        "{table}"
    );
    folder.rows("classify models/classifier texts.csv --column review -o out.parquet");

    let pairs = expected("/pairs");
    folder.write(
        "pairs.jsonl",
        String::from_iter(
            pairs
                .as_array()
                .unwrap()
                .iter()
                .map(|it| format!("{}\n", json!({"q": it[0], "p": it[1]}))),
        ),
    );
    let rows = folder.rows("classify models/cross-encoder pairs.jsonl --column q --pair p");
    assert_near(
        &rows.iter().map(|row| json!([row["score"]])).collect(),
        &expected("/cross-encoder"),
    );
}

#[test]
fn only_the_reply_goes_to_standard_output() {
    let (folder, case) = (Folder::new(), expected("/llama/chats/1"));
    let [system, question, reply] =
        [&case["messages"][0]["content"], &case["messages"][1]["content"], &case["text"]]
            .map(|it| it.as_str().unwrap());
    let command =
        format!("generate models/llama --system '{system}' --max-tokens 16 --temperature 0");
    for (arguments, input) in
        [(format!("--prompt '{question}'"), ""), ("--prompt -".into(), question)]
    {
        assert_eq!(folder.run(&format!("{command} {arguments}"), input).1, format!("{reply}\n"));
    }
    let (is_done, replies, log) =
        folder.run(&format!("{command} -v"), &format!("{question}\n\nAnd the cat?\n"));
    let turns = Vec::from_iter(log.lines().filter(|it| it.ends_with("were cached")));
    assert!(is_done && replies.starts_with(&format!("{reply}\n")) && turns.len() == 2, "{turns:?}");
    assert!(
        turns[0].ends_with("of which 0 were cached") && turns[1].contains("of which 13"),
        "{turns:?}"
    );
    folder.refuses("generate models/llama --prompt x --top-p 2", "--top-p is 2");
}

#[cfg(feature = "hub")]
#[test]
fn a_model_by_name_comes_from_the_cache_in_every_command() {
    let (folder, commit) = (Folder::new(), "a".repeat(40));
    folder.refuses("inspect hf:me/net", "not in the cache");
    let repository = folder.0.path().join("cache/models--me--net");
    ["refs", "snapshots"].iter().for_each(|it| fs::create_dir_all(repository.join(it)).unwrap());
    fs::write(repository.join("refs/main"), &commit).unwrap();
    std::os::unix::fs::symlink(
        folder.0.path().join("models"),
        repository.join("snapshots").join(commit),
    )
    .unwrap();
    folder.write("a.txt", &texts()[0]);
    for model in ["hf:me/net/embedder", "hf:me/net/embedder/onnx/model.onnx"] {
        assert_near(
            &folder.rows(&format!("embed {model} a.txt"))[0]["embedding"],
            &expected("/embedder/plain/vectors/0"),
        );
    }
    let (_, description, notes) = folder.run("inspect hf:me/net/embedder", "");
    assert!(
        description.contains("last_hidden_state")
            && notes.contains("it also has embedder/onnx/model_quantized.onnx"),
        "{notes}"
    );
    assert!(folder.run("generate hf:me/net/t5 --prompt dog --max-tokens 2", "").0);
}
