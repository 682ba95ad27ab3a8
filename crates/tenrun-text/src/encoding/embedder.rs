use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tenrun_graph::{Dim, Fact, Port, Signature, ensure, invalid};
use tenrun_loader::text_model::{Provenance, Text, TextModel};
use tenrun_loader::{Loader, ModelSource};
use tenrun_tensor::{DType, Tensor};

use super::encoder::{Encoded, Encoder, stack};
use super::modules::{Listed, Modules};
use crate::Result;
use crate::folder::Folder;
use crate::tokenizer::{Cutting, Tokens};

/// Turns texts into vectors. It is `Send` and `Sync`, and clones share the model.
#[derive(Clone)]
pub struct Embedder {
    shared: Arc<Shared>,
    prompt: String,
    cutting: Cutting,
}

struct Shared {
    encoder: Encoder,
    modules: Modules,
    prompts: BTreeMap<String, String>,
    lowers_case: bool,
    /// How many of a vector's numbers are kept.
    dimensions: usize,
    provenance: Provenance,
}

impl Embedder {
    /// Loads a folder that is laid out as on Hugging Face, one model in it, or `hf:OWNER/NAME`.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, &Loader::new())
    }

    /// [`open`](Self::open) with the loader's threads, device and limits.
    pub fn open_with(location: impl AsRef<Path>, loader: &Loader) -> Result<Self> {
        Folder::load(location.as_ref(), loader, |folder| {
            let listed = Listed::all(folder)?;
            let names_pooling = listed.iter().any(|module| module.kind() == "Pooling");
            let encoder =
                Encoder::open(folder, |signature| choose_output(signature, names_pooling))?;
            let modules = match is_pooled(encoder.output()?) {
                true => Modules::default(),
                false => Modules::read(folder, &listed)?,
            };
            let config = folder.settings("config_sentence_transformers.json")?;
            let lowers_case = folder.settings("sentence_bert_config.json")?.get("do_lower_case")?;
            let cutting = encoder.cutting;
            let shared = Shared {
                encoder,
                modules,
                prompts: config.get("prompts")?.unwrap_or_default(),
                lowers_case: lowers_case.unwrap_or(false),
                dimensions: config.length(&["truncate_dim"])?.unwrap_or(usize::MAX),
                provenance: folder.provenance(),
            };
            let embedder = Self { shared: shared.into(), prompt: String::new(), cutting };
            match config.get::<String>("default_prompt_name")? {
                Some(name) => embedder.with_prompt_named(&name),
                None => Ok(embedder),
            }
        })
    }

    /// A vector for each text, in their order. A text that is too long is cut.
    pub fn embed(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Vec<f32>>> {
        let texts = Vec::from_iter(texts);
        Ok(self.encode(&Vec::from_iter(texts.iter().map(|it| Text(it.as_ref(), None))))?.rows)
    }

    /// Puts `prompt` before each text, in place of the folder's default.
    #[must_use]
    pub fn with_prompt(self, prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..self }
    }

    /// Takes one of the folder's [`prompts`](Self::prompts), such as `query`.
    pub fn with_prompt_named(self, name: &str) -> Result<Self> {
        match self.prompts().get(name).cloned() {
            Some(prompt) => Ok(self.with_prompt(prompt)),
            None => Err(invalid!(
                "no prompt is named {name:?}; the model has {:?}",
                self.prompts().keys()
            )
            .into()),
        }
    }

    /// Cuts texts at so many tokens, in place of the folder's choice.
    pub fn with_max_length(self, tokens: usize) -> Result<Self> {
        Ok(Self { cutting: self.shared.encoder.cutting_at(tokens)?, ..self })
    }

    /// The folder's prompts, by name.
    pub fn prompts(&self) -> &BTreeMap<String, String> {
        &self.shared.prompts
    }

    /// The most tokens that are read of a text, with the prompt and the model's own.
    pub fn max_length(&self) -> usize {
        self.cutting.length
    }

    /// Whether all of `text` is read.
    pub fn fits(&self, text: &str) -> Result<bool> {
        Ok(!self.tokenize(Text(text, None))?.is_cut)
    }

    /// The choices that were made because the folder left them open. A program should show them.
    pub fn notices(&self) -> &[String] {
        &self.shared.provenance.notices
    }

    fn tokenize(&self, Text(text, pair): Text) -> tenrun_graph::Result<Tokens> {
        ensure!(
            pair.is_none(),
            "an embedder takes one text for each row, and a classifier takes pairs"
        );
        let text = [&self.prompt, text].concat();
        let text = if self.shared.lowers_case { text.to_lowercase() } else { text };
        self.shared.encoder.tokenizer.frame(Text(&text, None), Some(self.cutting))
    }

    fn encode(&self, texts: &[Text]) -> tenrun_graph::Result<Encoded> {
        let Shared { encoder, modules, dimensions, .. } = &*self.shared;
        let mut prompt = Vec::new();
        if !self.prompt.is_empty() {
            prompt = self.tokenize(Text("", None))?.ids;
            prompt.pop_if(|last| encoder.tokenizer.is_special(*last));
        }
        let finish = |output: &[f32], width| {
            let mut vector = modules.apply(output, width, prompt.len())?;
            vector.truncate(*dimensions);
            Ok(vector)
        };
        encoder.run(texts, |text| self.tokenize(text), finish)
    }
}

/// A graph may pool for itself, but the folder's own modules come first.
fn choose_output(signature: &Signature, names_pooling: bool) -> tenrun_graph::Result<String> {
    let named = |names: &[&str]| signature.outputs.iter().find(|port| names.contains(&&*port.name));
    let pooled = named(&["sentence_embedding", "text_embeds"]);
    let tokens = named(&["last_hidden_state", "token_embeddings"]);
    let preferred = if names_pooling { tokens.or(pooled) } else { pooled.or(tokens) };
    let other = signature.outputs.first().filter(|port| !port.name.ends_with("logits"));
    let chosen = preferred.or(other).ok_or_else(|| {
        invalid!("it gives logits and no embeddings, so it is a model to classify or generate with")
    });
    Ok(chosen?.name.clone())
}

fn is_pooled(output: &Port) -> bool {
    output.shape.as_ref().map_or(output.name == "sentence_embedding", |shape| shape.len() == 2)
}

impl TextModel for Embedder {
    fn outputs(&self) -> Vec<Port> {
        vec![Port::new("embedding", &Fact::new(DType::F32, [Dim::Unknown; 2]))]
    }

    fn run(&self, texts: &[Text]) -> tenrun_graph::Result<(Vec<Tensor>, u64)> {
        let Encoded { rows, cut } = self.encode(texts)?;
        Ok((vec![stack(&rows)?], cut))
    }

    fn settings(&self) -> String {
        format!("embed {} tokens after {:?}", self.max_length(), self.prompt)
    }

    fn provenance(&self) -> &Provenance {
        &self.shared.provenance
    }
}

/// A scoring job writes `embedding` for each row.
impl From<Embedder> for ModelSource {
    fn from(embedder: Embedder) -> Self {
        Self::Text(Arc::new(embedder))
    }
}

impl fmt::Debug for Embedder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Embedder").field(&self.shared.provenance.name).finish()
    }
}
