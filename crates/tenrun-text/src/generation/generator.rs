use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tenrun_loader::Loader;

use super::decoder::Decoder;
use super::options::GenerateOptions;
use super::prompt::Prompt;
use super::reply::Reply;
use super::setup::Setup;
use crate::Result;
use crate::folder::Folder;

/// Writes replies with a language model.
///
/// It keeps the cache of its last prompt and reply, and computes only what the next prompt adds to
/// them. So a chat passes all its messages each time. For another thread, [`fork`](Self::fork) it.
pub struct Generator {
    pub(super) setup: Arc<Setup>,
    pub(super) decoder: Decoder,
}

impl Generator {
    /// Loads a folder that is laid out as on Hugging Face, one decoder in it, or `hf:OWNER/NAME`.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, &Loader::new())
    }

    /// [`open`](Self::open) with the loader's threads, device and limits.
    pub fn open_with(location: impl AsRef<Path>, loader: &Loader) -> Result<Self> {
        let (setup, decoder) = Folder::load(location.as_ref(), loader, Setup::read)?;
        Ok(Self { setup: setup.into(), decoder })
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
        Self { setup: self.setup.clone(), decoder: self.decoder.fork() }
    }

    /// Whether it can take a chat of several messages.
    pub fn has_chat_template(&self) -> bool {
        self.setup.template.is_some()
    }

    /// The most tokens of a prompt and its reply, if the folder says.
    pub fn context_length(&self) -> Option<usize> {
        self.setup.context
    }

    /// The number of a token of the vocabulary, such as `<|en|>`.
    pub fn token(&self, token: &str) -> Option<u32> {
        self.setup.tokenizer.id(token)
    }

    /// The tokens of a text, with none added.
    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.setup.tokenizer.split(text)?)
    }

    /// The choices that were made because the folder left them open. A program should show them.
    pub fn notices(&self) -> &[String] {
        &self.setup.notices
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Generator").field(&self.setup.name).finish()
    }
}
