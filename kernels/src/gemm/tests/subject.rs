//! Real plans, picked so that no cost model has a say.

use warpmap_layout::Element;
use warpmap_sim::{
    ProofError, Report, Target,
    internal::{Program, program},
};

use super::surgery::close;
use crate::gemm::{
    Candidate, Family, Options, Order, Problem, ProblemBuilder, candidates,
    kernels::multistage,
    planner::{Product, Recipe},
};

pub struct Subject {
    pub problem: Problem,
    pub candidate: Candidate,
}

fn unshifted(mut candidate: Candidate) -> Candidate {
    if let Some(Product::Sm90(config)) = &mut candidate.product {
        config.locality.inwards = [false; 2];
    }
    candidate
}

impl Subject {
    /// The plainest candidate for an H100 whose name has all of `tags`.
    pub fn new(problem: ProblemBuilder, options: Options, tags: &[&str]) -> Self {
        let problem = problem.build().unwrap();
        let all = candidates(&problem, Target::H100, &options).unwrap().into_iter();
        let all = all.map(|candidate| if tags.contains(&"shifted") { candidate } else { unshifted(candidate) });
        let named = all.map(|candidate| (candidate.to_string(), candidate));
        let tagged = named.filter(|(name, _)| tags.iter().all(|tag| name.contains(tag)));
        let plainest = tagged.min_by_key(|(name, _)| (name.split('_').count(), name.clone()));
        Self { problem, candidate: plainest.unwrap_or_else(|| panic!("{problem} has no candidate with {tags:?}")).1 }
    }

    /// Two warps. Every edge is ragged, and B is read along its rows.
    pub fn simt() -> Self {
        let problem = Problem::builder([100, 76, 44], Element::F32).b(Order::RowMajor);
        Self::new(problem, Options::default().family(Family::Simt).tile([64, 64, 8]).split_k(1), &["2warps"])
    }

    /// Four warps. Every edge is ragged, and the 7 steps of K go twice round the stages.
    pub fn sm80() -> Self {
        let options = Options::default().family(Family::Sm80).tile([64, 64, 32]).stages(3).split_k(1);
        Self::new(Problem::builder([100, 72, 200], Element::F16), options, &["4warps"])
    }

    /// Two consumers, in a cluster of two that multicasts. Each warp's staging tiles are used twice for a tile.
    pub fn sm90() -> Self {
        let options = Options::default().family(Family::Sm90).tile([128, 256, 64]).stages(3).cluster(2).split_k(1);
        Self::new(Problem::builder([200, 248, 424], Element::Bf16), options, &["2wg", "cluster2x1x1"])
    }

    /// The place among the plan's kernels of the one that multiplies.
    pub fn main(&self) -> usize {
        self.candidate.repacked.len()
    }

    pub fn recipe(&self) -> Recipe<'_> {
        self.candidate.recipe(Target::H100).unwrap()
    }

    /// The plan, with the IR of the kernel that multiplies edited.
    pub fn edited(&self, edit: impl FnOnce(&mut Program)) -> Recipe<'_> {
        let mut recipe = self.recipe();
        let stage = &mut recipe.passes[self.main()];
        let mut edited = program(&stage.kernel).clone();
        edit(&mut edited);
        stage.kernel = close(edited);
        recipe
    }

    /// The plan of the `simt` or `sm80` family, with the maps and layouts of the kernel that multiplies edited.
    pub fn with_parts(&self, edit: impl FnOnce(&mut multistage::Parts)) -> Recipe<'_> {
        let signature = &self.candidate.signature;
        let mut parts = match &self.candidate.product {
            Some(Product::Simt(config)) => config.parts(signature).unwrap(),
            Some(Product::Sm80(config)) => config.parts(signature).unwrap(),
            _ => panic!("{} has no such parts", self.candidate),
        };
        edit(&mut parts);
        let mut recipe = self.recipe();
        recipe.passes[self.main()] =
            multistage::build(&self.candidate.family().to_string(), signature, &parts).unwrap();
        recipe
    }

    /// The verdict on the whole launch.
    pub fn report(&self, recipe: &Recipe<'_>) -> Report {
        match recipe.one_launch(&self.problem).run() {
            Ok(verified) => verified.report().clone(),
            Err(ProofError::Failed(report)) => *report,
            Err(refusal) => panic!("{refusal}"),
        }
    }
}
