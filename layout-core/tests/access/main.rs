//! Instructions against layouts.

mod banks;
