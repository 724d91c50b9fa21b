//! Java's own format for stores.
//!
//! The `jks` crate allocates whatever size a damaged file claims, and takes only passwords in ASCII.

use openssl::sha::Sha1;

use super::contents::{Contents, Passwords, Unopened};

pub const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
/// The only one that Java has written since 1.2.
const VERSION: usize = 2;
const KEY_ENTRY: usize = 1;
const CERTIFICATE_ENTRY: usize = 2;
const TIMESTAMP_BYTES: usize = 8;
/// The length of a SHA-1 digest, and of a key's salt.
const DIGEST_BYTES: usize = 20;
/// Java hashes this between the password and the store.
const WHITENER: &[u8] = b"Mighty Aphrodite";

/// As in Java, the certificates can be read without the password, which only guards them against change.
pub fn open(file: &[u8], passwords: Passwords) -> Result<Contents, Unopened> {
    let (body, digest) = file.split_last_chunk::<DIGEST_BYTES>().ok_or(Unopened::Malformed)?;
    let mut contents = read_entries(Reader(body)).ok_or(Unopened::Malformed)?;
    if passwords.store.is_some_and(|password| hash(password, &[WHITENER, body]) != *digest) {
        return Err(Unopened::StorePassword);
    }
    contents.key = match (contents.key, passwords.key) {
        (Some(protected), Some(password)) => Some(recover_key(&protected, password)?),
        _ => None,
    };
    Ok(contents)
}

/// The key is still encrypted.
fn read_entries(mut reader: Reader) -> Option<Contents> {
    if reader.take(MAGIC.len())? != MAGIC || reader.number(4)? != VERSION {
        return None;
    }
    let mut contents = Contents::default();
    for _ in 0..reader.number(4)? {
        let kind = reader.number(4)?;
        let _alias = reader.sized(2)?;
        reader.take(TIMESTAMP_BYTES)?;
        match kind {
            CERTIFICATE_ENTRY => contents.trusted.push(reader.certificate()?),
            KEY_ENTRY => {
                let key = reader.sized(4)?;
                let chain = (0..reader.number(4)?).map(|_| reader.certificate()).collect::<Option<_>>()?;
                if contents.key.is_none() {
                    contents.key = Some(key.to_vec());
                    contents.chain = chain;
                }
            }
            _ => return None,
        }
    }
    Some(contents)
}

/// Undoes Java's `KeyProtector`, whose key stream is a chain of hashes that starts from a salt.
fn recover_key(protected: &[u8], password: &str) -> Result<Vec<u8>, Unopened> {
    let (salt, encrypted, check) = split_protected_key(protected).ok_or(Unopened::Malformed)?;
    let mut key = Vec::new();
    let mut stream = *salt;
    for block in encrypted.chunks(DIGEST_BYTES) {
        stream = hash(password, &[&stream]);
        key.extend(block.iter().zip(stream).map(|(byte, mask)| byte ^ mask));
    }
    if hash(password, &[&key]) == *check { Ok(key) } else { Err(Unopened::KeyPassword) }
}

type Digest = [u8; DIGEST_BYTES];

/// Gives the salt, the encrypted key and the hash of the plain one, from an `EncryptedPrivateKeyInfo`.
fn split_protected_key(protected: &[u8]) -> Option<(&Digest, &[u8], &Digest)> {
    let mut fields = Reader(Reader(protected).der_value()?);
    let _algorithm = fields.der_value()?;
    let (salt, rest) = fields.der_value()?.split_first_chunk()?;
    let (encrypted, check) = rest.split_last_chunk()?;
    Some((salt, encrypted, check))
}

/// SHA-1 of the password in UTF-16, and then of the pieces.
fn hash(password: &str, pieces: &[&[u8]]) -> Digest {
    let mut hasher = Sha1::new();
    password.encode_utf16().for_each(|unit| hasher.update(&unit.to_be_bytes()));
    pieces.iter().for_each(|piece| hasher.update(piece));
    hasher.finish()
}

/// The bytes that are left. Each method gives `None` if they are too few.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// A big-endian number of `width` bytes.
    fn number(&mut self, width: usize) -> Option<usize> {
        self.take(width)?.iter().try_fold(0_usize, |sum, &byte| sum.checked_mul(256)?.checked_add(byte.into()))
    }

    /// Bytes that follow their count, which is `width` bytes long.
    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }

    fn certificate(&mut self) -> Option<Vec<u8>> {
        let _type = self.sized(2)?;
        Some(self.sized(4)?.to_vec())
    }

    /// The content of a DER value, whatever its tag.
    fn der_value(&mut self) -> Option<&'a [u8]> {
        let _tag = self.take(1)?;
        match self.number(1)? {
            short @ ..0x80 => self.take(short),
            long => self.sized(long - 0x80),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSWORDS: Passwords = Passwords { store: None, key: Some("password") };

    /// A store with one key, whose bytes are not those of any password. `keytool` makes real ones in `tests/`.
    fn store() -> Vec<u8> {
        let protected = [&[0x30, 0x81, 55, 0x30, 0, 0x04, 51][..], &[7; 51]].concat();
        let head = [&MAGIC[..], &[0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, b'a'], &[0; 8], &[0, 0, 0, 58]].concat();
        [&head[..], &protected, &[0, 0, 0, 1, 0, 1, b'X', 0, 0, 0, 2, 8, 9], &[0; DIGEST_BYTES]].concat()
    }

    #[test]
    fn a_store_that_is_cut_short_is_malformed() {
        let store = store();
        assert_eq!(open(&store, Passwords { store: None, key: None }).unwrap().chain, [[8, 9]]);
        assert_eq!(open(&store, PASSWORDS).err(), Some(Unopened::KeyPassword));
        for length in 0..store.len() {
            assert_eq!(open(&store[..length], PASSWORDS).err(), Some(Unopened::Malformed), "{length}");
        }
    }

    #[test]
    fn a_damaged_store_gives_no_key_whatever_sizes_it_claims() {
        let random = &mut fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let mut store = store();
            for _ in 0..random.usize(1..4) {
                let index = random.usize(..store.len());
                store[index] = if random.bool() { 0xff } else { random.u8(..) };
            }
            assert!(open(&store, PASSWORDS).ok().and_then(|contents| contents.key).is_none());
        }
    }
}
