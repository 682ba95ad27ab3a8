//! Loads a job's model, and notes what a job needs to know of its files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use crc32c::Crc32cWriter;
use tenrun_io::{Blob, ModelFile};
use tenrun_loader::text_model::{Provenance, TextModel};
use tenrun_loader::{Loader, Model};
use tenrun_tensor::Budget;

use crate::engine::Engine;
use crate::error::{flatten, io_error};

pub struct LoadedModel {
    pub engine: Engine,
    name: String,
    /// All that the model was read from.
    files: Vec<Blob>,
    /// Where those may lie on disk.
    pub paths: Vec<PathBuf>,
    /// Covers the job's data as well as the model.
    pub budget: Budget,
}

impl LoadedModel {
    /// A model that the caller has loaded, of whose files nothing is known.
    pub fn adopt(loader: &Loader, model: Model) -> tenrun_graph::Result<Self> {
        require_unused(loader)?;
        let ((name, files, paths), budget) =
            (Default::default(), loader.within_limits(Budget::current));
        Ok(Self { engine: Engine::Graph(model), name, files, paths, budget })
    }

    pub fn of_text(loader: &Loader, model: Arc<dyn TextModel>) -> tenrun_graph::Result<Self> {
        require_unused(loader)?;
        let Provenance { name, files, budget, .. } = model.provenance().clone();
        let (paths, files) = files.into_iter().unzip();
        Ok(Self { engine: Engine::Text(model), name, files, paths, budget })
    }

    /// Changes with the content of any of the model's files, which it reads again.
    pub fn digest(&self) -> tenrun_graph::Result<String> {
        let (mut checksum, mut size) = (Crc32cWriter::new(io::sink()), 0);
        for file in &self.files {
            let mut reader = io::BufReader::with_capacity(1 << 16, file.reader());
            size += io::copy(&mut reader, &mut checksum)
                .map_err(|cause| io_error(format_args!("cannot read {}", self.name), cause))?;
        }
        Ok(format!("{size} bytes, CRC-32C {:08x}", checksum.crc32c()))
    }
}

fn require_unused(loader: &Loader) -> tenrun_graph::Result<()> {
    tenrun_graph::ensure!(
        loader.choices() == Loader::new().choices() && !loader.wants_gpu(),
        "`fetch`, `device`, `precision` and `no_optimize` apply to loading, and this model is loaded"
    );
    Ok(())
}

pub fn load(loader: &Loader, path: &Path) -> tenrun_graph::Result<LoadedModel> {
    // Whole batches side by side keep the cores busier than one batch spread over them.
    let loader = loader.clone().threads(1);
    loader.within_limits(|| {
        let file = loader.locate(path)?;
        let (note, opened) = mpsc::channel();
        let (name, main) = (file.name().to_owned(), file.blob().clone());
        let siblings = move |name: &str| {
            file.sibling(name).inspect(|blob| _ = note.send((name.to_owned(), blob.clone())))
        };
        let file = ModelFile::new(&name, main.clone(), siblings, None)?;
        let model = loader.import(&file).map_err(flatten)?;
        let siblings: BTreeMap<_, _> = opened.try_iter().collect();
        let beside = siblings.keys().map(|sibling| Path::new(&name).with_file_name(sibling));
        let paths = [path.into(), name.clone().into()].into_iter().chain(beside).collect();
        let files = [main].into_iter().chain(siblings.into_values()).collect();
        Ok(LoadedModel {
            engine: Engine::Graph(model),
            name,
            files,
            paths,
            budget: Budget::current(),
        })
    })
}
