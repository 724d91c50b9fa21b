//! The `metrics` interface: a guest's values for the metrics that its part declares.

use wasmtime::Result;

use crate::sandbox::effects::StagedReading;
use crate::sandbox::host_state::HostState;
use crate::sandbox::wit::{self, metrics::Label};

impl wit::metrics::Host for HostState {
    fn record(&mut self, input: u32, name: String, value: f64, labels: Vec<Label>) -> Result<()> {
        self.check_input(input)?;

        let labels: Vec<_> = labels.into_iter().map(|Label { name, value }| (name, value)).collect();
        let reading = self.telemetry.meter.read_call(&name, value, &labels);
        self.limiter.charge_output(reading.size())?;
        self.effects.readings.push(StagedReading { input: input as usize, reading });
        Ok(())
    }
}
