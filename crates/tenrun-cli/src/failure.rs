//! What to say when a command fails.

use std::error::Error;
use std::io;

/// The error and its causes on one line. A cause that a message already quotes is not repeated.
pub fn describe(error: &anyhow::Error) -> String {
    let told = error.chain().take_while(|&it| !is_complete(it)).count() + 1;
    Vec::from_iter(error.chain().take(told).map(ToString::to_string)).join(": ")
}

/// Whether the reader of our output has left, as `head` does once it has enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut own = error.chain().take_while(|&it| !is_complete(it));
    own.any(|it| it.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe))
}

/// Whether it is an error of loading or running a model, whose message includes its causes.
fn is_complete(error: &(dyn Error + 'static)) -> bool {
    error.is::<tenrun::Error>()
        || error.is::<tenrun::custom::Error>()
        || error.is::<tenrun::io::Error>()
}
