//! JSON's bare words, such as `null`, which stand for other things in a tensor than in a file.

/// `json` with each word outside its strings that is among `from` changed to `to`, and their count.
pub fn replace(json: &[u8], from: &[&str], to: &str) -> (Vec<u8>, u64) {
    let (mut changed, mut count, mut rest) = (Vec::with_capacity(json.len()), 0, json);
    let (mut in_string, mut is_escaped) = (false, false);
    while let Some((&byte, after)) = rest.split_first() {
        match from.iter().find_map(|word| rest.strip_prefix(word.as_bytes())) {
            Some(after_word) if !in_string => {
                changed.extend_from_slice(to.as_bytes());
                (rest, count) = (after_word, count + 1);
            }
            _ => {
                in_string ^= byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                changed.push(byte);
                rest = after;
            }
        }
    }
    (changed, count)
}
