//! Picking, joining and regrouping a layout's modes.

use std::ops::Range;

use itertools::Itertools;

use super::strided::{Mode, Strided, check_parts};
use crate::{
    Layout, LayoutError,
    error::{Result, within},
};

impl Layout {
    /// The layout whose modes are these: CuTe's `make_layout(a, b, ...)`. None may be a chain.
    pub fn join<'a>(modes: impl IntoIterator<Item = &'a Layout>) -> Result<Layout> {
        let modes: Vec<_> = modes.into_iter().map(|mode| mode.unchained("make_layout")).try_collect()?;
        Layout::plain(tuple("make_layout", modes)?)
    }

    /// One mode, with the coordinates of the others at 0.
    pub fn mode(&self, mode: usize) -> Result<Layout> {
        let mut out = Strided::new();
        out.append(self.nth_mode(mode)?);
        Ok(self.rewritten(out))
    }

    /// The layout of these modes, in this order.
    ///
    /// **Law:** mode `j` of the result is mode `modes[j]` of this layout.
    pub fn select(&self, modes: &[usize]) -> Result<Layout> {
        check_parts(modes.len())?;
        self.rebased(tuple("select", modes.iter().map(|&mode| self.nth_mode(mode)).try_collect()?)?)
    }

    /// Nests a range of modes as one.
    ///
    /// **Law:** the size and the function stay the same.
    pub fn group_modes(&self, range: Range<usize>) -> Result<Layout> {
        let modes = self.base().modes().collect_vec();
        let Some(grouped) = modes.get(range.clone()).filter(|grouped| !grouped.is_empty()) else {
            let reason = format!("{range:?} must be a range of at least one of the {} modes", modes.len());
            return Err(LayoutError::invalid("group_modes", reason));
        };
        let group = Strided::joined(grouped.iter().copied());
        Ok(self.rewritten(Strided::joined([&modes[..range.start], &[group.mode()], &modes[range.end..]].concat())))
    }

    /// Swaps rows and columns.
    ///
    /// **Law:** `a.transposed().offset([c, r]) == a.offset([r, c])`.
    #[must_use]
    pub fn transposed(&self) -> Layout {
        let modes = self.base().modes().collect_vec();
        let columns = Strided::joined(modes[1..].iter().copied());
        let columns = match modes[1..] {
            [] => Mode::UNIT,
            [only] => only,
            _ => columns.mode(),
        };
        self.rewritten(Strided::joined([columns, modes[0]]))
    }

    fn nth_mode(&self, mode: usize) -> Result<Mode<'_>> {
        within("mode", mode.try_into().unwrap_or(i64::MAX), self.rank() as i64)?;
        Ok(self.base().modes().nth(mode).unwrap_or(Mode::UNIT))
    }
}

fn tuple(operation: &'static str, modes: Vec<Mode<'_>>) -> Result<Strided> {
    if modes.is_empty() {
        Err(LayoutError::invalid(operation, "give at least one mode"))
    } else {
        Ok(Strided::joined(modes))
    }
}
