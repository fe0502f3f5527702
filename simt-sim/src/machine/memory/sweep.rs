//! Checks one access against the history of each byte that it touches, and adds it to them.

use warpmap_layout::Element;

use crate::machine::order::{Access, Accessor, Agent, Epoch, Gap};

/// The end of a list of readers.
pub const END: u32 = 0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct History {
    pub write: Access,
    element: Option<Element>,
    /// A list of readers. Lists never change, so histories can share them.
    pub readers: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Reader {
    access: Access,
    next: u32,
}

/// Why an access is at fault, and the first byte for which it is.
#[derive(Clone, Copy, Debug)]
pub struct Clash {
    pub byte: usize,
    pub gap: Gap,
}

/// A read of a byte that holds nothing, or an element of another type.
#[derive(Clone, Copy, Debug)]
pub struct Blank {
    pub byte: usize,
    pub holds: Option<Element>,
}

/// One access on its way over some bytes.
pub struct Sweep<'a> {
    pub accessor: Accessor<'a>,
    element: Element,
    /// See [`Accessor::settled`].
    settled: &'a [u32],
    /// Neighbours mostly have the same history. This is the last write that took some work to follow.
    followed: Access,
    /// The last list of readers that a read has joined, and the list that took its place.
    joined: Option<(u32, u32)>,
    /// Lists of readers that a write has followed, by the low bits of their numbers.
    cleared: [u32; 16],
    pub blank: Option<Blank>,
}

impl<'a> Sweep<'a> {
    #[inline]
    pub fn new(accessor: Accessor<'a>, element: Element) -> Self {
        let (element, settled) = (if element == Element::Tf32 { Element::F32 } else { element }, accessor.settled());
        Self { accessor, element, settled, followed: Access::default(), joined: None, cleared: [END; _], blank: None }
    }

    /// Goes on as the access of other lanes in the same instruction.
    #[inline]
    pub fn pass_to(&mut self, end: Epoch) {
        (self.accessor.access.end, self.accessor.lanes) = (end, end.lanes);
        (self.followed, self.joined, self.cleared) = (Access::default(), None, [END; _]);
    }

    #[inline(always)]
    fn is_settled(&self, earlier: &Access) -> bool {
        let time = self.settled.get(usize::from(earlier.end.slot.0));
        time.is_some_and(|&time| time >= earlier.end.time) && earlier.agent != Agent::Wgmma
    }

    #[inline(always)]
    pub fn record(&mut self, history: &mut History, readers: &mut Vec<Reader>, byte: usize) -> Result<(), Clash> {
        let clash = |gap| Clash { byte, gap };
        if !self.is_settled(&history.write) && history.write != self.followed && history.write.exists() {
            self.accessor.follow(&history.write, true).map_err(clash)?;
            self.followed = history.write;
        }
        if self.accessor.writes {
            self.clear(readers, history.readers).map_err(clash)?;
            *history = History { write: self.accessor.access, element: Some(self.element), readers: END };
        } else {
            history.readers = self.join(readers, history.readers);
            if history.element != Some(self.element) {
                self.blank.get_or_insert(Blank { byte, holds: history.element });
            }
        }
        Ok(())
    }

    /// Checks that a write follows a list of readers.
    #[inline(always)]
    fn clear(&mut self, readers: &[Reader], first: u32) -> Result<(), Gap> {
        let place = first as usize % self.cleared.len();
        if self.cleared[place] != first {
            for reader in list(readers, first) {
                if !self.is_settled(reader) {
                    self.accessor.follow(reader, false)?;
                }
            }
            self.cleared[place] = first;
        }
        Ok(())
    }

    /// Adds a read to a list of readers, and gives the new list.
    #[inline(always)]
    fn join(&mut self, readers: &mut Vec<Reader>, first: u32) -> u32 {
        if let Some((_, after)) = self.joined.filter(|&(before, _)| before == first) {
            return after;
        }
        let head = first.checked_sub(1).map(|head| &readers[head as usize]);
        let next = head.filter(|head| self.accessor.access.supersedes(&head.access)).map_or(first, |head| head.next);
        self.joined.insert((first, push(readers, self.accessor.access, next))).1
    }
}

#[inline]
pub fn push(readers: &mut Vec<Reader>, access: Access, next: u32) -> u32 {
    readers.push(Reader { access, next });
    readers.len() as u32
}

#[inline]
pub fn list(readers: &[Reader], mut next: u32) -> impl Iterator<Item = &Access> {
    std::iter::from_fn(move || {
        let reader = &readers[next.checked_sub(1)? as usize];
        next = reader.next;
        Some(&reader.access)
    })
}
