use tenrun_graph::{Result, ensure};

use crate::config::Config;

/// How a reply is written. What is not set here is as the folder's `generation_config.json` says.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GenerateOptions {
    /// The most tokens of the reply. Default: as many as the context has room for.
    pub max_tokens: Option<usize>,
    /// 0 takes the likeliest token, and more gives the others more of a chance.
    pub temperature: Option<f32>,
    /// Draws among so many of the likeliest tokens, or all for 0. Without a word from the folder, 50.
    pub top_k: Option<usize>,
    /// Draws among the fewest of the likeliest tokens whose chances add up to this.
    pub top_p: Option<f32>,
    /// Above 1, makes tokens that are in the prompt or the reply less likely.
    pub repetition_penalty: Option<f32>,
    /// Makes the draws the same each time.
    pub seed: Option<u64>,
    /// The reply ends before the first of these texts.
    pub stop: Vec<String>,
}

impl GenerateOptions {
    /// Always the likeliest token, and at most `max_tokens` of them.
    pub fn greedy(max_tokens: usize) -> Self {
        Self { max_tokens: Some(max_tokens), temperature: Some(0.0), ..Self::default() }
    }
}

/// The options that a folder gives.
pub struct Defaults {
    options: GenerateOptions,
    samples: bool,
    pub min_p: f32,
}

impl Defaults {
    pub fn read(config: &Config) -> Result<Self> {
        let options = GenerateOptions {
            max_tokens: config.get("max_new_tokens")?,
            temperature: config.get("temperature")?,
            top_k: config.get("top_k")?,
            top_p: config.get("top_p")?,
            repetition_penalty: config.get("repetition_penalty")?,
            seed: None,
            stop: config.list("stop_strings")?,
        };
        let samples = config.get("do_sample")?.unwrap_or(false);
        Ok(Self { options, samples, min_p: config.get("min_p")?.unwrap_or(0.0) })
    }

    /// The `given` options, checked, with the folder's for the rest.
    pub fn complete(&self, given: &GenerateOptions) -> Result<GenerateOptions> {
        let own = &self.options;
        let samples = self.samples || given.top_k.is_some() || given.top_p.is_some();
        let temperature =
            given.temperature.unwrap_or(if samples { own.temperature.unwrap_or(1.0) } else { 0.0 });
        let top_p = given.top_p.or(own.top_p).unwrap_or(1.0);
        let penalty = given.repetition_penalty.or(own.repetition_penalty).unwrap_or(1.0);
        let stop = [&given.stop[..], &own.stop].concat();
        ensure!(
            (0.0..f32::INFINITY).contains(&temperature),
            "`temperature` is {temperature}, but must be 0 or more"
        );
        ensure!((0.0..=1.0).contains(&top_p), "`top_p` is {top_p}, but must be from 0 to 1");
        ensure!(
            penalty > 0.0 && penalty.is_finite(),
            "`repetition_penalty` is {penalty}, but must be over 0"
        );
        ensure!(stop.iter().all(|text| !text.is_empty()), "a text in `stop` is empty");
        Ok(GenerateOptions {
            max_tokens: given.max_tokens.or(own.max_tokens),
            temperature: Some(temperature),
            top_k: given.top_k.or(own.top_k).or(Some(50)),
            top_p: Some(top_p),
            repetition_penalty: Some(penalty),
            seed: given.seed,
            stop,
        })
    }
}
