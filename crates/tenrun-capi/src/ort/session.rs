//! `OrtSession`: how it is made, and what it tells about its model.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use tenrun::io::{Folder, MemorySource, ModelFile, Source};
use tenrun::tensor::Optional;
use tenrun::{
    Content, ErrorKind, Extent, Format, Interrupt, Model, Port, RunOptions, Signature, Tensor,
};

use super::calls::{New, Out};
use super::environment::Environment;
use super::memory::AllocatorHandle;
use super::options::SessionOptions;
use super::profile::Profile;
use super::types::TypeInfo;
use crate::array::{Array, PathText};
use crate::failure::{Code, Failure, Result, invalid, unsupported};
use crate::loading::copy_of;

/// Bindings, and runs in the background, keep it alive.
pub type Session = Arc<Loaded>;

pub struct Loaded {
    pub model: Model,
    pub signature: Signature,
    /// For a run that asks for all outputs in their order.
    pub whole_run: RunOptions,
    /// What an input is where a run leaves it out, beyond the model's own defaults.
    pub defaults: Vec<(String, Tensor)>,
    /// The input, axis and size of each free axis that the options fix.
    pub fixed_sizes: Vec<(String, usize, i64)>,
    pub profile: Option<Profile>,
    /// By the three kinds below.
    ports: [Vec<(String, TypeInfo)>; 3],
}

pub const INPUT: usize = 0;
pub const OUTPUT: usize = 1;
pub const INITIALIZER: usize = 2;

pub fn CreateSession(
    environment: &Environment,
    path: PathText,
    options: Option<&SessionOptions>,
    out: New<Session>,
) -> Result {
    let path = path.path()?;
    out.set(open(environment, options, || ModelFile::open(path))?.into())
}

pub fn CreateSessionFromArray(
    environment: &Environment,
    bytes: Array<u8>,
    len: usize,
    options: Option<&SessionOptions>,
    out: New<Session>,
) -> Result {
    // SAFETY: the header has `len` bytes.
    let bytes = unsafe { copy_of(bytes, len) }?;
    out.set(open(environment, options, || ModelFile::from_bytes(bytes))?.into())
}

/// The container of shared weights could only save memory, and stays empty.
#[derive(Default)]
pub struct Prepacked(#[expect(dead_code, reason = "it gives each an address of its own")] u8);

pub fn CreateSessionWithPrepackedWeightsContainer(
    environment: &Environment,
    path: PathText,
    options: Option<&SessionOptions>,
    _: &Prepacked,
    out: New<Session>,
) -> Result {
    CreateSession(environment, path, options, out)
}

pub fn CreateSessionFromArrayWithPrepackedWeightsContainer(
    environment: &Environment,
    bytes: Array<u8>,
    len: usize,
    options: Option<&SessionOptions>,
    _: &Prepacked,
    out: New<Session>,
) -> Result {
    CreateSessionFromArray(environment, bytes, len, options, out)
}

fn open(
    environment: &Environment,
    options: Option<&SessionOptions>,
    find: impl FnOnce() -> tenrun::io::Result<ModelFile>,
) -> Result<Session> {
    let usual = SessionOptions::default();
    let options = options.unwrap_or(&usual);
    let (loader, profile) =
        (options.loader(environment)?, options.profile_prefix.as_deref().map(Profile::new));
    let file =
        find().map_err(|error| load_failure(tenrun::custom::Error::from(error).into(), None))?;
    let file = with_external_data(file, options)?;
    let model = Interrupt::on(options.cancel.clone())
        .scope(|| Ok(Interrupt::check()?).and_then(|()| loader.load(&file)));
    let model = model.map_err(|error| load_failure(error, Some(&file)))?;
    if options.is_on(c"session.disable_cpu_ep_fallback")
        && (model.adapter().is_none() || !model.cpu_steps().is_empty())
    {
        return Err(Code::FAIL
            .because("some nodes run on the CPU, which session.disable_cpu_ep_fallback forbids"));
    }
    options.saved_model.as_deref().map_or(Ok(()), |path| save(&file, path))?;
    profile.iter().for_each(|it| it.add("session_initialization", it.start));
    Loaded::new(model, options, profile).map(Arc::new)
}

/// Files that the options hold come before those in their folder, or beside the model.
fn with_external_data(file: ModelFile, options: &SessionOptions) -> Result<ModelFile> {
    let folder = options.entry(c"session.model_external_initializers_file_folder_path");
    let folder = folder.map(Folder::new).transpose()?;
    if folder.is_none() && options.files.is_empty() {
        return Ok(file);
    }
    let (name, blob, given) = (
        file.name().to_owned(),
        file.blob().clone(),
        MemorySource::from_iter(options.files.clone()),
    );
    let open = move |name: &str| {
        given
            .open(name)
            .or_else(|_| folder.as_ref().map_or_else(|| file.sibling(name), |it| it.open(name)))
    };
    Ok(ModelFile::new(&name, blob, open, None)?)
}

fn load_failure(error: tenrun::Error, file: Option<&ModelFile>) -> Failure {
    let is_readable = |file: &ModelFile| {
        file.format() != Format::Onnx || tenrun::onnx::Importer::default().describe(file).is_ok()
    };
    match error.kind() {
        ErrorKind::Invalid if file.is_some_and(is_readable) => Code::INVALID_GRAPH,
        ErrorKind::Invalid => Code::INVALID_PROTOBUF,
        ErrorKind::Cancelled => Code::LOAD_CANCELLED,
        other => Code::of(other),
    }
    .because(error)
}

/// tenrun's optimized graph is not ONNX, and the original serves as well.
fn save(file: &ModelFile, path: &Path) -> Result {
    let bytes = file.blob().to_vec()?;
    // That may be the model's own file, which is still in use.
    if fs::read(path).is_ok_and(|saved| saved == bytes) {
        return Ok(());
    }
    fs::write(path, bytes).map_err(|cause| {
        Code::FAIL.because(format_args!("cannot write {}: {cause}", path.display()))
    })
}

impl Loaded {
    fn new(model: Model, options: &SessionOptions, profile: Option<Profile>) -> Result<Self> {
        let key = options.entry(c"tenrun.signature");
        let signature = key.map_or_else(|| model.default_signature(), |key| model.signature(key));
        let signature = signature
            .map_err(|error| invalid(format_args!("{error}, as the entry tenrun.signature")))?
            .clone();

        let (initializers, inputs): (Vec<_>, Vec<_>) =
            signature.inputs.iter().partition(|it| it.default.is_some());
        let optionals =
            inputs.iter().filter(|it| matches!(it.content.as_deref(), Some(Content::Optional(_))));
        let mut defaults = Vec::from_iter(
            optionals.map(|it| (it.name.clone(), Tensor::from_variant(Optional::none()))),
        );
        for (name, value) in &options.initializers {
            if !initializers.iter().any(|it| it.name == *name) {
                return Err(unsupported(format_args!(
                    "replacing {name:?}, an initializer that is not an input too"
                )));
            }
            defaults.push((name.clone(), value.view()?.to_tensor()));
        }

        let mut fixed_sizes = Vec::new();
        for port in &inputs {
            for (axis, extent) in port.shape.iter().flatten().enumerate() {
                let Extent::Named(name) = extent else { continue };
                fixed_sizes
                    .extend(options.sizes.get(name).map(|&size| (port.name.clone(), axis, size)));
            }
        }
        let describe = |port: &Port| (port.name.clone(), TypeInfo::of(port, &options.sizes));
        let ports = [inputs, signature.outputs.iter().collect(), initializers]
            .map(|it| it.into_iter().map(describe).collect());
        let whole_run = RunOptions::new().signature(&signature.key);
        Ok(Self { model, signature, whole_run, defaults, fixed_sizes, profile, ports })
    }

    fn port(&self, kind: usize, index: usize) -> Result<&(String, TypeInfo)> {
        let ports = &self.ports[kind];
        ports.get(index).ok_or_else(|| {
            Code::FAIL.because(format_args!("index {index} is not below {}", ports.len()))
        })
    }
}

pub fn port_count<const KIND: usize>(session: &Session, out: Out<usize>) -> Result {
    out.set(session.ports[KIND].len())
}

pub fn port_name<const KIND: usize>(
    session: &Session,
    index: usize,
    allocator: AllocatorHandle,
    out: Out<*mut u8>,
) -> Result {
    out.set(allocator.give_text(&session.port(KIND, index)?.0)?)
}

pub fn port_type<const KIND: usize>(session: &Session, index: usize, out: New<TypeInfo>) -> Result {
    out.set(session.port(KIND, index)?.1.clone().into())
}

pub fn SessionEndProfiling(
    session: &Session,
    allocator: AllocatorHandle,
    out: Out<*mut u8>,
) -> Result {
    out.set(
        allocator.give_text(&session.profile.as_ref().map_or(Ok(String::new()), Profile::save)?)?,
    )
}

pub fn SessionGetProfilingStartTimeNs(session: &Session, out: Out<u64>) -> Result {
    out.set(session.profile.as_ref().map_or(0, |it| it.start_ns))
}
