//! Models that write a token at a time.
//!
//! The `opening` turns a [`Prompt`] into tokens, through the `template` if it is a chat. For each
//! further token, a [`Reply`] has the `decoder` score the vocabulary, applies the folder's `rules`
//! and the caller's filters, lets the `sampler` choose, and passes the token to the `stream`.

mod decoder;
mod files;
mod generator;
mod opening;
mod options;
mod prompt;
mod reply;
mod rules;
mod sampler;
mod sandbox;
mod setup;
mod stream;
mod template;

pub use generator::Generator;
pub use options::GenerateOptions;
pub use prompt::{Message, Prompt};
pub use reply::{Ending, Filter, Reply};
