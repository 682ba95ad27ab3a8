//! What a folder says about generating, which all forks of a generator share.

use tenrun_graph::Result;
use tenrun_loader::Model;
use tenrun_tensor::Budget;

use super::decoder::Decoder;
use super::files::Models;
use super::options::Defaults;
use super::rules::Rules;
use super::template::{Template, named_tokens};
use crate::config::Config;
use crate::folder::Folder;
use crate::inputs::Heads;
use crate::tokenizer::Tokenizer;

/// What the kinds of model call the most tokens that their decoder can read.
const CONTEXT: [&str; 5] =
    ["context_length", "max_target_positions", "max_position_embeddings", "n_positions", "n_ctx"];

pub struct Setup {
    pub tokenizer: Tokenizer,
    pub template: Option<Template>,
    pub defaults: Defaults,
    pub rules: Rules,
    /// The most tokens that the decoder can read.
    pub context: Option<usize>,
    /// With the most tokens that it can read.
    pub encoder: Option<(Model, Option<usize>)>,
    /// What the decoder reads first, where the prompt gives it nothing.
    pub start: Option<u32>,
    pub budget: Budget,
    pub name: String,
    pub notices: Vec<String>,
}

impl Setup {
    pub fn read(folder: &mut Folder) -> crate::Result<(Self, Decoder)> {
        let (tokenizer, template) = (folder.tokenizer()?, Template::read(folder)?);
        // onnxruntime-genai has one file of its own for the model and its settings.
        let genai = folder.settings("genai_config.json")?;
        let described = genai.section("model")?;
        let config =
            described.section("decoder")?.or(described).or(std::mem::take(&mut folder.config));

        let models = Models::load(folder, config.get("filename")?)?;
        let decoder = Decoder::new(&models, Heads::read(&config)?, short_context(&config)?)?;
        let (context, encoder_context) =
            (config.length(&CONTEXT)?, config.length(&["max_position_embeddings"])?);

        // Older folders keep these settings in `config.json`.
        let own = folder.settings("generation_config.json")?;
        let settings = if own.is_empty() { genai.section("search")?.or(config) } else { own };
        if settings.get::<usize>("num_beams")?.is_some_and(|beams| beams > 1) {
            folder.notify("it asks for beam search, and tenrun follows one beam");
        }
        let named = named_tokens(folder)?;
        let token = |name| named.get(name).and_then(|token| tokenizer.id(token));
        let mut rules = Rules::read(&settings)?;
        if rules.stop_tokens.is_empty() {
            rules.stop_tokens.extend(token("eos_token"));
        }
        let setup = Self {
            start: settings
                .first(&["decoder_start_token_id", "bos_token_id"])?
                .or(token("bos_token")),
            tokenizer,
            template,
            defaults: Defaults::read(&settings)?,
            rules,
            context,
            encoder: models.encoder.map(|encoder| (encoder, encoder_context)),
            budget: Budget::current(),
            name: folder.name().into(),
            notices: folder.provenance().notices,
        };
        Ok((setup, decoder))
    }
}

/// The length past which Phi-3 and its kin encode every position in another way.
fn short_context(config: &Config) -> Result<Option<usize>> {
    // onnxruntime-genai's file leaves it out.
    let usual = match config.get::<String>("type")?.as_deref() {
        Some("phi3" | "phimoe") => Some(4096),
        Some("phi3small") => Some(8192),
        _ => None,
    };
    Ok(config.length(&["original_max_position_embeddings"])?.or(usual))
}
