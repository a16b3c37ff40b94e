//! From C's pointers to references. Each function needs a pointer that is NULL or valid.

use std::ffi::{CStr, c_char};
use std::slice;

use serde::de::DeserializeOwned;

use crate::status::{Failure, Result, bad_argument};

fn null(name: &str) -> Failure {
    bad_argument(format!("`{name}` is NULL"))
}

pub(crate) unsafe fn shared<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: see the module's comment.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

pub(crate) unsafe fn exclusive<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut T> {
    // SAFETY: see the module's comment.
    unsafe { pointer.as_mut() }.ok_or_else(|| null(name))
}

/// An empty array may be NULL.
pub(crate) unsafe fn array<'a, T>(first: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    match (len, first.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(null(name)),
        // SAFETY: see the module's comment.
        _ => Ok(unsafe { slice::from_raw_parts(first, len) }),
    }
}

pub(crate) unsafe fn array_mut<'a, T>(
    first: *mut T,
    len: usize,
    name: &str,
) -> Result<&'a mut [T]> {
    if first.is_null() {
        return Err(null(name));
    }
    // SAFETY: see the module's comment.
    Ok(unsafe { slice::from_raw_parts_mut(first, len) })
}

pub(crate) unsafe fn string<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    if text.is_null() {
        return Err(null(name));
    }
    // SAFETY: see the module's comment.
    let text = unsafe { CStr::from_ptr(text) };
    text.to_str().map_err(|_| bad_argument(format!("`{name}` is not UTF-8")))
}

/// A JSON object of options. NULL gives the defaults.
pub(crate) unsafe fn options<T: Default + DeserializeOwned>(json: *const c_char) -> Result<T> {
    if json.is_null() {
        return Ok(T::default());
    }
    // SAFETY: see the module's comment.
    serde_json::from_str(unsafe { string(json, "options")? })
        .map_err(|cause| bad_argument(format!("bad options: {cause}")))
}

/// Writes what `make` gives to `out`, which need not be initialised.
pub(crate) unsafe fn give<T>(out: *mut T, name: &str, make: impl FnOnce() -> Result<T>) -> Result {
    if out.is_null() {
        return Err(null(name));
    }
    // SAFETY: see the module's comment.
    unsafe { out.write(make()?) };
    Ok(())
}

/// Hands what `make` gives to the caller, until it comes back to [`free`].
pub(crate) unsafe fn create<T>(out: *mut *mut T, make: impl FnOnce() -> Result<T>) -> Result {
    // SAFETY: see the module's comment.
    unsafe { give(out, "out", || Ok(Box::into_raw(Box::new(make()?)))) }
}

pub(crate) unsafe fn free<T>(object: *mut T) {
    if !object.is_null() {
        // SAFETY: a valid object is one from `create`.
        drop(unsafe { Box::from_raw(object) });
    }
}
