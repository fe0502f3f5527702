//! One layer for any number of rows.

use std::{fmt, ops::RangeInclusive, sync::Arc};

use cudarc::driver::{CudaSlice, CudaStream};
use itertools::Itertools;
use rayon::prelude::*;
use warpmap_cuda::internal::{LoadedPlan, allocate_zeros, target_of};
use warpmap_sim::Target;

use super::{Gemm, Options, Problem, ProblemBuilder, ProblemError, choose, kernel_form, launch::Variant, without_c};
use crate::{Error, Executable};

/// Each M has its schedule checked and its plan kept, so the warm-up grows with their number.
const MAX_ROWS: i64 = 1 << 17;
/// Few rows take as long as this many.
const FIRST_BUCKET: i64 = 8;

/// A product that is proved, compiled and loaded for every M of a range, as serving needs. Threads may share it.
///
/// ```no_run
/// use warpmap::gemm::{GemmRange, Operands, Problem};
/// use warpmap::{Element, cudarc::driver::CudaContext, half::bf16};
///
/// let stream = CudaContext::new(0)?.new_stream()?;
/// let layer = GemmRange::warm_up(&stream, 1..=256, |m| Problem::builder([m, 4096, 1024], Element::Bf16))?;
/// let mut workspace = layer.workspace(&stream)?;
/// let x = stream.alloc_zeros::<bf16>(256 * 1024)?;
/// let weights = stream.alloc_zeros::<bf16>(4096 * 1024)?;
/// let mut y = stream.alloc_zeros::<bf16>(256 * 4096)?;
/// for m in [256, 3, 41] {
///     layer.at(m)?.launch(&stream, Operands::new(&x, &weights, &mut y).workspace(&mut workspace))?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct GemmRange {
    rows: RangeInclusive<i64>,
    /// One for each M.
    gemms: Vec<Gemm>,
    workspace_bytes: usize,
}

/// The planner is asked only for these M, which are 8, 16, 32, 48, 64, 96, 128, 192 and so on. That bounds the kernels
/// to compile, and no M takes longer than the next of them.
fn bucket(m: i64) -> i64 {
    let power = m.max(FIRST_BUCKET).cast_unsigned().next_power_of_two().cast_signed();
    let between = power / 4 * 3;
    match m {
        0 => 0,
        _ if power > 4 * FIRST_BUCKET && m <= between => between,
        _ => power,
    }
}

/// A plan for each of these problems, all with the kernels that suit the last.
fn variants(stream: &Arc<CudaStream>, target: Target, problems: &[Problem]) -> Result<Vec<Variant>, Error> {
    let largest = problems.last().expect("no class is empty");
    let candidate = choose(largest, target, &Options::default())?.for_fewer_rows(largest);
    let proved = candidate.prove_class(problems, target)?;
    let loaded = LoadedPlan::load_with(stream, &proved.bind(largest)?, &proved.kernels())?;
    let kernel = candidate.to_string();
    let variant = |problem| {
        let executable = Executable(loaded.rebind(&proved.bind(problem)?)?);
        Ok(Variant { kernel: kernel.clone(), executable })
    };
    problems.iter().map(variant).collect()
}

fn class(stream: &Arc<CudaStream>, target: Target, problems: &[Problem]) -> Result<Vec<Gemm>, Error> {
    let plain: Option<Vec<_>> = problems.iter().map(without_c).collect();
    let mut plain = plain.map_or(Ok(vec![]), |problems| variants(stream, target, &problems))?.into_iter();
    let mains = variants(stream, target, problems)?;
    Ok(problems.iter().zip(mains).map(|(&problem, main)| Gemm { problem, main, without_c: plain.next() }).collect())
}

impl GemmRange {
    /// Does all the proving and compiling, on all cores. `describe` gives the product for each M of `rows`, which may
    /// have up to 131,072 values. Each keeps a few kilobytes.
    pub fn warm_up(
        stream: &Arc<CudaStream>,
        rows: RangeInclusive<i64>,
        describe: impl Fn(i64) -> ProblemBuilder,
    ) -> Result<Self, Error> {
        if rows.is_empty() || rows.end().saturating_sub(*rows.start()) >= MAX_ROWS {
            return Err(ProblemError(format!("M is {rows:?}, but a range must have 1 to {MAX_ROWS} values")).into());
        }
        let target = target_of(stream.context())?;
        let mut groups: Vec<(_, Vec<Problem>)> = vec![];
        let mut members = vec![];
        for m in rows.clone() {
            let problem = describe(m).build()?;
            let key = (bucket(problem.shape().m), kernel_form(&problem, target));
            let class = groups.iter().rposition(|(known, _)| *known == key).unwrap_or_else(|| {
                groups.push((key, vec![]));
                groups.len() - 1
            });
            groups[class].1.push(problem);
            members.push(class);
        }
        let classes = groups.par_iter().with_max_len(1).map(|(_, problems)| class(stream, target, problems));
        let mut classes = classes.map(|gemms| gemms.map(Vec::into_iter)).collect::<Result<Vec<_>, _>>()?;
        let gemms = members.into_iter().filter_map(|class| classes[class].next()).collect_vec();
        let workspace_bytes = gemms.iter().map(Gemm::workspace_bytes).fold(0, usize::max);
        Ok(Self { rows, gemms, workspace_bytes })
    }

    /// The product for one M. It is only looked up, so it may be called while a graph is captured.
    pub fn at(&self, m: i64) -> Result<&Gemm, Error> {
        if !self.rows.contains(&m) {
            return Err(ProblemError(format!("M is {m}, but the warm-up was for {:?}", self.rows)).into());
        }
        Ok(&self.gemms[(m - self.rows.start()) as usize])
    }

    /// The scratch memory that serves every M.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// Allocates a workspace.
    pub fn workspace(&self, stream: &Arc<CudaStream>) -> Result<CudaSlice<u8>, Error> {
        Ok(allocate_zeros(stream, self.workspace_bytes)?)
    }
}

impl fmt::Debug for GemmRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels = self.gemms.iter().map(Gemm::kernel).unique().collect_vec();
        f.debug_struct("GemmRange").field("rows", &self.rows).field("kernels", &kernels).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_m_is_planned_as_the_next_of_a_few() {
        assert_eq!((0..=300).map(bucket).dedup().collect_vec(), [0, 8, 16, 32, 48, 64, 96, 128, 192, 256, 384]);
        assert!((0..=300).all(|m| bucket(m) >= m));
    }
}
