//! The inline paths that use the lock word: biased, thin and inflated locks, and identity hashes.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rjit_abi::call::Helper;
use rjit_abi::layout::{class, lock, object, thread};

use super::{Lowering, TRUSTED};
use crate::ir::Value;

impl Lowering<'_> {
    /// This thread's lock word, with one of the object's class's words mixed in.
    fn owner_word(&mut self, object: clif::Value, offset: i32) -> clif::Value {
        let class = self.load_address(object, object::CLASS);
        let (owner, bits) = (self.load_from_thread(I32, thread::LOCK_WORD), self.load(I32, class, offset));
        self.cursor.ins().bxor(owner, bits)
    }

    fn count_entry(&mut self, object: clif::Value, word: clif::Value, entries: i64) {
        let counted = self.cursor.ins().iadd_imm_s(word, entries * i64::from(lock::RECURSION_ONE));
        self.store(counted, object, object::LOCK);
    }

    /// Goes to `failed` unless the word at `address` was `expected`, and is now `new`.
    fn swap_word(&mut self, address: clif::Value, expected: clif::Value, new: clif::Value, failed: clif::Block) {
        let old = self.cursor.ins().atomic_cas(TRUSTED, address, expected, new);
        let has_failed = self.cursor.ins().icmp(IntCC::NotEqual, old, expected);
        self.leave_if(has_failed, failed);
    }

    /// The same for the first word of the monitor that the lock word names, if it names one.
    fn swap_monitor_word(&mut self, word: clif::Value, expected: clif::Value, new: clif::Value, failed: clif::Block) {
        let monitor = self.cursor.ins().bxor_imm_u(word, i64::from(lock::INFLATED));
        let is_no_monitor = self.cursor.ins().band_imm_u(monitor, i64::from(lock::TAG_MASK));
        self.leave_if(is_no_monitor, failed);
        let address = self.cursor.ins().uextend(I64, monitor);
        self.swap_word(address, expected, new, failed);
    }

    /// Counts one more entry if `word` is `own` with room for that, and else goes to `otherwise`.
    fn enter_own(&mut self, object: clif::Value, word: clif::Value, own: clif::Value, otherwise: clif::Block) {
        let difference = self.cursor.ins().bxor(word, own);
        let is_other = self.cursor.ins().band_imm_u(difference, i64::from(!lock::BIASED_ENTRIES));
        self.leave_if(is_other, otherwise);
        self.count_entry(object, word, 1);
    }

    /// Goes to `otherwise` unless the object is biased to this thread, and not held.
    fn enter_biased(&mut self, object: clif::Value, is_brief: bool, otherwise: clif::Block) {
        let word = self.load(I32, object, object::LOCK);
        if is_brief {
            // In this order both loads become operands.
            let class = self.load_address(object, object::CLASS);
            let bias = self.load(I32, class, class::BIAS);
            let (owner, own) = (self.cursor.ins().bxor(word, bias), self.load_from_thread(I32, thread::LOCK_WORD));
            let is_other = self.cursor.ins().icmp(IntCC::NotEqual, owner, own);
            return self.leave_if(is_other, otherwise);
        }
        let biased = self.owner_word(object, class::BIAS);
        let is_other = self.cursor.ins().icmp(IntCC::NotEqual, word, biased);
        self.leave_if(is_other, otherwise);
        // The new word does not come from the old one, so a run of locks does not wait for each store in turn.
        self.count_entry(object, biased, 1);
    }

    pub(super) fn monitor_enter(&mut self, inst: Value) {
        let operand = self.graph[inst].args[0];
        let object = self.get(operand);
        // A constant's fields come next, so only the side that stops reads its root again.
        let kept = self.graph[operand].op.is_floating().then_some(object);
        let (detour, [nested, unbiased, held, inflated]) =
            (self.begin_detour(kept.map(|_| I64), true), [(); 4].map(|()| self.add_block(true)));
        self.enter_biased(object, self.brief_locks.contains(inst), nested);
        self.rejoin(&detour, kept);

        self.cursor.goto_bottom(nested);
        let (word, biased) = (self.load(I32, object, object::LOCK), self.owner_word(object, class::BIAS));
        self.enter_own(object, word, biased, unbiased);
        self.rejoin(&detour, kept);

        self.cursor.goto_bottom(unbiased);
        self.leave_if(word, held);
        let (free, first) = (self.number(I32, lock::UNLOCKED.into()), self.owner_word(object, class::FIRST_LOCK));
        let address = self.cursor.ins().iadd_imm_u(object, i64::from(object::LOCK));
        self.swap_word(address, free, first, detour.cold);
        self.rejoin(&detour, kept);

        self.cursor.goto_bottom(held);
        let thin = self.load_from_thread(I32, thread::LOCK_WORD);
        self.enter_own(object, word, thin, inflated);
        self.rejoin(&detour, kept);

        self.cursor.goto_bottom(inflated);
        let free = self.number(I32, lock::UNLOCKED.into());
        self.swap_monitor_word(word, free, thin, detour.cold);
        self.rejoin(&detour, kept);
        let kept = self.end_detour(detour, inst, |this, values| {
            let call = this.call_preserving(Helper::MonitorEnter, &[object]);
            this.add_site(call, inst, values);
            kept.map(|_| this.get(operand))
        });
        self.homes.constant = kept.map(|register| (operand, register));
    }

    pub(super) fn monitor_exit(&mut self, inst: Value) {
        let object = self.get(self.graph[inst].args[0]);
        let ([unbiased, inflated, contended], done) = ([(); 3].map(|()| self.add_block(true)), self.next_block());
        if self.brief_locks.contains(inst) {
            let (counted, tag_and_entries) = (self.add_block(true), self.load(I8, object, object::LOCK));
            let is_counted = self.cursor.ins().icmp_imm_u(IntCC::NotEqual, tag_and_entries, i64::from(lock::BIASED));
            self.cursor.ins().brif(is_counted, counted, &[], done, &[]);
            self.cursor.goto_bottom(counted);
        }
        let word = self.load(I32, object, object::LOCK);
        let tag = self.cursor.ins().band_imm_u(word, i64::from(lock::TAG_MASK));
        let is_unbiased = self.cursor.ins().icmp_imm_u(IntCC::NotEqual, tag, i64::from(lock::BIASED));
        self.leave_if(is_unbiased, unbiased);
        self.count_entry(object, word, -1);
        self.jump_to(done, &[]);

        self.cursor.goto_bottom(unbiased);
        let thin = self.load_from_thread(I32, thread::LOCK_WORD);
        let difference = self.cursor.ins().bxor(word, thin);
        let is_not_thin = self.cursor.ins().band_imm_u(difference, i64::from(!lock::RECURSION_MASK));
        self.leave_if(is_not_thin, inflated);
        let one_fewer = self.cursor.ins().iadd_imm_s(word, -i64::from(lock::RECURSION_ONE));
        let free = self.number(I32, lock::UNLOCKED.into());
        let left = self.cursor.ins().select(difference, one_fewer, free);
        self.store_releasing(left, object, object::LOCK);
        self.jump_to(done, &[]);

        self.cursor.goto_bottom(inflated);
        let free = self.number(I32, lock::UNLOCKED.into());
        self.swap_monitor_word(word, thin, free, contended);
        self.jump_to(done, &[]);

        self.cursor.goto_bottom(contended);
        self.call_preserving(Helper::MonitorExit, &[object]);
        self.jump_to(done, &[]);
        self.cursor.goto_bottom(done);
    }

    pub(super) fn lock_new(&mut self, object: Value, entries: u8) {
        let object = self.get(object);
        let first = self.owner_word(object, class::FIRST_LOCK);
        self.count_entry(object, first, i64::from(entries) - 1);
    }

    pub(super) fn identity_hash(&mut self, inst: Value) -> clif::Value {
        let object = self.get(self.graph[inst].args[0]);
        let detour = self.begin_detour(Some(I32), true);
        let word = self.load(I32, object, object::LOCK);
        // With the tag on top, a word that holds a hash is that hash.
        let hash = self.cursor.ins().rotr_imm_u(word, i64::from(lock::TAG_BITS));
        let lowered = self.cursor.ins().iadd_imm_s(hash, -1);
        let is_missing = self.cursor.ins().icmp_imm_u(
            IntCC::UnsignedGreaterThanOrEqual,
            lowered,
            i64::from(u32::MAX >> lock::TAG_BITS),
        );
        self.leave_if(is_missing, detour.cold);
        self.rejoin(&detour, Some(hash));
        let result = self.end_detour(detour, inst, |this, values| {
            let call = this.call_preserving(Helper::IdentityHash, &[object]);
            this.add_site(call, inst, values);
            Some(this.load_from_thread(I32, thread::RESULT))
        });
        result.expect("both sides give the hash")
    }
}
