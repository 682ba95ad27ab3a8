//! The job behind `tenrun.score`, which `scoring.py` adds tables and data frames to.

mod arguments;
mod summary;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

pub use arguments::Names;
use arguments::{GivenData, GivenModel, Kept, Labels, Pieces};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
pub use summary::Summary;
use tenrun::score::{Event, Job, Options};
use tenrun::tensor::image::Layout;

use crate::calls::{Abort, OrRaise, detached, invalid, raise};
use crate::model::Loading;
use crate::pictures::{Sides, to_fit};
use crate::records::{choose, read_options, to_shard};

#[pyfunction]
#[pyo3(signature = (
    model, data, output, *, signature=None, map=BTreeMap::new(), column=None, pair=None, keep=None, fetch=None,
    dequantize=false, top=None, labels=None, batch=None, shard=None, device="cpu", precision="exact", cache=None, threads=None,
    on_error="stop",
    resume=false, restart=false, model_version=None, pipe=None, pipe_root=None, input_format=None,
    output_format=None, header=None, separator=None, encoding=None, decimal_comma=false,
    framing=None, multipart=None, max_record_size=None, fit=None,
    resize=None, size=None, interpolation=None, pixels=None,
    mean=Vec::new(), std=Vec::new(), layout=None, bgr=false, padding=0, optimize=true, entry=None,
    memory_limit=None, timeout=None,
))]
#[allow(clippy::too_many_arguments, reason = "they are keywords")]
pub fn score<'py>(
    py: Python<'py>,
    model: GivenModel,
    data: Option<GivenData>,
    output: Option<PathBuf>,
    signature: Option<String>,
    map: BTreeMap<String, Names>,
    column: Option<String>,
    pair: Option<String>,
    keep: Option<Kept<'py>>,
    fetch: Option<Names>,
    dequantize: bool,
    top: Option<NonZeroUsize>,
    labels: Option<Labels>,
    batch: Option<NonZeroUsize>,
    shard: Option<(u64, u64)>,
    device: &str,
    precision: &str,
    cache: Option<PathBuf>,
    threads: Option<NonZeroUsize>,
    on_error: &str,
    resume: bool,
    restart: bool,
    model_version: Option<String>,
    pipe: Option<String>,
    pipe_root: Option<PathBuf>,
    input_format: Option<&str>,
    output_format: Option<&str>,
    header: Option<bool>,
    separator: Option<char>,
    encoding: Option<String>,
    decimal_comma: bool,
    framing: Option<&str>,
    multipart: Option<&str>,
    max_record_size: Option<usize>,
    fit: Option<&str>,
    resize: Option<Sides>,
    size: Option<Sides>,
    interpolation: Option<&str>,
    pixels: Option<&str>,
    mean: Vec<f32>,
    std: Vec<f32>,
    layout: Option<&str>,
    bgr: bool,
    padding: u8,
    optimize: bool,
    entry: Option<String>,
    memory_limit: Option<usize>,
    timeout: Option<f64>,
) -> PyResult<(Summary, Bound<'py, PyBytes>)> {
    let loading = Loading {
        device,
        precision,
        cache,
        threads: None,
        memory_limit,
        entry,
        fetch: fetch.map(Names::into_vec),
    };
    let skip_bad_records = choose(on_error, &[("stop", false), ("skip", true)])?;

    let mut options = Options::default();
    options.map = map.into_iter().map(|(input, features)| (input, features.into_vec())).collect();
    let column = column.or_else(|| pair.as_ref().map(|_| "text".into()));
    options.columns = column.into_iter().chain(pair).collect();
    options.keep = keep.map(Kept::into_pairs).transpose()?.unwrap_or_default();
    options.labels = labels.map(|it| it.read(output.as_ref())).transpose()?.unwrap_or_default();
    (options.signature, options.batch, options.top) = (signature, batch, top);
    (options.header, options.separator, options.encoding) = (header, separator, encoding);
    (options.decimal_comma, options.dequantize) = (decimal_comma, dequantize);
    options.shard = shard.map(to_shard).transpose()?;
    let reading = read_options(framing, multipart)?;
    options.reading =
        max_record_size.into_iter().fold(reading, |it, size| it.max_record_size(size));
    options.input_format = input_format.map(str::parse).transpose().or_raise()?;
    options.output_format = output_format.map(str::parse).transpose().or_raise()?;
    let images = &mut options.images;
    let layouts = [("nchw", Layout::ChannelsFirst), ("nhwc", Layout::ChannelsLast)];
    images.layout = layout.map(|it| choose(it, &layouts)).transpose()?;
    (images.fit, images.size) = (to_fit(fit, resize)?, size.map(Sides::height_and_width));
    images.interpolation = interpolation.map(str::parse).transpose().or_raise()?;
    images.pixels = pixels.map(str::parse).transpose().or_raise()?;
    (images.mean, images.std, images.bgr, images.padding) = (mean, std, bgr, padding);

    let (summary, stream) = detached(py, timeout, |abort| {
        let told = model.notices();
        let mut job = job_for(model, data, pipe.map(|name| (name, pipe_root)), abort)?;
        job.loader = loading.loader(abort)?.optimize(optimize);
        (job.options, job.model_version) = (options, model_version);
        (job.threads, job.skip_bad_records) = (threads, skip_bad_records);
        (job.resume, job.restart) = (resume, restart);
        run(job, output, &told, abort)
    })?;
    Ok((summary, PyBytes::new(py, &stream)))
}

fn job_for(
    model: GivenModel,
    data: Option<GivenData>,
    pipe: Option<(String, Option<PathBuf>)>,
    abort: &Abort,
) -> PyResult<Job> {
    match (data, pipe) {
        (Some(GivenData::Files(paths)), None) => Ok(Job::new(model, paths.into_vec())),
        (Some(GivenData::Pieces(iterator)), None) => {
            let pieces = Pieces { iterator, abort: abort.clone(), current: Default::default() };
            Ok(Job::from_reader(model, pieces))
        }
        #[cfg(unix)]
        (None, Some((name, root))) => {
            let channel =
                tenrun::records::PipeChannel::of_job(root.unwrap_or("/opt/ml".into()), &name);
            Ok(Job::from_pipe(model, channel.map_err(crate::records::to_exception)?))
        }
        _ => Err(invalid("give either `data` or, on Unix, `pipe`")),
    }
}

/// The user has been `told` some notices already.
fn run(
    job: Job,
    output: Option<PathBuf>,
    told: &[String],
    abort: &Abort,
) -> PyResult<(Summary, Vec<u8>)> {
    let warn = |message: String| abort.warn(&name_keywords(message));
    let observe = |event| match event {
        Event::Skipped(fault) => warn(format!("skipped: {fault}")),
        Event::Notice(notice) if !told.contains(&notice) => warn(notice),
        _ => {}
    };
    let mut stream = Vec::new();
    let outcome = match output {
        Some(path) => job.save(path, observe),
        None => job.write(&mut stream, observe),
    };
    let summary = outcome.map_err(|error| raise(error.kind(), name_keywords(error)))?;
    summary.remarks().into_iter().for_each(warn);
    Ok((summary.into(), stream))
}

/// The other options have the same names in Rust and in Python.
fn name_keywords(message: impl ToString) -> String {
    let keywords = [
        ("`columns`", "`column`"),
        ("`skip_bad_records`", r#"on_error="skip""#),
        ("`no_optimize`", "optimize=False"),
        ("`resume`", "resume=True"),
        ("`restart`", "restart=True"),
        ("`decimal_comma`", "decimal_comma=True"),
        ("`header`", "header=True or header=False"),
    ];
    keywords
        .iter()
        .fold(message.to_string(), |text, (option, keyword)| text.replace(option, keyword))
}
