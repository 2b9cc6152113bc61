//! Finds instructions again in the machine code. Cranelift reports which bytes came from which source
//! location, so each instruction that the runtime must know about gets a location of its own.

use cranelift_codegen::ir::{self as clif, SourceLoc, TrapCode};
use cranelift_codegen::{MachBufferFinalized, MachExceptionHandler, MachSrcLoc};
use rjit_abi::frames::{OnThrow, Site};

use super::{Lowering, TRAP, x86_64};
use crate::Error;
use crate::output::{Compiled, Symbol};

/// The trap code of a load that stands in for a null check.
pub const NULL_FAULT: TrapCode = TrapCode::HEAP_OUT_OF_BOUNDS;

/// What an instruction does. The numbers are those of sites.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub call: Option<usize>,
    /// It traps on a condition.
    pub trap: Option<usize>,
    /// It reads from an object that may be null.
    pub fault: Option<usize>,
    /// What the placeholder among its operands stands for.
    pub symbol: Option<Symbol>,
}

impl Lowering<'_> {
    pub(super) fn mark(&mut self, inst: clif::Inst) -> &mut Mark {
        if self.cursor.func.srcloc(inst).is_default() {
            self.cursor.func.set_srcloc(inst, SourceLoc::new(self.marks.len() as u32));
            self.marks.push(Mark::default());
        }
        &mut self.marks[self.cursor.func.srcloc(inst).bits() as usize]
    }

    /// Cranelift may merge an operand into the instruction that uses it, which must then say what that did.
    pub(super) fn inherit_mark(&mut self, user: clif::Inst, operand: clif::Value) {
        let source = self.cursor.func.dfg.value_def(operand).inst().map(|inst| self.cursor.func.srcloc(inst));
        if let Some(source) = source.filter(|source| !source.is_default()) {
            let Mark { fault, symbol, .. } = self.marks[source.bits() as usize];
            let mark = self.mark(user);
            (mark.fault, mark.symbol) = (mark.fault.or(fault), mark.symbol.or(symbol));
        }
    }
}

/// Gives the sites where they lie in the code, in order, and where the exits begin. It adds those, and the relocations
/// that marks ask for.
pub fn place_sites(
    marks: &[Mark],
    described: &[Site],
    buffer: &MachBufferFinalized,
    compiled: &mut Compiled,
) -> Result<(Vec<Site>, u32), Error> {
    let ranges = buffer.get_srclocs_sorted();
    let mark_of = |range: &MachSrcLoc| marks.get(range.loc.as_abs().bits() as usize).copied();
    let mark_at = |offset: u32| {
        let range = ranges.get(ranges.partition_point(|range| range.end <= offset));
        range.filter(|range| range.start <= offset).and_then(mark_of)
    };
    let mut sites = Vec::new();
    for call in buffer.call_sites() {
        if let Some(site) = mark_at(call.ret_addr - 1).and_then(|mark| mark.call) {
            let mut site = Site { return_offset: call.ret_addr, ..described[site] };
            if let [MachExceptionHandler::Default(pad)] = *call.exception_handlers {
                site.on_throw = OnThrow::Land(pad.as_offset());
            }
            sites.push(site);
        }
    }
    let mut traps = 0;
    for trap in buffer.traps() {
        let mark = mark_at(trap.offset).unwrap_or_default();
        if trap.code == NULL_FAULT {
            let site = mark.fault.ok_or_else(|| Error::Internal("a load that may fault has no site".into()))?;
            sites.push(Site { return_offset: trap.offset + 1, ..described[site] });
        }
        traps += usize::from(trap.code == TRAP && mark.trap.is_some());
    }
    sites.sort_unstable_by_key(|site| site.return_offset);

    // A guard's source location covers its jump, and elsewhere its trap.
    let mut jumps = Vec::new();
    for (mark, bytes) in ranges.iter().filter_map(|range| Some((mark_of(range)?, range.start..range.end))) {
        jumps.extend(mark.trap.and_then(|site| Some((site, x86_64::find_jump_to_trap(buffer, bytes.clone())?))));
        compiled.relocations.extend(mark.symbol.and_then(|symbol| x86_64::find_placeholder(buffer, bytes, symbol)));
    }
    if jumps.len() != traps {
        return Err(Error::Internal(format!("{traps} guards have {} jumps", jumps.len())));
    }
    jumps.sort_unstable();
    x86_64::drop_final_traps(compiled, buffer, |offset| mark_at(offset).is_some_and(|mark| mark.trap.is_some()));
    let exits = compiled.code.len() as u32;
    for group in jumps.chunk_by(|a, b| a.0 == b.0) {
        let return_offset = x86_64::append_exit(compiled, group.iter().map(|jump| jump.1));
        sites.push(Site { return_offset, ..described[group[0].0] });
    }
    Ok((sites, exits))
}
