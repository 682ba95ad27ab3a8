use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tenrun_graph::{Fact, Port, Signature, ensure, invalid, unsupported};
use tenrun_loader::text_model::{Provenance, Text, TextModel};
use tenrun_loader::{Loader, ModelSource};
use tenrun_tensor::{DType, Tensor, TensorList, TensorMap};

use super::encoder::{Encoded, Encoder, stack};
use super::modules::Activation;
use crate::Result;
use crate::folder::Folder;
use crate::tokenizer::Cutting;

const MOST_LABELS: usize = 1 << 20;

/// Gives a text, or a pair of texts, a score for each label. A cross-encoder is one with a single
/// label. It is `Send` and `Sync`, and clones share the model.
#[derive(Clone)]
pub struct Classifier {
    shared: Arc<Shared>,
    cutting: Cutting,
}

struct Shared {
    encoder: Encoder,
    labels: Vec<String>,
    /// `None` for a softmax over the labels.
    activation: Option<Activation>,
    provenance: Provenance,
}

impl Classifier {
    /// Loads a folder that is laid out as on Hugging Face, one model in it, or `hf:OWNER/NAME`.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, &Loader::new())
    }

    /// [`open`](Self::open) with the loader's threads, device and limits.
    pub fn open_with(location: impl AsRef<Path>, loader: &Loader) -> Result<Self> {
        Folder::load(location.as_ref(), loader, |folder| {
            let encoder = Encoder::open(folder, choose_output)?;
            let labels = read_labels(folder, encoder.output()?)?;
            let (activation, cutting) = (read_activation(folder, labels.len())?, encoder.cutting);
            let shared = Shared { encoder, labels, activation, provenance: folder.provenance() };
            Ok(Self { shared: shared.into(), cutting })
        })
    }

    /// For each text, a score for each of the [`labels`](Self::labels). A text that is too long is cut.
    pub fn classify(
        &self,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Vec<f32>>> {
        let texts = Vec::from_iter(texts);
        Ok(self.encode(&Vec::from_iter(texts.iter().map(|it| Text(it.as_ref(), None))))?.rows)
    }

    /// [`classify`](Self::classify) for pairs, such as a query and a passage. The longer is cut first.
    pub fn classify_pairs(
        &self,
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Vec<Vec<f32>>> {
        let pairs = Vec::from_iter(pairs);
        let texts = pairs.iter().map(|(first, second)| Text(first.as_ref(), Some(second.as_ref())));
        Ok(self.encode(&Vec::from_iter(texts))?.rows)
    }

    /// Cuts texts at so many tokens, in place of the folder's choice.
    pub fn with_max_length(self, tokens: usize) -> Result<Self> {
        Ok(Self { cutting: self.shared.encoder.cutting_at(tokens)?, ..self })
    }

    /// The classes' names, in the order of their scores.
    pub fn labels(&self) -> &[String] {
        &self.shared.labels
    }

    /// The most tokens that are read of a text or a pair, with the model's own.
    pub fn max_length(&self) -> usize {
        self.cutting.length
    }

    /// The choices that were made because the folder left them open. A program should show them.
    pub fn notices(&self) -> &[String] {
        &self.shared.provenance.notices
    }

    /// A row of scores for each text, and how many texts were cut.
    #[doc(hidden)]
    pub fn scores(&self, texts: &[Text]) -> Result<(Tensor, u64)> {
        let Encoded { rows, cut } = self.encode(texts)?;
        Ok((stack(&rows)?.into_shape([rows.len(), self.labels().len()])?, cut))
    }

    fn encode(&self, texts: &[Text]) -> tenrun_graph::Result<Encoded> {
        let Shared { encoder, labels, activation, .. } = &*self.shared;
        let finish = |logits: &[f32], _| {
            ensure!(
                logits.len() == labels.len(),
                "the model gives {} scores for {} labels",
                logits.len(),
                labels.len()
            );
            Ok(match activation {
                Some(activation) => logits.iter().map(|&it| activation.apply(it)).collect(),
                None => softmax(logits),
            })
        };
        encoder.run(texts, |text| encoder.tokenizer.frame(text, Some(self.cutting)), finish)
    }
}

fn choose_output(signature: &Signature) -> tenrun_graph::Result<String> {
    let logits = signature.outputs.iter().find(|port| port.name == "logits");
    let logits =
        logits.ok_or_else(|| invalid!("it has no output called logits, so it is no classifier"))?;
    match logits.shape.as_ref().map_or(2, Vec::len) {
        2 => Ok(logits.name.clone()),
        _ => {
            Err(unsupported!("it gives {logits}, and a classifier gives one row for a whole text"))
        }
    }
}

fn read_labels(folder: &Folder, logits: &Port) -> tenrun_graph::Result<Vec<String>> {
    let mut named: BTreeMap<usize, String> = folder.config.get("id2label")?.unwrap_or_default();
    let declared = logits.shape.as_ref().and_then(|shape| shape.last()?.fixed());
    // Transformers writes no labels where there are two without names.
    let count = declared.unwrap_or(if named.is_empty() { 2 } else { named.len() });
    ensure!((1..=MOST_LABELS).contains(&count), "the model has {count} classes");
    ensure!(
        named.is_empty() || named.keys().copied().eq(0..count),
        "config.json's id2label does not name the model's {count} classes"
    );
    Ok((0..count).map(|at| named.remove(&at).unwrap_or_else(|| format!("LABEL_{at}"))).collect())
}

/// One score is treated as `CrossEncoder` does, and several as Transformers' pipeline does.
fn read_activation(folder: &Folder, labels: usize) -> tenrun_graph::Result<Option<Activation>> {
    let config = folder.settings("config_sentence_transformers.json")?;
    let stated: Option<String> =
        config.or(folder.config.section("sentence_transformers")?).get("activation_fn")?;
    let stated = stated.or(folder.config.get("sbert_ce_default_activation_function")?);
    let problem: Option<String> = folder.config.get("problem_type")?;
    Ok(match (labels, stated, problem.as_deref()) {
        (1, Some(name), _) => Some(Activation::named(&name)?),
        (_, _, Some("regression")) => Some(Activation::Identity),
        (1, ..) | (_, _, Some("multi_label_classification")) => Some(Activation::Sigmoid),
        _ => None,
    })
}

fn softmax(logits: &[f32]) -> Vec<f32> {
    let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let weights = logits.iter().map(|logit| (logit - largest).exp());
    let total: f32 = weights.clone().sum();
    weights.map(|weight| weight / total).collect()
}

impl TextModel for Classifier {
    fn outputs(&self) -> Vec<Port> {
        let port = |(name, dtype)| Port::new(name, &Fact::ranked(dtype, None));
        match self.labels() {
            [_] => vec![port(("score", DType::F32))],
            _ => [("label", DType::String), ("score", DType::F32), ("scores", DType::Variant)]
                .map(port)
                .into(),
        }
    }

    fn run(&self, texts: &[Text]) -> tenrun_graph::Result<(Vec<Tensor>, u64)> {
        let (Encoded { rows, cut }, labels) = (self.encode(texts)?, self.labels());
        if labels.len() == 1 {
            return Ok((vec![rows.concat().into()], cut));
        }
        let best_of = |row: &Vec<f32>| {
            (0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
        };
        let best = Vec::from_iter(rows.iter().map(best_of));
        let label = Tensor::from_strings(best.iter().map(|&at| &*labels[at]));
        let score = Tensor::from_fn([rows.len()], |row| rows[row][best[row]])?;
        let keys = Tensor::from_strings(labels.iter().map(String::as_str));
        let map =
            |row: Vec<f32>| Ok(Tensor::from_variant(TensorMap::new(keys.clone(), row.into())?));
        let maps = rows.into_iter().map(map).collect::<tenrun_graph::Result<_>>()?;
        Ok((vec![label, score, Tensor::from_variant(TensorList::new(DType::Variant, maps))], cut))
    }

    fn settings(&self) -> String {
        format!("classify {} tokens", self.max_length())
    }

    fn provenance(&self) -> &Provenance {
        &self.shared.provenance
    }
}

/// A scoring job writes `score` for each row. With several labels that is the best `label`'s, and
/// `scores` has all of them.
impl From<Classifier> for ModelSource {
    fn from(classifier: Classifier) -> Self {
        Self::Text(Arc::new(classifier))
    }
}

impl fmt::Debug for Classifier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Classifier").field(&self.shared.provenance.name).finish()
    }
}
