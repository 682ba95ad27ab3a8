//! Tests of the `tenrun` binary.

#[cfg(all(feature = "onnx", feature = "tflite", feature = "tfjs"))]
#[cfg(unix)]
mod manual;
mod models;
#[cfg(feature = "onnx")]
mod pictures;
mod records;
#[cfg(all(feature = "onnx", feature = "tflite", feature = "tfjs"))]
mod score;
#[cfg(all(unix, feature = "text", feature = "parquet"))]
mod text;
