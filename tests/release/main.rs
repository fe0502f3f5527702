//! What a release promises: its API, and what its packages hold.

mod api;
mod packages;
