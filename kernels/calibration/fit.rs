//! Fits the planner's rates to `timings.csv`, and writes them into its source.
//!
//! It minimises the errors of the logarithms of the times, by Levenberg and Marquardt's method. The planner only ranks the
//! kernels of one problem, so an error that they all share counts less, and so does a kernel that is far from the
//! fastest both in time and by the model.

use std::{error::Error, fs};

use itertools::Itertools;
use rayon::prelude::*;
use warpmap_kernels::{
    gemm::{Options, Order, Problem, Shape},
    internal::{Candidate, Rates, candidates},
};
use warpmap_layout::Element;
use warpmap_sim::Target;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/gemm/planner/cost/rates.rs");
/// How much of a problem's mean error is forgiven.
const FORGIVEN: f64 = 0.85;
/// The power of a kernel's share of the best speed that weighs its error.
const FOCUS: i32 = 4;
/// The same for its share of the best estimate.
const ESTIMATE_FOCUS: i32 = 8;
/// Shorter products vary more with where their blocks land, so their errors count less.
const USUAL_MICROSECONDS: f64 = 30.0;
const ROUNDS: usize = 15;

/// One problem in one run, with its timed kernels and their microseconds. Cards differ too much to compare across runs.
struct Heat {
    problem: Problem,
    timings: Vec<(Candidate, f64)>,
}

/// Reads the flags of `warpmap survey` that the timings have.
fn parse(flags: &str) -> Result<(Problem, Options), Box<dyn Error>> {
    let value = |name: &str| flags.split(' ').skip_while(|&word| word != name).nth(1);
    let usual = if flags.contains("--scales") { Element::E4m3 } else { Element::Bf16 };
    let shape: Shape = value("--shape").unwrap_or_default().parse()?;
    let mut problem = Problem::builder(shape, value("--dtype").map_or(Ok(usual), str::parse)?);
    if value("--order-b") == Some("row") {
        problem = problem.b(Order::RowMajor);
    }
    if let Some(scales) = value("--scales") {
        problem = problem.scales(scales.parse()?);
    }
    if let Some(groups) = value("--groups") {
        problem = problem.groups(groups.parse()?);
    }
    if flags.contains("--gated") {
        problem = problem.gated();
    }
    let family = value("--kernel").map(str::parse).transpose()?;
    Ok((problem.build()?, family.into_iter().fold(Options::default(), Options::family)))
}

fn read() -> Vec<Heat> {
    let rows = include_str!("timings.csv").lines().skip(1).filter_map(|line| line.split(',').collect_array());
    let by_problem = rows.chunk_by(|[run, flags, _, _]| (*run, *flags));
    let problems = by_problem.into_iter().map(|((_, flags), rows)| (flags, rows.collect_vec())).collect_vec();
    let heat = |(flags, rows): (&str, Vec<[&str; 4]>)| {
        let (problem, options) = parse(flags).unwrap_or_else(|error| panic!("{flags}: {error}"));
        let timed = |candidate: Candidate| {
            let name = candidate.to_string();
            let [.., time] = rows.iter().find(|[_, _, kernel, _]| *kernel == name)?;
            Some((candidate, time.parse().expect("a time is a number")))
        };
        let all = candidates(&problem, Target::H100, &options).expect("it has been timed");
        Heat { problem, timings: all.into_iter().filter_map(timed).collect() }
    };
    problems.into_par_iter().map(heat).filter(|heat| !heat.timings.is_empty()).collect()
}

impl Heat {
    fn best(&self) -> f64 {
        self.timings.iter().map(|&(_, time)| time).fold(f64::INFINITY, f64::min)
    }

    fn estimates(&self, rates: &Rates) -> impl Iterator<Item = (f64, f64)> {
        self.timings
            .iter()
            .map(|(candidate, time)| (candidate.microseconds_at(rates, &self.problem, Target::H100), *time))
    }

    fn residuals(&self, rates: &Rates) -> Vec<f64> {
        let best = self.best();
        let trust = (best / USUAL_MICROSECONDS).clamp(0.3, 10.0).powf(0.4);
        let estimates = self.estimates(rates).collect_vec();
        let cheapest = estimates.iter().map(|&(estimate, _)| estimate).fold(f64::INFINITY, f64::min);
        let weight =
            |estimate: f64, time: f64| (best / time).powi(FOCUS).max((cheapest / estimate).powi(ESTIMATE_FOCUS));
        let errors = estimates.into_iter().map(|(estimate, time)| (weight(estimate, time), (estimate / time).ln()));
        let errors = errors.collect_vec();
        let total: f64 = errors.iter().map(|(weight, _)| weight * weight).sum();
        let mean = errors.iter().map(|(weight, error)| weight * weight * error).sum::<f64>() / total;
        errors.into_iter().map(|(weight, error)| trust * weight * (error - FORGIVEN * mean)).collect()
    }

    /// The time of the kernel that the rates pick, over that of the fastest.
    fn regret(&self, rates: &Rates) -> f64 {
        self.estimates(rates).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1.0, |(_, time)| time / self.best())
    }
}

fn residuals(heats: &[Heat], rates: &Rates) -> Vec<f64> {
    heats.par_iter().flat_map_iter(|heat| heat.residuals(rates)).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn loss(heats: &[Heat], rates: &Rates) -> f64 {
    let errors = residuals(heats, rates);
    dot(&errors, &errors)
}

fn mean_regret(heats: &[Heat], rates: &Rates) -> f64 {
    (heats.iter().map(|heat| heat.regret(rates).ln()).sum::<f64>() / heats.len() as f64).exp()
}

/// Rates move by factors, so they stay positive.
fn moved(mut rates: Rates, step: impl Fn(usize) -> f64) -> Rates {
    rates.each().into_iter().enumerate().for_each(|(place, (_, rate))| *rate *= step(place).exp());
    rates
}

/// By Gauss and Jordan's elimination. The matrix is positive definite, and each row ends with its right-hand side.
fn solve(mut rows: Vec<Vec<f64>>) -> Vec<f64> {
    for pivot in 0..rows.len() {
        let unit = rows[pivot].iter().map(|entry| entry / rows[pivot][pivot]).collect_vec();
        for row in &mut rows {
            let factor = row[pivot];
            row.iter_mut().zip(&unit).for_each(|(entry, unit)| *entry -= factor * unit);
        }
        rows[pivot] = unit;
    }
    rows.iter().map(|row| row[rows.len()]).collect()
}

/// One step of the method, or `None` if no damping finds a better place.
fn improved(heats: &[Heat], rates: Rates) -> Option<Rates> {
    const NUDGE: f64 = 1e-4;
    let errors = residuals(heats, &rates);
    let slope = |rate: usize| {
        let nudged = residuals(heats, &moved(rates, |place| if place == rate { NUDGE } else { 0.0 }));
        nudged.iter().zip(&errors).map(|(nudged, error)| (nudged - error) / NUDGE).collect_vec()
    };
    let slopes = (0..{ rates }.each().len()).map(slope).collect_vec();
    let row =
        |slope: &Vec<f64>| slopes.iter().map(|other| dot(slope, other)).chain([-dot(slope, &errors)]).collect_vec();
    let normal = slopes.iter().map(row).collect_vec();
    [0.02, 0.2, 2.0, 20.0].into_iter().find_map(|damping| {
        let mut rows = normal.clone();
        rows.iter_mut().enumerate().for_each(|(place, row)| row[place] += damping);
        let step = solve(rows);
        Some(moved(rates, |place| step[place])).filter(|next| loss(heats, next) < dot(&errors, &errors))
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let heats = read();
    let steps = std::iter::successors(Some(Rates::FITTED), |&rates| improved(&heats, rates));
    let mut rates = steps.take(ROUNDS).last().unwrap_or(Rates::FITTED);
    let count: usize = heats.iter().map(|heat| heat.timings.len()).sum();
    println!("{count} timings in {} heats", heats.len());
    for (name, rates) in [("before", Rates::FITTED), ("after", rates)] {
        let regret = mean_regret(&heats, &rates);
        println!("{name}: a loss of {:.3}; the first choice takes {regret:.4} of the best time", loss(&heats, &rates));
    }
    let mut source = fs::read_to_string(SOURCE)?;
    for ((name, old), (_, new)) in { Rates::FITTED }.each().into_iter().zip(rates.each()) {
        let rounded: f64 = format!("{new:.2e}").parse()?;
        let literal = |rate: f64| if rate.fract() == 0.0 { format!("{rate:.1}") } else { rate.to_string() };
        source = source.replace(&format!(" {name} = {};", literal(*old)), &format!(" {name} = {};", literal(rounded)));
    }
    Ok(fs::write(SOURCE, source)?)
}

#[test]
fn the_rates_are_those_that_the_timings_give() {
    let heats = read();
    let gain = |rates| improved(&heats, rates).map_or(1.0, |better| loss(&heats, &rates) / loss(&heats, &better));
    assert!(gain(Rates::FITTED) < 1.02, "the model has changed; fit its rates again");
    assert!(gain(Rates { cycle: 2.0 * Rates::FITTED.cycle, ..Rates::FITTED }) > 1.02);
    assert!(mean_regret(&heats, &Rates::FITTED) < 1.03);
}
