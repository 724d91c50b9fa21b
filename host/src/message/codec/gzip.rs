//! gzip for whole buffers, with one compressor and one decompressor for each thread.

use std::cell::RefCell;

use libdeflater::{CompressionLvl, Compressor, Decompressor};

use crate::message::malformed::Malformed;

const FASTEST_LEVEL: i32 = 1;
/// Deflate cannot make data smaller by more than this factor.
const BEST_RATIO: usize = 1032;

thread_local! {
    static COMPRESSOR: RefCell<Compressor> =
        RefCell::new(Compressor::new(CompressionLvl::new(FASTEST_LEVEL).unwrap_or_default()));
    static DECOMPRESSOR: RefCell<Decompressor> = RefCell::new(Decompressor::new());
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        let mut packed = vec![0; compressor.gzip_compress_bound(plain.len())];
        let length = compressor.gzip_compress(plain, &mut packed).expect("the buffer has the size of the bound");
        packed.truncate(length);
        packed
    })
}

/// Unpacks no more than the trailer declares, so a bomb is refused before it costs anything.
pub fn gunzip(packed: &[u8], max_size: usize) -> Result<Vec<u8>, Malformed> {
    let damaged = || Malformed::new("damaged gzip");
    let trailer = packed.last_chunk().ok_or_else(damaged)?;
    let declared_size = u32::from_le_bytes(*trailer) as usize;
    if declared_size / BEST_RATIO > packed.len() {
        return Err(damaged());
    }
    if declared_size > max_size {
        return Err(Malformed::too_large(declared_size, max_size));
    }

    let mut plain = vec![0; declared_size];
    match DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.gzip_decompress(packed, &mut plain)) {
        Ok(_) => Ok(plain),
        Err(_) => Err(damaged()),
    }
}
