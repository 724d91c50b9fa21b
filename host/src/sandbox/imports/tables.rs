//! The `tables` interface: lookups in the tables that a part lists.

use wasmtime::Result;

use crate::sandbox::host_state::HostState;
use crate::sandbox::wit;
use crate::state::StateError;
use crate::telemetry::cut;

/// An error quotes at most so many bytes of a table's name, which comes from the guest.
const MAX_QUOTED_NAME_BYTES: usize = 128;

impl wit::tables::Host for HostState {
    fn get(&mut self, input: u32, table: String, key: Vec<u8>) -> Result<Option<Vec<u8>>> {
        self.check_input(input)?;
        if !self.listed_tables.contains(&table) {
            let table = cut(&table, MAX_QUOTED_NAME_BYTES);
            self.fail_input(input, &format!("the table {table:?} is not among the part's `tables`"));
            return Ok(None);
        }

        // To answer that there is no row would be a wrong result.
        let rows =
            self.inputs.tables.find(&table).ok_or_else(|| StateError(format!("its table `{table}` is not open")))?;
        let Some(row) = rows.get(&key)? else { return Ok(None) };
        if let Some(span) = row.span {
            self.trace_lookup(input, span)?;
        }
        Ok(Some(row.json.into()))
    }
}
