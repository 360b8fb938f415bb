//! What can go wrong, in words that name the cause and the cure.

/// Why a call failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A `PMLIB_*` variable has a value that can't be understood.
    #[error("{variable}={value:?} is not understood: expected {expected}")]
    #[non_exhaustive]
    Setting {
        /// The variable's name.
        variable: &'static str,
        /// What it was set to.
        value: String,
        /// What it may be set to.
        expected: &'static str,
    },
}
