#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod config;
mod encoding;
mod folder;
mod generation;
mod inputs;
mod tokenizer;

pub use encoding::{Classifier, Embedder};
pub use generation::{Ending, Filter, GenerateOptions, Generator, Message, Prompt, Reply};
pub use tenrun_io::OpenOptions;
#[doc(hidden)]
pub use tenrun_loader::text_model::{Text, TextModel};
pub use tenrun_loader::{Device, Loader};
pub use tenrun_runner::{Error, Result};
pub use tenrun_tensor::{CancelToken, ErrorKind, Interrupt, Limits, Tensor};
