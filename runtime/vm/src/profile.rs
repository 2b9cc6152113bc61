//! What the interpreter learns about a method, in the format of `rjit_abi::layout::profile`.

pub(crate) mod crowds;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crowds::Crowd;
use rjit_abi::layout::profile as cell;
use rjit_classfile::flow::{Blocks, Census};
use rjit_classfile::{Bci, Code, Instruction, InvokeKind};

use crate::{Class, Method, metadata};

/// A crowd that has seen fewer says too little.
const LEAST_SAMPLE: u32 = 8;

pub type ClassCounts = smallvec::SmallVec<(&'static Class, u32), 4>;

pub struct Profile {
    cells: &'static [AtomicU32],
}

pub fn has_type_cells(instruction: &Instruction) -> bool {
    use Instruction::{CheckCast, InstanceOf, Invoke};
    matches!(instruction, Invoke(InvokeKind::Virtual | InvokeKind::Interface, _) | CheckCast(_) | InstanceOf(_))
}

/// How many cells an instruction has.
pub fn cell_count(instruction: &Instruction) -> u32 {
    use Instruction::{If, IfIntCompare, IfNull, IfReferenceCompare, Switch};
    match instruction {
        If(..) | IfIntCompare(..) | IfReferenceCompare(..) | IfNull(..) => cell::BRANCH_CELLS,
        Switch(switch) => 1 + switch.case_count() as u32,
        _ if has_type_cells(instruction) => cell::TYPE_CELLS,
        _ => 0,
    }
}

/// Each profiled instruction of a method, with its cells.
pub fn sites<'a>(code: &Code<'a>) -> impl Iterator<Item = (Bci, Instruction<'a>, Range<usize>)> + use<'a> {
    let mut next = cell::HEADER_CELLS as usize;
    code.instructions().filter_map(move |decoded| {
        let cells = next..next + cell_count(&decoded.instruction) as usize;
        next = cells.end;
        (!cells.is_empty()).then_some((decoded.bci, decoded.instruction, cells))
    })
}

impl Profile {
    pub fn cells(&self) -> &'static [AtomicU32] {
        self.cells
    }

    /// The address of the first cell.
    pub fn address(&self) -> u32 {
        metadata::address_of(self.cells)
    }

    pub fn invocations(&self) -> u32 {
        self.cells[cell::INVOCATIONS as usize].load(Relaxed)
    }

    pub fn back_edges(&self) -> u32 {
        self.cells[cell::BACK_EDGES as usize].load(Relaxed)
    }

    /// Sets how many more invocations and back edges pass before the tier policy is asked again.
    pub fn set_budget(&self, budget: i32) {
        self.cells[cell::BUDGET as usize].store(budget as u32, Relaxed);
    }

    /// The classes that a site has seen, with their counts, and the count of the rest. They may be unloaded
    /// at the next safepoint.
    ///
    /// # Safety
    /// `first` is the first cell of a site with types.
    pub unsafe fn classes_at(&self, first: usize, _running: &crate::Thread) -> (ClassCounts, u32) {
        let read = |[class, count]: &[AtomicU32; 2]| {
            // SAFETY: such a cell holds 0 or a class, and unloading clears it.
            let class = Some(class.load(Relaxed)).filter(|&it| it != 0).map(|it| unsafe { metadata::at(it) });
            class.map(|class| (class, count.load(Relaxed).max(1)))
        };
        let mut classes: ClassCounts = self.rows_at(first).iter().filter_map(read).collect();
        let mut others = self.cells[first + cell::OTHER_COUNT as usize].load(Relaxed);
        if let Some(crowd) = self.crowd_at(first).filter(|crowd| crowd.total() >= LEAST_SAMPLE) {
            let scale = f64::from(others) / f64::from(crowd.total().max(1));
            for (class, count) in crowd.rows().iter().filter_map(read) {
                let count = ((f64::from(count) * scale).ceil() as u32).min(others);
                classes.push((class, count));
                others -= count;
            }
        }
        (classes, others)
    }

    fn rows_at(&self, first: usize) -> &[[AtomicU32; 2]] {
        self.cells[first..first + cell::OTHER_COUNT as usize].as_chunks().0
    }

    fn crowd_at(&self, first: usize) -> Option<&'static Crowd> {
        let is_crowded = self.cells.get(first + cell::OTHER_COUNT as usize)?.load(Relaxed) != 0;
        is_crowded.then(|| Crowd::of(metadata::address_of(&self.cells[first])))?
    }

    pub(crate) fn forget_classes(&self, method: &Method, is_dead: &dyn Fn(&Class) -> bool) {
        for (_, _, cells) in method.code().iter().flat_map(sites).filter(|site| has_type_cells(&site.1)) {
            let further = self.crowd_at(cells.start).map_or(&[][..], Crowd::rows);
            for [class, count] in self.rows_at(cells.start).iter().chain(further) {
                // SAFETY: the cell holds a class that is not yet freed.
                if class.load(Relaxed) != 0 && is_dead(unsafe { metadata::at(class.load(Relaxed)) }) {
                    class.store(0, Relaxed);
                    count.store(0, Relaxed);
                }
            }
        }
    }

    /// # Safety
    /// The method is never run or compiled again.
    pub(crate) unsafe fn free(&self) {
        // Another profile may get these addresses.
        (0..self.cells.len()).filter_map(|first| self.crowd_at(first)).for_each(|crowd| crowd.give_to(0));
        // SAFETY: passed on from the caller.
        unsafe { metadata::free_slice(self.cells) }
    }
}

impl Method {
    /// The profile, made empty if the method has none yet.
    pub fn ensure_profile(&self) -> &'static Profile {
        self.profile_for(|| self.code().and_then(|code| Some(Blocks::outline(&code).ok()?.census)).unwrap_or_default())
    }

    pub(crate) fn profile_for(&self, census: impl FnOnce() -> Census) -> &'static Profile {
        self.activity().profile.get_or_init(|| {
            let Census { branches, switch_targets, type_sites, .. } = census();
            let end =
                cell::HEADER_CELLS + branches * cell::BRANCH_CELLS + switch_targets + type_sites * cell::TYPE_CELLS;
            let profile = Profile { cells: metadata::allocate_slice((0..end).map(|_| AtomicU32::new(0))) };
            profile.set_budget(crate::vm().tiers().map_or(i32::MAX, |tiers| tiers.first_budget()));
            profile
        })
    }
}
