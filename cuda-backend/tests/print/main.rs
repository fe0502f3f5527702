//! What the printer writes, and that NVRTC compiles it. No test here needs a GPU.

mod nvrtc;
mod sketch;
mod text;
