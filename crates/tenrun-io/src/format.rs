//! Tells a file's format from its first bytes.

use std::fmt;

use tenrun_tensor::wire::{DELIMITED, Key, VARINT};

use crate::{Blob, Error, Result};

/// How much of a file recognition looks at.
pub(crate) const HEAD_LENGTH: usize = 4096;
pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A model format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// An ONNX `ModelProto`.
    Onnx,
    /// A TensorFlow Lite flatbuffer.
    Tflite,
    /// A TensorFlow.js `model.json`.
    Tfjs,
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Onnx => "ONNX",
            Self::Tflite => "TFLite",
            Self::Tfjs => "TF.js",
        })
    }
}

impl Format {
    /// Recognises a model by its first bytes. For any other file, the error says what it seems
    /// to be and how to get a model from it; `name` serves only that message.
    pub fn recognize(name: &str, bytes: &Blob) -> Result<Self> {
        let head = bytes.head()?;
        match Content::of(&head) {
            Content::Model(format) => Ok(format),
            Content::Container(_) => Err(Error::not_a_model(name, UNOPENED_ARCHIVE)),
            Content::Foreign(reason) => Err(Error::not_a_model(name, reason)),
            Content::Unknown => {
                let start = head[..head.len().min(16)].escape_ascii();
                Err(Error::not_a_model(
                    name,
                    format!("it is not ONNX, TFLite or TF.js, and begins with \"{start}\""),
                ))
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Container {
    Zip,
    Gzip,
    Tar,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Model(Format),
    Container(Container),
    /// A known kind of file that cannot be run, with what to do about it.
    Foreign(&'static str),
    Unknown,
}

const UNOPENED_ARCHIVE: &str =
    "it is an archive; unpack it, or open it with the \"archives\" feature";
const PYTORCH: &str = "it is a PyTorch checkpoint; export the model with torch.onnx.export";
const KERAS: &str = "it is a Keras file; convert it with model.export(path, format=\"onnx\") or tensorflowjs_converter";
const SAVED_MODEL: &str =
    "it is a TensorFlow SavedModel; convert it with tf2onnx or tf.lite.TFLiteConverter";
const GRAPH_DEF: &str = "it is a frozen TensorFlow graph; convert it with tf2onnx --graphdef";
const MXNET: &str = "it is an MXNet file; export the model with mxnet.onnx.export_model";
const XGBOOST: &str = "it is a native XGBoost model; convert it with onnxmltools.convert_xgboost";
const PICKLE: &str = "it is a Python pickle; convert the model to ONNX with skl2onnx, onnxmltools or torch.onnx.export";
const WEIGHTS_ONLY: &str =
    "it is a safetensors file, which has weights but no graph; export the model to ONNX";
const WEB_PAGE: &str =
    "it is an HTML or XML page; download the raw file instead of the page that shows it";
const UTF_16: &str = "it is UTF-16 text; save it as UTF-8";

/// Bytes at a fixed offset that settle the matter. A TFLite file may have a zip of labels
/// appended, which is why a zip is known by its start alone.
const SIGNATURES: &[(usize, &[u8], Content)] = &[
    (4, b"TFL3", Content::Model(Format::Tflite)),
    (0, b"PK\x03\x04", Content::Container(Container::Zip)),
    (0, b"PK\x05\x06", Content::Container(Container::Zip)),
    // MediaPipe pads its bundles so that the entries are aligned.
    (0, b"\0\0PK\x03\x04", Content::Container(Container::Zip)),
    (0, b"\x1f\x8b\x08", Content::Container(Container::Gzip)),
    (257, b"ustar\x0000", Content::Container(Container::Tar)),
    (257, b"ustar  \0", Content::Container(Container::Tar)),
    (
        0,
        b"version https://git-lfs",
        Content::Foreign("it is a Git LFS pointer; fetch the file with `git lfs pull`"),
    ),
    (
        4,
        b"ORTM",
        Content::Foreign(
            "it is in ONNX Runtime's own format; use the .onnx file that it was made from",
        ),
    ),
    (0, b"GGUF", Content::Foreign("it is a GGUF file; use an ONNX export of the model")),
    (0, b"\x89HDF\r\n\x1a\n", Content::Foreign(KERAS)),
    (0, b"\x12\x01\0\0\0\0\0\0", Content::Foreign(MXNET)),
    (0, b"binf", Content::Foreign(XGBOOST)),
    (0, b"{L\0\0\0\0\0\0\0", Content::Foreign(XGBOOST)),
    (4, b"\0\0\0\0{\"", Content::Foreign(WEIGHTS_ONLY)),
    (0, b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", Content::Foreign(PYTORCH)),
    (0, b"\x80\x02", Content::Foreign(PICKLE)),
    (0, b"\x80\x03", Content::Foreign(PICKLE)),
    (0, b"\x80\x04", Content::Foreign(PICKLE)),
    (0, b"\x80\x05", Content::Foreign(PICKLE)),
    (0, b"\xff\xfe", Content::Foreign(UTF_16)),
    (0, b"\xfe\xff", Content::Foreign(UTF_16)),
];

/// Files whose presence in a folder or archive gives away the framework that wrote it.
pub(crate) const TELLTALE_FILES: &[(&str, &str)] = &[
    ("saved_model.pb", SAVED_MODEL),
    ("data.pkl", PYTORCH),
    ("model.weights.h5", KERAS),
    ("xgboost-model", XGBOOST),
];

impl Content {
    pub(crate) fn of(head: &[u8]) -> Self {
        let signature = SIGNATURES
            .iter()
            .find(|(at, magic, _)| head.get(*at..).is_some_and(|it| it.starts_with(magic)));
        match signature {
            Some(&(_, _, content)) => content,
            None if head.is_empty() => {
                Self::Foreign("it is empty; its download or export may have failed")
            }
            None => of_text(head)
                .or_else(|| of_protobuf(head))
                .or_else(|| of_old_xgboost(head))
                .unwrap_or(Self::Unknown),
        }
    }
}

pub(crate) fn contains(head: &[u8], text: &str) -> bool {
    head.windows(text.len()).any(|window| window == text.as_bytes())
}

fn of_text(head: &[u8]) -> Option<Content> {
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    // Protobuf's first tag can be a line feed, and the length that follows it any character.
    if text.iter().take(64).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        return None;
    }
    if text.starts_with(b"<") {
        return Some(Content::Foreign(WEB_PAGE));
    }
    let first_key = text.strip_prefix(b"{")?.trim_ascii_start();
    Some(if first_key.starts_with(b"\"learner\"") {
        Content::Foreign(XGBOOST)
    } else if first_key.starts_with(b"\"nodes\"") {
        Content::Foreign(MXNET)
    } else if first_key.starts_with(b"\"class_name\"") {
        Content::Foreign(KERAS)
    } else {
        Content::Model(Format::Tfjs)
    })
}

/// XGBoost's first binary format has no signature, but names its booster near the start.
fn of_old_xgboost(head: &[u8]) -> Option<Content> {
    contains(head, "\0gbtree").then_some(Content::Foreign(XGBOOST))
}

/// Protobuf has no signature, so messages are told apart by their outermost fields.
fn of_protobuf(head: &[u8]) -> Option<Content> {
    let fields = outer_fields(head);
    let suits_onnx = |field: &(u64, u8)| matches!(field, (1 | 5, VARINT) | (2..=4 | 6..=8 | 14 | 20 | 25 | 26, DELIMITED));
    let before_graph =
        fields.iter().position(|&field| field == (7, DELIMITED)).map(|graph| &fields[..graph]);
    if before_graph.is_some_and(|fields| fields.iter().all(suits_onnx)) {
        Some(Content::Model(Format::Onnx))
    } else if head.starts_with(b"\x08\x01\x12")
        && fields.iter().skip(1).all(|&field| field == (2, DELIMITED))
    {
        Some(Content::Foreign(SAVED_MODEL))
    } else if head.starts_with(b"\x08") && fields.len() > 1 && fields.iter().all(suits_onnx) {
        Some(Content::Model(Format::Onnx))
    } else if head.starts_with(b"\x0a")
        && (contains(head, "\x12\x0bPlaceholder") || contains(head, "\x12\x05Const"))
    {
        Some(Content::Foreign(GRAPH_DEF))
    } else {
        None
    }
}

/// The number and wire type of each outermost field that begins within `bytes`.
fn outer_fields(mut bytes: &[u8]) -> Vec<(u64, u8)> {
    let mut fields = Vec::new();
    while let Some(key) = Key::take(&mut bytes) {
        fields.push((key.number, key.wire_type));
        bytes =
            key.take_length(&mut bytes).and_then(|length| bytes.get(length..)).unwrap_or_default();
    }
    fields
}
