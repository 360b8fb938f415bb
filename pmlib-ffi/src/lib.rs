//! pmlib's C interface.
