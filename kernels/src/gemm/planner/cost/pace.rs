//! What one block takes, whatever its family.

/// A time, and what sets it.
pub type Limit = (f64, &'static str);

/// Limits that act at once. The largest counts most, but others that are near it add a little.
pub fn slowest<const N: usize>(limits: [Limit; N], sharpness: f64) -> Limit {
    let (most, name) = limits.into_iter().fold((f64::MIN_POSITIVE, ""), |a, b| if b.0 > a.0 { b } else { a });
    (most * limits.iter().map(|(time, _)| (time / most).powf(sharpness)).sum::<f64>().powf(sharpness.recip()), name)
}

pub struct Pace {
    /// All its steps, with the epilogues that hold them up.
    pub working: Limit,
    /// Its start and its last epilogue.
    pub ends: f64,
    /// What all the waves read, if none finds anything of the one before in L2. It is 0 where that is not modelled.
    pub fetched_bytes: f64,
}
