//! Lists the plans that fit a problem, costs them, and proves the one that is chosen.

mod candidate;
mod class;
mod cost;
mod options;
mod product;
mod proving;
mod space;

use warpmap_layout::Element;
use warpmap_sim::Target;

pub use candidate::Candidate;
pub use class::{ProvedClass, kernel_form};
pub use cost::Rates;
pub use options::{Family, Options};
pub use proving::PlanError;
#[cfg(test)]
pub(super) use {product::Product, proving::Recipe};

use super::{Problem, ProblemError, kernels::Signature};
use cost::Estimate;
use space::Space;

/// The plans that `options` allow, cheapest first. There is at least one.
pub fn candidates(problem: &Problem, target: Target, options: &Options) -> Result<Vec<Candidate>, ProblemError> {
    let (sides, input) = (options.sides()?, problem.input());
    let obstacle = |family| match family {
        _ if target.capability() < (8, 0) => Some(format!("warpmap needs sm_80 or later, not {target}")),
        Family::Sm80 | Family::Sm90 if input == Element::F32 => {
            Some("tensor cores cannot multiply f32; use tf32, or the simt family".into())
        }
        Family::Sm80 if input == Element::E4m3 && target.capability() < (8, 9) => {
            Some(format!("{target} has no tensor cores for e4m3"))
        }
        Family::Sm90 if !target.is_hopper() => Some(format!("the sm90 family needs sm_90a, not {target}")),
        _ => None,
    };
    if let Some(obstacle) = obstacle(options.family.unwrap_or(Family::Simt)) {
        return Err(ProblemError(obstacle));
    }
    let signature = Signature::new(problem, target);
    if problem.d.span() == 0 || problem.shape.k == 0 {
        return Ok(vec![Candidate { signature, repacked: vec![], product: None, estimate: Estimate::default() }]);
    }
    let families: Vec<_> = match options.family {
        Some(family) => vec![family],
        None => Family::ALL.into_iter().filter(|&family| obstacle(family).is_none()).collect(),
    };
    let space = Space { problem, target, options, sides, signature };
    let mut all: Vec<_> = families.iter().flat_map(|&family| space.candidates(family)).collect();
    // Candidates are large, and this sort moves each only once. Times are positive, so their bits have their order.
    all.sort_by_cached_key(|candidate| candidate.estimate.microseconds().to_bits());
    if all.is_empty() {
        if let Some(cause) = oversize(sides, options, input, target) {
            return Err(ProblemError(cause));
        }
        let rules =
            families.iter().map(|&family| format!("\n  {family}: {}", space::rules(family))).collect::<String>();
        let bytes = target.shared_bytes();
        return Err(ProblemError(format!(
            "no kernel has these options. Its stages must fit {bytes} bytes, and each part of split-K needs a step of K{rules}"
        )));
    }
    Ok(all)
}

/// Why no block of any family holds a tile of these sides, if none does.
fn oversize(sides: [Option<i64>; 3], options: &Options, input: Element, target: Target) -> Option<String> {
    const REGISTERS: i64 = 64 << 10;
    let [Some(m), Some(n), Some(k)] = sides else { return None };
    // Addresses, operands and the loader need at least an eighth.
    if m * n > REGISTERS / 8 * 7 {
        return Some(format!(
            "a tile of {m}x{n} keeps {} sums in registers, but a block has {REGISTERS} registers for all its work; use \
             a smaller tile, such as 128x256x{k}",
            m * n
        ));
    }
    let stages = options.stages.unwrap_or(2);
    let bytes = stages * (m + n) * k * input.bytes();
    let limit = i64::from(target.shared_bytes());
    (bytes > limit).then(|| {
        format!(
            "{stages} stages of {m}x{n}x{k} take {bytes} bytes of shared memory, but a block has {limit}; use fewer \
             stages or a smaller K"
        )
    })
}
