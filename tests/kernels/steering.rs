//! Loops, branches, variables and wide indices, in lanes that go their own ways.

use warpmap::{Element::S32, Kernel, Partition, Proof};

use crate::case::Case;

const LIMIT: i64 = 1009;
/// Both its words count.
const WIDE: i64 = 0x1234_5678_9abc;
const SEED: i64 = 77;

fn reference(thread: i64) -> i64 {
    (thread % 5 - 3..thread).step_by(thread as usize % 3 + 1).fold(thread, |state, i| match (i ^ state) & 2 {
        0 => (state * SEED + i.max(0)) % LIMIT,
        _ => (state + WIDE + i * SEED * (1 << 31)) / (thread + 1) % LIMIT,
    })
}

pub fn control_flow() -> Vec<Case> {
    let k = Kernel::builder("control flow", 96);
    let ([seed], thread) = (k.extents(["seed"]), k.thread());
    let variable = k.variable("state", LIMIT, thread);
    k.range("i", thread % 5 - 3, thread).step(thread % 3 + 1).for_each(|i| {
        let state = variable.get();
        k.branch(
            ((i ^ state) & 2).equals(0),
            || variable.set((state * seed + i.max(0)) % LIMIT),
            || variable.set((state.wide() + WIDE + i.wide() * seed * (1_i64 << 31)) / (thread + 1) % LIMIT),
        );
    });
    k.store(Partition::whole(), variable.get().to_data(), k.output("dst", S32, [96]).tile([1, 1], (0, thread)));
    let kernel = k.finish().unwrap();
    vec![Case::of(&kernel, Proof::new().launch(&kernel, [SEED])).expects("dst", |at| reference(at[0]) as f64)]
}
