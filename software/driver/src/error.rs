//! Why a call failed.

use crate::Status;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("this is not a Toroid card: its identity register reads {0:#018x}")]
    NotToroid(u64),
    #[error("the card has {format} format {found}, and this library knows only format {known}")]
    UnknownVersion { format: &'static str, found: u64, known: u64 },
    #[error("the card does not answer")]
    Gone,
    /// An argument that the card cannot take. Nothing was done.
    #[error("{0}")]
    Invalid(String),
    /// A resource that has run out. Nothing was done.
    #[error("out of {0}")]
    Exhausted(String),
    /// A link that is needed does not lead to the right neighbour.
    #[error("{0}")]
    LinkDown(String),
    /// `id` is that of an operation, the number of a group's round, or the rank that a pattern has waited for.
    #[error("operation {id} ended with status `{status}`")]
    Failed { id: u64, status: Status },
}

/// Returns [`Error::Invalid`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
