use std::convert::identity;
use std::fmt::Debug;

use crate::rounding::{odd_f32, odd_f64};
use crate::storage::{Elements, Storage};
use crate::{ByteString, Complex32, Complex64, DType, Error, Result, Variant, bf16, f16};

/// A Rust type that a tensor can hold.
pub trait Element: Stored + Clone + Debug + Default + Send + Sync + 'static {
    /// The matching type tag.
    const DTYPE: DType;
}

/// How an element type lies in [`Storage`]. Being unnameable outside, it seals [`Element`].
pub trait Stored: Sized {
    fn adopt(values: Vec<Self>) -> Storage;
    fn copy(values: &[Self]) -> Storage;
    /// The vector that [`adopt`](Self::adopt) was given, if the storage is that.
    fn take(storage: &mut Storage) -> Option<Vec<Self>>;
    fn view(storage: &Storage, count: usize) -> Result<&[Self]>;
    fn view_mut(storage: &mut Storage, count: usize) -> Option<&mut [Self]>;
}

macro_rules! plain_elements {
    ($casts:path, $to_stored:expr, $from_stored:expr; $($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl Stored for $type {
            fn adopt(values: Vec<Self>) -> Storage {
                Storage::adopting(Elements::Adopted(Box::new($to_stored(values))))
            }

            fn copy(values: &[Self]) -> Storage {
                Storage::copy_of(bytemuck::cast_slice(values))
            }

            fn take(storage: &mut Storage) -> Option<Vec<Self>> {
                storage.take_vec().map($from_stored)
            }

            #[inline]
            fn view(storage: &Storage, count: usize) -> Result<&[Self]> {
                use $casts as casts;
                let bytes = storage.bytes(count * size_of::<Self>())?;
                casts::try_cast_slice(bytes).map_err(|_| Error::no_byte_form(Self::DTYPE))
            }

            #[inline]
            fn view_mut(storage: &mut Storage, count: usize) -> Option<&mut [Self]> {
                use $casts as casts;
                casts::try_cast_slice_mut(storage.bytes_mut().get_mut(..count * size_of::<Self>())?).ok()
            }
        }
    )*};
}

plain_elements!(
    bytemuck, identity, identity;
    f32 => F32, f64 => F64, f16 => F16, bf16 => BF16, i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    Complex32 => Complex64, Complex64 => Complex128
);
// A checked cast reads every element, which only a type with invalid values needs.
plain_elements!(crate::bools, bools_to_bytes, bytes_to_bools; bool => Bool);

/// Any byte may be written to a tensor, so it keeps `bool`s as bytes. `collect` reuses the memory.
fn bools_to_bytes(bools: Vec<bool>) -> Vec<u8> {
    bools.into_iter().map(u8::from).collect()
}

fn bytes_to_bools(bytes: Vec<u8>) -> Vec<bool> {
    bytes.into_iter().map(|byte| byte != 0).collect()
}

macro_rules! owning_elements {
    ($($type:ty => $dtype:ident in $elements:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl Stored for $type {
            fn adopt(values: Vec<Self>) -> Storage {
                Storage::adopting(Elements::$elements(values))
            }

            fn copy(values: &[Self]) -> Storage {
                Self::adopt(values.to_vec())
            }

            fn take(storage: &mut Storage) -> Option<Vec<Self>> {
                storage.take_vec()
            }

            fn view(storage: &Storage, count: usize) -> Result<&[Self]> {
                match &storage.elements {
                    Elements::$elements(values) if count <= values.len() => Ok(&values[..count]),
                    _ => Err(Error::no_byte_form(Self::DTYPE)),
                }
            }

            fn view_mut(storage: &mut Storage, count: usize) -> Option<&mut [Self]> {
                let Elements::$elements(values) = &mut storage.elements else { return None };
                values.get_mut(..count)
            }
        }
    )*};
}

owning_elements!(ByteString => String in Strings, Variant => Variant in Variants);

/// An element that is a real number (or a `bool`), with conversions that behave like `as`.
pub trait Real: Element + Copy + PartialOrd {
    /// The nearest `f64`.
    fn to_f64(self) -> f64;
    /// Rounds to a float; truncates and saturates to an integer.
    fn from_f64(value: f64) -> Self;
    /// Exact for integers; truncates a float.
    fn to_i128(self) -> i128;
    /// Rounds to a float; wraps to an integer.
    fn from_i128(value: i128) -> Self;
}

macro_rules! reals {
    ($($type:ty),* => |$x:ident| $to_f64:expr, $from_f64:expr, $to_i128:expr, $from_i128:expr) => {$(
        impl Real for $type {
            #[inline]
            fn to_f64(self) -> f64 {
                let $x = self;
                $to_f64
            }

            #[inline]
            fn from_f64($x: f64) -> Self {
                $from_f64
            }

            #[inline]
            fn to_i128(self) -> i128 {
                let $x = self;
                $to_i128
            }

            #[inline]
            fn from_i128($x: i128) -> Self {
                $from_i128
            }
        }
    )*};
}

reals!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64 => |x| x as f64, x as Self, x as i128, x as Self);
reals!(f16, bf16 => |x| x.into(), Self::from_f32(odd_f32(x)), f32::from(x) as i128, Real::from_f64(odd_f64(x)));
reals!(bool => |x| x.into(), x != 0.0, x.into(), x != 0);

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, or `$other` if that is not [`Real`].
///
/// ```
/// use tenrun_tensor::{DType, match_real};
///
/// assert_eq!(match_real!(DType::I16, T => size_of::<T>(), _ => 0), 2);
/// ```
#[macro_export]
macro_rules! match_real {
    ($dtype:expr, $T:ident => $body:expr, _ => $other:expr) => {
        $crate::match_types!(
            $dtype,
            [f32, f64, $crate::f16, $crate::bf16, i8, i16, i32, i64, u8, u16, u32, u64, bool],
            $T => $body,
            _ => $other
        )
    };
}

/// Like [`match_real!`], over the listed element types.
#[macro_export]
macro_rules! match_types {
    ($dtype:expr, [$($type:ty),*], $T:ident => $body:expr, _ => $other:expr) => {
        match $dtype {
            $(<$type as $crate::Element>::DTYPE => {
                type $T = $type;
                $body
            })*
            _ => $other,
        }
    };
}
