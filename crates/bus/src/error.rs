//! Why NATS did not do something.

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Something that NATS did not do. Callers only show it or try again, so its message includes the cause.
#[derive(Debug, thiserror::Error)]
#[error("cannot {doing}: {cause}")]
pub struct Error {
    doing: String,
    cause: Cause,
}

impl Error {
    /// `doing` completes the words "cannot …".
    pub fn new(doing: impl Into<String>, cause: impl Into<Cause>) -> Self {
        Self { doing: doing.into(), cause: cause.into() }
    }
}

/// [`Error::new`] in the form that `map_err` takes.
pub(crate) fn cannot<E: Into<Cause>>(doing: impl Into<String>) -> impl FnOnce(E) -> Error {
    |cause| Error::new(doing, cause)
}
