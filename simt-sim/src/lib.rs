//! Kernels as values, and the simulator that proves them.
#![forbid(unsafe_code)]
