//! How `run` and `score` find out what a model wants of a picture. Each model but `free` takes 2 by
//! 2 pixels, and those of `flat.png` are all (51, 102, 204).

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use tempfile::TempDir;

const CONFIG: &str = "preprocessor_config.json";
const RAW: [f64; 3] = [51.0, 102.0, 204.0];
const UNIT: [f64; 3] = [0.2, 0.4, 0.8];
const SIGNED: [f64; 3] = [-0.6, -0.2, 0.6];

/// A folder to work in, with copies of the fixtures.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for entry in fs::read_dir("../../fixtures/pictures").unwrap().flatten() {
            if entry.path().is_file() {
                fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
            }
        }
        Self(folder)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Standard output, or else standard error.
    fn tenrun(&self, arguments: &str) -> Result<String, String> {
        let mut command = cargo_bin_cmd!("tenrun");
        let done =
            command.current_dir(&self.0).args(arguments.split_whitespace()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if done.status.success() { Ok(text(done.stdout)) } else { Err(text(done.stderr)) }
    }

    /// One field of each row.
    #[track_caller]
    fn score(&self, arguments: &str, field: &str) -> Vec<Value> {
        let rows = self.tenrun(&format!("score {arguments}")).unwrap();
        rows.lines().map(|row| serde_json::from_str::<Value>(row).unwrap()[field].take()).collect()
    }

    /// `run` and `score` both turn `flat.png` into these three channels.
    #[track_caller]
    fn gives(&self, arguments: &str, channels: [f64; 3]) {
        let expected = json!(channels.map(|it| [[it; 2]; 2]));
        let scored = &self.score(&format!("{arguments} flat.png"), "y")[0];
        assert!(are_close(scored, &expected), "{arguments}: {scored}");
        self.tenrun(&format!("run {arguments} --input flat.png --output y.json")).unwrap();
        let run: Value = serde_json::from_slice(&self.read("y.json")).unwrap();
        assert!(are_close(&run["y"][0], &expected), "{arguments}: {run}");
    }

    /// `run` and `score` both stop with one line that has all of `words`.
    #[track_caller]
    fn refuses(&self, arguments: &str, words: &[&str]) {
        for call in ["run {} --input flat.png", "score {} flat.png flat.png --on-error skip"] {
            let message = self.tenrun(&call.replace("{}", arguments)).expect_err(arguments);
            let says_all = words.iter().all(|word| message.contains(word));
            assert!(says_all && message.lines().count() == 1, "{arguments}: {message}");
        }
    }
}

fn are_close(found: &Value, expected: &Value) -> bool {
    match (found.as_array(), expected.as_array()) {
        (Some(found), Some(expected)) => {
            found.len() == expected.len()
                && found.iter().zip(expected).all(|(a, b)| are_close(a, b))
        }
        _ => found.as_f64().zip(expected.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 2e-5),
    }
}

#[test]
fn a_range_that_nothing_shows_is_asked_for() {
    let folder = Folder::new();
    let near_misses = ["halved", "deep", "up_and_down", "down_and_up", "inverted", "one_branch"];
    for model in ["plain", "later"].into_iter().chain(near_misses) {
        folder.refuses(&format!("{model}.onnx"), &["--pixels"]);
    }
    folder.gives("plain.onnx --pixels 0..255", RAW);
    folder.gives("plain.onnx --pixels 0..1", UNIT);
    folder.gives("plain.onnx --pixels -1..1", SIGNED);
    folder.gives("plain.onnx --pixels imagenet", [-0.285 / 0.229, -0.056 / 0.224, 0.394 / 0.225]);
    folder.gives("plain.onnx --std 255", UNIT);
    folder.refuses("plain.onnx --mean 0.5 --std 0.5", &["0 to 1", "--pixels"]);
    folder.gives("plain.onnx --mean 0.5 --std 0.5 --pixels 0..1", SIGNED);
}

#[test]
fn a_graph_that_scales_down_and_an_integer_input_take_raw_pixels() {
    let folder = Folder::new();
    folder.gives("divided.onnx", UNIT);
    folder.gives("divided.onnx --no-optimize", UNIT);
    folder.gives("quantized.onnx", UNIT);
    folder.gives("centred.onnx", SIGNED.map(|it| it / 2.0));
    folder.gives("by_channel.onnx", [204.0 * 0.0171, 102.0 * 0.0175, 51.0 * 0.0174]);
    folder.gives("bytes.onnx", RAW);
}

#[test]
fn the_caller_comes_before_the_metadata_and_that_before_the_configuration() {
    let folder = Folder::new();
    folder.write(CONFIG, r#"{"do_rescale": true}"#);
    folder.gives("plain.onnx", UNIT);
    folder.gives("plain.onnx --pixels 0..255", RAW);
    folder.gives("declared.onnx", [0.6, -0.2, -0.6]);
    folder.gives("bytes.onnx", RAW);
    folder.refuses("divided.onnx", &["both the graph and", "--pixels"]);
}

#[test]
fn a_configuration_gives_what_transformers_gives() {
    let folder = Folder::new();
    let cases = String::from_utf8(folder.read("processors.jsonl")).unwrap();
    assert_eq!(cases.lines().count(), 14);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        folder.write(CONFIG, case["config"].to_string());
        let found = Value::from(folder.score("free.onnx noise.png", "y"));
        assert!(are_close(&found, &case["pixel_values"]), "{}", case["config"]);
    }
}

#[test]
fn the_options_resize_as_a_configuration_does() {
    let folder = Folder::new();
    let by_hand = |options| folder.score(&format!("{options} noise.png --pixels 0..1"), "y");
    let expected = [
        by_hand("free.onnx --resize 7 --size 4 --interpolation bicubic --layout nchw"),
        by_hand("plain.onnx --resize 3x6 --interpolation bicubic"),
    ];
    folder.write(CONFIG, r#"{"size": 7, "crop_size": 4, "resample": 3, "do_rescale": true}"#);
    // The second model takes half of the crop's size, so the resized size is halved too.
    assert_eq!(["free.onnx", "plain.onnx"].map(by_hand), expected);
}

#[test]
fn a_configuration_that_cannot_be_followed_is_never_passed_over() {
    let folder = Folder::new();
    let unscaled = r#"{"do_rescale": false, "image_mean": [0.5], "image_std": [0.5]}"#;
    for (config, words) in [
        ("<html>", ["cannot read preprocessor_config.json", "--pixels"]),
        (r#"{"do_normalize": true, "do_rescale": true}"#, ["no image_mean", "--pixels"]),
        (r#"{"feature_size": 80, "do_normalize": true}"#, ["which range", "--pixels"]),
        (unscaled, ["0 to 1", "--pixels"]),
        (r#"{"do_rescale": true, "do_thumbnail": true}"#, ["do_thumbnail", "--fit"]),
        (r#"{"do_rescale": true, "size": {"longest_edge": 9}}"#, ["\"size\"", "--fit"]),
    ] {
        folder.write(CONFIG, config);
        folder.refuses("plain.onnx", &words);
        folder.gives("plain.onnx --pixels 0..1 --fit stretch", UNIT);
    }
}

#[test]
fn a_pictures_name_is_its_path_within_the_folder_that_holds_them_all() {
    let folder = Folder::new();
    for name in ["cat/1.png", "cat/young/1.WEBP", "dog/1.png", "dog/2.bmp", "dog/3.tif", "4.gif"] {
        folder.write(&format!("pets/{name}"), folder.read("flat.png"));
    }
    let all = ["cat/1.png", "cat/young/1.WEBP", "dog/1.png", "dog/2.bmp", "dog/3.tif"];
    for (data, names) in [
        ("pets/cat pets/dog/", &all[..]),
        ("./pets/cat/1.png pets/dog/1.png", &["cat/1.png", "dog/1.png"]),
        ("pets/cat", &["1.png", "young/1.WEBP"]),
        ("pets/4.gif pets/cat/young", &["4.gif", "cat/young/1.WEBP"]),
        ("pets/4.gif", &["4.gif"]),
    ] {
        assert_eq!(folder.score(&format!("bytes.onnx {data} --keep file"), "file"), names);
    }
    assert!(folder.tenrun("run bytes.onnx --input pets/dog/3.tif").is_ok());
}
