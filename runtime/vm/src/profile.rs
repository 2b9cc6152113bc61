//! What the interpreter learns about a method, in the format of `rjit_abi::layout::profile`.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rjit_abi::layout::profile as cell;
use rjit_classfile::flow::{Blocks, Census};
use rjit_classfile::{Bci, Code, Instruction, InvokeKind};

use crate::{Class, Method, metadata};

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

    /// The class in a `FIRST_CLASS` or `SECOND_CLASS` cell. It may be unloaded at the next safepoint.
    ///
    /// # Safety
    /// `index` is that of such a cell.
    pub unsafe fn class_in(&self, index: usize, _running: &crate::Thread) -> Option<&'static Class> {
        // SAFETY: such a cell holds 0 or a class, and unloading clears it.
        Some(self.cells[index].load(Relaxed))
            .filter(|&address| address != 0)
            .map(|address| unsafe { metadata::at(address) })
    }

    pub(crate) fn forget_classes(&self, method: &Method, is_dead: &dyn Fn(&Class) -> bool) {
        for (_, _, cells) in method.code().iter().flat_map(sites).filter(|site| has_type_cells(&site.1)) {
            for [class, count] in [[cell::FIRST_CLASS, cell::FIRST_COUNT], [cell::SECOND_CLASS, cell::SECOND_COUNT]] {
                let [class, count] = [class, count].map(|offset| &self.cells[cells.start + offset as usize]);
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
