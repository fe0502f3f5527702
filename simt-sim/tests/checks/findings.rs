//! What users read: findings, reports and paths.

use std::sync::atomic::{AtomicU64, Ordering};

use insta::assert_snapshot;
use itertools::Itertools;
use warpmap_layout::{Element::F32, Layout, ThreadMap};
use warpmap_sim::{
    Builder, Claim, Kernel, Partition, Proof, Report,
    claim::{element, sum},
};

use crate::{by_thread, get, layout, put, row, trial::Verdict::Refused};

fn transpose(staging: &Layout, syncs: bool) -> Proof<'static> {
    let map = ThreadMap::stripmined([32, 32]).threads(256).build().unwrap();
    let k = Kernel::builder("transpose", 256);
    let [rows, columns] = k.extents(["rows", "columns"]);
    let (src, dst) = (k.input("src", F32, [rows, columns]), k.output("dst", F32, [columns, rows]));
    let (tile, [i, j]) = (k.shared("tile", F32, staging), k.block_per_tile(src, [32, 32]));
    k.copy(&map, src.tile([32, 32], [i, j]), tile);
    k.when(k.condition(syncs), || k.sync_block());
    k.copy(&map, tile.transposed(), dst.tile([32, 32], [j, i]));
    Proof::new().launch(&k.finish().unwrap(), [300, 270]).claim(Claim::each("dst", |[c, r]| element("src", [r, c])))
}

fn padded() -> Layout {
    layout("(32,32):(33,1)")
}

fn plain() -> Layout {
    layout("(32,32):(32,1)")
}

#[test]
fn a_bank_conflict_comes_with_layouts_that_mend_it() {
    let verified = transpose(&plain(), true).run().unwrap();
    assert_snapshot!(verified.report());
    let fix = verified.report().findings()[0].fix();
    let (swizzled, padded) = fix.strip_prefix("use ").unwrap().split_once(", or pad each row: ").unwrap();
    for mended in [swizzled, padded.split(", ").next().unwrap()] {
        let report: Report = transpose(&layout(mended), true).run().unwrap().report().clone();
        assert_eq!((report.bank_conflicts(), report.findings()), (0, &[][..]));
    }
}

#[test]
fn a_race_names_both_accesses() {
    assert_snapshot!(transpose(&padded(), false).run().unwrap_err());
}

fn failure(build: fn(&Builder)) -> String {
    let k = Kernel::builder("faulty", 96);
    build(&k);
    k.finish().unwrap().prove([], None).unwrap_err().to_string()
}

#[test]
fn a_deadlock_says_who_waits_for_what() {
    assert_snapshot!(failure(|k| {
        let (src, full) = (k.input("src", F32, [32]), k.mbarriers("full", 1));
        by_thread(k, 0, || {
            full.init(1);
            full.at(0).arrive_expecting(256);
            k.tma_load(src.tile([1, 32], [0, 0]), row(k, 32), full.at(0));
        });
        k.sync_block();
        k.when(k.warp().greater(0), || full.at(0).wait(0));
        k.sync_block();
    }));
}

#[test]
fn a_missing_fence_and_a_copy_in_flight() {
    let unfenced = failure(|k| {
        let (dst, tile) = (k.output("dst", F32, [96]), row(k, 96));
        put(k, tile, k.thread());
        k.sync_block();
        by_thread(k, 0, || k.tma_store(tile, dst.tile([1, 96], [0, 0])));
    });
    let unawaited = failure(|k| {
        let (map, tile) = (ThreadMap::stripmined([96, 1]).threads(96).build().unwrap(), row(k, 96));
        k.copy_async(&map, k.input("src", F32, [96]).tile([1, 96], [0, 0]), tile);
        k.sync_block();
        get(k, tile, 7);
    });
    assert_snapshot!(format!("{unfenced}\n\n{unawaited}"));
}

#[test]
fn a_wrong_result_says_what_is_there() {
    assert_snapshot!(transpose(&padded(), true).launch(&scribble(), []).run().unwrap_err());
}

fn scribble() -> Kernel {
    let k = Kernel::builder("scribble", 32);
    let (src, dst) = (k.input("src", F32, [300, 270]), k.output("dst", F32, [270, 300]));
    by_thread(&k, 0, || k.copy(Partition::whole(), src.tile([1, 1], [5, 7]), dst.tile([1, 1], [5, 7])));
    k.finish().unwrap()
}

#[test]
fn an_element_is_followed_from_input_to_output() {
    let verified = transpose(&padded(), true).follow("dst", [37, 70], 0).run().unwrap();
    let hops = verified.report().path().iter().map(|hop| {
        format!("{} is at {} by {}", hop.element, hop.spot, hop.place.as_ref().map_or("-".into(), ToString::to_string))
    });
    assert_snapshot!(hops.format("\n").to_string());
    for (tensor, at, k, message) in [
        ("other", [0, 0], 0, "is no tensor"),
        ("src", [0, 0], 0, "has no claim"),
        ("dst", [270, 0], 0, "has no element [270, 0]"),
        ("dst", [0, 0], 1, "so no k = 1"),
    ] {
        Refused(message).assert(transpose(&padded(), true).follow(tensor, at, k).run());
    }
}

#[test]
fn one_term_of_a_sum_is_followed_into_its_result() {
    let k = Kernel::builder("pairs", 32);
    let (src, dst) = (k.input("src", F32, [32, 2]), k.output("dst", F32, [32]));
    let pair = k.load(Partition::whole(), src.tile([1, 2], (k.lane(), 0)));
    k.store(Partition::whole(), pair.at(0) + pair.at(1), dst.tile([1, 1], (0, k.lane())));
    let claim = Claim::each("dst", |[i]| sum(|k| element("src", [i, k])));
    let verified = Proof::new().launch(&k.finish().unwrap(), []).claim(claim).follow("dst", [9], 1).run().unwrap();
    assert_eq!(
        verified.report().path().iter().map(|hop| format!("{} at {}", hop.element, hop.spot)).collect_vec(),
        [
            "src[9, 1] at `src[9, 1]`",
            "src[9, 1] at `loaded[1]` of thread 9",
            "dst[9] at `add[0]` of thread 9",
            "dst[9] at `dst[9]`",
        ]
    );
}

#[test]
fn reports_do_not_depend_on_the_hosts_threads() {
    for syncs in [true, false] {
        let report = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let outcome = pool.install(|| transpose(&plain(), syncs).follow("dst", [269, 299], 0).run());
            outcome.map_or_else(|error| error.to_string(), |verified| format!("{:?}", verified.report()))
        };
        assert_eq!([report(2), report(7)], [report(1), report(1)]);
    }
}

#[test]
fn progress_counts_every_block() {
    let most = AtomicU64::new(0);
    let note = |done, all| {
        assert_eq!(all, 90);
        most.fetch_max(done, Ordering::Relaxed);
    };
    transpose(&padded(), true).on_progress(&note).run().unwrap();
    assert_eq!(most.into_inner(), 90);
}
