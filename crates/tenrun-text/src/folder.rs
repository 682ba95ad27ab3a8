//! A model's folder, while it is being loaded.

use std::path::Path;

use tenrun_graph::{Graph, Result, ensure, invalid};
use tenrun_io::{Blob, ModelFolder};
use tenrun_loader::text_model::Provenance;
use tenrun_loader::{Loader, Model};
use tenrun_tensor::Budget;

use crate::config::Config;
use crate::tokenizer::Tokenizer;

const LARGEST_TEXT: usize = 256 << 20;
/// How many times its size a parsed file may take.
const GROWTH: usize = 16;

pub struct Folder<'a> {
    files: ModelFolder,
    loader: &'a Loader,
    notices: Vec<String>,
    /// `config.json`.
    pub config: Config,
    /// `tokenizer_config.json`.
    pub tokenizing: Config,
}

impl<'a> Folder<'a> {
    /// Calls `build` on the folder at `location`, under the loader's limits.
    pub fn load<T>(
        location: &Path,
        loader: &'a Loader,
        build: impl FnOnce(&mut Self) -> crate::Result<T>,
    ) -> crate::Result<T> {
        loader.within_limits(|| {
            let (notices, config, tokenizing) = Default::default();
            let files = loader.locate_folder(location)?;
            let mut folder = Self { files, loader, notices, config, tokenizing };
            let config = folder.settings("config.json")?;
            folder.config = config.section("text_config")?.or(config);
            folder.tokenizing = folder.settings("tokenizer_config.json")?;
            build(&mut folder)
        })
    }

    pub fn name(&self) -> &str {
        &self.files.name
    }

    /// Tells the user of a choice that was made for them.
    pub fn notify(&mut self, notice: impl std::fmt::Display) {
        self.notices.push(tenrun_tensor::printable(&format!("{}: {notice}", self.name())));
    }

    pub fn file(&self, name: &str) -> Result<Option<Blob>> {
        Ok(self.files.read(name)?)
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        let Some(file) = self.file(name)? else { return Ok(None) };
        ensure!(file.len() <= LARGEST_TEXT, "{name} has more than {LARGEST_TEXT} bytes");
        Budget::check(file.len().saturating_mul(GROWTH))?;
        let text =
            String::from_utf8(file.to_vec()?).map_err(|_| invalid!("{name} is not UTF-8"))?;
        Ok(Some(text.trim_start_matches('\u{feff}').into()))
    }

    /// A file of settings, which are empty if there is no such file.
    pub fn settings(&self, name: &str) -> Result<Config> {
        self.text(name)?.map_or(Ok(Config::default()), |text| Config::parse(name, &text))
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let text = self.text("tokenizer.json")?.unwrap_or_default();
        Tokenizer::parse(&text).map_err(|error| {
            error.at(format_args!("cannot read the tokenizer.json of {}", self.name()))
        })
    }

    pub fn models(&self) -> Result<Vec<String>> {
        Ok(self.files.models()?)
    }

    /// The model that the user has named, or else the plain one of `models`.
    pub fn choose(&mut self, models: &[String]) -> Result<String> {
        let (taken, notice) =
            self.files.choose(&Vec::from_iter(models.iter().map(String::as_str)))?;
        self.notices.extend(notice);
        Ok(taken)
    }

    /// Loads a model, once `adapt` has cut its graph down to what is needed.
    pub fn model(
        &self,
        name: &str,
        adapt: impl FnOnce(&mut Graph) -> Result<()>,
    ) -> crate::Result<Model> {
        let mut graph =
            self.loader.graph(&self.files.model(name).map_err(tenrun_graph::Error::from)?)?;
        adapt(&mut graph).map_err(|error| error.at(format_args!("{}, {name}", self.name())))?;
        self.loader.prepare(graph, None)
    }

    pub fn provenance(&self) -> Provenance {
        let (name, files, notices) =
            (self.name().into(), self.files.files_read(), self.notices.clone());
        Provenance { name, files, notices, budget: Budget::current() }
    }
}
