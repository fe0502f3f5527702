//! One verdict for all the problems that one candidate serves, such as a layer with any number of rows.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use itertools::Itertools;
use warpmap_sim::{
    Kernel, ProofError, Target, Verified,
    internal::{Member, prove_class, rebind},
};

use super::{Candidate, PlanError, product::Product, proving::Recipe};
use crate::gemm::{
    Problem, ProblemError,
    kernels::{Pass, Signature},
};

/// A candidate that is proved for several problems, with kernel scope.
#[derive(Clone, Debug)]
pub struct ProvedClass {
    candidate: Candidate,
    passes: Vec<Pass>,
    target: Target,
    verified: Verified,
    /// The hash of each problem.
    members: HashSet<u64>,
    hasher: RandomState,
}

impl Candidate {
    /// The same for a class whose largest problem it was listed for. Any of the others may end early in its last tile of M,
    /// so in one wave that tile is shifted inwards.
    #[must_use]
    pub fn for_fewer_rows(mut self, largest: &Problem) -> Self {
        let may_shift = self.estimate.is_one_wave() && !self.signature.grouped;
        if let Some(Product::Sm90(config)) = &mut self.product {
            let axis = usize::from(config.swapped);
            config.locality.inwards[axis] |= may_shift && largest.shape.m > config.tile[axis];
        }
        self
    }

    /// Each of `problems` is one that it was listed for. They share the samples of the last, which should be the largest.
    /// Beyond those, each ragged edge among them is simulated, and each schedule checked.
    pub fn prove_class(&self, problems: &[Problem], target: Target) -> Result<ProvedClass, PlanError> {
        let recipe = self.recipe(target)?;
        let verified = recipe.prove_class(problems)?;
        let hasher = RandomState::new();
        let members = problems.iter().map(|problem| hasher.hash_one(problem)).collect();
        Ok(ProvedClass { candidate: self.clone(), passes: recipe.passes, target, verified, members, hasher })
    }
}

impl Recipe<'_> {
    pub fn prove_class(&self, problems: &[Problem]) -> Result<Verified, PlanError> {
        let (last, others) = problems.split_last().ok_or_else(|| ProblemError("a class needs a problem".into()))?;
        let edges = others.iter().unique_by(|problem| self.last_tile(problem));
        let mut samples = self.sample_proofs(last);
        samples.extend(edges.map(|problem| self.edge_proof(problem)));
        let others = others.iter().map(|problem| self.member(problem)).collect_vec();
        Ok(prove_class(self.proof(last), &self.work(last), &others, samples)?)
    }

    fn member(&self, problem: &Problem) -> Member {
        Member { arguments: self.arguments(problem), work: self.work(problem) }
    }
}

/// Problems that agree in this can run the same kernels.
pub fn kernel_form(problem: &Problem, target: Target) -> impl PartialEq + Sync + use<> {
    Signature::new(problem, target)
}

impl ProvedClass {
    /// All that any of its plans launches.
    pub fn kernels(&self) -> Vec<Kernel> {
        self.passes.iter().map(|pass| pass.kernel.clone()).collect()
    }

    /// The plan for one of its problems, with the very same kernels as the others'. Nothing is simulated.
    pub fn bind(&self, problem: &Problem) -> Result<Verified, PlanError> {
        if !self.members.contains(&self.hasher.hash_one(problem)) {
            return Err(ProblemError(format!("{problem} is not among the problems that were proved together")).into());
        }
        let recipe = Recipe { candidate: &self.candidate, passes: self.passes.clone(), target: self.target };
        Ok(rebind(&self.verified, &recipe.member(problem)).map_err(ProofError::from)?)
    }
}
