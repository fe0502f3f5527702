//! The arithmetic that layouts and thread maps are evaluated in.

/// A number, or a kernel's symbolic stand-in for one. Code generic over it cannot branch on a value, so a kernel
/// computes its addresses by the very steps that the host does.
pub trait Integer: Copy {
    /// `value`, in the same context as `self`.
    fn constant(self, value: i64) -> Self;
    /// The sum.
    fn add(self, other: Self) -> Self;
    /// The product.
    fn mul(self, by: i64) -> Self;
    /// The quotient, rounded down. `by` is positive.
    fn div(self, by: i64) -> Self;
    /// The remainder of [`Integer::div`], which is never negative.
    fn rem(self, by: i64) -> Self;
    /// The bitwise and.
    fn and(self, mask: i64) -> Self;
    /// The bitwise exclusive or.
    fn xor(self, other: Self) -> Self;
}

/// Layouts and maps bound their values when they are built, so nothing here overflows within their extents.
impl Integer for i64 {
    fn constant(self, value: i64) -> Self {
        value
    }
    fn add(self, other: Self) -> Self {
        self + other
    }
    fn mul(self, by: i64) -> Self {
        self * by
    }
    fn div(self, by: i64) -> Self {
        self.div_euclid(by)
    }
    fn rem(self, by: i64) -> Self {
        self.rem_euclid(by)
    }
    fn and(self, mask: i64) -> Self {
        self & mask
    }
    fn xor(self, other: Self) -> Self {
        self ^ other
    }
}
