//! Property testing for users' own code, behind the `proptest` feature.

pub mod laws;
pub mod strategies;
