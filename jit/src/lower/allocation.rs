//! Inline allocation from the thread's buffer, whose memory is already zero.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rjit_abi::call::Helper;
use rjit_abi::layout::{object, space, thread};

use super::Lowering;
use super::homes::Detour;
use crate::ir::{Access, Value};
use crate::vm::{ClassId, ObjectId, Storage};

/// The box classes cache the values from minus this, up to below it.
const BOX_CACHE_HALF: i64 = 128;

impl Lowering<'_> {
    /// Takes `size` bytes, or goes to `full`.
    fn bump(
        &mut self,
        size: clif::Value,
        class: impl FnOnce(&mut Self) -> clif::Value,
        full: clif::Block,
    ) -> clif::Value {
        let thread = self.thread();
        let top = self.load(I64, thread, thread::TLAB_TOP);
        let next = self.cursor.ins().iadd(top, size);
        let end = self.load(I64, thread, thread::TLAB_END);
        let is_full = self.cursor.ins().icmp(IntCC::UnsignedGreaterThan, next, end);
        self.leave_if(is_full, full);
        self.store(next, thread, thread::TLAB_TOP);
        let class = class(self);
        let store = self.cursor.ins().store(super::TRUSTED, class, top, object::CLASS);
        self.inherit_mark(store, class);
        top
    }

    /// Calls the helper, from the detour's cold block.
    fn allocate_slowly(
        &mut self,
        inst: Value,
        values: &[Value],
        helper: Helper,
        operands: &[clif::Value],
    ) -> clif::Value {
        let call = self.call_preserving(helper, operands);
        self.add_site(call, inst, values);
        self.load_from_thread(I64, thread::RESULT)
    }

    /// `fill` runs on the new object on either side of the detour.
    fn instance(
        &mut self,
        detour: Detour,
        inst: Value,
        class: ClassId,
        fill: impl Fn(&mut Self, clif::Value),
    ) -> clif::Value {
        let size = self.number(I64, self.vm.class(class).instance_size.into());
        let object = self.bump(size, |this| this.class_operand(class), detour.cold);
        fill(self, object);
        self.rejoin(&detour, Some(object));
        let result = self.end_detour(detour, inst, |this, values| {
            let class = this.class_word(class);
            let object = this.allocate_slowly(inst, values, Helper::NewInstance, &[class]);
            fill(this, object);
            // The helper's object may be old already, and the stores that follow have no barrier.
            this.mark_card(object, 0);
            Some(object)
        });
        self.homes.newest = Some(inst);
        result.expect("both sides give the object")
    }

    pub(super) fn new_instance(&mut self, inst: Value, class: ClassId) -> clif::Value {
        let detour = self.begin_detour(Some(I64), false);
        self.instance(detour, inst, class, |_, _| {})
    }

    pub(super) fn new_box(&mut self, inst: Value, class: ClassId, field: Access, cache: ObjectId) -> clif::Value {
        let value = self.get(self.graph[inst].args[0]);
        let (detour, uncached) = (self.begin_detour(Some(I64), false), self.next_block());
        let index = self.cursor.ins().iadd_imm_u(value, BOX_CACHE_HALF);
        let is_uncached = self.cursor.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, index, 2 * BOX_CACHE_HALF);
        self.leave_if(is_uncached, uncached);
        let index = if field.storage == Storage::Long { index } else { self.cursor.ins().uextend(I64, index) };
        let (cache, offset) = (self.object(cache), self.cursor.ins().ishl_imm_u(index, 2));
        let element = self.cursor.ins().iadd(cache, offset);
        let cached = self.load_stored(Storage::Reference, element, object::ARRAY_ELEMENTS);
        self.rejoin(&detour, Some(cached));
        self.cursor.goto_bottom(uncached);
        self.instance(detour, inst, class, |this, object| this.store(value, object, field.offset as i32))
    }

    pub(super) fn new_array(&mut self, inst: Value, storage: Storage) -> clif::Value {
        let [class, length] = self.graph[inst].args[..] else { unreachable!("an array has a class and a length") };
        // A constant is made anew wherever it is used, so that it takes no register meanwhile.
        let [class_register, length_register] =
            [class, length].map(|it| (!self.graph[it].op.is_floating()).then(|| self.get(it)));
        let operand = |this: &mut Self, register: Option<_>, value| register.unwrap_or_else(|| this.get(value));
        let mask = (1i64 << self.request.options.reference_shift.max(3)) - 1;
        let header = i64::from(object::ARRAY_ELEMENTS) + mask;
        let size = match self.graph.as_integer(length) {
            Some(length) => self.number(I64, (header + (length << storage.shift())) & !mask),
            None => {
                let length = self.address(length);
                let bytes = self.cursor.ins().ishl_imm_u(length, i64::from(storage.shift()));
                let bytes = self.cursor.ins().iadd_imm_u(bytes, header);
                self.cursor.ins().band_imm_s(bytes, !mask)
            }
        };
        let detour = self.begin_detour(Some(I64), false);
        let array = self.bump(size, |this| operand(this, class_register, class), detour.cold);
        let count = operand(self, length_register, length);
        self.store(count, array, object::ARRAY_LENGTH);
        self.rejoin(&detour, Some(array));

        // Such an array lies on at most two cards.
        let last =
            self.graph.as_integer(length).map(|length| i64::from(object::ARRAY_ELEMENTS) + 4 * (length - 1).max(-1));
        let last = last.filter(|&last| last < 1 << space::CARD_SHIFT && storage == Storage::Reference);
        let result = self.end_detour(detour, inst, |this, values| {
            let operands = [operand(this, class_register, class), operand(this, length_register, length)];
            let array = this.allocate_slowly(inst, values, Helper::NewArray, &operands);
            last.into_iter().flat_map(|last| [0, last as i32]).for_each(|offset| this.mark_card(array, offset));
            Some(array)
        });
        self.homes.newest = last.map(|_| inst);
        result.expect("both sides give the array")
    }
}
