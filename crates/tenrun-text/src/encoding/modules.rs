//! The steps that a sentence-transformers folder lists after its model.

use serde::Deserialize;
use tenrun_graph::{Result, ensure, invalid, unsupported};
use tenrun_tensor::{Budget, Reservation, pace, safetensors};

use super::pooling::Pooling;
use crate::config::Config;
use crate::folder::Folder;

const MOST_MODULES: usize = 16;

/// What turns a model's output into an embedding.
#[derive(Default)]
pub struct Modules {
    /// `None` if the model gives one vector for a text.
    pooling: Option<Pooling>,
    steps: Vec<Step>,
}

enum Step {
    Normalize,
    Dense(Dense),
}

struct Dense {
    /// A row for each output.
    weights: Vec<f32>,
    bias: Vec<f32>,
    activation: Activation,
    _memory: Reservation,
}

#[derive(Clone, Copy)]
pub enum Activation {
    Identity,
    Tanh,
    Relu,
    Sigmoid,
}

/// An entry of `modules.json`.
#[derive(Deserialize)]
pub struct Listed {
    path: String,
    r#type: String,
}

impl Listed {
    pub fn all(folder: &Folder) -> Result<Vec<Self>> {
        let text = folder.text("modules.json")?.unwrap_or_else(|| "[]".into());
        let all: Vec<_> = serde_json::from_str(&text)
            .map_err(|cause| invalid!("cannot read modules.json: {cause}"))?;
        ensure!(all.len() <= MOST_MODULES, "modules.json lists over {MOST_MODULES} modules");
        Ok(all)
    }

    /// The class's name, if it is one of sentence-transformers' own.
    pub fn kind(&self) -> &str {
        let own = self.r#type.strip_prefix("sentence_transformers.");
        own.and_then(|it| it.rsplit('.').next()).unwrap_or(&self.r#type)
    }

    fn settings(&self, folder: &Folder) -> Result<Config> {
        let name = format!("./{}/config.json", self.path);
        let config = folder.settings(&name)?;
        ensure!(
            !config.is_empty(),
            "modules.json lists {:?}, but the folder lacks its config.json",
            self.path
        );
        Ok(config)
    }
}

impl Modules {
    /// For a model that gives a vector for each token.
    pub fn read(folder: &mut Folder, listed: &[Listed]) -> Result<Self> {
        let mut modules = Self::default();
        for module in listed {
            match (module.kind(), &modules.pooling) {
                ("Transformer", None) => {}
                ("Pooling", None) => {
                    modules.pooling = Some(Pooling::read(&module.settings(folder)?)?)
                }
                ("Normalize", Some(_)) => modules.steps.push(Step::Normalize),
                ("Dense", Some(_)) => modules.steps.push(Step::Dense(Dense::read(folder, module)?)),
                (kind, _) => {
                    return Err(unsupported!(
                        "modules.json lists {kind:?}, which tenrun does not have at that place"
                    ));
                }
            }
        }
        if modules.pooling.is_some() {
            return Ok(modules);
        }
        let config = folder.settings("1_Pooling/config.json")?;
        folder.notify(match config.is_empty() {
            true => "it names no pooling, so a vector is the mean of the tokens', normalized",
            false => {
                "it has no modules.json, so a vector is pooled as 1_Pooling says, and normalized"
            }
        });
        Ok(Self { pooling: Some(Pooling::read(&config)?), steps: vec![Step::Normalize] })
    }

    /// `output` has rows of `width` numbers, of which the first `prompt` are the prompt's.
    pub fn apply(&self, output: &[f32], width: usize, prompt: usize) -> Result<Vec<f32>> {
        let pool = |pooling: &Pooling| pooling.apply(output, width, prompt);
        let mut vector = self.pooling.as_ref().map_or_else(|| Ok(output.to_vec()), pool)?;
        for step in &self.steps {
            match step {
                Step::Dense(dense) => vector = dense.apply(&vector)?,
                Step::Normalize => {
                    let length = dot(&vector, &vector).sqrt().max(1e-12);
                    vector.iter_mut().for_each(|value| *value /= length);
                }
            }
        }
        Ok(vector)
    }
}

impl Dense {
    fn read(folder: &Folder, module: &Listed) -> Result<Self> {
        let (config, name) =
            (module.settings(folder)?, format!("./{}/model.safetensors", module.path));
        let file = folder.file(&name)?.ok_or_else(|| {
            unsupported!("the module {:?} needs its weights as model.safetensors", module.path)
        })?;
        let _memory = Budget::reserve(file.len().saturating_mul(2))?;
        let tensors = safetensors::read(&file.to_vec()?)?;
        let find = |name: &str| tensors.iter().find(|(own, _)| own == name).map(|(_, it)| it);
        let weights = find("linear.weight").filter(|it| it.rank() == 2 && !it.is_empty());
        let weights =
            weights.ok_or_else(|| invalid!("{name} has no matrix called linear.weight"))?;
        let outputs = weights.shape()[0];
        let bias =
            find("linear.bias").map_or_else(|| Ok(vec![0.0; outputs]), |it| it.cast_to_vec())?;
        ensure!(bias.len() == outputs, "{name} has {} biases for {outputs} outputs", bias.len());
        let activation = config.get::<String>("activation_function")?;
        let activation = activation.map_or(Ok(Activation::Tanh), |it| Activation::named(&it))?;
        Ok(Self { weights: weights.cast_to_vec()?, bias, activation, _memory })
    }

    fn apply(&self, vector: &[f32]) -> Result<Vec<f32>> {
        let inputs = self.weights.len() / self.bias.len();
        ensure!(
            vector.len() == inputs,
            "a Dense module takes {inputs} numbers, but gets {}",
            vector.len()
        );
        pace(self.weights.len())?;
        let rows = self.weights.chunks(inputs).zip(&self.bias);
        Ok(rows.map(|(row, bias)| self.activation.apply(dot(row, vector) + bias)).collect())
    }
}

impl Activation {
    /// Takes the path of a class of PyTorch's.
    pub fn named(path: &str) -> Result<Self> {
        match path.strip_prefix("torch.").and_then(|it| it.rsplit('.').next()) {
            Some("Identity") => Ok(Self::Identity),
            Some("Tanh") => Ok(Self::Tanh),
            Some("ReLU") => Ok(Self::Relu),
            Some("Sigmoid") => Ok(Self::Sigmoid),
            _ => Err(unsupported!("tenrun does not have the activation {path:?}")),
        }
    }

    pub fn apply(self, value: f32) -> f32 {
        match self {
            Self::Tanh => value.tanh(),
            Self::Sigmoid => 1.0 / (1.0 + (-value).exp()),
            Self::Relu if value < 0.0 => 0.0,
            Self::Relu | Self::Identity => value,
        }
    }
}

/// Separate sums let the compiler use vector instructions.
fn dot(left: &[f32], right: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (left, right) in left.chunks(sums.len()).zip(right.chunks(sums.len())) {
        sums.iter_mut().zip(left).zip(right).for_each(|((sum, left), right)| *sum += left * right);
    }
    sums.iter().sum()
}
