//! What the fields of a message take in memory, since two bytes of a file can become hundreds.

/// What a field takes once it is decoded.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Bytes for each time that the field occurs.
    pub each: usize,
    /// Bytes for each of its own in the file, if it is text or packed numbers.
    pub per_byte: usize,
    /// A message's fields, by number.
    pub fields: Option<fn(u64) -> Option<Layout>>,
    /// Whether its bytes stay in the file, and only their place is noted.
    pub is_located: bool,
}

impl Layout {
    const NOTHING: Self = Self { each: 0, per_byte: 0, fields: None, is_located: false };

    pub const fn message(fields: fn(u64) -> Option<Layout>) -> Self {
        Self { fields: Some(fields), ..Self::NOTHING }
    }

    /// Each place is two numbers, in a vector that may be half empty.
    pub const fn located(self) -> Self {
        Self { each: self.each + 4 * size_of::<u64>(), is_located: true, ..self }
    }

    pub fn field(self, number: u64) -> Option<Self> {
        self.fields?(number)
    }
}

/// A type that a field can have.
pub trait Decoded {
    const LAYOUT: Layout;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Decoded for $type {
            const LAYOUT: Layout = Layout { per_byte: 2 * size_of::<Self>(), ..Layout::NOTHING };
        }
    )*};
}

numbers!(bool, u8, i32, i64, u64, f32, f64);

impl Decoded for String {
    const LAYOUT: Layout = Vec::<u8>::LAYOUT;
}

impl<T: Decoded> Decoded for Option<T> {
    const LAYOUT: Layout = T::LAYOUT;
}

impl<T: Decoded> Decoded for Box<T> {
    const LAYOUT: Layout = Layout { each: T::LAYOUT.each + size_of::<T>(), ..T::LAYOUT };
}

/// A vector starts with room for four.
impl<T: Decoded> Decoded for Vec<T> {
    const LAYOUT: Layout = Layout { each: T::LAYOUT.each + 4 * size_of::<T>(), ..T::LAYOUT };
}
