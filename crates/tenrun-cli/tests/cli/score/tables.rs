use super::*;

#[test]
fn csv_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    for (options, text) in [
        ("", "id,unit_price,count\n007,1.5,2\n\"a,b\",3,4\n"),
        ("", "\u{feff}id;unit_price;count\r\n007;1.5;2\r\na,b;3;4"),
        ("", "ID\tUnit Price\t COUNT \r007\t 1.5\t2.0\ra,b\t3e0\t+4\r"),
        ("", "sep=;\nPrices, March;;\n;;\n\nid;unit_price;count;\n007;1.5;2;\n;;;\n\na,b;3;4;\n"),
        ("", ",count,id,unit_price,note\n0,2,007,1.5,\"two\nlines\"\n1,4,\"a,b\",3,\n"),
        (
            "",
            "Exported 2026-12-01, sales\nBy:,Ann\nid, unit_price, count\n007 , 1.5, 2\n \"a,b\", 3, 4\n",
        ),
        ("--separator :", "id:unit_price:count\n007:1.5:2\na,b:3:4\n"),
        ("--decimal-comma", "id;unit_price;count\n007;1,5;2\na,b;3,0;4\n"),
    ] {
        let found = folder.score_text(&format!("pair.onnx --keep id {options}"), "a.CSV", text);
        assert_eq!(
            found, "{\"id\":\"007\",\"cost\":3.0}\n{\"id\":\"a,b\",\"cost\":12.0}\n",
            "{text:?}"
        );
    }
}

#[test]
fn one_input_takes_all_columns_that_are_not_kept() {
    let folder = Folder::new();
    for (options, text) in [
        ("", "0,0.5,0\n1,0.5,1\n"),
        ("", "Readings\n0;0.5;0\n1;0.5;1\n"),
        ("", ",a,b,c\n0,0,0.5,0\n1,1,0.5,1\n"),
        ("", "Exported 2026-12-01, sales\n0,0.5,0\n1,0.5,1\n"),
        ("", "Readings, March 3, 2026\na,b,c\n0,0.5,0\n1,0.5,1\n"),
        ("", "Exported,2026-12-01,\nRows,2,\n,,\na,b,c\n0,0.5,0\n1,0.5,1\n"),
        ("", "a, b, c\n0,0.5,0\n1,0.5,1\n"),
        ("--header yes", "0,1,2\n0,0.5,0\n1,0.5,1\n"),
        ("--header no --map x=2,3,4", "k,0,0.5,0\nl,1,0.5,1\n"),
    ] {
        assert_eq!(
            folder.score_text(&format!("linear.onnx {options}"), "a.csv", text),
            expected(2),
            "{text:?}"
        );
    }
    assert_eq!(
        folder.score_text("linear.onnx --keep label=1", "a.csv", "9,1,2,3"),
        "{\"label\":\"9\",\"y\":[6.0,6.0]}\n"
    );
}

#[test]
fn doubtful_csv_is_refused_with_its_cause() {
    let folder = Folder::new();
    let cases: [(&[u8], &str); 12] = [
        (b"u,NA,NA\n1,5,6\n", "give --header yes or --header no"),
        (b"a,b,c,note\n1,2,3,fine\n", "all columns go to the only input, unless --keep sets"),
        (b"a;b;c\n1,5;2;3\n", "line 2: column \"a\": \"1,5\" has a comma; give --decimal-comma"),
        (b"a,b,c\n1,2,3\n\n\n1,#REF!,3\n", "line 5: column \"b\": \"#REF!\" is not a plain number"),
        (b"a,b,c\n1,2,3\n1,2\n", "line 3: the row has 2 cells, but the table has 3 columns"),
        (b"a,b,c\n1,2,3\n1,2,3,4\n", "line 3: the row has 4 cells"),
        (b"a,b,c\n1,2,1e99\n", "float32 cannot hold 1e99"),
        (b"id,a,b,c\n1,2,3,4\n", "set ids and labels aside with --keep"),
        (b"0,1,2\n4,5,6\n", "give --header yes or --header no"),
        (b"1,b,3\n4,5,6\n", "give --header yes or --header no"),
        (b"a\0,\0b\0", "UTF-16 without a byte-order mark; if so, give --encoding"),
        (b"PK\x03\x04", "workbook"),
    ];
    for (text, reason) in cases {
        folder.write("a.csv", text);
        folder.refuse("linear.onnx a.csv", reason);
    }
    folder.write("a.csv", "a,b,c\n1,2,3\n");
    for (text, reason) in
        [("c,b,d\n1,2,3\n", "lacks \"a\""), ("a,b,c,d\n1,2,3,4\n", "also has \"d\"")]
    {
        folder.write("b.csv", text);
        folder.refuse(
            "linear.onnx a.csv b.csv",
            &format!("b.csv: its columns differ from the first file's: it {reason}"),
        );
    }
}

#[test]
fn a_quote_that_is_left_open_is_refused_at_the_limit() {
    let folder = Folder::new();
    let filler = format!("{}\n", "1".repeat(1 << 16)).repeat(1600);
    folder.write("a.csv", [dataset("csv", 0..300), b"\"".into(), filler.into()].concat());
    folder.refuse("linear.onnx a.csv", "is a quote left open?");
}

#[test]
fn parts_are_lined_up_by_name_and_the_order_of_the_columns_is_told() {
    let folder = Folder::new();
    folder.write("t/part-9.csv", "a,b,c\n0,0.5,0\n");
    folder.write("t/part-10.csv", "C;a;b\n1;1;0.5\n");
    ["_SUCCESS", "part-0.csv"].iter().for_each(|name| folder.write(&format!("t/{name}"), ""));
    let (_, rows, errors) = folder.run("linear.onnx t", b"");
    assert_eq!(rows, expected(2));
    assert!(
        errors.starts_with(
            "note: input \"x\" takes these columns, by position: \"a\", \"b\", \"c\"\n"
        )
    );
    assert!(!folder.run("linear.onnx t --map x=a,b,c", b"").2.contains("note"));
}

#[test]
fn missing_values_are_nan_for_a_float_and_an_error_for_an_integer() {
    let folder = Folder::new();
    folder.write("a.csv", "unit_price,count\n,1\nNA,1\n#N/A,1\n null ,1\n2,3\n");
    folder.write(
        "a.jsonl",
        "{\"unit_price\":null,\"count\":1}\n".repeat(4) + r#"{"unit_price":2,"count":3}"#,
    );
    for file in ["a.csv", "a.jsonl"] {
        let (_, rows, errors) = folder.run(&format!("pair.onnx {file} --output-format csv"), b"");
        assert_eq!(rows, "\"cost\"\nNaN\nNaN\nNaN\nNaN\n6.0\n");
        assert!(errors.ends_with("read 4 missing values\n"), "{errors}");
        let reason = "\"unit_price\": the value is missing, and int64 has no NaN";
        folder.refuse(&format!("pair.onnx {file} --map count=unit_price"), reason);
    }
    let headless =
        folder.score_text("linear.onnx --output-format csv", "a.csv", "NA,2,\n1,2,3\n1,2,\n");
    assert_eq!(headless, "\"y_0\",\"y_1\"\nNaN,NaN\n6.0,6.0\nNaN,NaN\n");
    folder.write("a.jsonl", "[[[1, null, -1]]]");
    folder.refuse("colours.tflite a.jsonl", "a quantized input has no NaN");
}

#[test]
fn text_is_read_in_any_encoding() {
    let folder = Folder::new();
    for (name, text) in
        [("a.csv", "id\ttext\r\n1\tné €\r\n"), ("a.jsonl", "{\"text\":\"né €\"}\r\n")]
    {
        let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
        let windows =
            Vec::from_iter(text.chars().map(|it| if it == '€' { 0x80 } else { it as u8 }));
        for (options, bytes) in [
            ("", Vec::from_iter(units().flat_map(u16::to_le_bytes))),
            ("", units().flat_map(u16::to_be_bytes).collect()),
            ("--encoding utf_16_le", units().skip(1).flat_map(u16::to_le_bytes).collect()),
            ("--encoding cp1252", windows),
        ] {
            let found = folder.score_text(&format!("echo.onnx {options}"), name, bytes);
            assert_eq!(found, "{\"same\":\"né €\"}\n", "{name} {options}");
        }
        folder.refuse(&format!("echo.onnx {name}"), "--encoding");
    }
    folder.refuse("echo.onnx a.csv --encoding klingon", "--encoding is \"klingon\"");
}
