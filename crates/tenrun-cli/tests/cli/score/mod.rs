//! `tenrun score`. The model `linear` turns `[a, b, c]` into `[a + b + c, 2 * c]`.

mod batching;
#[cfg(feature = "parquet")]
mod columnar;
mod inputs;
mod library;
#[cfg(unix)]
mod losses;
mod outputs;
#[cfg(unix)]
mod pipes;
mod quotes;
#[cfg(unix)]
mod recovery;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tenrun::Tensor;
use tenrun::records::payload::{Example, ProtobufRecord};
use tenrun::records::{Framing, Writer};
use tenrun::tensor::npy;

const TENRUN: &str = env!("CARGO_BIN_EXE_tenrun");

/// A folder to work in, with copies of the fixtures.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for group in
            ["scoring", "tables", "digits", "digits/tfjs-graph", "signatures", "records", "tflite"]
        {
            let entries = fs::read_dir(Path::new("../../fixtures").join(group)).unwrap().flatten();
            for entry in entries.filter(|entry| entry.path().is_file()) {
                fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
            }
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(TENRUN);
        command.current_dir(&self.0).arg("score").args(arguments.split_whitespace());
        command
    }

    /// The exit status, standard output and standard error.
    fn run(&self, arguments: &str, input: &[u8]) -> (i32, String, String) {
        let mut command = assert_cmd::Command::from_std(self.command(arguments));
        let output = command.write_stdin(input).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn score(&self, arguments: &str) -> String {
        let (status, output, errors) = self.run(arguments, b"");
        assert_eq!(status, 0, "{arguments}: {errors}");
        output
    }

    /// Scores `text` as a file called `name`.
    #[track_caller]
    fn score_text(&self, arguments: &str, name: &str, text: impl AsRef<[u8]>) -> String {
        self.write(name, text);
        self.score(&format!("{arguments} {name}"))
    }

    #[track_caller]
    fn refuse(&self, arguments: &str, reason: &str) {
        let (status, _, errors) = self.run(arguments, b"");
        assert!(status == 1 && errors.contains(reason), "{arguments}: {status}, {errors}");
    }
}

fn row(number: usize) -> [f32; 3] {
    [number as f32, 0.5, (number % 7) as f32]
}

/// What `linear` gives for the first `count` rows.
fn expected(count: usize) -> String {
    let line = |[a, b, c]: [f32; 3]| format!("{{\"y\":[{:?},{:?}]}}\n", a + b + c, 2.0 * c);
    (0..count).map(row).map(line).collect()
}

fn framed(framing: Framing, records: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), framing);
    records.into_iter().for_each(|record| _ = writer.write_record(&record).unwrap());
    writer.finish().unwrap()
}

fn gunzip(file: &[u8]) -> Vec<u8> {
    std::io::read_to_string(flate2::read::MultiGzDecoder::new(file)).unwrap().into()
}

fn npy_file(tensor: &Tensor) -> Vec<u8> {
    let mut file = Vec::new();
    npy::write(&mut file, tensor).unwrap();
    file
}

/// Some rows in the format that `extension` names.
fn dataset(extension: &str, numbers: std::ops::Range<usize>) -> Vec<u8> {
    let rows = numbers.clone().map(row);
    let example = |row| Example::new().with("features", row).encode().unwrap();
    let protobuf =
        |row| ProtobufRecord::row(Tensor::from(row), Some([1f32].into())).encode().unwrap();
    match extension {
        "tfrecord" => framed(Framing::TfRecord, rows.map(example)),
        "pbr" => framed(Framing::RecordIo, rows.map(protobuf)),
        "jsonl" => String::from_iter(rows.map(|row| format!("{{\"x\": {row:?}}}\n"))).into(),
        "csv" => rows
            .fold("a,b,c\n".to_owned(), |text, [a, b, c]| text + &format!("{a},{b},{c}\n"))
            .into(),
        _ => npy_file(&Tensor::new([numbers.len(), 3], Vec::from_iter(rows.flatten())).unwrap()),
    }
}
