//! Writes down the speech in a WAV file with Whisper, half a minute at a time.

use std::f32::consts::TAU;
use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use rustfft::FftPlanner;
use rustfft::num_complex::Complex;
use tenrun::Tensor;
use tenrun::text::{GenerateOptions, Generator, Prompt};

const RATE: usize = 16_000;
/// A frame has 25 ms, and one starts every 10 ms.
const FRAME: usize = 400;
const HOP: usize = 160;
const FRAMES: usize = 3000;
const BANDS: usize = 80;

#[derive(Parser)]
struct Arguments {
    /// A folder with a multilingual Whisper of 80 bands, or a name such as hf:Xenova/whisper-tiny
    model: PathBuf,
    /// One channel of 16-bit samples, at 16 kHz
    speech: PathBuf,
    /// The speech's language
    #[arg(long, default_value = "en")]
    language: String,
}

fn main() -> Result<()> {
    let Arguments { model, speech, language } = Arguments::parse();
    let wav = hound::WavReader::open(speech)?;
    let format = (wav.spec().channels, wav.spec().sample_rate as usize, wav.spec().bits_per_sample);
    ensure!(format == (1, RATE, 16), "convert it first: sox IN.wav -c 1 -r 16000 -b 16 OUT.wav");
    let samples = wav.into_samples::<i16>().map(|sample| Ok(f32::from(sample?) / 32768.0));

    let mut whisper = Generator::open(model)?;
    let task = ["startoftranscript", &language, "transcribe", "notimestamps"];
    let tokens = task.iter().map(|name| whisper.token(&format!("<|{name}|>")));
    let tokens = tokens.collect::<Option<Vec<_>>>().context("the model lacks that language")?;
    for window in samples.collect::<Result<Vec<_>>>()?.chunks(FRAMES * HOP) {
        let prompt = Prompt::Features { input: log_mel(window)?, tokens: tokens.clone() };
        for piece in whisper.generate(prompt, &GenerateOptions::greedy(440))? {
            print!("{}", piece?);
            stdout().flush()?;
        }
    }
    println!();
    Ok(())
}

/// The loudness of each band in each frame, on the scale that Whisper was trained with.
fn log_mel(samples: &[f32]) -> Result<Tensor> {
    let (fft, filters) = (FftPlanner::new().plan_fft_forward(FRAME), mel_filters());
    let mut levels = vec![0f32; BANDS * FRAMES];
    for frame in 0..FRAMES {
        // The sound is mirrored before its start, and silent after its end.
        let sample =
            |at: usize| samples.get((frame * HOP + at).abs_diff(FRAME / 2)).unwrap_or(&0.0);
        let hann = |at: usize| 0.5 - 0.5 * (TAU * at as f32 / FRAME as f32).cos();
        let mut spectrum =
            Vec::from_iter((0..FRAME).map(|at| Complex::from(sample(at) * hann(at))));
        fft.process(&mut spectrum);
        for (band, filter) in filters.iter().enumerate() {
            let power: f32 =
                filter.iter().zip(&spectrum).map(|(it, bin)| it * bin.norm_sqr()).sum();
            levels[band * FRAMES + frame] = power.max(1e-10).log10();
        }
    }
    let floor = levels.iter().copied().fold(f32::MIN, f32::max) - 8.0;
    Ok(Tensor::from_fn([1, BANDS, FRAMES], |at| (levels[at].max(floor) + 4.0) / 4.0)?)
}

/// Triangles of equal area on Slaney's scale, which is linear up to 1 kHz and logarithmic above.
fn mel_filters() -> Vec<Vec<f32>> {
    let step = 6.4f32.ln() / 27.0;
    let hertz =
        |mel: f32| if mel < 15.0 { mel * 200.0 / 3.0 } else { 1e3 * (step * (mel - 15.0)).exp() };
    let edge = |at: usize| hertz((15.0 + 8f32.ln() / step) * at as f32 / (BANDS + 1) as f32);
    let filter = |band: usize| {
        let [low, peak, high] = [band, band + 1, band + 2].map(edge);
        let height =
            |it: f32| ((it - low) / (peak - low)).min((high - it) / (high - peak)).max(0.0);
        (0..=FRAME / 2)
            .map(|bin| height((bin * RATE / FRAME) as f32) * 2.0 / (high - low))
            .collect()
    };
    (0..BANDS).map(filter).collect()
}
