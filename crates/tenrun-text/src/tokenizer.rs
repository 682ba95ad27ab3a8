//! A `tokenizer.json`, which is as little trusted as any other file.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Deserialize;
use serde_json::Value;
use tenrun_graph::{Result, ensure, invalid};
use tenrun_loader::text_model::Text;
use tenrun_tensor::{Budget, json};
use tokenizers::{DecodeOptions, EncodeOptions, Inputs, TruncationDirection, TruncationParams};

use crate::config::Config;

/// The library makes tables with an entry for each id up to the largest.
const LARGEST_ID: u32 = 1 << 22;
/// How many times longer its replacements may make a text.
const MOST_GROWTH: f64 = 256.0;
/// The memory that each byte of a text may take while it is split.
const BYTES_PER_BYTE: usize = 16;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// The tokens that steer a model, such as `<|im_end|>`.
    special: Vec<AddedToken>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
    #[serde(default)]
    special: bool,
}

/// A text as a model takes it.
#[derive(Default)]
pub struct Tokens {
    pub ids: Vec<u32>,
    /// Which text of a pair each belongs to.
    pub types: Vec<u8>,
    pub is_cut: bool,
}

/// How long an input may be, and which end of a longer one is dropped.
#[derive(Clone, Copy)]
pub struct Cutting {
    pub length: usize,
    pub keeps_end: bool,
}

impl Tokenizer {
    pub fn parse(text: &str) -> Result<Self> {
        let parts = Config::parse("it", text)?;
        let mut added: Vec<AddedToken> = parts.list("added_tokens")?;
        let largest = added.iter().map(|it| it.id).fold(largest_id(text)?, u32::max);
        ensure!(
            largest <= LARGEST_ID,
            "it has a token numbered {largest}, and the limit is {LARGEST_ID}"
        );
        for part in ["normalizer", "pre_tokenizer", "decoder"] {
            let growth = growth(&parts.get(part)?.unwrap_or_default());
            ensure!(
                growth <= MOST_GROWTH,
                "its {part} could make a text over {MOST_GROWTH} times as long"
            );
        }
        added.retain(|token| token.special);
        Ok(Self { inner: guarded(|| tokenizers::from_str(text))?, special: added })
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.inner.token_to_id(token)
    }

    pub fn is_special(&self, id: u32) -> bool {
        self.special.iter().any(|token| token.id == id)
    }

    pub fn special_tokens(&self) -> impl Iterator<Item = &str> {
        self.special.iter().map(|token| &*token.content)
    }

    /// With the tokens that the model wants around it, such as `[CLS]`.
    pub fn frame(&self, text: Text, cutting: Option<Cutting>) -> Result<Tokens> {
        let options = EncodeOptions::default().without_padding().without_truncation();
        let whole = self.encode(text, &options)?;
        let Some(Cutting { length, keeps_end }) = cutting.filter(|it| whole.ids.len() > it.length)
        else {
            return Ok(whole);
        };
        let direction =
            if keeps_end { TruncationDirection::Left } else { TruncationDirection::Right };
        let options =
            options.with_truncation(TruncationParams::new(length).with_direction(direction));
        let tokens = Tokens { is_cut: true, ..self.encode(text, &options)? };
        ensure!(tokens.ids.len() <= length, "the longest input, {length}, has no room for a text");
        Ok(tokens)
    }

    /// With nothing added.
    pub fn split(&self, text: &str) -> Result<Vec<u32>> {
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        Ok(self.encode(Text(text, None), &options)?.ids)
    }

    /// Leaves out the special tokens.
    pub fn join(&self, ids: &[u32]) -> Result<String> {
        guarded(|| self.inner.decode(ids, &DecodeOptions::default()))
    }

    fn encode(&self, Text(first, second): Text, options: &EncodeOptions) -> Result<Tokens> {
        Budget::check((first.len() + second.map_or(0, str::len)).saturating_mul(BYTES_PER_BYTE))?;
        let input = second.map_or_else(|| Inputs::from(first), |second| (first, second).into());
        let Some(encoding) = guarded(|| self.inner.encode(input, options).wait())?.pop() else {
            return Ok(Tokens::default());
        };
        let types = encoding.type_ids().map_or_else(|| vec![0; encoding.len()], <[u8]>::to_vec);
        Ok(Tokens { ids: encoding.ids().to_vec(), types, is_cut: false })
    }
}

fn guarded<T>(work: impl FnOnce() -> tokenizers::Result<T>) -> Result<T> {
    let outcome =
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("it panicked".into()));
    outcome.map_err(|cause| invalid!("the tokenizer failed: {cause:.300}"))
}

/// A vocabulary that is a list has no gaps, and counts as 0.
fn largest_id(file: &str) -> Result<u32> {
    let mut largest = 0;
    let vocabularies =
        members_named(file, "model")?.into_iter().map(|it| members_named(it, "vocab"));
    for vocabulary in vocabularies.collect::<Result<Vec<_>>>()?.concat() {
        if vocabulary.starts_with('{') {
            json::members(vocabulary, |_, id| {
                largest = largest.max(id.trim().parse().unwrap_or(u32::MAX))
            })?;
        }
    }
    Ok(largest)
}

fn members_named<'a>(object: &'a str, wanted: &str) -> Result<Vec<&'a str>> {
    let mut found = Vec::new();
    json::members(object, |name, value| found.extend((name == wanted).then_some(value)))?;
    Ok(found)
}

/// How many times longer a step, with those inside it, may make a text.
fn growth(step: &Value) -> f64 {
    let length = |text: &Value| text.as_str().map_or(1, str::len).max(1) as f64;
    match step {
        Value::Array(steps) => steps.iter().map(growth).product(),
        Value::Object(members) => match step["type"].as_str() {
            Some("Replace") => 1.0 + length(&step["content"]) / length(&step["pattern"]["String"]),
            Some("ByteLevel") => 2.0,
            _ => members.values().map(growth).product(),
        },
        _ => 1.0,
    }
}
