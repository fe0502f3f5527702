//! The commands that plan a GEMM: `prove`, `gemm`, `emit`, `bench` and `tune`.

mod bench;
mod emit;
mod flags;
mod inputs;
mod planning;
mod prove;
mod run;
mod tune;

pub use bench::Bench;
pub use emit::Emit;
pub use prove::Prove;
pub use run::Gemm;
pub use tune::Tune;
