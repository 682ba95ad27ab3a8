use serde_json::json;
use tenrun_text::Classifier;

use crate::{Copy, assert_near, assert_refused, expected, fixture};

#[test]
fn a_classifier_gives_the_scores_of_the_transformers_pipeline() {
    // The second takes exactly 2 rows of 32 tokens.
    for name in ["classifier", "classifier/onnx/model_fixed.onnx"] {
        let classifier = Classifier::open(fixture(name)).unwrap();
        assert_eq!(classifier.labels(), ["sad", "calm", "glad"]);
        let scores = classifier.classify(expected::<Vec<String>>("/texts")).unwrap();
        assert_near(&scores, &expected::<Vec<_>>("/classifier"), name);
    }
}

#[test]
fn a_cross_encoder_scores_pairs_with_the_activation_that_its_folder_names() {
    let (pairs, scores): (Vec<(String, String)>, Vec<Vec<f32>>) =
        (expected("/pairs"), expected("/cross-encoder"));
    let classify =
        |folder: Copy| Classifier::open(folder).unwrap().classify_pairs(pairs.clone()).unwrap();
    assert_near(&classify(Copy::of("cross-encoder")), &scores, "sigmoid");

    let logits = Vec::from_iter(scores.concat().iter().map(|it| vec![(it / (1.0 - it)).ln()]));
    let identity = "torch.nn.modules.linear.Identity";
    for setting in [
        json!({"sbert_ce_default_activation_function": identity}),
        json!({"sentence_transformers": {"activation_fn": identity}}),
    ] {
        assert_near(
            &classify(Copy::of("cross-encoder").setting("config.json", setting)),
            &logits,
            "",
        );
    }
}

#[test]
fn labels_that_do_not_exclude_each_other_get_a_sigmoid_each() {
    let open = |kind: &str| {
        Classifier::open(
            Copy::of("classifier").setting("config.json", json!({"problem_type": kind})),
        )
    };
    let logits = open("regression").unwrap().classify(["A dog barks."]).unwrap().concat();
    let weights = logits.iter().map(|it| it.exp());
    let softmax = weights.clone().map(|it| it / weights.clone().sum::<f32>()).collect();
    assert_near(&[softmax], &[expected("/classifier/0")], "regression");
    let found = open("multi_label_classification").unwrap().classify(["A dog barks."]).unwrap();
    assert_near(&found, &[weights.map(|it| it / (1.0 + it)).collect()], "several");
}

#[test]
fn labels_must_fit_the_classes() {
    let folder =
        Copy::of("classifier").setting("config.json", json!({"id2label": {"0": "a", "1": "b"}}));
    assert_refused(Classifier::open(folder), "does not name the model's 3 classes");
}
