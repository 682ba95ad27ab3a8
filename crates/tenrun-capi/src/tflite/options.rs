//! `TfLiteInterpreterOptions`, and the one delegate that they take: XNNPACK's, which is tenrun's CPU.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::report::{Callback, Reporter, Status};
use crate::loading::locked;

#[derive(Clone)]
pub struct Options {
    pub threads: i32,
    pub reporter: Reporter,
    pub can_cancel: bool,
    /// The function that asked for what tenrun cannot do. It had no status, so the interpreter fails instead.
    pub refused: Option<&'static str>,
}

impl Default for Options {
    fn default() -> Self {
        Self { threads: -1, reporter: Reporter::default(), can_cancel: false, refused: None }
    }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsCreate() -> Box<Options> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsCopy(options: Option<&Options>) -> Option<Box<Options>> {
    options.cloned().map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsDelete(_: Option<Box<Options>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetNumThreads(options: Option<&mut Options>, threads: i32) {
    options.into_iter().for_each(|it| it.threads = threads);
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetErrorReporter(
    options: Option<&mut Options>,
    callback: Option<Callback>,
    user_data: *mut (),
) {
    options.into_iter().for_each(|it| it.reporter = Reporter { callback, user_data });
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsEnableCancellation(
    options: Option<&mut Options>,
    is_on: bool,
) -> Status {
    let Some(options) = options else { return Status::Error };
    options.can_cancel = is_on;
    Status::Ok
}

/// Without Android's library, the original stays on the CPU too.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetUseNNAPI(_: Option<&Options>, _: bool) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetEnableDelegateFallback(_: Option<&Options>, _: bool) {}

macro_rules! refused {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(options: Option<&mut Options>) {
            options.into_iter().for_each(|it| it.refused = Some(stringify!($name)));
        }
    )*};
}

refused! {
    TfLiteInterpreterOptionsAddBuiltinOp,
    TfLiteInterpreterOptionsAddCustomOp,
    TfLiteInterpreterOptionsAddOperator,
    TfLiteInterpreterOptionsAddRegistrationExternal,
    TfLiteInterpreterOptionsSetOpResolver
}

/// The start of `TfLiteXNNPackDelegateOptions`. It has grown with each release, and since 2.13 it is
/// returned in the caller's memory.
#[derive(Default)]
#[repr(C)]
struct XnnpackOptions {
    threads: i32,
    unread: [u32; 5],
}

/// The thread count of each delegate that was made here, by its address. Another's must not be read.
static DELEGATES: Mutex<BTreeMap<usize, Box<i32>>> = Mutex::new(BTreeMap::new());

pub fn threads_of(delegate: *const i32) -> Option<i32> {
    locked(&DELEGATES).get(&delegate.addr()).map(|threads| **threads)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteXNNPackDelegateOptionsDefault() -> XnnpackOptions {
    XnnpackOptions::default()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteXNNPackDelegateCreate(threads: Option<&i32>) -> *const i32 {
    let threads = Box::new(threads.copied().unwrap_or(0));
    let handle = &raw const *threads;
    locked(&DELEGATES).insert(handle.addr(), threads);
    handle
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteXNNPackDelegateDelete(delegate: *const i32) {
    locked(&DELEGATES).remove(&delegate.addr());
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsAddDelegate(
    options: Option<&mut Options>,
    delegate: *const i32,
) {
    let Some(options) = options else { return };
    match threads_of(delegate) {
        Some(threads @ 1..) => options.threads = options.threads.max(threads),
        Some(_) => {}
        None => options.refused = Some("TfLiteInterpreterOptionsAddDelegate, except for XNNPACK"),
    }
}
