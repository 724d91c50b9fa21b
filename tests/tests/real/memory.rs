//! The stated limits on memory, under a cap.
