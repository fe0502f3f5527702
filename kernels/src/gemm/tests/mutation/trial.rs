//! Judges the mutants of one plan.

use std::sync::OnceLock;

use warpmap_layout::Element;
use warpmap_sim::{
    Target, Verified,
    internal::{Program, check_real_launch, encode, plan, program, simulate},
};

use super::{
    harmless::{Harmless, classify},
    mutant::{Edit, Mutant, Mutator},
};
use crate::gemm::{
    Activation, Family, Options, Order, Problem, Scales,
    kernels::RASTER,
    planner::Recipe,
    tests::{dice::Dice, subject::Subject, surgery::close},
};

/// So few SMs that persistent blocks take many tiles.
const SMALL_HOPPER: Target = Target::new((9, 0), 14, 227 * 1024);

/// Between them they have each path of each family. Their tiles are small, for speed.
pub fn subjects() -> Vec<Subject> {
    let options = |family, tile: [i64; 3]| Options::default().family(family).tile(tile).split_k(1).cluster(1);
    let (simt, sm80) = (options(Family::Simt, [32, 64, 8]), options(Family::Sm80, [32, 64, 32]).stages(3));
    let sm90 = |tile| options(Family::Sm90, tile).stages(3);
    let (floats, halves) =
        (Problem::builder([70, 75, 44], Element::F32), Problem::builder([200, 136, 328], Element::Bf16));
    // After its full wave, some clusters take two unequal pieces.
    let streamed = Problem::builder([260, 248, 560], Element::Bf16);
    let integers = Problem::builder([70, 72, 208], Element::S8).scaled().bias().activation(Activation::Gelu);
    let eights = Problem::builder([130, 264, 528], Element::E4m3);
    let plain = Problem::builder([200, 136, 200], Element::Bf16);
    vec![
        Subject::new(floats.b(Order::RowMajor), simt.clone(), &["2warps"]),
        Subject::new(floats.batch(2).scaled().accumulate(), simt, &["2warps"]),
        Subject::new(halves.bias().activation(Activation::Relu), sm80.clone(), &["4warps"]),
        Subject::new(halves.batch(2).a(Order::ColumnMajor), sm80.split_k(2), &["2warps"]),
        Subject::new(halves, sm90([128, 64, 64]).cluster(2), &["2wg", "cluster2x1x1"]),
        Subject::new(halves, sm90([192, 40, 64]), &["3wg"]),
        Subject::new(halves.batch(2).bias().b(Order::RowMajor), sm90([64, 64, 64]), &["pingpong"]),
        Subject::new(halves, sm90([64, 32, 64]).cluster(2).split_k(2), &["1wg", "cluster1x1x2"]),
        Subject::new(halves, sm90([72, 128, 64]), &["2wg", "swapped"]),
        Subject::new(halves, sm90([40, 64, 64]), &["1wg", "swapped"]),
        Subject::new(halves, sm90([72, 128, 64]), &["2wg", "swapped", "shifted"]),
        Subject::new(streamed, sm90([64, 64, 64]).stream_k(true), &["1wg", "streamk"]),
        Subject::new(integers, options(Family::Sm80, [32, 64, 64]).stages(3), &["2warps"]),
        Subject::new(eights.scales(Scales::Row), sm90([64, 64, 128]), &["1wg"]),
        Subject::new(eights.scales(Scales::Block), sm90([64, 128, 128]), &["1wg"]),
        Subject::new(plain.groups(3), sm90([64, 64, 64]), &["1wg"]),
        Subject::new(plain.gated(), sm90([64, 64, 64]), &["1wg"]),
    ]
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Verdict {
    /// By kernel scope.
    Rejected,
    Harmless(Harmless),
    /// The proof, or the account of it, has a hole.
    Escaped(String),
}

pub struct Trial<'a> {
    pub subject: &'a Subject,
    pub mutator: Mutator,
    recipe: Recipe<'a>,
    /// The original's results on inputs whose sums round, and on exact ones.
    expected: [OnceLock<Vec<Vec<u8>>>; 2],
    /// The subject's own, and then a tall, a deep and a wide one. Kernel scope uses none of them.
    pub launches: [Problem; 4],
}

impl<'a> Trial<'a> {
    pub fn new(subject: &'a Subject) -> Self {
        let (recipe, product) =
            (subject.candidate.recipe(SMALL_HOPPER).unwrap(), subject.candidate.product.as_ref().unwrap());
        let ragged = |counts: [i64; 3], batch| {
            let cluster = [product.cluster()[0], product.cluster()[1], subject.candidate.parts()];
            let tile = subject.candidate.signature.result_tile(product.tile(), product.is_swapped());
            let extents = [0, 1, 2].map(|axis| counts[axis] * cluster[axis] * tile[axis] - [11, 21, 5][axis]);
            recipe.resized(&subject.problem, extents, batch)
        };
        let launches = [
            subject.problem,
            ragged([3 * RASTER + 3, 4, product.stages()], 1),
            ragged([3, 5, 3 * product.stages() + 4], 3),
            ragged([3, 37, 2], 1),
        ];
        let mutator = Mutator::new(program(&recipe.passes[subject.main()].kernel).clone());
        Self { subject, mutator, recipe, expected: Default::default(), launches }
    }

    /// The same for the same round, on any machine.
    pub fn draw(&self, edit: Edit, round: usize) -> Mutant {
        self.mutator
            .draw(edit, &mut Dice::new((self.subject.candidate.to_string(), self.subject.problem.batch, edit, round)))
    }

    pub fn with(&self, program: Program) -> Recipe<'a> {
        let mut passes = self.recipe.passes.clone();
        passes[self.subject.main()].kernel = close(program);
        Recipe { passes, ..self.recipe }
    }

    pub fn judge(&self, mutant: &Mutant) -> Verdict {
        let (recipe, mut proofs) = (self.with(mutant.program.clone()), vec![]);
        // The schedule is checked first, since a wrong one can make the samples vast.
        let is_accepted =
            |launch: &&Problem| has_sound_schedule(&recipe, launch) && recipe.prove_by_samples(launch).is_ok();
        for launch in self.launches.iter().filter(is_accepted) {
            match recipe.one_launch(launch).run() {
                Ok(verified) => proofs.push(verified),
                Err(error) => return Verdict::Escaped(format!("kernel scope accepts {launch}, which is {error}")),
            }
        }
        if proofs.len() < self.launches.len() {
            return Verdict::Rejected;
        }
        let passes = |program| {
            let recipe = self.with(program);
            self.launches.iter().all(|launch| recipe.one_launch(launch).run().is_ok())
        };
        match classify(&self.mutator.original, mutant, passes) {
            Ok(kind) if self.has_the_same_bits(&proofs[0], kind) => Verdict::Harmless(kind),
            Ok(kind) => Verdict::Escaped(format!("it is proved and looks like {kind:?}, but gives other bits")),
            Err(cause) => Verdict::Escaped(format!("it is proved, but {cause}")),
        }
    }

    /// On inputs whose sums round, unless the mutant adds its terms in another order.
    fn has_the_same_bits(&self, mutant: &Verified, kind: Harmless) -> bool {
        let is_exact = kind == Harmless::OtherOrderOfTerms;
        let expected = &self.expected[usize::from(is_exact)];
        // Not `get_or_init`: a thread that waits for the proof's tasks may take up another mutant, and come here again.
        if expected.get().is_none() {
            _ = expected.set(results(&self.recipe.one_launch(&self.launches[0]).run().unwrap(), is_exact));
        }
        expected.get() == Some(&results(mutant, is_exact))
    }
}

pub fn has_sound_schedule(recipe: &Recipe<'_>, launch: &Problem) -> bool {
    matches!(check_real_launch(&recipe.proof(launch), &recipe.work(launch)), Ok(None))
}

/// The bytes of a plan's outputs, from inputs that depend on nothing but its buffers. With `is_exact`, no sum rounds.
fn results(verified: &Verified, is_exact: bool) -> Vec<Vec<u8>> {
    let buffers = plan(verified).buffers.items();
    let mut state = 1_u64;
    let mut draw = |element: Element| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let value = (state >> 40) as f64 / f64::from(1 << 22) - 2.0;
        let value = if is_exact { value.round() } else { value };
        encode(element, if element.is_integer() { value * 8.0 } else { value })
    };
    let mut memory = vec![];
    for buffer in buffers {
        let width = buffer.element.bytes() as usize;
        memory.push(
            (0..buffer.span()).flat_map(|_| draw(buffer.element).to_le_bytes().into_iter().take(width)).collect(),
        );
    }
    simulate(verified, &mut memory, &[-2.0, 3.0][..plan(verified).scalars.len()]).unwrap();
    memory.into_iter().zip(buffers).filter(|(_, buffer)| buffer.is_result()).map(|(bytes, _)| bytes).collect()
}
