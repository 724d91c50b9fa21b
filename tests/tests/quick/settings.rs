//! Config entries that are refused, or taken in another spelling.
