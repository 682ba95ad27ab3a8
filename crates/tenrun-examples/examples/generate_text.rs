//! Continues a text with a decoder from Hugging Face, whose cache stays in the runner.
//!
//!     cargo run --release -p tenrun-examples --features text --example generate_text -- \
//!         decoder_model_merged.onnx tokenizer.json "The capital of France is"

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use clap::Parser;
use tenrun::{Loader, Model, Runner, Tensor};
use tokenizers::Tokenizer;

#[derive(Parser)]
struct Arguments {
    /// An ONNX decoder with `past_key_values.*` inputs and `present.*` outputs
    model: PathBuf,
    /// Its tokenizer.json
    tokenizer: PathBuf,
    /// The text to continue
    prompt: String,
    /// How many tokens to add
    #[arg(long, default_value_t = 40)]
    tokens: usize,
    /// How many threads compute
    #[arg(long)]
    threads: Option<usize>,
}

struct Decoder {
    runner: Runner,
    /// How many tokens the cache holds.
    seen: usize,
}

impl Decoder {
    fn new(model: &Model) -> Result<Self> {
        let signature = model.default_signature()?;
        let mut runner = model.runner(&signature.key)?;
        for port in &signature.inputs {
            let Some(slot) = port.name.strip_prefix("past_key_values.") else { continue };
            runner.carry(&format!("present.{slot}"), &port.name)?;
        }
        Ok(Self { runner, seen: 0 })
    }

    /// Reads some more tokens, and picks the likeliest one to follow.
    fn next(&mut self, tokens: &[u32]) -> Result<u32> {
        let total = self.seen + tokens.len();
        let inputs = [
            ("input_ids", Tensor::from_fn([1, tokens.len()], |at| i64::from(tokens[at]))?),
            ("position_ids", Tensor::from_fn([1, tokens.len()], |at| (self.seen + at) as i64)?),
            ("attention_mask", Tensor::from_fn([1, total], |_| 1i64)?),
            ("use_cache_branch", Tensor::from([self.seen > 0])),
        ];
        for (name, tensor) in inputs {
            if self.runner.signature().input(name).is_some() {
                self.runner.set_input(name, tensor)?;
            }
        }
        self.runner.invoke()?;
        self.seen = total;
        let logits: &[f32] = self.runner.output("logits")?.as_slice()?;
        let last = &logits[logits.len() - logits.len() / tokens.len()..];
        let best = (0..).zip(last).max_by(|(_, left), (_, right)| left.total_cmp(right));
        Ok(best.context("the model gave no logits")?.0)
    }
}

fn main() -> Result<()> {
    let Arguments { model, tokenizer, prompt, tokens, threads } = Arguments::parse();
    let tokenizer = Tokenizer::from_file(tokenizer).map_err(Error::from_boxed)?;
    let encoded = tokenizer.encode(prompt.as_str(), true).map_err(Error::from_boxed)?;
    ensure!(!encoded.is_empty(), "the prompt is empty");
    let loader = threads.map_or_else(Loader::new, |count| Loader::new().threads(count));
    let mut decoder = Decoder::new(&loader.open(model)?)?;

    let (mut token, mut text) = (decoder.next(encoded.get_ids())?, tokenizer.decode_stream(true));
    let start = Instant::now();
    for _ in 0..tokens {
        print!("{}", text.step(token).map_err(Error::from_boxed)?.unwrap_or_default());
        stdout().flush()?;
        token = decoder.next(&[token])?;
    }
    println!();
    let rate = tokens as f64 / start.elapsed().as_secs_f64();
    eprintln!("{rate:.1} tokens a second, after a prompt of {}", encoded.len());
    Ok(())
}
