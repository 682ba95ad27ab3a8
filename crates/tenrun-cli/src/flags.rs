//! Puts the command's flags in place of the options that the libraries' messages name.

/// A message has each option's name in Rust in backquotes.
const FLAGS: &[(&str, &str)] = &[
    ("`columns`", "--column"),
    ("`decimal_comma`", "--decimal-comma"),
    ("`encoding`", "--encoding"),
    ("`fetch`", "--fetch"),
    ("`framing`", "--framing"),
    ("`header`", "--header yes or --header no"),
    ("`input_format`", "--input-format"),
    ("another name in `keep`", "another name with --keep NAME=FEATURE"),
    ("`keep`", "--keep"),
    ("`map`", "--map INPUT=FEATURE"),
    ("`max_length`", "--max-length"),
    ("`max_record_size`", "--max-record-size"),
    ("`max_tokens`", "--max-tokens"),
    ("`multipart`", "--multipart"),
    ("`no_optimize`", "--no-optimize"),
    ("`output_format`", "--output-format"),
    ("`repetition_penalty`", "--repetition-penalty"),
    ("`restart`", "--restart"),
    ("`resume`", "--resume"),
    ("`separator`", "--separator"),
    ("`skip_bad_records`", "--on-error skip"),
    ("`stop`", "--stop"),
    ("`temperature`", "--temperature"),
    ("`top_p`", "--top-p"),
];

pub fn name_in(message: impl ToString) -> String {
    FLAGS.iter().fold(message.to_string(), |text, (option, flag)| text.replace(option, flag))
}
