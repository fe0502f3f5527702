//! What a block leaves of its SM's shared memory, which the driver sets to the least of a few sizes that holds the block.

/// Each block of an SM costs this much shared memory besides its own.
pub const RESERVED_BYTES: i64 = 1024;

const CARVEOUTS_KIB: [i64; 9] = [8, 16, 32, 64, 100, 132, 164, 196, 228];
/// With 3 KiB to spare, a plan that ends with a second kernel took 0.5 µs longer than with 11 or more.
const SPARE_BYTES: i64 = 8 << 10;

/// Whether a second kernel's blocks have too little room to get ready beside a block with this much shared memory.
pub fn is_crowded(shared_bytes: i64) -> bool {
    let mut spare = CARVEOUTS_KIB.into_iter().map(|kib| (kib << 10) - RESERVED_BYTES - shared_bytes);
    spare.find(|&bytes| bytes >= 0).is_none_or(|bytes| bytes < SPARE_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_block_may_leave_more() {
        assert_eq!([176, 192, 208, 224].map(|kib| is_crowded(kib << 10)), [false, true, false, true]);
    }
}
