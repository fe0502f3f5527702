//! Kernel scope: one verdict for a class of launches.
//!
//! Samples are proved whole. For the class itself no index may overflow, and where the kernels say which work their blocks
//! take, each schedule that it has is checked.

use std::sync::Arc;

use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;

use super::{
    Arguments, Proof, ProofError, Verified,
    contents::{Filling, open_contracts},
    examination::{Examination, check_size},
    ranges::{check_ranges, live_statements},
    samples::samples,
    schedule::{Scheduler, Work},
};
use crate::{
    domain::Provenance,
    ir::{ExprId, Interval, Stmt},
    plan::{Outline, Plan, PlanError, check_arguments},
    report::{Fault, Finding, Scope},
};

/// Under a contract a schedule depends on the contents, so it is sampled too: with so many fillings of so many members.
const SCHEDULE_SAMPLES: usize = 3;

/// One plan of a class.
#[derive(Clone, Debug)]
pub struct Member {
    /// For each launch.
    pub arguments: Arguments,
    /// For each launch, or empty if the kernels do not say which work their blocks take.
    pub work: Vec<Work>,
}

#[derive(Debug)]
pub(super) struct Class {
    pub outline: Outline,
    /// Of each parameter of each launch.
    ranges: Vec<Vec<Interval>>,
    schedules: Option<Schedules>,
}

/// The schedules that were checked.
#[derive(Debug)]
struct Schedules {
    /// For each launch, what its schedule depends on.
    inputs: Vec<Vec<ExprId>>,
    checked: FxHashSet<Vec<Option<i64>>>,
}

impl Schedules {
    fn key(&self, outline: &Outline, member: &Member) -> Vec<Option<i64>> {
        let launches = izip!(&outline.launches, &self.inputs, &member.arguments);
        let values = launches.flat_map(|((kernel, _), inputs, it)| inputs.iter().map(|&id| kernel.0.fixed(id, it)));
        values.chain(member.work.iter().flat_map(|work| [Some(work.items), Some(work.steps)])).collect()
    }
}

impl Member {
    fn of(proof: &Proof<'_>, work: &[Work]) -> Self {
        let arguments = proof.outline.launches.iter().map(|(_, arguments)| arguments.clone()).collect();
        Self { arguments, work: work.to_vec() }
    }

    fn bind(&self, outline: &Outline) -> Result<Plan, PlanError> {
        outline.bind_to(self.arguments.iter().map(Vec::as_slice))
    }

    fn check_arguments(&self, outline: &Outline) -> Result<(), PlanError> {
        let launches = outline.launches.len();
        PlanError::unless(self.arguments.len() == launches, "the plan", || format!("has {launches} launches"))?;
        outline.launches.iter().zip(&self.arguments).try_for_each(|((kernel, _), it)| check_arguments(&kernel.0, it))
    }
}

impl Class {
    /// The smallest that holds `members`, if no index can overflow in it.
    fn around(outline: &Outline, members: &[&Member]) -> Result<Self, PlanError> {
        members.iter().try_for_each(|member| member.check_arguments(outline))?;
        let mut ranges = vec![];
        for (launch, (kernel, given)) in outline.launches.iter().enumerate() {
            let values = |place: usize| members.iter().map(move |it| Interval::point(it.arguments[launch][place]));
            let parameters = (0..given.len()).filter_map(|place| values(place).reduce(Interval::hull)).collect_vec();
            check_ranges(&kernel.0, &parameters, &outline.indices)?;
            ranges.push(parameters);
        }
        Ok(Self { outline: outline.clone(), ranges, schedules: None })
    }

    /// Gives the first fault.
    fn check_schedules(&mut self, members: &[&Member], plan: &Plan) -> Result<Option<Box<Finding>>, PlanError> {
        let outline = &self.outline;
        for member in members {
            PlanError::unless(member.work.len() == outline.launches.len(), "each launch", || "needs its work".into())?;
            izip!(&outline.launches, &member.work)
                .try_for_each(|((kernel, _), work)| work.check_size(kernel.name()))?;
        }
        let schedulers: Vec<_> = match outline.launches.iter().map(|(kernel, _)| Scheduler::new(&kernel.0)).collect() {
            Ok(schedulers) => schedulers,
            Err(finding) => return Ok(Some(finding)),
        };
        let mut schedules =
            Schedules { inputs: schedulers.iter().map(Scheduler::inputs).collect(), checked: <_>::default() };
        let is_sampled = open_contracts(plan).next().is_some();
        let stride = if is_sampled { members.len().div_ceil(SCHEDULE_SAMPLES - 1) } else { 1 };
        for member in members.iter().step_by(stride).chain(members.last()) {
            if !schedules.checked.insert(schedules.key(outline, member)) {
                continue;
            }
            let plan = member.bind(outline)?;
            for filling in Filling::needed(&plan, SCHEDULE_SAMPLES) {
                let plan = filling.fill(&plan)?;
                // A plan leaves out the launches that have no blocks.
                let mut launches = plan.launches.iter().peekable();
                for ((kernel, _), scheduler, &work) in izip!(&outline.launches, &schedulers, &member.work) {
                    if let Some(launch) = launches.next_if(|launch| Arc::ptr_eq(&launch.kernel.0, &kernel.0))
                        && let Err(finding) = scheduler.check(&plan, launch, work)
                    {
                        return Ok(Some(finding));
                    }
                }
            }
        }
        self.schedules = (!is_sampled).then_some(schedules);
        Ok(None)
    }

    fn admit(&self, member: &Member) -> Result<(), PlanError> {
        member.check_arguments(&self.outline)?;
        for ((kernel, _), ranges, arguments) in izip!(&self.outline.launches, &self.ranges, &member.arguments) {
            for (parameter, range, &value) in izip!(kernel.0.parameters.items(), ranges, arguments) {
                PlanError::unless(range.contains(value), &parameter.name, || {
                    format!("is {value}, but the verdict covers {} to {}; prove a wider range", range.min, range.max)
                })?;
            }
        }
        let is_checked = |schedules: &Schedules| schedules.checked.contains(&schedules.key(&self.outline, member));
        PlanError::of_launch_unless(self.schedules.as_ref().is_none_or(is_checked), || {
            "has a schedule that the verdict does not cover; prove it too".into()
        })
    }

    fn live_statements(&self) -> impl Iterator<Item = &Stmt> {
        let launches = self.outline.launches.iter().zip(&self.ranges);
        launches.flat_map(|((kernel, _), ranges)| live_statements(&kernel.0, ranges, &self.outline.indices))
    }

    /// Whether it has no other arguments than those of `plan`.
    fn is_just(&self, plan: &Plan) -> bool {
        let points = plan.arguments.iter().flatten().map(|&argument| Interval::point(argument));
        self.ranges.iter().flatten().copied().eq(points)
    }

    fn describe(&self, plan: &Plan) -> Vec<String> {
        let launches = self.outline.launches.iter().zip(&self.ranges);
        let parameters = launches.flat_map(|((kernel, _), ranges)| kernel.0.parameters.items().iter().zip(ranges));
        let varying = parameters.filter(|(_, range)| range.min < range.max);
        let extents =
            varying.map(|(parameter, range)| format!("`{}` from {} to {}", parameter.name, range.min, range.max));
        let contracts = open_contracts(plan).map(|(id, contract)| {
            let order = if contract.is_ascending { "ascending and " } else { "" };
            format!("any `{}`, which is read as {order}within its bound", plan.buffers[id].name)
        });
        extents.unique().chain(contracts).collect()
    }
}

/// Proves each sample, with each filling of its contracts. Together they must run each statement that `class` may.
fn examine<'a>(
    proof: &'a Proof<'a>,
    class: &Class,
    samples: impl Iterator<Item = Result<Plan, PlanError>>,
) -> Result<Examination<'a>, PlanError> {
    let mut examination = Examination::new(proof, Scope::Kernel);
    for sample in samples {
        let sample = sample?;
        if class.is_just(&sample) && sample.buffers.items().iter().any(|buffer| buffer.contract.is_some()) {
            examination.report.scope = Scope::Launch;
        }
        for filling in Filling::needed(&sample, Filling::ALL.len()) {
            let filled = filling.fill(&sample)?;
            examination.add(&filled)?;
            if !examination.report.is_proved() {
                examination.report.class = vec![describe_sample(&filled)];
                return Ok(examination);
            }
        }
    }
    if let Some(missed) = class.live_statements().find(|stmt| !examination.has_reached(stmt)) {
        let finding = Finding::new(Fault::Schedule, format!("no small launch reaches {}", missed.site));
        examination.fail(finding.because(
            "a verdict for a class needs each statement that may run to have run in some sample",
            "prove one launch, with the contents of its index tensors; or give an extent a range that reaches this line",
        ));
    }
    Ok(examination)
}

fn describe_sample(plan: &Plan) -> String {
    const SHOWN: usize = 8;
    let arguments = plan.launches.iter().flat_map(|it| it.kernel.0.parameters.items().iter().zip(&it.parameters));
    let arguments = arguments.map(|(parameter, value)| format!("{} = {value}", parameter.name)).unique();
    let contents = plan.buffers.items().iter().filter(|buffer| buffer.contract.is_some()).filter_map(|buffer| {
        let indices = buffer.indices()?;
        let more = if indices.len() > SHOWN { ", …" } else { "" };
        Some(format!("{} = [{}{more}]", buffer.name, indices.iter().take(SHOWN).format(", ")))
    });
    format!("it fails with {}", arguments.chain(contents).format(", "))
}

fn conclude(mut examination: Examination<'_>, plan: Plan, class: Class) -> Result<Verified, ProofError> {
    if examination.report.is_proved() {
        examination.report.class = class.describe(&plan);
    }
    Verified::conclude(plan, examination.report, Some(class))
}

/// For a proof with ranges of extents, or with contracts.
pub(super) fn prove_by_own_samples(proof: &Proof<'_>, plan: Plan) -> Result<Verified, ProofError> {
    PlanError::of_launch_unless(proof.followed.is_none(), || {
        "has a range or a contract, so no one element can be followed; give it fixed extents and contents".into()
    })?;
    let outline = &proof.outline;
    let samples = samples(outline, &plan.arguments, &proof.extent_ranges)?;
    let samples = samples.into_iter().map(|arguments| Member { arguments, work: vec![] }).collect_vec();
    let class = Class::around(outline, &samples.iter().collect_vec())?;
    // The largest comes last, but is refused first.
    if let Some(largest) = samples.last() {
        check_size(&largest.bind(outline)?)?;
    }
    conclude(examine(proof, &class, samples.iter().map(|sample| sample.bind(outline)))?, plan, class)
}

/// [`prove_class`] of one launch.
pub fn prove_by_samples(real: Proof<'_>, work: &[Work], samples: Vec<Proof<'_>>) -> Result<Verified, ProofError> {
    prove_class(real, work, &[], samples)
}

/// Proves `real`, which has this `work`, and `others` with it, which [`rebind`] then takes. Of each sample, only the arguments
/// and the contents of index tensors are used.
pub fn prove_class(
    real: Proof<'_>,
    work: &[Work],
    others: &[Member],
    samples: Vec<Proof<'_>>,
) -> Result<Verified, ProofError> {
    let (class, plan, fault) = check_members(&real, work, others)?;
    let kernels =
        |proof: &Proof<'_>| proof.outline.launches.iter().map(|(kernel, _)| Arc::as_ptr(&kernel.0)).collect_vec();
    let samples = samples.into_iter().map(|sample| {
        PlanError::unless(kernels(&sample) == kernels(&real), "a small launch", || {
            "differs from the real one in its kernels".into()
        })?;
        Outline { launches: sample.outline.launches, indices: sample.outline.indices, ..real.outline.clone() }.bind()
    });
    // A sample's finding says more than the schedule's.
    let mut examination = examine(&real, &class, samples)?;
    fault.filter(|_| examination.report.is_proved()).into_iter().for_each(|finding| examination.fail(finding));
    conclude(examination, plan, class)
}

/// What kernel scope finds without its samples. It is no verdict.
pub fn check_real_launch(real: &Proof<'_>, work: &[Work]) -> Result<Option<Box<Finding>>, PlanError> {
    check_members(real, work, &[]).map(|(.., fault)| fault)
}

fn check_members(
    real: &Proof<'_>,
    work: &[Work],
    others: &[Member],
) -> Result<(Class, Plan, Option<Box<Finding>>), PlanError> {
    let first = Member::of(real, work);
    let members = [&first].into_iter().chain(others).collect_vec();
    let mut class = Class::around(&real.outline, &members)?;
    let plan = real.outline.bind()?;
    Provenance::check_fit(&Filling::Even.fill(&plan)?, &real.claims)?;
    let fault = class.check_schedules(&members, &plan)?;
    Ok((class, plan, fault))
}

pub(super) fn has_no_range(name: &str) -> PlanError {
    PlanError::invalid(name, "was proved for one value alone; give it a range with `Proof::extent_range`")
}

/// The plan of another member of the class that `verified` was proved for.
pub fn rebind(verified: &Verified, member: &Member) -> Result<Verified, PlanError> {
    let class = verified.class.as_ref().ok_or_else(|| has_no_range("each extent"))?;
    class.admit(member)?;
    Ok(Verified {
        plan: member.bind(&class.outline)?.into(),
        report: verified.report.clone(),
        class: Some(class.clone()),
    })
}
