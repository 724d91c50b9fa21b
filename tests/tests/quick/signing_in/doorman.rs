//! As much of a broker as it takes to see what a client signs in with.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc::{self, Sender};

use weir_tests::*;

const METADATA: u8 = 3;
const SASL_HANDSHAKE: u8 = 17;
const API_VERSIONS: u8 = 18;
const SASL_AUTHENTICATE: u8 = 36;

/// What a client has shown.
#[derive(Debug)]
pub struct Login {
    pub token: String,
    /// Each as `name=value`.
    pub extensions: Vec<String>,
}

/// A rig whose clients sign in with these entries under `kafka`, at an address where nothing is answered yet.
pub struct Doorman {
    pub rig: Rig,
    listener: TcpListener,
}

impl Doorman {
    pub fn new(entries: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let rig = Rig::on(&listener.local_addr().unwrap().to_string());
        rig.configure(&format!("logLevel = FINEST\nkafka {{\nsecurity.protocol = SASL_PLAINTEXT\n{entries}\n}}"));
        Self { rig, listener }
    }

    /// `weir status`, in a home of its own.
    pub fn status(&self) -> Command {
        let mut command = self.rig.command(&["status"]);
        command.env("HOME", self.rig.path("home"));
        command
    }

    /// Runs a command until it signs in. It must have had nothing to warn of, and must not have logged its token.
    #[track_caller]
    pub fn login_of(&self, command: &mut Command) -> Login {
        let client = Host::start(command);
        let (sender, logins) = mpsc::channel();
        let next_login = || {
            while let Ok((stream, _)) = self.listener.accept() {
                let sender = sender.clone();
                std::thread::spawn(move || serve(stream, &sender));
            }
            (logins.try_recv().ok(), client.log())
        };
        let (login, log) = until(next_login, |(login, log)| login.is_some() || log.contains("weir: "));
        let login = login.unwrap_or_else(|| panic!("{log}"));
        assert!(!log.contains("no effect") && !log.contains("s3cret") && !log.contains(&login.token), "{log}");
        login
    }
}

fn serve(mut stream: TcpStream, logins: &Sender<Login>) -> io::Result<()> {
    loop {
        let mut size = [0; 4];
        stream.read_exact(&mut size)?;
        let mut request = vec![0; u32::from_be_bytes(size) as usize];
        stream.read_exact(&mut request)?;

        let (kind, correlation_id) = (request[1], &request[4..8]);
        let body = match kind {
            API_VERSIONS => {
                let apis = [METADATA, SASL_HANDSHAKE, SASL_AUTHENTICATE].map(|kind| [0, kind, 0, 0, 0, 1, 0]);
                [&[0, 0, apis.len() as u8 + 1][..], &apis.concat(), &[0; 5]].concat()
            }
            SASL_HANDSHAKE if request.ends_with(b"OAUTHBEARER") => b"\0\0\0\0\0\x01\0\x0bOAUTHBEARER".to_vec(),
            SASL_AUTHENTICATE => {
                let _ = logins.send(parse_login(&String::from_utf8_lossy(&request)));
                continue;
            }
            _ => return Ok(()),
        };
        stream.write_all(&[&(4 + body.len() as u32).to_be_bytes(), correlation_id, &body].concat())?;
    }
}

/// The first message of RFC 7628.
fn parse_login(request: &str) -> Login {
    let (_, pairs) = request.split_once("\x01auth=Bearer ").unwrap();
    let mut pairs = pairs.split('\x01').filter(|pair| !pair.is_empty()).map(String::from);
    Login { token: pairs.next().unwrap(), extensions: pairs.collect() }
}
