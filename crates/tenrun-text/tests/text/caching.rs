use std::sync::mpsc;

use tenrun_text::{GenerateOptions, Generator, Prompt};

use crate::generating::{Case, DECODERS};
use crate::{Copy, assert_near, expected, fixture};

/// The scores of the token after `tokens`.
fn scores(generator: &mut Generator, tokens: &[u32]) -> Vec<f32> {
    let (note, noted) = mpsc::channel();
    let reply =
        generator.generate(Prompt::Tokens(tokens.into()), &GenerateOptions::greedy(1)).unwrap();
    reply
        .with_filter(move |_: &[u32], _: &[u32], it: &mut [f32]| note.send(it.to_vec()).unwrap())
        .text()
        .unwrap();
    noted.recv().unwrap()
}

#[test]
fn a_chats_earlier_turns_are_not_computed_again() {
    let [_, first, second, _]: [Case; 4] = expected("/llama/chats");
    for name in ["llama", "llama-genai"] {
        let mut generator = Generator::open(fixture(name)).unwrap();
        assert_eq!(first.check(&mut generator, &first.messages()), 0);
        // The second chat has another reply than the model's, which is cut off.
        assert_eq!(second.check(&mut generator, &second.messages()), first.prompt.len());
        assert_eq!(first.check(&mut generator, &first.messages()), first.prompt.len() - 1);
    }
}

#[test]
fn a_cache_that_was_cut_or_filled_in_pieces_gives_the_scores_of_one_call() {
    let long = expected::<Case>("/llama/chats/3").prompt;
    let changed = [&long[..96], &[7, 8, 9, 10]].concat();
    let whole = Generator::open(fixture("llama/onnx/decoder_model_merged.onnx")).unwrap();
    let expected = [&long, &changed].map(|tokens| scores(&mut whole.fork(), tokens));
    for name in DECODERS {
        let mut generator = Generator::open(fixture(name)).unwrap();
        let first = scores(&mut generator, &long);
        let reused = generator
            .generate(Prompt::Tokens(changed.clone()), &Default::default())
            .unwrap()
            .reused_tokens();
        assert_near(&[first, scores(&mut generator, &changed)], &expected, name);
        assert_eq!(reused, 96, "{name}");
    }
}

#[test]
fn forks_share_a_cache_and_do_not_disturb_each_other() {
    let [_, first, second, _]: [Case; 4] = expected("/llama/chats");
    for name in DECODERS {
        let mut stem = Generator::open(fixture(name)).unwrap();
        scores(&mut stem, &first.prompt[..first.prompt.len() - 2]);
        std::thread::scope(|scope| {
            for case in [&first, &second, &first] {
                let mut fork = stem.fork();
                scope.spawn(move || case.check(&mut fork, &case.messages()));
            }
        });
        assert_eq!(first.check(&mut stem, &first.messages()), first.prompt.len() - 2, "{name}");
    }
}

#[test]
fn a_cache_does_not_cross_the_length_at_which_positions_are_encoded_anew() {
    let setting = serde_json::json!({"original_max_position_embeddings": 25});
    let mut generator = Generator::open(Copy::of("llama").setting("config.json", setting)).unwrap();
    let [short, long, longer, _]: [Case; 4] = expected("/llama/chats");
    let reused =
        [&short, &short, &long, &longer].map(|it| it.check(&mut generator, &it.messages()));
    assert_eq!(reused, [0, 0, 0, long.prompt.len()]);
}
