//! Finds the element of a buffer at an offset.

use smallvec::{SmallVec, smallvec};

use crate::plan::Buffer;

pub type Coordinates = SmallVec<[i64; 4]>;

#[derive(Clone, Copy, Debug)]
struct Axis {
    number: usize,
    extent: i64,
    stride: i64,
}

/// Numbers a buffer's elements in the order of their addresses, so that its gaps take no room.
#[derive(Clone, Debug)]
pub struct Geometry {
    rank: usize,
    /// Widest stride first.
    axes: SmallVec<[Axis; 4]>,
    pub size: usize,
}

pub struct Located {
    pub coordinates: Coordinates,
    pub number: usize,
    /// How many elements lie side by side from this one on, along `axis`.
    pub run: usize,
    pub axis: usize,
}

impl Geometry {
    pub fn new(buffer: &Buffer) -> Self {
        let axis = |number: usize| Axis { number, extent: buffer.extents[number], stride: buffer.strides[number] };
        let axes = buffer.nesting().into_iter().map(axis).collect();
        Self { rank: buffer.extents.len(), axes, size: buffer.size() as usize }
    }

    /// `None` outside the buffer and in its gaps.
    #[inline]
    pub fn locate(&self, offset: i64) -> Option<Located> {
        if offset < 0 || self.size == 0 {
            return None;
        }
        let coordinates =
            if self.rank <= 4 { SmallVec::from_buf_and_len([0; 4], self.rank) } else { smallvec![0; self.rank] };
        let (mut rest, mut located) = (offset, Located { coordinates, number: 0, run: 1, axis: 0 });
        for axis in &self.axes {
            let at = if axis.stride == 1 { rest } else { rest / axis.stride };
            if at >= axis.extent {
                return None;
            }
            rest -= at * axis.stride;
            located.coordinates[axis.number] = at;
            located.number = located.number * axis.extent as usize + at as usize;
            if axis.stride == 1 {
                (located.run, located.axis) = ((axis.extent - at) as usize, axis.number);
            }
        }
        (rest == 0).then_some(located)
    }

    pub fn coordinates(&self, number: usize) -> Coordinates {
        let (mut coordinates, mut rest) = (smallvec![0; self.rank], number as i64);
        for axis in self.axes.iter().rev() {
            (Coordinates::as_mut_slice(&mut coordinates)[axis.number], rest) = (rest % axis.extent, rest / axis.extent);
        }
        coordinates
    }

    /// Visits every element in order, with its number, offset and coordinates.
    pub fn try_for_each<E>(&self, mut visit: impl FnMut(usize, i64, &[i64]) -> Result<(), E>) -> Result<(), E> {
        let (mut coordinates, mut offset) = (vec![0; self.rank], 0);
        (0..self.size).try_for_each(|number| {
            visit(number, offset, &coordinates)?;
            for axis in self.axes.iter().rev() {
                coordinates[axis.number] += 1;
                offset += axis.stride;
                if coordinates[axis.number] < axis.extent {
                    break;
                }
                coordinates[axis.number] = 0;
                offset -= axis.extent * axis.stride;
            }
            Ok(())
        })
    }
}
