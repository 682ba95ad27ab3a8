use std::fmt;
use std::str::FromStr;

use crate::Error;

macro_rules! dtypes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $bits:literal, $class:ident;)*) => {
        /// The type of a tensor's elements.
        ///
        /// Types narrower than a byte take one byte for each element in memory.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum DType {
            $($(#[$doc])* $variant,)*
        }

        impl DType {
            /// Every type.
            pub const ALL: &[DType] = &[$(Self::$variant),*];

            /// The name that NumPy uses, such as `float32`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The bits that carry one element's value; 0 for strings and variants.
            #[inline]
            pub const fn bits(self) -> usize {
                match self { $(Self::$variant => $bits,)* }
            }

            #[inline]
const fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)* }
            }
        }
    };
}

enum Class {
    Float,
    Signed,
    Unsigned,
    Other,
}

dtypes! {
    /// `f32`.
    F32 = "float32", 32, Float;
    /// `f64`.
    F64 = "float64", 64, Float;
    /// [`f16`](struct@crate::f16).
    F16 = "float16", 16, Float;
    /// [`bf16`](crate::bf16).
    BF16 = "bfloat16", 16, Float;
    /// `i8`.
    I8 = "int8", 8, Signed;
    /// `i16`.
    I16 = "int16", 16, Signed;
    /// `i32`.
    I32 = "int32", 32, Signed;
    /// `i64`.
    I64 = "int64", 64, Signed;
    /// `u8`.
    U8 = "uint8", 8, Unsigned;
    /// `u16`.
    U16 = "uint16", 16, Unsigned;
    /// `u32`.
    U32 = "uint32", 32, Unsigned;
    /// `u64`.
    U64 = "uint64", 64, Unsigned;
    /// `bool`.
    Bool = "bool", 8, Other;
    /// Two `f32`s: [`Complex32`](crate::Complex32).
    Complex64 = "complex64", 64, Other;
    /// Two `f64`s: [`Complex64`](crate::Complex64).
    Complex128 = "complex128", 128, Other;
    /// [`ByteString`](crate::ByteString).
    String = "string", 0, Other;
    /// [`Variant`](crate::Variant).
    Variant = "variant", 0, Other;
    /// An 8-bit float with NaN and no infinity.
    F8E4M3FN = "float8_e4m3fn", 8, Float;
    /// An 8-bit float with NaN in the place of negative zero.
    F8E4M3FNUZ = "float8_e4m3fnuz", 8, Float;
    /// An 8-bit float with IEEE infinities and NaN.
    F8E5M2 = "float8_e5m2", 8, Float;
    /// A wide-range 8-bit float with NaN in the place of negative zero.
    F8E5M2FNUZ = "float8_e5m2fnuz", 8, Float;
    /// An unsigned power of two.
    F8E8M0 = "float8_e8m0fnu", 8, Float;
    /// A finite 6-bit float.
    F6E2M3 = "float6_e2m3fn", 6, Float;
    /// A finite, wide-range 6-bit float.
    F6E3M2 = "float6_e3m2fn", 6, Float;
    /// A finite 4-bit float.
    F4E2M1 = "float4_e2m1fn", 4, Float;
    /// A 4-bit integer, held as an `i8`.
    I4 = "int4", 4, Signed;
    /// A 4-bit integer, held as a `u8`.
    U4 = "uint4", 4, Unsigned;
    /// A 2-bit integer, held as an `i8`.
    I2 = "int2", 2, Signed;
    /// A 2-bit integer, held as a `u8`.
    U2 = "uint2", 2, Unsigned;
}

impl DType {
    /// The bytes that one element takes in memory; `None` for strings and variants.
    #[inline]
    pub const fn size(self) -> Option<usize> {
        match self.bits() {
            0 => None,
            bits => Some(bits.div_ceil(8)),
        }
    }

    /// Whether this is a real floating-point type.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.class(), Class::Float)
    }

    /// Whether this is an integer type, signed or not.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// Whether this is a complex type.
    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::Complex64 | Self::Complex128)
    }

    /// The least and greatest value of an integer type.
    pub const fn integer_range(self) -> Option<(i128, i128)> {
        match self.class() {
            Class::Signed => Some((-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1)),
            Class::Unsigned => Some((0, (1 << self.bits()) - 1)),
            Class::Float | Class::Other => None,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Parses a [`name`](DType::name).
impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().copied().find(|dtype| dtype.name() == name);
        found.ok_or_else(|| Error::Malformed(format!("{name:?} is not a type such as float32")))
    }
}
