//! `warpmap swizzle`.

use clap::Args;
use itertools::Itertools;
use serde_json::json;
use warpmap::access::Fix;

use super::{
    Console, Failure, Outcome, Verdict,
    accesses::Accesses,
    expr::Expr,
    finding::Finding,
    usage::{Checked, check_all, obstacle},
};

/// Find a layout of a tile on which the given accesses are free of bank conflicts
#[derive(Args)]
#[command(after_help = "\
Examples:
  warpmap swizzle '(64,128):(128,1)' --element f16 --access ldmatrix.x4 --access ldmatrix.x4.trans
  warpmap swizzle '(128,96):(96,1)' --element bf16 --access tma --access wgmma.k
  warpmap swizzle '(32,32):(32,1)' --element f32 --access 'st.b32=tv(32:1,(1,32))' --access 'ld.b32=tv(32:1,(32,1))'")]
pub struct Swizzle {
    #[command(flatten)]
    expr: Expr,
    #[command(flatten)]
    accesses: Accesses,
}

impl Swizzle {
    pub fn run(self, console: &Console) -> Outcome {
        let (subject, accesses) = (self.expr.read(console)?, self.accesses.read()?);
        let given = subject.layout()?.ok_or_else(|| subject.unexpected("a layout, such as (128,64):(64,1)"))?;
        if accesses.is_empty() {
            return Err(Failure::refused("say how the tile is read and written, as in --access ldmatrix.x4"));
        }
        let width = subject.required_width()?;
        let Some(fix) = Fix::search(&given, width, &accesses)? else {
            let (checked, reason) = (check_all(&given, width, &accesses)?, obstacle(&given, width, &accesses)?);
            let instructions = checked.iter().map(Checked::json).collect_vec();
            let faults = checked.iter().map(Checked::finding).filter(Finding::is_fault);
            console.answer(
                || json!({ "layout": null, "bytes": null, "instructions": instructions, "reason": reason }),
                || {
                    format!(
                        "{}\n\nAs it is laid out now:\n{}",
                        Finding::fault("no layout", &reason),
                        faults.format("\n")
                    )
                },
            )?;
            return Ok(Verdict::Fault);
        };
        let (layout, bytes) = (fix.layout(), fix.bytes());
        if layout.contiguous_axis() != given.contiguous_axis() {
            console.note("the contiguous axis has changed, because the vectors run along the other one");
        }
        let checked = check_all(layout, width, &accesses)?;
        let instructions = checked.iter().map(Checked::json).collect_vec();
        let padding = if fix.padding() == 0 { "none".into() } else { fix.padding().to_string() };
        let size = Finding::holds(format!("it spans {bytes} bytes, {padding} of them padding"));
        console.answer(
            || json!({ "layout": layout.to_string(), "bytes": bytes, "instructions": instructions }),
            || format!("{layout}\n{size}\n{}", checked.iter().map(Checked::finding).format("\n")),
        )?;
        Ok(Verdict::Holds)
    }
}
