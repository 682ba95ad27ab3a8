//! ONNX Runtime's C interface: one table of functions, which `OrtGetApiBase` leads to.
//!
//! Each function is plain Rust under the header's name. `calls` makes a C function of it, and `table`
//! gives that its place.
//!
//! | File | The header's |
//! |---|---|
//! | `environment`, `options`, `providers`, `run_options` | `OrtEnv`, `OrtSessionOptions`, `OrtRunOptions` |
//! | `session`, `running`, `binding`, `profile` | `OrtSession`, `Run`, `OrtIoBinding` |
//! | `value`, `tensors`, `strings`, `containers` | `OrtValue` |
//! | `types`, `metadata` | `OrtTypeInfo`, `OrtModelMetadata` |
//! | `memory` | `OrtAllocator`, `OrtMemoryInfo` |
//! | `status`, `pairs` | `OrtStatus`, `OrtKeyValuePairs` |

mod binding;
mod calls;
mod containers;
mod environment;
mod memory;
mod metadata;
mod options;
mod pairs;
mod profile;
mod providers;
mod run_options;
mod running;
mod session;
mod status;
mod strings;
mod table;
mod tensors;
mod types;
mod value;

use std::ffi::{CStr, c_char};
use std::io::Write;
use std::ptr;

use calls::{Slot, slot};
pub use table::TABLE;

/// Later versions only add to the table, so it serves all earlier ones.
const NEWEST_VERSION: u32 = 31;
/// `ort` refuses a library whose second number is below the version that it asks for.
const VERSION: &CStr = c"1.31.0";

#[repr(C)]
struct ApiBase {
    api: extern "C" fn(u32) -> *const Slot,
    version: extern "C" fn() -> *const c_char,
}

#[unsafe(no_mangle)]
extern "C" fn OrtGetApiBase() -> &'static ApiBase {
    &ApiBase { api: GetApi, version: GetVersionString }
}

extern "C" fn GetApi(version: u32) -> *const Slot {
    if (1..=NEWEST_VERSION).contains(&version) {
        return TABLE.as_ptr();
    }
    // The caller has no table through which to ask why.
    let known = format_args!("versions 1 to {NEWEST_VERSION} of ONNX Runtime's interface");
    _ = writeln!(std::io::stderr(), "tenrun has {known}, and was asked for {version}");
    ptr::null()
}

extern "C" fn GetVersionString() -> *const c_char {
    VERSION.as_ptr()
}

fn GetBuildInfoString() -> *const c_char {
    concat!("tenrun ", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The address of the table's function `name`, for tests and benchmarks that have no header.
pub fn function(name: &str) -> Option<*const ()> {
    table::NAMES.iter().position(|&it| it == name).map(|at| TABLE[at].address())
}

/// A further table, such as that for compiling models. C# reads one as it starts, so it must exist.
fn other_table<N: calls::Named>() -> *const Slot {
    const { &[slot::<N, _, _>(calls::left_out::<N>); 256] }.as_ptr()
}
