use tenrun::records::Reader;

use super::*;

#[test]
fn text_stays_text_in_a_spreadsheet() {
    let folder = Folder::new();
    let texts = ["=1+1", " @a", "+49 30", "-x", "-2.5", "say \"hi\",\nyou"];
    folder.write("a.jsonl", String::from_iter(texts.map(|text| format!("{text:?}\n"))));
    let errors = folder.run("echo.onnx a.jsonl --output out.CSV", b"").2;
    assert!(errors.contains("put ' before 4 cells"), "{errors}");
    let wanted =
        "\"same\"\n\"'=1+1\"\n\"' @a\"\n\"'+49 30\"\n\"'-x\"\n\"-2.5\"\n\"say \"\"hi\"\",\nyou\"\n";
    assert_eq!(String::from_utf8(folder.read("out.CSV")).unwrap(), wanted);
}

#[test]
fn vectors_and_maps_are_spread_over_columns() {
    let folder = Folder::new();
    folder.write("a.jsonl", "{\"id\":4,\"x\":[1,2,3]}\n{\"id\":null,\"x\":[Infinity,0,0]}\n");
    let table = folder.score("linear.onnx a.jsonl --keep id --output-format csv");
    assert_eq!(table, "\"id\",\"y_0\",\"y_1\"\n4,6.0,6.0\n,Infinity,NaN\n");

    let maps = folder.score_text("classes.onnx", "a.jsonl", "[0.25,0.75]\n[1,0]");
    assert_eq!(
        maps,
        "{\"odds\":{\"no\":0.25,\"yes\":0.75}}\n{\"odds\":{\"no\":1.0,\"yes\":0.0}}\n"
    );
    assert_eq!(
        folder.score("classes.onnx a.jsonl --output-format csv"),
        "\"odds_no\",\"odds_yes\"\n0.25,0.75\n1.0,0.0\n"
    );

    folder.write("a.jsonl", "[1]\n[1,2]\n");
    folder.refuse(
        "tokens.onnx a.jsonl --output out.csv",
        "line 2: cannot write \"each\": it has shape [2]",
    );
}

#[test]
fn several_values_make_a_structured_array() {
    let folder = Folder::new();
    folder.score_text(
        "linear.onnx --keep id --output out.npy",
        "a.jsonl",
        r#"{"id":4,"x":[1,2,3]}"#,
    );
    let file = folder.read("out.npy");
    let (header, row) = file.split_at(file.len() - 16);
    let described =
        "[('id', '<i8', ()), ('y', '<f4', (2, )), ], 'fortran_order': False, 'shape': (1, )";
    assert!(String::from_utf8_lossy(header).contains(described) && header.len() % 64 == 0);
    assert_eq!(row, [&4i64.to_le_bytes()[..], &6f32.to_le_bytes(), &6f32.to_le_bytes()].concat());

    folder.score_text("linear.onnx --output out.npy", "a.jsonl", "");
    assert_eq!(npy::read(&folder.read("out.npy")).unwrap().shape(), &[0]);
    folder.refuse("linear.onnx a.jsonl --output-format npy", "it needs a file");
}

#[test]
fn protobuf_has_the_outputs_as_labels() {
    let folder = Folder::new();
    folder.score_text(
        "linear.onnx --keep uid,id --output out.pbr",
        "a.jsonl",
        r#"{"uid":"u","id":4,"x":[1,2,3]}"#,
    );
    let records = Reader::open(folder.path("out.pbr")).unwrap().records();
    let found =
        Vec::from_iter(records.map(|record| ProtobufRecord::decode(&record.unwrap()).unwrap()));
    let wanted = ProtobufRecord {
        features: [("id".into(), Tensor::from([4i32]).into())].into(),
        label: [("y".into(), Tensor::from([6f32, 6.0]).into())].into(),
        uid: Some("u".into()),
        ..Default::default()
    };
    assert_eq!(found, [wanted]);
}

#[test]
fn the_output_needs_a_format_and_may_not_be_the_data() {
    let folder = Folder::new();
    folder.write("a.jsonl", "[1,2,3]");
    assert_eq!(folder.run("linear.onnx a.jsonl --output out.txt", b"").0, 2);
    folder.refuse("linear.onnx a.jsonl --output ./a.jsonl", "would replace the data");
}

#[test]
fn tsv_and_gzip_follow_the_extension() {
    let folder = Folder::new();
    let lines = ["a b", "", "c\td", "=e"].map(|id| format!("{{\"id\":{id:?},\"x\":[1,2,3]}}\n"));
    folder.score_text("linear.onnx --keep id -o out.tsv", "a.jsonl", lines.concat());
    let rows = ["a b", "\"\"", "\"c\td\"", "'=e"].map(|id| format!("{id}\t6.0\t6.0\n"));
    assert_eq!(folder.read("out.tsv"), format!("id\ty_0\ty_1\n{}", rows.concat()).as_bytes());

    for count in [0, 5000] {
        let plain =
            folder.score_text("linear.onnx --output-format csv", "a.pbr", dataset("pbr", 0..count));
        folder.score("linear.onnx a.pbr -o out.csv.gz");
        assert!(gunzip(&folder.read("out.csv.gz")) == plain.as_bytes());
    }
    folder.refuse("linear.onnx a.pbr -o out.npy.gz", "not written gzipped");
}

#[test]
fn json_lines_have_null_for_what_is_not_finite() {
    let folder = Folder::new();
    folder.write("a.jsonl", r#"{"id":["NaN \" Infinity"],"x":[NaN,-Infinity]}"#);
    let (_, rows, errors) = folder.run("classes.onnx a.jsonl --keep id,x", b"");
    assert_eq!(
        rows.trim(),
        r#"{"id":["NaN \" Infinity"],"x":[null,null],"odds":{"no":null,"yes":null}}"#
    );
    assert!(errors.ends_with("wrote 4 NaN or infinite numbers as null\n"), "{errors}");
}

#[test]
fn the_best_classes_take_the_place_of_the_scores() {
    let folder = Folder::new();
    let best = folder.score_text("dynamic.onnx --top 2", "a.jsonl", "[1,0,255]\n[255,3,4]");
    let row = |classes, scores| format!("{{\"y_classes\":{classes},\"y_scores\":{scores}}}\n");
    assert_eq!(best, row("[2,0]", "[255.0,1.0]") + &row("[0,2]", "[255.0,4.0]"));
    folder.write("names", "ant\nbee\ncat\n");
    let named = folder.score("dynamic.onnx a.jsonl --labels names");
    assert!(named.starts_with(&row(r#"["cat","ant","bee"]"#, "[255.0,1.0,0.0]")), "{named}");
    folder.refuse("linear.onnx a.jsonl --labels names", "there are 3 labels");

    let maps =
        folder.score_text("classes.onnx --top 1 --output-format csv", "a.jsonl", "[0.25,0.75]");
    assert_eq!(maps, "\"odds_classes\",\"odds_scores\"\n\"yes\",0.75\n");
}
