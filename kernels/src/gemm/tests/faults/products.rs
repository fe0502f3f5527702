//! The scaled, grouped and gated products, and shifted tiles.

use warpmap_layout::Element::{Bf16, E4m3};
use warpmap_sim::{
    Fault,
    internal::{Address, BinaryOp, Id, Op, Program},
};

use crate::gemm::{
    Family, Options, Problem, ProblemBuilder, Scales,
    tests::{
        subject::Subject,
        surgery::{Graft, change},
    },
};

fn hopper(problem: ProblemBuilder, depth: i64) -> Subject {
    let options = Options::default().family(Family::Sm90).tile([64, 128, depth]).cluster(1).split_k(1);
    Subject::new(problem, options, &["1wg"])
}

#[test]
fn a_scale_from_the_wrong_place() {
    for (scales, name) in [(Scales::Row, "scale_b"), (Scales::Block, "scale_a"), (Scales::Block, "scale_b")] {
        let subject = hopper(Problem::builder([100, 264, 400], E4m3).scales(scales), 128);
        subject.rejects_edit(Fault::WrongResult, &[name], |kernel| {
            change(kernel, |kernel, op| {
                let Op::Load { from: Address::Global { tensor, offset }, .. } = op else { return None };
                (kernel.tensors[*tensor].name == name)
                    .then(|| *offset = kernel.with_constant(BinaryOp::Min, *offset, 1))
            })
        });
    }
}

/// Lets TMA store the pieces that a tile's end cuts, too.
fn ignore_ends(kernel: &mut Program) {
    change(kernel, |kernel, op| {
        let Op::If { condition, then, otherwise } = op else { return None };
        let stores_by_tma = then.iter().flat_map(|stmt| stmt.op.bodies()).flatten();
        let is_edge = stores_by_tma.into_iter().any(|stmt| matches!(stmt.op, Op::TensorStore { .. }));
        (is_edge && !otherwise.is_empty()).then(|| *condition = kernel.condition(true))
    })
}

#[test]
fn a_tile_that_crosses_into_the_next_group() {
    let subject = hopper(Problem::builder([300, 128, 128], Bf16).groups(3), 64);
    subject.rejects_edit(Fault::Race, &["`d["], ignore_ends);
}

#[test]
fn a_tile_that_writes_what_a_shifted_one_takes_over() {
    let options = Options::default().family(Family::Sm90).tile([128, 64, 64]).cluster(1).split_k(1);
    let subject = Subject::new(Problem::builder([300, 128, 128], Bf16), options, &["2wg", "shifted"]);
    subject.rejects_edit(Fault::Race, &["`d["], ignore_ends);
}

#[test]
fn swapped_weights() {
    let subject = hopper(Problem::builder([100, 136, 200], Bf16).gated(), 64);
    subject.rejects_edit(Fault::WrongResult, &["up["], |kernel: &mut Program| {
        change(kernel, |_, op| {
            let Op::TensorLoad { map, .. } = op else { return None };
            // The maps are A's, the gate's and the other weights'.
            *map = Id::new([0, 2, 1][map.index()]);
            Some(())
        })
    });
}
