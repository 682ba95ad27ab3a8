//! The file through which a SageMaker training job describes its channels.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{Error, ErrorKind, Result};

/// What a job says of a channel's data.
#[derive(Debug, Default)]
pub(super) struct Description {
    pub content_type: Option<String>,
    pub is_wrapped: bool,
}

/// Refuses a channel for which no FIFO will ever come.
pub(super) fn describe(root: &Path, name: &str) -> Result<Description> {
    let path = root.join("input/config/inputdataconfig.json");
    let refuse = |reason| Error::in_file(ErrorKind::BadChannel { reason }, &path);
    let text = fs::read_to_string(&path).map_err(|error| Error::in_file(error, &path))?;
    let channels: BTreeMap<String, Value> =
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| refuse(format!("not a JSON object of channels: {error}")))?;
    let Some(channel) = channels.get(name) else {
        let names: Vec<_> = channels.into_keys().collect();
        return Err(refuse(format!(
            "no channel named {name:?}; the job has: {}",
            names.join(", ")
        )));
    };
    let mode = channel["TrainingInputMode"].as_str().unwrap_or("File");
    if !mode.eq_ignore_ascii_case("Pipe") {
        return Err(refuse(format!(
            "channel {name:?} is in {mode} mode, not Pipe mode; read the files in {}",
            root.join("input/data").join(name).display()
        )));
    }
    let is_wrapped = match channel["RecordWrapperType"].as_str().unwrap_or("None") {
        wrapper if wrapper.eq_ignore_ascii_case("None") => false,
        wrapper if wrapper.eq_ignore_ascii_case("RecordIO") => true,
        other => {
            let reason = format!("RecordWrapperType is {other:?}, but must be None or RecordIO");
            return Err(refuse(reason));
        }
    };
    Ok(Description { content_type: channel["ContentType"].as_str().map(Into::into), is_wrapped })
}
