use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tenrun_text::{
    Ending, ErrorKind, GenerateOptions, Generator, Interrupt, Message, Prompt, Tensor,
};

use crate::{Copy, assert_refused, expected, fixture};

/// One model, as Optimum, its older releases for transformers.js, and onnxruntime-genai export it.
pub const DECODERS: [&str; 4] = [
    "llama",
    "llama/onnx/decoder_model_merged.onnx",
    "llama/onnx/decoder_model.onnx",
    "llama-genai",
];

#[derive(Deserialize)]
pub struct Case {
    #[serde(default)]
    messages: Vec<Value>,
    #[serde(default)]
    input: String,
    #[serde(default)]
    settings: Value,
    pub prompt: Vec<u32>,
    pub tokens: Vec<u32>,
    pub text: String,
}

impl Case {
    pub fn messages(&self) -> Vec<Message> {
        let message = |it: &Value| {
            Message::new(it["role"].as_str().unwrap(), it["content"].as_str().unwrap())
        };
        self.messages.iter().map(message).collect()
    }

    /// Gives how many of the prompt's tokens were cached.
    #[track_caller]
    pub fn check(&self, generator: &mut Generator, prompt: impl Into<Prompt>) -> usize {
        let name = format!("{generator:?} {}", self.settings);
        let mut reply = generator.generate(prompt, &GenerateOptions::greedy(16)).unwrap();
        let text = reply.text().unwrap();
        assert_eq!(
            (reply.prompt_tokens(), reply.tokens()),
            (&self.prompt[..], &self.tokens[..]),
            "{name}"
        );
        // Transformers also shows a stop token, if it is an ordinary one.
        let has_stopped = reply.ending() == Some(Ending::StopToken);
        assert!(
            text == self.text || has_stopped && self.text.starts_with(&text),
            "{name}: {text:?}"
        );
        reply.reused_tokens()
    }
}

pub fn llama() -> Generator {
    Generator::open(fixture("llama")).unwrap()
}

/// A filter that makes the model write `tokens`, and then its stop token.
fn dictating(tokens: Vec<u32>) -> impl tenrun_text::Filter {
    move |_: &[u32], reply: &[u32], scores: &mut [f32]| {
        scores[*tokens.get(reply.len()).unwrap_or(&1) as usize] = 1e9
    }
}

fn pieces(generator: &mut Generator, text: &str, stop: &[&str]) -> (Vec<String>, Ending) {
    let (tokens, mut options) = (generator.tokenize(text).unwrap(), GenerateOptions::default());
    options.stop = stop.iter().map(|&it| it.into()).collect();
    let mut reply = generator.generate("the", &options).unwrap().with_filter(dictating(tokens));
    (reply.by_ref().map(Result::unwrap).collect(), reply.ending().unwrap())
}

#[test]
fn each_form_of_decoder_replies_as_transformers_does() {
    let without_cache = Copy::of("llama").without("onnx/decoder_with_past_model.onnx");
    for path in DECODERS
        .map(fixture)
        .into_iter()
        .chain([without_cache.as_ref().join("onnx/decoder_model.onnx")])
    {
        let generator = Generator::open(&path).unwrap();
        let cases: Vec<Case> = expected("/llama/chats");
        let count = if path.starts_with(&without_cache) { 1 } else { cases.len() };
        cases[..count]
            .iter()
            .for_each(|case| _ = case.check(&mut generator.fork(), &case.messages()));
    }
}

#[test]
fn each_form_of_encoder_decoder_replies_as_transformers_does() {
    let split = Copy::of("t5").without("onnx/decoder_model_merged.onnx");
    let without_cache = Copy::of("t5")
        .without("onnx/decoder_model_merged.onnx")
        .without("onnx/decoder_with_past_model.onnx");
    for folder in [Copy::of("t5"), split, without_cache] {
        let mut generator = Generator::open(&folder).unwrap();
        assert!(generator.notices().is_empty());
        expected::<Vec<Case>>("/t5")
            .iter()
            .for_each(|case| _ = case.check(&mut generator, &*case.input));
        assert_refused(
            generator.generate(&[Message::system("a"), Message::user("b")], &Default::default()),
            "no chat template",
        );
    }
}

#[test]
fn an_encoder_of_sound_takes_features() {
    let (mut whisper, case) =
        (Generator::open(fixture("whisper")).unwrap(), expected::<Case>("/whisper"));
    let input = Tensor::from_fn([1, 4, 3000], |at| (at % 7) as f32 / 7.0).unwrap();
    case.check(&mut whisper, Prompt::Features { input, tokens: case.prompt.clone() });
    assert_refused(whisper.generate("Hello", &Default::default()), "the encoder takes no text");
}

#[test]
fn the_folders_rules_are_obeyed_as_in_transformers() {
    for case in expected::<Vec<Case>>("/llama/rules") {
        let folder = Copy::of("llama").setting("generation_config.json", case.settings.clone());
        case.check(&mut Generator::open(&folder).unwrap(), &case.messages());
    }
}

#[test]
fn a_seed_repeats_the_draws_and_a_folder_may_ask_for_them() {
    let tokens = |generator: &mut Generator, temperature, seed| {
        let mut options = GenerateOptions::greedy(12);
        (options.temperature, options.seed) = (temperature, seed);
        let mut reply = generator.generate("the", &options).unwrap();
        reply.text().map(|_| reply.tokens().to_vec()).unwrap()
    };
    let folder = Copy::of("llama")
        .setting("generation_config.json", json!({"do_sample": true, "temperature": 2}));
    let (plain, drawing) = (&mut llama(), &mut Generator::open(&folder).unwrap());
    assert_eq!(tokens(plain, Some(2.0), Some(7)), tokens(drawing, None, Some(7)));
    assert_ne!(tokens(drawing, None, Some(7)), tokens(drawing, None, Some(8)));
    assert_ne!(tokens(drawing, None, None), tokens(drawing, None, None));
    assert_eq!(tokens(plain, None, Some(7)), tokens(drawing, Some(0.0), None));
}

#[test]
fn text_comes_in_whole_characters_and_with_its_spaces() {
    assert_eq!(
        pieces(&mut llama(), "é😀 dog", &[]),
        (["é", "😀", " dog"].map(String::from).into(), Ending::StopToken)
    );
    let mut t5 = Generator::open(fixture("t5")).unwrap();
    assert_eq!(pieces(&mut t5, "the dog sleeps", &[]).0.concat(), "the dog sleeps");
}

#[test]
fn no_part_of_a_stop_text_is_shown() {
    for (stop, shown, ending) in [
        (&["g sl"][..], "the do", Ending::StopText),
        (&["too", "é", "dog barks"], "the dog sleeps ", Ending::StopText),
        (&["é!"], "the dog sleeps é", Ending::StopToken),
    ] {
        let (pieces, found) = pieces(&mut llama(), "the dog sleeps é", stop);
        assert_eq!((&*pieces.concat(), found), (shown, ending));
    }
}

#[test]
fn a_full_context_is_an_error_that_says_so() {
    let mut generator = Generator::open(
        Copy::of("llama").setting("config.json", json!({"max_position_embeddings": 8})),
    )
    .unwrap();
    assert_refused(
        generator.generate(Prompt::Tokens(vec![5; 9]), &Default::default()),
        "the prompt has 9 tokens, and the model reads at most 8",
    );
    let mut reply = generator
        .generate(Prompt::Tokens(vec![5; 6]), &Default::default())
        .unwrap()
        .with_filter(dictating(vec![5; 9]));
    assert_refused(reply.text(), "the context is full");
    assert!(
        reply.tokens().len() == 3
            && reply.ending() == Some(Ending::Failed)
            && reply.next().is_none()
    );
}

#[test]
fn a_generator_goes_on_after_an_interrupt_or_a_failure() {
    let (mut generator, case) = (llama(), expected::<Case>("/llama/chats/0"));
    let mut reply = generator.generate(&case.messages(), &GenerateOptions::greedy(16)).unwrap();
    reply.next().unwrap().unwrap();
    assert_eq!(
        Interrupt::after(Duration::ZERO).scope(|| reply.text()).unwrap_err().kind(),
        ErrorKind::Timeout
    );
    let beyond_vocabulary = Prompt::Tokens([&case.prompt[..], &[9999]].concat());
    assert!(generator.generate(beyond_vocabulary, &Default::default()).unwrap().text().is_err());
    assert_eq!(case.check(&mut generator, &case.messages()), case.prompt.len() - 1);
}

#[test]
fn options_out_of_range_are_refused() {
    let changes: [(fn(&mut GenerateOptions), _); 4] = [
        (|it| it.temperature = Some(f32::NAN), "`temperature`"),
        (|it| it.top_p = Some(1.5), "`top_p`"),
        (|it| it.repetition_penalty = Some(0.0), "`repetition_penalty`"),
        (|it| it.stop.push(String::new()), "`stop`"),
    ];
    for (change, name) in changes {
        let mut options = GenerateOptions::default();
        change(&mut options);
        assert_refused(llama().generate("the", &options), name);
    }
}
