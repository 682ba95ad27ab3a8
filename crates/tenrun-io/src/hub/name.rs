//! The parts of `OWNER/NAME[@REVISION][/PATH]`.

use std::fmt;

use crate::name::normalize;
use crate::{Error, Result};

/// Each part is safe in a URL and as the name of a file.
pub(super) struct Name {
    pub(super) owner: String,
    pub(super) repository: String,
    /// A branch, a tag or a commit.
    pub(super) revision: String,
}

const USUAL_REVISION: &str = "main";

impl Name {
    /// With the path that follows it, which may be empty.
    pub(super) fn parse(text: &str) -> Result<(Self, String)> {
        let mut parts = text.trim_end_matches('/').splitn(3, '/');
        let (owner, rest) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let (repository, revision) = rest.split_once('@').unwrap_or((rest, USUAL_REVISION));
        let is_word = |word: &&str| {
            let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
            word.chars().all(is_allowed)
                && !word.is_empty()
                && !word.starts_with('.')
                && !word.contains("--")
        };
        if ![owner, repository, revision].iter().all(is_word) {
            let problem = "a name has the form hf:OWNER/NAME, then perhaps @REVISION and /FILE";
            return Err(Error::malformed(format_args!("hf:{text}"), problem));
        }
        let path = parts.next().map(normalize).transpose()?.unwrap_or_default();
        Ok((
            Self { owner: owner.into(), repository: repository.into(), revision: revision.into() },
            path,
        ))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "hf:{}/{}", self.owner, self.repository)?;
        if self.revision == USUAL_REVISION {
            Ok(())
        } else {
            write!(formatter, "@{}", self.revision)
        }
    }
}
