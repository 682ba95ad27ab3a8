use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tenrun_text::{Embedder, Loader};

use crate::{Copy, assert_near, assert_refused, expected, fixture};

fn texts() -> Vec<String> {
    expected("/texts")
}

fn vectors(variant: &str) -> Vec<Vec<f32>> {
    expected(&format!("/embedder/{variant}/vectors"))
}

#[test]
fn each_kind_of_folder_gives_the_vectors_of_sentence_transformers() {
    #[derive(Deserialize)]
    struct Variant {
        files: BTreeMap<String, Value>,
        vectors: Vec<Vec<f32>>,
    }
    let variants: BTreeMap<String, Variant> = expected("/embedder");
    assert_eq!(variants.len(), 10);
    for (name, Variant { files, vectors }) in variants {
        let folder =
            files.iter().fold(Copy::of("embedder"), |it, (name, content)| it.with(name, content));
        assert_near(&Embedder::open(&folder).unwrap().embed(texts()).unwrap(), &vectors, &name);
    }
}

#[test]
fn a_folder_without_pooling_gives_the_normalized_mean_and_says_so() {
    let folder = Copy::of("embedder").without("modules.json").without("1_Pooling/config.json");
    let embedder = Embedder::open(&folder).unwrap();
    assert_near(&embedder.embed(texts()).unwrap(), &vectors("plain"), "");
    assert!(embedder.notices().iter().any(|it| it.contains("names no pooling")));
}

#[test]
fn the_plain_variant_is_taken_unless_another_is_named() {
    let plain = Embedder::open(fixture("embedder")).unwrap();
    let [notice] = plain.notices() else { panic!("{:?}", plain.notices()) };
    assert!(notice.ends_with("took onnx/model.onnx; it also has onnx/model_quantized.onnx"));
    let quantized = Embedder::open(fixture("embedder/onnx/model_quantized.onnx")).unwrap();
    assert!(quantized.notices().is_empty() && quantized.max_length() == 20);
    let found = quantized.embed(texts()).unwrap().concat();
    let error =
        found.iter().zip(vectors("plain").concat()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!((1e-4..0.05).contains(&error), "{error}");
}

/// Dynamic quantization would take its scale from the whole batch.
#[test]
fn a_vector_does_not_depend_on_the_other_texts_or_the_threads() {
    let words = ["dog", "cat", "the", "door", "warm", "Rain", "sleeps"];
    let text = |at: usize| {
        Vec::from_iter((0..1 + at % 5).map(|it| words[(at / 5 + it * it) % 7])).join(" ")
    };
    let texts = Vec::from_iter((0..200).map(text));
    for model in ["embedder/onnx/model.onnx", "embedder/onnx/model_quantized.onnx"] {
        let open =
            |threads| Embedder::open_with(fixture(model), &Loader::new().threads(threads)).unwrap();
        let single = open(1);
        let alone = Vec::from_iter(texts.iter().map(|text| single.embed([text]).unwrap().concat()));
        assert_near(&open(3).embed(&texts).unwrap(), &alone, model);
    }
}

#[test]
fn a_prompt_and_a_length_can_be_chosen() {
    let embedder = Embedder::open(fixture("embedder")).unwrap();
    for prompted in [
        embedder.clone().with_prompt("query: "),
        embedder.clone().with_prompt_named("query").unwrap(),
    ] {
        assert_near(&prompted.embed(texts()).unwrap(), &vectors("default prompt"), "");
    }
    assert_refused(embedder.clone().with_prompt_named("title"), r#""passage", "query"]"#);
    assert!(embedder.fits(&texts()[0]).unwrap() && !embedder.fits(&texts()[3]).unwrap());

    let short = embedder.clone().with_max_length(4).unwrap();
    assert_near(
        &short.embed(["the dog sleeps on"]).unwrap(),
        &embedder.embed(["the dog"]).unwrap(),
        "",
    );
    assert_refused(embedder.clone().with_max_length(41), "at most 40 tokens");
    assert_refused(embedder.clone().with_max_length(2), "no room for a text");
    assert!(embedder.embed([""; 0]).unwrap().is_empty());
}

#[test]
fn a_tokenizer_may_keep_the_end_of_a_text() {
    let folder = Copy::of("embedder")
        .setting("tokenizer_config.json", serde_json::json!({"truncation_side": "left"}));
    let embedder = Embedder::open(&folder).unwrap().with_max_length(4).unwrap();
    assert_near(
        &embedder.embed(["on the dog"]).unwrap(),
        &embedder.embed(["the dog"]).unwrap(),
        "",
    );
}
