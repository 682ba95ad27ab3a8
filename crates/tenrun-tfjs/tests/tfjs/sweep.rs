//! Runs the models of `fixtures/tfjs`, or of the folder that `TENRUN_TFJS_SWEEP` names.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::PathBuf;
use std::sync::LazyLock;

use base64::Engine;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tenrun_io::{KeyOrder, MemorySource, ModelFile};
use tenrun_runner::{Model, Options};
use tenrun_tensor::{DType, Tensor};
use tenrun_tfjs::Importer;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Case {
    name: String,
    model: Json,
    /// The model as the file has it, with its outputs in order.
    #[serde(skip)]
    text: String,
    weights: String,
    /// Calls of one interpreter, in order.
    runs: Vec<Run>,
    tolerance: Option<f32>,
}

#[derive(Deserialize)]
struct Run {
    inputs: Vec<Recorded>,
    outputs: Vec<Recorded>,
}

#[derive(Deserialize)]
struct Recorded {
    dtype: String,
    shape: Vec<usize>,
    values: Vec<Json>,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let kept = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/tfjs");
    let folder = PathBuf::from(std::env::var_os("TENRUN_TFJS_SWEEP").unwrap_or(kept.into()));
    let read = |name| {
        let file = flate2::read::GzDecoder::new(std::fs::File::open(folder.join(name)).unwrap());
        let parse = |text| Case {
            text: KeyOrder(text).at("model").0.into(),
            ..serde_json::from_str(text).unwrap()
        };
        let text = std::io::read_to_string(file).unwrap();
        Vec::from_iter(tenrun_tensor::json::elements(&text).unwrap().into_iter().map(parse))
    };
    ["tfjs.json.gz", "tensorflow.json.gz"].into_iter().flat_map(read).collect()
});

impl Recorded {
    fn tensor(&self) -> Outcome<Tensor> {
        let number =
            |it: &Json| it.as_f64().unwrap_or_else(|| it.as_str().unwrap().parse().unwrap());
        let numbers = || self.values.iter().map(number).collect::<Tensor>();
        let flat = match self.dtype.as_str() {
            "string" => Tensor::from_strings(self.values.iter().map(|it| it.as_str().unwrap())),
            "bool" => numbers().cast(DType::Bool)?,
            "int32" => numbers().cast(DType::I32)?,
            _ => numbers().cast(DType::F32)?,
        };
        Ok(flat.into_shape(self.shape.clone())?)
    }
}

impl Case {
    fn file(&self, model: &Json) -> Outcome<ModelFile> {
        let weights = base64::engine::general_purpose::STANDARD.decode(&self.weights)?;
        let source = MemorySource::new()
            .with("model.json", KeyOrder(&self.text).write(model).into_bytes())
            .with("weights", weights);
        Ok(ModelFile::from_source(source, "model.json")?)
    }

    fn check(&self, importer: &Importer, json: &Json, optimize: bool) -> Outcome {
        let mut options = Options::default();
        options.optimize = optimize;
        let model = Model::new(importer.import(&self.file(json)?)?, &options)?;
        let signature = model.default_signature()?;
        let mut runner = model.runner(&signature.key)?;
        for run in &self.runs {
            for (port, input) in signature.inputs.iter().zip(&run.inputs) {
                runner.set_input(&port.name, input.tensor()?)?;
            }
            runner.invoke()?;
            let outputs: Vec<_> = runner.outputs().map(|output| output.tensor).collect();
            assert_eq!(outputs.len(), run.outputs.len(), "{}", self.name);
            for (position, (actual, expected)) in outputs.iter().zip(&run.outputs).enumerate() {
                let expected = expected.tensor()?;
                if !agree(actual, &expected, self.tolerance.unwrap_or(2e-5)) {
                    return Err(format!("output {position} is {actual:?}, not {expected:?}").into());
                }
            }
        }
        Ok(())
    }
}

fn agree(actual: &Tensor, expected: &Tensor, tolerance: f32) -> bool {
    let (Ok(found), Ok(wanted)) = (actual.as_slice::<f32>(), expected.as_slice::<f32>()) else {
        return actual == expected;
    };
    let is_close = |(a, b): (&f32, &f32)| a == b || (a - b).abs() <= tolerance * b.abs().max(1.0);
    actual.shape() == expected.shape() && found.iter().zip(wanted).all(is_close)
}

fn check_all(check: impl Fn(&Case, &Importer) -> Outcome) {
    let importer = Importer::default();
    let failure = |case: &Case| Some(format!("{}: {}", case.name, check(case, &importer).err()?));
    let failures: Vec<_> = CASES.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}

/// Leaves only the rank of each declared input.
fn free_sizes(json: &mut Json) {
    let is_placeholder = json["op"] == "Placeholder";
    match json {
        _ if is_placeholder => {
            let dims = json["attr"]["shape"]["shape"].get_mut("dim").and_then(Json::as_array_mut);
            dims.into_iter().flatten().for_each(|dim| *dim = json!({ "size": "-1" }));
        }
        Json::Array(entries) => entries.iter_mut().for_each(free_sizes),
        Json::Object(entries) => {
            for (key, value) in entries {
                match value
                    .as_array_mut()
                    .filter(|_| key.starts_with("batch") && key.ends_with("hape"))
                {
                    Some(sizes) => {
                        sizes.iter_mut().filter(|it| **it != 1).for_each(|it| *it = Json::Null)
                    }
                    None => free_sizes(value),
                }
            }
        }
        _ => {}
    }
}

#[test]
fn plain_graphs_give_the_recorded_outputs() {
    check_all(|case, importer| case.check(importer, &case.model, false));
}

#[test]
fn optimized_graphs_give_the_recorded_outputs() {
    check_all(|case, importer| case.check(importer, &case.model, true));
}

#[test]
fn sizes_may_be_unknown_until_the_run() {
    check_all(|case, importer| {
        let mut json = case.model.clone();
        free_sizes(&mut json);
        case.check(importer, &json, true)
    });
}

#[test]
fn every_operator_and_layer_has_a_case() {
    let importer = Importer::default();
    let mut used = BTreeSet::new();
    for case in CASES.iter() {
        let summary = importer.describe(&case.file(&case.model).unwrap()).unwrap();
        let domain = if summary.format.contains("layers") { Importer::LAYERS } else { "" };
        used.extend(summary.operators.into_keys().map(|name| (domain.to_owned(), name)));
    }
    let listed = importer.operators().into_iter().map(|(domain, name, _)| (domain, name));
    let missing: Vec<_> = listed.filter(|operator| !used.contains(operator)).collect();
    assert_eq!(missing, []);
}
