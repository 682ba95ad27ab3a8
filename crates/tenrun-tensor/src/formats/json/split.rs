//! Takes an object or array apart, and leaves its values unparsed.

use std::borrow::Cow;

use super::scanner::Scanner;
use crate::Result;

/// Calls `visit` with the name and the text of each member of an object, in the text's order.
pub fn members<'a>(object: &'a str, mut visit: impl FnMut(Cow<'a, str>, &'a str)) -> Result<()> {
    let mut scanner = Scanner::of_text(object);
    scanner.require('{')?;
    while !scanner.accept('}') {
        let name = scanner.string()?;
        scanner.require(':')?;
        visit(name, scanner.unparsed()?);
        scanner.accept(',');
    }
    scanner.finish()
}

/// The text of each element of an array.
pub fn elements(array: &str) -> Result<Vec<&str>> {
    let (mut scanner, mut elements) = (Scanner::of_text(array), Vec::new());
    scanner.require('[')?;
    scanner.items(']', |scanner| scanner.unparsed().map(|text| elements.push(text)))?;
    scanner.finish().map(|()| elements)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_inside_strings_and_brackets_split_nothing() {
        let mut found = Vec::new();
        let object = r#" {"z": [1, {"a": 2}], "\u00e9\"" : "}\",\\" , "é":NaN} "#;
        members(object, |name, value| found.push(format!("{name}={value}"))).unwrap();
        assert_eq!(found, [r#"z=[1, {"a": 2}]"#, r#"é"="}\",\\""#, "é=NaN"]);
        assert_eq!(elements(r#"[ [1,2], "]", {} ]"#).unwrap(), ["[1,2]", r#""]""#, "{}"]);
    }

    #[test]
    fn what_is_not_whole_is_refused() {
        for text in [r#"{"a":1"#, r#"{"a":}"#, r#"{"a":[1}"#, r#"{"a":1]}"#, "{a:1}", "{}{}", "[]"]
        {
            assert!(members(text, |_, _| {}).is_err(), "{text}");
        }
    }
}
