//! Files as exporters really write them, and the encodings of tensors.

use prost::Message;
use tenrun_graph::{Content, Port};
use tenrun_io::{MemorySource, ModelFile};
use tenrun_tensor::{ByteString, Optional, TensorList, TensorMap, f16};

use super::support::*;
use crate::file::proto::{Entry, SparseTensor, TensorProto};
use crate::file::tensor::store;
use crate::{decode_value, encode_value};

#[test]
fn nodes_may_be_unsorted_and_spell_their_domain_out() {
    let mut model = opset(18)
        .input("x", floats(&[2], [-3, 2]))
        .nodes("y = Add(minus, kept); kept = Relu(minus); minus = ai.onnx.Neg(x)");
    model.proto.opset_import[0].domain = "ai.onnx".into();
    model.gives("y", floats(&[2], [6, -2]));
}

#[test]
fn a_stale_output_declaration_is_only_a_hint() {
    let mut model = opset(18).input("x", counting(&[2, 3])).nodes("y = Relu(x)");
    model.graph.output.push(declaration("y", &counting(&[5, 5]), true));
    for is_fixed in [true, false] {
        let file = ModelFile::from_bytes(model.bytes("", is_fixed)).unwrap();
        let graph = Importer::default().import(&file).unwrap();
        assert_eq!(model.run(graph, "y", true), counting(&[2, 3]));
    }
}

#[test]
fn an_initializer_that_is_an_input_can_be_overridden_from_ir_version_4() {
    let bias = floats(&[2], [1, 2]);
    let model = opset(9)
        .input("x", floats(&[2], [0, 10]))
        .constant("bias", bias.clone())
        .nodes("minus = Neg(bias); y = Add(x, minus)");
    model.clone().input("bias", floats(&[2], [5, 5])).gives("y", floats(&[2], [-5, 5]));
    for (ir_version, inputs) in [(3, 1), (4, 2)] {
        let mut model = model.clone();
        model.proto.ir_version = ir_version;
        model.graph.input.push(declaration("bias", &bias, true));
        model.gives("y", floats(&[2], [-1, 8]));
        let graph = Importer::default().import(&model.file("y")).unwrap();
        assert_eq!(graph.signatures().next().unwrap().inputs.len(), inputs);
    }
}

#[test]
fn weights_are_found_across_many_reads() {
    let size = [9000];
    let model = opset(18).constant("a", counting(&size)).constant("b", counting(&size));
    model.nodes("y = Max(a, b)").gives("y", counting(&size));
}

#[test]
fn external_data_is_read_from_its_offset() {
    let import = |offset: &str| {
        let entries = [("location", "weights.bin"), ("offset", offset)];
        let external_data =
            entries.map(|(key, value)| Entry { key: key.into(), value: value.into() });
        let weights = store(&tensor(&[2], [0u8; 2]), "y").unwrap();
        let weights = TensorProto {
            raw_data: None,
            is_external: true,
            external_data: external_data.into(),
            ..weights
        };
        let mut model = opset(18);
        model.graph.initializer.push(weights);
        let files = MemorySource::new()
            .with("m.onnx", model.bytes("y", true))
            .with("weights.bin", vec![1, 2, 3]);
        Importer::default().import(&ModelFile::from_source(files, "m.onnx").unwrap())
    };
    assert_eq!(opset(18).run(import("1").unwrap(), "y", true), Tensor::from([2u8, 3]));
    assert!(import("2").unwrap_err().to_string().starts_with(r#"tensor "y": "#));
}

#[test]
fn sparse_initializers_take_positions_or_coordinates() {
    for indices in [ints([1, 2]), tensor(&[2, 2], [0i64, 1, 1, 0])] {
        let (values, indices) =
            (store(&floats(&[2], [7, 8]), "y").unwrap(), store(&indices, "").unwrap());
        let mut model = opset(18);
        model.graph.sparse_initializer.push(SparseTensor { values, indices, dims: vec![2, 2] });
        model.gives("y", floats(&[2, 2], [0, 7, 8, 0]));
    }
}

/// Checking every flag for each one set would take hours.
#[test]
fn a_sparse_initializer_may_hold_millions_of_flags() {
    let values = store(&Tensor::from(vec![true; 500_000]), "y").unwrap();
    let indices = store(&(0..500_000i64).map(|at| 4 * at + 1).collect(), "").unwrap();
    let mut model = opset(18);
    model.graph.sparse_initializer.push(SparseTensor { values, indices, dims: vec![2_000_000] });
    model.gives("y", Tensor::from_fn([2_000_000], |at| at % 4 == 1).unwrap());
}

#[test]
fn a_cut_or_changed_file_never_panics() {
    let model = opset(18).input("x", counting(&[1, 1, 3])).constant("w", counting(&[1, 1, 2]));
    let whole = model.nodes("z = Conv(x, w) pads=[1,1]; y = Softmax(z) axis=2").bytes("y", true);
    let imports = |bytes: Vec<u8>| {
        ModelFile::from_bytes(bytes).is_ok_and(|file| Importer::default().import(&file).is_ok())
    };
    assert!(imports(whole.clone()));
    for at in 0..whole.len() {
        assert!(!imports(whole[..at].to_vec()), "cut at {at}");
        for byte in [0, 0x7f, 0xff] {
            imports([&whole[..at], &[byte], &whole[at + 1..]].concat());
        }
    }
}

#[test]
fn elements_are_decoded_from_lists_and_from_packed_bytes() {
    let narrow = |dtype| Tensor::from([1i8, -2, 0]).cast(dtype).unwrap();
    let listed = |data_type, int32_data| TensorProto {
        dims: vec![3],
        data_type,
        int32_data,
        ..Default::default()
    };
    let raw = |data_type, bytes| TensorProto { raw_data: Some(bytes), ..listed(data_type, vec![]) };
    let cases = [
        (listed(3, vec![1, -2, 0]), narrow(DType::I8)),
        (listed(10, vec![0x3c00, 0xc000, 0]), [1.0, -2.0, 0.0].map(f16::from_f32).into()),
        (listed(22, vec![0xe1, 0]), narrow(DType::I4)),
        (raw(26, vec![0b00_10_01]), narrow(DType::I2)),
        (raw(27, vec![0b00_001000, 0b1100, 0]), narrow(DType::F6E2M3)),
        (TensorProto { float_data: vec![1.0, -2.0, 0.0], ..listed(1, vec![]) }, narrow(DType::F32)),
    ];
    for (proto, expected) in cases {
        let port = Port::new("x", &Fact::of(&expected));
        assert_eq!(decode_value(&proto.encode_to_vec(), &port).unwrap(), expected);
        assert_eq!(
            decode_value(&encode_value(&expected, &port).unwrap(), &port).unwrap(),
            expected
        );
    }
}

#[test]
fn containers_survive_the_round_trip() {
    let round_trip = |value: Tensor, content| {
        let port = Port::new("x", &Fact::holding(content));
        decode_value(&encode_value(&value, &port).unwrap(), &port).unwrap()
    };
    let items = vec![ints([1]), ints([2, 3])];
    let list = Tensor::from_variant(TensorList::new(DType::I64, items.clone()));
    let element = Fact::holding(Content::List(Fact::unranked(DType::I64)));
    let optional =
        round_trip(Tensor::from_variant(Optional::some(list)), Content::Optional(element));
    let list = optional.as_variant::<Optional>().unwrap().value().unwrap();
    assert_eq!(list.as_variant::<TensorList>().unwrap().tensors, items);

    let (keys, values) = (Tensor::from(["a", "b"].map(ByteString::from)), floats(&[2], [1, 2]));
    let map = Tensor::from_variant(TensorMap::new(keys.clone(), values.clone()).unwrap());
    let map = round_trip(map, Content::Map { key: DType::String, value: DType::F32 });
    let map = map.as_variant::<TensorMap>().unwrap();
    assert_eq!((&map.keys, &map.values), (&keys, &values));
}

#[test]
fn floats_may_come_in_several_runs_but_no_file_names_their_places() {
    let port = Port::new("x", &Fact::unranked(DType::F32));
    let run = |float_data| TensorProto { float_data, ..Default::default() }.encode_to_vec();
    let head = TensorProto { dims: vec![3], data_type: 1, spans: vec![0, 4], ..Default::default() };
    let file = [run(vec![1.0]), head.encode_to_vec(), run(vec![2.0, 3.0])].concat();
    assert_eq!(decode_value(&file, &port).unwrap(), floats(&[3], [1, 2, 3]));
}

#[test]
fn a_list_may_be_longer_than_what_is_read_at_once() {
    let values = Vec::from_iter((0..20_000i64).map(|at| at * at - 50));
    let expected = Tensor::from(values.clone());
    let proto =
        TensorProto { dims: vec![20_000], data_type: 7, int64_data: values, ..Default::default() };
    let port = Port::new("x", &Fact::of(&expected));
    assert_eq!(decode_value(&proto.encode_to_vec(), &port).unwrap(), expected);
}
