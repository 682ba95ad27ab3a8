//! Whatever tenrun writes, it reads back the same.

use std::io::Cursor;

use tenrun::custom::Fact;
use tenrun::io::{FileHandler, IoHandler, ModelArtifacts};
use tenrun::records::payload::{Example, ImageRecord, ProtobufRecord, SequenceExample, encode_png};
use tenrun::records::{
    Compression, Framing, Index, IndexedReader, Multipart, ReadOptions, Reader, Writer,
};
use tenrun::tensor::{json, npy, npz, proto, safetensors};
use tenrun::{DType, Port, Tensor};

use crate::random::Random;

const NUMBERS: [DType; 12] = {
    use DType::*;
    [F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Bool]
};
const OTHERS: [DType; 3] = [DType::Complex64, DType::Complex128, DType::String];

fn for_many(name: &str, check: impl Fn(&mut Random)) {
    (0..200).for_each(|round| check(&mut Random::new(name, round)));
}

fn text(random: &mut Random) -> String {
    let pieces =
        ["a", "B", "é", "日", "🙂", " ", "\"", "\\", "/", "\n", "\t", "\x1b", ".", "=", "1"];
    (0..random.below(6)).map(|_| random.pick(&pieces)).collect()
}

/// Any bits, NaNs included.
fn filled(random: &mut Random, dtype: DType, shape: &[usize]) -> Tensor {
    let len = shape.iter().product::<usize>();
    match dtype.size() {
        Some(size) => Tensor::from_bytes(dtype, shape, &random.bytes(len * size)).unwrap(),
        None => Tensor::from_strings((0..len).map(|_| text(random))).into_shape(shape).unwrap(),
    }
}

/// A scalar, an empty tensor or another small one.
fn tensor(random: &mut Random, dtypes: &[DType]) -> Tensor {
    let shape = Vec::from_iter((0..random.below(4)).map(|_| random.pick(&[0, 1, 1, 2, 3, 5])));
    let dtype = random.pick(dtypes);
    filled(random, dtype, &shape)
}

fn named(random: &mut Random, dtypes: &[DType]) -> Vec<(String, Tensor)> {
    (0..random.below(4))
        .map(|at| (format!("{at}{}", text(random)), tensor(random, dtypes)))
        .collect()
}

fn borrowed(named: &[(String, Tensor)]) -> impl Iterator<Item = (&str, &Tensor)> {
    named.iter().map(|(name, tensor)| (name.as_str(), tensor))
}

#[test]
fn npy_and_npz() {
    for_many("numpy", |random| {
        let tensors = named(random, &[&NUMBERS[..], &OTHERS].concat());
        let mut archive = Cursor::new(Vec::new());
        npz::write(&mut archive, borrowed(&tensors)).unwrap();
        assert_eq!(npz::read(archive.get_ref()).unwrap(), tensors);
        for (_, tensor) in tensors {
            let mut file = Vec::new();
            npy::write(&mut file, &tensor).unwrap();
            assert_eq!(npy::read(&file), Ok(tensor));
        }
    });
}

#[test]
fn safetensors() {
    for_many("safetensors", |random| {
        let (tensors, mut file) =
            (named(random, &[&NUMBERS[..], &[DType::BF16]].concat()), Vec::new());
        safetensors::write(&mut file, borrowed(&tensors)).unwrap();
        let mut read = safetensors::read(&file).unwrap();
        read.sort_by(|a, b| a.0.cmp(&b.0));
        assert_eq!(read, tensors);
    });
}

#[test]
fn json() {
    for_many("json", |random| {
        let tensor = tensor(random, &[&NUMBERS[..], &[DType::String]].concat());
        let (name, mut file) = (text(random), Vec::new());
        json::write_named(&mut file, [(&name, &tensor)]).unwrap();
        let (read_name, read) =
            json::read_named(&file, |_| Some(tensor.dtype())).unwrap().remove(0);
        // Text keeps neither the axes inside an empty one, nor which NaN it was.
        let kept =
            tensor.shape().iter().position(|&size| size == 0).map_or(tensor.rank(), |at| at + 1);
        assert_eq!((read_name, &read.shape()[..]), (name, &tensor.shape()[..kept]));
        match tensor.cast_to_vec::<f64>().ok().filter(|_| tensor.dtype().is_float()) {
            Some(values) => assert_eq!(
                format!("{:?}", read.cast_to_vec::<f64>().unwrap()),
                format!("{values:?}")
            ),
            None => assert_eq!(read.into_shape(tensor.shape()), Ok(tensor)),
        }
    });
}

#[test]
fn the_tensor_protos_of_onnx_and_tensorflow() {
    for_many("protos", |random| {
        let tensor = tensor(random, &[&NUMBERS[..], &OTHERS, &[DType::BF16]].concat());
        assert_eq!(proto::read(&proto::write(&tensor).unwrap()).unwrap(), tensor);
        let port = Port::new(text(random), &Fact::of(&tensor));
        let file = tenrun::onnx::encode_value(&tensor, &port).unwrap();
        assert_eq!(tenrun::onnx::decode_value(&file, &port), Ok(tensor));
    });
}

#[test]
fn a_tfjs_model_in_shards() {
    let folder = tempfile::tempdir().unwrap();
    for_many("tfjs", |random| {
        let tensors =
            named(random, &[DType::F32, DType::I32, DType::Bool, DType::Complex64, DType::String]);
        let topology = Some(serde_json::json!({ text(random): text(random) }));
        let mut saved = ModelArtifacts::default();
        saved.model_topology = topology;
        saved.set_weights(borrowed(&tensors)).unwrap();
        let shard_size = (50 + random.below(200)).try_into().unwrap();
        let handler = FileHandler::new(folder.path()).with_shard_size(shard_size);
        handler.save(&saved).unwrap();
        let loaded = handler.load().unwrap();
        let weights = loaded.weights().unwrap();
        let decoded = weights.iter().map(|it| (it.name().to_owned(), it.decode().unwrap()));
        assert_eq!(
            (Vec::from_iter(decoded), loaded.model_topology),
            (tensors, saved.model_topology)
        );
    });
}

#[test]
fn records_and_their_index() {
    for_many("records", |random| {
        let framing = random.pick(&[Framing::RecordIo, Framing::TfRecord, Framing::Lines]);
        let compression = random.pick(&[Compression::None, Compression::Gzip, Compression::Zlib]);
        let dialect = random.pick(&[Multipart::Dmlc, Multipart::Concat]);
        let pieces: &[&[u8]] = match framing {
            Framing::Lines => &[b"a", b"b c", "é".as_bytes()],
            _ => &[b"\x0a\x23\xd7\xce", b"\0\0\0\0", b"a", b"\n\r", b"\x1f\x8b\x08"],
        };
        let least = usize::from(framing == Framing::Lines);
        let record = |random: &mut Random| {
            Vec::from_iter((0..least + random.below(9)).map(|_| random.pick(pieces))).concat()
        };
        let records = Vec::from_iter((0..=random.below(8)).map(|_| record(random)));
        let (mut writer, mut index) =
            (Writer::compressed(Vec::new(), framing, compression).multipart(dialect), Index::new());
        for (key, record) in records.iter().enumerate() {
            index.push(key, writer.write_record(record).unwrap()).unwrap();
        }
        let file = writer.finish().unwrap();
        let options =
            ReadOptions::new().framing(framing).multipart(dialect).read_size(1 + random.below(40));
        let read = Reader::with_options(&file[..], &options).unwrap().records().map(Result::unwrap);
        assert_eq!(Vec::from_iter(read), records);
        if compression == Compression::None {
            let mut reader =
                IndexedReader::new(Cursor::new(file), index.to_string().parse().unwrap(), &options)
                    .unwrap();
            let key = random.below(records.len());
            assert_eq!(reader.get(key).unwrap(), Some(&records[key][..]));
        }
    });
}

#[test]
fn payloads() {
    for_many("payloads", |random| {
        let vector = |random: &mut Random, dtypes: &[DType]| {
            let (dtype, len) = (random.pick(dtypes), random.below(5));
            filled(random, dtype, &[len])
        };
        let feature =
            |random: &mut Random| vector(random, &[DType::F32, DType::I64, DType::String]);
        let example =
            Example::new().with(text(random), feature(random)).with(text(random), feature(random));
        assert_eq!(Example::decode(&example.encode().unwrap()).unwrap(), example);

        let steps = (0..random.below(4)).map(|_| Some(feature(random))).collect();
        let sequence =
            SequenceExample { context: example, feature_lists: [(text(random), steps)].into() };
        assert_eq!(SequenceExample::decode(&sequence.encode().unwrap()).unwrap(), sequence);

        let numbers = [DType::F32, DType::F64, DType::I32];
        let row = ProtobufRecord::row(vector(random, &numbers), Some(vector(random, &numbers)));
        assert_eq!(ProtobufRecord::decode(&row.encode().unwrap()).unwrap(), row);

        let shape = [1 + random.below(5), 1 + random.below(5), 3];
        let (pixels, labels) = (filled(random, DType::U8, &shape), 2 + random.below(3));
        let png = encode_png(&pixels).unwrap();
        let label = filled(random, DType::F32, &[labels]);
        let image = ImageRecord { label, id: random.bits(), id2: random.bits(), image: &png };
        let encoded = image.encode().unwrap();
        let decoded = ImageRecord::decode(&encoded).unwrap();
        assert_eq!((decoded.pixels().unwrap(), decoded), (pixels, image));
    });
}
