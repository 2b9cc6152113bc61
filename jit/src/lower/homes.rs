//! Where each value is: in a register, in its frame slot, or in both.
//!
//! A value is stored at most once on a path, when a site first needs it, and is reloaded when it is next
//! used after a call. A rare safepoint stores and reloads in its own cold block. So nothing is live in a
//! register across a call, and Cranelift never has to spill it a second time.
//!
//! Invariant: at a safepoint every live reference is in its slot, and no register copy of it is used
//! afterwards. Otherwise it would point to where the object was before the collection.

mod edges;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::sites::Exit;
use super::{Lowering, machine_type};
use crate::ir::{Block, Graph, Kind, Op, Value};
use crate::output::Symbol;
use crate::vm::Constant;

/// How many values can stay in registers through a loop before those that it does not use are stored.
const SPARE_REGISTERS: usize = 7;

#[derive(Clone, Copy, Default)]
struct Holding {
    register: Option<clif::Value>,
    is_stored: bool,
}

/// How a path stands at the end of a block.
#[derive(Clone, Default)]
struct Path {
    /// Sorted by value.
    holdings: Vec<(Value, Holding)>,
    /// The last of the Cranelift blocks that it became.
    block: Option<clif::Block>,
    exit: Option<Exit>,
    newest: Option<Value>,
    constant: Option<(Value, clif::Value)>,
}

pub struct Homes {
    frame: clif::StackSlot,
    holdings: SecondaryMap<Value, Holding>,
    /// Includes every live value.
    active: Vec<Value>,
    /// The last position in this block at which a value is read, and at which it is an operand.
    last_uses: SecondaryMap<Value, [u32; 2]>,
    slots: SecondaryMap<Value, Option<u16>>,
    /// For each slot, the last position of its last value.
    busy_until: Vec<u32>,
    paths: SecondaryMap<Block, Path>,
    /// For each loop header, the values besides its phis that are its parameters.
    carried: SecondaryMap<Block, Vec<Value>>,
    /// For each loop header, the parameters that index arrays. They are passed in 64 bits.
    indices: SecondaryMap<Block, Vec<Value>>,
    /// For an `int` in a register, the same with its upper half known to be zero.
    extended: SecondaryMap<clif::Value, Option<clif::Value>>,
    /// An exit that later guards with the same state may use, as no safepoint has come since.
    pub exit: Option<Exit>,
    /// An object with no safepoint since its allocation, whose stores need no barrier.
    pub newest: Option<Value>,
    /// A constant object whose fields are being used, and where it is until the next safepoint.
    pub constant: Option<(Value, clif::Value)>,
}

/// The cold side of an operation that may have to stop for a safepoint, and where both sides meet.
pub struct Detour {
    pub cold: clif::Block,
    join: clif::Block,
    carried: SmallVec<Value, 8>,
}

impl Path {
    fn holding(&self, value: Value) -> Holding {
        self.holdings[self.holdings.binary_search_by_key(&value, |it| it.0).expect("a live value is held")].1
    }
}

impl Homes {
    pub fn new(frame: clif::StackSlot, graph: &Graph) -> Self {
        Self {
            frame,
            holdings: SecondaryMap::with_capacity(graph.insts.len()),
            active: Vec::new(),
            last_uses: SecondaryMap::with_capacity(graph.insts.len()),
            slots: SecondaryMap::new(),
            busy_until: Vec::new(),
            paths: SecondaryMap::with_capacity(graph.blocks.len()),
            carried: SecondaryMap::new(),
            indices: SecondaryMap::new(),
            extended: SecondaryMap::new(),
            exit: None,
            newest: None,
            constant: None,
        }
    }

    pub fn define(&mut self, value: Value, register: clif::Value) {
        self.hold(value, Holding { register: Some(register), is_stored: false });
    }

    fn hold(&mut self, value: Value, holding: Holding) {
        self.holdings[value] = holding;
        self.active.push(value);
    }

    pub fn frame_size(&self) -> u32 {
        8 * self.busy_until.len() as u32
    }
}

impl Lowering<'_> {
    /// A value in a register. It must not be called in a block that only some paths through an instruction take.
    pub(super) fn get(&mut self, value: Value) -> clif::Value {
        match self.graph[value].op {
            Op::Const(Constant::Int(number)) => self.number(I32, number.into()),
            Op::Const(Constant::Long(number)) => self.number(I64, number),
            Op::Const(Constant::Float(bits)) => self.cursor.ins().f32const(f32::from_bits(bits)),
            Op::Const(Constant::Double(bits)) => self.cursor.ins().f64const(f64::from_bits(bits)),
            Op::Const(Constant::Null) => self.number(I64, 0),
            Op::Const(Constant::Object(object)) => match self.homes.constant {
                Some((held, register)) if held == value => register,
                _ => self.object(object),
            },
            Op::Class(_) | Op::Method(_) => {
                let symbol = self.symbol_of(value);
                self.narrow_symbol(symbol)
            }
            _ => {
                let register = self.homes.holdings[value].register.unwrap_or_else(|| self.reload(value));
                *self.homes.holdings[value].register.insert(register)
            }
        }
    }

    /// Lets a run of loads, stores and locks read a constant object from its root once.
    pub(super) fn hold_constant_for(&mut self, inst: Value) {
        let inst = &self.graph[inst];
        if matches!(inst.op, Op::Load(_) | Op::Store(_) | Op::ArrayLength | Op::MonitorExit)
            && let Op::Const(Constant::Object(_)) = self.graph[inst.args[0]].op
        {
            self.homes.constant = Some((inst.args[0], self.get(inst.args[0])));
        }
    }

    fn symbol_of(&mut self, value: Value) -> Symbol {
        match self.graph[value].op {
            Op::Class(class) => Symbol::Class(self.symbols.class(class)),
            Op::Method(method) => Symbol::Method(self.symbols.method(method)),
            op => unreachable!("{op:?} is no symbol"),
        }
    }

    /// An object, class or method as a 64-bit address, or an `int` that is not negative as a `long`.
    pub(super) fn address(&mut self, value: Value) -> clif::Value {
        if matches!(self.graph[value].op, Op::Class(_) | Op::Method(_)) {
            let symbol = self.symbol_of(value);
            return self.symbol(symbol);
        } else if let Op::Const(Constant::Int(number)) = self.graph[value].op {
            return self.number(I64, number.cast_unsigned().into());
        }
        let register = self.get(value);
        match self.homes.extended[register] {
            Some(wide) => wide,
            None if self.graph.kind(value) == Kind::Int => self.cursor.ins().uextend(I64, register),
            None => register,
        }
    }

    /// The low half of a natural number, which serves as an index without being extended again.
    pub(super) fn narrowed(&mut self, wide: clif::Value) -> clif::Value {
        let narrow = self.cursor.ins().ireduce(I32, wide);
        self.homes.extended[narrow] = Some(wide);
        narrow
    }

    pub(super) fn slot(&mut self, value: Value) -> u16 {
        let (Homes { slots, busy_until, .. }, (first, last)) = (&mut self.homes, self.liveness.spans[value]);
        *slots[value].get_or_insert_with(|| {
            let slot = busy_until.iter().position(|&end| end < first).unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(slot + 1), 0);
            busy_until[slot] = last;
            slot as u16
        })
    }

    fn reload(&mut self, value: Value) -> clif::Value {
        let (ty, offset) = (machine_type(self.graph.kind(value)), 8 * i32::from(self.slot(value)));
        self.cursor.ins().stack_load(I64, ty, self.homes.frame, offset)
    }

    /// Stores a value if this path has not. The caller notes that if it lasts.
    fn write_back(&mut self, value: Value, holding: Holding) {
        if !holding.is_stored {
            let (register, offset) =
                (holding.register.expect("a live value is somewhere"), 8 * i32::from(self.slot(value)));
            self.cursor.ins().stack_store(I64, register, self.homes.frame, offset);
        }
    }

    /// Stores values in a block that does not lead back to the main path.
    pub(super) fn write_back_aside(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.write_back(value, self.homes.holdings[value]));
    }

    /// Stores these values for good, unless more than `limit` have yet to be stored.
    pub(super) fn write_back_few(&mut self, values: &[Value], limit: usize) -> bool {
        let is_few = values.iter().filter(|&&value| !self.homes.holdings[value].is_stored).count() <= limit;
        if is_few {
            self.write_back_aside(values);
            values.iter().for_each(|&value| self.homes.holdings[value].is_stored = true);
        }
        is_few
    }

    fn is_used_later(&self, value: Value, as_operand: bool) -> bool {
        let is_live = |&next: &Block| match as_operand {
            true => self.liveness.is_computed_with(self.cfg.position(next), value),
            false => self.liveness.is_needed(self.cfg.position(next), value),
        };
        self.homes.last_uses[value][usize::from(as_operand)] > self.position
            || self.graph.blocks[self.block].succs.iter().any(is_live)
    }

    /// Forgets the values that are dead after this instruction.
    fn prune(&mut self) {
        let mut active = std::mem::take(&mut self.homes.active);
        active.retain(|&value| self.is_used_later(value, false));
        self.homes.active = active;
    }

    /// The values of an instruction's state that are not constants, each once.
    pub(super) fn state_values(&self, inst: Value) -> Vec<Value> {
        let state = self.graph[inst].state.expect("a site has a state");
        let mut values: Vec<_> =
            self.graph.state_values(state).filter(|&it| !self.graph[it].op.is_floating()).collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    /// What must be in slots at this instruction's site: its state, and the live values that `is_wanted`.
    fn site_values(&mut self, inst: Value, is_wanted: impl Fn(Kind) -> bool) -> Vec<Value> {
        self.prune();
        let mut values = self.state_values(inst);
        values.extend(self.homes.active.iter().filter(|&&value| is_wanted(self.graph.kind(value))));
        values.sort_unstable();
        values.dedup();
        (self.homes.exit, self.homes.newest, self.homes.constant) = (None, None, None);
        values
    }

    /// Stores everything before a call that preserves no register, and gives what is then in slots.
    pub(super) fn spill_for_call(&mut self, inst: Value) -> Vec<Value> {
        let values = self.site_values(inst, |_| true);
        self.write_back_aside(&values);
        values.iter().for_each(|&value| self.homes.holdings[value] = Holding { register: None, is_stored: true });
        values
    }

    /// Starts an operation with a cold safepoint. Its operands must already be in registers.
    pub(super) fn begin_detour(&mut self, result: Option<clif::Type>, keeps_registers: bool) -> Detour {
        self.prune();
        let is_carried = |&value: &Value| {
            let Holding { register, is_stored } = self.homes.holdings[value];
            let is_wanted = !is_stored || (keeps_registers && self.is_used_later(value, true));
            self.graph.kind(value) == Kind::Reference && register.is_some() && is_wanted
        };
        let carried: SmallVec<Value, 8> = self.homes.active.iter().copied().filter(is_carried).collect();
        let (cold, join) = (self.add_block(true), self.next_block());
        for ty in result.into_iter().chain(carried.iter().map(|_| I64)) {
            self.block_parameter(join, ty);
        }
        Detour { cold, join, carried }
    }

    /// Ends a path that did not stop.
    pub(super) fn rejoin(&mut self, detour: &Detour, result: Option<clif::Value>) {
        let carried = detour.carried.iter().filter_map(|&value| self.homes.holdings[value].register);
        let args: SmallVec<_, 8> = result.into_iter().chain(carried).collect();
        self.jump_to(detour.join, &args);
    }

    /// Fills the cold block, where `stop` makes the call and gives the result, and goes on past the join.
    pub(super) fn end_detour(
        &mut self,
        detour: Detour,
        inst: Value,
        stop: impl FnOnce(&mut Self, &[Value]) -> Option<clif::Value>,
    ) -> Option<clif::Value> {
        self.cursor.goto_bottom(detour.cold);
        let values = self.site_values(inst, |kind| kind == Kind::Reference);
        self.write_back_aside(&values);
        let result = stop(self, &values);
        let args: SmallVec<_, 8> = result.into_iter().chain(detour.carried.iter().map(|&it| self.reload(it))).collect();
        self.jump_to(detour.join, &args);

        self.cursor.goto_bottom(detour.join);
        for &value in values.iter().filter(|&&value| self.graph.kind(value) == Kind::Reference) {
            self.homes.holdings[value].register = None;
        }
        let parameters = self.cursor.func.dfg.block_params(detour.join);
        for (&value, &register) in detour.carried.iter().zip(&parameters[usize::from(result.is_some())..]) {
            self.homes.holdings[value].register = Some(register);
        }
        result.map(|_| parameters[0])
    }
}
