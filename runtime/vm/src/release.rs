//! What the core must do differently for each release of the class library.
//!
//! The rest of the runtime asks for a [`Trait`] by name, and never compares release numbers.

use rjit_classfile::{descriptor, mutf8};

use crate::known::{KnownField, KnownMethod, Reference};
use crate::object::Primitive;
use crate::{Class, Handle, JResult, Obj, Thread, Thrown, Value, errors, known_fields, known_methods, vm};

/// A change in what the library expects of its VM.
#[derive(Clone, Copy)]
pub enum Trait {
    /// With them, a platform thread's fields move to a holder, and groups stop listing their threads.
    VirtualThreads,
    /// The linking upcalls take no constant-pool index.
    UnindexedLinking,
    /// The name of a lambda's class has no counter.
    UnnumberedLambdas,
    /// JNI's direct buffers take a `long` capacity.
    LongCapacities,
    /// Core reflection runs on method handles.
    HandleReflection,
    /// `NoSuchFieldError` names the class and the type.
    DescribedMissingFields,
    /// The error for a subclass that a sealed class does not permit names the check that failed.
    NamedSealingChecks,
    /// `invokeinterface` words the error for a method without a body as `invokevirtual` does.
    UniformAbstractErrors,
    /// A virtual thread owns its monitors, and leaves its carrier to block on one.
    UnmountingMonitors,
    /// `Class` answers for its modifiers and its protection domain from fields.
    DescribedMirrors,
    /// Binding a native method checks its module's native access.
    RestrictedJni,
    /// `StackWalker` counts frames in place of giving indices, and holds no `MemberName`.
    CountedStackWalks,
    /// The helpers of string concatenation take no null prefix.
    MandatoryPrefixes,
    /// The library offers its boot layer for saving only while HotSpot dumps an archive.
    WithheldBootLayer,
    /// To agents, a thread that waits to be notified does not contend for the monitor.
    UncontendedWaits,
    /// The launcher runs programs of several source files, and has a flag for each form of `main`.
    SourcePrograms,
}

impl Trait {
    #[inline]
    pub fn holds(self) -> bool {
        use Trait::*;
        let first_release = match self {
            VirtualThreads
            | UnindexedLinking
            | UnnumberedLambdas
            | LongCapacities
            | HandleReflection
            | DescribedMissingFields => 21,
            UnmountingMonitors
            | DescribedMirrors
            | RestrictedJni
            | CountedStackWalks
            | MandatoryPrefixes
            | WithheldBootLayer
            | SourcePrograms
            | UncontendedWaits
            | NamedSealingChecks
            | UniformAbstractErrors => 25,
        };
        vm().jdk.release >= first_release
    }
}

known_fields! {
    HOLDER: Reference = "java/lang/Thread" "holder";
    MODIFIERS: u16 = "java/lang/Class" "modifiers";
    IS_PRIMITIVE: u8 = "java/lang/Class" "primitive";
    PROTECTION_DOMAIN: Reference = "java/lang/Class" "protectionDomain";
}

/// A field of a platform thread, in the `Thread` or in its holder.
pub struct ThreadField<T> {
    own: KnownField<T>,
    held: KnownField<T>,
}

pub static STATUS: ThreadField<i32> = ThreadField::new("threadStatus");
pub static IS_DAEMON: ThreadField<u8> = ThreadField::new("daemon");
pub static PRIORITY: ThreadField<i32> = ThreadField::new("priority");
pub static STACK_SIZE: ThreadField<i64> = ThreadField::new("stackSize");

impl<T: Primitive + Default> ThreadField<T> {
    const fn new(name: &'static str) -> Self {
        let held = KnownField::new("java/lang/Thread$FieldHolder", name);
        Self { own: KnownField::new("java/lang/Thread", name), held }
    }

    /// `None` until the thread's constructor has made its holder.
    fn place<'gc>(&self, thread: Obj<'gc>) -> Option<(Obj<'gc>, &KnownField<T>)> {
        if Trait::VirtualThreads.holds() {
            Some((thread.reference(&HOLDER)?, &self.held))
        } else {
            Some((thread, &self.own))
        }
    }

    pub fn of(&self, thread: Obj<'_>) -> T {
        self.place(thread).map(|(object, field)| object.get(field)).unwrap_or_default()
    }

    pub fn set(&self, thread: Obj<'_>, value: T) {
        if let Some((object, field)) = self.place(thread) {
            object.set(field, value);
        }
    }
}

pub(crate) fn describe_mirror(class: &Class, mirror: Obj<'_>) {
    if Trait::DescribedMirrors.holds() {
        mirror.set(&MODIFIERS, class.modifiers());
        mirror.set(&IS_PRIMITIVE, class.is_primitive().into());
    }
}

pub(crate) fn set_protection_domain(mirror: Obj<'_>, domain: Option<Obj<'_>>) {
    mirror.set_reference(&crate::class::define::MIRROR_PROTECTION_DOMAIN, domain);
    if Trait::DescribedMirrors.holds() {
        mirror.set_reference(&PROTECTION_DOMAIN, domain);
    }
}

known_methods! {
    LINK_CALL_SITE = "java/lang/invoke/MethodHandleNatives" "linkCallSite"
        "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
    LINK_INDEXED_CALL_SITE = "java/lang/invoke/MethodHandleNatives" "linkCallSite"
        "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
    LINK_CONSTANT = "java/lang/invoke/MethodHandleNatives" "linkDynamicConstant"
        "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
    LINK_INDEXED_CONSTANT = "java/lang/invoke/MethodHandleNatives" "linkDynamicConstant"
        "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
    FIND_NATIVE = "java/lang/ClassLoader" "findNative" "(Ljava/lang/ClassLoader;Ljava/lang/String;)J";
    FIND_RESTRICTED_NATIVE = "java/lang/ClassLoader" "findNative"
        "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
    NEW_INT_BUFFER = "java/nio/DirectByteBuffer" "<init>" "(JI)V";
    NEW_LONG_BUFFER = "java/nio/DirectByteBuffer" "<init>" "(JJ)V";
}

pub(crate) fn call_site_linker() -> &'static KnownMethod {
    if Trait::UnindexedLinking.holds() { &LINK_CALL_SITE } else { &LINK_INDEXED_CALL_SITE }
}

pub(crate) fn constant_linker() -> &'static KnownMethod {
    if Trait::UnindexedLinking.holds() { &LINK_CONSTANT } else { &LINK_INDEXED_CONSTANT }
}

pub fn throw_no_such_field(thread: &mut Thread, class: &Class, name: &[u8], descriptor: &[u8]) -> Thrown {
    let (name, java_type) = (mutf8::to_str(name), descriptor::source_name(descriptor));
    match Trait::DescribedMissingFields.holds() {
        true => thread.throw(
            &errors::NO_SUCH_FIELD,
            format_args!("Class {class} does not have member field '{java_type} {name}'"),
        ),
        false => thread.throw(&errors::NO_SUCH_FIELD, name),
    }
}

/// The address of a symbol in the libraries of the method's loader, as a `long` that is 0 if there is none.
pub fn find_native(thread: &mut Thread, method: &crate::Method, symbol: &str) -> JResult<Value> {
    let loader = method.class().loader().object(thread).map(|loader| thread.handle(loader));
    let symbol = thread.new_string(symbol)?;
    if !Trait::RestrictedJni.holds() {
        return FIND_NATIVE.call(thread, &[loader.into(), symbol.into()]);
    }
    let (class, name) = (thread.handle(method.class().mirror(thread)), thread.intern_utf8(method.name())?);
    FIND_RESTRICTED_NATIVE.call(thread, &[loader.into(), class.into(), symbol.into(), name.into()])
}

pub fn new_direct_buffer(thread: &mut Thread, address: i64, capacity: i64) -> JResult<Handle> {
    match Trait::LongCapacities.holds() {
        true => NEW_LONG_BUFFER.construct(thread, &[address.into(), capacity.into()]),
        false => NEW_INT_BUFFER.construct(thread, &[address.into(), (capacity as i32).into()]),
    }
}

pub fn is_virtual_thread(object: Obj<'_>) -> bool {
    object.class().is_boot_class("java/lang/VirtualThread")
}
