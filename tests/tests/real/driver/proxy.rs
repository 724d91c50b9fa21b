//! A way to the tests' broker on which requests and answers can be changed.

use std::io::{Read, Result, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};

use rdkafka::types::RDKafkaApiKey as Api;
use weir_tests::Rig;

const BROKER_PORT: u16 = 9092;

#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    Request(i16),
    Answer(i16),
}

/// Has the rig's hosts, but not the test's own clients, go through `edit`. It gives false to cut the connection.
pub fn interpose(rig: &Rig, edit: impl Fn(Frame, &mut [u8]) -> bool + Send + Sync + 'static) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    rig.configure(&format!("kafka.bootstrap.servers = \"127.0.0.1:{port}\""));
    let edit = Arc::new(move |frame, bytes: &mut [u8]| {
        if [Api::Metadata, Api::FindCoordinator].map(|api| Frame::Answer(api as i16)).contains(&frame) {
            let address = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
            replace(bytes, &address(BROKER_PORT), &address(port));
        }
        edit(frame, bytes)
    });
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let broker = TcpStream::connect(("127.0.0.1", BROKER_PORT)).unwrap();
            let (to_client, from_broker) = (client.try_clone().unwrap(), broker.try_clone().unwrap());
            // Answers come in the order of their requests, and do not say what they are.
            let (asked, unanswered) = mpsc::channel();
            let (edit_request, edit_answer) = (edit.clone(), edit.clone());
            relay(client, broker, move |bytes| {
                let api = i16::from_be_bytes([bytes[0], bytes[1]]);
                asked.send(api).is_ok() && edit_request(Frame::Request(api), bytes)
            });
            relay(from_broker, to_client, move |bytes| {
                unanswered.recv().is_ok_and(|api| edit_answer(Frame::Answer(api), bytes))
            });
        }
    });
}

/// Replaces each `old` by a `new` of the same length, and says whether there was one.
pub fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) -> bool {
    let places: Vec<_> = (0..bytes.len()).filter(|&place| bytes[place..].starts_with(old)).collect();
    places.iter().for_each(|&place| bytes[place..place + old.len()].copy_from_slice(new));
    !places.is_empty()
}

pub fn read_frame(from: &mut TcpStream) -> Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut bytes).map(|()| bytes)
}

pub fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes()[..], bytes].concat()
}

fn relay(mut from: TcpStream, mut to: TcpStream, edit: impl Fn(&mut [u8]) -> bool + Send + 'static) {
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        while let Ok(mut bytes) = read_frame(&mut from) {
            if !edit(&mut bytes) || to.write_all(&with_length(&bytes)).is_err() {
                break;
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}
