//! `warpmap eval`.

use clap::Args;
use serde_json::json;
use warpmap::Value;

use super::{Console, Outcome, Verdict, expr::Expr};

/// Evaluate CuTe's layout algebra, or print a CUTLASS type as an equal CuTe layout
#[derive(Args)]
#[command(after_help = "\
Examples:
  warpmap eval 'zipped_divide((128,64):(64,1), (16,8))'
  warpmap eval 'composition((_8,_8):(_8,_1), _6:_3)'
  warpmap eval 'RowMajorTensorOpMultiplicandCrosswise<16,32>' --extent 128x96
  warpmap eval 'SM80_16x8x16_F32F16F16F32_TN::ALayout'")]
pub struct Eval {
    #[command(flatten)]
    expr: Expr,
}

impl Eval {
    pub fn run(self, console: &Console) -> Outcome {
        let subject = self.expr.read(console)?;
        let result = if let Some(layout) = subject.layout()? {
            layout.to_string()
        } else if let Some(map) = subject.map()? {
            map.to_layout()?.to_string()
        } else if let Value::FragmentIterator(iterator) = &subject.value {
            iterator.layout()?.to_string()
        } else {
            subject.value.to_string()
        };
        console.answer(|| json!({ "result": result }), || &result)?;
        Ok(Verdict::Holds)
    }
}
