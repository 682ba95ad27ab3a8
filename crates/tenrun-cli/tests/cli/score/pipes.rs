//! Pipe mode channels, whose FIFOs each get one writer, once.

use super::*;

const PIPE: &str = "--pipe rows --pipe-root .";

/// A job with the channel `rows`, whose epochs are being served.
fn job(settings: &str, epochs: impl IntoIterator<Item = Vec<u8>>) -> Folder {
    let folder = Folder::new();
    let channel = format!(r#"{{"rows": {{"TrainingInputMode": "Pipe", {settings}}}}}"#);
    folder.write("input/config/inputdataconfig.json", channel);
    fs::create_dir(folder.path("input/data")).unwrap();
    for (epoch, bytes) in epochs.into_iter().enumerate() {
        let fifo = folder.path(&format!("input/data/rows_{epoch}"));
        assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        std::thread::spawn(move || fs::write(fifo, bytes));
    }
    folder
}

/// Each file as SageMaker wraps it: one record, in parts that are joined as they are.
fn wrapped(content_type: &str, files: impl IntoIterator<Item = Vec<u8>>) -> Folder {
    let mut epoch = Vec::new();
    for file in files {
        let (first, last) = file.split_at(file.len() / 8 * 4);
        for (flag, part) in [(1u32, first), (3, last)] {
            epoch.extend(
                [0xced7_230a, flag << 29 | part.len() as u32].map(u32::to_le_bytes).concat(),
            );
            epoch.extend(part);
            epoch.resize(epoch.len().next_multiple_of(4), 0);
        }
    }
    job(&format!(r#""RecordWrapperType": "RecordIO", "ContentType": "{content_type}""#), [epoch])
}

#[test]
fn the_content_type_names_the_format_unless_one_is_given() {
    for (content_type, extension, option) in [
        ("text/csv; label_size=0", "csv", ""),
        ("application/jsonlines", "jsonl", ""),
        ("application/x-recordio-protobuf", "pbr", ""),
        ("text/csv", "jsonl", "--input-format jsonl"),
    ] {
        let settings = format!(r#""RecordWrapperType": "None", "ContentType": "{content_type}""#);
        let folder = job(&settings, [dataset(extension, 0..30)]);
        assert_eq!(folder.score(&format!("linear.onnx {PIPE} {option}")), expected(30));
    }
}

#[test]
fn each_record_of_a_wrapped_channel_is_a_file() {
    for (content_type, extension) in [
        ("text/csv", "csv"),
        ("application/jsonlines", "jsonl"),
        ("application/x-recordio-protobuf", "pbr"),
        ("application/x-tfrecord", "tfrecord"),
    ] {
        let files = [0..10, 10..10, 10..30].map(|rows| dataset(extension, rows));
        let found = wrapped(content_type, files).score(&format!("linear.onnx {PIPE}"));
        assert_eq!(found, expected(30), "{content_type}");
    }
    let tables = ["a,b,c\n1,2,3", "a,b,c\n4,5,6"].map(Vec::from);
    let found = wrapped("text/csv", tables).score(&format!("linear.onnx {PIPE}"));
    assert_eq!(found, "{\"y\":[6.0,6.0]}\n{\"y\":[15.0,12.0]}\n");
}

#[test]
fn a_wrapped_file_may_be_one_record_or_one_picture() {
    let examples = (0..3).map(|it| Example::new().with("x", row(it)).encode().unwrap());
    let found = wrapped("application/x-recordio", examples).score(&format!("linear.onnx {PIPE}"));
    assert_eq!(found, expected(3));

    let seven = Folder::new().read("seven.png");
    let folder = wrapped("application/x-image", [seven.clone(), seven]);
    let found = folder.score(&format!("digits.onnx {PIPE} --batch 1"));
    assert_eq!(found, folder.score("digits.onnx seven.png").repeat(2));
}

#[test]
fn a_job_that_scores_no_row_leaves_its_epoch() {
    let epochs = [dataset("csv", 0..9000), Vec::new(), dataset("csv", 0..2)];
    let folder = job(r#""S3DistributionType": "FullyReplicated""#, epochs);
    for mistake in ["", "--input-format jsonl", "--input-format csv --keep typo"] {
        folder.refuse(&format!("linear.onnx {PIPE} {mistake}"), "left for the next attempt");
    }
    folder.refuse(&format!("linear.onnx {PIPE} --input-format images"), "RecordWrapperType");
    for count in [9000, 0, 2] {
        assert_eq!(
            folder.score(&format!("linear.onnx {PIPE} --input-format csv")),
            expected(count)
        );
    }
}
