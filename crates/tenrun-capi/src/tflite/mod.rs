//! TensorFlow Lite's C interface: functions that the library exports by name.
//!
//! A handle is a reference, or a box where the header passes its ownership. A null one gives the
//! function's value for a failure.
//!
//! | File | The header's |
//! |---|---|
//! | `model`, `options` | `TfLiteModel`, `TfLiteInterpreterOptions`, and the XNNPACK delegate |
//! | `interpreter`, `signature_runner` | `TfLiteInterpreter`, `TfLiteSignatureRunner` |
//! | `subgraph` | what both of those do with their tensors |
//! | `tensor`, `elements` | `TfLiteTensor`, `TfLiteType` |
//! | `report` | `TfLiteStatus`, and error reporters |

mod elements;
mod interpreter;
mod model;
mod options;
mod report;
mod signature_runner;
mod subgraph;
mod tensor;

use std::ffi::c_char;

/// The release whose interface this follows.
#[unsafe(no_mangle)]
extern "C" fn TfLiteVersion() -> *const c_char {
    c"2.20.0".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExtensionApisVersion() -> *const c_char {
    TfLiteVersion()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSchemaVersion() -> i32 {
    3
}

/// The element at an index from C, which may be negative.
fn nth<T>(elements: &[T], index: i32) -> Option<&T> {
    elements.get(usize::try_from(index).ok()?)
}
