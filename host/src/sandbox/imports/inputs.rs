//! The `inputs` interface: what a message has besides its value.

use wasmtime::Result;

use crate::sandbox::host_state::HostState;
use crate::sandbox::wit::{self, Header};

impl wit::inputs::Host for HostState {
    fn key(&mut self, input: u32) -> Result<Option<Vec<u8>>> {
        let key = self.inputs.get(input)?.record.key.as_deref();
        Ok(key.map(Vec::from))
    }

    fn headers(&mut self, input: u32) -> Result<Vec<Header>> {
        let headers = self.inputs.get(input)?.record.headers.iter();
        Ok(headers.map(|(name, value)| Header { name: name.into(), value: value.map(Vec::from) }).collect())
    }

    fn timestamp(&mut self, input: u32) -> Result<Option<i64>> {
        Ok(self.inputs.get(input)?.record.timestamp)
    }

    fn topic(&mut self, input: u32) -> Result<String> {
        Ok(self.inputs.get(input)?.origin.topic.to_string())
    }

    fn partition(&mut self, input: u32) -> Result<i32> {
        Ok(self.inputs.get(input)?.origin.partition)
    }

    fn offset(&mut self, input: u32) -> Result<i64> {
        Ok(self.inputs.get(input)?.origin.offset)
    }
}
