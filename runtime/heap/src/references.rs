//! `java.lang.ref`.

/// Offsets of the fields of `java.lang.ref.Reference`, and of `SoftReference.timestamp`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferenceLayout {
    pub referent: u32,
    pub discovered: u32,
    pub next: u32,
    pub soft_timestamp: u32,
}
