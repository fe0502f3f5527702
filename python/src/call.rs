//! Long calls, and the exception that refusals become.

use std::{fmt::Display, sync::atomic::AtomicBool};

use pyo3::prelude::*;

use crate::worker::{Stop, Worker};

pyo3::import_exception!(warpmap._errors, Error);

/// `warpmap.Error`.
pub fn refused(reason: impl Display) -> PyErr {
    Error::new_err(reason.to_string())
}

/// Runs `work` in a [`Worker`], with the GIL released. Ctrl-C raises at once, and a panic becomes an exception.
pub fn long<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&AtomicBool) -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    let worker = Worker::start(work)?;
    let check_signals = || Python::attach(|py| py.check_signals());
    py.detach(move || worker.wait(check_signals)).map_err(|stop| match stop {
        Stop::Interrupted(error) => error,
        Stop::Panicked => refused("warpmap panicked, which is a bug in it; standard error has the details"),
    })?
}
