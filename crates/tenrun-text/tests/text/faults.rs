use std::time::Duration;

use serde_json::json;
use tenrun_text::{Classifier, Embedder, ErrorKind, Generator, Interrupt, Limits, Loader};

use crate::{Copy, assert_refused, fixture};

#[test]
fn a_model_of_another_kind_is_named_as_such() {
    assert_refused(Embedder::open(fixture("classifier")), "a model to classify or generate with");
    assert_refused(Classifier::open(fixture("embedder")), "no classifier");
    assert_refused(Classifier::open(fixture("llama")), "one row for a whole text");
    assert_refused(Generator::open(fixture("embedder")), "cannot generate text");
    assert_refused(
        Embedder::open(fixture("whisper")),
        "unknown what to give the input input_features",
    );
}

#[test]
fn what_a_folder_lacks_or_gets_wrong_is_named() {
    let folder = || Copy::of("embedder");
    let module = |path: &str, kind: &str| json!([{"path": path, "type": format!("sentence_transformers.models.{kind}")}]);
    for (folder, words) in [
        (folder().without("tokenizer.json"), "no file \"tokenizer.json\""),
        (folder().without("onnx/model.onnx").without("onnx/model_quantized.onnx"), "no ONNX model"),
        (folder().without("1_Pooling/config.json"), "lacks its config.json"),
        (folder().with("modules.json", module("1", "CNN")), "\"CNN\""),
        (folder().with("modules.json", module("../..", "Pooling")), "not a path inside"),
        (
            folder().with("1_Pooling/config.json", json!({"pooling_mode": "median"})),
            "invalid pooling_mode",
        ),
        (
            folder().with("sentence_bert_config.json", json!({"max_seq_length": "long"})),
            "invalid max_seq_length",
        ),
        (folder().with("config.json", "{"), "cannot read config.json"),
        (folder().with("tokenizer.json", "{}"), "tokenizer.json"),
    ] {
        assert_refused(Embedder::open(folder), words);
    }
    assert_refused(
        Generator::open(Copy::of("t5").without("onnx/encoder_model.onnx")),
        "encoder_model.onnx",
    );
}

#[test]
fn settings_that_are_not_needed_may_be_anything_that_python_writes() {
    Embedder::open(
        Copy::of("embedder").with("config.json", "\u{feff}{\"limit\": [0.0, Infinity]}"),
    )
    .unwrap();
}

#[test]
fn a_tokenizer_cannot_ask_for_any_amount_of_memory() {
    let doubling = json!({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"});
    let huge = json!({"type": "WordPiece", "vocab": {"[UNK]": 4_000_000_000u32}});
    for (setting, words) in [
        (
            json!({"normalizer": {"type": "Sequence", "normalizers": vec![doubling; 50]}}),
            "times as long",
        ),
        (json!({"model": huge}), "numbered 4000000000"),
    ] {
        assert_refused(
            Embedder::open(Copy::of("embedder").setting("tokenizer.json", setting)),
            words,
        );
    }
}

#[test]
fn the_limits_hold_on_every_thread() {
    let mut limits = Limits::default();
    limits.memory = 8 << 20;
    let embedder =
        Embedder::open_with(fixture("embedder"), &Loader::new().threads(2).limits(limits)).unwrap();
    let mut texts = vec!["the dog".to_owned(); 50];
    let late = Interrupt::after(Duration::ZERO).scope(|| embedder.embed(&texts));
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(embedder.embed(&texts).unwrap().len(), 50);
    texts[30] = "dog ".repeat(1 << 20);
    assert_eq!(embedder.embed(&texts).unwrap_err().kind(), ErrorKind::Limit);
}
