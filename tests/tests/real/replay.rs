//! `weir replay`, while parts, topics and groups change.
