//! Lost groups, moved offsets, gaps and topics that were made again.
