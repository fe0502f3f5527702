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
    further_launch = 671.0;
    /// The first loads of each stage, which the first stage's bytes queue behind.
    stage_start = 56.1;
    /// The cluster's barrier before the first multicast.
    multicast_start = 432.0;
    /// A factor: TMA's time for the first stage, which nothing hides.
    first_load = 1.8;
    /// A cycle of the tensor cores.
    cycle = 0.524;
    /// What the power limit charges for a byte that `wgmma` reads, with all SMs at work.
    operand_byte = 0.00433;
    /// What it charges for scaling a sum.
    scaled_sum = 0.00472;
    /// A byte that L2 serves, for the whole GPU.
    l2_byte = 0.0000942;
    /// A factor: the requests of clusters in one GPC for the same line that L2 serves at once.
    merged = 1.34;
    /// A byte that DRAM delivers.
    dram_byte = 0.000321;
    /// A factor: a byte of D beside one that is read.
    write = 0.874;
    /// A factor: one in a row that starts or ends in the middle of a sector.
    ragged_write = 1.51;
    /// A factor: DRAM's time for blocks that take half an SM, and so ask for less at once.
    shallow_queue = 0.978;
    /// A byte on its way into an SM, by multicast or not.
    arriving_byte = 0.00219;
    /// A line that TMA loads.
    line = 0.616;
    /// One that straddles two of L2's.
    straddling_line = 1.19;
    /// One that starts in the middle of a sector too.
    misaligned_line = 2.05;
    /// One outside the matrix, which TMA fills with zeros.
    outside_line = 1.61;
    /// From the release of a stage until it is full again.
    refill = 851.0;
    /// The wait for a product and the promotion of its sums.
    promotion = 70.1;
    /// Finding the next job.
    job = 176.0;
    /// A byte that an SM stores in whole lines.
    staged_byte = 0.0217;
    /// What such a byte takes from the next tile's loads, if its rows straddle lines.
    straddling_store = 0.00363;
    /// A byte that it stores straight from its fragments.
    direct_byte = 0.0341;
    /// A factor: the part of an epilogue that staggered consumers do not hide.
    exposed = 0.739;
    /// A byte of sums that a block sends within its cluster.
    exchanged_byte = 0.0538;
    /// A byte of sums that a second kernel adds up.
    partial_byte = 0.000304;
    /// The release, the counter and the first load of a fixup.
    fixup = 711.0;
    /// A factor: a step of stream-K's pieces, which are at different steps of K and so share less.
    out_of_step = 1.08;
    /// A factor: the time of blocks that drift apart, as they do if they skip products or no multicast holds them together.
    drift = 1.06;
    /// The exponent by which the slowest of several limits takes over.
    sharpness = 3.06;
    /// A factor: products that lanes issue among their loads, beside a cycle of nothing else.
    lane_issue = 1.45;
    /// From a lane's load until the block can use it.
    lane_refill = 546.0;
    /// A byte that lanes load into an SM.
    lane_byte = 0.00206;
    /// A byte that lanes read from shared memory.
    shared_byte = 0.00574;
    /// The filling and the emptying of a ring that lanes load.
    lane_job = 460.0;
    /// The exponent by which an SM with fewer than eight warps slows down.
    starving = 0.48;
}
