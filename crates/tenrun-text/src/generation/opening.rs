//! Turns a prompt into what the decoder starts from.

use tenrun_graph::{ErrorKind, invalid};
use tenrun_loader::Model;
use tenrun_loader::text_model::Text;
use tenrun_tensor::Tensor;

use super::decoder::{Decoder, timed};
use super::prompt::Prompt;
use super::setup::Setup;
use crate::Result;
use crate::inputs::{self, Call};

/// The tokens that the decoder starts with.
pub struct Opening {
    pub tokens: Vec<u32>,
    /// Whether the reply goes on with their text, and is no text of its own.
    pub is_continued: bool,
}

impl Opening {
    /// Runs the encoder on a prompt, if there is one, and gives what the decoder is to read.
    pub fn new(setup: &Setup, decoder: &mut Decoder, prompt: Prompt) -> Result<Self> {
        let Setup { tokenizer, template, encoder, start, .. } = setup;
        let plain = |text: &str| tokenizer.frame(Text(text, None), None).map(|it| it.ids);
        let (mut tokens, features, mut is_continued) = match (prompt, template) {
            (Prompt::Chat(messages), Some(template)) => {
                (template.apply(&messages, tokenizer)?, None, false)
            }
            (Prompt::Chat(messages), None) => match &messages[..] {
                [only] => (plain(&only.content)?, None, true),
                _ => {
                    return Err(invalid!(
                        "the model has no chat template, so it takes one text, and no chat"
                    )
                    .into());
                }
            },
            (Prompt::Text(text), _) => (plain(&text)?, None, true),
            (Prompt::Tokens(tokens), _) => (tokens, None, true),
            (Prompt::Features { input, tokens }, _) => (tokens, Some(input), false),
        };
        match (encoder, features) {
            (Some((encoder, _)), Some(input)) => encode_features(encoder, input, decoder)?,
            (Some((encoder, context)), None) => {
                require_room(*context, tokens.len())?;
                encode_text(encoder, &std::mem::take(&mut tokens), decoder)?;
                is_continued = false;
            }
            (None, Some(_)) => {
                return Err(invalid!("the model has no encoder to take features").into());
            }
            (None, None) => {}
        }
        if tokens.is_empty() {
            tokens.push(start.ok_or_else(|| {
                invalid!("the prompt is empty, and the folder names no start token")
            })?);
        }
        require_room(setup.context, tokens.len())?;
        Ok(Self { tokens, is_continued })
    }
}

fn require_room(context: Option<usize>, tokens: usize) -> Result<()> {
    match context.filter(|&context| tokens > context) {
        Some(context) => {
            let problem = format!(
                "the context is full: the prompt has {tokens} tokens, and the model reads at most {context}"
            );
            Err(tenrun_graph::Error::new(ErrorKind::Limit, problem).into())
        }
        None => Ok(()),
    }
}

fn encode_text(encoder: &Model, tokens: &[u32], decoder: &mut Decoder) -> Result<()> {
    let signature = encoder.default_signature()?;
    if signature.input("input_ids").is_none() || tokens.is_empty() {
        let problem =
            if tokens.is_empty() { "the prompt is empty" } else { "the encoder takes no text" };
        return Err(invalid!("{problem}; {}", signature.describe_inputs()).into());
    }
    let mut values = Vec::new();
    for (port, meaning) in inputs::recognize(signature)? {
        values
            .extend(Call::of_row(tokens, 0).input(&port, meaning)?.map(|value| (port.name, value)));
    }
    encode(encoder, values, decoder)
}

fn encode_features(encoder: &Model, input: Tensor, decoder: &mut Decoder) -> Result<()> {
    let port = encoder.inputs()?.first().ok_or_else(|| invalid!("the encoder has no input"))?;
    encode(encoder, vec![(port.name.clone(), input.cast(port.dtype)?)], decoder)
}

fn encode(encoder: &Model, inputs: Vec<(String, Tensor)>, decoder: &mut Decoder) -> Result<()> {
    let states = timed(&mut decoder.model_time, || encoder.run(inputs))?[0].clone();
    let mask = Tensor::from_fn([1, states.shape().get(1).copied().unwrap_or(0)], |_| 1i64)?;
    decoder.attend_to(states, mask)
}
