//! The `state` interface: a stateful part's keys and values.

use bytes::Bytes;
use wasmtime::{Result, bail};

use crate::sandbox::host_state::{HostState, LentState};
use crate::sandbox::wit::{self, state::Page};
use crate::sandbox::world::World;
use crate::state::{Entry, Expiry, KeyRange, StateStore};

const MAX_KEY_BYTES: usize = 4096;
const MAX_PAGE_ENTRIES: usize = 1000;
/// Keeps a guest's keys apart from the host's in the same store.
pub const GUEST_KEY_PREFIX: &[u8] = b"g";

/// A guest's key in its state store.
struct StateEntry<'a> {
    store: &'a mut StateStore,
    /// The key with its prefix.
    key: Bytes,
}

impl wit::state::Host for HostState {
    fn get(&mut self, input: u32, key: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let Some(entry) = self.state_entry(input, &key, 0)? else {
            return Ok(None);
        };
        Ok(entry.store.get(&entry.key)?.map(Vec::from))
    }

    fn set(&mut self, input: u32, key: Vec<u8>, value: Vec<u8>, lifetime: Option<u64>) -> Result<()> {
        self.limiter.charge_output(StateStore::MEMORY_OVERHEAD + key.len() + value.len())?;
        let Some(entry) = self.state_entry(input, &key, value.len())? else {
            return Ok(());
        };
        let expiry = match lifetime {
            Some(millis) => Expiry::on_the_clock(entry.store.clock().saturating_add_unsigned(millis)),
            None => Expiry::NEVER,
        };
        entry.store.put(entry.key, &value, expiry);
        self.effects.writers.push(input as usize);
        Ok(())
    }

    fn delete(&mut self, input: u32, key: Vec<u8>) -> Result<()> {
        self.limiter.charge_output(StateStore::MEMORY_OVERHEAD + key.len())?;
        let Some(entry) = self.state_entry(input, &key, 0)? else {
            return Ok(());
        };
        entry.store.delete(entry.key);
        self.effects.writers.push(input as usize);
        Ok(())
    }

    fn scan(&mut self, input: u32, prefix: Vec<u8>, after: Option<Vec<u8>>, limit: u32) -> Result<Page> {
        let no_page = Page { entries: Vec::new(), next: None };
        self.check_input(input)?;
        if limit == 0 {
            self.fail_input(input, "a scan has the limit 0, and would never end");
            return Ok(no_page);
        }
        let Some(StateEntry { store, key: prefix }) = self.state_entry(input, &prefix, 0)? else {
            return Ok(no_page);
        };

        let after = after.map(|key| [GUEST_KEY_PREFIX, &key].concat());
        let range = KeyRange { prefix: &prefix, after: after.as_deref() };
        let page = store.page(range, MAX_PAGE_ENTRIES.min(limit as usize))?;

        let guest_key = |key: Bytes| key[GUEST_KEY_PREFIX.len()..].to_vec();
        let guest_entry = |Entry { key, value, .. }| wit::state::Entry { key: guest_key(key), value: value.into() };
        Ok(Page { entries: page.entries.into_iter().map(guest_entry).collect(), next: page.next.map(guest_key) })
    }
}

impl HostState {
    /// Finds the entry for a guest's key. If the key or a value of `value_size` bytes is too large, this fails
    /// the input and gives `None`.
    fn state_entry(&mut self, input: u32, key: &[u8], value_size: usize) -> Result<Option<StateEntry<'_>>> {
        self.check_input(input)?;
        // The guest of pipelines has this import as a reducer too, where the store is the host's.
        let (Some(LentState { max_record_bytes, .. }), World::Stateful | World::Converter) = (&self.state, self.world)
        else {
            bail!("the guest has no state during this call");
        };
        let max_record_bytes = *max_record_bytes;

        if key.len() > MAX_KEY_BYTES {
            self.fail_input(input, &format!("a state key has {} bytes, and may have {MAX_KEY_BYTES}", key.len()));
            return Ok(None);
        }
        if StateStore::OVERHEAD + key.len() + value_size > max_record_bytes {
            let reason = format!(
                "a state value of {value_size} bytes is too large for the changelog, which takes {max_record_bytes}"
            );
            self.fail_input(input, &reason);
            return Ok(None);
        }

        let key = [GUEST_KEY_PREFIX, key].concat().into();
        Ok(self.state.as_mut().map(|lent| StateEntry { store: &mut lent.store, key }))
    }
}
