//! Instructions against layouts.

mod banks;
mod hopper;
