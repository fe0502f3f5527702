//! The prices of the cost model, for an H100 SXM.
//!
//! `calibration/fit.rs` computes them from `calibration/timings.csv`, and writes them here.

macro_rules! rates {
    ($($(#[$doc:meta])* $name:ident = $value:literal;)*) => {
        /// Nanoseconds, unless a rate is said to be a factor.
        #[derive(Clone, Copy, Debug)]
        pub struct Rates {
            $($(#[$doc])* pub $name: f64,)*
        }

        impl Rates {
            pub const FITTED: Self = Self { $($name: $value,)* };

            pub fn each(&mut self) -> Vec<(&'static str, &mut f64)> {
                vec![$((stringify!($name), &mut self.$name),)*]
            }
        }
    };
}

rates! {
    /// From a launch to its first load's arrival, and from its last store to its end.
    launch = 1580.0;
    /// What a second kernel of the same plan adds.
    further_launch = 786.0;
    /// The first loads of each stage, which the first stage's bytes queue behind.
    stage_start = 68.2;
    /// The cluster's barrier before the first multicast.
    multicast_start = 542.0;
    /// A factor: TMA's time for the first stage, which nothing hides.
    first_load = 1.21;
    /// A cycle of the tensor cores.
    cycle = 0.597;
    /// What the power limit charges for a byte that `wgmma` reads, with all SMs at work.
    operand_byte = 0.00367;
    /// What it charges for a byte from L2.
    carried_byte = 0.00513;
    /// A factor: the part of that for the last leg, which only a TPC's two SMs share.
    last_leg = 0.634;
    /// What it charges for a byte from DRAM.
    fetched_byte = 0.00614;
    /// What it charges for scaling a sum.
    scaled_sum = 0.00137;
    /// A byte that L2 serves, for the whole GPU.
    l2_byte = 0.0000921;
    /// A factor: L2's time for a row that straddles two of its lines.
    straddling_line = 1.72;
    /// A factor: for one that starts in the middle of a sector too.
    misaligned_line = 1.95;
    /// A factor: the requests for such rows that do not merge at all.
    unmerged_straddling = 0.718;
    /// A byte that DRAM delivers.
    dram_byte = 0.000314;
    /// A factor: a byte of D beside one that is read.
    write = 0.551;
    /// A factor: one in a row that starts or ends in the middle of a sector.
    ragged_write = 1.55;
    /// A factor: DRAM's time for blocks that take half an SM, and so ask for less at once.
    shallow_queue = 0.971;
    /// A byte on its way into an SM, by multicast or not.
    arriving_byte = 0.00712;
    /// A line that TMA loads.
    line = 0.89;
    /// One outside the matrix, which TMA fills with zeros.
    outside_line = 2.34;
    /// The same in a load that is multicast.
    multicast_outside_line = 3.26;
    /// From the release of a stage until it is full again.
    refill = 823.0;
    /// The wait for a product and the promotion of its sums.
    promotion = 120.0;
    /// What each column adds to that, if each has a scale of its own.
    column_factor = 1.11;
    /// Finding the next job.
    job = 31.5;
    /// A byte that an SM stores in whole lines.
    staged_byte = 0.026;
    /// The same, if a warpgroup transposes it on the way.
    transposed_byte = 0.0286;
    /// What such a byte takes from the next tile's loads, if its rows straddle lines.
    straddling_store = 0.0029;
    /// A byte that it stores straight from its fragments.
    direct_byte = 0.0256;
    /// A factor: the part of an epilogue that staggered consumers do not hide.
    exposed = 0.823;
    /// The wait for the sums that a cluster's blocks send each other.
    exchange = 252.0;
    /// A byte of those.
    exchanged_byte = 0.0572;
    /// A byte of sums that a second kernel adds up.
    partial_byte = 0.000395;
    /// The release, the counter and the first load of a fixup.
    fixup = 1440.0;
    /// A factor: a step of stream-K's pieces, which are at different steps of K and so share less.
    out_of_step = 1.03;
    /// A factor: the later jobs of blocks that drift apart, as they do if no multicast holds them together.
    drift = 1.01;
    /// A factor: a step of blocks that skip products at the ends of groups.
    skipping = 1.03;
    /// A factor: a wave that is no whole bands, so that a tile's readers lie in two GPCs.
    shifted_wave = 1.01;
    /// The exponent by which the slowest of a step's limits takes over.
    sharpness = 6.21;
    /// The same between DRAM and all the steps.
    dram_sharpness = 3.03;
    /// The same between one ping-pong consumer's products and the other's epilogue.
    turn_sharpness = 1.47;
    /// A factor: products that lanes issue among their loads, beside a cycle of nothing else.
    lane_issue = 1.17;
    /// From a lane's load until the block can use it.
    lane_refill = 364.0;
    /// A byte that lanes load into an SM.
    lane_byte = 0.00206;
    /// A byte that lanes read from shared memory.
    shared_byte = 0.00738;
    /// The filling and the emptying of a ring that lanes load.
    lane_job = 584.0;
    /// The exponent by which an SM with fewer than eight warps slows down.
    starving = 0.392;
}
