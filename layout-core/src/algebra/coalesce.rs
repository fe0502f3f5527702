//! Simpler ways to write a layout.

use crate::{
    IntTuple, Layout, LayoutError, Nested,
    error::Result,
    layout::strided::{Mode, Strided, merge},
};

impl Layout {
    /// Removes the nesting.
    ///
    /// **Law:** the size and the function stay the same.
    #[must_use]
    #[inline]
    pub fn flatten(&self) -> Layout {
        self.rewritten(self.base().flattened())
    }

    /// The same function in as few leaves as there can be.
    ///
    /// **Law:** the size and the function stay the same.
    #[must_use]
    pub fn coalesce(&self) -> Layout {
        self.rewritten(Strided::packed(&merge(self.base().leaves())))
    }

    /// Coalesces each mode that has an integer in `profile`, and so keeps the nesting above it.
    ///
    /// **Law:** the size and the function stay the same.
    pub fn coalesce_by(&self, profile: &IntTuple) -> Result<Layout> {
        Ok(self.rewritten(Strided::build(|out| coalesce_by(out, self.base(), profile))?))
    }

    /// Drops the leaves of stride 0, and coalesces.
    ///
    /// **Law:** the set of offsets stays the same.
    #[must_use]
    pub fn filter(&self) -> Layout {
        self.rewritten(Strided::packed(&self.base().filtered()))
    }
}

fn coalesce_by(out: &mut Strided, mode: Mode<'_>, profile: &IntTuple) -> Result<()> {
    let Nested::Many(entries) = profile else {
        out.pack(&merge(mode.leaves()));
        return Ok(());
    };
    if entries.len() > mode.rank() {
        return Err(LayoutError::invalid("coalesce", format!("the profile {profile} has more modes than {mode}")));
    }
    out.tuple(|out| {
        let mut modes = mode.modes();
        entries.iter().zip(&mut modes).try_for_each(|(entry, mode)| coalesce_by(out, mode, entry))?;
        modes.for_each(|further| out.append(further));
        Ok(())
    })
}
