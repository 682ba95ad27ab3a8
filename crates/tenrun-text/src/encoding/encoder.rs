//! What an embedder and a classifier share: texts in, and the model's numbers for each.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use tenrun_graph::{Error, Extent, Port, Result, Signature, ensure, invalid};
use tenrun_loader::Model;
use tenrun_loader::text_model::Text;
use tenrun_tensor::{Budget, DType, Tensor};

use super::batches::{group, side_by_side};
use crate::folder::Folder;
use crate::inputs::{self, Call, Heads, Meaning};
use crate::tokenizer::{Cutting, Tokenizer, Tokens};

/// For a folder that names no longest input.
const USUAL_LENGTH: usize = 512;
/// These models' positions start at 2.
const OFFSET_MODELS: [&str; 5] = ["roberta", "xlm-roberta", "camembert", "mpnet", "xlm-roberta-xl"];

pub struct Encoder {
    model: Model,
    pub tokenizer: Tokenizer,
    inputs: Vec<(Port, Meaning)>,
    heads: Heads,
    /// The rows and the tokens that each call must have, if the model says so.
    fixed: [Option<usize>; 2],
    padding: u32,
    /// The folder's own choice.
    pub cutting: Cutting,
    /// The most tokens that the model has positions for.
    pub most_tokens: Option<usize>,
    /// Whether rows stay apart, by their number and length.
    sharing: Mutex<HashMap<[usize; 2], bool>>,
}

/// A row of numbers for each text, and how many texts were cut.
pub struct Encoded {
    pub rows: Vec<Vec<f32>>,
    pub cut: u64,
}

impl Encoder {
    /// Loads the folder's model with the one output that `choose` names.
    pub fn open(
        folder: &mut Folder,
        choose: impl FnOnce(&Signature) -> Result<String>,
    ) -> crate::Result<Self> {
        let tokenizer = folder.tokenizer()?;
        let mut models = folder.models()?;
        if models.iter().any(|name| name.contains("encoder_model")) {
            models.retain(|name| !name.contains("decoder_"));
        }
        let (name, mut inputs) = (folder.choose(&models)?, Vec::new());
        let model = folder.model(&name, |graph| {
            let signature =
                graph.signatures().next().ok_or_else(|| invalid!("it has no signature"))?;
            inputs = inputs::recognize(signature)?;
            graph.fetch(&[choose(signature)?])
        })?;
        let tokens = inputs.iter().find(|(_, meaning)| *meaning == Meaning::Tokens);
        let (tokens, _) = tokens.ok_or_else(|| invalid!("{name} has no input called input_ids"))?;
        let fixed = [0, 1].map(|axis| tokens.shape.as_ref()?.get(axis).and_then(Extent::fixed));
        let has_mask = inputs.iter().any(|(_, meaning)| *meaning == Meaning::Mask);
        if fixed.contains(&Some(0)) || fixed[1].is_some() && !has_mask {
            return Err(invalid!(
                "{name} takes {tokens}, so texts of other lengths would go wrong"
            )
            .into());
        }
        let most_tokens = positions(folder)?.into_iter().chain(fixed[1]).min();
        let stated = folder.settings("sentence_bert_config.json")?.length(&["max_seq_length"])?;
        let stated = stated.or(folder.tokenizing.length(&["model_max_length"])?);
        let length = stated.into_iter().chain(most_tokens).min().unwrap_or_else(|| {
            folder.notify(format_args!(
                "it names no longest input, so texts are cut at {USUAL_LENGTH} tokens"
            ));
            USUAL_LENGTH
        });
        let keeps_end =
            folder.tokenizing.get::<String>("truncation_side")?.is_some_and(|it| it == "left");
        let (cutting, heads) = (Cutting { length, keeps_end }, Heads::read(&folder.config)?);
        let padding = folder
            .config
            .get::<i64>("pad_token_id")?
            .and_then(|it| it.try_into().ok())
            .unwrap_or(0);
        let sharing = Mutex::default();
        Ok(Self { model, tokenizer, inputs, heads, fixed, padding, cutting, most_tokens, sharing })
    }

    /// The output that it was loaded for.
    pub fn output(&self) -> crate::Result<&Port> {
        Ok(&self.model.outputs()?[0])
    }

    /// The folder's cutting with another length.
    pub fn cutting_at(&self, length: usize) -> Result<Cutting> {
        let most = self.most_tokens.unwrap_or(usize::MAX);
        ensure!(
            length <= most,
            "the model takes at most {most} tokens, so `max_length` cannot be {length}"
        );
        let frame = self.tokenizer.frame(Text("", None), None)?.ids.len();
        ensure!(length > frame, "`max_length` is {length}, which leaves no room for a text");
        Ok(Cutting { length, ..self.cutting })
    }

    /// `tokenize` gives the tokens of one of `texts`. `finish` gets the model's numbers for it, and
    /// the size of their last axis. If the model gives a row for each token, padding has none.
    pub fn run(
        &self,
        texts: &[Text],
        tokenize: impl Fn(Text) -> Result<Tokens> + Sync,
        finish: impl Fn(&[f32], usize) -> Result<Vec<f32>> + Sync,
    ) -> Result<Encoded> {
        self.model.budget().scope(|| {
            let pool = self.model.pool();
            let tokens = side_by_side(pool, texts, |&text| tokenize(text))?;
            let lengths = Vec::from_iter(tokens.iter().map(|it| it.ids.len()));
            ensure!(!lengths.contains(&0), "the text has no tokens");
            let _tokens = Budget::reserve(lengths.iter().sum::<usize>().saturating_mul(5))?;
            let most_rows = self.fixed[0].unwrap_or(usize::MAX);
            let batches = group(&lengths, most_rows, |rows, length| self.may_share(rows, length))?;
            let results = side_by_side(pool, &batches, |batch| {
                self.run_batch(&Vec::from_iter(batch.iter().map(|&text| &tokens[text])), &finish)
            })?;
            let mut rows = vec![Vec::new(); texts.len()];
            for (&text, row) in batches.iter().flatten().zip(results.into_iter().flatten()) {
                rows[text] = row;
            }
            Ok(Encoded { rows, cut: tokens.iter().filter(|it| it.is_cut).count() as u64 })
        })
    }

    fn run_batch(
        &self,
        batch: &[&Tokens],
        finish: impl Fn(&[f32], usize) -> Result<Vec<f32>>,
    ) -> Result<Vec<Vec<f32>>> {
        let outputs = self.model.run(self.inputs_for(batch)?).map_err(flatten)?;
        let (output, length) = (outputs[0].cast(DType::F32)?, batch[0].ids.len());
        let [rows, width] = self.call_size(batch.len(), length);
        let (used, size) = match output.shape()[..] {
            [given, size @ (1..)] if given == rows => (size, size),
            [given, tokens, size @ (1..)] if [given, tokens] == [rows, width] => {
                (length * size, size)
            }
            _ => {
                return Err(invalid!(
                    "for {rows} texts of {width} tokens, the model gives {}",
                    output.shape()
                ));
            }
        };
        let rows = output.as_slice::<f32>()?.chunks(output.len() / rows).take(batch.len());
        rows.map(|row| finish(&row[..used], size)).collect()
    }

    fn call_size(&self, rows: usize, length: usize) -> [usize; 2] {
        [self.fixed[0].unwrap_or(rows), self.fixed[1].unwrap_or(length)]
    }

    /// A fixed number of rows is reached by repeating the texts.
    fn inputs_for(&self, batch: &[&Tokens]) -> Result<Vec<(&str, Tensor)>> {
        let length = batch[0].ids.len();
        let [rows, width] = self.call_size(batch.len(), length);
        Budget::check(rows.saturating_mul(width).saturating_mul(5))?;
        let (mut tokens, mut types) = (Vec::new(), Vec::new());
        for (row, text) in (1..=rows).zip(batch.iter().cycle()) {
            tokens.extend(&text.ids);
            types.extend(&text.types);
            tokens.resize(row * width, self.padding);
            types.resize(row * width, 0);
        }
        let call = Call { rows, tokens: &tokens, types: &types, length, cached: 0 };
        let mut inputs = Vec::new();
        for (port, meaning) in &self.inputs {
            let value = match meaning {
                Meaning::Past => Some(self.heads.empty_cache(port, rows)?),
                _ => call.input(port, *meaning)?,
            };
            inputs.extend(value.map(|value| (&*port.name, value)));
        }
        Ok(inputs)
    }

    /// Dynamic quantization, for one, would make a text's result depend on its batch.
    fn may_share(&self, rows: usize, length: usize) -> Result<bool> {
        let known = || self.sharing.lock().unwrap_or_else(PoisonError::into_inner);
        let size = self.call_size(rows, length);
        if let Some(&answer) = known().get(&size) {
            return Ok(answer);
        }
        let text = Tokens { ids: vec![0; length], types: vec![0; length], is_cut: false };
        let shapes = self
            .inputs_for(&vec![&text; rows])?
            .into_iter()
            .map(|(name, it)| (name, it.shape().clone()));
        let key = &self.model.default_signature().map_err(flatten)?.key;
        let answer = self.model.why_rows_mix(key, shapes).map_err(flatten)?.is_none();
        known().insert(size, answer);
        Ok(answer)
    }
}

fn positions(folder: &Folder) -> Result<Option<usize>> {
    let kind: String = folder.config.get("model_type")?.unwrap_or_default();
    let offset = if OFFSET_MODELS.contains(&&*kind) { 2 } else { 0 };
    let positions = folder.config.length(&["max_position_embeddings"])?;
    Ok(positions.map(|count| count.saturating_sub(offset)))
}

fn flatten(error: crate::Error) -> Error {
    Error::new(error.kind(), &error).caused_by(error)
}

/// Rows of one length as a tensor.
pub fn stack(rows: &[Vec<f32>]) -> Result<Tensor> {
    Ok(Tensor::new([rows.len(), rows.first().map_or(0, Vec::len)], rows.concat())?)
}
