//! Edits the IR of a finished kernel.

use warpmap_sim::internal::{BinaryOp, Expr, ExprId, IndexType, Interval, Node, Op, Program, Stmt};

/// Adds index expressions, with what the builder would have known of them.
pub trait Graft {
    fn node(&mut self, expr: Expr, ty: IndexType) -> ExprId;

    fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId;

    fn constant(&mut self, value: i64) -> ExprId {
        self.node(Expr::Constant(value), IndexType::I32)
    }

    fn condition(&mut self, holds: bool) -> ExprId {
        self.node(Expr::Constant(holds.into()), IndexType::Bool)
    }

    fn with_constant(&mut self, op: BinaryOp, a: ExprId, b: i64) -> ExprId {
        let b = self.constant(b);
        self.binary(op, a, b)
    }
}

impl Graft for Program {
    fn node(&mut self, expr: Expr, ty: IndexType) -> ExprId {
        let range = match expr {
            Expr::Constant(value) => Interval::point(value),
            _ => ty.range(),
        };
        let binding = expr.operands().into_iter().filter_map(|operand| self.exprs[operand].binding).max();
        self.exprs.push(Node { expr, ty, range, binding })
    }

    fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        let compares = matches!(op, BinaryOp::Less | BinaryOp::Equal);
        self.node(
            Expr::Binary(op, a, b),
            if compares { IndexType::Bool } else { self.exprs[a].ty.max(self.exprs[b].ty) },
        )
    }
}

/// Shows `edit` each operation. It gives `Some` for those that it changes, and there must be one.
#[track_caller]
pub fn change(program: &mut Program, mut edit: impl FnMut(&mut Program, &mut Op) -> Option<()>) {
    let mut changed = false;
    let mut outline = Program { body: std::mem::take(&mut program.body), ..Program::default() };
    outline.for_each_statement(|stmt| changed |= edit(program, &mut stmt.op).is_some());
    program.body = outline.body;
    assert!(changed, "the kernel has nothing to change");
}

/// Removes the operations that `doomed` picks, at any depth. There must be one.
#[track_caller]
pub fn remove(body: &mut Vec<Stmt>, doomed: impl Fn(&Op) -> bool) {
    fn sweep(body: &mut Vec<Stmt>, doomed: &impl Fn(&Op) -> bool) -> usize {
        let here = body.extract_if(.., |stmt| doomed(&stmt.op)).count();
        here + body.iter_mut().flat_map(|stmt| stmt.op.bodies_mut()).map(|inner| sweep(inner, doomed)).sum::<usize>()
    }
    assert!(sweep(body, &doomed) > 0, "the kernel has nothing to remove");
}
