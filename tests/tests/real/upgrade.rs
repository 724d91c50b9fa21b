//! The release's binary, and this one after it.
