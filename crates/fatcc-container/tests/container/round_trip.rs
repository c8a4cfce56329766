//! What we write, we read back.
