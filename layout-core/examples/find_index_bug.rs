//! Finds a bug in hand-written index code, by checking it against the layout that it is meant to follow.
//!
//! `cargo run -p warpmap-layout --features proptest --example find_index_bug`

use proptest::test_runner::{Config, TestError, TestRunner};
use warpmap_layout::{CutlassLayout, Orientation, laws};

/// The offset of an f16 in a crosswise tile of `stages` pipeline stages, each 32 columns wide.
type Index = fn(i64, i64, i64) -> i64;

/// Right for the one stage that it was first tried on.
fn buggy(stages: i64, row: i64, column: i64) -> i64 {
    let (line, slot) = (row / 2, column / 8 + 4 * (row % 2));
    64 * stages * line + 8 * (slot ^ (line % 4)) + column % 8
}

fn mended(stages: i64, row: i64, column: i64) -> i64 {
    buggy(stages, row, column % 32) + 64 * (column / 32)
}

/// Tries tiles of many sizes, and shrinks a failure to the smallest.
fn check(index: Index) -> Result<(), TestError<(i64, i64)>> {
    let mut runner = TestRunner::new(Config { failure_persistence: None, cases: 32, ..Config::default() });
    runner.run(&(1..=128_i64, 1..=5_i64), |(rows, stages)| {
        let tile = CutlassLayout::crosswise(Orientation::RowMajor, 16, 32)?.layout([rows, 32 * stages])?;
        laws::indexes_like(&tile, |row, column| index(stages, row, column))
    })
}

fn main() {
    let Err(TestError::Fail(reason, smallest @ (rows, stages))) = check(buggy) else { panic!("the bug was missed") };
    println!("the smallest tile that fails has {rows} row and {stages} stages:\n{reason}");
    assert_eq!(smallest, (1, 2));
    check(mended).expect("the mended code follows the layout");
    println!("the mended code passes");
}

#[test]
fn finds_the_bug() {
    main();
}
