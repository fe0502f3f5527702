//! Finds CUDA's libraries. cudarc panics on a missing library or symbol, so each is asked for here before it is used.

use std::{fmt, sync::LazyLock};

use cudarc::{cublas, driver, nvrtc};

use crate::Error;

/// The first release with tensor maps and launch attributes.
const OLDEST: Version = Version { major: 12, minor: 0 };

/// A release of CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub major: i32,
    pub minor: i32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Loads a library for good, by the names that cudarc tries. cudarc's own test unloads it, and NVRTC is slow to load twice.
#[cfg(feature = "standalone")]
fn present(name: &str) -> bool {
    // SAFETY: loading NVIDIA's libraries runs only their own initialisers.
    let load = |file: String| unsafe { libloading::Library::new(file) }.ok();
    cudarc::get_lib_name_candidates(name).into_iter().find_map(load).map(std::mem::forget).is_some()
}

/// Another crate has decided how the libraries are found.
#[cfg(not(feature = "standalone"))]
fn present(_: &str) -> bool {
    true
}

fn require(found: Option<Version>, name: &str, remedy: &str) -> Result<Version, Error> {
    match found {
        Some(version) if version >= OLDEST => Ok(version),
        Some(version) => Err(Error::Missing(format!("{name} is for CUDA {version}, but {OLDEST} is needed; {remedy}"))),
        None => Err(Error::Missing(format!("{name} was not found; {remedy}"))),
    }
}

fn from_toolkit(package: &str) -> String {
    format!("install the CUDA toolkit, or run `pip install {package}` and put its nvidia/cu13/lib on LD_LIBRARY_PATH")
}

/// The newest CUDA that the driver runs.
pub fn driver() -> Result<Version, Error> {
    static FOUND: LazyLock<Option<Version>> = LazyLock::new(|| {
        let mut number = 0;
        // SAFETY: the library is there, and the call only writes the number.
        let found = (present("cuda") || present("nvcuda"))
            && unsafe { driver::sys::cuDriverGetVersion(&mut number) }.result().is_ok();
        found.then_some(Version { major: number / 1000, minor: number % 1000 / 10 })
    });
    require(*FOUND, "NVIDIA's GPU driver (libcuda)", "use a machine with an NVIDIA GPU and driver 525 or later")
}

pub fn nvrtc() -> Result<Version, Error> {
    static FOUND: LazyLock<Option<Version>> = LazyLock::new(|| {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the library is there, and the call only writes the numbers.
        let found = present("nvrtc") && unsafe { nvrtc::sys::nvrtcVersion(&mut major, &mut minor) }.result().is_ok();
        found.then_some(Version { major, minor })
    });
    require(*FOUND, "NVRTC (libnvrtc)", &from_toolkit("nvidia-cuda-nvrtc"))
}

/// cuBLAS and cuBLASLt, which only benchmarks need.
pub fn cublas() -> Result<Version, Error> {
    static FOUND: LazyLock<Option<Version>> = LazyLock::new(|| {
        use cublas::sys::libraryPropertyType::{MAJOR_VERSION, MINOR_VERSION};
        let property = |which| {
            let mut value = 0;
            // SAFETY: it is called only if the library is there, and only writes the number.
            unsafe { cublas::sys::cublasGetProperty(which, &mut value) }.result().ok().map(|()| value)
        };
        (present("cublas") && present("cublasLt")).then_some(())?;
        Some(Version { major: property(MAJOR_VERSION)?, minor: property(MINOR_VERSION)? })
    });
    require(*FOUND, "cuBLAS (libcublas and libcublasLt)", &from_toolkit("nvidia-cublas"))
}

/// Whether the driver can load what NVRTC compiles: machine code needs a driver of at least its own major release.
pub fn toolchain() -> Result<(), Error> {
    let (driver, nvrtc) = (driver()?, nvrtc()?);
    if nvrtc.major > driver.major {
        let remedy = format!("update the driver, or use NVRTC {}", driver.major);
        return Err(Error::Missing(format!("the driver runs CUDA {driver}, but NVRTC is {nvrtc}; {remedy}")));
    }
    Ok(())
}
