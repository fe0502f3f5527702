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
    launch = 1220.0;
    /// What a second kernel of the same plan adds.
    further_launch = 1860.0;
    /// The first loads of each stage, which the first stage's bytes queue behind.
    stage_start = 74.9;
    /// The cluster's barrier before the first multicast.
    multicast_start = 431.0;
    /// The further divisions that place a block's first tile in a band.
    banded_start = 119.0;
    /// A factor: TMA's time for the first stage, which nothing hides.
    first_load = 4.32;
    /// A cycle of the tensor cores.
    cycle = 0.566;
    /// What the power limit charges for a byte that `wgmma` reads, with all SMs at work.
    operand_byte = 0.000468;
    /// What it charges for a byte into a TPC.
    arriving_byte = 0.000111;
    /// What it charges for a byte from L2 to a GPC.
    carried_byte = 0.000661;
    /// What it charges for scaling a sum.
    scaled_sum = 0.0036;
    /// The length of a product that pays half of those charges, as the clock takes time to drop.
    clock_drop = 24300.0;
    /// A byte that L2 serves, for the whole GPU.
    l2_byte = 0.0000867;
    /// What it adds on the link to one block's GPC.
    gpc_byte = 0.00467;
    /// A factor: L2's time for a row that starts in the middle of a sector.
    misaligned_line = 1.44;
    /// A factor: the requests for rows that straddle lines which do not merge at all.
    unmerged_straddling = 0.58;
    /// A zero that an SM gets for a byte outside a matrix.
    filled_byte = 0.0378;
    /// A byte that DRAM delivers.
    dram_byte = 0.000322;
    /// A factor: a byte of D beside one that is read.
    write = 0.621;
    /// A factor: one in a row that starts or ends in the middle of a sector.
    ragged_write = 1.5;
    /// A factor: DRAM's time for blocks that take half an SM, and so ask for less at once.
    shallow_queue = 0.985;
    /// A byte that TMA writes to a stage, or that `wgmma` reads from one.
    stage_byte = 0.00288;
    /// Reading the block scale of one of a tile's rows.
    row_factor = 0.499;
    /// A line that TMA loads.
    line = 0.534;
    /// A step of a tile that is too small to keep the tensor cores busy.
    step = 60.5;
    /// What a byte of its K adds to that.
    depth_byte = 0.434;
    /// From the release of a stage until it is full again.
    refill = 1070.0;
    /// The wait for a product and the promotion of its sums.
    promotion = 119.0;
    /// What each column adds to that, if each has a scale of its own.
    column_factor = 1.72;
    /// A byte that an SM stores in whole lines.
    staged_byte = 0.0286;
    /// The same, if a warpgroup transposes it on the way.
    transposed_byte = 0.0297;
    /// What such a byte takes from the next tile's loads, if its rows straddle lines.
    straddling_store = 0.00304;
    /// What the last store takes longer by TMA than by lanes.
    tma_store = 107.0;
    /// A byte that it stores straight from its fragments.
    direct_byte = 0.0243;
    /// A factor: the part of an epilogue that staggered consumers do not hide.
    exposed = 0.675;
    /// The last steps of the later ones of them, which wait for the first.
    stagger = 198.0;
    /// The wait for the sums that a cluster's blocks send each other, for each doubling of those blocks.
    exchange = 163.0;
    /// A byte of those.
    exchanged_byte = 0.0384;
    /// A byte of sums that a second kernel adds up.
    partial_byte = 0.000341;
    /// The release, the counter and the first load of a fixup at a launch's end.
    fixup = 1150.0;
    /// A factor: a step of stream-K's pieces, which are at different steps of K and so share less.
    out_of_step = 1.04;
    /// A factor: a GPC's requests for one line that come too far apart to merge, beside those that merge.
    skew = 0.255;
    /// A factor: what the later jobs add to that, as blocks drift apart.
    drift = 1.87;
    /// A factor: the same if multicasts hold them together.
    multicast_drift = 0.398;
    /// A factor: what each step adds for a line that L2 already has, whose requests are not pending for long.
    step_drift = 0.00111;
    /// A factor: what each step adds to all, if the many blocks that want one line straddle GPCs.
    straddling_drift = 0.000134;
    /// A factor: what each step adds to the odds that a GPC stops merging, if many of its blocks want one line.
    scattering = 0.000361;
    /// A byte that one of its blocks then asks for, with all SMs at work.
    scattered_byte = 0.0168;
    /// A factor: a later wave of multicasting clusters, if it starts within a band.
    shifted_wave = 1.01;
    /// A factor: a step of blocks that skip products at the ends of groups.
    skipping = 1.03;
    /// The exponent by which the slowest of a step's limits takes over.
    sharpness = 7.66;
    /// The same between DRAM and all the steps.
    dram_sharpness = 3.36;
    /// The same between one ping-pong consumer's products and the other's epilogue.
    turn_sharpness = 1.73;
    /// A factor: products that lanes issue among their loads, beside a cycle of nothing else.
    lane_issue = 1.23;
    /// From a lane's load until the block can use it.
    lane_refill = 381.0;
    /// A byte that lanes read from shared memory.
    shared_byte = 0.00739;
    /// The filling and the emptying of a ring that lanes load.
    lane_job = 1420.0;
    /// The exponent by which an SM with fewer than eight warps slows down.
    starving = 0.383;
}
