//! Runs plans on provenance, and gathers one report of them.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use warpmap_layout::Element;

use super::Proof;
use crate::{
    claim::Claim,
    domain::{Judge, Provenance, Strand},
    interpreter::{PAGE, Simulation},
    ir::{Function, Id, Op, Operand, Program, Stmt},
    number::is_exact,
    plan::{Buffer, Plan, PlanError, Purpose},
    report::{Fault, Finding, Hop, Report, Rounding, Scope},
};

/// The most elements that the launches of a simulated plan may write. Each takes about 16 bytes at most, once merged.
const MAX_WRITTEN_ELEMENTS: i64 = 1 << 28;
/// The most elements that all the register arrays of a cluster may have. Each takes 8 bytes.
const MAX_REGISTERS: i64 = 1 << 26;

/// What an element that is written takes in a GEMM's proof.
const USUAL_BYTES_PER_ELEMENT: i64 = 6;
/// A proof that needs less than this does not ask first.
const SMALL_BYTES: usize = 1 << 24;

pub(super) struct Examination<'a> {
    proof: &'a Proof<'a>,
    pub report: Report,
    reached: FxHashSet<*const Stmt>,
}

impl<'a> Examination<'a> {
    pub fn new(proof: &'a Proof<'a>, scope: Scope) -> Self {
        let kernels = || proof.outline.launches.iter().map(|(kernel, _)| kernel);
        let roundings = kernels().flat_map(|kernel| kernel.0.statements().filter_map(|stmt| rounding(&kernel.0, stmt)));
        let report = Report {
            kernels: kernels().map(|kernel| kernel.name().to_owned()).collect(),
            target: proof.outline.target,
            scope,
            claims: proof.claims.iter().map(Claim::to_string).collect(),
            class: vec![],
            roundings: roundings.unique_by(|it| (it.site.file(), it.site.line(), it.from, it.to)).collect(),
            findings: vec![],
            traffic: vec![],
            path: vec![],
        };
        Self { proof, report, reached: FxHashSet::default() }
    }

    /// Simulates a plan of the proof's kernels, and holds it to the proof's claims.
    pub fn add(&mut self, plan: &Plan) -> Result<(), PlanError> {
        check_size(plan)?;
        let mut domain = Provenance::new(plan, &self.proof.claims)?;
        check_memory(plan, domain.bytes_of_terms())?;
        let names = self.start_path(plan, &mut domain)?;
        let mut simulation = Simulation::new(plan, self.proof.settings);
        let outcome = simulation.run(&mut domain).and_then(|()| {
            let mut results = plan.buffers.entries().filter(|(_, buffer)| buffer.is_result());
            results.try_for_each(|(id, _)| domain.with_judge(id, |judge| check_output(&simulation, id, judge)))
        });
        if let Err(finding) = outcome {
            refuse_limit(&finding)?;
            self.fail(finding);
        }
        let report = &mut self.report;
        let is_known = |finding: &Finding| report.findings.iter().any(|known| known.summary() == finding.summary());
        let conflicts = simulation.conflicts().filter(|finding| !is_known(finding)).collect_vec();
        report.findings.extend(conflicts);
        simulation.add_traffic(&mut report.traffic);
        self.reached.extend(simulation.reached().map(std::ptr::from_ref));

        let name = |Strand(input)| names[input.min(names.len() - 1)].clone();
        report.path.extend(simulation.sightings.into_iter().map(|seen| Hop {
            element: name(seen.strand),
            spot: seen.spot,
            place: Some(seen.place),
        }));
        report.path.sort_by_key(|hop| names.iter().position(|name| *name == hop.element));
        Ok(())
    }

    pub fn fail(&mut self, finding: Box<Finding>) {
        self.report.findings.insert(0, *finding);
    }

    /// Whether some plan has run it.
    pub fn has_reached(&self, stmt: &Stmt) -> bool {
        self.reached.contains(&std::ptr::from_ref(stmt))
    }

    /// Has `domain` follow the proof's element, if it names one. Gives the name of each strand.
    fn start_path(&mut self, plan: &Plan, domain: &mut Provenance<'_>) -> Result<Vec<String>, PlanError> {
        let Some((tensor, coordinates, k)) = &self.proof.followed else { return Ok(vec![]) };
        let output = plan.buffer(tensor).ok_or_else(|| PlanError::invalid(tensor, "is no tensor of these kernels"))?;
        let mut names = vec![];
        for (input, at) in domain.follow(output, coordinates, *k)? {
            let element = format!("{}{at:?}", plan.buffers[input].name);
            names.push(element.clone());
            self.report.path.push(Hop { element, spot: plan.buffers[input].spot(&at), place: None });
        }
        names.push(format!("{tensor}{coordinates:?}"));
        Ok(names)
    }
}

fn rounding(program: &Program, stmt: &Stmt) -> Option<Rounding> {
    let (from, to) = match stmt.op {
        Op::Compute { function: Function::Convert | Function::Pack, to, ref operands } => {
            let Operand::Registers(from) = operands[0] else { return None };
            (program.arrays[from.array].element, program.arrays[to.array].element)
        }
        Op::TensorLoad { to, .. } if program.tiles[to.tile].element == Element::Tf32 => (Element::F32, Element::Tf32),
        _ => return None,
    };
    (!is_exact(from, to)).then_some(Rounding { site: stmt.site, from, to })
}

/// A limit of the simulator says nothing of the kernel, so it is never a finding.
pub(super) fn refuse_limit(finding: &Finding) -> Result<(), PlanError> {
    PlanError::of_launch_unless(finding.fault() != Fault::Limit, || {
        format!("is past a limit of the simulator: {}; {}", finding.summary(), finding.fix())
    })
}

pub(super) fn check_size(plan: &Plan) -> Result<(), PlanError> {
    for program in plan.launches.iter().map(|launch| &launch.kernel.0) {
        let each: i64 = program.arrays.items().iter().map(|array| array.len as i64).sum();
        PlanError::unless(each * program.threads * program.cluster <= MAX_REGISTERS, &program.name, || {
            format!("declares {each} registers in each thread, which is too many to simulate; use `range` to loop")
        })?;
    }
    let mut written = 0;
    plan.buffers.items().iter().filter(|buffer| buffer.is_written()).try_for_each(|buffer| {
        written += buffer.size();
        PlanError::unless(written <= MAX_WRITTEN_ELEMENTS, &buffer.name, || {
            format!("makes {written} elements to write, but the simulator holds 2^28 at most; use a smaller launch")
        })
    })
}

/// Asks for about as much memory as the proof will take, so that a cap on it gives a refusal and not an abort.
fn check_memory(plan: &Plan, bytes_of_terms: i64) -> Result<(), PlanError> {
    let written: i64 = plan.buffers.items().iter().filter(|buffer| buffer.is_written()).map(Buffer::size).sum();
    let bytes = (written * USUAL_BYTES_PER_ELEMENT + bytes_of_terms) as usize;
    let mut trial = Vec::<u8>::new();
    let is_there = bytes < SMALL_BYTES || trial.try_reserve_exact(bytes).is_ok();
    // Or the compiler may take an allocation that nothing uses for one that succeeds.
    std::hint::black_box(&trial);
    PlanError::of_launch_unless(is_there, || {
        format!("needs about {} MiB to prove, which this process cannot get; prove a smaller one", bytes >> 20)
    })
}

/// Each element of a plain output must be written, and each of a claimed one must be right.
fn check_output(simulation: &Simulation<'_>, id: Id<Buffer>, mut judge: Option<Judge<'_>>) -> Result<(), Box<Finding>> {
    let global = &simulation.global;
    let buffer = &global.plan.buffers[id];
    if judge.is_none() && buffer.purpose != Purpose::Output {
        return Ok(());
    }
    let store = &global.stores[id.index()];
    let (axis, length, _) = store.geometry.line();
    for (first, _, mut coordinates) in store.geometry.lines() {
        let mut number = first;
        while number < first + length {
            coordinates.get_mut(axis).into_iter().for_each(|at| *at = (number - first) as i64);
            let page = store.rest_of_page(number).filter(|&(_, writer)| writer != 0);
            if page.is_some_and(|(cells, _)| judge.as_mut().is_none_or(|it| it.passes(&coordinates, axis, cells))) {
                number = (number + 1).next_multiple_of(PAGE);
                continue;
            }
            let (cell, writer) = store.get(number);
            let spot = || buffer.spot(&coordinates);
            if writer == 0 && buffer.purpose != Purpose::Sum {
                return Err(Finding::new(Fault::Unwritten, format!("nothing writes {}", spot())).on(Some(spot())).because(
                    "the caller reads every element of an output, and a claim is about every element",
                    "check that the grid covers the tensor, and that the storing map covers its tile; a tensor that is \
                     written only in part is `in_out`",
                ));
            }
            judge.as_mut().map_or(Ok(()), |judge| judge.check(&coordinates, cell)).map_err(|finding| {
                let writers = global.writer(id, number).into_iter();
                writers.fold(finding, |finding, writer| finding.at(simulation.place(writer))).on(Some(spot()))
            })?;
            number += 1;
        }
    }
    Ok(())
}
