//! Reads checkpoints of version 1, which hold the options as the text of Rust's `Debug`:
//! `Csv Options { signature: None, keep: [("id", "id")], … } optimize: true, outputs: Declared`.

use serde::Deserialize;
use serde::de::{DeserializeOwned, Error as _};
use serde_json::{Map, Value};

use super::progress::Progress;
use super::settings::{ImageSettings, Settings};

const DEEPEST: usize = 8;

#[derive(Deserialize)]
struct Stored {
    job: StoredJob,
    progress: Progress,
}

#[derive(Deserialize)]
struct StoredJob {
    model: String,
    options: String,
}

/// The model's digest, the options and the progress.
pub fn read(text: &[u8]) -> serde_json::Result<(String, Settings, Progress)> {
    let Stored { job, progress } = serde_json::from_slice(text)?;
    let options = settings(&job.options)
        .ok_or_else(|| serde_json::Error::custom("its options cannot be read"))?;
    Ok((job.model, options, progress))
}

fn settings(text: &str) -> Option<Settings> {
    fn get<T: DeserializeOwned>(value: &Value) -> Option<T> {
        T::deserialize(value).ok()
    }

    let (format, rest) = text.split_once(' ')?;
    let mut parser = Parser(rest);
    let (options, loader) = (parser.value(0)?, parser.members(0)?);
    let (shard, images) = (&options["shard"], &options["images"]);
    let fit = images["fit"].as_str().filter(|&fit| fit != "Stretch");
    let layout =
        images["layout"].as_str().map(|it| if it == "ChannelsFirst" { "nchw" } else { "nhwc" });
    Some(Settings {
        output_format: if format == "JsonLines" { "jsonl".into() } else { format.to_lowercase() },
        signature: get(&options["signature"])?,
        map: get(&options["map"])?,
        keep: get(&options["keep"])?,
        batch: get(&options["batch"])?,
        shard: shard.is_object().then(|| format!("{}/{}", shard["index"], shard["count"])),
        decimal_comma: get(&options["decimal_comma"])?,
        dequantize: get(&options["dequantize"])?,
        no_optimize: !loader["optimize"].as_bool()?,
        fetch: get(&loader["outputs"]).unwrap_or_default(),
        fetch_all: loader["outputs"] == "All",
        images: ImageSettings {
            fit: fit.map(str::to_lowercase),
            mean: get(&images["mean"])?,
            std: get(&images["std"])?,
            layout: layout.map(String::from),
            bgr: get(&images["bgr"])?,
            padding: get(&images["padding"])?,
            ..ImageSettings::default()
        },
        ..Settings::default()
    })
}

/// Reads `Debug` text as JSON. A struct's name is dropped, and `Some(x)` is `x`.
struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn accept(&mut self, symbol: char) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(symbol).map(|rest| self.0 = rest).is_some()
    }

    fn word(&mut self) -> Option<String> {
        let (text, is_part) =
            (self.0.trim_start(), |it: char| it.is_alphanumeric() || "_.-".contains(it));
        self.0 = text.trim_start_matches(is_part);
        Some(text[..text.len() - self.0.len()].to_owned()).filter(|word| !word.is_empty())
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let depth = (depth < DEEPEST).then_some(depth + 1)?;
        if self.accept('"') {
            return self.string().map(Value::from);
        }
        if self.accept('[') || self.accept('(') {
            let mut items = Vec::new();
            while !self.accept(']') && !self.accept(')') {
                items.push(self.value(depth)?);
                self.accept(',');
            }
            return Some(items.into());
        }
        match self.word()? {
            _ if self.accept('(') => self.value(depth).filter(|_| self.accept(')')),
            _ if self.accept('{') => self.members(depth).filter(|_| self.accept('}')),
            word if word == "None" => Some(Value::Null),
            word => Some(serde_json::from_str(&word).unwrap_or(word.into())),
        }
    }

    fn members(&mut self, depth: usize) -> Option<Value> {
        let mut members = Map::new();
        while members.is_empty() || self.accept(',') {
            members.insert(self.word().filter(|_| self.accept(':'))?, self.value(depth)?);
        }
        Some(members.into())
    }

    /// The rest of a string whose opening quote has been read.
    fn string(&mut self) -> Option<String> {
        let (mut text, mut letters) = (String::new(), self.0.chars());
        loop {
            text.push(match letters.next()? {
                '"' => break,
                '\\' => match letters.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    '0' => '\0',
                    'u' => {
                        let (code, rest) = letters.as_str().strip_prefix('{')?.split_once('}')?;
                        letters = rest.chars();
                        char::from_u32(u32::from_str_radix(code, 16).ok()?)?
                    }
                    itself => itself,
                },
                letter => letter,
            });
        }
        self.0 = letters.as_str();
        Some(text)
    }
}
