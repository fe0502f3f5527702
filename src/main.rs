//! The `warpmap` command.

fn main() {}
