//! Tests that reach into the kernels and the planner.

mod classes;
mod dice;
mod faults;
mod mutation;
mod nvrtc;
mod planner;
mod products;
mod proofs;
mod shifted;
mod stream;
mod subject;
mod surgery;

use warpmap_sim::Target;

/// A GPU of each capability but Hopper's: A100, A10, L40S, B200 and RTX 5090.
const OTHER_TARGETS: [Target; 5] = [
    Target::new((8, 0), 108, 163 * 1024),
    Target::new((8, 6), 72, 99 * 1024),
    Target::new((8, 9), 142, 99 * 1024),
    Target::new((10, 0), 148, 227 * 1024),
    Target::new((12, 0), 170, 99 * 1024),
];
