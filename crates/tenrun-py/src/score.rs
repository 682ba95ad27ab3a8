use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use pyo3::prelude::*;
use tenrun::score::{Event, Job};

use crate::calls::{OrRaise, detached};
use crate::model::loader;
use crate::pictures::{Sides, to_fit};
use crate::records::{Paths, choose, read_options, to_shard};

#[pyclass(frozen, get_all, module = "tenrun")]
pub struct Summary {
    rows: u64,
    skipped: u64,
    resumed: u64,
}

#[pymethods]
impl Summary {
    #[new]
    fn new(rows: u64, skipped: u64, resumed: u64) -> Self {
        Self { rows, skipped, resumed }
    }

    fn __getnewargs__(&self) -> (u64, u64, u64) {
        (self.rows, self.skipped, self.resumed)
    }

    fn __repr__(&self) -> String {
        format!("Summary(rows={}, skipped={}, resumed={})", self.rows, self.skipped, self.resumed)
    }
}

#[derive(FromPyObject)]
pub enum Features {
    One(String),
    Joined(Vec<String>),
}

impl Features {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Joined(names) => names,
        }
    }
}

#[pyfunction]
#[pyo3(signature = (
    model, data, output, *, signature=None, map=BTreeMap::new(), keep=None, fetch=None, batch=None,
    shard=None, threads=None, on_error="stop", resume=false, dequantize=false, input_format=None,
    output_format=None, header=None, decimal_comma=false, multipart=None, fit=None,
    resize=None, size=None, interpolation=None, pixels=None,
    mean=Vec::new(), std=Vec::new(), entry=None, memory_limit=None, timeout=None,
))]
#[allow(clippy::too_many_arguments, reason = "they are keywords")]
pub fn score(
    py: Python<'_>,
    model: PathBuf,
    data: Paths,
    output: PathBuf,
    signature: Option<String>,
    map: BTreeMap<String, Features>,
    keep: Option<Features>,
    fetch: Option<Vec<String>>,
    batch: Option<NonZeroUsize>,
    shard: Option<(u64, u64)>,
    threads: Option<NonZeroUsize>,
    on_error: &str,
    resume: bool,
    dequantize: bool,
    input_format: Option<&str>,
    output_format: Option<&str>,
    header: Option<bool>,
    decimal_comma: bool,
    multipart: Option<&str>,
    fit: Option<&str>,
    resize: Option<Sides>,
    size: Option<Sides>,
    interpolation: Option<&str>,
    pixels: Option<&str>,
    mean: Vec<f32>,
    std: Vec<f32>,
    entry: Option<String>,
    memory_limit: Option<usize>,
    timeout: Option<f64>,
) -> PyResult<Summary> {
    let mut job = Job::new(model, data.into_vec());
    (job.loader, job.threads, job.resume) = (loader(memory_limit, entry, fetch), threads, resume);
    job.skip_bad_records = choose(on_error, &[("stop", false), ("skip", true)])?;
    keep.into_iter().flat_map(Features::into_vec).for_each(|feature| job.keep(&feature));

    let options = &mut job.options;
    options.map = map.into_iter().map(|(input, features)| (input, features.into_vec())).collect();
    (options.signature, options.batch, options.dequantize) = (signature, batch, dequantize);
    (options.header, options.decimal_comma) = (header, decimal_comma);
    (options.shard, options.reading) =
        (shard.map(to_shard).transpose()?, read_options(None, multipart)?);
    options.input_format = input_format.map(str::parse).transpose().or_raise()?;
    options.output_format = output_format.map(str::parse).transpose().or_raise()?;
    let images = &mut options.images;
    (images.fit, images.size) = (to_fit(fit, resize)?, size.map(Sides::height_and_width));
    images.interpolation = interpolation.map(str::parse).transpose().or_raise()?;
    (images.pixels, images.mean, images.std) =
        (pixels.map(str::parse).transpose().or_raise()?, mean, std);

    let summary = detached(py, timeout, |abort| {
        let log_skipped = |event| {
            if let Event::Skipped(fault) = event {
                abort.on_error(|py| {
                    let logger = py.import("logging")?.call_method1("getLogger", ("tenrun",))?;
                    logger.call_method1("warning", ("skipped: %s", fault.to_string())).map(drop)
                });
            }
        };
        job.save(output, log_skipped).or_raise()
    })?;
    Ok(Summary::new(summary.rows, summary.skipped, summary.resumed))
}
