//! The classes past the first two that a site sees. Few sites have any, so all share one small table.
//!
//! A site takes its bucket over from whichever had it, and threads race. That only makes a sample smaller
//! or blurs it: a class word is always zero or a class that is loaded.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const BUCKETS: usize = 2048;
const ROWS: usize = 7;

/// One cache line.
#[repr(align(64))]
pub struct Crowd {
    /// The address of the site's cells.
    site: AtomicU32,
    /// How many it has seen, those with no row included.
    total: AtomicU32,
    /// A class and its count.
    rows: [[AtomicU32; 2]; ROWS],
}

static CROWDS: [Crowd; BUCKETS] = [const {
    Crowd {
        site: AtomicU32::new(0),
        total: AtomicU32::new(0),
        rows: [const { [AtomicU32::new(0), AtomicU32::new(0)] }; _],
    }
}; _];

#[inline(always)]
fn bucket(site: u32) -> &'static Crowd {
    &CROWDS[(site.wrapping_mul(0x9e37_79b9) >> (u32::BITS - BUCKETS.ilog2())) as usize]
}

/// It makes no call, which would slow the interpreter's handlers.
#[inline(always)]
pub(crate) fn count(site: u32, class: u32) {
    let crowd = bucket(site);
    if crowd.site.load(Relaxed) != site {
        crowd.give_to(site);
    }
    crowd.total.store(crowd.total.load(Relaxed).wrapping_add(1), Relaxed);
    if let Some([seen, times]) = crowd.rows.iter().find(|row| [class, 0].contains(&row[0].load(Relaxed))) {
        seen.store(class, Relaxed);
        times.store(times.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

impl Crowd {
    pub(super) fn of(site: u32) -> Option<&'static Self> {
        Some(bucket(site)).filter(|crowd| crowd.site.load(Relaxed) == site)
    }

    #[inline(always)]
    pub(super) fn give_to(&self, site: u32) {
        self.rows.as_flattened().iter().chain([&self.total]).for_each(|word| word.store(0, Relaxed));
        self.site.store(site, Relaxed);
    }

    pub(super) fn rows(&self) -> &[[AtomicU32; 2]] {
        &self.rows
    }

    pub(super) fn total(&self) -> u32 {
        self.total.load(Relaxed)
    }
}
