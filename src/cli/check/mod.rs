//! `warpmap check`.

mod layout;
mod map;

use clap::Args;
use itertools::Itertools;
use serde_json::Value;

use super::{Console, Failure, Outcome, Verdict, accesses::Accesses, expr::Expr, finding::Finding};

/// Check that a map covers its tile, or that a layout is injective and its accesses free of bank conflicts
#[derive(Args)]
#[command(after_help = "\
Examples:
  warpmap check '(128,64):(64,1)' --element f16 --access ldmatrix.x4
  warpmap check 'Sw<3,3,3> o 0 o (128,64):(64,1)' --element f16 --access tma --access wgmma.k
  warpmap check RowMajor --extent 32x32 --ldm 33 --element f32 --access 'ld.b32=tv(32:1,(32,1))'
  warpmap check 'PitchLinearStripminedThreadMap<PitchLinearShape<64,20>,128,8>'")]
pub struct Check {
    #[command(flatten)]
    expr: Expr,
    #[command(flatten)]
    accesses: Accesses,
}

struct Report {
    json: Value,
    findings: Vec<Finding>,
}

impl Check {
    pub fn run(self, console: &Console) -> Outcome {
        let (subject, accesses) = (self.expr.read(console)?, self.accesses.read()?);
        let Report { json, findings } = match (subject.layout()?, subject.map()?) {
            (Some(layout), _) if accesses.is_empty() => layout::alone(&layout)?,
            (Some(layout), _) => layout::accessed(&layout, subject.required_width()?, &accesses)?,
            (_, Some(map)) if accesses.is_empty() => map::coverage(&map)?,
            (_, Some(_)) => Err(Failure::refused("a map goes after its instruction: check LAYOUT --access OP=MAP"))?,
            (None, None) => Err(subject.unexpected("a layout, such as (128,64):(64,1), or a thread map"))?,
        };
        console.answer(|| json, || findings.iter().join("\n"))?;
        Ok(Verdict::holds_if(!findings.iter().any(Finding::is_fault)))
    }
}
