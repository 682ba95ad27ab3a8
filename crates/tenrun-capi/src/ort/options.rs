//! `OrtSessionOptions`. A setting that could change a result is honoured, or refused when the
//! session is made.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tenrun::io::Blob;
use tenrun::{CancelToken, Device, Loader, Precision};

use super::calls::{New, Out};
use super::environment::Environment;
use super::pairs::Pairs;
use super::value::Value;
use crate::array::{Array, PathText, Room, Text};
use crate::failure::{Result, ensure, invalid, unsupported};
use crate::loading::{copy_of, pool};

/// Entries that ask for other arithmetic than the model's, or for a file of ONNX Runtime's own.
const REFUSED_ENTRIES: [(&CStr, &str); 7] = [
    (c"session.set_denormal_as_zero", "1"),
    (c"session.enable_quant_qdq_cleanup", "1"),
    (c"optimization.enable_gelu_approximation", "1"),
    (c"optimization.enable_cast_chain_elimination", "1"),
    (c"session.load_model_format", "ORT"),
    (c"session.save_model_format", "ORT"),
    (c"ep.context_enable", "1"),
];

#[derive(Clone, Default)]
pub struct SessionOptions {
    threads: i32,
    shares_threads: bool,
    is_unoptimized: bool,
    entries: Pairs,
    pub device: Device,
    /// The sizes of named axes.
    pub sizes: BTreeMap<String, i64>,
    pub initializers: BTreeMap<String, Value>,
    /// External data, by the name that the model gives its file.
    pub files: BTreeMap<String, Blob>,
    pub profile_prefix: Option<PathBuf>,
    pub saved_model: Option<PathBuf>,
    pub cancel: CancelToken,
    // These are only given back.
    execution_mode: i32,
    lacks_memory_pattern: bool,
}

impl SessionOptions {
    pub fn entry(&self, key: &CStr) -> Option<&str> {
        self.entries.get(key)?.to_str().ok().filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, key: &CStr) -> bool {
        self.entry(key) == Some("1")
    }

    pub fn loader(&self, environment: &Environment) -> Result<Loader> {
        if let Some((key, value)) = REFUSED_ENTRIES.iter().find(|it| self.entry(it.0) == Some(it.1))
        {
            return Err(unsupported(format_args!("the entry {key:?} = {value:?}")));
        }
        let precision = self.entry(c"tenrun.precision").map_or(Ok(Precision::Exact), str::parse)?;
        let is_fast = cfg!(target_arch = "aarch64")
            && self.is_on(c"mlas.enable_gemm_fastmath_arm64_bfloat16");
        let loader = Loader::new()
            .pool(if self.shares_threads { environment.pool.clone() } else { pool(self.threads) })
            .optimize(!self.is_unoptimized && !self.is_on(c"session.disable_quant_qdq"))
            .precision(if is_fast { Precision::Bf16 } else { precision })
            .device(self.device.clone());
        Ok(self.entry(c"tenrun.cache").into_iter().fold(loader, Loader::cache))
    }
}

pub fn CloneSessionOptions(options: &SessionOptions, out: New<SessionOptions>) -> Result {
    out.set(Box::new(SessionOptions { cancel: CancelToken::default(), ..options.clone() }))
}

pub fn SetIntraOpNumThreads(options: &mut SessionOptions, threads: i32) -> Result {
    options.threads = threads;
    Ok(())
}

pub fn DisablePerSessionThreads(options: &mut SessionOptions) -> Result {
    options.shares_threads = true;
    Ok(())
}

pub fn SetSessionGraphOptimizationLevel(options: &mut SessionOptions, level: i32) -> Result {
    ensure!(matches!(level, 0..=3 | 99), "{level} is not a level of optimization");
    options.is_unoptimized = level == 0;
    Ok(())
}

pub fn SetSessionExecutionMode(options: &mut SessionOptions, mode: i32) -> Result {
    ensure!(matches!(mode, 0 | 1), "{mode} is not a mode of execution");
    options.execution_mode = mode;
    Ok(())
}

pub fn GetSessionExecutionMode(options: &SessionOptions, out: Out<i32>) -> Result {
    out.set(options.execution_mode)
}

pub fn set_memory_pattern<const IS_ON: bool>(options: &mut SessionOptions) -> Result {
    options.lacks_memory_pattern = !IS_ON;
    Ok(())
}

pub fn GetMemPatternEnabled(options: &SessionOptions, out: Out<i32>) -> Result {
    out.set((!options.lacks_memory_pattern).into())
}

pub fn SetOptimizedModelFilePath(options: &mut SessionOptions, path: PathText) -> Result {
    options.saved_model = Some(path.path()?).filter(|path| !path.as_os_str().is_empty());
    Ok(())
}

pub fn EnableProfiling(options: &mut SessionOptions, prefix: PathText) -> Result {
    options.profile_prefix = Some(prefix.path()?);
    Ok(())
}

pub fn DisableProfiling(options: &mut SessionOptions) -> Result {
    options.profile_prefix = None;
    Ok(())
}

pub fn AddFreeDimensionOverrideByName(
    options: &mut SessionOptions,
    name: Text,
    size: i64,
) -> Result {
    ensure!(size >= 0, "{size} is not a size");
    options.sizes.insert(name.str()?.into(), size);
    Ok(())
}

/// Another thread calls this while the options are in use.
pub fn SessionOptionsSetLoadCancellationFlag(options: &SessionOptions, cancels: bool) -> Result {
    Arc::<AtomicBool>::from(options.cancel.clone()).store(cancels, Relaxed);
    Ok(())
}

pub fn AddInitializer(options: &mut SessionOptions, name: Text, value: &Value) -> Result {
    let name = name.str()?;
    ensure!(!options.initializers.contains_key(name), "the initializer {name:?} is given twice");
    options.initializers.insert(name.into(), value.clone());
    Ok(())
}

pub fn AddExternalInitializers(
    options: &mut SessionOptions,
    names: Array<Text>,
    values: Array<Option<&Value>>,
    count: usize,
) -> Result {
    // SAFETY: the header has `count` names and values.
    let (names, values) = unsafe { (names.with_len(count)?, values.with_len(count)?) };
    names.iter().zip(values).try_for_each(|(&name, value)| {
        AddInitializer(options, name, value.ok_or_else(|| invalid("an initializer is null"))?)
    })
}

pub fn AddExternalInitializersFromFilesInMemory(
    options: &mut SessionOptions,
    names: Array<PathText>,
    files: Array<Array<u8>>,
    lens: Array<usize>,
    count: usize,
) -> Result {
    // SAFETY: the header has `count` of each, and as many bytes in a file as its length says.
    unsafe {
        let files = files.with_len(count)?.iter().zip(lens.with_len(count)?);
        for (name, (&bytes, &len)) in names.with_len(count)?.iter().zip(files) {
            options.files.insert(name.path()?.to_string_lossy().into(), copy_of(bytes, len)?);
        }
    }
    Ok(())
}

pub fn AddSessionConfigEntry(options: &mut SessionOptions, key: Text, value: Text) -> Result {
    ensure!(!key.str()?.is_empty(), "the key of an entry is empty");
    value.str()?;
    options.entries.insert(key, value)
}

pub fn HasSessionConfigEntry(options: &SessionOptions, key: Text, out: Out<i32>) -> Result {
    out.set(options.entries.get(key.c_str()?).is_some().into())
}

/// With no room at all, it only gives the size that is needed.
pub fn GetSessionConfigEntry(
    options: &SessionOptions,
    key: Text,
    room: Room<u8>,
    size: &mut usize,
) -> Result {
    let key = key.c_str()?;
    let missing = || invalid(format_args!("the options have no entry {key:?}"));
    let value = options.entries.get(key).ok_or_else(missing)?.to_bytes_with_nul();
    let given = std::mem::replace(size, value.len());
    if room.is_null() {
        return Ok(());
    }
    ensure!(given >= value.len(), "the entry {key:?} needs {} bytes, not {given}", value.len());
    // SAFETY: the header has as much room as `size` said.
    unsafe { room.fill(given, value.iter().copied()) }
}

pub fn GetSessionOptionsConfigEntries(options: &SessionOptions, out: New<Pairs>) -> Result {
    out.set(options.entries.clone().into())
}
