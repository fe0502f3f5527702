//! The shadow of global memory, which costs only what is touched.

use std::{collections::hash_map::Entry, ops::Range};

use rustc_hash::FxHashMap;

use super::shadow::{GRANULE, Shadow, Usage};
use crate::{
    lanes::LaneMask,
    order::{Releases, Signal},
};

/// The bytes of a page.
const PAGE: usize = 256;
const GRANULES: usize = PAGE / GRANULE;

/// The bytes of global memory that some lanes of an instruction touch.
#[derive(Clone, Debug)]
pub struct Part {
    /// One lane, or all those of the instruction.
    pub lanes: LaneMask,
    /// Their addresses.
    pub bytes: Range<u64>,
}

/// The pages that were touched, laid end to end in one shadow.
#[derive(Debug, Default)]
pub struct Pages {
    pub shadow: Shadow,
    numbers: Vec<u64>,
    places: FxHashMap<u64, usize>,
    /// The place of the page that was last asked for.
    last: usize,
}

impl Pages {
    /// Cuts `bytes` at the edges of pages, and gives `visit` each piece's bytes in the shadow.
    #[inline]
    pub fn for_each_piece<E>(
        &mut self,
        bytes: Range<u64>,
        mut visit: impl FnMut(&mut Shadow, Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut address = bytes.start;
        while address < bytes.end {
            let within = address as usize % PAGE;
            let length = (bytes.end - address).min((PAGE - within) as u64);
            let start = self.place(address / PAGE as u64) * PAGE + within;
            visit(&mut self.shadow, start..start + length as usize)?;
            address += length;
        }
        Ok(())
    }

    #[inline]
    fn place(&mut self, number: u64) -> usize {
        if self.numbers.get(self.last) != Some(&number) {
            self.last = *self.places.entry(number).or_insert_with(|| {
                self.numbers.push(number);
                self.shadow.grow_to(self.numbers.len() * PAGE);
                self.numbers.len() - 1
            });
        }
        self.last
    }

    /// The address of a byte of the shadow.
    pub fn address(&self, byte: usize) -> u64 {
        self.numbers[byte / PAGE] * PAGE as u64 + (byte % PAGE) as u64
    }
}

/// Who has touched global memory in one launch, and what was released through it.
///
/// Clusters that share one are checked against each other, so they run one at a time. To use all cores, give each its
/// own, and share one only if their [`Footprint`]s meet.
#[derive(Debug, Default)]
pub struct Global {
    pub(crate) pages: Pages,
    pub(crate) signals: FxHashMap<u64, Signal>,
    pub(crate) releases: Releases,
}

impl Global {
    /// The bytes that were read and written.
    pub fn footprint(&self) -> Footprint {
        let page = |place: usize| std::array::from_fn(|granule| self.pages.shadow.usage(place * GRANULES + granule));
        Footprint(self.pages.numbers.iter().enumerate().map(|(place, &number)| (number, page(place).into())).collect())
    }
}

/// What has been done to the bytes of a page.
#[derive(Debug)]
enum Touched {
    /// The same to each granule, as to nearly all pages.
    Evenly(Usage),
    Unevenly(Box<[Usage; GRANULES]>),
}

impl From<[Usage; GRANULES]> for Touched {
    fn from(granules: [Usage; GRANULES]) -> Self {
        if granules == [granules[0]; GRANULES] { Self::Evenly(granules[0]) } else { Self::Unevenly(granules.into()) }
    }
}

impl Touched {
    fn granules(&self) -> [Usage; GRANULES] {
        match self {
            Self::Evenly(usage) => [*usage; GRANULES],
            Self::Unevenly(granules) => **granules,
        }
    }
}

/// The bytes of global memory that some clusters have read and written.
#[derive(Debug, Default)]
pub struct Footprint(FxHashMap<u64, Touched>);

impl Footprint {
    /// Takes in that of other clusters. False if both touch a byte that one of them writes.
    #[must_use]
    pub fn add(&mut self, other: Self) -> bool {
        let mut shared = 0;
        for (number, theirs) in other.0 {
            let page = match self.0.entry(number) {
                Entry::Occupied(page) => page.into_mut(),
                Entry::Vacant(page) => {
                    page.insert(theirs);
                    continue;
                }
            };
            let mut granules = page.granules();
            for (mine, theirs) in granules.iter_mut().zip(theirs.granules()) {
                shared |= mine.written & (theirs.written | theirs.read) | mine.read & theirs.written;
                mine.written |= theirs.written;
                mine.read |= theirs.read;
            }
            *page = granules.into();
        }
        shared == 0
    }
}
