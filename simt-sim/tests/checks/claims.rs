//! Kernels that are safe, but do not compute what is claimed.

use warpmap_layout::{Element::*, Mma, MmaOperand};
use warpmap_sim::{
    Builder, Claim,
    Fault::*,
    Math, Partition, Proof, Registers, Tensor,
    claim::{Formula, constant, element, extent, maximum, minimum, scalar, sum},
};

use crate::{
    get,
    trial::{
        Variant,
        Verdict::{self, *},
        trial_with,
    },
};

/// Each lane's element of `tensor`, in the row of its number.
fn own<'k>(k: &'k Builder, tensor: Tensor<'k>, column: impl warpmap_sim::IntoIndex<'k>) -> Registers<'k> {
    get(k, tensor.tile([1, 1], (k.lane(), column)), 0)
}

fn give<'k>(k: &'k Builder, value: Registers<'k>) {
    k.store(Partition::whole(), value, k.output("d", F32, [32]).tile([1, 1], (0, k.lane())));
}

#[track_caller]
fn claimed(claim: impl Fn(&Variant) -> Claim, build: impl Fn(&Builder, &Variant), table: &[(&'static str, Verdict)]) {
    trial_with(32, build, |kernel, v| Proof::new().launch(kernel, []).claim(claim(v)), table);
}

#[test]
fn a_copy() {
    claimed(
        |_| Claim::each("d", |[i]| element("x", [i])),
        |k, v| {
            let [x, y] = ["x", "y"].map(|name| k.input(name, F32, [32]).tile([1, 32], [0, 0]));
            let value = get(k, v.or(x, "other input", y), k.lane() ^ v.or(v.or(0, "neighbour", 1), "masked", 32));
            let value = if v.is("through f16") { value.convert(F16) } else { value };
            k.when(k.lane().less(v.or(32, "gap", 31)), || give(k, value));
        },
        &[
            ("through f16", Proved),
            ("neighbour", Fails(WrongResult, "`d[0]` holds another element's value, x[1]")),
            ("other input", Fails(WrongResult, "an element of `y`, which the claim does not name")),
            ("masked", Fails(WrongResult, "is 0, unlike its claim")),
            ("gap", Fails(Unwritten, "nothing writes `d[31]`")),
        ],
    );
}

#[test]
fn a_sum_has_each_term_once() {
    claimed(
        |_| Claim::each("d", |[i]| sum(|k| element("x", [i, k]))),
        |k, v| {
            let (x, total) = (k.input("x", F32, [32, 10]), k.registers("total", F32, 1));
            total.set(v.or(0.0, "starts at 1", 1.0));
            k.range("k", v.or(0, "late start", 2), v.or(12, "early end", 9)).for_each(|step| {
                let step = v.or(v.or(step, "backwards", k.index(11) - step), "one twice, one never", step.max(1));
                let term = own(k, x, step);
                let term = if v.is("neighbour's terms") { term.shuffle(k.lane() ^ (step % 2)) } else { term };
                total.set(if v.is("subtracts") { total - term } else { total + term });
            });
            give(k, total);
        },
        &[
            ("backwards", Proved),
            ("late start", Fails(WrongResult, "misses k = 0 to 1")),
            ("early end", Fails(WrongResult, "misses k = 9")),
            ("one twice, one never", Fails(WrongResult, "k = 1 more than once")),
            ("starts at 1", Fails(WrongResult, "has the term 1, which its claim lacks")),
            ("neighbour's terms", Fails(WrongResult, "combines x[0, 0] with x[1, 1]")),
            ("subtracts", Fails(WrongResult, "unlike its claim")),
        ],
    );
}

#[test]
fn a_sum_of_fused_products_is_checked_in_every_lane() {
    claimed(
        |_| Claim::each("d", |[i]| sum(|k| element("x", [i, k]) * element("y", [i, k]))),
        |k, v| {
            let ([x, y], total) = (["x", "y"].map(|name| k.input(name, F32, [32, 4])), k.registers("total", F32, 1));
            v.unless("unset", || total.set(0.0));
            k.range("k", 0, 4).for_each(|step| {
                // 1 in the last lane at the last step, when all else has been seen before.
                let last = k.lane() / 31 * (step / 3);
                let right = own(k, y, step - last * v.or(0, "one lane lags", 1));
                total.add_product(own(k, x, step), right.shuffle(k.lane() - last * v.or(0, "one lane strays", 1)));
                v.only("restarts", || k.when(step.equals(1), || total.set(0.0)));
            });
            give(k, total);
        },
        &[
            ("unset", Fails(Uninitialised, "nothing has written it")),
            ("one lane lags", Fails(WrongResult, "`d[31]`")),
            ("one lane strays", Fails(WrongResult, "combines x[31, 3] with y[30, 3]")),
            ("restarts", Fails(WrongResult, "misses k = 0 to 1")),
        ],
    );
}

#[test]
fn an_extreme_starts_from_infinity_and_sees_no_masked_zero() {
    for (start, reduce, step) in [
        (f64::NEG_INFINITY, (|i| maximum(|k| element("x", [i, k]))) as fn(_) -> Formula, true),
        (f64::INFINITY, |i| minimum(|k| element("x", [i, k])), false),
    ] {
        claimed(
            |_| Claim::each("d", |[i]| reduce(i)),
            |k, v| {
                let (x, best, first) =
                    (k.input("x", F32, [32, 3]), k.registers("best", F32, 1), k.registers("first", F32, 1));
                first.set(v.or(start, "starts at 0", 0.0));
                best.set(first.convert(v.or(F16, "saturated start", E4m3)));
                for column in 0..v.or(3, "masked", 4) {
                    best.set(if step { best.max(own(k, x, column)) } else { best.min(own(k, x, column)) });
                }
                give(k, best);
            },
            &[
                ("starts at 0", Fails(WrongResult, "has the term 0")),
                ("masked", Fails(WrongResult, "has the term 0")),
                ("saturated start", Fails(WrongResult, "448")),
            ],
        );
    }
}

#[test]
fn a_maximum_may_name_a_term_twice() {
    claimed(
        |v| Claim::each("d", |[i]| element("x", [i]).max(element(v.or("x", "other input", "y"), [i]))),
        |k, _| {
            let [x, _] = ["x", "y"].map(|name| get(k, k.input(name, F32, [32]).tile([1, 32], [0, 0]), k.lane()));
            give(k, x.max(x));
        },
        &[("other input", Fails(WrongResult, "lacks a term"))],
    );
}

#[test]
fn a_term_of_a_maximum_does_not_decide_the_step_of_the_sum_around_it() {
    claimed(
        |_| Claim::each("d", |[i]| sum(|k| element("x", [i]).max(element("x", [k])))),
        |k, v| {
            let x = k.input("x", F32, [32]).tile([1, 32], [0, 0]);
            let own = get(k, x, k.lane());
            let terms = (0..v.or(32, "short", 31)).map(|step| own.max(get(k, x, step)));
            give(k, terms.reduce(|total, term| total + term).unwrap());
        },
        &[("short", Fails(WrongResult, "31"))],
    );
}

fn epilogue<T: Math>(x: T, alpha: T, bias: T) -> T {
    x.mul_add(alpha, bias).max(0.0) / 3.0
}

#[test]
fn an_epilogue_is_matched_operation_by_operation() {
    claimed(
        |_| Claim::each("d", |[i]| epilogue(element("x", [i]), scalar("alpha"), element("bias", [i]))),
        |k, v| {
            let [x, bias] = ["x", "bias"].map(|name| get(k, k.input(name, F32, [32]).tile([1, 32], [0, 0]), k.lane()));
            let [alpha, beta] = ["alpha", "beta"].map(|name| k.scalar(name));
            let fraction = k.registers("fraction", F32, 1);
            fraction.set(0.25);
            let variants = [
                ("commuted", (bias + alpha * x).max(0.0) / 3.0),
                ("no bias", (x * alpha).max(0.0) / 3.0),
                ("bias twice", epilogue(x, alpha, bias + bias)),
                ("other scalar", epilogue(x, beta, bias)),
                ("other constant", x.mul_add(alpha, bias).max(0.0) / 2.0),
                ("no activation", x.mul_add(alpha, bias) / 3.0),
                ("neighbour's bias", epilogue(x, alpha, bias.shuffle_xor(1))),
                ("selected", fraction.select(epilogue(x, alpha, bias), x)),
                ("selector rounds to 0", fraction.convert(S32).select(epilogue(x, alpha, bias), x)),
                ("times zero", epilogue(x, alpha, bias) + x * 0.0),
            ];
            give(
                k,
                variants.into_iter().fold(epilogue(x, alpha, bias), |plain, (name, other)| v.or(plain, name, other)),
            );
        },
        &[
            ("commuted", Proved),
            ("selected", Proved),
            ("no bias", Fails(WrongResult, "lacks a term")),
            ("bias twice", Fails(WrongResult, "has the term bias[0] more than once")),
            ("other scalar", Fails(WrongResult, "beta")),
            ("other constant", Fails(WrongResult, "/ 2)")),
            ("no activation", Fails(WrongResult, "lacks a term")),
            ("neighbour's bias", Fails(WrongResult, "values of different outputs")),
            ("selector rounds to 0", Fails(WrongResult, "is x[0], unlike its claim")),
            ("times zero", Fails(WrongResult, "unlike its claim")),
        ],
    );
}

#[test]
fn a_product_pairs_the_same_k() {
    let mma: Mma = "SM80_16x8x16_F32F16F16F32_TN".parse().unwrap();
    let [a_map, b_map, d_map] =
        [MmaOperand::A, MmaOperand::B, MmaOperand::C].map(|operand| mma.operand(operand).unwrap());
    claimed(
        |_| Claim::each("d", |[i, j]| sum(|k| element("a", [i, k]) * element("b", [j, k]))),
        |k, v| {
            // Ragged each way.
            let (a, b) = (k.input("a", F16, [13, 40]), k.input("b", F16, [7, 40]));
            let sums = k.registers("sums", F32, 4);
            sums.set(0.0);
            k.range("step", 0, v.or(3, "skipped tile", 2)).for_each(|step| {
                let step = v.or(step, "tile twice", step.max(1));
                let a = k.load(&a_map, a.window([16, 16], (step * v.or(0, "rows drift", 1), step * 16)));
                let b = k.load(&b_map, b.window([8, 16], (0, step * 16 + v.or(0, "k shifted", 2))));
                v.only("one side masked", || k.when(step.equals(1), || b.set(0.0)));
                let swap = |fragment: Registers<'_>| {
                    let (half, old) = (fragment.count() / 2, fragment.convert(F32));
                    [0, 1].into_iter().for_each(|part| fragment.chunk(half, part).set(old.chunk(half, 1 - part)));
                };
                v.only("k permuted in both", || [a, b].into_iter().for_each(swap));
                v.only("k permuted in one", || swap(a));
                k.mma(sums, a, b);
            });
            k.store(&d_map, sums, k.output("d", F32, [13, 7]).window([16, 8], [v.or(0, "stored a row up", -1), 0]));
        },
        &[
            ("k permuted in both", Proved),
            ("k permuted in one", Fails(WrongResult, "(a[0, 8] * b[0, 0])")),
            ("k shifted", Fails(WrongResult, "(a[0, 0] * b[0, 2])")),
            ("skipped tile", Fails(WrongResult, "misses k = 32 to 39")),
            ("tile twice", Fails(WrongResult, "more than once")),
            ("rows drift", Fails(WrongResult, "values of different outputs")),
            ("one side masked", Fails(WrongResult, "(a[0, 31] * 0)")),
            ("stored a row up", Fails(WrongResult, "holds another element's value")),
        ],
    );
}

#[test]
fn atomic_sums_are_proved_across_blocks() {
    claimed(
        |_| Claim::each("d", |[i]| sum(|k| element("x", [i, k]))),
        |k, v| {
            let (x, d, block) =
                (k.input("x", F32, [32, 70]), k.total("d", F32, [32]), k.grid(v.or(70, "short grid", 69)));
            let place = k.lane() ^ v.or(k.index(0), "wrong place", block % 2);
            k.atomic_add(Partition::whole(), own(k, x, block / v.or(1, "repeats", 2)), d.tile([1, 1], (0, place)));
        },
        &[
            ("short grid", Fails(WrongResult, "misses k = 69")),
            ("repeats", Fails(WrongResult, "more than once")),
            ("wrong place", Fails(WrongResult, "an atomic addition combines")),
        ],
    );
}

#[test]
fn a_gather_goes_through_its_indices() {
    trial_with(
        32,
        |k, v| {
            let (x, places) = (k.input("x", F32, [32]).tile([1, 32], [0, 0]), k.indices("places", [32]));
            give(k, get(k, x, v.or(places.index(k.lane()), "straight", k.lane())));
        },
        |kernel, v| {
            let claim = Claim::each("d", |[i]| element("x", [i.through(v.or("places", "through data", "x"))]));
            let places = (0..32).map(|at| at * 3 % v.or(7, "past the table", 40));
            Proof::new().launch(kernel, []).indices("places", places).claim(claim)
        },
        &[
            ("straight", Fails(WrongResult, "`d[1]` holds another element's value, x[1]")),
            ("past the table", Refused("has no element for some places[i]")),
            ("through data", Refused("is no index tensor")),
        ],
    );
}

#[test]
fn claims_that_cannot_be_checked_are_refused() {
    let k = warpmap_sim::Kernel::builder("trial", 32);
    for (name, extents) in [("x", [32, 4]), ("long", [32, 5]), ("short", [31, 4]), ("vast", [1_i64 << 33, 4])] {
        k.input(name, F32, extents);
    }
    k.input("endless", F32, [1_i64 << 31]);
    give(&k, k.scalar("alpha"));
    let kernel = k.finish().unwrap();
    let proof = || Proof::new().launch(&kernel, []);
    let d = |formula: &dyn Fn(_) -> Formula| Claim::each("d", |[i]| formula(i));
    let rows = |name: &'static str| move |i| sum(|k| element(name, [i, k]));
    let mut escaped = None;
    sum(|k| element("x", [*escaped.insert(k)]));

    Proved.assert(proof().claim(d(&|_| scalar("alpha"))).run());
    Refused("more than one claim").assert(proof().claim(d(&|_| scalar("alpha"))).claim(d(&|_| constant(1))).run());
    for (claim, message) in [
        (Claim::each("e", |[_]| constant(0)), "but the tensors are: x, long"),
        (Claim::each("d", |[_, _]| constant(0)), "has 1 axes, but a claim gives it 2"),
        (Claim::each("x", |[_, _]| constant(0)), "is no output"),
        (d(&|_| scalar("beta")), "is no scalar"),
        (d(&|i| element("d", [i])), "is no input"),
        (d(&|i| element("x", [i, i])), "has no element for some i"),
        (d(&|i| element("x", [i, 4.into()])), "has no element 4 along an axis of 4"),
        (d(&|i| element("x", [i, i / 0])), "by a number outside 1 to 2^31"),
        (d(&|i| sum(|k| element("x", [i, k / 2]))), "reduces over no axis"),
        (d(&|_| extent("x", 2)), "has no axis 2"),
        (d(&|_| (0..40).fold(scalar("alpha"), |x, _| x.clone() * x)), "more than 1,024 operations"),
        (d(&|i| sum(|k| element("x", [i, k]) * element("long", [i, k]))), "is reduced over 5 steps, others over 4"),
        (d(&rows("short")), "has no element for some i"),
        (d(&rows("vast")), "exceed 32 bits"),
        (
            d(&|_| sum(|k| element("endless", [k]))),
            "has reductions of 2147483648 terms, but the simulator follows 8388608",
        ),
        (d(&|i| sum(|k| element("x", [i, k]) * element("x", [i, k.through("x")]))), "reduced through an index tensor"),
        (d(&|i| (0..5).fold(constant(1), |x, _| sum(|k| element("x", [i, k]) * x))), "too deep to claim"),
        (d(&|_| sum(|_| constant(1))), "reduces over no axis"),
        (d(&|i| element("x", [i, escaped.unwrap()])), "uses k outside its reduction"),
    ] {
        Refused(message).assert(proof().claim(claim).run());
    }
}
