//! Calls both interfaces as C would, with the few declarations that this takes.

#![allow(unsafe_code, non_snake_case)]

use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};

pub type Handle = *mut u8;

/// Calls a function of ONNX Runtime's table, whose parameters have the types of the arguments.
macro_rules! ort {
    ($name:ident($($argument:expr),*) $(-> $result:ty)?) => {{
        static ADDRESS: std::sync::LazyLock<usize> =
            std::sync::LazyLock::new(|| tenrun_capi::ort_function(stringify!($name)).unwrap() as usize);
        // SAFETY: each caller passes what the header declares.
        unsafe {
            let function: extern "C" fn($(ort!(@any $argument)),*) $(-> $result)? = std::mem::transmute(*ADDRESS);
            function($($argument),*)
        }
    }};
    (@any $argument:expr) => { _ };
}

/// The code and the message of a status.
pub fn outcome(status: Handle) -> Result<(), (i32, String)> {
    if status.is_null() {
        return Ok(());
    }
    let (code, message) =
        (ort!(GetErrorCode(status) -> i32), ort!(GetErrorMessage(status) -> *const c_char));
    // SAFETY: it lasts until the status is released.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    ort!(ReleaseStatus(status));
    Err((code, message))
}

pub fn fixture(name: &str) -> String {
    format!("{}/../../fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A session on one thread, for a model with one input and one output of floats.
pub struct Session {
    session: Handle,
    memory: Handle,
}

// SAFETY: the header lets any number of threads run a session.
unsafe impl Sync for Session {}

impl Session {
    pub fn open(name: &str, signature: &CStr) -> Result<Self, (i32, String)> {
        let key = c"tenrun.signature".as_ptr();
        Self::configured(
            name,
            |options| ort!(AddSessionConfigEntry(options, key, signature.as_ptr()) -> Handle),
        )
    }

    /// `configure` takes the session's options, and gives a status.
    pub fn configured(
        name: &str,
        configure: impl FnOnce(Handle) -> Handle,
    ) -> Result<Self, (i32, String)> {
        let [mut environment, mut options, mut session, mut memory]: [Handle; 4] = [null_mut(); 4];
        let bytes = std::fs::read(fixture(name)).unwrap();
        outcome(ort!(CreateEnv(2, c"test".as_ptr(), &raw mut environment) -> Handle))?;
        outcome(ort!(CreateSessionOptions(&raw mut options) -> Handle))?;
        outcome(ort!(SetIntraOpNumThreads(options, 1) -> Handle))?;
        outcome(configure(options))?;
        outcome(
            ort!(CreateSessionFromArray(environment, bytes.as_ptr(), bytes.len(), options, &raw mut session) -> Handle),
        )?;
        outcome(ort!(CreateCpuMemoryInfo(0, 0, &raw mut memory) -> Handle))?;
        ort!(ReleaseSessionOptions(options));
        ort!(ReleaseEnv(environment));
        Ok(Self { session, memory })
    }

    /// `result` must be as long as the output.
    pub fn run(
        &self,
        [input, output]: [&CStr; 2],
        sizes: &[i64],
        values: &[f32],
        result: &mut [f32],
    ) {
        let [mut given, mut made]: [Handle; 2] = [null_mut(); 2];
        let (names, len, mut start) =
            ([input.as_ptr(), output.as_ptr()], size_of_val(values), null::<f32>());
        let (shape, rank) = (sizes.as_ptr(), sizes.len());
        outcome(ort!(CreateTensorWithDataAsOrtValue(self.memory, values.as_ptr(), len, shape, rank, 1, &raw mut given) -> Handle)).unwrap();
        outcome(ort!(Run(self.session, null::<u8>(), &raw const names[0], &raw const given, 1usize, &raw const names[1], 1usize, &raw mut made) -> Handle)).unwrap();
        outcome(ort!(GetTensorMutableData(made, &raw mut start) -> Handle)).unwrap();
        // SAFETY: the output is this long, and is still there.
        result.copy_from_slice(unsafe { std::slice::from_raw_parts(start, result.len()) });
        ort!(ReleaseValue(made));
        ort!(ReleaseValue(given));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        ort!(ReleaseSession(self.session));
        ort!(ReleaseMemoryInfo(self.memory));
    }
}

unsafe extern "C" {
    fn TfLiteModelCreateFromFile(path: *const c_char) -> Handle;
    fn TfLiteModelDelete(model: Handle);
    fn TfLiteInterpreterCreate(model: Handle, options: Handle) -> Handle;
    fn TfLiteInterpreterDelete(interpreter: Handle);
    fn TfLiteInterpreterGetSignatureRunner(interpreter: Handle, key: *const c_char) -> Handle;
    fn TfLiteSignatureRunnerDelete(runner: Handle);
    fn TfLiteSignatureRunnerAllocateTensors(runner: Handle) -> i32;
    fn TfLiteSignatureRunnerGetInputTensor(runner: Handle, name: *const c_char) -> Handle;
    fn TfLiteSignatureRunnerGetOutputTensor(runner: Handle, name: *const c_char) -> Handle;
    fn TfLiteSignatureRunnerInvoke(runner: Handle) -> i32;
    fn TfLiteTensorCopyFromBuffer(tensor: Handle, values: *const f32, len: usize) -> i32;
    fn TfLiteTensorCopyToBuffer(tensor: Handle, values: *mut f32, len: usize) -> i32;
}

/// A signature runner with one input and one output of floats, and its interpreter.
pub struct Runner {
    interpreter: Handle,
    runner: Handle,
    tensors: [Handle; 2],
}

impl Runner {
    pub fn open(name: &str, signature: &CStr, [input, output]: [&CStr; 2]) -> Self {
        // SAFETY: the strings end with zeros, and each handle is alive or null.
        unsafe {
            let model = TfLiteModelCreateFromFile(CString::new(fixture(name)).unwrap().as_ptr());
            let interpreter = TfLiteInterpreterCreate(model, null_mut());
            TfLiteModelDelete(model);
            let runner = TfLiteInterpreterGetSignatureRunner(interpreter, signature.as_ptr());
            assert_eq!(TfLiteSignatureRunnerAllocateTensors(runner), 0);
            let input = TfLiteSignatureRunnerGetInputTensor(runner, input.as_ptr());
            let output = TfLiteSignatureRunnerGetOutputTensor(runner, output.as_ptr());
            Self { interpreter, runner, tensors: [input, output] }
        }
    }

    pub fn run(&mut self, values: &[f32], result: &mut [f32]) {
        // SAFETY: the handles are alive, and each length is that of its slice.
        let statuses = unsafe {
            [
                TfLiteTensorCopyFromBuffer(self.tensors[0], values.as_ptr(), size_of_val(values)),
                TfLiteSignatureRunnerInvoke(self.runner),
                TfLiteTensorCopyToBuffer(self.tensors[1], result.as_mut_ptr(), size_of_val(result)),
            ]
        };
        assert_eq!(statuses, [0; 3]);
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // SAFETY: nothing uses them afterwards.
        unsafe {
            TfLiteSignatureRunnerDelete(self.runner);
            TfLiteInterpreterDelete(self.interpreter);
        }
    }
}
