use std::num::NonZeroUsize;

use tenrun_image::Preprocessing;
use tenrun_recordio::{ReadOptions, Shard};

use crate::input_format::InputFormat;
use crate::output_format::OutputFormat;

/// What a [`Job`](crate::Job) reads, computes and writes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The signature to call. Default: the only one, else `serving_default`.
    pub signature: Option<String>,
    /// Inputs that take other features than the one of their own name. Several are joined.
    pub map: Vec<(String, Vec<String>)>,
    /// For an embedder or classifier, the feature that has the text, or two that have a pair.
    /// Default: `text`, or the only one that is not kept.
    pub columns: Vec<String>,
    /// What to copy to the output: the name to give it there, and the feature.
    pub keep: Vec<(String, String)>,
    /// The rows of one call. By default it suits the rows' size, and is 1 if rows affect each other.
    pub batch: Option<NonZeroUsize>,
    /// The part of the dataset to score.
    pub shard: Option<Shard>,
    /// Default: by the extension, and [`Records`](InputFormat::Records) for any other or none.
    pub input_format: Option<InputFormat>,
    /// Default: by the extension, and JSON lines for a stream.
    pub output_format: Option<OutputFormat>,
    /// Whether CSV files have a header. By default it is recognized, or asked for if in doubt.
    pub header: Option<bool>,
    /// What separates the cells of CSV files. By default it is recognized.
    pub separator: Option<char>,
    /// The encoding of CSV and JSON lines, such as `windows-1252`. Default: UTF-8, or UTF-16 if
    /// the file starts with its byte-order mark.
    pub encoding: Option<String>,
    /// Whether numbers in CSV files are written as `1,5`.
    pub decimal_comma: bool,
    /// How record files are read.
    pub reading: ReadOptions,
    /// How images are fitted to an input.
    pub images: Preprocessing,
    /// Whether quantized outputs are written as the real numbers that they stand for.
    pub dequantize: bool,
    /// Writes this many of a classifier's best classes in place of all its scores.
    /// Default: 5 if there are `labels`.
    pub top: Option<NonZeroUsize>,
    /// The classes' names. Default: those in the model's metadata.
    pub labels: Vec<String>,
}
