//! `warpmap._native`: the calls that the Python package makes. It holds no rule of its own.

mod call;
mod commands;
mod products;
mod ptx;
mod values;
mod worker;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        commands::{Answer, ask, run_command},
        products::{GpuProduct, LoadedProduct, Product, SimulatedProduct},
        ptx::{Outcome, check_ptx},
        values::{Layout, ThreadMap, parse},
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
