//! End-to-end tests of the `warpmap` command.
#![cfg(feature = "cli")]

mod banks;
mod check;
mod eval;
mod gallery;
mod gemm;
mod input;
mod jobs;
mod matrices;
mod notation;
mod plumbing;
mod show;
mod support;
