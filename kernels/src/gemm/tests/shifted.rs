//! Kernels whose last tiles are shifted back into the matrix.

use itertools::iproduct;
use warpmap_layout::Element::{Bf16, E4m3, F32};
use warpmap_sim::{Scope, Target};

use super::subject::Subject;
use crate::gemm::{Distribution, Family, HostOperands, Options, Order, Problem, ProblemBuilder, Scales};

fn options(tile: [i64; 3]) -> Options {
    Options::default().family(Family::Sm90).tile(tile).cluster(1).split_k(1)
}

/// Proves and multiplies, and gives the axes that are shifted.
fn check(problem: ProblemBuilder, options: Options, tag: &str) -> [bool; 2] {
    let Subject { problem, candidate } = Subject::new(problem, options, &[tag, "shifted"]);
    let proved = candidate.prove(&problem, Target::H100, Scope::Launch, &|_, _| ());
    let verified = proved.unwrap_or_else(|error| panic!("{candidate} on {problem}: {error}"));
    let mut operands = HostOperands::random(&problem, Distribution::SmallIntegers, 0).unwrap();
    let reference = operands.reference().unwrap();
    operands.simulate(&verified).unwrap();
    assert_eq!(operands.result().unwrap(), reference, "{candidate} on {problem}");
    candidate.product.unwrap().inwards()
}

#[test]
fn any_order_and_alignment_of_the_operands() {
    let orders = [Order::RowMajor, Order::ColumnMajor];
    for (shape, a, b, d) in iproduct!([[152, 136, 16], [141, 67, 16]], orders, orders, orders) {
        let problem = Problem::builder(shape, Bf16).a(a).b(b).d(d);
        assert_eq!(check(problem, options([64, 64, 64]), "1wg"), [true, true]);
    }
}

#[test]
fn c_is_added_once_where_tiles_overlap() {
    let problem = Problem::builder([141, 136, 16], Bf16).bias().accumulate();
    assert_eq!(check(problem, options([64, 64, 64]), "1wg"), [true, true]);
}

#[test]
fn any_way_of_sharing_loads_or_k() {
    let problem = Problem::builder([141, 128, 264], Bf16).output(F32);
    let plain = || options([64, 64, 64]);
    let ways = [
        (plain().cluster(2), "cluster2x1x1"),
        (plain().cluster(2).split_k(2), "cluster1x1x2"),
        (plain().cluster(4).split_k(2), "cluster2x1x2"),
        (plain().split_k(2), "split2"),
        (plain().split_k(2), "fixup2"),
        (plain().stream_k(true), "streamk"),
    ];
    for (options, tag) in ways {
        assert_eq!(check(problem, options, tag), [true, false]);
    }
}

#[test]
fn partial_sums_are_padded_to_whole_vectors() {
    for d in [Order::RowMajor, Order::ColumnMajor] {
        let problem = Problem::builder([141, 67, 264], Bf16).d(d);
        assert_eq!(check(problem, options([64, 64, 64]).split_k(2), "split2"), [true, true]);
    }
}

#[test]
fn a_tile_is_not_shifted_across_block_scales() {
    let problem = Problem::builder([100, 264, 128], E4m3).output(F32);
    let inwards = |scales| check(problem.scales(scales), options([64, 128, 128]), "1wg");
    assert_eq!([Scales::Row, Scales::Block].map(inwards), [[true, true], [true, false]]);
}
