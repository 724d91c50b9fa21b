//! Bounds the memory that compressed record batches take once they are unpacked.
//!
//! Quirk "A fetch is unpacked whole".
//! librdkafka limits a fetch by its compressed size and unpacks all of it, and a megabyte of zstd can hold gigabytes.
//! It has no setting or callback for that, and fetches small enough to be safe would cost a round trip for each batch.
//! So `build.rs` has the linker send two of its internal calls through here. One counts what is unpacked. The other
//! ends a partition's answer before the next batch once that is too much. A broker may cut an answer short in the same
//! way, so librdkafka then fetches from that batch again.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

/// What a connection may hold whatever the others do, so that a stuck application does not starve the rest.
const ASSURED_BYTES: usize = 4 << 20;
/// One connection may hold no more than the limit divided by this.
const SHARES: usize = 8;
/// What librdkafka allocates for each record.
const RECORD_OVERHEAD: usize = 384;

/// The version of the record batch format since Kafka 0.11, which Kafka calls its magic byte.
const MAGIC: u8 = 2;
/// In a batch's header, the number of records comes this many bytes after the magic byte.
const MAGIC_TO_COUNT: usize = 41;

/// The most unpacked bytes that all consumers of the process may hold.
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static HELD_BY_ALL: AtomicUsize = AtomicUsize::new(0);
/// The batches that are held, by the address of their bytes.
static UNPACKED: Mutex<BTreeMap<usize, Unpacked>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The bytes that one connection holds. Each connection has a thread, which unpacks what comes over it.
    static HELD: Arc<AtomicUsize> = Arc::default();
    /// The number of records in the batch that this thread is reading.
    static RECORDS: Cell<usize> = const { Cell::new(0) };
}

type Free = unsafe extern "C" fn(*mut c_void);

/// A batch of which some record has not been taken yet.
struct Unpacked {
    bytes: usize,
    held: Arc<AtomicUsize>,
    free: Free,
}

unsafe extern "C" {
    fn __real_rd_slice_peek(slice: *mut c_void, offset: usize, into: *mut u8, size: usize) -> usize;
    fn __real_rd_kafka_buf_new_shadow(start: *mut c_void, size: usize, free: Option<Free>) -> *mut c_void;
    /// Skips if `into` is null. If fewer bytes are left, it gives 0 and stays where it is.
    fn rd_slice_read(slice: *mut c_void, into: *mut u8, size: usize) -> usize;
}

/// Sets the limit for all consumers of the process together.
pub fn limit_unpacked_bytes(bytes: usize) {
    LIMIT.store(bytes, Relaxed);
}

/// What librdkafka will allocate for the records of the batch that this thread is about to unpack.
pub(super) fn overhead_of_records() -> usize {
    RECORDS.get() * RECORD_OVERHEAD
}

fn has_room() -> bool {
    let held = HELD.with(|held| held.load(Relaxed));
    if held < ASSURED_BYTES {
        return true;
    }
    let limit = LIMIT.load(Relaxed);
    held < limit / SHARES && HELD_BY_ALL.load(Relaxed) < limit
}

/// A consumer peeks at one byte only to learn the format of the batch that it is about to read.
///
/// # Safety
/// As for librdkafka's own: `slice` is live, and `into` has room for `size` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_slice_peek(slice: *mut c_void, offset: usize, into: *mut u8, size: usize) -> usize {
    // SAFETY: the caller's promise. The slice is the reader of an answer, which only this thread uses.
    unsafe {
        let peeked = __real_rd_slice_peek(slice, offset, into, size);
        // The formats before Kafka 0.11 nest their batches, and cannot be cut at each one.
        if peeked != 1 || *into != MAGIC {
            return peeked;
        }
        if has_room() {
            let mut count = [0; 4];
            __real_rd_slice_peek(slice, offset + MAGIC_TO_COUNT, count.as_mut_ptr(), count.len());
            RECORDS.set(usize::try_from(i32::from_be_bytes(count)).unwrap_or(0));
        } else {
            // Skips all that is left. That is less than 2 GiB, so trying each power of two gets past it.
            for bit in (0..31).rev() {
                rd_slice_read(slice, std::ptr::null_mut(), 1 << bit);
            }
        }
        peeked
    }
}

/// librdkafka hands over bytes that are to be freed only when it has unpacked a batch.
///
/// # Safety
/// As for librdkafka's own: `size` bytes at `start` live until `free` is called for them.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_buf_new_shadow(
    start: *mut c_void,
    size: usize,
    free: Option<Free>,
) -> *mut c_void {
    let Some(free) = free else {
        // SAFETY: the caller's promise.
        return unsafe { __real_rd_kafka_buf_new_shadow(start, size, None) };
    };

    let bytes = size + RECORDS.take() * RECORD_OVERHEAD;
    let held = HELD.with(Arc::clone);
    held.fetch_add(bytes, Relaxed);
    HELD_BY_ALL.fetch_add(bytes, Relaxed);
    UNPACKED.lock().insert(start.addr(), Unpacked { bytes, held, free });

    // SAFETY: the caller's promise, and `release` calls its `free`.
    unsafe { __real_rd_kafka_buf_new_shadow(start, size, Some(release)) }
}

/// Frees a batch, and takes its bytes off the counts.
///
/// # Safety
/// The bytes at `start` are not used again.
unsafe extern "C" fn release(start: *mut c_void) {
    let Some(Unpacked { bytes, held, free }) = UNPACKED.lock().remove(&start.addr()) else { return };
    held.fetch_sub(bytes, Relaxed);
    HELD_BY_ALL.fetch_sub(bytes, Relaxed);
    // SAFETY: the caller's promise, and this is the function that came with them.
    unsafe { free(start) }
}
