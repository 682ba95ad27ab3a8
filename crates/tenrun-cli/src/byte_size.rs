//! Sizes as people type them.

use parse_size::Config;

/// Parses `4096`, `64KiB`, `1.5 GB` or `2g`. `KB` is 1000 bytes; `KiB` and a bare `K` are 1024.
pub fn parse(text: &str) -> Result<usize, String> {
    let text = text.trim();
    let units =
        if text.ends_with(['b', 'B']) { Config::new() } else { Config::new().with_binary() };
    let bytes = units.parse_size(text).map_err(|_| "expected a size such as 4096 or 2GiB")?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn sizes_take_binary_and_decimal_units() {
        let sizes = [("4096", 4096), ("64KiB", 65536), ("1.5 GB", 1_500_000_000), ("2m", 2 << 20)];
        for (text, bytes) in sizes {
            assert_eq!(parse(text), Ok(bytes));
        }
        for text in ["", "GiB", "-1", "1,5GB", "2 parsecs", "inf"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
