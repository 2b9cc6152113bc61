//! Loads, stores and atomic updates, with compressed references and the collector's barriers.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData};
use rjit_abi::layout::space;
use rjit_abi::layout::thread::CARD_SINK;

use super::{IS_STRONGLY_ORDERED, Lowering, TRUSTED, machine_type};
use crate::ir::{Access, Atomic, Order, Place, Value};
use crate::output::Leaf;
use crate::vm::Storage;

/// The integer type of a value in memory.
fn bits_type(storage: Storage) -> clif::Type {
    [I8, I16, I32, I64][usize::from(storage.shift())]
}

impl Lowering<'_> {
    /// A store that other threads see only after all earlier accesses.
    pub(super) fn store_releasing(&mut self, bits: clif::Value, base: clif::Value, offset: i32) {
        if IS_STRONGLY_ORDERED {
            self.store(bits, base, offset);
        } else {
            let address = self.cursor.ins().iadd_imm_s(base, i64::from(offset));
            self.cursor.ins().atomic_store(TRUSTED, bits, address);
        }
    }

    /// A base and a displacement. No safepoint may come before their use, as the base may point inside an object.
    fn locate(&mut self, access: Access, place: &[Value]) -> (clif::Value, i32) {
        let (object, offset) = (self.get(place[0]), access.offset as i32);
        let Some(&index) = place[..access.operands()].get(1) else { return (object, offset) };
        let shift = if access.place == Place::Element { access.storage.shift() } else { 0 };
        if let Some(near) = self
            .graph
            .as_integer(index)
            .and_then(|it| i32::try_from((i128::from(it) << shift) + i128::from(offset)).ok())
        {
            return (object, near);
        }
        // Of two shifted operands Cranelift scales the first, and a reference that was just loaded is shifted too.
        let index = self.address(index);
        let scaled = if shift == 0 { index } else { self.cursor.ins().ishl_imm_u(index, i64::from(shift)) };
        (if self.graph.is_zero(place[0]) { scaled } else { self.cursor.ins().iadd(scaled, object) }, offset)
    }

    pub(super) fn decompress(&mut self, narrow: clif::Value) -> clif::Value {
        match self.request.options.reference_shift {
            0 => narrow,
            shift => self.cursor.ins().ishl_imm_u(narrow, i64::from(shift)),
        }
    }

    pub(super) fn load_stored(&mut self, storage: Storage, base: clif::Value, offset: i32) -> clif::Value {
        let ins = self.cursor.ins();
        match storage {
            Storage::Boolean => ins.uload8(I32, TRUSTED, base, offset),
            Storage::Byte => ins.sload8(I32, TRUSTED, base, offset),
            Storage::Char => ins.uload16(I32, TRUSTED, base, offset),
            Storage::Short => ins.sload16(I32, TRUSTED, base, offset),
            Storage::Reference => {
                let narrow = ins.uload32(TRUSTED, base, offset);
                self.decompress(narrow)
            }
            _ => ins.load(machine_type(storage.kind()), TRUSTED, base, offset),
        }
    }

    pub(super) fn load_place(&mut self, access: Access, place: &[Value]) -> clif::Value {
        let (base, offset) = self.locate(access, place);
        let value = self.load_stored(access.storage, base, offset);
        if matches!(access.order, Order::Ordered | Order::Volatile) {
            self.fence(false);
        }
        value
    }

    pub(super) fn load_or_zero(&mut self, access: Access, object: Value) -> clif::Value {
        // Null reads from the card table instead, whose first page stands for no heap. Its first byte is in use.
        let (object, zeros) = (self.get(object), self.number(I64, space::CARD_TABLE as i64));
        let base = self.cursor.ins().select(object, object, zeros);
        self.load_stored(access.storage, base, access.offset as i32)
    }

    /// A value as the integer that memory holds.
    fn stored_bits(&mut self, storage: Storage, value: Value) -> clif::Value {
        let (register, ty) = (self.get(value), bits_type(storage));
        match storage {
            Storage::Float | Storage::Double => self.cursor.ins().bitcast(ty, MemFlagsData::new(), register),
            Storage::Int | Storage::Long => register,
            Storage::Reference if self.graph.is_zero(value) => self.number(I32, 0),
            Storage::Reference => {
                let narrow = self.cursor.ins().ushr_imm_u(register, i64::from(self.request.options.reference_shift));
                self.cursor.ins().ireduce(I32, narrow)
            }
            _ => self.cursor.ins().ireduce(ty, register),
        }
    }

    pub(super) fn store_place(&mut self, access: Access, args: &[Value]) {
        if access.order == Order::Volatile {
            self.atomic(Atomic::Exchange, access, args);
            return;
        }
        let (value, is_reference) = (args[args.len() - 1], access.storage == Storage::Reference);
        let is_float = matches!(access.storage, Storage::Float | Storage::Double);
        let bits = if is_float { self.get(value) } else { self.stored_bits(access.storage, value) };
        let (base, offset) = self.locate(access, args);
        let needs_barriers = is_reference && self.homes.newest != Some(args[0]);
        if needs_barriers && self.request.options.snapshot_barrier {
            self.keep_alive(|this| this.load_stored(Storage::Reference, base, offset));
        }
        if access.order == Order::Ordered {
            self.fence(false);
        }
        if is_reference && !self.graph.is_zero(value) {
            // Any such store may publish an object, whose header and final fields must be seen first.
            self.store_releasing(bits, base, offset);
        } else {
            self.store(bits, base, offset);
        }
        if needs_barriers && !self.graph.is_zero(value) {
            self.mark_card(base, if matches!(access.place, Place::Field(_)) { 0 } else { offset });
        }
    }

    /// A card that is dirty already is only read, or threads that store near each other would fight for its cache line.
    /// A branch would often be mispredicted, so the mark goes elsewhere instead.
    pub(super) fn mark_card(&mut self, base: clif::Value, offset: i32) {
        let address = if offset == 0 { base } else { self.cursor.ins().iadd_imm_s(base, i64::from(offset)) };
        let card = self.cursor.ins().ushr_imm_u(address, i64::from(space::CARD_SHIFT));
        let sink = CARD_SINK;
        let card = self.cursor.ins().iadd_imm_s(card, space::CARD_TABLE as i64 - i64::from(sink));
        let (state, thread) = (self.load(I8, card, sink), self.thread());
        let is_dirty = self.cursor.ins().icmp_imm_u(IntCC::Equal, state, i64::from(space::DIRTY_CARD));
        let (place, dirty) =
            (self.cursor.ins().select(is_dirty, thread, card), self.number(I8, space::DIRTY_CARD.into()));
        self.store(dirty, place, sink);
    }

    /// The snapshot barrier. `object` is computed only while the collector marks.
    pub(super) fn keep_alive(&mut self, object: impl FnOnce(&mut Self) -> clif::Value) {
        let (flag, cold) = (self.number(I64, space::MARKING as i64), self.add_block(true));
        let is_marking = self.load(I8, flag, 0);
        self.leave_if(is_marking, cold);
        let join = self.current_block();
        self.cursor.goto_bottom(cold);
        let object = object(self);
        self.call_routine(Leaf::KeepAlive, &[object], None);
        self.jump_to(join, &[]);
        self.cursor.goto_bottom(join);
    }

    pub(super) fn atomic(&mut self, op: Atomic, access: Access, args: &[Value]) -> clif::Value {
        let (storage, ty) = (access.storage, bits_type(access.storage));
        let operands: Vec<_> = args[access.operands()..].iter().map(|&it| self.stored_bits(storage, it)).collect();
        let (base, offset) = self.locate(access, args);
        let address = if offset == 0 { base } else { self.cursor.ins().iadd_imm_s(base, i64::from(offset)) };
        let old = match op {
            Atomic::CompareExchange => self.cursor.ins().atomic_cas(TRUSTED, address, operands[0], operands[1]),
            Atomic::Exchange => self.cursor.ins().atomic_rmw(ty, TRUSTED, AtomicRmwOp::Xchg, address, operands[0]),
            Atomic::Add => self.cursor.ins().atomic_rmw(ty, TRUSTED, AtomicRmwOp::Add, address, operands[0]),
        };
        // An exclusive store does not by itself stay ahead of a later plain load.
        self.fence(false);
        if storage != Storage::Reference {
            return old;
        }
        self.mark_card(address, 0);
        let old = self.cursor.ins().uextend(I64, old);
        let old = self.decompress(old);
        if self.request.options.snapshot_barrier {
            self.keep_alive(|_| old);
        }
        old
    }

    /// Cranelift is not asked to optimize, so it moves no access across another.
    pub(super) fn fence(&mut self, is_full: bool) {
        if is_full || !IS_STRONGLY_ORDERED {
            self.cursor.ins().fence();
        }
    }
}
