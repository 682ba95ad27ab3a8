use tenrun_recordio::payload::{
    DType, Example, ImageRecord, Payload, PayloadError, PayloadKind, ProtobufRecord, ProtobufValue,
    SequenceExample, Tensor, encode_jpeg, encode_png,
};
use tenrun_recordio::{IndexedReader, ReadOptions};
use tenrun_tensor::{Budget, Limits};

use crate::support::*;

const MAGIC_FLOAT: f32 = f32::from_le_bytes(MAGIC);

fn records_of(name: &str) -> Records {
    read_clean(&fixture(name), &ReadOptions::new())
}

/// A length-delimited protobuf field of under 128 bytes.
fn field(number: u8, body: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, body.len() as u8], body].concat()
}

fn entry(name: &str, value: &[u8]) -> Vec<u8> {
    field(1, &[field(1, name.as_bytes()), field(2, value)].concat())
}

fn gradient() -> Tensor {
    Tensor::from_fn([2, 4, 3], |position| 10 * position as u8).unwrap()
}

#[test]
fn tensorflows_examples_decode_and_encode_exactly() {
    let records = records_of("examples.tfrecord");
    let expected = Example::new()
        .with("id", [2, i64::MIN])
        .with("name", Tensor::from_strings(["naïve 2".as_bytes(), b"\xff"]))
        .with("x", [1.0, f32::NEG_INFINITY]);
    assert_eq!(Example::decode(&records[2]).unwrap(), expected);
    assert_eq!(expected.encode().unwrap(), records[2]);
}

#[test]
fn tensorflows_sequences_are_kept_or_refused() {
    let record = &records_of("sequences.tfrecord")[0];
    let example = SequenceExample::decode(record).unwrap();
    assert_eq!(example.context, Example::new().with("id", [7i64]));
    assert_eq!(
        example.feature_lists["frames"],
        [Some([1f32, 2.0].into()), Some([3f32, 4.0].into())]
    );
    assert_eq!(&example.encode().unwrap(), record);
    assert!(Example::decode(record).unwrap_err().to_string().contains("SequenceExample"));
}

#[test]
fn examples_merge_and_take_unpacked_numbers() {
    let first = field(1, &[entry("a", &field(3, &[8, 1])), entry("none", &[])].concat());
    let second =
        field(1, &[entry("a", &field(3, &[8, 2, 8, 3])), entry("empty", &field(2, &[]))].concat());
    let example = Example::decode(&[first, second].concat()).unwrap();
    assert_eq!(example.get("a"), Some(&[2i64, 3].into()));
    assert_eq!(Example::decode(b"").unwrap(), Example::new());

    let shaped = |name, dtype| example.get_shaped(name, dtype, [2, 1]);
    assert_eq!(*shaped("a", DType::I64).unwrap().unwrap().shape(), [2, 1]);
    assert_eq!(shaped("none", DType::F32).unwrap(), None);
    assert_eq!(shaped("absent", DType::F32).unwrap(), None);
    assert!(shaped("a", DType::F32).is_err() && shaped("empty", DType::F32).is_err());
}

#[test]
fn sagemakers_rows_decode_and_encode_exactly() {
    let sparse = |keys, values: &[f32]| ProtobufValue::Sparse {
        shape: [5].into(),
        keys,
        values: values.into(),
    };
    let expected = [
        ProtobufRecord::row(Tensor::from([1.5, MAGIC_FLOAT]), Some([-3].into())),
        ProtobufRecord::row(Tensor::from([0.1, 1e300]), None),
        ProtobufRecord::row(Tensor::from([i32::MIN, 7]), Some([1f32].into())),
        ProtobufRecord::row(sparse(vec![1, 4], &[2.0, -1.0]), None),
        ProtobufRecord::row(sparse(vec![], &[]), None),
    ];
    let records = records_of("rows.pbr");
    assert_eq!(expected.each_ref().map(|row| row.encode().unwrap())[..], records);
    assert_eq!(
        records.iter().map(|it| ProtobufRecord::decode(it).unwrap()).collect::<Vec<_>>(),
        expected
    );
    assert_eq!(sparse(vec![], &[]).to_dense().unwrap(), [0f32; 5].into());
    assert_eq!(
        sparse(vec![4, 1, 4], &[1.0, 2.0, 3.0]).to_dense().unwrap(),
        [0f32, 2.0, 0.0, 0.0, 4.0].into()
    );
}

#[test]
fn protobuf_shapes_and_keys_are_checked() {
    let decode = |keys: &[u8], shape: &[u8]| {
        let tensor = [field(1, &[5, 6]), field(2, keys), field(3, shape)].concat();
        ProtobufRecord::decode(&entry("x", &field(7, &tensor))).map(|row| row.features["x"].clone())
    };
    assert_eq!(decode(&[], &[2, 1]).unwrap(), Tensor::new([2, 1], [5, 6]).unwrap().into());
    let dense = decode(&[3, 0], &[2, 2]).unwrap().to_dense().unwrap();
    assert_eq!(dense, Tensor::new([2, 2], [6, 0, 0, 5]).unwrap());
    let faults: [(&[u8], &[u8], _); 4] = [
        (&[0, 1], &[], "needs a shape"),
        (&[0], &[4], "1 keys for 2 values"),
        (&[0, 4], &[4], "key 4 lies outside"),
        (&[], &[3], "does not hold 2 elements"),
    ];
    for (keys, shape, reason) in faults {
        let error = decode(keys, shape).unwrap_err().to_string();
        assert!(error.starts_with("feature \"x\"") && error.contains(reason), "{error}");
    }
}

#[test]
fn encoders_refuse_what_they_would_change() {
    assert!(matches!(
        Example::new().with("x", [0.1f64]).encode(),
        Err(PayloadError::Feature { .. })
    ));
    let row = |value: i64| ProtobufRecord::row(Tensor::from([value]), None).encode();
    assert!(row(i32::MAX.into()).is_ok() && row(1 << 31).is_err());
    assert!(encode_png(&Tensor::zeros(DType::U8, [2, 2, 5]).unwrap()).is_err());
    assert!(encode_jpeg(&Tensor::zeros(DType::F32, [2, 2, 3]).unwrap(), 90).is_err());
}

#[test]
fn mxnets_images_decode_to_rgb_and_encode_exactly() {
    let mut reader = IndexedReader::open(fixture_path("images.rec")).unwrap();
    for (key, label) in [(9, Tensor::from([1.0, MAGIC_FLOAT])), (5, Tensor::scalar(3f32))] {
        let bytes = reader.get(key).unwrap().unwrap();
        let record = ImageRecord::decode(bytes).unwrap();
        assert_eq!((record.id, &record.label), (key, &label));
        assert_eq!(record.pixels().unwrap(), gradient());
        assert_eq!(record.encode().unwrap(), bytes);
    }
}

#[test]
fn encoded_images_keep_their_pixels() {
    let pixels = |image: Vec<u8>| {
        ImageRecord { label: Tensor::scalar(0f32), id: 0, id2: 0, image: &image }.pixels().unwrap()
    };
    assert_eq!(pixels(encode_png(&gradient()).unwrap()), gradient());
    let grey = Tensor::from_fn([8, 16, 1], |_| 128u8).unwrap();
    assert_eq!(pixels(encode_jpeg(&grey, 95).unwrap()), grey);
}

#[test]
fn a_cut_jpeg_has_a_shape_but_no_pixels() {
    let pixels = Tensor::from_fn([32, 24, 3], |at| (at * 37) as u8).unwrap();
    let whole = encode_jpeg(&pixels, 95).unwrap();
    let image = &whole[..whole.len() - 20];
    let record = ImageRecord { label: Tensor::scalar(0f32), id: 0, id2: 0, image };
    assert_eq!(record.image_shape().unwrap(), [32, 24, 3]);
    assert!(record.pixels().unwrap_err().to_string().contains("cut short"));
}

#[test]
fn an_image_over_the_limit_is_refused_unread() {
    let mut image = encode_jpeg(&Tensor::zeros(DType::U8, [8, 8, 3]).unwrap(), 95).unwrap();
    let frame = image.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    image[frame + 5..][..4].copy_from_slice([16_000u16.to_be_bytes(); 2].as_flattened());
    let record = ImageRecord { label: Tensor::scalar(0f32), id: 0, id2: 0, image: &image };
    assert_eq!(record.image_shape().unwrap(), [16_000, 16_000, 3]);
    let message = record.pixels().unwrap_err().to_string();
    assert!(message.contains("768000000 bytes; the limit is 536870912"), "{message}");
}

#[test]
fn payloads_are_recognised_and_cut_ones_refused() {
    let files = [
        ("examples.tfrecord", PayloadKind::Example),
        ("sequences.tfrecord", PayloadKind::SequenceExample),
        ("rows.pbr", PayloadKind::Protobuf),
        ("images.rec", PayloadKind::Image),
    ];
    for (name, kind) in files {
        for record in records_of(name) {
            assert_eq!(Payload::recognize(&record).unwrap().kind(), kind);
            assert!(Payload::decode(kind, &record[..5]).is_err());
        }
    }
    assert!(matches!(Payload::recognize(b"hi"), Err(PayloadError::Malformed { .. })));
    assert!(ImageRecord::decode(&[0xff; 30]).is_err());
}

#[test]
fn decoding_obeys_the_memory_budget() {
    let record = Example::new().with("zeros", vec![0i64; 10_000]).encode().unwrap();
    let vast =
        ProtobufValue::Sparse { shape: [1 << 20].into(), keys: vec![], values: Tensor::default() };
    let mut limits = Limits::default();
    limits.memory = 50_000;
    Budget::new(limits).scope(|| {
        assert!(matches!(Example::decode(&record), Err(PayloadError::Tensor(_))));
        assert!(matches!(vast.to_dense(), Err(PayloadError::Tensor(_))));
    });
}
