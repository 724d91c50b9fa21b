//! The `inputs` interface: what a message has besides its value.

use wasmtime::Result;

use crate::sandbox::staging::Host;
use crate::sandbox::wit::{self, Header};

impl wit::inputs::Host for Host {
    fn key(&mut self, input: u32) -> Result<Option<Vec<u8>>> {
        let key = self.input(input)?.record.key.as_deref();
        Ok(key.map(Vec::from))
    }

    fn headers(&mut self, input: u32) -> Result<Vec<Header>> {
        let headers = self.input(input)?.record.headers.iter();
        Ok(headers.map(|(name, value)| Header { name: name.into(), value: value.map(Vec::from) }).collect())
    }

    fn timestamp(&mut self, input: u32) -> Result<Option<i64>> {
        Ok(self.input(input)?.record.timestamp)
    }

    fn topic(&mut self, input: u32) -> Result<String> {
        Ok(self.input(input)?.origin.topic.to_string())
    }

    fn partition(&mut self, input: u32) -> Result<i32> {
        Ok(self.input(input)?.origin.partition)
    }

    fn offset(&mut self, input: u32) -> Result<i64> {
        Ok(self.input(input)?.origin.offset)
    }
}
