//! Kernel scope: whole proofs of small launches, and for the real one a check of its schedule and of its indices' ranges.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Proof, ProofError, Verified,
    schedule::{MAX_ITEMS, Work, check_schedule},
};
use crate::{
    ir::{BinaryOp, Expr, ExprId, IndexType, Interval, Op},
    plan::{Launch, PlanError},
    report::{Fault, Finding, Scope},
};

/// Why the kernels are believed.
pub enum Evidence<'a> {
    /// Small launches of the very same kernels and claims, which together must run each of their statements.
    Samples(Vec<Proof<'a>>),
    /// Such samples passed before, without conflicts, for kernels of the same hash and this simulator.
    Remembered,
}

/// `work` has an entry for each launch of `real`.
pub fn prove_by_samples(real: Proof<'_>, work: &[Work], evidence: Evidence<'_>) -> Result<Verified, ProofError> {
    let plan = real.outline.bind()?;
    let mut report = real.blank_report(Scope::Kernel);
    if let Evidence::Samples(samples) = evidence {
        let mut reached = FxHashSet::default();
        for sample in samples {
            check_likeness(&real, &sample)?;
            if report.is_proved() {
                sample.examine(&sample.outline.bind()?, &mut report, &mut reached)?;
            }
        }
        let mut statements = plan.launches.iter().flat_map(|launch| launch.kernel.0.statements());
        if let Some(missed) =
            statements.find(|&stmt| report.is_proved() && !reached.contains(&std::ptr::from_ref(stmt)))
        {
            let finding = Finding::new(Fault::Schedule, format!("no small launch reaches {}", missed.site));
            report
                .findings
                .insert(0, *finding.because("kernel scope needs each statement to have run", "use launch scope"));
        }
    }
    for launch in &plan.launches {
        let place = real.outline.launches.iter().position(|(kernel, _)| Arc::ptr_eq(&kernel.0, &launch.kernel.0));
        let work = place.and_then(|place| work.get(place)).filter(|work| work.items <= MAX_ITEMS);
        let work = work.ok_or_else(|| PlanError::invalid(launch.kernel.name(), "has more than 2^26 tiles"))?;
        if report.is_proved() {
            report.findings.splice(
                0..0,
                check_ranges(launch).and_then(|()| check_schedule(launch, *work)).err().map(|finding| *finding),
            );
        }
    }
    Verified::conclude(plan, report)
}

/// A sample speaks only for a plan that differs from it in nothing but its arguments.
fn check_likeness(real: &Proof<'_>, sample: &Proof<'_>) -> Result<(), PlanError> {
    let kernels =
        |proof: &Proof<'_>| proof.outline.launches.iter().map(|(kernel, _)| Arc::as_ptr(&kernel.0)).collect_vec();
    let likenesses = [
        ("kernels", kernels(real) == kernels(sample)),
        ("claims", format!("{:?}", real.claims) == format!("{:?}", sample.claims)),
        ("workspace", real.outline.workspace == sample.outline.workspace),
        ("target", real.outline.target == sample.outline.target),
    ];
    likenesses.into_iter().try_for_each(|(what, same)| {
        PlanError::unless(same, "a small launch", || format!("differs from the real one in its {what}"))
    })
}

/// Bounds every index by interval arithmetic on the real arguments.
fn check_ranges(launch: &Launch) -> Result<(), Box<Finding>> {
    let program = &*launch.kernel.0;
    let overflow = |range: Interval, ty: IndexType| {
        let summary = format!(
            "an index of `{}` may reach {} or {}, which {ty:?} does not hold",
            program.name, range.min, range.max
        );
        Err(Finding::new(Fault::Overflow, summary).because("an index must fit its type", "use smaller extents"))
    };
    let loops = program.statements().filter_map(|stmt| match stmt.op {
        Op::Loop { counter, start, end, step, .. } => Some((counter, [start, end, step])),
        _ => None,
    });
    let loops: FxHashMap<_, _> = loops.collect();
    let mut ranges: Vec<Interval> = vec![];
    for node in program.exprs.items() {
        let of = |id: ExprId| ranges[id.index()];
        let range = match node.expr {
            Expr::Parameter(id) => Interval::point(launch.parameters[id.index()]),
            Expr::Block => Interval::new(0, launch.blocks - 1),
            Expr::Bound(binding) if let Some(&[start, end, _]) = loops.get(&binding) => {
                Interval::new(of(start).min, of(start).min.max(of(end).max - 1))
            }
            Expr::Cast(a) => of(a),
            Expr::Binary(op, a, b) => op.bound(of(a), of(b)),
            Expr::Select(_, a, b) => of(a).hull(of(b)),
            _ => node.range,
        };
        // Bounds saturate, so one that touches the end of 64 bits may lie beyond it.
        if !node.ty.range().covers(range) || range.min == i64::MIN || range.max == i64::MAX {
            return overflow(range, node.ty);
        }
        ranges.push(range);
    }
    let past_the_end =
        loops.values().map(|[_, end, step]| BinaryOp::Add.bound(ranges[end.index()], ranges[step.index()]));
    let widest = past_the_end.max_by_key(|range| range.max).filter(|range| range.max > i32::MAX.into());
    widest.map_or(Ok(()), |range| overflow(range, IndexType::I32))
}
