//! The caller's pointers, turned into Rust values.
//!
//! Every export asks the same of its caller: a pointer is null, or else points to a C string (text
//! that ends in a NUL), to the stated number of elements, or to a struct of the stated `size`. Null
//! is an error, except for an empty array.

use std::ffi::{CStr, c_char, c_int};
use std::marker::PhantomData;
use std::slice;

use crate::status::{Failure, PM_ERROR_ARGUMENT};

#[cold]
fn null() -> Failure {
    Failure::new(PM_ERROR_ARGUMENT, c"a pointer argument is null")
}

pub(crate) fn count(n: c_int) -> Result<usize, Failure> {
    n.try_into().map_err(|_| Failure::new(PM_ERROR_ARGUMENT, c"the count is negative"))
}

#[inline]
pub(crate) unsafe fn text<'a>(text: *const c_char) -> Result<&'a [u8], Failure> {
    // SAFETY: a pointer that is not null is to a C string.
    if text.is_null() { Err(null()) } else { Ok(unsafe { CStr::from_ptr(text) }.to_bytes()) }
}

/// An empty array may be null.
#[inline]
pub(crate) unsafe fn array<'a, T>(first: *const T, length: usize) -> Result<&'a [T], Failure> {
    match (length, first.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(null()),
        // SAFETY: an array that is not null has `length` elements.
        _ => Ok(unsafe { slice::from_raw_parts(first, length) }),
    }
}

/// Room for results. It may be uninitialised, so no reference to it is ever formed.
pub(crate) struct Output<T> {
    first: *mut u8,
    length: usize,
    stride: usize,
    /// Bytes at the start of each element that stay the caller's.
    kept: usize,
    holds: PhantomData<T>,
}

impl<T: Copy> Output<T> {
    #[inline]
    pub unsafe fn array(first: *mut T, length: usize) -> Result<Self, Failure> {
        if first.is_null() && length > 0 {
            return Err(null());
        }
        Ok(Self {
            first: first.cast(),
            length,
            stride: size_of::<T>(),
            kept: 0,
            holds: PhantomData,
        })
    }

    /// For structs that begin with their `size`. The first one's holds for all.
    ///
    /// No struct has grown yet. When one does, this must accept its first size too.
    pub unsafe fn sized(first: *mut T, length: usize) -> Result<Self, Failure> {
        // SAFETY: the caller's promise is passed on.
        let mut output = unsafe { Self::array(first, length) }?;
        if length > 0 {
            // SAFETY: the first struct exists, and the caller has set its first field.
            output.stride = unsafe { first.cast::<usize>().read() };
            output.kept = size_of::<usize>();
        }
        // The upper limit catches most sizes that were left uninitialised.
        if !(size_of::<T>()..=4096).contains(&output.stride) || output.stride % align_of::<T>() != 0
        {
            return Err(Failure::new(PM_ERROR_ARGUMENT, c"set the struct's `size` to its sizeof"));
        }
        Ok(output)
    }

    #[inline]
    pub fn element(&self, index: usize) -> *mut T {
        assert!(index < self.length);
        self.first.wrapping_add(index * self.stride).cast()
    }

    #[inline]
    pub fn set(&self, index: usize, value: T) {
        let (to, from) = (self.element(index).cast::<u8>(), (&raw const value).cast::<u8>());
        // SAFETY: the element exists, and has room for a `T`.
        unsafe {
            to.add(self.kept)
                .copy_from_nonoverlapping(from.add(self.kept), size_of::<T>() - self.kept)
        };
    }
}
