//! The rates of the cost model, fitted to timings of about 1500 kernels and shapes on an H100 SXM.

// Bytes in a nanosecond.
pub const DRAM_RATE: f64 = 3550.0;
pub const COPY_RATE: f64 = 2120.0;

// Nanoseconds, once.
pub const LAUNCH: f64 = 1020.0;
pub const FURTHER_LAUNCH: f64 = 1440.0;
pub const PROLOGUE: f64 = 289.0;
pub const CLUSTER_START: f64 = 454.0;
pub const EPILOGUE: f64 = 90.7;
pub const EXCHANGE: f64 = 187.0;
pub const LOAD_LATENCY: f64 = 652.0;

// Nanoseconds for each step: its barriers, and each further block that a load goes to.
pub const STEP: f64 = 19.0;
pub const MULTICAST: f64 = 4.01;

// Nanoseconds for a cycle of the tensor cores, at the full clock.
pub const CYCLE: f64 = 0.575;

// The time that the power limit charges: for such a cycle, and for a byte read from L2, arriving, or read by `wgmma`.
pub const CYCLE_ENERGY: f64 = 0.459;
pub const L2_ENERGY: f64 = 0.00286;
pub const LINK_ENERGY: f64 = 0.000547;
pub const OPERAND_ENERGY: f64 = 0.00027;

// Nanoseconds for a byte.
pub const SHARED_BYTE: f64 = 0.00681;
pub const LINK_BYTE: f64 = 0.00889;
pub const TMA_STORE_BYTE: f64 = 0.0157;
pub const LANE_STORE_BYTE: f64 = 0.0288;
pub const DIRECT_STORE_BYTE: f64 = 0.0388;
pub const EXCHANGE_BYTE: f64 = 0.0519;
pub const PARTIAL_BYTE: f64 = 0.000157;

// Nanoseconds for a line of TMA.
pub const LINE: f64 = 1.03;
pub const STRADDLING_LINE: f64 = 2.38;
pub const OUTSIDE_LINE: f64 = 2.26;
pub const CROWDED_LINE: f64 = 0.207;

// Factors: for blocks that double up on an SM, the part of an epilogue that a lag leaves exposed, an epilogue with few
// warps, and a byte written to DRAM.
pub const DOUBLING: f64 = 1.53;
pub const EXPOSED: f64 = 0.56;
pub const LONE_EPILOGUE: f64 = 0.32;
pub const WRITE: f64 = 0.919;

// How sharply the slowest limit takes over: within an SM, and against DRAM.
pub const SHARPNESS: f64 = 20.3;
pub const DRAM_SHARPNESS: f64 = 2.03;
