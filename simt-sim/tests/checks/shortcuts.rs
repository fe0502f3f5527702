//! Faults that show only once the simulator has seen enough repeats to take its shortcuts.

use warpmap_layout::{Element::*, Mma, MmaOperand, ThreadMap};
use warpmap_sim::{
    Claim,
    Fault::*,
    Partition, Proof,
    claim::{element, sum},
};

use crate::{
    get, layout,
    trial::{Verdict::*, trial, trial_with},
};

#[test]
fn a_sum_with_a_constant_fits_its_type_in_each_lane_that_uses_it() {
    trial(
        32,
        |k, v| {
            k.range("i", 0, v.or(2, "one more", 3)).for_each(|i| {
                let start = k.variable("start", i32::MAX.into(), k.lane() + i).get();
                k.when(k.lane().less(8), || _ = (start + (i32::MAX - 8)).to_data());
            });
        },
        &[("one more", Fails(Overflow, "Add(9, 2147483639) does not fit"))],
    );
}

#[test]
fn each_element_of_an_evenly_spaced_output_is_judged() {
    trial_with(
        32,
        |k, v| {
            let (x, d) = (k.input("x", F32, [4, 128]), k.output("d", F32, [4, 24]));
            k.grid(v.or(1, "two blocks", 2));
            k.range("page", 0, v.or(3, "page missing", 2)).for_each(|page| {
                let number = page * 32 + k.lane();
                let (row, column, is_last) = (number / 24, number % 24, page.equals(2));
                // The last page starts rightly, at [2, 16].
                let along = |step: i64| (is_last.select(2, row), is_last.select(k.lane() * step + 16, column));
                let from = v.or(v.or((row, column), "too fast", along(2)), "runs past the row", along(1));
                let value = get(k, x.tile([1, 1], from), 0);
                k.store(Partition::whole(), value, d.tile([1, 1], (row, column)));
            });
        },
        |kernel, _| Proof::new().launch(kernel, []).claim(Claim::each("d", |[i, j]| element("x", [i, j]))),
        &[
            ("too fast", Fails(WrongResult, "`d[2, 17]` holds another element's value, x[2, 18]")),
            ("runs past the row", Fails(WrongResult, "`d[3, 0]` holds another element's value, x[2, 24]")),
            ("page missing", Fails(Unwritten, "nothing writes")),
            ("two blocks", Fails(Race, "blocks 0 and 1")),
        ],
    );
}

#[test]
fn a_fused_product_of_broadcast_loads_is_checked_at_each_step() {
    trial_with(
        32,
        |k, v| {
            let rake = ThreadMap::stripmined([4, 8]).build().unwrap();
            let [a, b] = ["a", "b"].map(|name| {
                let tile = k.shared(&format!("{name}_tile"), F32, &layout("(8,4):(4,1)"));
                k.copy(&rake, k.input(name, F32, [8, 4]).tile([8, 4], [0, 0]), tile);
                tile
            });
            k.sync_warp();
            let (total, row, column) = (k.registers("total", F32, 1), k.lane() / 8, k.lane() % 8);
            total.set(0.0);
            k.range("k", 0, 4).for_each(|step| {
                let last = |name| step / 3 * v.or(0, name, 1);
                let row = row * (last("rows further apart") + 1) + last("next rows") + k.lane() / 31 * last("one lane");
                let left = get(k, a.window([1, 1], (row, step - row % 2 * last("odd rows lag"))), 0);
                total.add_product(left, get(k, b.window([1, 1], (column, step)), 0));
            });
            k.store(Partition::whole(), total, k.output("d", F32, [4, 8]).tile([1, 1], (row, column)));
        },
        |kernel, _| Proof::new().launch(kernel, []).claim(product()),
        &[
            ("next rows", Fails(WrongResult, "`d[0, 0]` is junk")),
            ("rows further apart", Fails(WrongResult, "`d[1, 0]` is junk")),
            ("one lane", Fails(WrongResult, "`d[3, 7]` is junk")),
            ("odd rows lag", Fails(WrongResult, "`d[1, 0]` has the term")),
        ],
    );
}

#[test]
fn fragments_from_ldmatrix_are_checked_at_each_step() {
    trial_with(
        32,
        |k, v| {
            let mma: Mma = "SM80_16x8x16_F32F16F16F32_TN".parse().unwrap();
            let [left, right, sums] = [MmaOperand::A, MmaOperand::B, MmaOperand::C].map(|it| mma.operand(it).unwrap());
            let rake = ThreadMap::stripmined([16, 16]).elements_per_access(8).build().unwrap();
            let [a, b] = ["a", "b"].map(|name| {
                let (tile, input) =
                    (k.shared(&format!("{name}_tile"), F16, &layout("(16,16):(16,1)")), k.input(name, F16, [32, 48]));
                (tile, input)
            });
            let (x, y, total) = (k.registers("x", F16, 8), k.registers("y", F16, 4), k.registers("total", F32, 4));
            total.set(0.0);
            k.range("k", 0, 3).for_each(|step| {
                let last = |name| step / 2 * v.or(0, name, 1);
                let row = k.lane() / 31 * last("one chunk") + k.lane() / 16 * last("lower rows") * 8;
                k.copy_async(&rake, a.1.window([16, 16], (row, step * 16 - last("half a step") * 8)), a.0);
                k.copy_async(&rake, b.1.tile([16, 16], (0, step)), b.0);
                k.commit_copies();
                k.wait_copies(0);
                k.sync_warp();
                k.load_matrices(&left, a.0, x);
                k.when(last("stale").equals(0), || k.load_matrices(&right, b.0.tile([8, 16], [0, 0]), y));
                k.when(last("one register").equals(1), || x.at(5).set(0.0));
                k.mma(total, x, y);
                k.sync_warp();
            });
            k.store(&sums, total, k.output("d", F32, [16, 8]).tile([16, 8], [0, 0]));
        },
        |kernel, _| Proof::new().launch(kernel, []).claim(product()),
        &[
            ("one chunk", Fails(WrongResult, "`d[15, 0]` is junk")),
            ("lower rows", Fails(WrongResult, "`d[8, 0]` is junk")),
            ("half a step", Fails(WrongResult, "`d[0, 0]` has the term")),
            ("stale", Fails(WrongResult, "`d[0, 0]` has the term")),
            ("one register", Fails(WrongResult, "`d[0, 0]` has the term")),
        ],
    );
}

fn product() -> Claim {
    Claim::each("d", |[i, j]| sum(|k| element("a", [i, k]) * element("b", [j, k])))
}
