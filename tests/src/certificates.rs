//! Certificates for TLS on loopback.

use std::process::Command;

use crate::finished::Finished;

/// Makes `ca.crt`, an unrelated `stranger.crt`, and for `own` a certificate, its key and both in two kinds of store.
pub fn certificates() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for arguments in [
        format!("{new} -subj /CN=ca -keyout ca.key -out ca.crt"),
        format!("{new} -subj /CN=stranger -keyout stranger.key -out stranger.crt"),
        format!(
            "{new} -subj /CN=own -keyout own.key -out own.crt -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ),
        "pkcs12 -export -in own.crt -inkey own.key -out own.p12 -passout pass:secret-store".into(),
    ] {
        Finished::of(Command::new("openssl").args(arguments.split(' ')).current_dir(&folder), b"").succeeded();
    }
    let read = |name| std::fs::read(folder.path().join(name)).unwrap();
    std::fs::write(folder.path().join("own.pem"), [read("own.key"), read("own.crt")].concat()).unwrap();
    folder
}
