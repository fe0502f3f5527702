//! The laws of the algebra as checks, by enumeration.
//!
//! Each takes the operands and a claimed result, so it can judge an answer from anywhere. Use it with `?` in a
//! `proptest!` body. A failure names the first place where the law breaks.

use std::collections::{BTreeSet, HashMap};

use itertools::{Itertools, iproduct};
use proptest::{prop_assert, prop_assert_eq, test_runner::TestCaseResult};

use crate::{Layout, ThreadMap};

/// Hand-written index code gives the layout's offset at every `(row, column)`.
///
/// ```
/// use warpmap_layout::{Layout, laws};
/// let tile: Layout = "Sw<2,0,2> o 0 o (4,4):(4,1)".parse()?;
/// assert!(laws::indexes_like(&tile, |row, column| 4 * row + (column ^ row)).is_ok());
/// assert!(laws::indexes_like(&tile, |row, column| 4 * row + column).is_err());
/// # Ok::<(), warpmap_layout::ParseError>(())
/// ```
pub fn indexes_like(layout: &Layout, mut index: impl FnMut(i64, i64) -> i64) -> TestCaseResult {
    let [rows, columns] = layout.extent();
    for ((row, column), offset) in iproduct!(0..rows, 0..columns).zip(layout.offsets()) {
        let given = index(row, column);
        prop_assert!(given == offset, "at ({row},{column}) the code gives {given}, but {layout} gives {offset}");
    }
    Ok(())
}

/// `result` has the size and the function of `a`: the law of `flatten`, `coalesce` and `group_modes`.
pub fn same_function(a: &Layout, result: &Layout) -> TestCaseResult {
    prop_assert_eq!(a.size(), result.size());
    composition(a, &Layout::compact(a.size())?, result)
}

/// `result` has the same set of offsets as `a`: the law of `filter`.
pub fn same_offsets(a: &Layout, result: &Layout) -> TestCaseResult {
    prop_assert_eq!(set(a), set(result));
    Ok(())
}

/// The law of [`Layout::cosize`].
pub fn cosize(a: &Layout, result: i64) -> TestCaseResult {
    let (least, most) = a.offsets().minmax().into_option().unwrap_or_default();
    prop_assert_eq!(result, most - least + 1);
    Ok(())
}

/// The law of [`Layout::compose`].
pub fn composition(a: &Layout, b: &Layout, result: &Layout) -> TestCaseResult {
    prop_assert_eq!(result.size(), b.size());
    for (index, (inner, given)) in by_index(b).zip(by_index(result)).enumerate() {
        let offset = extended(a, inner);
        prop_assert!(given == offset, "at {index}, {result} gives {given}, but {a} after {b} gives {offset}");
    }
    Ok(())
}

/// The law of [`Layout::complement`].
pub fn complement(a: &Layout, within: i64, result: &Layout) -> TestCaseResult {
    prop_assert!(by_index(result).tuple_windows().all(|(x, y)| x < y), "{result} is not increasing");
    let moving = a.unswizzled().filter();
    let joined = Layout::join([&moving, result])?;
    let reached = set(&joined);
    prop_assert!(reached.len() as i64 == joined.size(), "{joined} is not injective");
    let mut leaves = moving.base().leaves().sorted_by_key(|leaf| leaf.stride).tuple_windows();
    if leaves.all(|(below, above)| above.stride % (below.extent * below.stride) == 0) {
        prop_assert_eq!((0..within).find(|offset| !reached.contains(offset)), None, "{} misses an offset", joined);
    }
    Ok(())
}

/// The law of [`Layout::right_inverse`].
pub fn right_inverse(a: &Layout, result: &Layout) -> TestCaseResult {
    for (offset, index) in (0..).zip(by_index(result)) {
        prop_assert_eq!(a.at(index)?, offset, "{} is no right inverse of {}", result, a);
    }
    Ok(())
}

/// The law of [`Layout::left_inverse`].
pub fn left_inverse(a: &Layout, result: &Layout) -> TestCaseResult {
    for offset in a.offsets() {
        prop_assert_eq!(a.at(result.at(offset)?)?, offset, "{} is no left inverse of {}", result, a);
    }
    Ok(())
}

/// The law of [`Layout::logical_divide`], for a tiler that is one layout. The zipped, tiled and flat forms of such a
/// divide are the same function.
pub fn divide(a: &Layout, tile: &Layout, result: &Layout) -> TestCaseResult {
    let tiles = Layout::join([tile, &tile.complement(a.coalesce().shape())?])?;
    let reached = set(&tiles);
    prop_assert_eq!((0..a.size()).find(|index| !reached.contains(index)), None, "{} misses an index", tiles);
    composition(a, &tiles, result)
}

/// The law of [`Layout::logical_product`], for a tiler that is one layout. The zipped, tiled and flat forms of such
/// a product are the same function.
pub fn product(a: &Layout, grid: &Layout, result: &Layout) -> TestCaseResult {
    prop_assert_eq!(result.size(), a.size() * grid.size());
    let block = a.unswizzled();
    let starts = block.complement(a.size() * grid.cosize()?)?;
    let mut owners = HashMap::new();
    for ((place, own), given) in iproduct!(by_index(grid), by_index(&block)).zip(by_index(result)) {
        prop_assert_eq!(given, through_links(a, extended(&starts, place) + own), "in copy {} of {}", place, result);
        let owner = *owners.entry(given).or_insert(place);
        prop_assert!(owner == place, "copies {owner} and {place} of {result} share the offset {given}");
    }
    Ok(())
}

/// The law of [`Layout::upcast`].
pub fn upcast(a: &Layout, n: i64, result: &Layout) -> TestCaseResult {
    let units = |layout: &Layout, n: i64| -> BTreeSet<i64> {
        let least = layout.offsets().min().unwrap_or(0);
        layout.offsets().map(|offset| (offset - least) / n).collect()
    };
    prop_assert_eq!(units(a, n), units(result, 1));
    Ok(())
}

/// The law of [`Layout::downcast`].
pub fn downcast(a: &Layout, n: i64, result: &Layout) -> TestCaseResult {
    let parts = a.offsets().cartesian_product(0..n).map(|(offset, part)| n * offset + part);
    prop_assert_eq!(parts.sorted().collect_vec(), result.offsets().sorted().collect_vec());
    Ok(())
}

/// The law of [`Layout::max_common_layout`].
pub fn common_layout(a: &Layout, b: &Layout, result: &Layout) -> TestCaseResult {
    right_inverse(a, result).and(right_inverse(b, result))
}

/// The map touches each element of its tile once, and nothing else.
pub fn exact_cover(map: &ThreadMap) -> TestCaseResult {
    let [height, width] = map.tile();
    let touched = map.touches().map(|touch| (touch.depth, touch.coordinate[0], touch.coordinate[1])).sorted();
    let tile = iproduct!(0..map.tile_depth(), 0..height, 0..width);
    let fault = touched.zip_longest(tile).find(|pair| pair.as_ref().left() != pair.as_ref().right());
    prop_assert!(fault.is_none(), "{map} and its tile, each in order, first differ at {fault:?}");
    Ok(())
}

fn by_index(layout: &Layout) -> impl Iterator<Item = i64> + Clone {
    (0..layout.size()).map(|index| layout.evaluate(index))
}

fn set(layout: &Layout) -> BTreeSet<i64> {
    layout.offsets().collect()
}

/// The offset of any index, straight from the definition: the last digit grows, and A(-i) = -A(i).
fn extended(layout: &Layout, index: i64) -> i64 {
    let (mut rest, mut offset) = (index.abs(), 0);
    let mut leaves = layout.base().leaves().peekable();
    while let Some(leaf) = leaves.next() {
        offset += leaf.stride * if leaves.peek().is_some() { rest % leaf.extent } else { rest };
        rest /= leaf.extent;
    }
    through_links(layout, offset * index.signum())
}

fn through_links(layout: &Layout, offset: i64) -> i64 {
    layout.links().iter().fold(offset, |offset, link| link.evaluate(offset, true))
}
