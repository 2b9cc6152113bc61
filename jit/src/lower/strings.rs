//! Comparing byte arrays in line, a word at a time. Arrays are padded to whole words.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rjit_abi::layout::object::ARRAY_ELEMENTS;

use super::Lowering;
use crate::ir::Value;

impl Lowering<'_> {
    pub(super) fn first_difference(&mut self, args: &[Value]) -> clif::Value {
        let (arrays, length) = ([self.get(args[0]), self.get(args[1])], self.address(args[2]));
        let [top, same, differs, done] = [(); 4].map(|()| self.next_block());
        let (index, result) = (self.block_parameter(top, I64), self.block_parameter(done, I64));
        let start = self.number(I64, 0);
        self.cursor.ins().brif(length, top, &[start.into()], done, &[start.into()]);

        self.cursor.goto_bottom(top);
        let [a, b] = arrays.map(|array| {
            let address = self.cursor.ins().iadd(array, index);
            self.load(I64, address, ARRAY_ELEMENTS)
        });
        let difference = self.cursor.ins().bxor(a, b);
        self.cursor.ins().brif(difference, differs, &[], same, &[]);

        self.cursor.goto_bottom(same);
        let next = self.cursor.ins().iadd_imm_u(index, 8);
        let has_more = self.cursor.ins().icmp(IntCC::UnsignedLessThan, next, length);
        self.cursor.ins().brif(has_more, top, &[next.into()], done, &[next.into()]);

        self.cursor.goto_bottom(differs);
        let bit = self.cursor.ins().ctz(difference);
        let byte = self.cursor.ins().ushr_imm_u(bit, 3);
        let found = self.cursor.ins().iadd(index, byte);
        self.jump_to(done, &[found]);

        self.cursor.goto_bottom(done);
        self.narrowed(result)
    }
}
