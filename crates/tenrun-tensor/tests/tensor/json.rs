use tenrun_tensor::{Complex32, DType, Optional, Result, Tensor, TensorList, TensorMap, json};

use crate::support::*;

fn read(text: &str, dtype: DType) -> Result<Tensor> {
    json::read(text.as_bytes(), Some(dtype))
}

fn written(tensor: &Tensor) -> Result<String> {
    let mut text = Vec::new();
    json::write(&mut text, tensor).map(|()| String::from_utf8(text).unwrap())
}

#[test]
fn text_and_tensors_correspond() {
    let cases = [
        ("[[0,1,2],[3,4,5]]", ramp(DType::U8)),
        ("0.1", Tensor::scalar(0.1f32)),
        ("[NaN,Infinity,-Infinity,-0.0]", Tensor::from([f32::NAN, 1.0 / 0.0, -1.0 / 0.0, -0.0])),
        ("[5e-324,1.7976931348623157e308]", Tensor::from([5e-324, f64::MAX])),
        ("[18446744073709551615]", Tensor::from([u64::MAX])),
        ("[-9223372036854775807]", Tensor::from([-i64::MAX])),
        ("[true,false]", Tensor::from([true, false])),
        (r#"["NaN","é\"\n"]"#, Tensor::from_strings(["NaN", "é\"\n"])),
        ("[[1.0,-2.0]]", Tensor::from([Complex32::new(1.0, -2.0)])),
        ("[[],[]]", Tensor::zeros(DType::I32, [2, 0]).unwrap()),
    ];
    for (text, tensor) in cases {
        assert_eq!(written(&tensor).as_deref(), Ok(text));
        assert_eq!(read(text, tensor.dtype()), Ok(tensor));
    }
}

#[test]
fn an_object_gives_named_tensors_however_it_was_saved() {
    let file = "\u{feff}{\r\n\t\"z\": [1, 2.0],\r\n\t\"mixed\": [1, 0.5], \"whole\": 3\r\n}\r\n";
    let tensors = json::read_named(file.as_bytes(), |name| (name == "z").then_some(DType::I32));
    let expected =
        [("z", [1, 2].into()), ("mixed", [1.0, 0.5].into()), ("whole", Tensor::scalar(3i64))];
    assert_eq!(tensors, Ok(expected.map(|(name, tensor)| (name.to_owned(), tensor)).into()));
    assert_survives_damage(file.as_bytes(), |file| json::read_named(file, |_| None));
}

#[test]
fn ragged_arrays_are_refused() {
    for text in ["[[1,2],[3]]", "[1,[2]]", "[[1],2]", "[[],[1]]", "[[],[[]]]", "[[],1]"] {
        assert_refused(read(text, DType::F32), "ragged");
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    assert_refused(read("[1,\n 2 3]", DType::F32), "line 2, column 4: expected ',' or ']'");
    assert_refused(read("[1,]", DType::F32), "but found `]`");
    assert_refused(read("[1", DType::F32), "the text ends");
    assert_refused(read("[1] 2", DType::F32), "the end of the text");
    assert_refused(read("[null]", DType::F32), "found `null]`");
    assert_refused(read("1e999", DType::F64), "a number that float64 can hold");
    assert_refused(read("[1, 2.5]", DType::I64), "element 1 is 2.5, which int64 cannot hold");
    assert_refused(read("9007199254740993.0", DType::I64), "int64 cannot hold");
    assert_refused(read("[256]", DType::U8), "element 0 is 256");
    assert_refused(read(r#"["1"]"#, DType::F32), "the string \"1\"");
    assert_refused(read("[1]", DType::String), "must be a string");
    assert_refused(read(&"[".repeat(100_000), DType::F32), "rank limit");
    assert_refused(json::read(b"\xff\xfe1\0", None), "UTF-8");
    assert_refused(json::read_named(br#"{"a":1,"a":2}"#, |_| None), "\"a\" is given twice");
    assert_refused(json::read_named(br#"{"a":[x]}"#, |_| None), "entry \"a\"");
}

#[test]
fn containers_are_arrays_objects_and_null() {
    let map = |keys| Tensor::from_variant(TensorMap::new(keys, [0.25, 0.75].into()).unwrap());
    let maps = vec![map([3i64, 4].into()), map(Tensor::from_strings(["a", "b"]))];
    let list = Tensor::from_variant(TensorList::new(DType::Variant, maps));
    let (none, mut text) = (Tensor::from_variant(Optional::none()), Vec::new());
    json::write_named(&mut text, [("y", &list), ("n", &none)]).unwrap();
    assert_eq!(text, br#"{"y":[{"3":0.25,"4":0.75},{"a":0.25,"b":0.75}],"n":null}"#);
}

#[test]
fn what_json_cannot_hold_is_refused() {
    assert_refused(written(&Tensor::from_strings([&b"\xff"[..]])), "not UTF-8");
    assert_refused(
        written(&Tensor::zeros(DType::F32, [1 << 20, 1 << 20, 0]).unwrap()),
        "memory limit",
    );
}

/// Checking every flag for each one written would take hours.
#[test]
fn millions_of_flags_are_written() {
    let flags = Tensor::from_fn([2_000_000], |at| at % 4 == 1).unwrap();
    let mut file = Vec::new();
    tenrun_tensor::json::write(&mut file, &flags).unwrap();
    let text = String::from_utf8(file).unwrap();
    assert_eq!(["true", "false"].map(|word| text.matches(word).count()), [500_000, 1_500_000]);
}
