//! Where the hardware puts elements, written from the PTX ISA.
//!
//! The builder gets the same facts from layouts. Nothing here may use those, or a wrong table would cancel itself out.

use warpmap_layout::Element;

/// Calls `run` with a fixed element of the same size, so that a `run` which is inlined has its places worked out when it
/// is compiled.
#[inline(always)]
pub fn by_size<T>(element: Element, run: impl FnOnce(Element) -> T) -> T {
    match element.bytes() {
        1 => run(Element::S8),
        2 => run(Element::F16),
        _ => run(Element::F32),
    }
}

/// The elements in a register's 32 bits.
#[inline(always)]
pub fn per_word(element: Element) -> usize {
    4 >> element.bytes().trailing_zeros()
}

/// Which fragment of `mma.sync.m16n8kK` or of one warp of `wgmma` some registers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fragment {
    A,
    B,
    Accumulator,
}

impl Fragment {
    /// The row and column of a lane's element `index`. For B they are n and k.
    #[inline]
    pub fn locate(self, element: Element, lane: usize, index: usize) -> (usize, usize) {
        let (group, member) = (lane >> 2, lane & 3);
        let shift = 2 - element.bytes().trailing_zeros();
        let (word, within) = (index >> shift, index & ((1 << shift) - 1));
        match self {
            Self::A => (group + 8 * (word & 1), ((member + 4 * (word >> 1)) << shift) + within),
            Self::B => (group, ((member + 4 * word) << shift) + within),
            Self::Accumulator => (group + 8 * (index >> 1 & 1), 8 * (index >> 2) + 2 * member + (index & 1)),
        }
    }
}

/// For `ldmatrix` and `stmatrix`: the lane that has element `within` of one matrix's `row`, and its place in that lane's
/// word. Only 16-bit elements can be transposed.
#[inline(always)]
pub fn matrix_holder(element: Element, transposed: bool, row: usize, within: usize) -> (usize, usize) {
    let shift = 2 - element.bytes().trailing_zeros();
    match transposed {
        false => (4 * row + (within >> shift), within & ((1 << shift) - 1)),
        true => (4 * within + (row >> 1), row & 1),
    }
}

/// The inverse of [`matrix_holder`] with no transposition: the row, and the place within it.
#[inline(always)]
pub fn matrix_place(per_word: usize, lane: usize, index: usize) -> (usize, usize) {
    (lane >> 2, (lane & 3) * per_word + index)
}

/// TMA and `wgmma` exchange the 16-byte chunks of a span by the number of the 128-byte line that holds it.
#[inline]
pub fn swizzle(address: usize, span_bytes: usize) -> usize {
    address ^ (address >> 3 & span_bytes.saturating_sub(16))
}

/// The fields of a `wgmma` matrix descriptor, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    start: usize,
    leading: usize,
    stride: usize,
    /// 0 for none.
    pub swizzle_bytes: usize,
}

impl Descriptor {
    /// `None` if a reserved bit is set, or a base offset, which is not modelled.
    pub fn decode(bits: u64) -> Option<Self> {
        const FIELDS: u64 = 0xc000_3fff_3fff_3fff;
        let bytes = |at: u32| (bits >> at & 0x3fff) as usize * 16;
        let swizzle_bytes = [0, 128, 64, 32][(bits >> 62) as usize];
        (bits & !FIELDS == 0).then(|| Self { start: bytes(0), leading: bytes(16), stride: bytes(32), swizzle_bytes })
    }

    /// The addresses of the rows of a core matrix: of those at `8 * group` along M or N, the one in `half` of K. Each row
    /// runs along K or, if the operand is `transposed`, along M or N.
    #[inline(always)]
    pub fn core(&self, transposed: bool, group: usize, half: usize) -> [usize; 8] {
        let span = self.swizzle_bytes.max(16);
        let offset = match (transposed, self.swizzle_bytes) {
            (_, 0) => group * self.stride + half * self.leading,
            (false, _) => group * self.stride + half * 16,
            (true, _) => {
                let (within, spans) = ((16 * group) & (span - 1), (16 * group) >> span.trailing_zeros());
                within + spans * self.leading + half * self.stride
            }
        };
        std::array::from_fn(|row| swizzle(self.start + offset + row * span, self.swizzle_bytes))
    }
}
