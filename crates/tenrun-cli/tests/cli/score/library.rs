//! What only the library offers.

use tenrun::custom::{Context, Fact, Facts, Lowering, Operator, rule};
use tenrun::score::{InputFormat, Job};
use tenrun::{ErrorKind, Format, Loader, Model, Tensor};

use super::*;

#[test]
fn a_loaded_model_scores_a_reader_and_resumes_by_its_version() {
    let folder = Folder::new();
    let model = Model::open(folder.path("linear.onnx")).unwrap();
    let save = |version: Option<&str>, last_row: &str| {
        let text = [dataset("csv", 0..3000), last_row.into()].concat();
        let mut job = Job::from_reader(model.clone(), std::io::Cursor::new(text));
        (job.options.input_format, job.resume) = (Some(InputFormat::Csv), true);
        job.model_version = version.map(String::from);
        job.save(folder.path("out.jsonl"), drop).map_err(|error| error.to_string())
    };
    let error = save(Some("1"), "\"1,5\",2,3").unwrap_err();
    assert!(error.contains("`decimal_comma`") && error.contains("`resume`"), "{error}");
    assert!(!error.contains("--"), "{error}");
    assert!(save(None, "").unwrap_err().contains("`model_version`"));
    assert!(save(Some("2"), "").unwrap_err().contains("the model has changed"));
    assert_eq!(save(Some("1"), "").unwrap().resumed, 2048);
    assert!(folder.read("out.jsonl") == expected(3000).as_bytes());
}

#[derive(Debug)]
struct Panicking;

impl Operator for Panicking {
    fn infer(&self, inputs: &Facts) -> tenrun::custom::Result<Vec<Fact>> {
        Ok(vec![inputs.exactly::<2>()?[0].clone()])
    }

    fn evaluate(
        &self,
        _: &[&Tensor],
        _: &mut [Tensor],
        _: &mut Context,
    ) -> tenrun::custom::Result<()> {
        std::panic::resume_unwind(Box::new("a bug"))
    }
}

#[test]
fn a_panic_in_an_operator_ends_a_job_that_skips_bad_records() {
    let folder = Folder::new();
    let faulty = rule("MatMul", .., Lowering::operator(|_| Ok(Panicking)));
    let model = Loader::new().operator(Format::Onnx, faulty).open(folder.path("linear.onnx"));
    let mut job = Job::from_reader(model.unwrap(), std::io::Cursor::new(dataset("csv", 0..3)));
    (job.options.input_format, job.skip_bad_records) = (Some(InputFormat::Csv), true);
    let error = job.write(Vec::new(), drop).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Internal, "{error}");
    assert!(error.to_string().contains("a bug"), "{error}");
}
