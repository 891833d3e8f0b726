//! The one error type of the library.

use std::path::PathBuf;

pub use report::{Failure, Method, Report, Status};

/// A result whose error is this library's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. A message says what was expected, what was found and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No OpenCL device was found, or none that matches the request.
    #[error("{0}")]
    NoDevice(String),

    /// The request is valid, but this device or plan cannot serve it.
    #[error("{0}")]
    Unsupported(String),

    /// The caller's data or parameters are wrong.
    #[error("{0}")]
    InvalidInput(String),

    /// An array does not fit. The device still works.
    #[error("{0}")]
    OutOfMemory(String),

    /// The device's compiler refused a program.
    #[error("{file} did not compile with options `{options}`:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The program's main file.
        file: String,
        /// The compiler's options, defines included.
        options: String,
        /// What the compiler printed.
        log: String,
    },

    /// A solve reached its limit, stagnated, was stopped, or has no solution.
    #[error("{0}")]
    NotConverged(Box<Failure>),

    /// A solve met something that is not positive definite or not finite, or its method broke down.
    #[error("{0}")]
    Breakdown(Box<Failure>),

    /// A file's content is wrong.
    #[error("{}{}: {message}", file.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
    #[non_exhaustive]
    Parse {
        /// The file.
        file: PathBuf,
        /// The line, counted from 1, where the fault has one.
        line: Option<usize>,
        /// The cause.
        message: String,
    },

    /// A file could not be read or written.
    #[error("{}: {cause}", file.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        file: PathBuf,
        /// What the system reported.
        cause: std::io::Error,
    },

    /// The OpenCL runtime reported a failure.
    #[error("OpenCL failed while {action}: {message}")]
    #[non_exhaustive]
    OpenCl {
        /// What the library was doing.
        action: String,
        /// The status code, where the runtime gave one.
        status: Option<i32>,
        /// The status in words.
        message: String,
    },

    /// Another rank of a cluster failed in the same collective call.
    #[error("rank {rank} failed: {message}")]
    #[non_exhaustive]
    OtherRank {
        /// The first that did.
        rank: usize,
        /// Its error's message.
        message: String,
    },

    /// The caller's own callback failed.
    #[error(transparent)]
    Callback(anyhow::Error),
}

impl Error {
    /// Whether another plan may succeed where one failed with this.
    pub(crate) fn rules_out_plan(&self) -> bool {
        matches!(self, Self::Unsupported(_) | Self::OutOfMemory(_) | Self::Compile { .. })
    }

    /// Puts the subject before a message about the caller's request.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Unsupported(message) => Self::Unsupported(format!("{subject}: {message}")),
            Self::InvalidInput(message) => Self::InvalidInput(format!("{subject}: {message}")),
            other => other,
        }
    }

    /// The report and best iterate, if this is [`NotConverged`](Self::NotConverged) or [`Breakdown`](Self::Breakdown).
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::NotConverged(failure) | Self::Breakdown(failure) => Some(failure),
            _ => None,
        }
    }
}

/// Makes an [`Error::InvalidInput`] from a format string.
macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::InvalidInput(format!($($message)+)) };
}

/// Returns [`Error::InvalidInput`] unless the condition holds.
macro_rules! ensure_input {
    ($condition:expr, $($message:tt)+) => {
        if $condition {} else { return Err(invalid!($($message)+)); }
    };
}

/// Returns [`Error::Unsupported`] unless the condition holds.
macro_rules! ensure_supported {
    ($condition:expr, $($message:tt)+) => {
        if $condition {} else { return Err($crate::Error::Unsupported(format!($($message)+))); }
    };
}

/// Implements `FromStr` as the inverse of an enum's `Display`, in any letter case and with `_` for `-`. Unlike strum's
/// own, its error lists the choices, which `$what` names.
macro_rules! from_str_by_name {
    ($enum:ident, $what:literal) => {
        impl std::str::FromStr for $enum {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                let (wanted, names) =
                    (name.trim().to_lowercase().replace('_', "-"), Self::VARIANTS.iter().map(Self::to_string));
                let found = names
                    .clone()
                    .position(|name| name.eq_ignore_ascii_case(&wanted))
                    .map(|index| Self::VARIANTS[index]);
                found.ok_or_else(|| {
                    invalid!("the {} must be one of {}, but is `{name}`", $what, Vec::from_iter(names).join(", "))
                })
            }
        }
    };
}

// It uses the macro above.
mod report;
