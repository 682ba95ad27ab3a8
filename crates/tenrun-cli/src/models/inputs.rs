//! Turns `--input` and `--inputs` into the tensors that a signature takes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tenrun::tensor::image::{self, Image};
use tenrun::tensor::{json, npy};
use tenrun::{DType, Model, Port, Signature, Tensor};

use super::files;
use super::images::ImageOptions;

#[derive(clap::Args)]
pub struct InputOptions {
    /// One input: a file (.npy, .json, .pb or an image) or JSON such as "[2,4]". NAME= may be left
    /// out if the model needs only one
    #[arg(long = "input", short, value_name = "NAME=VALUE", allow_negative_numbers = true)]
    singles: Vec<String>,
    /// Several inputs by name, from an .npz, .safetensors or .json file
    #[arg(long = "inputs", value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    images: ImageOptions,
}

impl InputOptions {
    pub fn read(&self, model: &Model, signature: &Signature) -> Result<Vec<(String, Tensor)>> {
        let mut inputs = Vec::new();
        if let Some(path) = &self.bundle {
            let dtype_of = |name: &str| json_dtype(signature.input(name)?);
            for (name, tensor) in files::read_named(path, dtype_of)? {
                let port = port(signature, &name)?;
                inputs.push((name, adapt(tensor, port).with_context(|| format!("input {port}"))?));
            }
        }
        for (position, argument) in self.singles.iter().enumerate() {
            let (port, value) = split(signature, argument)?;
            let repeats = |earlier: &String| {
                split(signature, earlier).is_ok_and(|(it, _)| it.name == port.name)
            };
            ensure!(
                !self.singles[..position].iter().any(repeats),
                "input {:?} is given twice",
                port.name
            );
            let tensor = self.read_one(model, port, value).and_then(|tensor| adapt(tensor, port));
            inputs.push((port.name.clone(), tensor.with_context(|| format!("input {port}"))?));
        }
        Ok(inputs)
    }

    fn read_one(&self, model: &Model, port: &Port, value: &str) -> Result<Tensor> {
        let path = Path::new(value);
        match files::extension(path).as_str() {
            "npy" => files::parse(path, |bytes| Ok(npy::read(bytes)?)),
            "json" => files::parse(path, |bytes| Ok(json::read(bytes, json_dtype(port))?)),
            extension if image::EXTENSIONS.contains(&extension) => {
                let image = files::parse(path, |bytes| Ok(Image::decode(bytes)?))?;
                Ok(model.fit_image(port, &image, &self.images.preprocessing())?)
            }
            #[cfg(feature = "onnx")]
            "pb" => files::parse(path, |bytes| Ok(tenrun::onnx::decode_value(bytes, port)?)),
            "npz" | "safetensors" => bail!("{value} holds named tensors; give it with --inputs"),
            _ => json::read(value.as_bytes(), json_dtype(port)).with_context(|| {
                format!(
                    "cannot read {value:?} as JSON, and it is no .npy, .json, .pb or image file"
                )
            }),
        }
    }
}

fn port<'a>(signature: &'a Signature, name: &str) -> tenrun::Result<&'a Port> {
    let unknown =
        || tenrun::Error::UnknownInput { name: name.into(), expected: signature.describe_inputs() };
    signature.input(name).ok_or_else(unknown)
}

fn split<'a>(signature: &'a Signature, argument: &'a str) -> Result<(&'a Port, &'a str)> {
    if let Some((name, value)) = argument.split_once('=') {
        return Ok((port(signature, name)?, value));
    }
    match Vec::from_iter(signature.inputs.iter().filter(|port| port.default.is_none()))[..] {
        [only] => Ok((only, argument)),
        _ => bail!("write --input NAME={argument}; {}", signature.describe_inputs()),
    }
}

/// A quantized input takes both its own integers and real numbers, so the text decides.
fn json_dtype(port: &Port) -> Option<DType> {
    port.quantization.is_none().then_some(port.dtype)
}

fn adapt(tensor: Tensor, port: &Port) -> Result<Tensor> {
    Ok(match &port.quantization {
        Some(quantization) if tensor.dtype().is_float() => {
            tensor.quantize(port.dtype, quantization)?
        }
        _ => tensor.convert_to(port.dtype)?,
    })
}
