//! The `outputs` interface: failing an input, setting an output's route, key, headers or timestamp, and tombstones.

use bytes::Bytes;
use wasmtime::{Result, ensure};

use crate::message::Headers;
use crate::sandbox::effects::OutputOverrides;
use crate::sandbox::host_state::HostState;
use crate::sandbox::wit::{self, Header};
use crate::sandbox::world::World;

/// What holding one override costs the host, beyond the bytes of its value.
const OVERRIDE_BYTES: usize = 256;

impl wit::outputs::Host for HostState {
    fn fail(&mut self, input: u32, reason: String) -> Result<()> {
        self.check_input(input)?;
        self.fail_input(input, &reason);
        self.limiter.check_output()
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

    fn set_tombstone(&mut self, output: u32) -> Result<()> {
        ensure!(self.world != World::Reducer, "a reducer cannot emit a tombstone");
        let overrides = self.overrides_of(output, 0)?;
        overrides.is_tombstone = true;
        Ok(())
    }
}

impl HostState {
    /// Charges the guest for a value of `value_size` bytes, and gives the overrides to put it in.
    /// Whether the output exists is known only when the call returns.
    fn overrides_of(&mut self, output: u32, value_size: usize) -> Result<&mut OutputOverrides> {
        ensure!(self.world != World::Reducer, "a reducer cannot set an output's route, key, headers or timestamp");
        self.limiter.charge_output(OVERRIDE_BYTES + value_size)?;
        Ok(self.overrides.entry(output).or_default())
    }
}
