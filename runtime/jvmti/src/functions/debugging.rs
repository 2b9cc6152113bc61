//! What only a debugger does: breakpoints, watched fields, locals, and making frames end.

use rjit_classfile::{JavaType, Kind};
use rjit_jni::Ref;
use rjit_vm::agent::frames::{Place, Refusal};
use rjit_vm::agent::watch::Kept;
use rjit_vm::stack::JavaFrame;
use rjit_vm::{Class, Field, Global, Handle, Method, Thread, Value, metadata};

use super::stacks::natural;
use crate::abi::{Error, MethodId, Out, Outcome};
use crate::capabilities::{BREAKPOINTS, EARLY_RETURN, FIELD_READS, FIELD_WRITES, FRAME_POPS, LOCALS, POP_FRAME};
use crate::environment::{Call, functions};
use crate::threads::{SUSPENSIONS, id_of};

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoSuchFrame => Self::NO_MORE_FRAMES,
            Refusal::Opaque => Self::OPAQUE_FRAME,
            Refusal::NoSuchLocal => Self::INVALID_SLOT,
            Refusal::OtherKind => Self::TYPE_MISMATCH,
        }
    }
}

/// The C type of one kind of Java value.
pub trait Operand: Sized {
    const KIND: Kind;

    fn to_value(self, thread: &Thread) -> Value;

    /// `value` is of this kind.
    fn give(call: &mut Call, out: Out<Self>, value: Value) -> Outcome;
}

macro_rules! operands {
    ($($type:ty: $kind:ident,)*) => {$(
        impl Operand for $type {
            const KIND: Kind = Kind::$kind;

            fn to_value(self, _: &Thread) -> Value {
                self.into()
            }

            fn give(_: &mut Call, out: Out<Self>, value: Value) -> Outcome {
                if let Value::$kind(value) = value { out.set(value) } else { Err(Error::TYPE_MISMATCH) }
            }
        }
    )*};
}

operands! {
    i32: Int,
    i64: Long,
    f32: Float,
    f64: Double,
}

impl Operand for Ref {
    const KIND: Kind = Kind::Reference;

    fn to_value(self, thread: &Thread) -> Value {
        self.handle(thread).into()
    }

    fn give(call: &mut Call, out: Out<Self>, value: Value) -> Outcome {
        call.give(out, value.object())
    }
}

/// Whether code of `user` may hold an instance of `class` as the type with this descriptor. Nothing is loaded.
fn is_assignable(class: &'static Class, descriptor: &[u8], user: &Method) -> bool {
    let name = rjit_classfile::descriptor::class_name(descriptor).unwrap_or_default();
    match (user.class().loader().find_loaded(name), class.component().zip(descriptor.strip_prefix(b"["))) {
        (Some(wanted), _) => class.is_subtype_of(wanted),
        (None, Some((component, rest))) => !component.is_primitive() && is_assignable(component, rest, user),
        (None, None) => class.ancestry().chain(class.all_interfaces().iter().copied()).any(|it| it.name() == name),
    }
}

/// The descriptor of the variable in a slot, if the class file says.
fn declared_type(JavaFrame { method, bci }: JavaFrame, slot: u16) -> Option<&'static [u8]> {
    let (method, pool) = (method.description(), method.description().source().pool());
    let is_in_scope = |start: u16, length: u16| bci.checked_sub(start).is_some_and(|offset| offset < length);
    pool.utf8(
        method.code()?.local_variables(pool).find(|it| it.slot == slot && is_in_scope(it.start, it.length))?.descriptor,
    )
}

impl Call<'_> {
    /// Runs `act` on the frame at `depth`. Those of a virtual thread that is not mounted are opaque.
    fn with_frame<R>(
        &mut self,
        object: Handle,
        depth: i32,
        act: impl FnOnce(&mut Thread, Place) -> Outcome<R>,
    ) -> Outcome<R> {
        let depth = natural(depth)?;
        let find = |target: &mut Thread, is_carrying| {
            let place = target.places(is_carrying).nth(depth);
            act(target, place.ok_or(Error::NO_MORE_FRAMES)?)
        };
        self.with_stack(object, find).unwrap_or(Err(Error::OPAQUE_FRAME))
    }

    /// The current thread, or a suspended one.
    fn obedient_thread(&self, given: Ref) -> Outcome<Handle> {
        let object = self.live_thread(given)?;
        let is_held = self.is_current(object) || SUSPENSIONS.lock().holds(object.get(self.thread));
        Error::THREAD_NOT_SUSPENDED.unless(is_held).map(|()| object)
    }

    fn order(&mut self, given: Ref, give: impl FnOnce(&mut Thread) -> Outcome) -> Outcome {
        let give = |target: &mut Thread, is_carrying: bool| {
            Error::OPAQUE_FRAME.unless(!is_carrying).and_then(|()| give(target))
        };
        self.with_stack(self.obedient_thread(given)?, give).unwrap_or(Err(Error::OPAQUE_FRAME))
    }

    fn force_return(&mut self, given: Ref, kind: Option<Kind>, value: Value) -> Outcome {
        let class = self.class_of(value);
        let value = Kept::new(self.thread, kind.map_or(JavaType::Void, Kind::java_type), value);
        self.order(given, |target| {
            let method = target.obedient_frame()?.java.method;
            let fits = class.is_none_or(|class| is_assignable(class, method.signature().result(), method));
            Error::TYPE_MISMATCH.unless(method.result().kind() == kind && fits)?;
            Ok(target.order_return(match value {
                Kept::Bits(_, bits) => Kept::Bits(method.result(), bits),
                object => object,
            })?)
        })
    }

    fn class_of(&self, value: Value) -> Option<&'static Class> {
        if let Value::Object(Some(object)) = value { Some(object.get(self.thread).class()) } else { None }
    }

    fn give_local<T: Operand>(&mut self, given: Ref, depth: i32, slot: Option<u16>, out: Out<T>) -> Outcome {
        let kept = self.with_frame(self.live_thread(given)?, depth, |target, place| {
            Error::INVALID_SLOT.unless(slot.is_some() || !place.java.method.is_static())?;
            Ok(target.local(place, slot.unwrap_or(0), T::KIND)?)
        })?;
        T::give(self, out, kept.value(self.thread))
    }
}

fn slot_numbered(slot: i32) -> Outcome<u16> {
    u16::try_from(slot).map_err(|_| Error::INVALID_SLOT)
}

functions! {
    #[needs(BREAKPOINTS)]
    fn set_breakpoint(call, method: MethodId, location: i64) {
        let (method, bci) = method.at(location)?;
        let entry = (method, Global::new(method.class().mirror(call.thread)));
        Error::DUPLICATE.unless(call.environment.state.lock().breakpoints.insert((method.address(), bci), entry).is_none())?;
        method.add_breakpoint(call.thread, bci);
        Ok(())
    }

    #[needs(BREAKPOINTS)]
    fn clear_breakpoint(call, method: MethodId, location: i64) {
        let method = method.get()?;
        let bci = u16::try_from(location).map_err(|_| Error::INVALID_LOCATION)?;
        let cleared = call.environment.state.lock().breakpoints.remove(&(method.address(), bci));
        cleared.map(|_| method.remove_breakpoint(bci)).ok_or(Error::NOT_FOUND)
    }

    #[needs(if OF_WRITES { FIELD_WRITES } else { FIELD_READS })]
    fn watch[const OF_WRITES: bool, const IS_ON: bool](call, _class: Ref, field: Option<&'static Field>) {
        let field = field.ok_or(Error::INVALID_FIELDID)?;
        let (key, mirror) = ((metadata::address_of(field), OF_WRITES), Global::new(field.class().mirror(call.thread)));
        let mut state = call.environment.state.lock();
        match IS_ON {
            true => Error::DUPLICATE.unless(state.watches.insert(key, mirror).is_none())?,
            false => Error::NOT_FOUND.unless(state.watches.remove(&key).is_some())?,
        }
        drop(state);
        call.refresh(None);
        Ok(())
    }

    #[needs(LOCALS)]
    fn local[T: Operand](call, thread: Ref, depth: i32, slot: i32, out: Out<T>) {
        call.give_local(thread, depth, Some(slot_numbered(slot)?), out)
    }

    #[needs(LOCALS)]
    fn receiver(call, thread: Ref, depth: i32, out: Out<Ref>) {
        call.give_local(thread, depth, None, out)
    }

    #[needs(LOCALS)]
    fn set_local[T: Operand](call, thread: Ref, depth: i32, slot: i32, value: T) {
        let (slot, value) = (slot_numbered(slot)?, value.to_value(call.thread));
        let (class, value) = (call.class_of(value), Kept::new(call.thread, T::KIND.java_type(), value));
        call.with_frame(call.live_thread(thread)?, depth, |target, place| {
            let declared = class.zip(declared_type(place.java, slot));
            Error::TYPE_MISMATCH.unless(declared.is_none_or(|(class, it)| is_assignable(class, it, place.java.method)))?;
            Ok(target.set_local(place, slot, T::KIND, value)?)
        })
    }

    #[needs(FRAME_POPS)]
    fn notify_pop(call, thread: Ref, depth: i32) {
        let object = call.obedient_thread(thread)?;
        let frames = call.frames(object, usize::MAX);
        let frame = frames.get(natural(depth)?).ok_or(Error::NO_MORE_FRAMES)?;
        Error::OPAQUE_FRAME.unless(!frame.method.is_native())?;
        let (mut state, height) = (call.environment.state.lock(), frames.len() - natural(depth)?);
        let pops = &mut state.threads.entry(id_of(object.get(call.thread))).or_default().pops;
        Error::DUPLICATE.unless(!pops.contains(&height))?;
        pops.push(height);
        // The event may be enabled later, but the request must end with its frame in any case.
        crate::events::Kind::FramePop.note_enabled();
        drop(state);
        call.refresh(Some(object));
        Ok(())
    }

    #[needs(FRAME_POPS)]
    fn clear_pops(call, thread: Ref) {
        let object = call.obedient_thread(thread)?;
        let id = id_of(object.get(call.thread));
        call.environment.state.lock().threads.entry(id).or_default().pops.clear();
        call.refresh(Some(object));
        Ok(())
    }

    #[needs(POP_FRAME)]
    fn pop_frame(call, thread: Ref) {
        call.order(thread, |target| Ok(target.order_drop()?))
    }

    #[needs(EARLY_RETURN)]
    fn force_return[T: Operand](call, thread: Ref, value: T) {
        call.force_return(thread, Some(T::KIND), value.to_value(call.thread))
    }

    #[needs(EARLY_RETURN)]
    fn force_void_return(call, thread: Ref) {
        call.force_return(thread, None, Value::Void)
    }
}
