//! Which thread of a team holds which element of a tile.

use std::array;

use itertools::{Itertools, iproduct};
use warpmap_layout::{Axis, Layout, LayoutError, ThreadMap};

use super::{
    digits::{COLUMN, Digit, Digits},
    members::{Members, WARP},
};
use crate::{Builder, Condition, Index, View};

const AXES: [Axis; 2] = [Axis::Row, Axis::Column];
/// A thread has no room for more.
const MAX_VALUES: i64 = 4096;

/// A thread map that is laid over a team. It comes from [`Team::fragments`](super::Team::fragments) or from an MMA.
#[derive(Clone, Copy, Debug)]
pub struct Fragments<'k> {
    pub(super) members: Members<'k>,
    pub(super) lanes: Digits,
    pub(super) warps: Digits,
    /// Those along an axis that does not vary are kept too, so that a row and a column can meet in a whole tile.
    values: Digits,
    frame: [i64; 2],
    /// Of the first value, where these are only a part of the frame.
    first: [i64; 2],
    pub(super) varies: [bool; 2],
}

impl<'k> Fragments<'k> {
    /// The contiguous axis of a pitch-linear map lies along the columns.
    pub(super) fn new(members: Members<'k>, map: &ThreadMap) -> Self {
        let k = members.k;
        let threads = members.warps * WARP;
        let fits = k.require(map.threads() == threads, || format!("{map} is not for a team of {threads} threads"))
            && k.require(map.values() * map.steps() <= MAX_VALUES, || format!("{map} has too many values"));
        let digits = fits.then(|| k.accept(split(map))).flatten();
        let [lanes, warps, values] = digits.unwrap_or_default();
        let own = Self { lanes, warps, values, frame: map.tile(), ..Self::single(members) };
        if map.axes().orient([0, 1], Axis::Column) == [0, 1] { own } else { own.transposed() }
    }

    /// One element that all threads hold. It also stands in after a misuse.
    pub(super) fn single(members: Members<'k>) -> Self {
        let none = Digits::default();
        Self { members, lanes: none, warps: none, values: none, frame: [1; 2], first: [0; 2], varies: [true; 2] }
    }

    pub(super) fn builder(&self) -> &'k Builder {
        self.members.k
    }

    /// The tile's rows and columns.
    pub fn extent(&self) -> [i64; 2] {
        array::from_fn(|axis| if self.varies[axis] { self.frame[axis] } else { 1 })
    }

    /// The same elements, with rows and columns swapped.
    #[must_use]
    pub fn transposed(mut self) -> Self {
        [self.lanes, self.warps, self.values] = [self.lanes, self.warps, self.values].map(Digits::transposed);
        self.frame.reverse();
        self.first.reverse();
        self.varies.reverse();
        self
    }

    /// Repeats them, row by row, over a tile of this extent.
    #[must_use]
    #[track_caller]
    pub fn repeated(self, extent: [i64; 2]) -> Self {
        let repeats = [Axis::Column, Axis::Row].map(|axis| {
            let stride = self.frame[axis.index()];
            Digit { extent: extent[axis.index()] / stride, axis, stride }
        });
        let whole = repeats.iter().all(|it| it.extent > 0 && it.extent * it.stride == extent[it.axis.index()]);
        let count = repeats.iter().fold(self.values.count(), |count, digit| count.saturating_mul(digit.extent));
        let rule = || format!("{extent:?} must be whole tiles of {:?}, with at most 4096 values a thread", self.frame);
        if !self.builder().require(whole && count <= MAX_VALUES, rule) {
            return self;
        }
        Self { values: self.values.iter().chain(repeats).collect(), frame: extent, ..self }
    }

    /// One element for each row: a column, which arithmetic repeats along the rows.
    #[must_use]
    pub fn per_row(self) -> Self {
        Self { varies: [self.varies[0], false], ..self }
    }

    /// One element for each column: a row, which arithmetic repeats down the columns.
    #[must_use]
    pub fn per_column(self) -> Self {
        Self { varies: [false, self.varies[1]], ..self }
    }

    /// Those of the `extent` elements from `origin` on. Every thread must hold an equal share of them.
    #[must_use]
    #[track_caller]
    pub fn window(self, extent: [i64; 2], origin: [i64; 2]) -> Self {
        let _site = self.builder().call_site();
        self.cut(extent, origin).map_or(self, |[window, _]| window)
    }

    fn held(&self) -> Digits {
        self.values.iter().filter(|digit| self.varies[digit.axis.index()]).collect()
    }

    /// The values in each thread.
    pub(super) fn count(&self) -> i64 {
        self.held().count()
    }

    /// Where each value of the team's first thread lies.
    pub(super) fn offsets(&self) -> Vec<[i64; 2]> {
        let held = self.held();
        let placed = |offset: [i64; 2]| self.clamped(array::from_fn(|axis| self.first[axis] + offset[axis]));
        (0..held.count()).map(|value| placed(held.offset(value))).collect()
    }

    /// An offset in a tile that these are broadcast to, as one of their own.
    pub(super) fn clamped(&self, offset: [i64; 2]) -> [i64; 2] {
        array::from_fn(|axis| if self.varies[axis] { offset[axis] } else { 0 })
    }

    /// What a warp adds to [`Self::offsets`].
    pub(super) fn warp_origin(&self, warp: Index<'k>) -> [Index<'k>; 2] {
        self.warps.projected(self.varies).moved([self.builder().index(0); 2], warp)
    }

    /// What this thread adds to [`Self::offsets`].
    pub(super) fn thread_origin(&self) -> [Index<'k>; 2] {
        self.lanes.projected(self.varies).moved(self.warp_origin(self.members.warp), self.builder().lane())
    }

    /// The rectangle that holds a warp's elements.
    pub(super) fn warp_extent(&self) -> [i64; 2] {
        let lanes = self.lanes.projected(self.varies).reach();
        let values = self.held().reach();
        array::from_fn(|axis| lanes[axis] + values[axis] + 1)
    }

    /// Which lane holds which element of that rectangle.
    pub(super) fn warp_map(&self) -> Option<ThreadMap> {
        let extent = self.warp_extent();
        let map = || {
            let modes = [self.lanes.projected(self.varies).layout(extent[0])?, self.held().layout(extent[0])?];
            ThreadMap::thread_value(&Layout::join(&modes)?, extent)
        };
        self.builder().accept(map())
    }

    /// This warp's rectangle of a view of the whole tile.
    pub(super) fn warp_window(&self, view: View<'k>) -> View<'k> {
        self.group_window(view, 1)
    }

    /// That of this warp's group of `warps`, whose rectangles lie one below the other.
    pub(super) fn group_window(&self, view: View<'k>, warps: i64) -> View<'k> {
        self.builder().require(view.extent() == self.extent(), || {
            format!("a view of {:?} does not match a register tile of {:?}", view.extent(), self.extent())
        });
        let [row, column] = self.warp_origin(self.members.warp / warps * warps);
        let first = self.clamped(self.first);
        let [rows, columns] = self.warp_extent();
        view.window([rows * warps, columns], [row + first[0], column + first[1]])
    }

    /// Whether this thread is the first of those that hold the same elements.
    pub(super) fn is_first_copy(&self) -> Condition<'k> {
        let k = self.builder();
        let mut is_first = k.condition(true);
        for (digits, number) in [(self.lanes, k.lane()), (self.warps, self.members.warp)] {
            for (weight, digit) in digits.projected(self.varies).weighted().filter(|(_, digit)| digit.stride == 0) {
                is_first = is_first & (number / weight % digit.extent).equals(0);
            }
        }
        is_first
    }

    /// Whether the same threads hold the same rows and columns, as far as these vary.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let threads = |it: &Self| [it.lanes, it.warps].map(|digits| digits.projected(self.varies));
        self.varies == [false; 2]
            || threads(self) == threads(other) && self.clamped(self.frame) == self.clamped(other.frame)
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.agrees_with(other) && self.held() == other.held()
    }

    /// The values whose offsets lie in a rectangle, in the same frame. `None` if they are no box of the digits.
    pub(super) fn part(&self, extent: [i64; 2], origin: [i64; 2]) -> Option<Self> {
        let is_inside = |value: &i64| {
            let offset = self.values.offset(*value);
            let along = |axis: usize| (0..extent[axis]).contains(&(self.first[axis] + offset[axis] - origin[axis]));
            (0..2).all(|axis| !self.varies[axis] || along(axis))
        };
        let kept = (0..self.values.count()).filter(is_inside).collect_vec();
        let start = *kept.first()?;
        let end = *kept.last()?;
        let cut = |(weight, digit): (i64, Digit)| {
            let [low, high] = [start, end].map(|value| value / weight % digit.extent);
            Digit { extent: high - low + 1, ..digit }
        };
        let values: Digits = self.values.weighted().map(cut).collect();
        let shift = self.values.offset(start);
        let first = array::from_fn(|axis| self.first[axis] + shift[axis]);
        (values.count() == kept.len() as i64).then_some(Self { values, first, ..*self })
    }

    /// Cuts each warp's share into parts of this extent, band by band. What is left of a band goes in powers of two.
    pub(super) fn pieces(&self, [height, width]: [i64; 2]) -> Vec<Self> {
        let columns = self.warp_extent()[1];
        let span = |start: i64| (start < columns).then(|| (start, 1 << (columns - start).min(width).ilog2()));
        let spans = std::iter::successors(span(0), |&(start, width)| span(start + width)).collect_vec();
        let bands = self.offsets().into_iter().map(|[row, _]| row - row % height).unique().collect_vec();
        let parts =
            iproduct!(bands, spans).filter_map(|(row, (column, width))| self.part([height, width], [row, column]));
        let parts = parts.collect_vec();
        let covered: i64 = parts.iter().map(Self::count).sum();
        self.builder().require(covered == self.count(), || "this needs the result of an MMA".into());
        parts
    }

    /// A rectangle as a tile of its own, and the same values as a part of this one.
    pub(super) fn cut(&self, extent: [i64; 2], origin: [i64; 2]) -> Option<[Self; 2]> {
        let reframed = |part: Self| {
            let mut window = part;
            for axis in AXES.map(Axis::index).into_iter().filter(|&axis| self.varies[axis]) {
                let reach: i64 = [part.lanes, part.warps, part.values].iter().map(|it| it.reach()[axis]).sum();
                (part.first[axis] == origin[axis] && reach + 1 == extent[axis]).then_some(())?;
                window.first[axis] = 0;
                window.frame[axis] = extent[axis];
            }
            Some([window, part])
        };
        let both = self.part(extent, origin).and_then(reframed);
        self.builder().require(both.is_some(), || {
            format!("every thread must hold the same share of a window, but not so of {extent:?} at {origin:?}")
        });
        both
    }
}

/// The digits of the lanes, the warps and the values.
fn split(map: &ThreadMap) -> Result<[Digits; 3], LayoutError> {
    let apart = Layout::strided(map.tile(), [1, COLUMN])?.compose(&map.to_layout()?)?;
    let threads = apart.mode(0)?.coalesce().logical_divide(WARP)?;
    let values = apart.select(&(1..apart.rank()).collect_vec())?;
    Ok([Digits::of(&threads.mode(0)?), Digits::of(&threads.mode(1)?), Digits::of(&values)])
}
