//! The examples at the end of each command's help.

pub const OVERVIEW: &str = "Examples:
  tenrun inspect model.onnx
  tenrun run model.tflite --input cat.jpg --pixels 0..1 --top 5
  tenrun score model.onnx data.tfrecord --keep id --output scores.jsonl";

pub const RUN: &str = "Examples:
  tenrun run model.tflite --signature add --input 'x=[2,4]'
  tenrun run model.onnx --inputs batch.npz --output result.npz
  tenrun run model.json --input cat.jpg --resize 256 --pixels imagenet --labels classes.txt";

pub const SCORE: &str = "Examples:
  tenrun score model.onnx rows.csv --keep id --output scores.csv
  tenrun score model.onnx customers/ --keep id --top 3 --output scores.parquet
  tenrun score model.tflite photos/ --keep file --on-error skip
  tenrun score model.onnx train-*.rec --shard 0/8 --output 0.npy --resume";

#[cfg(feature = "text")]
pub const EMBED: &str = "Examples:
  tenrun embed hf:Xenova/all-MiniLM-L6-v2 texts.csv --column text --keep id --output vectors.parquet
  tenrun embed e5-small/ questions.txt --prompt 'query: ' --output vectors.npy";

#[cfg(feature = "text")]
pub const CLASSIFY: &str = "Examples:
  tenrun classify sentiment/ reviews.parquet --column review --keep id --output labels.csv
  tenrun classify reranker/ hits.jsonl --column query --pair passage";

#[cfg(feature = "text")]
pub const GENERATE: &str = "Examples:
  tenrun generate smollm2/ --prompt 'Name three rivers.' --max-tokens 100 --temperature 0
  tenrun generate smollm2/onnx/model_q4.onnx --system 'Answer in French.'

Without --prompt, each line that you type is a turn of a chat. Ctrl-C ends a reply, and Ctrl-D the chat.";

pub const BENCH: &str = "Examples:
  tenrun bench model.tflite --threads 1
  tenrun bench model.onnx --inputs batch.npz --profile";

pub const COMPARE: &str = "Example:
  tenrun compare model.onnx --inputs in.npz --reference other_runtime.npz";

pub const RECORDS: &str = "Examples:
  tenrun records head -n 3 train.tfrecord.gz
  tenrun records convert train.tfrecord -o train.rec --index train.idx";

pub const COMPLETIONS: &str = "Example:
  source <(tenrun completions bash)";
