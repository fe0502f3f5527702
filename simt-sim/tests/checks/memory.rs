//! Bounds, alignment, initialisation and races of ordinary accesses.

use warpmap_layout::{Element::*, MatrixCopy};
use warpmap_sim::{Fault::*, Partition, Proof};

use crate::{
    by_thread, get, layout, put, row,
    trial::{Variant, Verdict::*, trial, trial_with},
};

#[test]
fn warps_exchange_through_shared_memory() {
    trial(
        64,
        |k, v| {
            let row = row(k, 64);
            k.range("round", 0, 2).for_each(|_| {
                k.when(k.thread().less(v.or(64, "gap", 63)), || put(k, row, k.thread() / v.or(1, "shared place", 2)));
                v.only("warp barrier", || k.sync_warp());
                if !v.is("warp barrier") {
                    v.unless("no barrier after writes", || k.sync_block());
                }
                get(k, row, k.thread() ^ 32);
                v.unless("no barrier after reads", || k.sync_block());
            });
        },
        &[
            ("no barrier after writes", Fails(Race, "reads offset 32 of `row`, and st.b32 writes it with no barrier")),
            ("no barrier after reads", Fails(Race, "with no barrier")),
            ("warp barrier", Fails(Race, "with no barrier")),
            ("shared place", Fails(Race, "st.b32 writes offset 0 of `row`, and st.b32 writes it")),
            ("gap", Fails(Uninitialised, "offset 63 of `row` is read, but nothing has written it")),
        ],
    );
}

#[test]
fn lanes_are_threads_of_their_own() {
    trial(
        32,
        |k, v| {
            let row = row(k, 32);
            put(k, row, k.lane());
            get(k, row, k.lane());
            match () {
                () if v.is("shuffle") => _ = k.lane().to_data().shuffle_xor(1),
                () => v.unless("lockstep", || k.sync_warp()),
            }
            get(k, row, k.lane() ^ 1);
        },
        &[("lockstep", Fails(Race, "with no barrier")), ("shuffle", Fails(Race, "nothing publishes the first"))],
    );
}

#[test]
fn a_write_must_follow_every_reader_and_not_only_the_last() {
    trial(
        96,
        |k, v| {
            let row = row(k, 4);
            by_thread(k, 0, || put(k, row, 0));
            k.sync_block();
            // Enough reads that the simulator tidies its lists of them.
            k.range("round", 0, k.warp().equals(0).select(1, 9000)).for_each(|_| _ = get(k, row, 0));
            match v.is("early reader left out") {
                true => k.when(k.warp().greater(0), || k.sync_named(1, 64)),
                false => k.sync_block(),
            }
            by_thread(k, 95, || put(k, row, 0));
        },
        &[("early reader left out", Fails(Race, "ld.b32 reads offset 0"))],
    );
}

#[test]
fn accesses_race_by_their_bytes() {
    trial(
        64,
        |k, v| {
            let bytes = k.shared("bytes", S8, &layout("(1,64):(64,1)"));
            put(k, bytes, k.thread());
            v.only("wide read", || by_thread(k, 0, || _ = k.load(Partition::whole(), bytes.tile([1, 16], [0, 0]))));
            k.sync_block();
            k.load(Partition::whole(), bytes);
            v.only("narrow write", || by_thread(k, 40, || put(k, bytes, 13)));
        },
        &[("wide read", Fails(Race, "offset 1 of `bytes`")), ("narrow write", Fails(Race, "offset 13 of `bytes`"))],
    );
}

#[test]
fn tiles_may_lie_over_each_other() {
    trial(
        32,
        |k, v| {
            let floats = row(k, 32);
            let halves = k.stages_over("halves", F16, &layout("(1,64):(64,1)"), 1, floats).at(0);
            put(k, floats, k.lane());
            v.unless("no barrier", || k.sync_block());
            v.unless("stale type", || put(k, halves, k.lane()));
            get(k, halves, k.lane());
        },
        &[("no barrier", Fails(Race, "`halves`")), ("stale type", Fails(Uninitialised, "last written as f32"))],
    );
}

#[test]
fn shared_accesses_stay_in_their_tile() {
    trial(
        32,
        |k, v| {
            let stages = [0, 1, 2].map(|_| k.stages("stages", F32, &layout("(1,32):(32,1)"), 2))[1];
            put(k, stages.at(v.or(v.or(1, "after", 2), "before", -1)), k.lane());
        },
        &[("after", Fails(OutOfBounds, "at byte 256 of `stages`")), ("before", Fails(OutOfBounds, "at byte -128"))],
    );
}

#[test]
fn matrix_rows_are_aligned_distinct_and_moved_by_whole_warps() {
    trial(
        32,
        |k, v| {
            let map = MatrixCopy::load(1).unwrap().registers().unwrap();
            let tile = k.shared(
                "tile",
                F16,
                &layout(v.or(v.or("(8,8):(8,1)", "pitch", "(8,8):(12,1)"), "rows", "(8,8):(0,1)")),
            );
            let registers = k.registers("fragment", F16, 2);
            registers.set(1.0);
            k.when(k.lane().less(v.or(32, "half a warp", 16)), || k.store_matrices(&map, registers, tile));
            v.unless("no barrier", || k.sync_warp());
            get(k, tile, 0);
        },
        &[
            ("pitch", Fails(Misaligned, "16 bytes are moved at byte 24")),
            ("rows", Fails(Race, "two rows of one stmatrix")),
            ("half a warp", Fails(Divergence, "only 16 of 32 lanes reach stmatrix")),
            ("no barrier", Fails(Race, "stmatrix")),
        ],
    );
}

#[test]
fn a_warps_own_matrix_instructions_need_a_barrier_too() {
    trial(
        32,
        |k, v| {
            let map = MatrixCopy::load(1).unwrap().registers().unwrap();
            let (tile, registers) = (k.shared("tile", F16, &layout("(8,8):(8,1)")), k.registers("fragment", F16, 2));
            registers.set(1.0);
            k.store_matrices(&map, registers, tile);
            v.unless("load after store", || k.sync_warp());
            k.load_matrices(&map, tile.transposed(), registers);
            v.unless("store after load", || k.sync_warp());
            k.store_matrices(&map, registers, tile);
        },
        &[
            ("load after store", Fails(Race, "nothing publishes")),
            ("store after load", Fails(Race, "nothing publishes")),
        ],
    );
}

#[test]
fn global_accesses_stay_on_their_tensor_and_are_aligned() {
    trial(
        32,
        |k, v| {
            let src = k.input("src", F32, [2, 30]).strides([32, 1]);
            get(k, src.at(v.or(1, "past the batch", 2)).tile([1, 32], [0, 0]), k.lane());
            v.only("gap", || _ = src.strides([70, 2]));
            let vectors = k.input("vectors", F32, [8]);
            k.load(Partition::whole(), vectors.tile([1, 4], [0, 1]));
            v.only("loose", || _ = vectors.aligned(8));
        },
        &[
            ("past the batch", Fails(OutOfBounds, "offset 64 is no element of `src`")),
            ("gap", Fails(OutOfBounds, "offset 33 is no element of `src`")),
            ("loose", Fails(Misaligned, "whose start is aligned to 8")),
        ],
    );
}

#[test]
fn a_block_reads_back_what_it_wrote_to_a_tensor() {
    trial(
        64,
        |k, v| {
            let dst = k.output("dst", F32, [v.or(64, "unwritten", 65)]).tile([1, 65], [0, 0]);
            put(k, dst, k.thread());
            v.unless("no barrier", || k.sync_block());
            get(k, dst, (k.thread() ^ 32) + v.or(0, "unwritten", 1));
        },
        &[("no barrier", Fails(Race, "`dst[32]`")), ("unwritten", Fails(Uninitialised, "`dst[64]`"))],
    );
}

/// The blocks that meet are 1 or 100 apart, since the simulator runs 64 at a time.
#[test]
fn blocks_never_meet() {
    let build = |k: &warpmap_sim::Builder, v: &Variant| {
        let (data, block) = (k.in_out("data", F32, [101]).tile([1, 101], [0, 0]), k.grid(101));
        by_thread(k, 0, || {
            get(k, data, block);
            put(k, data, block / v.or(1, "both write", 2));
            for (name, reader, element) in [("read ahead", 0, 100), ("read behind", 100, 0), ("read beside", 1, 0)] {
                v.only(name, || k.when(block.equals(reader), || _ = get(k, data, element)));
            }
        });
    };
    trial(
        32,
        build,
        &[
            ("both write", Fails(Race, "blocks 0 and 1 both touch `data[0]`")),
            ("read ahead", Fails(Race, "blocks 0 and 100 both touch `data[100]`")),
            ("read behind", Fails(Race, "blocks 0 and 100 both touch `data[0]`")),
            ("read beside", Fails(Race, "blocks 0 and 1")),
        ],
    );
}

#[test]
fn one_launch_follows_another() {
    let reader = warpmap_sim::Kernel::builder("reader", 32);
    get(&reader, reader.input("passed", F32, [2]).tile([1, 2], [0, 0]), reader.grid(2) ^ 1);
    let reader = reader.finish().unwrap();
    trial_with(
        32,
        |k, v| {
            let (passed, block) = (k.output("passed", F32, [2]), k.grid(v.or(2, "short grid", 1)));
            by_thread(k, v.or(0, "no writer", 32), || put(k, passed.tile([1, 2], [0, 0]), block));
        },
        |writer, _| Proof::new().launch(writer, []).launch(&reader, []).workspace("passed"),
        &[
            ("short grid", Fails(Uninitialised, "`passed[1]` is read")),
            ("no writer", Fails(Uninitialised, "`passed[1]` is read")),
        ],
    );
}

#[test]
fn registers_are_written_before_they_are_read() {
    trial(
        32,
        |k, v| {
            k.range("round", 0, 2).for_each(|round| {
                let x = k.registers("x", F32, 1);
                let lanes = k.lane().less(v.or(32, "some lanes", 30));
                k.when(lanes & round.less(v.or(2, "first round only", 1)), || x.set(1.0));
                let _ = x + 1.0;
            });
        },
        &[
            ("some lanes", Fails(Uninitialised, "`x[0]` of thread 30")),
            ("first round only", Fails(Uninitialised, "`x[0]` of thread 0")),
        ],
    );
}

#[test]
fn an_early_start_waits_for_the_previous_grid() {
    trial(
        64,
        |k, v| {
            let (src, dst) = (k.input("src", F32, [64]), k.in_out("dst", F32, [64]));
            let [src, dst] = [src, dst].map(|tensor| tensor.tile([1, 64], [0, 0]));
            let (tile, full) = (row(k, 64), k.mbarriers("full", 1));
            k.start_early();
            k.release_next_grid();
            by_thread(k, 0, || {
                k.tma_prefetch(src, tile);
                full.init(1);
                v.only("early TMA", || k.tma_load(src, tile, full.at(0)));
            });
            v.only("early load", || _ = get(k, src, 0));
            v.only("early store", || put(k, dst, k.thread()));
            if v.is("nothing to do") {
                return;
            }
            by_thread(k, 0, || k.await_previous_grid());
            v.unless("not passed on", || k.sync_block());
            get(k, src, 0);
        },
        &[
            ("nothing to do", Fails(GridDependency, "none of its threads runs griddepcontrol.wait")),
            ("early load", Fails(GridDependency, "`src`")),
            ("early store", Fails(GridDependency, "`dst`")),
            ("early TMA", Fails(GridDependency, "`src`")),
            ("not passed on", Fails(GridDependency, "`src`")),
        ],
    );
}
