//! JDK methods that are compiled from what they mean instead of being called or inlined.
//!
//! An intrinsic covers the cases that do not throw, and guards against the rest. Once such a guard has
//! failed, that call is an ordinary one.

mod arrays;
mod classes;
mod handles;
mod kernels;
mod numbers;
mod objects;
mod raw_memory;
mod strings;

use rjit_abi::frames::Reason;
use rjit_abi::layout::thread;

use super::calls::Site;
use super::{Builder, Step};
use crate::ir::{Condition, Op, Type, Value};
use crate::notes::Ground;
use crate::output::Leaf;
use crate::request::Feature;
use crate::vm::{MethodId, MethodInfo, Storage};

/// The result, or `None` if the method is to be called after all. A `void` method gives any value.
type Outcome = Step<Option<Value>>;

const DONE: Outcome = Ok(Some(Value::NONE));

impl Builder<'_> {
    pub(super) fn intrinsic(&mut self, site: &mut Site, method: MethodId, args: &[Value]) -> Outcome {
        let info @ MethodInfo { name, .. } = self.vm.method(method);
        if !self.has(Feature::InlineIntrinsics) {
            return Ok(None);
        }
        let class = self.vm.class(info.holder).name;
        let result = match (class, name) {
            ("java/lang/Math" | "java/lang/StrictMath", _) => Ok(self.math(name, args, class == "java/lang/Math")),
            ("java/lang/Integer" | "java/lang/Long", "valueOf") => Ok(self.box_value(method, args[0])),
            ("java/lang/Integer" | "java/lang/Long" | "java/lang/Float" | "java/lang/Double", _) => {
                Ok(self.bits(name, args))
            }
            ("java/lang/Object", "hashCode") => Ok(Some(self.identity_hash(args[0]))),
            ("java/lang/System", "nanoTime") => Ok(Some(self.emit(Op::Leaf(Leaf::NanoTime), &[], Type::LONG))),
            ("java/lang/System", "currentTimeMillis") => {
                Ok(Some(self.emit(Op::Leaf(Leaf::CurrentTimeMillis), &[], Type::LONG)))
            }
            ("java/lang/Thread", "currentThread") => {
                Ok(Some(self.emit(Op::CurrentThread, &[], Type::declared(self.vm, info.holder).non_null())))
            }
            ("java/lang/Thread", "currentCarrierThread") => {
                let ty = Type::declared(self.vm, info.holder).non_null();
                Ok(Some(self.emit(Op::ThreadSlot(thread::CARRIER_THREAD), &[], ty)))
            }
            ("java/lang/Thread", "scopedValueCache") => {
                let ty = Type::described(self.vm, info.holder, b"[Ljava/lang/Object;");
                Ok(Some(self.emit(Op::ThreadSlot(thread::SCOPED_VALUE_CACHE), &[], ty)))
            }
            ("java/lang/Thread", "setCurrentThread" | "setScopedValueCache") => {
                let offset = if name == "setCurrentThread" { thread::JAVA_THREAD } else { thread::SCOPED_VALUE_CACHE };
                self.prepare_for_escape();
                Ok(Some(self.emit(Op::SetThreadSlot(offset), &args[args.len() - 1..], Type::VOID)))
            }
            ("java/lang/VirtualThread", _) if name.starts_with("notifyJvmti") => DONE,
            ("java/lang/ref/Reference", "get0") => Ok(self.referent(args[0])),
            ("java/lang/ref/Reference", "reachabilityFence") => {
                self.prepare_for_escape();
                Ok(Some(self.emit(Op::Reach, args, Type::VOID)))
            }
            ("java/lang/invoke/MethodHandleImpl", "isCompileConstant") => {
                let is_constant = self.folder.as_object(args[0]).is_some();
                Ok(Some(self.folder.graph.int(is_constant.into())))
            }
            ("java/lang/invoke/MethodHandleImpl", "profileBoolean") if self.is_optimizing() => Ok(Some(args[0])),
            ("java/lang/invoke/CallSite", "getTargetVolatile") => Ok(self.constant_target(info.holder, args[0])),
            ("java/lang/invoke/DirectMethodHandle", "ensureInitialized") => {
                Ok(self.skip_initialization(info.holder, args[0]))
            }
            ("java/lang/StringUTF16", "getChar" | "putChar") => Ok(Some(self.wide_character(args))),
            ("jdk/internal/misc/Unsafe", _) => self.raw_memory(name, info.descriptor, args),
            ("java/lang/Object", "getClass") => Ok(Some(self.mirror_of(args[0]))),
            ("jdk/internal/reflect/Reflection", "getCallerClass") => Ok(self.caller_class()),
            ("jdk/internal/util/ArraysSupport", "vectorizedMismatch") => Ok(Some(self.mismatch(args))),
            _ if self.traps(Reason::Intrinsic) > 0 => Ok(None),
            ("java/lang/System", "identityHashCode") => {
                self.require_non_null(args[0]).map(|()| Some(self.identity_hash(args[0])))
            }
            ("jdk/internal/reflect/Reflection", "getClassAccessFlags") => self.access_flags(args[0]),
            ("java/lang/StringLatin1", "equals") => self.equal_bytes(site, args),
            ("java/lang/StringLatin1", "compareTo") if args.len() == 2 => self.compare_text(site, args, Storage::Byte),
            ("java/lang/StringUTF16", "compareTo") if args.len() == 2 => self.compare_text(site, args, Storage::Char),
            ("java/lang/Class", _) => self.class_query(site, name, args),
            ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "refersTo0") => self.refers_to(args),
            ("java/lang/Object", "clone") => match self.folder.component(args[0]) {
                Some((storage, _)) => self.clone_array(args[0], storage),
                None => self.clone_instance(args[0]),
            },
            ("java/lang/System", "arraycopy") => self.copy_array(site, method, args),
            ("java/lang/reflect/Array", "newArray") => self.reflective_array(args[0], args[1]),
            ("jdk/internal/util/Preconditions", "checkIndex") => {
                self.check_index(args[0], args[1]).map(|()| Some(args[0]))
            }
            ("java/lang/String", "checkIndex") if args.len() == 2 => {
                self.check_index(args[0], args[1]).map(|()| Some(Value::NONE))
            }
            _ => Ok(self.kernel(method, args)),
        }?;
        if result.is_some() {
            self.applied(Feature::InlineIntrinsics);
            self.log_decision(method, Ok(Ground::Intrinsic));
        }
        Ok(result)
    }

    fn require(&mut self, condition: Condition) -> Step {
        self.bet_on(condition, Reason::Intrinsic)
    }

    fn require_non_null(&mut self, object: Value) -> Step {
        let is_null = self.folder.is_null(object);
        self.require(is_null.negated())
    }

    fn identity_hash(&mut self, object: Value) -> Value {
        let state = self.checkpoint();
        self.emit_with_state(Op::IdentityHash, &[object], Type::NATURAL, Some(state))
    }
}
