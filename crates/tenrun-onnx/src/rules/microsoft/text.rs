//! The first steps of scikit-learn's text pipelines.

use super::*;

pub fn rules() -> Rules {
    vec![rule("MurmurHash3", 1, hash), rule("Tokenizer", 1, tokenize)]
}

fn hash(node: &Node) -> Result<Value> {
    let hashes = node.forward::<1>(MurmurHash { seed: node.get_or("seed", 0i64)? as u32 })?;
    node.cast(hashes, if node.get_or("positive", true)? { DType::U32 } else { DType::I32 })
}

fn tokenize(node: &Node) -> Result<Value> {
    let separators: Vec<&str> = node.get_or("separators", Vec::new())?;
    let tokens = match (&separators[..], node.get("tokenexp")?) {
        ([""], _) | ([], Some(".")) => Tokens::Characters,
        ([], Some(pattern)) => Tokens::Matching(pattern),
        ([], None) => return Err(invalid!("it needs \"separators\" or \"tokenexp\"")),
        (separators, _) => Tokens::Between(separators),
    };
    let mut operator = Tokenize::new(tokens)?;
    operator.least_characters = node.require("mincharnum")?;
    operator.marks = node.require("mark")?;
    operator.padding = node.require::<&str>("pad_value")?.into();
    node.forward::<1>(operator)
}
