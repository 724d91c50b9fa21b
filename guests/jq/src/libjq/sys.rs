//! The declarations of `jv.h`, `jq.h` and `weir.c` that weir uses.
//!
//! A function consumes each `Jv` that it is given, unless a comment says that it borrows.

use std::ffi::{c_char, c_int, c_void};

/// C's `jv`. Its fields are private to jq.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Jv([u64; 2]);

/// C's `jq_state`.
pub type State = c_void;
pub type Callback = extern "C" fn(data: *mut c_void, value: Jv);

/// `WEIR_PARSE_KEEP_SPELLING`.
pub const KEEP_SPELLING: c_int = 8;

unsafe extern "C" {
    pub safe fn jv_null() -> Jv;
    pub safe fn jv_number(number: f64) -> Jv;
    pub safe fn jv_object() -> Jv;
    pub fn jv_number_with_literal(text: *const c_char) -> Jv;
    pub fn jv_string_sized(text: *const u8, length: c_int) -> Jv;
    pub fn jv_parse_custom_flags(text: *const c_char, flags: c_int) -> Jv;

    pub fn jv_free(value: Jv);
    pub fn jv_equal(left: Jv, right: Jv) -> c_int;
    pub fn jv_dump_string(value: Jv, flags: c_int) -> Jv;
    pub fn jv_string_length_bytes(string: Jv) -> c_int;
    pub fn jv_array_length(array: Jv) -> c_int;
    pub fn jv_array_get(array: Jv, index: c_int) -> Jv;
    pub fn jv_object_get(object: Jv, name: Jv) -> Jv;
    pub fn jv_object_set(object: Jv, name: Jv, value: Jv) -> Jv;
    pub fn jv_invalid_with_msg(error: Jv) -> Jv;
    pub fn jv_invalid_has_msg(invalid: Jv) -> c_int;
    pub fn jv_invalid_get_msg(invalid: Jv) -> Jv;

    // These borrow.
    pub fn jv_copy(value: Jv) -> Jv;
    pub fn jv_get_kind(value: Jv) -> c_int;
    pub fn jv_number_value(number: Jv) -> f64;
    pub fn jv_number_get_literal(number: Jv) -> *const c_char;
    pub fn jv_string_value(string: Jv) -> *const u8;
    pub fn jv_object_iter(object: Jv) -> c_int;
    pub fn jv_object_iter_next(object: Jv, position: c_int) -> c_int;
    pub fn jv_object_iter_valid(object: Jv, position: c_int) -> c_int;
    pub fn jv_object_iter_key(object: Jv, position: c_int) -> Jv;
    pub fn jv_object_iter_value(object: Jv, position: c_int) -> Jv;
    pub fn weir_spelling(number: Jv) -> *const c_char;

    pub safe fn jq_init() -> *mut State;
    pub fn jq_teardown(state: *mut *mut State);
    pub fn jq_set_error_cb(state: *mut State, callback: Option<Callback>, data: *mut c_void);
    pub fn jq_set_debug_cb(state: *mut State, callback: Option<Callback>, data: *mut c_void);
    pub fn jq_set_stderr_cb(state: *mut State, callback: Option<Callback>, data: *mut c_void);
    pub fn jq_compile_args(state: *mut State, filter: *const c_char, variables: Jv) -> c_int;
    pub fn jq_start(state: *mut State, input: Jv, flags: c_int);
    pub fn jq_next(state: *mut State) -> Jv;
    pub fn jq_get_error_message(state: *mut State) -> Jv;

    pub safe fn onig_set_parse_depth_limit(depth: u32) -> c_int;
    pub static mut weir_is_redacting: bool;
    pub static mut weir_marks: usize;
}
