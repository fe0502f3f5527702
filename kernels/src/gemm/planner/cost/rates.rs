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
    launch = 1720.0;
    /// What a second kernel of the same plan adds.
    further_launch = 687.0;
    /// The first loads of each stage, which the first stage's bytes queue behind.
    stage_start = 56.2;
    /// The cluster's barrier before the first multicast.
    multicast_start = 432.0;
    /// A factor: TMA's time for the first stage, which nothing hides.
    first_load = 1.77;
    /// A cycle of the tensor cores.
    cycle = 0.529;
    /// What the power limit charges for a byte that `wgmma` reads, with all SMs at work.
    operand_byte = 0.00399;
    /// What it charges for scaling a sum.
    scaled_sum = 0.00485;
    /// A byte that L2 serves, for the whole GPU.
    l2_byte = 0.0000943;
    /// A factor: the requests of clusters in one GPC for the same line that L2 serves at once.
    merged = 1.35;
    /// A byte that DRAM delivers.
    dram_byte = 0.000321;
    /// A factor: a byte of D beside one that is read.
    write = 0.875;
    /// A factor: one in a row that starts or ends in the middle of a sector.
    ragged_write = 1.52;
    /// A factor: DRAM's time for blocks that take half an SM, and so ask for less at once.
    shallow_queue = 0.976;
    /// A byte on its way into an SM, by multicast or not.
    arriving_byte = 0.00272;
    /// A line that TMA loads.
    line = 0.619;
    /// One that straddles two of L2's.
    straddling_line = 1.18;
    /// One that starts in the middle of a sector too.
    misaligned_line = 2.06;
    /// One outside the matrix, which TMA fills with zeros.
    outside_line = 1.62;
    /// From the release of a stage until it is full again.
    refill = 850.0;
    /// The wait for a product and the promotion of its sums.
    promotion = 72.9;
    /// Finding the next job.
    job = 196.0;
    /// A byte that an SM stores in whole lines.
    staged_byte = 0.0213;
    /// What such a byte takes from the next tile's loads, if its rows straddle lines.
    straddling_store = 0.00361;
    /// A byte that it stores straight from its fragments.
    direct_byte = 0.0309;
    /// A factor: the part of an epilogue that staggered consumers do not hide.
    exposed = 0.748;
    /// A byte of sums that a block sends within its cluster.
    exchanged_byte = 0.0541;
    /// A byte of sums that a second kernel adds up.
    partial_byte = 0.000322;
    /// The release, the counter and the first load of a fixup.
    fixup = 773.0;
    /// A factor: a step of stream-K's pieces, which are at different steps of K and so share less.
    out_of_step = 1.09;
    /// A factor: the time of blocks that drift apart, as they do if they skip products or no multicast holds them together.
    drift = 1.06;
    /// The exponent by which the slowest of several limits takes over.
    sharpness = 3.04;
    /// A factor: products that lanes issue among their loads, beside a cycle of nothing else.
    lane_issue = 1.44;
    /// From a lane's load until the block can use it.
    lane_refill = 544.0;
    /// A byte that lanes load into an SM.
    lane_byte = 0.0022;
    /// A byte that lanes read from shared memory.
    shared_byte = 0.00577;
    /// The filling and the emptying of a ring that lanes load.
    lane_job = 442.0;
    /// The exponent by which an SM with fewer than eight warps slows down.
    starving = 0.478;
}
