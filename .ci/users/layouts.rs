//! A program that uses only layouts.

use warpmap_layout::Layout;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let matrix: Layout = "(128,64):(64,1)".parse()?;
    assert_eq!(matrix.zipped_divide([16, 8])?.to_string(), "((16,8),(8,8)):((64,1),(1024,8))");
    Ok(())
}
