//! Makes C functions of Rust ones. Each checks for null arguments, catches panics, and turns a
//! failure into a status.
//!
//! A handle is a reference, or a box where the header passes its ownership. The header's rules are
//! then Rust's: a handle is alive, and nothing else uses one that is being changed or released.

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::ptr;

use super::memory::AllocatorHandle;
use crate::array::{Array, PathText, Room, Text};
use crate::failure::{Code, Failure, Result, catching_panics, invalid, unsupported};

/// The address of a C function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Slot(*const ());

// SAFETY: it points to code, which never changes.
unsafe impl Sync for Slot {}

impl Slot {
    pub fn address(self) -> *const () {
        self.0
    }
}

/// Stands for one place in the table.
pub trait Named {
    const NAME: &str;
}

pub const fn slot<N: Named, F: Function<N, Arguments>, Arguments>(_: F) -> Slot {
    Slot(F::ADDRESS)
}

/// Where a function puts a result.
pub struct Out<'a, T>(&'a mut MaybeUninit<T>);

impl<T> Out<'_, T> {
    pub fn set(self, value: T) -> Result {
        self.0.write(value);
        Ok(())
    }
}

/// Where a function puts a handle that the caller will release.
pub type New<'a, T> = Out<'a, Box<T>>;

/// A parameter, as it is made from what C passes.
pub trait Argument: Sized {
    type Raw;

    /// `None` for a null pointer that may not be null.
    fn from_raw(raw: Self::Raw) -> Option<Self>;
}

macro_rules! arguments {
    ($([$($generics:tt)*] $type:ty: $raw:ty => $convert:expr;)*) => {$(
        impl<$($generics)*> Argument for $type {
            type Raw = $raw;

            fn from_raw(raw: $raw) -> Option<Self> {
                $convert(raw)
            }
        }
    )*};
}

arguments! {
    ['a, T] &'a T: Option<&'a T> => Option::from;
    ['a, T] &'a mut T: Option<&'a mut T> => Option::from;
    ['a, T] Out<'a, T>: Option<&'a mut MaybeUninit<T>> => |it: Self::Raw| it.map(Out);
    [] AllocatorHandle: Option<Self> => Option::from;
    [T] Option<T>: Self => Some;
    [T] *mut T: Self => Some;
    [T] Array<T>: Self => Some;
    [T] Room<T>: Self => Some;
    [] Text: Self => Some;
    [] PathText: Self => Some;
    [] Code: Self => Some;
    [] bool: Self => Some;
    [] i32: Self => Some;
    [] u32: Self => Some;
    [] i64: Self => Some;
    [] usize: Self => Some;
}

/// What a function returns, and what C gets for it. One that has no status can only give a zero.
pub trait Answer: Sized {
    type Raw;

    fn into_raw(outcome: Result<Self>) -> Self::Raw;
}

macro_rules! answers {
    ($([$($generics:tt)*] $type:ty: $raw:ty => $convert:expr;)*) => {$(
        impl<$($generics)*> Answer for $type {
            type Raw = $raw;

            fn into_raw(outcome: Result<Self>) -> $raw {
                $convert(outcome)
            }
        }
    )*};
}

answers! {
    [] Result: Option<Box<Failure>> => |it: Result<Result>| it.flatten().err().map(Box::new);
    [T] Box<T>: Option<Self> => Result::ok;
    [T] *const T: Self => |it: Result<_>| it.unwrap_or(ptr::null());
    [] (): Self => Result::unwrap_or_default;
    [] bool: Self => Result::unwrap_or_default;
    [] u32: Self => Result::unwrap_or_default;
    [] Code: Self => Result::unwrap_or_default;
}

/// A function item, with the C function that calls it under the name `N`.
pub trait Function<N, Arguments>: Copy {
    const ADDRESS: *const ();
}

struct Exported<N, F>(PhantomData<(N, F)>);

macro_rules! functions {
    ($($name:ident($($A:ident $position:literal),*);)*) => {$(
        impl<N: Named, F: Copy> Exported<N, F> {
            extern "C" fn $name<R: Answer, $($A: Argument),*>($($A: $A::Raw),*) -> R::Raw
            where
                F: Fn($($A),*) -> R,
            {
                const { assert!(size_of::<F>() == 0) };
                // SAFETY: the type has no bytes and is `Copy`, and `slot` was given a value of it.
                let function: F = unsafe { mem::zeroed() };
                R::into_raw(catching_panics(|| {
                    Ok(function($($A::from_raw($A).ok_or_else(|| null(N::NAME, $position))?),*))
                }))
            }
        }

        impl<N: Named, F, R: Answer, $($A: Argument),*> Function<N, ($($A,)*)> for F
        where
            F: Fn($($A),*) -> R + Copy,
        {
            const ADDRESS: *const () = Exported::<N, F>::$name::<R, $($A),*> as *const ();
        }
    )*};
}

functions! {
    call0();
    call1(A 1);
    call2(A 1, B 2);
    call3(A 1, B 2, C 3);
    call4(A 1, B 2, C 3, D 4);
    call5(A 1, B 2, C 3, D 4, E 5);
    call6(A 1, B 2, C 3, D 4, E 5, G 6);
    call7(A 1, B 2, C 3, D 4, E 5, G 6, H 7);
    call8(A 1, B 2, C 3, D 4, E 5, G 6, H 7, I 8);
    call10(A 1, B 2, C 3, D 4, E 5, G 6, H 7, I 8, J 9, K 10);
}

#[cold]
fn null(function: &str, position: usize) -> Failure {
    invalid(format_args!("argument {position} of {function} is null"))
}

// These serve many places. A C function may leave its last arguments unread.

pub fn left_out<N: Named>() -> Result {
    Err(unsupported(N::NAME))
}

/// For a setting that could change only how ONNX Runtime itself uses time and memory, or what it logs.
pub fn no_effect(_: &()) -> Result {
    Ok(())
}

/// For a function that has no status, and takes a handle which nothing here gives out.
pub fn zero() -> *const () {
    ptr::null()
}

pub fn create<T: Default>(out: New<T>) -> Result {
    out.set(Box::default())
}

pub fn release<T>(_: Option<Box<T>>) {}
