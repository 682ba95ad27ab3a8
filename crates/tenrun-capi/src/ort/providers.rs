//! Execution providers. WebGPU's is tenrun's GPU, and XNNPACK's is the CPU.

use std::ffi::{CStr, c_char};

use tenrun::Device;

use super::calls::Out;
use super::options::SessionOptions;
use crate::array::{Array, Text};
use crate::failure::{Code, Failure, Result, invalid, unsupported};

const PROVIDERS: [*const c_char; 2] =
    [c"WebGpuExecutionProvider".as_ptr(), c"CPUExecutionProvider".as_ptr()];

pub fn GetAvailableProviders(names: Out<*const *const c_char>, count: Out<i32>) -> Result {
    let available: &'static [_] =
        if cfg!(feature = "gpu") { &PROVIDERS } else { const { &[PROVIDERS[1]] } };
    names.set(available.as_ptr())?;
    count.set(available.len() as i32)
}

/// The list is a constant.
pub fn ReleaseAvailableProviders() -> Result {
    Ok(())
}

pub fn SessionOptionsAppendExecutionProvider(
    options: &mut SessionOptions,
    name: Text,
    keys: Array<Text>,
    values: Array<Text>,
    count: usize,
) -> Result {
    // SAFETY: the header has `count` keys and values.
    let settings = unsafe { keys.with_len(count)?.iter().zip(values.with_len(count)?) };
    let name = name.str()?;
    match name.to_ascii_lowercase().trim_end_matches("executionprovider") {
        "cpu" | "xnnpack" => Ok(()),
        "webgpu" => {
            options.device = gpu(settings.map(|(key, value)| Ok((key.c_str()?, value.str()?))))?;
            Ok(())
        }
        _ => Err(invalid(format_args!("tenrun has no provider {name:?}; it has CPU and WebGPU"))),
    }
}

/// A client that is told now that there is no GPU can still fall back on the CPU.
fn gpu<'a>(settings: impl Iterator<Item = Result<(&'a CStr, &'a str)>>) -> Result<Device> {
    let mut device = Device::Gpu;
    for setting in settings {
        let (key, value) = setting?;
        match key.to_bytes().rsplit(|&byte| byte == b'.').next().unwrap_or_default() {
            b"deviceId" if value != "0" => device = Device::Adapter(value.into()),
            b"webgpuInstance" | b"webgpuDevice" => {
                return Err(unsupported("a WebGPU device of the caller's"));
            }
            _ => {}
        }
    }
    #[cfg(feature = "gpu")]
    if !tenrun::adapters().is_empty() {
        return Ok(device);
    }
    Err(Code::PROVIDER_FAILED
        .because(format_args!("tenrun finds no {device} for the WebGPU provider")))
}

/// The one function outside the table that every build of ONNX Runtime has.
#[unsafe(no_mangle)]
extern "C" fn OrtSessionOptionsAppendExecutionProvider_CPU(
    options: Option<&SessionOptions>,
    _uses_arena: i32,
) -> Option<Box<Failure>> {
    options.is_none().then(|| invalid("the options are null").into())
}
