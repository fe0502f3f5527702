//! What statements do, coarsely.

use warpmap_sim::internal::{Function, Op, Slice, Stmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// On speed alone.
    Hint,
    /// On which thread waits for what.
    Ordering,
    Data,
}

/// The operations within it, or else its own.
pub fn leaves(stmt: &Stmt) -> Vec<&Op> {
    let bodies = stmt.op.bodies();
    if bodies.is_empty() { vec![&stmt.op] } else { bodies.into_iter().flatten().flat_map(leaves).collect() }
}

/// The strongest of any operation within it.
pub fn effect(stmt: &Stmt) -> Effect {
    let of = |op: &Op| match op {
        Op::Visit { .. }
        | Op::Declare(_)
        | Op::Prefetch { .. }
        | Op::TensorPrefetch { .. }
        | Op::PrefetchMap(_)
        | Op::SetRegisters { .. }
        | Op::ReleaseNextGrid => Effect::Hint,
        Op::Commit(_)
        | Op::WaitGroup { .. }
        | Op::SyncWarp
        | Op::Barrier { .. }
        | Op::ClusterArrive { .. }
        | Op::ClusterWait
        | Op::InitBarrier { .. }
        | Op::Arrive { .. }
        | Op::Wait { .. }
        | Op::Fence(_)
        | Op::AwaitPreviousGrid => Effect::Ordering,
        _ => Effect::Data,
    };
    leaves(stmt).into_iter().map(of).max().unwrap_or(Effect::Hint)
}

fn written(op: &Op) -> Option<Slice> {
    op.slices().first().copied().filter(|_| !op.is_store())
}

/// Whether one writes a register that the other names.
pub fn share_registers(a: &Op, b: &Op) -> bool {
    let overlap = |a: Slice, b: &Slice| a.array == b.array && a.start < b.range().end && b.start < a.range().end;
    [(a, b), (b, a)].into_iter().any(|(writer, user)| {
        written(writer).is_some_and(|written| user.slices().iter().any(|used| overlap(written, used)))
    })
}

/// Whether both add a term to the same sums.
pub fn add_to_one_sum(a: &Op, b: &Op) -> bool {
    let adds = |op: &Op| matches!(op, Op::Mma { .. } | Op::Wgmma(_) | Op::Compute { function: Function::Fma, .. });
    adds(a) && adds(b) && written(a) == written(b)
}
