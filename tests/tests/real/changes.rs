//! Changes of a manifest, over backlogs and over state.
