//! Drives the pages in headless Chromium: `cargo test --test browser -- --ignored`.
#![cfg(unix)]

mod chromium;
mod grid;
mod pictures;
mod report;
#[path = "../picture/transpose.rs"]
mod transpose;
