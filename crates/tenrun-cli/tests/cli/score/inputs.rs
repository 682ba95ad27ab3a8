use tenrun::records::payload::{ImageRecord, ProtobufValue, SequenceExample};
use tenrun::tensor::{ByteString, npz};

use super::*;

const EXTENSIONS: [&str; 5] = ["tfrecord", "pbr", "jsonl", "csv", "npy"];

#[test]
fn every_format_gives_the_same_rows_from_files_shards_and_standard_input() {
    let folder = Folder::new();
    for extension in EXTENSIONS {
        for (name, rows) in [("a", 0..4500), ("b", 4500..4500), ("c", 4500..5003)] {
            folder.write(&format!("{name}.{extension}"), dataset(extension, rows));
        }
        let call = format!("linear.onnx a.{extension} b.{extension} c.{extension} --threads 3");
        assert!(folder.score(&call) == expected(5003), "{extension}");
        let shards = (0..7).map(|shard| folder.score(&format!("{call} --shard {shard}/7")));
        assert!(String::from_iter(shards) == expected(5003), "{extension}");

        let format = if matches!(extension, "tfrecord" | "pbr") { "records" } else { extension };
        let call = format!("linear.onnx --input-format {format}");
        if cfg!(unix) || extension != "npy" {
            assert_eq!(folder.run(&call, &dataset(extension, 0..9)).1, expected(9), "{extension}");
        }
        folder.refuse(&format!("{call} --shard 0/2"), "a stream has no size");
    }
}

#[test]
fn digits_agree_with_each_reference_runtime() {
    let folder = Folder::new();
    let only = |name: &str| npz::read(&folder.read(name)).unwrap().remove(0).1;
    folder.write("pixels.npy", npy_file(&only("inputs.npz")));
    for (model, name) in
        [("digits.onnx", "onnx"), ("digits.tflite", "tflite"), ("model.json", "tfjs-graph")]
    {
        folder.score(&format!("{model} pixels.npy --batch 5 --output out.npy"));
        let (found, wanted) =
            (npy::read(&folder.read("out.npy")).unwrap(), only(&format!("expected-{name}.npz")));
        assert_eq!(found.shape(), wanted.shape());
        let pairs = found.as_slice::<f32>().unwrap().iter().zip(wanted.as_slice::<f32>().unwrap());
        pairs.for_each(|(found, wanted)| assert!((found - wanted).abs() < 1e-5, "{model}"));
    }
}

#[test]
fn images_come_from_folders_image_records_and_examples() {
    let folder = Folder::new();
    let png = folder.read("seven.png");
    let alone = folder.score("digits.onnx seven.png --batch 1");
    let scores = alone.strip_prefix('{').unwrap();
    let best =
        serde_json::from_str::<serde_json::Value>(&alone).unwrap()["probabilities"][7].as_f64();
    assert!((best.unwrap() - 0.9858).abs() < 1e-4);

    for name in ["b.PNG", "a/deep.png", ".hidden.png", "notes.txt"] {
        folder.write(&format!("photos/{name}"), &png);
    }
    let named = format!("{{\"file\":\"a/deep.png\",{scores}{{\"file\":\"b.PNG\",{scores}");
    assert_eq!(folder.score("digits.onnx photos --keep file --batch 1"), named);
    assert_eq!(folder.score("digits.onnx photos --shard 1/2 --batch 1"), alone);
    folder.write("photos/c.jpg", "not an image");
    folder.refuse("digits.onnx photos", "c.jpg: feature \"image\"");

    let record = ImageRecord { label: Tensor::scalar(7f32), id: 12, id2: 0, image: &png };
    let records = framed(Framing::RecordIo, [record.encode().unwrap()]);
    let found = folder.score_text("digits.onnx --keep id,label --batch 1", "a.rec", records);
    assert_eq!(found, format!("{{\"id\":12,\"label\":7.0,{scores}"));

    let example = Example::new().with("image/encoded", vec![ByteString::from(png)]);
    let examples = framed(Framing::TfRecord, [example.encode().unwrap()]);
    assert_eq!(folder.score_text("digits.onnx --batch 1", "a.tfrecord", examples), alone);
}

#[test]
fn sparse_rows_are_expanded_and_their_labels_and_uids_kept() {
    let sparse = |keys: Vec<u64>, values: Vec<f64>| {
        let features = ProtobufValue::Sparse { shape: [3].into(), keys, values: values.into() };
        let mut record = ProtobufRecord::row(features, Some([1i32].into()));
        record.label.insert("weight".into(), Tensor::from([0.5f32, 2.0]).into());
        record.uid = Some("r1".into());
        record.encode().unwrap()
    };
    let records =
        framed(Framing::RecordIo, [sparse(vec![2, 0], vec![3.0, 1.0]), sparse(vec![], vec![])]);
    let found =
        Folder::new().score_text("linear.onnx --keep uid,label,w=label.weight", "a.pbr", records);
    let kept = r#"{"uid":"r1","label":1,"w":[0.5,2.0]"#;
    assert_eq!(found, format!("{kept},\"y\":[4.0,6.0]}}\n{kept},\"y\":[0.0,0.0]}}\n"));
}

#[test]
fn features_match_inputs_by_name_or_by_map() {
    let folder = Folder::new();
    let line =
        r#"{"count": 3, "note": {"a": [1, "}"]}, "unit_price": 0.5, "n\u00e9": null, "big": NaN}"#;
    assert_eq!(
        folder.score_text("pair.onnx", "a.jsonl", format!("\u{feff}{line}\r\n\r\n")),
        "{\"cost\":1.5}\n"
    );
    let renamed = folder.score("pair.onnx a.jsonl --map unit_price=count --keep né,big");
    assert_eq!(renamed, "{\"né\":null,\"big\":null,\"cost\":9.0}\n");
    assert_eq!(
        folder.score("linear.onnx a.jsonl --map x=count,count,unit_price"),
        "{\"y\":[6.5,1.0]}\n"
    );
    assert_eq!(
        folder.score_text("linear.onnx --keep id", "b.jsonl", r#"{"id":1,"v":[1,2,3]}"#),
        "{\"id\":1,\"y\":[6.0,6.0]}\n"
    );

    folder
        .refuse("linear.onnx a.jsonl", "choose with --map INPUT=FEATURE among: \"big\", \"count\"");
    folder.refuse("pair.onnx a.jsonl --map count=unit_price", "which int64 cannot hold");
    folder.refuse("pair.onnx a.jsonl --map price=count", "no input named \"price\"");
    folder.refuse("pair.onnx a.jsonl --keep id", "nothing is named \"id\"");
    folder.refuse(
        "pair.onnx a.jsonl --keep cost",
        "give \"cost\" another name with --keep NAME=FEATURE",
    );
    folder.refuse("pair.onnx a.jsonl b.csv", "cannot read b.csv");
    folder.refuse("pair.onnx a.jsonl rows.pbr", "differ in format");
    folder.write("notes.md", "zero\none\n");
    folder.refuse("pair.onnx notes.md", "--input-format");
}

#[test]
fn sequences_and_strings_are_features_too() {
    let folder = Folder::new();
    let steps = [1i64, 3].map(|id| Some(Tensor::from([id])));
    let sequence = SequenceExample {
        feature_lists: [("ids".into(), steps.into())].into(),
        ..Default::default()
    };
    let found = folder.score_text(
        "tokens.onnx",
        "a.tfrecord",
        framed(Framing::TfRecord, [sequence.encode().unwrap()]),
    );
    assert_eq!(found, "{\"each\":[10.0,30.0],\"mean\":20.0}\n");
    let strings = npy_file(&Tensor::from_strings(["né", ""]));
    assert_eq!(
        folder.score_text("echo.onnx", "a.npy", strings),
        "{\"same\":\"né\"}\n{\"same\":\"\"}\n"
    );
}

#[test]
fn an_array_in_fortran_order_and_of_another_type_reads_the_same() {
    let folder = Folder::new();
    let columns =
        Vec::from_iter((0..3).flat_map(|column| (0..10).map(move |at| f64::from(row(at)[column]))));
    let mut file = npy_file(&Tensor::new([10, 3], columns).unwrap());
    let order = file.windows(5).position(|word| word == b"False").unwrap();
    file[order..order + 5].copy_from_slice(b"True ");
    folder.write("a.npy", &file);
    let shards = (0..3).map(|shard| folder.score(&format!("linear.onnx a.npy --shard {shard}/3")));
    assert_eq!(String::from_iter(shards), expected(10));
    folder.write("a.npy", &file[..file.len() - 1]);
    folder.refuse("linear.onnx a.npy", "a.npy: the npy file is cut short");
}

#[test]
fn a_quantized_model_takes_real_numbers_and_can_give_them() {
    let folder = Folder::new();
    folder.write("a.jsonl", "[[[1, 0.5, -1]]]");
    assert!(folder.score("colours.tflite a.jsonl").ends_with(":[192,160,64]}\n"));
    assert!(folder.score("colours.tflite a.jsonl --dequantize").ends_with(":[1.0,0.5,-1.0]}\n"));
}

#[cfg(unix)]
#[test]
fn a_pipe_mode_channel_is_read_an_epoch_at_a_time() {
    let folder = Folder::new();
    folder.write("input/config/inputdataconfig.json", r#"{"rows": {"TrainingInputMode": "Pipe"}}"#);
    fs::create_dir(folder.path("input/data")).unwrap();
    for (epoch, (extension, format)) in [("pbr", "records"), ("csv", "csv")].into_iter().enumerate()
    {
        let fifo = folder.path(&format!("input/data/rows_{epoch}"));
        assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        std::thread::spawn(move || fs::write(fifo, dataset(extension, 0..300)));
        let call = format!("linear.onnx --pipe rows --pipe-root . --input-format {format}");
        assert_eq!(folder.score(&call), expected(300));
    }
}
