//! Proved kernels on NVIDIA GPUs.
