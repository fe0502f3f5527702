//! End-to-end tests of the `warpmap` command.
#![cfg(feature = "cli")]

mod banks;
mod plumbing;
mod support;
