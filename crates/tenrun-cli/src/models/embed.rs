//! `tenrun embed` and `tenrun classify`.

use anyhow::Result;
use tenrun::Loader;
use tenrun::score::ModelSource;
use tenrun::text::{Classifier, Embedder};

use super::dataset::Dataset;
use super::setup::TextSource;

#[derive(clap::Args)]
struct Texts {
    #[command(flatten)]
    folder: TextSource,
    /// The column or feature that has the text [default: text, or the only one that is not kept]
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// Cut texts at so many tokens [default: as the model's folder says]
    #[arg(long, value_name = "TOKENS")]
    max_length: Option<usize>,
    #[command(flatten)]
    dataset: Dataset,
}

#[derive(clap::Args)]
pub struct EmbedArguments {
    #[command(flatten)]
    texts: Texts,
    /// Put this before each text, such as 'query: ' [default: as the model's folder says]
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Put one of the folder's prompts before each text, such as query
    #[arg(long, value_name = "NAME", conflicts_with = "prompt")]
    prompt_name: Option<String>,
}

#[derive(clap::Args)]
pub struct ClassifyArguments {
    #[command(flatten)]
    texts: Texts,
    /// The column or feature that has the second text of each pair
    #[arg(long, value_name = "NAME", requires = "column")]
    pair: Option<String>,
}

pub fn embed(EmbedArguments { texts, prompt, prompt_name }: &EmbedArguments) -> Result<()> {
    texts.score(None, |loader| {
        let embedder = Embedder::open_with(&texts.folder.source.model, loader)?;
        let embedder = prompt.iter().fold(embedder, Embedder::with_prompt);
        let embedder =
            prompt_name.as_deref().into_iter().try_fold(embedder, Embedder::with_prompt_named)?;
        Ok(texts.max_length.into_iter().try_fold(embedder, Embedder::with_max_length)?.into())
    })
}

pub fn classify(ClassifyArguments { texts, pair }: &ClassifyArguments) -> Result<()> {
    texts.score(pair.as_ref(), |loader| {
        let classifier = Classifier::open_with(&texts.folder.source.model, loader)?;
        Ok(texts.max_length.into_iter().try_fold(classifier, Classifier::with_max_length)?.into())
    })
}

impl Texts {
    fn score(
        &self,
        pair: Option<&String>,
        open: impl FnOnce(&Loader) -> Result<ModelSource>,
    ) -> Result<()> {
        self.dataset.check_output(&self.folder.source.model, None)?;
        self.folder.limited(|loader| {
            let mut job = self.dataset.job(open(&loader)?)?;
            job.options.columns = self.column.iter().chain(pair).cloned().collect();
            self.dataset.score(job)
        })
    }
}
