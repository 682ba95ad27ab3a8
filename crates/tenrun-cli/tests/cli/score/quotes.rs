//! Rows of CSV that could go missing.

use super::*;

/// The texts that `echo` gives, and what the command says.
fn echo(folder: &Folder, options: &str, text: &str) -> (Vec<String>, String) {
    folder.write("a.csv", text);
    let (status, output, errors) = folder.run(&format!("echo.onnx a.csv {options}"), b"");
    assert_eq!(status, 0, "{text:.200?}: {errors}");
    let value = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["same"].take();
    (output.lines().map(|line| value(line).as_str().unwrap().into()).collect(), errors)
}

#[test]
fn a_bad_quote_costs_only_its_own_line() {
    let folder = Folder::new();
    for (first, later) in [
        ("\"5 inch", "fine"),
        ("\"5 inch", "7 inch\""),
        ("\"5 inch", "\"a, b\""),
        ("\"5\" inch", "fine"),
    ] {
        let line = |row| {
            format!(
                "{row},{}\n",
                match row {
                    100 => first,
                    9000 => later,
                    _ => "good",
                }
            )
        };
        let text = "id,text\n".to_owned() + &String::from_iter((0..10_000).map(line));
        let (rows, errors) = echo(&folder, "--on-error skip", &text);
        assert_eq!(rows.len(), 9999, "{first} {later}");
        assert!(errors.contains("a.csv, line 102: ") && errors.contains("quote"), "{errors}");
        folder.refuse("echo.onnx a.csv", "a.csv, line 102: ");
    }
}

#[test]
fn a_few_rows_between_two_quotes_are_known_by_their_numbers() {
    let text = "id,text,n\n1,\"5 inch,7\n2,good,\n3,7 inch\",8\n";
    let (rows, errors) = echo(&Folder::new(), "--on-error skip", text);
    assert!(rows == ["good", "7 inch\""] && errors.contains("up to line 4"), "{errors}");
}

#[test]
fn sound_quotes_are_believed() {
    let folder = Folder::new();
    let text = "id,text\r\n1,\"Dear Ann,\r\nthanks, and\r\nyours, Bo\"\r\n2, \" a \"\"b\"\" \" \r\n3,5\" disk\r\n";
    let (rows, errors) = echo(&folder, "", text);
    assert_eq!(rows, ["Dear Ann,\nthanks, and\nyours, Bo", " a \"b\" ", "5\" disk"]);
    assert!(!errors.contains("quote"), "{errors}");

    let (rows, errors) = echo(&folder, "", "text\n\"one\ntwo\"\n");
    assert!(rows == ["one\ntwo"] && errors.contains("one row of lines 2 to 3"), "{errors}");
}

#[test]
fn a_single_column_is_never_split_and_an_empty_text_is_a_row() {
    let folder = Folder::new();
    for (options, header) in
        [("", "text"), ("", "All of my reviews\n\"\"\nText"), ("--header yes", "review")]
    {
        let (rows, _) =
            echo(&folder, options, &format!("{header}\ngood; cheap\n\"\"\nbad; slow, loud\n"));
        assert_eq!(rows, ["good; cheap", "", "bad; slow, loud"], "{header}");
    }
}

#[test]
fn empty_rows_are_counted_and_a_total_is_named() {
    let folder = Folder::new();
    let (rows, errors) = echo(&folder, "", "id,text\n1,a\n\n,\n2,b\n , \n");
    assert!(
        rows == ["a", "b"] && errors.ends_with("left out 2 empty rows, the first on line 4\n"),
        "{errors}"
    );

    folder.write("a.csv", "id,a,b,c\nSum,0,0.5,0\nu,1,0.5,1\nGrand Total:,1,1,1\n,,,\n");
    let call = "linear.onnx a.csv --map x=a,b,c";
    folder.refuse(call, "line 4: the last row, \"Grand Total:\", looks like a total");
    assert_eq!(folder.score(&format!("{call} --on-error skip")), expected(2));
}
