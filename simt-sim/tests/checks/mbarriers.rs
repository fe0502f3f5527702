//! mbarriers: their init, their phases, and what they publish.

use warpmap_sim::Fault::*;

use crate::{
    by_thread, by_warp, get, layout, put, row,
    trial::{Verdict::*, trial},
};

#[test]
fn an_init_is_made_once_and_seen_by_all() {
    trial(
        64,
        |k, v| {
            let ready = k.mbarriers("ready", 1);
            let initialisers = v.or(v.or(1, "two inits", 2), "no init", 0);
            k.when(k.thread().less(initialisers), || ready.init(v.or(64, "count of 0", 0)));
            v.unless("no barrier", || k.sync_block());
            ready.at(v.or(0, "past the array", 1)).arrive_expecting(v.or(v.or(0, "negative", -16), "flood", 1 << 19));
            ready.at(0).wait(v.or(0, "parity 2", 2));
        },
        &[
            ("no init", Fails(Uninitialised, "`ready[0]` of block 0 may be used before it is initialised")),
            ("no barrier", Fails(Uninitialised, "may be used before it is initialised")),
            ("two inits", Fails(BarrierPhase, "initialised twice")),
            ("count of 0", Fails(InvalidOperand, "an mbarrier's count is 0")),
            ("past the array", Fails(InvalidOperand, "the index of an mbarrier is 1")),
            ("negative", Fails(InvalidOperand, "the bytes to expect is -16")),
            ("flood", Fails(BarrierPhase, "would count more than")),
            ("parity 2", Fails(InvalidOperand, "a parity is 2")),
        ],
    );
}

#[test]
fn a_ring_of_two_stages() {
    trial(
        96,
        |k, v| {
            let stages = k.stages("stages", warpmap_layout::Element::F32, &layout("(1,32):(32,1)"), 2);
            let ([full, empty], steps) = (["full", "empty"].map(|name| k.mbarriers(name, 2)), k.range("step", 0, 7));
            by_thread(k, 0, || {
                full.init(v.or(v.or(32, "count too high", 33), "count too low", 31));
                empty.init(v.or(2, "one consumer counted", 1));
            });
            k.sync_block();
            by_warp(k, 0, || {
                steps.for_each(|step| {
                    let parity = (step / 2 + v.or(1, "producer's parity", 0)) % 2;
                    v.unless("producer runs ahead", || empty.at(step % 2).wait(parity));
                    put(k, stages.at(step % 2), k.lane());
                    full.at(step % 2).arrive();
                });
            });
            k.when(k.warp().greater(0), || {
                steps.for_each(|step| {
                    let parity = v.or((step / 2 + v.or(0, "consumer's parity", 1)) % 2, "fixed parity", k.index(0));
                    let release = || k.when(k.lane().equals(0), || empty.at(step % 2).arrive());
                    full.at(step % 2).wait(parity);
                    v.only("early release", || {
                        k.sync_warp();
                        release();
                    });
                    get(k, stages.at(step % 2), k.lane());
                    v.unless("one lane speaks for all", || k.sync_warp());
                    v.unless("early release", release);
                });
            });
        },
        &[
            ("count too high", Fails(Deadlock, "phase 0 of `full[0]`, which has 32 of 33 arrivals")),
            ("count too low", Fails(BarrierPhase, "gets 32 arrivals in phase 0, but counts 31")),
            ("one consumer counted", Fails(BarrierPhase, "may count this mbarrier.arrive in phase 0 or in phase 1")),
            ("producer's parity", Fails(Deadlock, "phase 0 of `empty[0]`")),
            ("producer runs ahead", Fails(BarrierPhase, "`full[0]`")),
            ("consumer's parity", Fails(Race, "no barrier")),
            ("fixed parity", Fails(BarrierPhase, "`empty[0]` of block 0 may count")),
            ("early release", Fails(Race, "no barrier")),
            ("one lane speaks for all", Fails(Race, "no barrier")),
        ],
    );
}

/// Nothing races here, but an onlooker that is slow would find the parity back where it was, and hang.
#[test]
fn a_wait_cannot_be_overtaken() {
    trial(
        64,
        |k, v| {
            let beat = k.mbarriers("beat", 1);
            by_thread(k, 0, || beat.init(1));
            k.sync_block();
            k.range("phase", 0, 2).for_each(|phase| {
                by_thread(k, 32, || beat.at(0).arrive());
                k.when(k.warp().equals(1) | phase.equals(0), || beat.at(0).wait(phase));
                v.unless("onlooker", || k.sync_block());
            });
        },
        &[("onlooker", Fails(BarrierPhase, "phase 1 of `beat[0]` of block 0 may end before a wait"))],
    );
}

#[test]
fn only_the_lanes_that_wait_learn() {
    trial(
        64,
        |k, v| {
            let (row, ready) = (row(k, 1), k.mbarriers("ready", 1));
            by_thread(k, 0, || ready.init(1));
            k.sync_block();
            by_thread(k, 0, || {
                put(k, row, 0);
                ready.at(0).arrive();
            });
            by_thread(k, 32, || ready.at(0).wait(0));
            by_warp(k, 1, || {
                v.unless("not passed on", || k.sync_warp());
                get(k, row, 0);
            });
        },
        &[("not passed on", Fails(Race, "no barrier"))],
    );
}
