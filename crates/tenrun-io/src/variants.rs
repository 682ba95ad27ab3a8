//! Chooses among the variants of a model, such as `model.onnx` and `model_q4.onnx`.

use crate::{Error, Result};

/// The only one of `models`, or the one whose name all others lengthen, or one called `model`.
pub(crate) fn plain<'a>(place: &str, models: &[&'a str]) -> Result<&'a str> {
    let stem = |name: &'a str| {
        let file = name.rsplit('/').next().unwrap_or(name);
        file.rsplit_once('.').map_or(file, |(stem, _)| stem)
    };
    let is_plain = |name: &&'a str| {
        stem(name) == "model" || models.iter().all(|other| stem(other).starts_with(stem(name)))
    };
    // A repository keeps its main model at its top or in `onnx`, and parts of a pipeline elsewhere.
    let distance = |name: &str| name.strip_prefix("onnx/").unwrap_or(name).matches('/').count();
    let rank = |name: &&str| (distance(name), !name.ends_with(".onnx"));
    let nearest = models.iter().map(rank).min();
    let mut found = Vec::from_iter(
        models.iter().copied().filter(|it| Some(rank(it)) == nearest).filter(is_plain),
    );
    if found.iter().all(|name| distance(name) == 0) {
        found.sort_by_key(|name| name.len());
        found.truncate(1);
    }
    match found[..] {
        [only] => Ok(only),
        _ => Err(Error::Unavailable {
            name: place.into(),
            problem: format!(
                "it has several models; add one to its name: /{}",
                list(models, ", /")
            ),
        }),
    }
}

/// Says which of several `models` was taken.
pub(crate) fn notice(place: &str, taken: &str, models: &[&str]) -> Option<String> {
    let others = Vec::from_iter(models.iter().copied().filter(|&name| name != taken));
    (!others.is_empty())
        .then(|| format!("{place}: took {taken}; it also has {}", list(&others, ", ")))
}

fn list(names: &[&str], separator: &str) -> String {
    const MOST: usize = 20;
    let shown = tenrun_tensor::printable(&names[..names.len().min(MOST)].join(separator));
    match names.len().saturating_sub(MOST) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plain_variant_is_taken_and_unrelated_models_are_listed() {
        for (models, expected) in [
            ("onnx/model_q4.onnx onnx/model.onnx", Some("onnx/model.onnx")),
            ("onnx/model.onnx model.onnx model.tflite", Some("model.onnx")),
            ("net_int8.tflite net.tflite", Some("net.tflite")),
            ("cpu/int4/model.onnx", Some("cpu/int4/model.onnx")),
            ("unet/model.onnx vae/model.onnx", None),
            ("onnx/encoder_model.onnx onnx/decoder_model.onnx", None),
            ("model_q4.onnx model_fp16.onnx", None),
        ] {
            let models = Vec::from_iter(models.split(' '));
            assert_eq!(plain("it", &models).ok(), expected, "{models:?}");
        }
    }
}
