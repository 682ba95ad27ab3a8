use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tenrun_graph::{ErrorKind, invalid};
use tenrun_loader::text_model::Text;
use tenrun_loader::{Loader, Model};
use tenrun_tensor::{Budget, Tensor};

use super::decoder::{Decoder, timed};
use super::files::Models;
use super::options::{Defaults, GenerateOptions};
use super::prompt::Prompt;
use super::reply::Reply;
use super::rules::Rules;
use super::template::{Template, named_tokens};
use crate::Result;
use crate::config::Config;
use crate::folder::Folder;
use crate::inputs::{self, Call, Heads};
use crate::tokenizer::Tokenizer;

/// Writes replies with a language model.
///
/// It keeps the cache of its last prompt and reply, and computes only what the next prompt adds to
/// them. So a chat passes all its messages each time. For another thread, [`fork`](Self::fork) it.
pub struct Generator {
    pub(super) shared: Arc<Shared>,
    pub(super) decoder: Decoder,
}

pub(super) struct Shared {
    pub tokenizer: Tokenizer,
    pub defaults: Defaults,
    pub rules: Rules,
    pub budget: Budget,
    /// The most tokens that the decoder can read.
    pub context: Option<usize>,
    template: Option<Template>,
    /// With the most tokens that it can read.
    encoder: Option<(Model, Option<usize>)>,
    /// What the decoder reads first, where the prompt gives it nothing.
    start: Option<u32>,
    name: String,
    notices: Vec<String>,
}

/// The tokens that the decoder starts with.
pub(super) struct Opening {
    pub tokens: Vec<u32>,
    /// Whether the reply goes on with their text, and is no text of its own.
    pub is_continued: bool,
}

impl Generator {
    /// Loads a folder that is laid out as on Hugging Face, one decoder in it, or `hf:OWNER/NAME`.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, &Loader::new())
    }

    /// [`open`](Self::open) with the loader's threads, device and limits.
    pub fn open_with(location: impl AsRef<Path>, loader: &Loader) -> Result<Self> {
        Folder::load(location.as_ref(), loader, |folder| {
            let (tokenizer, template) = (folder.tokenizer()?, Template::read(folder)?);
            let genai = folder.settings("genai_config.json")?;
            let sizes = || {
                Ok::<_, crate::Error>(
                    genai.section("model")?.section("decoder")?.or(genai.section("model")?),
                )
            };
            let config = sizes()?.or(std::mem::take(&mut folder.config));
            let models = Models::load(folder, sizes()?.get("filename")?)?;
            let decoder = Decoder::new(&models, Heads::read(&config)?)?;
            let context = config.length(&[
                "context_length",
                "max_target_positions",
                "max_position_embeddings",
                "n_positions",
                "n_ctx",
            ])?;
            let encoder_context = config.length(&["max_position_embeddings"])?;
            let settings = generation_settings(folder, &genai, config)?;
            if settings.get::<usize>("num_beams")?.is_some_and(|beams| beams > 1) {
                folder.notify("it asks for beam search, and tenrun follows one beam");
            }
            let named = named_tokens(folder)?;
            let token = |name| named.get(name).and_then(|token| tokenizer.id(token));
            let mut rules = Rules::read(&settings)?;
            if rules.stop_tokens.is_empty() {
                rules.stop_tokens.extend(token("eos_token"));
            }
            let start =
                settings.first(&["decoder_start_token_id", "bos_token_id"])?.or(token("bos_token"));
            let shared = Shared {
                tokenizer,
                defaults: Defaults::read(&settings)?,
                rules,
                budget: Budget::current(),
                context,
                template,
                encoder: models.encoder.map(|encoder| (encoder, encoder_context)),
                start,
                name: folder.name().into(),
                notices: folder.provenance().notices,
            };
            Ok(Self { shared: shared.into(), decoder })
        })
    }

    /// Starts a reply, which is computed as it is read.
    pub fn generate(
        &mut self,
        prompt: impl Into<Prompt>,
        options: &GenerateOptions,
    ) -> Result<Reply<&mut Self>> {
        Reply::new(self, prompt.into(), options)
    }

    /// A generator with the same weights and the same cache, which goes its own way from here.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self { shared: self.shared.clone(), decoder: self.decoder.fork() }
    }

    /// Whether it can take a chat of several messages.
    pub fn has_chat_template(&self) -> bool {
        self.shared.template.is_some()
    }

    /// The most tokens of a prompt and its reply, if the folder says.
    pub fn context_length(&self) -> Option<usize> {
        self.shared.context
    }

    /// The number of a token of the vocabulary, such as `<|en|>`.
    pub fn token(&self, token: &str) -> Option<u32> {
        self.shared.tokenizer.id(token)
    }

    /// The tokens of a text, with none added.
    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.shared.tokenizer.split(text)?)
    }

    /// The choices that were made because the folder left them open. A program should show them.
    pub fn notices(&self) -> &[String] {
        &self.shared.notices
    }

    /// Runs the encoder on a prompt, if there is one, and gives what the decoder is to read.
    pub(super) fn open_reply(&mut self, prompt: Prompt) -> Result<Opening> {
        let Shared { tokenizer, template, encoder, start, .. } = &*self.shared;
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
            (Some((encoder, _)), Some(input)) => {
                encode_features(encoder, input, &mut self.decoder)?
            }
            (Some((encoder, context)), None) => {
                require_room(*context, tokens.len())?;
                encode_text(encoder, &std::mem::take(&mut tokens), &mut self.decoder)?;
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
        require_room(self.shared.context, tokens.len())?;
        Ok(Opening { tokens, is_continued })
    }
}

/// Older folders keep these settings in `config.json`, and onnxruntime-genai has a file of its own.
fn generation_settings(
    folder: &Folder,
    genai: &Config,
    config: Config,
) -> tenrun_graph::Result<Config> {
    let own = folder.settings("generation_config.json")?;
    Ok(if own.is_empty() { genai.section("search")?.or(config) } else { own })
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

impl fmt::Debug for Generator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Generator").field(&self.shared.name).finish()
    }
}
