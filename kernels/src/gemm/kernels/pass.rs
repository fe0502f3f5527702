//! One kernel of a plan.

use itertools::Itertools;
use warpmap_sim::{BuildError, Kernel, tiles::Work};

use super::{Argument, Form, Signature, Tiling, parameters::Parameters};
use crate::gemm::Problem;

#[derive(Clone, Debug)]
pub struct Pass {
    pub kernel: Kernel,
    /// One for each of its parameters.
    pub arguments: Vec<Argument>,
    pub tiling: Tiling,
}

impl Pass {
    /// Builds a kernel whose lanes read or write `forms`, and whose blocks share its work as `tiling` says.
    pub fn build(
        name: &str,
        threads: i64,
        signature: &Signature,
        forms: impl IntoIterator<Item = Form>,
        tiling: Tiling,
        body: impl for<'k> FnOnce(&Parameters<'k>, &Work<'k>),
    ) -> Result<Self, BuildError> {
        let k = Kernel::builder(name, threads);
        if signature.starts_early {
            k.start_early();
        }
        let parameters = Parameters::new(&k, *signature, &forms.into_iter().collect_vec(), tiling.batched);
        body(&parameters, &tiling.launch(&parameters));
        let arguments = parameters.into_arguments();
        Ok(Self { kernel: k.finish()?, arguments, tiling })
    }

    pub fn values(&self, problem: &Problem, clusters: i64) -> Vec<i64> {
        self.arguments.iter().map(|argument| argument.value(problem, clusters)).collect()
    }
}

/// When a kernel lets the next launch get ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    AtStart,
    /// Any sooner, and the next launch would warm L2 while this one still needs DRAM.
    AfterLoads,
    /// Its blocks then start on an idle GPU, where neighbours land in one GPC, rather than wherever one has just left.
    AtExit,
}
