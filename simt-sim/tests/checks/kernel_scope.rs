//! Kernel scope: small launches are proved, and the real one has its schedule and its ranges checked.

use warpmap_layout::Element::F32;
use warpmap_sim::{
    Claim,
    Fault::*,
    Kernel, Partition, Proof, ProofError, Scope, Target, Verified,
    claim::element,
    internal::{Evidence, Work, prove_by_samples, visit},
};

use crate::trial::Verdict::*;

const SMALL: i64 = 70;
const LARGE: i64 = 100_000;

/// Two blocks copy tiles of 32 by turns. Each fault but the race shows only in large launches.
fn copy(fault: &str) -> Kernel {
    let k = Kernel::builder("copy", 32);
    let [n] = k.extents(["n"]);
    let (src, dst, block) = (k.input("src", F32, [n]), k.output("dst", F32, [n]), k.grid(2));
    let tiles = if fault == "short" { n.div_ceil(32).min(1000) } else { n.div_ceil(32) };
    let step = if fault == "repeats" { n.less(1000).select(2, 1) } else { k.index(2) };
    k.range("tile", if fault == "race" { k.index(0) } else { block }, tiles).step(step).for_each(|tile| {
        if fault != "silent" {
            visit(&k, tile, k.index(0), k.index(1));
        }
        let tile = if fault == "own division" { tile % n.div_ceil(32).min(1000) } else { tile };
        let at = (0, tile * 32 + k.lane());
        k.copy(Partition::whole(), src.tile([1, 1], at), dst.tile([1, 1], at));
    });
    match fault {
        "overflow" => _ = (n * n).to_data(),
        "long step" => k.range("once", 0, n).step(i32::MAX - 1000).for_each(|_| {}),
        "rare path" => k.when(n.greater(1000), || k.sync_block()),
        _ => {}
    }
    k.finish().unwrap()
}

fn prove(fault: &str, n: i64, remembered: bool) -> Result<Verified, ProofError> {
    let kernel = copy(fault);
    let proof = |n| Proof::new().launch(&kernel, [n]).claim(Claim::each("dst", |[i]| element("src", [i])));
    let evidence = if remembered { Evidence::Remembered } else { Evidence::Samples(vec![proof(SMALL)]) };
    prove_by_samples(proof(n), &[Work { items: (n + 31) / 32, steps: 1 }], evidence)
}

#[test]
fn a_sound_kernel_passes_and_the_report_names_the_scope() {
    assert_eq!(prove("none", LARGE, false).unwrap().report().scope(), Scope::Kernel);
}

#[test]
fn what_the_samples_cannot_show_is_checked_for_the_real_launch() {
    for (fault, verdict) in [
        ("short", Fails(Schedule, "misses or repeats work on tile 1000 of 3125")),
        ("repeats", Fails(Schedule, "misses or repeats work on tile 1")),
        ("silent", Fails(Schedule, "does not say what its blocks do")),
        ("own division", Fails(Schedule, "divides by a run-time value of its own")),
        ("overflow", Fails(Overflow, "10000000000")),
        ("long step", Fails(Overflow, "I32 does not hold")),
    ] {
        [false, true].into_iter().for_each(|remembered| verdict.assert(prove(fault, LARGE, remembered)));
    }
}

#[test]
fn the_samples_must_pass_and_reach_every_statement() {
    Fails(Race, "blocks 0 and 1").assert(prove("race", LARGE, false));
    Fails(Schedule, "no small launch reaches").assert(prove("rare path", LARGE, false));
}

#[test]
fn the_samples_must_be_of_the_same_plan() {
    let (kernel, other) = (copy("none"), copy("none"));
    let launch = |kernel, n| Proof::new().launch(kernel, [n]);
    let claim = |factor: f64| Claim::each("dst", |[i]| element("src", [i]) * factor);
    let real = || launch(&kernel, LARGE).claim(claim(2.0));
    let sample = || launch(&kernel, SMALL).claim(claim(2.0));
    for (sample, difference) in [
        (launch(&kernel, SMALL), "its claims"),
        (launch(&kernel, SMALL).claim(claim(3.0)), "its claims"),
        (sample().launch(&other, [SMALL]), "its kernels"),
        (sample().workspace("dst"), "its workspace"),
        (sample().target(Target::new((8, 0), 108, 163 * 1024)), "its target"),
    ] {
        let work = [Work { items: LARGE / 32, steps: 1 }];
        Refused(difference).assert(prove_by_samples(real(), &work, Evidence::Samples(vec![sample])));
    }
}
