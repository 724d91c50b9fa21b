//! The `outputs` interface: failing an input, and setting an output's route, key, headers or timestamp.

use bytes::Bytes;
use wasmtime::{Result, ensure};

use crate::message::Headers;
use crate::sandbox::World;
use crate::sandbox::staging::{Changes, Host};
use crate::sandbox::wit::{self, Header};

/// What holding one override costs the host, beyond the bytes of its value.
const OVERRIDE_BYTES: usize = 256;

impl wit::outputs::Host for Host {
    fn fail(&mut self, input: u32, reason: String) -> Result<()> {
        self.input(input)?;
        self.fail_input(input, &reason);
        self.meter.spend_output(0)
    }

    fn set_route(&mut self, output: u32, route: String) -> Result<()> {
        let overrides = self.overrides_of(output, route.len())?;
        overrides.route = Some(route);
        Ok(())
    }

    fn set_key(&mut self, output: u32, key: Option<Vec<u8>>) -> Result<()> {
        let size = key.as_ref().map_or(0, Vec::len);
        let overrides = self.overrides_of(output, size)?;
        overrides.key = Some(key.map(Bytes::from));
        Ok(())
    }

    fn set_headers(&mut self, output: u32, headers: Vec<Header>) -> Result<()> {
        let headers: Headers = headers.iter().map(|header| (&header.name[..], header.value.as_deref())).collect();
        let overrides = self.overrides_of(output, headers.packed().len())?;
        overrides.headers = Some(headers);
        Ok(())
    }

    fn set_timestamp(&mut self, output: u32, timestamp: i64) -> Result<()> {
        let overrides = self.overrides_of(output, 0)?;
        overrides.timestamp = Some(timestamp);
        Ok(())
    }
}

impl Host {
    /// Charges the guest for a value of `value_size` bytes, and gives the place for it.
    /// Whether the output exists is known only when the call returns.
    fn overrides_of(&mut self, output: u32, value_size: usize) -> Result<&mut Changes> {
        ensure!(self.world != World::Reducer, "a reducer cannot set an output's route, key, headers or timestamp");
        self.meter.spend_output(OVERRIDE_BYTES + value_size)?;
        Ok(self.changes.entry(output).or_default())
    }
}
