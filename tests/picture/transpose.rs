//! A user's kernel, right or wrong, and its report.

use warpmap::{Claim, Element, Kernel, Proof, ProofError, Report, ThreadMap, claim::element};

pub const SWIZZLED: &str = "Sw<5,0,5> o 0 o (32,32):(32,1)";
pub const PLAIN: &str = "(32,32):(32,1)";

/// Proves a transpose through a tile of this layout, and follows `dst[40, 7]`.
pub fn report(staging: &str, synchronised: bool) -> Report {
    let map = ThreadMap::stripmined([32, 32]).threads(256).build().unwrap();
    let k = Kernel::builder("transpose", map.threads());
    let [rows, columns] = k.extents(["rows", "columns"]);
    let src = k.input("src", Element::F32, [rows, columns]);
    let dst = k.output("dst", Element::F32, [columns, rows]);
    let tile = k.shared("tile", Element::F32, &staging.parse().unwrap());
    let [i, j] = k.block_per_tile(src, [32, 32]);
    k.copy(&map, src.tile([32, 32], [i, j]), tile);
    if synchronised {
        k.sync_block();
    }
    k.copy(&map, tile.transposed(), dst.tile([32, 32], [j, i]));

    let claim = Claim::each("dst", |[c, r]| element("src", [r, c]));
    match Proof::new().launch(&k.finish().unwrap(), [100, 70]).claim(claim).follow("dst", [40, 7], 0).run() {
        Ok(verified) => verified.report().clone(),
        Err(ProofError::Failed(report)) => *report,
        Err(refusal) => panic!("{refusal}"),
    }
}
