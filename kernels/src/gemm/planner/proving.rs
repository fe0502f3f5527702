//! Proves a candidate, on its own launch or on small ones that reach all its paths.

use warpmap_sim::{
    Proof, ProofError, Scope, Target, Verified,
    internal::{Work, program, prove_by_samples},
    tiles::Raster,
};

use super::{
    Candidate, Family,
    cost::{concurrent_clusters, persistent_clusters},
};
use crate::gemm::{
    Dimension, Matrix, Operand, Order, Problem, ProblemError, Shape,
    kernels::{Argument, Grid, PARTIALS, Pass, RASTER, Tiling, claim},
};

/// Why a candidate gave no proved plan.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Problem(#[from] ProblemError),
    #[error(transparent)]
    Proof(#[from] ProofError),
}

/// The rows and columns of tiles, the steps and the clusters of stream-K's samples. With a full wave and without, they have
/// two unequal pieces for a cluster, runs that come out even, a short last run, the shortest runs, and idle clusters.
const STREAMS: [([i64; 3], i64); 8] = [
    ([5, 1, 5], 3),
    ([1, 5, 6], 3),
    ([2, 1, 7], 9),
    ([2, 3, 5], 5),
    ([1, 2, 11], 14),
    ([2, 5, 9], 7),
    ([3, 2, 6], 7),
    ([1, 3, 4], 4),
];

/// The first samples are the smallest. In a grouped product they get every filling of the offsets, and the others one.
const FILLED_SAMPLES: usize = 3;

/// The real extent, but with no more than `most` whole tiles before its last.
fn as_far_as(real: i64, tile: i64, most: i64) -> i64 {
    real.min(most * tile + (real - 1) % tile + 1)
}

/// Groups that grow, so that they are unaligned and of unlike lengths. The last row is in none.
fn with_uneven_groups<'p>(proof: Proof<'p>, problem: &Problem) -> Proof<'p> {
    let Some(groups) = problem.groups() else { return proof };
    let rows = i128::from(problem.shape.m - 1).max(0);
    let triangle = |count: i64| i128::from(count * (count + 1));
    proof.indices(Operand::Offsets.name(), (1..=groups).map(|group| (rows * triangle(group) / triangle(groups)) as i32))
}

/// The built kernels of a candidate.
pub(crate) struct Recipe<'a> {
    pub candidate: &'a Candidate,
    pub passes: Vec<Pass>,
    pub target: Target,
}

impl Candidate {
    pub(crate) fn recipe(&self, target: Target) -> Result<Recipe<'_>, ProblemError> {
        let passes = self.passes().map_err(|error| ProblemError(format!("{self} cannot be built: {error}")))?;
        Ok(Recipe { candidate: self, passes, target })
    }

    /// `problem` and `target` are those that it was listed for. `progress` is told the clusters done, and all.
    pub fn prove(
        &self,
        problem: &Problem,
        target: Target,
        scope: Scope,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Verified, PlanError> {
        let recipe = self.recipe(target)?;
        if scope == Scope::Kernel {
            return Ok(recipe.prove_by_samples(problem)?);
        }
        let real = recipe.proof(problem).on_progress(progress);
        if recipe.groups(problem).is_none() {
            return Ok(real.run()?);
        }
        // Other offsets may take other paths than the one launch does, so the small launches are needed too.
        let mut samples = recipe.sample_proofs(problem);
        samples.push(recipe.one_launch(problem));
        Ok(prove_by_samples(real, &recipe.work(problem), samples)?)
    }

    /// As [`Candidate::prove`] with launch scope. The report has the path of step `k` of one sum of the first product.
    pub fn follow(
        &self,
        problem: &Problem,
        target: Target,
        [row, column, k]: [i64; 3],
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Verified, PlanError> {
        let at = (problem.batch > 1).then_some(0).into_iter().chain([row, column]);
        Ok(self.recipe(target)?.one_launch(problem).follow("d", at, k).on_progress(progress).run()?)
    }
}

impl Recipe<'_> {
    fn claim(&self) -> warpmap_sim::Claim {
        claim(&self.candidate.signature, self.candidate.product.is_none())
    }

    /// That of the kernel that multiplies, if one does.
    fn tiling(&self) -> &Tiling {
        &self.passes[self.candidate.repacked.len()].tiling
    }

    /// Of a persistent grid.
    fn clusters(&self, problem: &Problem) -> i64 {
        let tiling = self.tiling();
        match tiling.grid {
            Grid::Persistent => persistent_clusters(self.target, tiling.cluster, tiling.jobs(problem)),
            _ => concurrent_clusters(self.target, tiling.cluster),
        }
    }

    pub fn proof<'p>(&self, problem: &Problem) -> Proof<'p> {
        self.proof_on(problem, self.clusters(problem))
    }

    /// As [`Recipe::proof`], with one set of offsets if the product has groups.
    pub fn one_launch<'p>(&self, problem: &Problem) -> Proof<'p> {
        let proof = self.proof(problem);
        if self.groups(problem).is_some() { with_uneven_groups(proof, problem) } else { proof }
    }

    /// With nothing to multiply, no kernel reads the offsets.
    fn groups(&self, problem: &Problem) -> Option<i64> {
        problem.groups().filter(|_| self.candidate.product.is_some())
    }

    /// With a persistent grid of at most `clusters`.
    pub fn proof_on<'p>(&self, problem: &Problem, clusters: i64) -> Proof<'p> {
        let signature = &self.candidate.signature;
        let scratch = signature.inputs().chain([signature.destination()]).filter(|form| form.repacked);
        let proof = scratch.fold(Proof::new().target(self.target).claim(self.claim()), |proof, form| {
            proof.workspace(&form.tensor_name())
        });
        let has_fixup =
            self.candidate.product.as_ref().is_some_and(|product| product.is_streamed() || product.splits() > 1);
        let proof = if has_fixup { proof.workspace(PARTIALS) } else { proof };
        self.passes.iter().fold(proof, |proof, pass| proof.launch(&pass.kernel, pass.values(problem, clusters)))
    }

    pub fn work(&self, problem: &Problem) -> Vec<Work> {
        self.passes.iter().map(|pass| pass.tiling.workload(problem)).collect()
    }

    pub fn arguments(&self, problem: &Problem) -> Vec<Vec<i64>> {
        self.passes.iter().map(|pass| pass.values(problem, self.clusters(problem))).collect()
    }

    pub fn prove_by_samples(&self, problem: &Problem) -> Result<Verified, ProofError> {
        prove_by_samples(self.proof(problem), &self.work(problem), self.sample_proofs(problem))
    }

    pub fn sample_proofs<'p>(&self, problem: &Problem) -> Vec<Proof<'p>> {
        let sample = |(place, (extents, batch, clusters))| {
            let small = self.resized(problem, extents, batch);
            let proof = self.proof_on(&small, clusters);
            if place < FILLED_SAMPLES { proof } else { with_uneven_groups(proof, &small) }
        };
        self.samples(problem).into_iter().enumerate().map(sample).chain(self.each_group_length(problem)).collect()
    }

    /// A launch of just the real one's last tile.
    pub fn edge_proof<'p>(&self, problem: &Problem) -> Proof<'p> {
        let small = self.resized(problem, self.last_tile(problem), 1);
        let proof = self.proof_on(&small, 1);
        let Some(groups) = self.groups(&small) else { return proof };
        proof.indices(Operand::Offsets.name(), (0..groups).map(|_| small.shape.m as i32))
    }

    /// Any group's last tile is a ragged edge, so this launch has a group of each length up to a tile's.
    fn each_group_length<'p>(&self, problem: &Problem) -> Option<Proof<'p>> {
        let product = self.candidate.product.as_ref().filter(|_| problem.offsets.is_some())?;
        let [_, columns, _] = self.last_tile(problem);
        let longest = problem.shape.m.min(product.tile()[0] * product.cluster()[0]);
        let ends = (0..longest + 2).map(|length| (length * (length + 1) / 2) as i32).collect::<Vec<_>>();
        let small = self.resized(problem, [ends[ends.len() - 1].into(), columns, 1], longest);
        Some(self.proof_on(&small, 16).indices(Operand::Offsets.name(), ends))
    }

    /// The extents of a launch of just the real one's last tile. Each access has its own mask, so no other ragged edge
    /// stands for this one.
    pub fn last_tile(&self, problem: &Problem) -> [i64; 3] {
        let Some(product) = &self.candidate.product else { return [1, 1, 0] };
        let tile = self.candidate.signature.result_tile(product.tile(), product.is_swapped());
        let Shape { m, n, k } = problem.shape;
        let sides = if product.is_swapped() { [n, m] } else { [m, n] };
        // A shifted tile crops the one before it.
        let before = |axis: usize| i64::from(self.tiling().inwards[axis]);
        let edge = |axis: usize| as_far_as(sides[axis], tile[axis] * product.cluster()[axis], before(axis));
        let round = self.candidate.parts() * tile[2];
        [edge(0), edge(1), round + (k - 1) % round + 1]
    }

    /// The kernel's rows, columns and K, the batch, and the clusters of a persistent grid.
    fn samples(&self, problem: &Problem) -> Vec<([i64; 3], i64, i64)> {
        let Some(product) = &self.candidate.product else { return vec![([1, 1, 0], 1, 1), ([9, 300, 0], 3, 1)] };
        let tile = self.candidate.signature.result_tile(product.tile(), product.is_swapped());
        let [rows, columns, _] = [0, 1, 2].map(|axis| tile[axis] * product.cluster()[axis]);
        let (depth, parts, stages) = (tile[2], self.candidate.parts(), product.stages());
        let (shortest, round, uneven) = ((parts - 1) * depth + 1, parts * depth, parts / 2 * depth);
        let Shape { m, n, k } = problem.shape;
        let (m, n) = if product.is_swapped() { (n, m) } else { (m, n) };
        // Less would be rounded up to a whole tile.
        let gap =
            self.multiple(Argument::Extent(if product.is_swapped() { Dimension::N } else { Dimension::M })).max(3);
        // It shares no factor with two laps of the stages, so each of a block's tiles starts at another stage or parity.
        let steps = (stages + 1) | 1;
        // The steps until each load has run. Lanes fill the first stages by loads of their own, before the loop.
        let loading = if self.candidate.family() == Family::Sm90 { 1 } else { stages };
        let [down, across] = match self.tiling().raster {
            Raster::Rows(_) => [2 * RASTER + 2, 2],
            Raster::Columns(_) => [2, 2 * RASTER + 2],
        };
        let mut samples = vec![
            // The least of everything.
            ([1, 1, shortest], 1, 1),
            (self.last_tile(problem), 2, 1),
            // Every edge ragged, parts of unequal length, the stages going round, and several tiles for a block.
            ([2 * rows - gap, 2 * columns + 5, steps * round + uneven - depth / 2 - 1], 2, 3),
            // A band that goes forth, one that comes back and a short one, with whole tiles and the real edges.
            ([down * rows + m % rows, across * columns + n % columns, loading * round + uneven], 1, 5),
            // One whole tile, with equal parts of K that are long enough for the stages to go round twice.
            ([rows, columns, (2 * stages + 3) * round - 1], 1, 1),
            // A strip along each axis. A mask that slips by an element in each tile may show only when it has crossed one.
            ([as_far_as(m, rows, tile[0]), columns, shortest], 1, 16),
            ([rows, as_far_as(n, columns, tile[1]), shortest], 1, 16),
            ([rows, columns, as_far_as(k, round, depth).max(shortest)], 1, 1),
        ];
        if product.is_streamed() {
            let extents = |[down, across, steps]: [i64; 3]| [down * rows, across * columns, steps * depth - 1];
            samples.extend(STREAMS.map(|(counts, clusters)| (extents(counts), 1, clusters)));
        }
        samples
    }

    /// The multiple that the kernels need an argument to be.
    fn multiple(&self, argument: Argument) -> i64 {
        let declared =
            self.passes.iter().flat_map(|pass| pass.arguments.iter().zip(program(&pass.kernel).parameters.items()));
        declared.filter(|(known, _)| **known == argument).map(|(_, parameter)| parameter.multiple_of).max().unwrap_or(1)
    }

    /// A problem of about these extents that the same kernels take. Its matrices have gaps between their rows.
    pub fn resized(&self, problem: &Problem, mut extents: [i64; 3], batch: i64) -> Problem {
        let round = |value: i64, argument| (value as u64).next_multiple_of(self.multiple(argument) as u64) as i64;
        // An odd multiple has no more alignment than the kernels were promised.
        let odd = |value, argument| ((round(value, argument) / self.multiple(argument)) | 1) * self.multiple(argument);
        if self.candidate.product.as_ref().is_some_and(|product| product.is_swapped()) {
            extents.swap(0, 1);
        }
        let [m, n, k] = [Dimension::M, Dimension::N, Dimension::K]
            .map(|dimension| round(extents[dimension as usize], Argument::Extent(dimension)));
        let mut small =
            Problem { shape: Shape { m, n, k }, batch: if problem.batch == 1 { 1 } else { batch }, ..*problem };
        if let Some(offsets) = &mut small.offsets {
            offsets.columns = batch + 2;
        }
        for operand in Operand::ALL {
            let [rows, columns] = operand.extents(&small);
            let matrices = small.groups().unwrap_or(small.batch);
            let is_per_group = operand == Operand::B && small.offsets.is_some();
            let Some(old) = small.matrix_mut(operand) else { continue };
            let (length, lines) = if old.order == Order::RowMajor { (columns, rows) } else { (rows, columns) };
            // Unlike gaps, so that one matrix's pitch cannot pass for another's.
            let pitch = odd(length + 1 + 32 * operand as i64, Argument::Pitch(operand));
            let batch_stride = odd(pitch * lines + 1, Argument::BatchStride(operand));
            let batch = if old.batch == 1 && !is_per_group { 1 } else { matrices };
            *old = Matrix { batch, rows, columns, pitch, batch_stride, ..*old };
        }
        small
    }
}
