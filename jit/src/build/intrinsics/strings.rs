//! Comparing strings, and reading wide characters.

use super::{Builder, Outcome, Site, Step};
use crate::ir::{Access, Binary, Condition, Op, Order, Test, Type, Value};
use crate::vm::Storage;

impl Builder<'_> {
    fn lengths(&mut self, arrays: &[Value]) -> Step<[Value; 2]> {
        self.require_non_null(arrays[0])?;
        let first = self.folder.array_length(arrays[0]);
        self.require_non_null(arrays[1])?;
        Ok([first, self.folder.array_length(arrays[1])])
    }

    fn first_difference(&mut self, arrays: &[Value], length: Value) -> Value {
        self.prepare_for_escape();
        self.emit(Op::FirstDifference, &[arrays[0], arrays[1], length], Type::INT)
    }

    pub(super) fn equal_bytes(&mut self, site: &mut Site, arrays: &[Value]) -> Outcome {
        let ([length, other], no) = (self.lengths(arrays)?, self.folder.graph.int(0));
        self.branch_off(Condition::new(Test::Equal, length, other).negated(), 0.4, |this| this.finish_call(site, no))?;
        let index = self.first_difference(arrays, length);
        Ok(Some(self.folder.truth(Condition::new(Test::Below, index, length).negated())))
    }

    pub(super) fn compare_text(&mut self, site: &mut Site, arrays: &[Value], unit: Storage) -> Outcome {
        let [left, right] = self.lengths(arrays)?;
        let common = self.folder.binary(Binary::Min, left, right);
        let index = self.first_difference(arrays, common);
        let in_units = |this: &mut Self, bytes| this.folder.binary_with(Binary::Shr, bytes, unit.shift().into());
        self.branch_off(Condition::new(Test::Below, index, common), 0.7, |this| {
            let index = in_units(this, index);
            let [left, right] = [arrays[0], arrays[1]].map(|array| {
                if unit == Storage::Char {
                    return this.wide_character(&[array, index]);
                }
                let byte =
                    this.folder.load(Access::element(Storage::Byte), &[array, index], Type::stored(Storage::Byte));
                this.folder.binary_with(Binary::And, byte, 0xff)
            });
            let difference = this.folder.binary(Binary::Sub, left, right);
            this.finish_call(site, difference)
        })?;
        let excess = self.folder.binary(Binary::Sub, left, right);
        Ok(Some(in_units(self, excess)))
    }

    /// `StringUTF16.getChar` and `putChar`, whose callers check the index.
    pub(super) fn wide_character(&mut self, args: &[Value]) -> Value {
        let (access, place) =
            (Access::raw(Storage::Char, Order::Plain), [args[0], self.element_offset(args[1], Storage::Char)]);
        self.prepare_for_escape();
        let Some(&character) = args.get(2) else {
            return self.folder.load(access, &place, Type::stored(Storage::Char));
        };
        self.store(access, &place, character);
        Value::NONE
    }
}
