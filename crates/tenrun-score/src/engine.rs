//! What computes a job's rows.

use std::cell::Cell;
use std::sync::Arc;

use tenrun_graph::{Dim, Fact, Port, Result, Signature, ensure, invalid};
use tenrun_image::{Image, Preprocessing};
use tenrun_loader::Model;
use tenrun_loader::text_model::{Text, TextModel};
use tenrun_tensor::{ByteString, DType, Tensor};

use crate::error::flatten;
use crate::options::Options;

/// The inputs of a text model. It has the second only if it is given pairs.
const TEXT_INPUTS: [&str; 2] = ["text", "pair"];

pub enum Engine {
    Graph(Model),
    /// An embedder or a classifier.
    Text(Arc<dyn TextModel>),
}

impl Engine {
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    /// Says with [`Options::map`] what [`Options::columns`] does.
    pub fn map_columns(&self, options: &mut Options) -> Result<()> {
        let Options { columns, map, .. } = options;
        ensure!(columns.is_empty() || self.is_text(), "`columns` is for models of text; use `map`");
        ensure!(columns.len() <= 2, "`columns` names a text or a pair, but has {}", columns.len());
        map.extend(
            TEXT_INPUTS.iter().zip(columns).map(|(&input, it)| (input.into(), vec![it.clone()])),
        );
        Ok(())
    }

    pub fn signature(&self, options: &Options) -> Result<Signature> {
        let signature = match (self, &options.signature) {
            (Self::Graph(model), Some(key)) => model.signature(key),
            (Self::Graph(model), None) => model.default_signature(),
            (Self::Text(model), _) => {
                let texts = Fact::new(DType::String, [Dim::Unknown, 1.into()]);
                let inputs = TEXT_INPUTS.iter().take(options.columns.len().max(1));
                let inputs = inputs.map(|&name| Port::new(name, &texts)).collect();
                return Ok(Signature::new(Signature::DEFAULT_KEY, inputs, model.outputs()));
            }
        };
        signature.cloned().map_err(flatten)
    }

    pub fn labels(&self) -> &[String] {
        match self {
            Self::Graph(model) => &model.metadata().labels,
            Self::Text(_) => &[],
        }
    }

    pub fn fit_image(&self, port: &Port, image: &Image, steps: &Preprocessing) -> Result<Tensor> {
        match self {
            Self::Graph(model) => model.fit_image(port, image, steps).map_err(flatten),
            Self::Text(_) => Err(invalid!("a model of text takes no pictures")),
        }
    }

    pub fn run(
        &self,
        key: &str,
        inputs: Vec<(&str, Tensor)>,
        cut_texts: &Cell<u64>,
    ) -> Result<Vec<Tensor>> {
        let model = match self {
            Self::Graph(model) => {
                return Ok(model.run_signature(key, inputs).map_err(flatten)?.into_vec());
            }
            Self::Text(model) => model,
        };
        let columns = inputs.iter().map(|(_, it)| strings(it)).collect::<Result<Vec<_>>>()?;
        let text = |row: usize| Text(columns[0][row], columns.get(1).map(|pairs| pairs[row]));
        let (outputs, cut) = model.run(&Vec::from_iter((0..columns[0].len()).map(text)))?;
        cut_texts.set(cut_texts.get() + cut);
        Ok(outputs)
    }
}

fn strings(column: &Tensor) -> Result<Vec<&str>> {
    let texts = column.as_slice::<ByteString>()?.iter().map(ByteString::to_str);
    texts.map(|text| text.map_err(|_| invalid!("the text is not UTF-8"))).collect()
}
