use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::{Budget, Reservation};

/// An element of a string tensor: bytes that are usually, but not always, UTF-8. Clones share them.
///
/// One that is made inside a [`Budget::scope`] counts until its last clone is dropped.
#[derive(Clone, Default)]
pub struct ByteString(Option<Arc<Text>>);

struct Text {
    bytes: Box<[u8]>,
    reservation: Reservation,
}

impl ByteString {
    /// About what a string takes besides its bytes.
    pub const OVERHEAD: usize = 80;

    /// The text, if the bytes are UTF-8.
    pub fn to_str(&self) -> Result<&str, std::str::Utf8Error> {
        std::str::from_utf8(self)
    }

    pub(crate) fn hand_over(&self) {
        self.0.iter().for_each(|text| text.reservation.hand_over());
    }
}

impl Deref for ByteString {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |text| &text.bytes)
    }
}

impl From<&[u8]> for ByteString {
    fn from(bytes: &[u8]) -> Self {
        bytes.to_vec().into()
    }
}

impl From<Vec<u8>> for ByteString {
    fn from(bytes: Vec<u8>) -> Self {
        Self((!bytes.is_empty()).then(|| {
            let reservation = Budget::charge(bytes.len() + Self::OVERHEAD);
            Arc::new(Text { bytes: bytes.into(), reservation })
        }))
    }
}

impl From<&str> for ByteString {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for ByteString {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl PartialEq for ByteString {
    fn eq(&self, other: &Self) -> bool {
        self[..] == other[..]
    }
}

impl Eq for ByteString {}

impl PartialOrd for ByteString {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ByteString {
    fn cmp(&self, other: &Self) -> Ordering {
        self[..].cmp(other)
    }
}

impl Hash for ByteString {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self[..].hash(state);
    }
}

impl fmt::Display for ByteString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self))
    }
}

impl fmt::Debug for ByteString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", String::from_utf8_lossy(self))
    }
}
