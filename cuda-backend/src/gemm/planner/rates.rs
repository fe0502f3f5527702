//! The rates of the cost model, fitted to timings of about 1300 kernels and shapes on an H100 SXM.

// Bytes in a nanosecond.
pub const DRAM_RATE: f64 = 3200.0;
pub const COPY_RATE: f64 = 2160.0;

// Nanoseconds, once.
pub const LAUNCH: f64 = 1290.0;
pub const FURTHER_LAUNCH: f64 = 1000.0;
pub const PROLOGUE: f64 = 195.0;
pub const DRAM_GAP: f64 = 500.0;
pub const CLUSTER_START: f64 = 420.0;
pub const EPILOGUE: f64 = 85.5;
pub const EXCHANGE: f64 = 313.0;
pub const LOAD_LATENCY: f64 = 1290.0;

// Nanoseconds for each step: its barriers, each warpgroup, and each further block that a load goes to.
pub const STEP: f64 = 11.6;
pub const WARPGROUP: f64 = 4.32;
pub const MULTICAST: f64 = 3.48;

// Nanoseconds for a cycle of the tensor cores, at the full clock.
pub const CYCLE: f64 = 0.55;

// The time that the power limit charges: for such a cycle, and for a byte read from L2, arriving, or read by `wgmma`.
pub const CYCLE_ENERGY: f64 = 0.428;
pub const L2_ENERGY: f64 = 0.00322;
pub const LINK_ENERGY: f64 = 0.0009;
pub const OPERAND_ENERGY: f64 = 0.0002;

// Nanoseconds for a byte.
pub const SHARED_BYTE: f64 = 0.00686;
pub const LINK_BYTE: f64 = 0.00818;
pub const TMA_STORE_BYTE: f64 = 0.0192;
pub const LANE_STORE_BYTE: f64 = 0.0328;
pub const DIRECT_STORE_BYTE: f64 = 0.0179;
pub const EXCHANGE_BYTE: f64 = 0.0475;
pub const PARTIAL_BYTE: f64 = 0.000475;

// Nanoseconds for a line of TMA.
pub const LINE: f64 = 0.824;
pub const STRADDLING_LINE: f64 = 2.33;
pub const OUTSIDE_LINE: f64 = 2.05;
pub const CROWDED_LINE: f64 = 0.746;

// Factors: for blocks that double up on an SM, the part of an epilogue that a lag or ping-pong leaves exposed,
// an epilogue with few warps, DRAM's slowness with no busy SM, a byte written to DRAM, and each doubling
// in size of the operand that a cluster shares.
pub const DOUBLING: f64 = 1.0;
pub const EXPOSED: f64 = 0.574;
pub const EXPOSED_BY_TURNS: f64 = 0.2;
pub const LONE_EPILOGUE: f64 = 0.419;
pub const IDLE_SMS: f64 = 0.1;
pub const WRITE: f64 = 0.872;
pub const SKEW: f64 = 0.0215;

// How sharply the slowest limit takes over: within an SM, and against DRAM.
pub const SHARPNESS: f64 = 14.2;
pub const DRAM_SHARPNESS: f64 = 2.85;
