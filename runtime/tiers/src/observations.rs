//! A method's profile as one compilation sees it: a snapshot of this run's, added to what earlier runs saved.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rjit_abi::frames::Reason;
use rjit_abi::layout::profile as cell;
use rjit_classfile::Bci;
use rjit_jit::TypeProfile;
use rjit_vm::{Class, Method, Thread, profile};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// `C` names a class: it is the class itself in memory, and a stable name on disk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Observations<C> {
    pub invocations: u32,
    /// The sites that were reached, by ascending bytecode.
    pub branches: Vec<(Bci, SmallVec<u32, 2>)>,
    pub types: Vec<(Bci, Types<C>)>,
    pub traps: Vec<(Bci, Reason, u32)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Types<C> {
    /// The commonest few, in that order.
    pub classes: SmallVec<(C, u32), 2>,
    pub others: u32,
    pub null_seen: bool,
}

/// Where each profiled bytecode has its cells.
pub struct Layout(Vec<(Bci, Range<usize>, bool)>);

impl Layout {
    pub fn of(method: &Method) -> Self {
        let code = method.code();
        let sites = code.iter().flat_map(profile::sites);
        Self(sites.map(|(bci, instruction, cells)| (bci, cells, profile::has_type_cells(&instruction))).collect())
    }

    pub fn cells_at(&self, bci: Bci) -> Option<Range<usize>> {
        Some(self.0[self.0.binary_search_by_key(&bci, |site| site.0).ok()?].1.clone())
    }
}

pub fn site_at<T>(sites: &[(Bci, T)], bci: Bci) -> Option<&T> {
    Some(&sites[sites.binary_search_by_key(&bci, |site| site.0).ok()?].1)
}

fn merge_sites<T>(sites: &mut Vec<(Bci, T)>, more: Vec<(Bci, T)>, merge: impl Fn(&mut T, T)) {
    for (bci, site) in more {
        match sites.binary_search_by_key(&bci, |site| site.0) {
            Ok(index) => merge(&mut sites[index].1, site),
            Err(index) => sites.insert(index, (bci, site)),
        }
    }
}

fn add(count: &mut u32, more: u32) {
    *count = count.saturating_add(more);
}

impl Observations<&'static Class> {
    /// Handles of `thread` keep the classes loaded.
    pub fn snapshot(thread: &Thread, method: &Method, layout: &Layout) -> Self {
        let mut seen = Self { invocations: 0, branches: Vec::new(), types: Vec::new(), traps: method.traps() };
        let Some(profile) = method.profile() else { return seen };
        seen.invocations = profile.invocations();
        for (bci, cells, has_types) in layout.0.iter().cloned() {
            let counts: SmallVec<u32, 6> =
                profile.cells()[cells.clone()].iter().map(|cell| cell.load(Relaxed)).collect();
            if counts.iter().all(|&count| count == 0) {
                continue;
            }
            if !has_types {
                seen.branches.push((bci, counts.into_iter().collect()));
                continue;
            }
            // SAFETY: these are the cells of a site with types.
            let (classes, others) = unsafe { profile.classes_at(cells.start, thread) };
            let mut types =
                Types { classes: SmallVec::new(), others, null_seen: counts[cell::NULL_SEEN as usize] != 0 };
            for (class, count) in classes {
                class.hold(thread);
                types.count(class, count);
            }
            seen.types.push((bci, types));
        }
        seen
    }
}

impl<C: PartialEq> Types<C> {
    fn count(&mut self, class: C, count: u32) {
        match self.classes.iter().position(|known| known.0 == class) {
            Some(index) => add(&mut self.classes[index].1, count),
            None => self.classes.push((class, count)),
        }
        self.classes.sort_by_key(|known| std::cmp::Reverse(known.1));
        if self.classes.len() > TypeProfile::CLASSES {
            add(&mut self.others, self.classes.pop().map_or(0, |rarest| rarest.1));
        }
    }
}

impl<C: PartialEq + Copy> Observations<C> {
    pub fn merge(&mut self, more: Self) {
        add(&mut self.invocations, more.invocations);
        merge_sites(&mut self.branches, more.branches, |counts, more| {
            counts.iter_mut().zip(more).for_each(|(count, more)| add(count, more));
        });
        merge_sites(&mut self.types, more.types, |types, more| {
            more.classes.into_iter().for_each(|(class, count)| types.count(class, count));
            add(&mut types.others, more.others);
            types.null_seen |= more.null_seen;
        });
        for (bci, reason, count) in more.traps {
            match self.traps.iter_mut().find(|trap| (trap.0, trap.1) == (bci, reason)) {
                // Each run loses the bets of the early versions again.
                Some(trap) => trap.2 = trap.2.max(count),
                None => self.traps.push((bci, reason, count)),
            }
        }
    }

    /// The same with other names for classes. A class that has none is left out, as if it had not been seen.
    pub fn renamed<D>(&self, mut rename: impl FnMut(C) -> Option<D>) -> Observations<D> {
        let types = self.types.iter().map(|&(bci, Types { ref classes, others, null_seen })| {
            let classes = classes.iter().filter_map(|&(class, count)| Some((rename(class)?, count))).collect();
            (bci, Types { classes, others, null_seen })
        });
        // What is unresolved differs from run to run.
        let traps = self.traps.iter().copied().filter(|trap| trap.1 != Reason::Unresolved).collect();
        let branches = self.branches.clone();
        Observations { invocations: self.invocations, branches, types: types.collect(), traps }
    }

    /// The number of different things that were seen. It grows whenever the profile would lead to other bets.
    pub fn variety(&self) -> u32 {
        let branches = self.branches.iter().flat_map(|site| &site.1).filter(|&&count| count != 0).count();
        let kinds = |types: &Types<C>| {
            types.classes.len().min(3) + usize::from(types.others != 0) + usize::from(types.null_seen)
        };
        (branches
            + self.types.iter().map(|site| kinds(&site.1)).sum::<usize>()
            + self.traps.iter().filter(|trap| trap.1 != Reason::Unresolved).count()) as u32
    }
}
