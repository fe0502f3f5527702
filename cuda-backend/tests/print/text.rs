//! The printed text itself.

use warpmap_layout::Element;
use warpmap_sim::internal::*;

use crate::sketch::{Sketch, statements};

/// A loop, a branch, guarded divisions, shared and unused expressions, and awkward names.
pub fn steering() -> Sketch {
    let mut k = Sketch::new("my kernel */");
    let (n, pitch) = (k.parameter("n", IndexType::I32), k.parameter("long", IndexType::I64));
    let counter = k.0.bindings.push(Binding { name: "row\n#error".into() });
    let [zero, one, warp, row] =
        [Expr::Constant(0), Expr::Constant(1), Expr::Warp, Expr::Bound(counter)].map(|expr| k.int(expr));
    k.int(Expr::Block);
    let some = k.expr(IndexType::Bool, Expr::Binary(BinaryOp::Less, zero, n));
    let [quotient, remainder] =
        [(BinaryOp::Div, row), (BinaryOp::Rem, warp)].map(|(op, x)| k.int(Expr::Binary(op, x, n)));
    let square = k.int(Expr::Binary(BinaryOp::Mul, quotient, quotient));
    let difference = k.int(Expr::Binary(BinaryOp::Sub, warp, row));
    let nested = k.int(Expr::Binary(BinaryOp::Sub, square, difference));
    let offset = k.expr(IndexType::I64, Expr::Binary(BinaryOp::Mul, nested, pitch));
    let chosen = k.int(Expr::Select(some, remainder, zero));

    let (tensor, value) = (k.tensor("thread", Element::Bf16, Role::InOut), k.array("value", Element::Bf16, 2));
    let load = Op::Load { to: value, from: Address::Global { tensor, offset }, mask: one };
    let store = Op::Store { to: Address::Global { tensor, offset: chosen }, from: value, mask: some };
    let branch = Op::If { condition: some, then: statements([load]), otherwise: vec![] };
    k.push(Op::Loop { counter, start: warp, end: n, step: one, unroll: 2, body: statements([branch, store]) });
    k
}

#[test]
fn names_and_loops_are_kept_and_slow_divisions_move_outwards() {
    insta::assert_snapshot!(steering().source());
}

#[test]
fn a_kernel_that_starts_early_does_not_read_through_the_noncoherent_cache() {
    let mut k = Sketch::new("load");
    let (from, to, [mask, _]) = (k.global("a", Element::F32, Role::Input), k.array("x", Element::F32, 1), k.masks());
    k.push(Op::Load { to, from, mask });
    assert!(k.source().contains("ld.global.nc"));
    k.0.starts_early = true;
    assert!(!k.source().contains("ld.global.nc"));
}
