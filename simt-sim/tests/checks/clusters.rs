//! Blocks that reach into each other.

use warpmap_layout::Element::F32;
use warpmap_sim::{Builder, Fault::*, Index, Partition, Reach};

use crate::{
    by_thread, get, put, row,
    trial::{Verdict::*, trial},
};

/// Makes clusters of two, and gives the block's rank.
fn pair(k: &Builder) -> Index<'_> {
    k.cluster(2);
    k.grid(4) % 2
}

#[test]
fn another_blocks_memory_is_used_while_that_block_lives() {
    trial(
        32,
        |k, v| {
            let (row, peer) = (row(k, 32), pair(k) ^ v.or(1, "no such rank", 2));
            let sync = |relaxed: &str| {
                if v.is(relaxed) {
                    k.arrive_at_cluster_relaxed()
                } else {
                    k.arrive_at_cluster()
                }
                k.wait_for_cluster();
            };
            v.unless("not yet started", || sync("relaxed start"));
            put(k, row.in_block(peer), k.lane());
            sync("relaxed handover");
            get(k, row, k.lane());
            sync("");
            put(k, row.in_block(peer), k.lane());
            v.unless("early exit", || sync("relaxed exit"));
        },
        &[
            ("relaxed start", Proved),
            ("not yet started", Fails(BlockLifetime, "block 1 is used before it is known to run")),
            ("relaxed handover", Fails(Race, "nothing publishes the first")),
            ("early exit", Fails(BlockLifetime, "may exit before this st.b32")),
            ("relaxed exit", Fails(BlockLifetime, "may exit before this st.b32")),
            ("no such rank", Fails(InvalidOperand, "the rank of a block in its cluster is 3")),
        ],
    );
}

#[test]
fn the_clusters_barrier_counts_threads() {
    trial(
        32,
        |k, v| {
            let (rank, odd) = (pair(k), (k.lane() % 2).equals(1));
            v.only("wait first", || k.wait_for_cluster());
            k.when(rank.less(v.or(2, "one block stays away", 1)), || {
                // It is not aligned, so lanes may arrive apart.
                k.branch(odd, || k.arrive_at_cluster(), || k.arrive_at_cluster());
                v.only("two arrivals", || k.arrive_at_cluster());
                k.wait_for_cluster();
            });
        },
        &[
            ("wait first", Fails(BarrierPhase, "waits without arriving")),
            ("two arrivals", Fails(BarrierPhase, "arrives twice")),
            ("one block stays away", Fails(Deadlock, "the cluster's barrier, which has 32 of its 64 threads")),
        ],
    );
}

#[test]
fn a_remote_arrival_publishes_only_with_cluster_reach() {
    trial(
        32,
        |k, v| {
            let (row, ready, peer) = (row(k, 32), k.mbarriers("ready", 1), pair(k) ^ 1);
            by_thread(k, 0, || {
                ready.init(32);
                v.unless("no init fence", || k.fence_mbarrier_init());
            });
            k.arrive_at_cluster_relaxed();
            k.wait_for_cluster();
            put(k, row.in_block(peer), k.lane());
            ready.at(0).in_block(peer).reaching(v.or(Reach::Cluster, "narrow release", Reach::Block)).arrive();
            ready.at(0).reaching(v.or(Reach::Cluster, "narrow acquire", Reach::Block)).wait(0);
            get(k, row, k.lane());
        },
        &[
            ("no init fence", Fails(Uninitialised, "may be used before it is initialised")),
            ("narrow release", Fails(Race, "nothing publishes the first")),
            ("narrow acquire", Fails(Race, "nothing publishes the first")),
        ],
    );
}

#[test]
fn a_block_outlives_the_arrivals_that_it_is_sent() {
    trial(
        32,
        |k, v| {
            let (done, peer) = (k.mbarriers("done", 1), pair(k) ^ 1);
            by_thread(k, 0, || done.init(32));
            k.sync_cluster();
            done.at(0).in_block(peer).arrive();
            if v.is("relaxed barrier") {
                k.arrive_at_cluster_relaxed();
                k.wait_for_cluster();
            } else if v.is("full barrier") {
                k.sync_cluster();
            } else {
                v.unless("early exit", || done.at(0).wait(0));
            }
        },
        &[
            ("full barrier", Proved),
            ("relaxed barrier", Fails(BlockLifetime, "may exit before this mbarrier.arrive")),
            ("early exit", Fails(BlockLifetime, "may exit before this mbarrier.arrive")),
        ],
    );
}

/// Block 0 fills both tiles, twice.
#[test]
fn a_multicast_follows_each_receivers_reads() {
    trial(
        32,
        |k, v| {
            let (src, tile, rank) = (k.input("src", F32, [64]), row(k, 32), pair(k));
            let full = k.mbarriers("full", 1);
            by_thread(k, 0, || full.init(1));
            k.sync_cluster();
            k.range("step", 0, 2).for_each(|step| {
                by_thread(k, 0, || {
                    full.at(0).arrive_expecting(128);
                    let ranks = v.or(v.or(3, "third block", 7), "one receiver", 1);
                    k.when(rank.equals(0), || k.tma_multicast(src.tile([1, 32], (0, step)), tile, full.at(0), ranks));
                });
                full.at(0).wait(step);
                get(k, tile, k.lane());
                v.unless("fence in the sender alone", || k.fence_proxy());
                if v.is("block barrier") {
                    k.sync_block()
                } else {
                    k.sync_cluster()
                }
                v.only("fence in the sender alone", || k.fence_proxy());
            });
        },
        &[
            ("third block", Fails(InvalidOperand, "a multicast mask is 7")),
            ("one receiver", Fails(Deadlock, "0 of 128 bytes")),
            ("block barrier", Fails(InFlight, "and TMA load writes it")),
            ("fence in the sender alone", Fails(MissingFence, "no proxy fence")),
        ],
    );
}

/// An arrival of block reach gives execution order alone, which is enough between two asynchronous accesses.
#[test]
fn a_narrow_remote_arrival_frees_a_stage_for_tma() {
    trial(
        32,
        |k, v| {
            let (src, tile, rank) = (k.input("src", F32, [64]), row(k, 32), pair(k));
            let [full, empty] = ["full", "empty"].map(|name| k.mbarriers(name, 1));
            by_thread(k, 0, || [full, empty].into_iter().for_each(|barrier| barrier.init(1)));
            k.sync_cluster();
            by_thread(k, 0, || {
                k.range("step", 0, 2).for_each(|step| {
                    let send = || {
                        k.tma_multicast(src.tile([1, 32], (0, step)), tile, full.at(0), 2);
                        empty.at(0).wait(step);
                    };
                    k.branch(rank.equals(0), send, || {
                        full.at(0).arrive_expecting(128);
                        full.at(0).wait(step);
                        v.only("ordinary read", || {
                            get(k, tile, 0);
                            k.fence_proxy();
                        });
                        empty.at(0).in_block(0).arrive();
                    });
                });
            });
        },
        &[("ordinary read", Fails(Race, "nothing publishes the first"))],
    );
}

#[test]
fn an_asynchronous_store_lands_when_its_phase_ends() {
    trial(
        32,
        |k, v| {
            let (row, landed, peer) = (row(k, 32), k.mbarriers("landed", 1), pair(k) ^ 1);
            by_thread(k, 0, || {
                landed.init(1);
                landed.at(0).arrive_expecting(v.or(v.or(128, "stored twice", 256), "too few bytes expected", 64));
                k.fence_mbarrier_init();
            });
            v.only("over an unpublished store", || put(k, row, k.lane()));
            v.unless("not yet started", || {
                k.arrive_at_cluster_relaxed();
                k.wait_for_cluster();
            });
            let place = row.in_block(peer).tile([1, 1], (0, k.lane() / v.or(1, "two lanes, one place", 2)));
            let send = || k.store_async(Partition::whole(), k.lane().to_data(), place, landed.at(0));
            send();
            v.only("stored twice", send);
            v.only("a barrier in place of the wait", || k.sync_cluster());
            if !v.is("a barrier in place of the wait") && !v.is("early exit") {
                landed.at(0).reaching(v.or(Reach::Cluster, "narrow acquire", Reach::Block)).wait(0);
            }
            v.unless("early exit", || _ = get(k, row, k.lane() ^ 1));
        },
        &[
            ("not yet started", Fails(Uninitialised, "may be used before it is initialised")),
            ("too few bytes expected", Fails(BarrierPhase, "gets 128 bytes in phase 0, but expects 64")),
            ("stored twice", Fails(InFlight, "st.async")),
            ("two lanes, one place", Fails(InFlight, "st.async")),
            ("over an unpublished store", Fails(Race, "nothing publishes the first")),
            ("a barrier in place of the wait", Fails(InFlight, "st.async")),
            ("narrow acquire", Fails(Race, "this wait reaches only its block")),
            ("early exit", Fails(BlockLifetime, "may exit before this st.async")),
        ],
    );
}
