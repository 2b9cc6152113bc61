//! Describes each call to the runtime, and makes the exits to the interpreter.

use cranelift_codegen::MachBufferFinalized;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_entity::SecondaryMap;
use rjit_abi::call::Stub;
use rjit_abi::frames::*;

use super::marks::{self, Mark};
use super::symbols::Table;
use super::{Lowering, TRAP, x86_64};
use crate::Error;
use crate::ir::{Bet, Kind, Op, Removed, StateId, Test, Value};
use crate::output::Compiled;
use crate::request::Tier;
use crate::vm::Constant;

/// Until the frame is laid out, a `FrameSlot` in here counts up from the start of the homes.
#[derive(Default)]
pub struct Sites {
    table: FrameTable,
    constants: Table<u64>,
    /// The scopes that name no removed object, and so serve any site.
    scopes: SecondaryMap<StateId, Option<u32>>,
}

/// A place that deoptimizes: a block, or else a call that conditional traps are led to.
#[derive(Clone, Copy, PartialEq)]
pub struct Exit {
    state: StateId,
    block: Option<clif::Block>,
    site: usize,
}

/// Appends entries, unless they repeat the last ones.
fn append<T: PartialEq>(all: &mut Vec<T>, entries: Vec<T>) -> Run {
    let len = entries.len() as u32;
    if !all.ends_with(&entries) {
        all.extend(entries);
    }
    Run { start: all.len() as u32 - len, len }
}

impl Sites {
    /// Fills in the frame table, and gives the offset of the appended exits.
    pub fn finish(
        self,
        buffer: &MachBufferFinalized,
        homes: clif::StackSlot,
        marks: &[Mark],
        compiled: &mut Compiled,
    ) -> Result<u32, Error> {
        if self.constants.is_overfull() {
            return Err(Error::TooLarge("too many constants"));
        }
        let mut table = FrameTable { constants: self.constants.entries, ..self.table };
        let layout = buffer.frame_layout().expect("Cranelift describes the frame");
        table.frame_size = layout.frame_to_fp_offset;
        let first = ((layout.frame_to_fp_offset - layout.stackslots[homes].offset) / 8) as u16;
        let unless = table.removed.iter_mut().flat_map(|it| it.unless.iter_mut().flatten());
        let locations =
            table.locations.iter_mut().chain(table.fields.iter_mut().map(|field| &mut field.value)).chain(unless);
        let slots = locations.filter_map(|it| {
            if let Location::Primitive(slot) | Location::Reference(slot) = it { Some(slot) } else { None }
        });
        slots.chain(&mut table.references).for_each(|slot| slot.0 = first - slot.0);

        let (sites, exits) = marks::place_sites(marks, &table.sites, buffer, compiled)?;
        compiled.frames = FrameTable { sites, ..table };
        Ok(exits)
    }
}

impl Lowering<'_> {
    /// Describes a call, at which `values` are in their slots.
    pub(super) fn add_site(&mut self, call: clif::Inst, inst: Value, values: &[Value]) {
        let site = self.describe_site(inst, values, None);
        self.mark(call).call = Some(site);
    }

    fn describe_site(&mut self, inst: Value, values: &[Value], bet: Option<Bet>) -> usize {
        let (graph, id) = (self.graph, self.graph[inst].state.expect("a site has a state"));
        let state = &graph.states[id];
        let references = values.iter().filter(|&&value| graph.kind(value) == Kind::Reference);
        let references = references.map(|&value| FrameSlot(self.slot(value))).collect();
        let removed = state.removed.iter().map(|object| self.removed_object(object, &state.removed)).collect();
        let elided_locks = graph.scopes(id).fold(0, |inner, scope| {
            let locks = scope.locks().iter().rev();
            locks.fold(inner, |bits, &lock| bits << 1 | u16::from(graph[lock].op == Op::Virtual)) | scope.nested_locks
        });
        let site = Site {
            return_offset: 0,
            scope: self.scope(id, &state.removed).0,
            references: append(&mut self.sites.table.references, references),
            removed: append(&mut self.sites.table.removed, removed),
            elided_locks,
            resume: state.resume,
            on_throw: if state.catches { OnThrow::Deoptimize } else { OnThrow::Unwind },
            trap: bet.map(|bet| self.trap(bet)),
        };
        self.sites.table.sites.push(site);
        self.sites.table.sites.len() - 1
    }

    fn trap(&mut self, bet: Bet) -> Trap {
        Trap { reason: bet.reason, method: self.symbols.method(bet.at.method), bci: bet.at.bci }
    }

    /// The scope's index, and whether other sites may use it.
    fn scope(&mut self, id: StateId, removed: &[Removed]) -> (u32, bool) {
        if let Some(scope) = self.sites.scopes[id] {
            return (scope, true);
        }
        let state = &self.graph.states[id];
        let caller = state.caller.map(|caller| self.scope(caller, removed));
        let locations: Vec<Location> = state.slots.iter().map(|&value| self.location(value, removed)).collect();
        let is_shared = caller.is_none_or(|it| it.1) && !locations.iter().any(|it| matches!(it, Location::Removed(_)));
        let scope = Scope {
            caller: caller.map(|it| it.0),
            method: self.symbols.method(state.at.method),
            bci: state.at.bci,
            locations: append(&mut self.sites.table.locations, locations).start,
            locals: state.locals,
            stack: state.stack,
            locks: state.locks().len() as u16,
        };
        let index = self.sites.table.scopes.len() as u32;
        self.sites.table.scopes.push(scope);
        self.sites.scopes[id] = is_shared.then_some(index);
        (index, is_shared)
    }

    fn location(&mut self, value: Value, removed: &[Removed]) -> Location {
        let bits = match self.graph[value].op {
            Op::Dead | Op::Const(Constant::Null) => 0,
            Op::Const(Constant::Int(number)) => number.into(),
            Op::Const(Constant::Long(number)) => number,
            Op::Const(Constant::Float(bits)) => bits.into(),
            Op::Const(Constant::Double(bits)) => bits as i64,
            Op::Const(Constant::Object(object)) => return Location::Object(self.symbols.object(object)),
            Op::Virtual => {
                return Location::Removed(
                    removed.iter().position(|it| it.name == value).expect("it is described") as u16
                );
            }
            _ if self.graph.kind(value) == Kind::Reference => return Location::Reference(FrameSlot(self.slot(value))),
            _ => return Location::Primitive(FrameSlot(self.slot(value))),
        };
        match i16::try_from(bits) {
            Ok(0) => Location::Zero,
            Ok(small) => Location::SmallInt(small),
            Err(_) => Location::Constant(self.sites.constants.number(bits as u64)),
        }
    }

    fn removed_object(&mut self, object: &Removed, all: &[Removed]) -> RemovedObject {
        let describe = |&(access, value): &(crate::ir::Access, Value)| RemovedField {
            offset: access.offset as u16,
            size: access.storage.size(),
            value: self.location(value, all),
        };
        let fields = object.fields.iter().map(describe).collect();
        RemovedObject {
            class: self.symbols.class(object.class),
            length: object.length,
            fields: append(&mut self.sites.table.fields, fields),
            is_cached_box: object.is_cached_box,
            unless: object.unless.map(|pair| pair.map(|value| self.location(value, all))),
        }
    }

    /// How many values a guard may store on the way past it, so as to be a trap.
    fn stores_allowed(&self) -> usize {
        match (self.graph.blocks[self.block].frequency, self.cfg.loop_index(self.block)) {
            _ if self.request.tier == Tier::Quick => usize::MAX,
            (..0.15, _) => usize::MAX,
            (_, None) => 2,
            (_, Some(_)) => 0,
        }
    }

    /// The exit for an instruction's state, as this path stands now. It is a block unless it `may_trap`.
    pub(super) fn exit(&mut self, inst: Value, bet: Option<Bet>, may_trap: bool) -> Exit {
        let state = self.graph[inst].state.expect("an exit has a state");
        let shared = bet.filter(|bet| bet.shares_exit);
        let earlier = self.homes.exit.filter(|exit| exit.state == state && (may_trap || exit.block.is_some()));
        if let Some((bet, exit)) = shared.zip(earlier) {
            if Some(self.trap(bet)) != self.sites.table.sites[exit.site].trap {
                let trap = self.trap(Bet { reason: Reason::Shared, at: self.graph.states[state].at, ..bet });
                self.sites.table.sites[exit.site].trap = Some(trap);
            }
            return exit;
        }
        let values = self.state_values(inst);
        let mut exit = Exit { state, block: None, site: self.describe_site(inst, &values, bet) };
        if !(may_trap && self.write_back_few(&values, self.stores_allowed())) {
            let current = self.current_block();
            let block = *exit.block.insert(self.add_block(true));
            self.cursor.goto_bottom(block);
            self.write_back_aside(&values);
            let call = self.call_stub(Stub::Deoptimize, None);
            self.mark(call).call = Some(exit.site);
            self.unreachable();
            self.cursor.goto_bottom(current);
        }
        self.homes.exit = shared.map(|_| exit).or(self.homes.exit);
        exit
    }

    /// Takes the exit if `condition` is not zero.
    pub(super) fn exit_if(&mut self, condition: clif::Value, exit: Exit) {
        if let Some(block) = exit.block {
            return self.leave_if(condition, block);
        }
        let trap = self.cursor.ins().trapnz(condition, TRAP);
        self.inherit_mark(trap, condition);
        self.mark(trap).trap = Some(exit.site);
    }

    pub(super) fn guard(&mut self, inst: Value, test: Test, expected: bool, bet: Option<Bet>) {
        let operands = [self.graph[inst].args[0], self.graph[inst].args[1]];
        let exit = self.exit(inst, bet, x86_64::IS_HOST && self.is_one_comparison(test, operands[0]));
        let Some(block) = exit.block else {
            if bet.is_some() && self.is_checked_by_next_load(test, operands, expected) {
                self.unchecked = Some((self.get(operands[0]), exit.site));
                return;
            }
            let fails = self.compare(test, operands, !expected);
            return self.exit_if(fails, exit);
        };
        let next = self.next_block();
        self.branch(test, operands, if expected { [next, block] } else { [block, next] }, expected);
        self.cursor.goto_bottom(next);
    }

    pub(super) fn deoptimize(&mut self, inst: Value, bet: Option<Bet>) {
        let exit = self.exit(inst, bet, false).block.expect("it is no trap");
        self.jump_to(exit, &[]);
    }
}
