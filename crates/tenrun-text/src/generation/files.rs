//! Finds and loads the models of a folder, in the forms that exporters write.
//!
//! | Form | Files |
//! |---|---|
//! | a decoder | `model.onnx`, or what `genai_config.json` names |
//! | a merged decoder | `decoder_model_merged.onnx`, with a branch for the first call |
//! | a split decoder | `decoder_model.onnx` for the first call, and `decoder_with_past_model.onnx` |
//! | an encoder-decoder | either of the last two, and `encoder_model.onnx` |
//!
//! The files of a variant have one suffix, such as `_q4`.

use tenrun_graph::{Graph, ensure, invalid};
use tenrun_loader::Model;

use crate::Result;
use crate::folder::Folder;

pub const LOGITS: &str = "logits";

const MERGED: &str = "decoder_model_merged";
const WITH_PAST: &str = "decoder_with_past_model";
const FIRST: &str = "decoder_model";
const ENCODER: &str = "encoder_model";

pub struct Models {
    pub encoder: Option<Model>,
    /// Makes the cache, if `decoder` can only extend one.
    pub first: Option<Model>,
    pub decoder: Model,
}

/// A file's name, around the part that says what it is.
struct Name<'a> {
    folder: &'a str,
    part: &'a str,
    suffix: &'a str,
}

impl<'a> Name<'a> {
    fn of(name: &'a str) -> Self {
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |at| at + 1));
        let part = [MERGED, WITH_PAST, FIRST, ENCODER]
            .into_iter()
            .find(|it| file.starts_with(it))
            .unwrap_or_default();
        Self { folder, part, suffix: &file[part.len()..] }
    }

    fn with(&self, part: &str) -> String {
        format!("{}{part}{}", self.folder, self.suffix)
    }
}

impl Models {
    /// `named` is the decoder that the folder's settings name.
    pub fn load(folder: &mut Folder, named: Option<String>) -> Result<Self> {
        let all = folder.models()?;
        let is_main = |file: &&String| match Name::of(file) {
            name if name.part == FIRST => !all.contains(&name.with(MERGED)),
            name => ![WITH_PAST, ENCODER].contains(&name.part),
        };
        let main = named.filter(|it| all.contains(it)).map(|it| vec![it]);
        let chosen = folder
            .choose(&main.unwrap_or_else(|| all.iter().filter(is_main).cloned().collect()))?;
        let name = Name::of(&chosen);
        let is_split =
            [FIRST, WITH_PAST].contains(&name.part) && all.contains(&name.with(WITH_PAST));
        let load = |file: &str| folder.model(file, keep_logits_and_cache);
        let (first, decoder) = match is_split {
            true => (Some(load(&name.with(FIRST))?), load(&name.with(WITH_PAST))?),
            false => (None, load(&chosen)?),
        };
        let reads_encoder = first
            .as_ref()
            .unwrap_or(&decoder)
            .default_signature()?
            .input("encoder_hidden_states")
            .is_some();
        // A variant may leave the encoder as it is.
        let encoders = [name.with(ENCODER), format!("{}{ENCODER}.onnx", name.folder)];
        let encoder = encoders.iter().find(|it| all.contains(it)).unwrap_or(&encoders[1]);
        let encoder =
            reads_encoder.then(|| folder.model(encoder, keep_first_output)).transpose()?;
        Ok(Self { encoder, first, decoder })
    }
}

fn output_names(graph: &Graph) -> Vec<String> {
    graph.signatures().take(1).flat_map(|it| &it.outputs).map(|port| port.name.clone()).collect()
}

fn keep_logits_and_cache(graph: &mut Graph) -> tenrun_graph::Result<()> {
    let mut names = output_names(graph);
    ensure!(
        names.iter().any(|name| name == LOGITS),
        "it has no output called logits, so it cannot generate text"
    );
    names.retain(|name| name == LOGITS || name.starts_with("present"));
    graph.fetch(&names)?;
    tenrun_optimize::remove_dead_code(graph);
    tenrun_optimize::keep_last_position(graph, LOGITS)
}

/// Some encoders also give their attention, which is large and keeps it from being fused.
fn keep_first_output(graph: &mut Graph) -> tenrun_graph::Result<()> {
    let first = output_names(graph).into_iter().next();
    graph.fetch(&[first.ok_or_else(|| invalid!("it has no outputs"))?])
}

#[cfg(test)]
mod tests {
    use tenrun_loader::Loader;

    use super::*;
    use crate::inputs::{Call, Heads, recognize};

    #[test]
    fn logits_are_computed_for_the_last_position_alone() {
        for name in ["llama", "llama-genai", "llama/onnx/decoder_model_merged.onnx"] {
            let (path, loader) = (format!("../../fixtures/text/{name}"), Loader::new());
            let model =
                Folder::load(path.as_ref(), &loader, |it| Models::load(it, None)).unwrap().decoder;
            let heads =
                Heads::read(&crate::config::Config::parse("", r#"{"head_size": 16}"#).unwrap())
                    .unwrap();
            let inputs = recognize(model.default_signature().unwrap()).unwrap().into_iter().map(
                |(port, meaning)| {
                    let value = Call::of_row(&[5, 6, 7], 0).input(&port, meaning).unwrap();
                    (
                        port.name.clone(),
                        value.unwrap_or_else(|| heads.empty_cache(&port, 1).unwrap()),
                    )
                },
            );
            assert_eq!(model.run(inputs).unwrap()[LOGITS].shape()[..], [1, 1, 320], "{name}");
        }
    }
}
