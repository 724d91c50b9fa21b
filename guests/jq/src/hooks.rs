//! The functions that the patched jq calls. `libjq/weir.h` declares them.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::{ptr, slice};

use libc::tm;

use crate::libjq::Value;
use crate::{compile, integers, time};

#[unsafe(no_mangle)]
unsafe extern "C" fn weir_correct(name: *const c_char, result: Value, operands: *const Value, count: usize) -> Value {
    // SAFETY: jq passes a C string, and lends that many numbers.
    let (name, operands) = unsafe { (CStr::from_ptr(name), slice::from_raw_parts(operands, count)) };
    integers::correct(&name.to_string_lossy(), result, operands)
}

#[unsafe(no_mangle)]
extern "C" fn weir_compare_integers(left: &Value, right: &Value) -> c_int {
    integers::compare(left, right) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weir_note_use(name: *const c_char) {
    // SAFETY: jq passes a C string.
    let name = unsafe { CStr::from_ptr(name) };
    compile::note_use(&name.to_string_lossy());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weir_load_module(path: *const c_char, is_raw: bool) -> Value {
    // SAFETY: jq passes a C string.
    let path = unsafe { CStr::from_ptr(path) };
    compile::load_module(&path.to_string_lossy(), is_raw)
}

/// As C's `strftime`, but for the zero at the end, which jq does not read.
#[unsafe(no_mangle)]
unsafe extern "C" fn weir_strftime(buffer: *mut u8, size: usize, format: *const c_char, time: &tm) -> usize {
    // A time that is out of range has no zone.
    if time.__tm_zone.is_null() {
        return 0;
    }
    // SAFETY: these are C strings.
    let (format, zone) = unsafe { (CStr::from_ptr(format), CStr::from_ptr(time.__tm_zone)) };
    let Some(text) = time::format(format.to_bytes(), time, &zone.to_string_lossy(), size - 1) else { return 0 };
    // SAFETY: the text is shorter than jq's buffer.
    unsafe { buffer.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
    text.len()
}

/// As C's `strptime`.
#[unsafe(no_mangle)]
unsafe extern "C" fn weir_strptime(text: *const c_char, format: *const c_char, time: &mut tm) -> *const u8 {
    // SAFETY: jq passes two C strings.
    let (text, format) = unsafe { (CStr::from_ptr(text), CStr::from_ptr(format)) };
    time::parse(text.to_bytes(), format.to_bytes(), time).map_or(ptr::null(), <[u8]>::as_ptr)
}
