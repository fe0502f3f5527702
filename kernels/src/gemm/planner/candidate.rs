//! One way to compute a problem.

use std::fmt;

use warpmap_sim::{BuildError, Target};

use super::{
    Family,
    cost::{Estimate, Rates, estimate},
    product::Product,
};
use crate::gemm::Problem;
use crate::gemm::kernels::{Form, Pass, Signature, finish, multistage, repack, simt, sm80, sm90};

/// A plan that is not built yet. It prints as its name, which differs from that of every other for the same problem.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// As the main kernel sees the problem.
    pub(crate) signature: Signature,
    /// The operands that are copied first, as the caller has them.
    pub(crate) repacked: Vec<Form>,
    /// None if there is nothing to multiply.
    pub(crate) product: Option<Product>,
    pub(crate) estimate: Estimate,
}

impl Candidate {
    pub fn family(&self) -> Family {
        match self.product {
            None | Some(Product::Simt(_)) => Family::Simt,
            Some(Product::Sm80(_)) => Family::Sm80,
            Some(Product::Sm90(_)) => Family::Sm90,
        }
    }

    /// What the cost model makes of it.
    pub fn explain(&self) -> String {
        self.estimate.to_string()
    }

    /// Its estimate at other rates, for fitting them. `problem` and `target` are those that it was listed for.
    pub fn microseconds_at(&self, rates: &Rates, problem: &Problem, target: Target) -> f64 {
        let of = |product| estimate(rates, problem, target, &self.signature, &self.repacked, product).microseconds();
        self.product.as_ref().map_or(0.0, of)
    }

    /// The blocks that share one tile's K.
    pub(crate) fn parts(&self) -> i64 {
        self.signature.partials * self.product.as_ref().map_or(1, |product| product.cluster()[2] * product.splits())
    }

    pub(crate) fn main_pass(&self, product: &Product) -> Result<Pass, BuildError> {
        let name = &self.to_string();
        let signature = &self.signature;
        match product {
            Product::Simt(config) => multistage::build(name, signature, &config.parts(signature)?),
            Product::Sm80(config) => multistage::build(name, signature, &config.parts(signature)?),
            Product::Sm90(config) => sm90::build(name, signature, config),
        }
    }

    /// Its kernels, in the order in which they run.
    pub(crate) fn passes(&self) -> Result<Vec<Pass>, BuildError> {
        let held = self.repacked.last().filter(|_| self.product.as_ref().is_some_and(Product::wants_an_idle_gpu));
        let copies = self.repacked.iter().map(|form| repack::build(&self.signature, *form, Some(form) != held));
        let main = self.product.as_ref().map(|product| self.main_pass(product));
        let last = (self.product.is_none() || self.signature.partials > 1).then(|| finish::build(&self.signature));
        copies.chain(main).chain(last).collect()
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(product) = &self.product else { return f.write_str("epilogue_only") };
        let ([mut m, mut n, k], [mut down, mut across, deep]) = (product.tile(), product.cluster());
        if product.is_swapped() {
            (m, n, down, across) = (n, m, across, down);
        }
        write!(f, "{}_{}_{m}x{n}x{k}_{}stages", self.family(), self.signature.a.element, product.stages())?;
        match product {
            Product::Simt(simt::Config { warps, .. }) | Product::Sm80(sm80::Config { warps, .. }) => {
                write!(f, "_{}warps", warps[0] * warps[1])?
            }
            Product::Sm90(config) if config.ping_pong => f.write_str("_pingpong")?,
            Product::Sm90(config) => write!(f, "_{}wg", config.consumers)?,
        }
        let tags = [
            (down * across * deep > 1, format!("cluster{down}x{across}x{deep}")),
            (self.signature.partials > 1, format!("split{}", self.signature.partials)),
            (product.splits() > 1, format!("fixup{}", product.splits())),
            (product.is_streamed(), "streamk".into()),
            (product.is_swapped(), "swapped".into()),
            (product.inwards().contains(&true), "shifted".into()),
            (product.takes_half_an_sm(), "half".into()),
            (!self.repacked.is_empty(), "repacked".into()),
        ];
        tags.iter().filter(|(shown, _)| *shown).try_for_each(|(_, tag)| write!(f, "_{tag}"))
    }
}
