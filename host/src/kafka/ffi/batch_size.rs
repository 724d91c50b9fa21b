//! Refuses a single record batch that would take too much memory once it is unpacked.
//!
//! Quirk "A batch is unpacked whatever its size".
//! So `build.rs` has the linker send three of librdkafka's decompressors through here. They fail as for damaged data,
//! which fails the consumer and loses nothing. Snappy cannot pack much, and is left alone.

use std::ffi::{c_int, c_void};
use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Buf;
use rdkafka::types::RDKafkaRespErr::{self, RD_KAFKA_RESP_ERR__BAD_COMPRESSION as BAD_COMPRESSION};

use super::unpacking::overhead_of_records;

/// How many times its own size a stream can hold, at most.
const MAX_GZIP_RATIO: usize = 1032;
const MAX_LZ4_RATIO: usize = 255;

static MAX_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

unsafe extern "C" {
    fn __real_rd_gz_decompress(packed: *const u8, size: c_int, unpacked_size: *mut u64) -> *mut c_void;
    fn __real_rd_kafka_lz4_decompress(
        broker: *mut c_void,
        has_proper_checksum: c_int,
        offset: i64,
        packed: *mut u8,
        size: usize,
        unpacked: *mut *mut c_void,
        unpacked_size: *mut usize,
    ) -> RDKafkaRespErr;
    fn __real_rd_kafka_zstd_decompress(
        broker: *mut c_void,
        packed: *mut u8,
        size: usize,
        unpacked: *mut *mut c_void,
        unpacked_size: *mut usize,
    ) -> RDKafkaRespErr;
}

/// Sets the limit for all consumers of the process.
pub fn limit_batch_bytes(bytes: usize) {
    MAX_BYTES.store(bytes, Relaxed);
}

/// The most that the batch which this thread reads may unpack to. It is none if its records alone are too many.
fn room() -> Option<usize> {
    MAX_BYTES.load(Relaxed).checked_sub(overhead_of_records())
}

fn gzip_fits(packed: &[u8], room: usize) -> bool {
    if packed.len().saturating_mul(MAX_GZIP_RATIO) <= room {
        return true;
    }
    let mut unpacked = flate2::bufread::GzDecoder::new(packed).take(room as u64 + 1);
    io::copy(&mut unpacked, &mut io::sink()).is_ok_and(|size| size <= room as u64)
}

/// The most that an LZ4 frame can unpack to, by the headers of its blocks. It is none if the frame is cut short.
fn most_in_lz4(mut frame: &[u8]) -> Option<usize> {
    const IS_STORED_AS_IT_IS: u32 = 1 << 31;
    let (_magic, flags, block_descriptor) =
        (frame.try_get_u32().ok()?, frame.try_get_u8().ok()?, frame.try_get_u8().ok()?);
    let if_flag = |flag: u8, bytes: usize| if flags & flag == 0 { 0 } else { bytes };
    let (content_size, dictionary_id, block_checksum) = (if_flag(0x08, 8), if_flag(0x01, 4), if_flag(0x10, 4));
    let max_block_bytes = 1 << (8 + 2 * (block_descriptor >> 4 & 7));
    // The header ends with a checksum of one byte.
    frame = frame.get(content_size + dictionary_id + 1..)?;

    let mut most = 0;
    loop {
        let header = frame.try_get_u32_le().ok()?;
        if header == 0 {
            return Some(most);
        }
        let size = (header & !IS_STORED_AS_IT_IS) as usize;
        most += if header & IS_STORED_AS_IT_IS == 0 { (size * MAX_LZ4_RATIO).min(max_block_bytes) } else { size };
        frame = frame.get(size + block_checksum..)?;
    }
}

/// # Safety
/// As for librdkafka's own: there are `size` bytes at `packed`, and `unpacked_size` can be written.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_gz_decompress(packed: *const u8, size: c_int, unpacked_size: *mut u64) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe {
        if !room().is_some_and(|room| size > 0 && gzip_fits(std::slice::from_raw_parts(packed, size as usize), room)) {
            return std::ptr::null_mut();
        }
        __real_rd_gz_decompress(packed, size, unpacked_size)
    }
}

/// # Safety
/// As for librdkafka's own: there are `size` bytes at `packed`, and the last two can be written.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_lz4_decompress(
    broker: *mut c_void,
    has_proper_checksum: c_int,
    offset: i64,
    packed: *mut u8,
    size: usize,
    unpacked: *mut *mut c_void,
    unpacked_size: *mut usize,
) -> RDKafkaRespErr {
    // SAFETY: the caller's promise.
    unsafe {
        let most = if size > 0 { most_in_lz4(std::slice::from_raw_parts(packed, size)) } else { None };
        if most.zip(room()).is_none_or(|(most, room)| most > room) {
            return BAD_COMPRESSION;
        }
        __real_rd_kafka_lz4_decompress(broker, has_proper_checksum, offset, packed, size, unpacked, unpacked_size)
    }
}

/// librdkafka holds the bytes of zstd to `receive.message.max.bytes` by itself, so only the records are counted.
///
/// # Safety
/// As for librdkafka's own: there are `size` bytes at `packed`, and the last two can be written.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_zstd_decompress(
    broker: *mut c_void,
    packed: *mut u8,
    size: usize,
    unpacked: *mut *mut c_void,
    unpacked_size: *mut usize,
) -> RDKafkaRespErr {
    if room().is_none() {
        return BAD_COMPRESSION;
    }
    // SAFETY: the caller's promise.
    unsafe { __real_rd_kafka_zstd_decompress(broker, packed, size, unpacked, unpacked_size) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_lz4_frame_counts_by_its_blocks_and_one_that_is_cut_short_is_refused() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..200 {
            // Blocks of at most 64 KiB, perhaps with checksums.
            let checksum_bytes = 4 * random.usize(..2);
            let mut frame = vec![0x04, 0x22, 0x4d, 0x18, 0x60 | (checksum_bytes as u8) << 2, 0x40, 0];
            let mut expected = 0;
            for _ in 0..random.usize(..5) {
                let (size, is_stored) = (random.usize(1..600), random.bool());
                frame.extend((size as u32 | u32::from(is_stored) << 31).to_le_bytes());
                frame.extend(std::iter::repeat_with(|| random.u8(..)).take(size + checksum_bytes));
                expected += if is_stored { size } else { (255 * size).min(64 << 10) };
            }
            frame.extend([0; 4]);
            assert_eq!(most_in_lz4(&frame), Some(expected));
            assert_eq!(most_in_lz4(&frame[..random.usize(..frame.len())]), None);
        }
    }
}
