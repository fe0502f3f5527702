//! The tile layer: its numbers, its refusals, and where its findings point.

use itertools::iproduct;
use warpmap::{
    Axis, Builder, Claim, Device,
    Element::{F16, F32},
    Fault, Kernel, Layout, Math, Mma, MmaOperand, Partition, ThreadMap, Tiler,
    claim::{element, maximum, sum},
    half::f16,
    ndarray::{self, Array1, Array2},
    tiles::{RegisterTile, Role, SharedTile},
};

const TILE: [i64; 2] = [64, 32];

/// Rows and columns each lie within a thread, across lanes and across warps in at least one of them.
fn maps() -> Vec<ThreadMap> {
    let atom: Mma = "SM80_16x8x16_F32F16F16F32_TN".parse().unwrap();
    let tiled = |warps| atom.tiled(&Layout::compact(warps).unwrap(), &TILE.map(Tiler::Extent)).unwrap();
    let mut maps = [[4, 1], [2, 2], [1, 4]].map(|warps| tiled(warps).operand(MmaOperand::C).unwrap()).to_vec();
    maps.push(ThreadMap::stripmined([TILE[1], TILE[0]]).threads(128).elements_per_access(4).build().unwrap());
    maps
}

fn numbers(rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, columns), |(row, column)| ((row * 7 + column * column * 3) % 11) as f32 - 5.0)
}

fn product() -> Claim {
    Claim::each("d", |[i, j]| sum(|k| element("a", [i, k]) * element("b", [j, k])))
}

/// Applies `function` to one tile, whose result has this extent.
fn kernel(map: &ThreadMap, extent: [i64; 2], function: impl Fn(RegisterTile<'_>) -> RegisterTile<'_>) -> Kernel {
    let k = Kernel::builder("tile", 128);
    let x = k.input("x", F32, TILE);
    let y = k.output("y", F32, extent);
    let [team] = k.teams([Role::warps(4)]);
    function(team.fragments(map).load(x.window(TILE, [0, 0]))).store(y.window(extent, [0, 0]));
    k.finish().unwrap()
}

fn run(kernel: &Kernel, x: &Array2<f32>) -> Array2<f32> {
    let verified = kernel.prove([], None).unwrap();
    assert_eq!(verified.report().bank_conflicts(), 0);
    Device::cpu().run(&verified, [x.view()]).unwrap()
}

#[test]
fn reductions_and_broadcasts_hold_for_any_map() {
    let x = numbers(64, 32);
    let [down, across] = [0, 1].map(ndarray::Axis);
    let sums = x.sum_axis(across).insert_axis(across);
    let maxima = x.fold_axis(down, f32::MIN, |a, b| a.max(*b)).insert_axis(down);
    let minima = x.fold_axis(across, f32::MAX, |a, b| a.min(*b)).insert_axis(across);
    for map in maps() {
        assert_eq!(run(&kernel(&map, [64, 1], |x| x.row_sum()), &x), sums, "{map}");
        assert_eq!(run(&kernel(&map, [1, 32], |x| x.column_max()), &x), maxima, "{map}");
        assert_eq!(run(&kernel(&map, [1, 1], |x| x.column_sum().row_sum()), &x)[[0, 0]], x.sum(), "{map}");
        assert_eq!(run(&kernel(&map, TILE, |x| x - x.row_min() * x.column_max()), &x), &x - &minima * &maxima, "{map}");
    }
}

#[test]
fn a_reduction_keeps_its_claim() {
    for map in maps() {
        let k = Kernel::builder("maxima", 128);
        let x = k.input("x", F32, TILE);
        let y = k.output("y", F32, [64]);
        let [team] = k.teams([Role::warps(4)]);
        team.fragments(&map).load(x.window(TILE, [0, 0])).row_max().transposed().store(y.window([1, 64], [0, 0]));
        k.finish().unwrap().prove([], Claim::each("y", |[i]| maximum(|k| element("x", [i, k])))).unwrap();
    }
}

#[test]
fn masks_windows_and_transposes_go_by_coordinates() {
    let x = numbers(64, 32);
    let map = &maps()[0];
    let lower = Array2::from_shape_fn((64, 32), |(row, column)| if column < row { x[[row, column]] } else { 9.0 });
    assert_eq!(run(&kernel(map, TILE, |x| x.mask(9.0, |[row, column]| column.less(row))), &x), lower);
    assert_eq!(run(&kernel(map, [64, 16], |x| x.window([64, 16], [0, 8])), &x), x.slice(ndarray::s![.., 8..24]));
    assert_eq!(run(&kernel(map, [32, 64], |x| x.transposed()), &x), x.t());
}

#[test]
fn a_value_taken_from_an_accumulator_does_not_change() {
    let x = numbers(64, 32);
    let growth = kernel(&maps()[0], TILE, |x| {
        let running = x.accumulator();
        let old = running.get();
        running.update(|value| value * 3.0);
        running.finish() - old
    });
    assert_eq!(run(&growth, &x), &x * 2.0);
}

#[test]
fn a_view_ends_at_a_run_time_row() {
    let k = Kernel::builder("head", 32);
    let end = k.extent("end", 1);
    let x = k.input("x", F32, [8, 4]);
    let y = k.output("y", F32, [8, 4]);
    let map = ThreadMap::stripmined([4, 8]).build().unwrap();
    k.copy(&map, x.rows_before(end).window([8, 4], [0, 0]), y.window([8, 4], [0, 0]));
    let verified = k.finish().unwrap().prove([5], None).unwrap();
    let y: Array2<f32> = Device::cpu().run(&verified, [Array2::<f32>::ones((8, 4)).view()]).unwrap();
    assert_eq!(y.column(3), Array1::from(vec![1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0]));
}

#[test]
fn mma_takes_the_fragments_of_a_tiled_mma() {
    let atom: Mma = "SM80_16x8x16_F32F16F16F32_TN".parse().unwrap();
    for (warps, shape) in iproduct!([[1, 1], [2, 2]], [[32, 16, 16], [64, 48, 32]]) {
        let mma = atom.tiled(&Layout::compact(warps).unwrap(), &shape.map(Tiler::Extent)).unwrap();
        let [a_map, b_map, d_map] = [MmaOperand::A, MmaOperand::B, MmaOperand::C].map(|it| mma.operand(it).unwrap());
        let k = Kernel::builder("tiled", d_map.threads());
        let [a, b] = [("a", &a_map), ("b", &b_map)]
            .map(|(name, map)| k.load(map, k.input(name, F16, map.tile()).window(map.tile(), [0, 0])));
        let sums = k.registers("sums", F32, d_map.values());
        sums.set(0.0);
        k.mma(sums, a, b);
        k.store(&d_map, sums, k.output("d", F32, d_map.tile()).window(d_map.tile(), [0, 0]));
        k.finish().unwrap().prove([], product()).unwrap();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    NoDrain,
    HalfFilled,
    EarlyRelease,
}

/// A product whose A the producer's lanes store, with the lines that a finding for each flaw should name.
fn pipeline(flaw: Flaw) -> (Kernel, Vec<u32>) {
    let mut lines = vec![];
    let k = Kernel::builder("pipeline", 256);
    let [a, b] = ["a", "b"].map(|name| k.input(name, F16, [64, 320]));
    let d = k.output("d", F32, [64, 64]);
    let [math, loader] = k.teams([Role::warpgroups(1), Role::warps(4)]);
    let tile = |name| [SharedTile::swizzled(name, F16, [64, 64], Axis::Column)];
    let a_ring = k.ring("a", 2, tile("a_stages")).between(&loader, &math);
    let b_ring = k.ring("b", 2, tile("b_stages")).between(&loader, &math);
    let mma = math.wgmma(F16, [64, 64]);
    let rows = loader.fragments(&ThreadMap::stripmined([64, 64]).threads(128).elements_per_access(8).build().unwrap());
    let loaded = if flaw == Flaw::HalfFilled { [32, 64] } else { [64, 64] };
    loader.run(|| {
        k.range("step", 0, 5).for_each(|step| {
            a_ring.write(|[stage]| rows.load(a.tile([64, 64], (0, step))).store(stage));
            b_ring.fill(|[stage]| stage.window(loaded, [0, 0]).load(b.tile(loaded, (0, step))));
        });
    });
    math.run(|| {
        let sums = mma.accumulator();
        k.range("step", 0, 5).for_each(|_| {
            a_ring.read(|[a]| {
                lines.push(line!() + 1);
                b_ring.read(|[b]| {
                    lines.push(line!() + 1);
                    mma.start_product(&sums, a, b);
                    k.when(k.condition(flaw == Flaw::None || flaw == Flaw::HalfFilled), || mma.wait());
                });
            });
            k.when(k.condition(flaw == Flaw::EarlyRelease), || mma.wait());
        });
        sums.finish().store(d.window([64, 64], [0, 0]));
    });
    (k.finish().unwrap(), lines)
}

#[test]
fn lanes_and_tma_each_fill_a_ring() {
    let verified = pipeline(Flaw::None).0.prove([], product()).unwrap();
    let x = numbers(64, 320);
    let halves = x.mapv(f16::from_f32);
    let d: Array2<f32> = Device::cpu().run(&verified, [halves.view(), halves.view()]).unwrap();
    assert_eq!(d, x.dot(&x.t()));
}

#[test]
fn a_fault_is_reported_at_the_users_line() {
    for (flaw, fault, place) in [
        (Flaw::HalfFilled, Fault::Deadlock, 0),
        (Flaw::EarlyRelease, Fault::InFlight, 1),
        (Flaw::NoDrain, Fault::InFlight, 1),
    ] {
        let (kernel, lines) = pipeline(flaw);
        let error = kernel.prove([], product()).unwrap_err();
        let finding = error.finding().unwrap();
        assert_eq!(finding.fault(), fault, "{finding}");
        assert!(finding.places().iter().all(|place| place.site().file() == file!()), "{finding}");
        assert!(finding.places().iter().any(|found| found.site().line() == lines[place]), "{finding}");
    }
}

fn refusal(threads: i64, build: impl FnOnce(&Builder)) -> String {
    let k = Kernel::builder("refused", threads);
    build(&k);
    let text = k.finish().unwrap_err().to_string();
    assert!(text.starts_with(file!()), "{text}");
    text
}

#[test]
fn each_misuse_names_its_rule_at_the_users_line() {
    let maps = maps();
    let with_tile = |build: &dyn Fn(&Builder, RegisterTile<'_>)| {
        refusal(128, |k| build(k, k.teams([Role::warps(4)])[0].fragments(&maps[0]).filled(F32, 1.0)))
    };
    let cases = [
        (refusal(256, |k| drop(k.teams([Role::loader()]))), "the teams have 4 warps, but the block has 8"),
        (refusal(64, |k| drop(k.teams([Role::warps(2)])[0].wgmma(F16, [64, 64]))), "whole warpgroups"),
        (refusal(128, |k| drop(k.teams([Role::warps(4)])[0].wgmma(F16, [64, 300]))), "up to 256, not [64, 300]"),
        (refusal(128, |k| drop(k.teams([Role::warps(4)])[0].mma_sync(F16, [20, 0], [2, 2]))), ""),
        (refusal(64, |k| _ = k.teams([Role::warps(2)])[0].fragments(&maps[0])), "not for a team of 64 threads"),
        (refusal(128, |k| _ = k.teams([Role::warps(4)])[0].baton()), "two warpgroups"),
        (refusal(32, |k| _ = k.work([8, 8], [0, 8]).launch()), "from 1 to 2^24"),
        (refusal(32, |k| _ = k.work([8, 8], [8, 8]).shift_inwards(Axis::Row, 0).launch()), "from 1 to 2^24"),
        (
            refusal(32, |k| {
                let grouped = k.work([8, 8], [8, 8]).groups(k.indices("offsets", [2]).ascending_to(8)).persistent(1);
                _ = grouped.shift_inwards(Axis::Row, 1).launch();
            }),
            "cannot be shifted",
        ),
        (refusal(32, |k| _ = k.work([8, 8], [8, 8]).stream_k(4).launch()), "persistent"),
        (refusal(32, |k| _ = SharedTile::swizzled("odd", F16, [8, 3], Axis::Column).declare(k)), "`odd`"),
        (with_tile(&|_, tile| _ = tile.window([64, 4], [0, 0])), "the same share of a window"),
        (with_tile(&|_, tile| _ = tile + tile.transposed()), "pass it through shared memory"),
        (with_tile(&|_, tile| tile.row_sum().accumulator().set(tile)), "reduce it first"),
        (
            with_tile(&|_, tile| _ = tile.row_max().max(tile.fragments().repeated([64, 33]).filled(F32, 0.0))),
            "whole tiles",
        ),
        (
            refusal(128, |k| {
                let [team] = k.teams([Role::warps(4)]);
                team.run(|| ());
                k.ring("late", 2, [SharedTile::swizzled("tile", F16, [8, 8], Axis::Column)]).between(&team, &team);
            }),
            "before any team runs",
        ),
        (
            refusal(128, |k| {
                let [team] = k.teams([Role::warps(4)]);
                team.run(|| ());
                team.prologue(|| ());
            }),
            "a prologue must come before",
        ),
        (
            refusal(32, |k| {
                let tile = SharedTile::swizzled("tile", F16, [8, 8], Axis::Column).declare(k);
                k.store(Partition::whole(), k.thread().to_data(), tile.window([1, 1], [0, 0]));
                k.tma_store(tile, k.output("y", F16, [8, 8]).rows_before(3).window([8, 8], [0, 0]));
            }),
            "TMA cannot stop at a row",
        ),
    ];
    for (text, rule) in cases {
        assert!(text.contains(rule), "{text}");
    }
}
