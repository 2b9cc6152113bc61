//! Tables of C functions, built at compile time.

/// The address of a C function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Entry(pub *const ());

// SAFETY: code never changes.
unsafe impl Sync for Entry {}

/// An array of [`Entry`], from groups that are each repeated some number of times.
#[macro_export]
macro_rules! table {
    ($($count:literal * [$($function:expr),* $(,)?],)*) => {
        $crate::flatten(&[$(($count, &[$($crate::Entry($function as *const ())),*])),*])
    };
}

#[doc(hidden)]
pub const fn flatten<const N: usize>(mut groups: &[(usize, &[Entry])]) -> [Entry; N] {
    let (mut table, mut filled) = ([Entry(std::ptr::null()); N], 0);
    while let [(count, group), rest @ ..] = groups {
        let start = filled;
        while filled < start + *count * group.len() {
            table[filled] = group[(filled - start) % group.len()];
            filled += 1;
        }
        groups = rest;
    }
    assert!(filled == N);
    table
}
