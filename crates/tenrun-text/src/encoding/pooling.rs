//! Makes one vector of a text's tokens, as sentence-transformers' `Pooling` does.

use serde::Deserialize;
use tenrun_graph::Result;

use crate::config::Config;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Cls,
    Max,
    Mean,
    #[serde(rename = "mean_sqrt_len_tokens")]
    SumOverRoot,
    WeightedMean,
    LastToken,
}

/// The older form of the file has a flag for each mode, and joins their vectors in this order.
const FLAGS: [(&str, Mode); 6] = [
    ("pooling_mode_cls_token", Mode::Cls),
    ("pooling_mode_max_tokens", Mode::Max),
    ("pooling_mode_mean_tokens", Mode::Mean),
    ("pooling_mode_mean_sqrt_len_tokens", Mode::SumOverRoot),
    ("pooling_mode_weightedmean_tokens", Mode::WeightedMean),
    ("pooling_mode_lasttoken", Mode::LastToken),
];

pub struct Pooling {
    modes: Vec<Mode>,
    includes_prompt: bool,
}

impl Pooling {
    /// Empty settings stand for the mean.
    pub fn read(config: &Config) -> Result<Self> {
        let mut modes = config.list("pooling_mode")?;
        tenrun_graph::ensure!(modes.len() <= FLAGS.len(), "the pooling has {} modes", modes.len());
        if modes.is_empty() {
            for (flag, mode) in FLAGS {
                modes.extend(config.get(flag)?.unwrap_or(false).then_some(mode));
            }
        }
        if modes.is_empty() {
            modes.push(Mode::Mean);
        }
        Ok(Self { modes, includes_prompt: config.get("include_prompt")?.unwrap_or(true) })
    }

    /// `states` has `width` numbers for each token, of which the first `prompt` are the prompt's.
    pub fn apply(&self, states: &[f32], width: usize, prompt: usize) -> Result<Vec<f32>> {
        let first = if self.includes_prompt { 0 } else { prompt };
        let own = states.get(first * width..).filter(|own| !own.is_empty());
        let own =
            own.ok_or_else(|| tenrun_graph::invalid!("the text has no tokens besides the prompt"))?;
        let count = own.len() / width;
        let weighted = |weight: &dyn Fn(usize) -> f32| {
            let mut sums = vec![0.0; width];
            for (token, weight) in own.chunks(width).zip((first..).map(weight)) {
                sums.iter_mut().zip(token).for_each(|(sum, value)| *sum += weight * value);
            }
            sums
        };
        let pool = |mode: &Mode| match mode {
            Mode::Cls => own[..width].to_vec(),
            Mode::LastToken => own[own.len() - width..].to_vec(),
            Mode::Mean => weighted(&|_| 1.0 / count as f32),
            Mode::SumOverRoot => weighted(&|_| 1.0 / (count as f32).sqrt()),
            Mode::WeightedMean => {
                let total = (first + 1..=first + count).sum::<usize>() as f32;
                weighted(&|at| (at + 1) as f32 / total)
            }
            Mode::Max => {
                let larger = |most: f32, it: f32| if it > most || it.is_nan() { it } else { most };
                let column = |at: usize| own[at..].iter().step_by(width).copied();
                (0..width).map(|at| column(at).fold(f32::NEG_INFINITY, larger)).collect()
            }
        };
        Ok(self.modes.iter().flat_map(pool).collect())
    }
}
