//! Methods. Most never run, so a [`Method`] is small and gets its [`Activity`] on first use.

use std::fmt;
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};

use parking_lot::Mutex;
use rjit_abi::frames::Reason;
use rjit_classfile::{
    Attributes, Bci, Code, Instruction, JavaType, Member, MethodDescriptor, access, descriptor, mutf8,
};

use super::Class;
use crate::code::CompiledCode;
use crate::interpreter::{ArgumentPlan, Translation};
use crate::metadata::{self, Link};
use crate::native::{Kernel, NativeCode};
use crate::profile::Profile;

/// The signature-polymorphic methods of `MethodHandle` that the VM itself carries out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linker {
    InvokeBasic,
    Static,
    Special,
    Virtual,
    Interface,
    Native,
}

/// A method that the runtime made, standing in for one of a class file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Special {
    Linker(Linker),
    /// A native method for one shape of foreign call.
    Downcall,
    /// In an interface table: several default methods apply, and none is the most specific.
    Conflict,
    /// In an interface table: the selected method is not public.
    Inaccessible,
}

/// The class library's annotations that steer the VM. They count only in boot and platform classes.
#[derive(Clone, Copy)]
pub enum Annotation {
    CallerSensitive,
    ForceInline,
    DontInline,
    Hidden,
    CompiledLambdaForm,
    IntrinsicCandidate,
    ReservedStackAccess,
}

const ANNOTATION_TYPES: [&[u8]; 7] = [
    b"Ljdk/internal/reflect/CallerSensitive;",
    b"Ljdk/internal/vm/annotation/ForceInline;",
    b"Ljdk/internal/vm/annotation/DontInline;",
    b"Ljdk/internal/vm/annotation/Hidden;",
    b"Ljava/lang/invoke/LambdaForm$Compiled;",
    b"Ljdk/internal/vm/annotation/IntrinsicCandidate;",
    b"Ljdk/internal/vm/annotation/ReservedStackAccess;",
];
const ANNOTATIONS_ARE_READ: u8 = 1 << ANNOTATION_TYPES.len();

#[repr(C)]
pub struct Method {
    entry: AtomicUsize,
    /// What an interpreted caller enters. It is empty before the first call and while there is compiled code.
    pub(crate) interpreter_entry: Link<Translation>,
    pub(super) class: u32,
    /// See [`Self::source`].
    pub(super) source: u32,
    /// See [`signature_hash`].
    pub(super) hash: u32,
    /// In the virtual table, or for an interface's method in its table; else [`Method::NO_INDEX`].
    pub(super) index: u32,
    activity: Link<Activity>,
    pub(crate) argument_plan: ArgumentPlan,
    access: u16,
    position: u16,
    name_index: u16,
    descriptor_index: u16,
    /// [`Method::UNCOUNTED`] until it is asked for.
    argument_slots: AtomicU8,
    result: JavaType,
    annotations: AtomicU8,
    pub(crate) special: Option<Special>,
}

const _: () = assert!(size_of::<Method>() == 48 && !std::mem::needs_drop::<Method>());
const _: () = assert!(offset_of!(Method, entry) == rjit_abi::layout::method::ENTRY as usize);

/// What a method has once it is used.
#[derive(Default)]
pub(crate) struct Activity {
    pub translation: Link<Translation>,
    /// Whether a call has asked for the translation, which may have been made ahead of that.
    pub is_interpreted: AtomicBool,
    /// The translation in which any bytecode can be resumed.
    pub exact_translation: Link<Translation>,
    compiled: Link<CompiledCode>,
    tier_word: AtomicU32,
    pub profile: OnceLock<Profile>,
    pub native: Link<NativeCode>,
    /// For an original, the current revision if there is one. For a revision, the original.
    pub other_version: Link<Method>,
    pub breakpoints: Link<crate::agent::Breakpoints>,
    pub kernel: Option<Kernel>,
    /// (bytecode, reason, count); the lock also orders changes of the entries.
    traps: Mutex<Vec<(Bci, Reason, u32)>>,
    /// A linker's own descriptor.
    descriptor: Option<&'static [u8]>,
}

impl Activity {
    #[inline]
    pub fn translation_in_use(&self) -> Option<&'static Translation> {
        self.is_interpreted.load(Acquire).then(|| self.translation.get())?
    }
}

/// Overloads seldom have descriptors of one length, and reading those would take longer than all the rest.
#[inline]
pub(super) fn signature_hash(name: &[u8], descriptor: &[u8]) -> u32 {
    (xxhash_rust::xxh3::xxh3_64(name) as u32).wrapping_add(descriptor.len() as u32)
}

impl Method {
    const UNCOUNTED: u8 = u8::MAX;
    pub(super) const NO_INDEX: u32 = u32::MAX;
    pub(crate) const ACTIVITY_OFFSET: usize = offset_of!(Self, activity);
    pub(crate) const NATIVE_OFFSET_IN_ACTIVITY: usize = offset_of!(Activity, native);

    #[inline]
    pub(super) fn new(class: u32, position: usize, member: &Member) -> Self {
        // Only the static flag means anything on a class initializer.
        let access = if member.name == b"<clinit>" { access::STATIC } else { member.access & access::METHOD_MASK };
        Self {
            entry: AtomicUsize::new(crate::arch::activation_code().start),
            interpreter_entry: Link::empty(),
            class,
            source: class,
            hash: signature_hash(member.name, member.descriptor),
            index: Self::NO_INDEX,
            activity: Link::empty(),
            argument_plan: ArgumentPlan::default(),
            access,
            position: position as u16,
            name_index: member.name_index,
            descriptor_index: member.descriptor_index,
            argument_slots: AtomicU8::new(Self::UNCOUNTED),
            result: MethodDescriptor::new(member.descriptor).return_type(),
            annotations: AtomicU8::new(0),
            special: None,
        }
    }

    /// A revision has its class already.
    pub(super) fn in_class(self, source: u32) -> Self {
        Self { class: if self.class == 0 { source } else { self.class }, source, ..self }
    }

    /// The same method in another class file, which has no address yet.
    pub(super) fn revision(&'static self, position: usize, member: &Member) -> Self {
        let activity = metadata::allocate(Activity { other_version: Link::new(Some(self)), ..Activity::default() });
        let method = Self::new(self.class, position, member);
        method.argument_plan.set(member.descriptor, self.is_static());
        Self { index: self.index, activity: Link::new(Some(activity)), ..method }
    }

    /// A stand-in for this method, with another descriptor if it is a linker.
    pub(crate) fn stand_in(&self, special: Special, descriptor: Option<&'static [u8]>) -> &'static Method {
        let member = Member { descriptor: descriptor.unwrap_or(self.descriptor()), ..self.member() };
        let method = Self::new(self.class, self.position(), &member);
        let activity = descriptor.map(|_| metadata::allocate(Activity { descriptor, ..Activity::default() }));
        metadata::allocate(Self { special: Some(special), activity: Link::new(activity), ..method })
    }

    #[inline(always)]
    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    #[inline(always)]
    pub fn class(&self) -> &'static Class {
        // SAFETY: a method lives exactly as long as its class.
        unsafe { metadata::at(self.class) }
    }

    pub fn name(&self) -> &'static [u8] {
        self.source().pool().utf8(self.name_index).unwrap_or_default()
    }

    pub fn descriptor(&self) -> &'static [u8] {
        let own = self.special.and_then(|_| self.activity.get()?.descriptor);
        own.or_else(|| self.source().pool().utf8(self.descriptor_index)).unwrap_or_default()
    }

    pub fn signature(&self) -> MethodDescriptor<'static> {
        MethodDescriptor::new(self.descriptor())
    }

    pub(super) fn has_signature_of(&self, other: &Method) -> bool {
        self.hash == other.hash && self.name() == other.name() && self.descriptor() == other.descriptor()
    }

    /// Its index in [`Class::methods`] of its source.
    pub fn position(&self) -> usize {
        self.position.into()
    }

    /// The receiver included; `long` and `double` take two.
    #[inline(always)]
    pub fn argument_slots(&self) -> usize {
        match self.argument_slots.load(Relaxed) {
            Self::UNCOUNTED => self.count_argument_slots(),
            count => count.into(),
        }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn count_argument_slots(&self) -> usize {
        let count = self.signature().parameter_slots() + u16::from(!self.is_static());
        self.argument_slots.store(count as u8, Relaxed);
        count.into()
    }

    #[inline]
    pub fn result(&self) -> JavaType {
        self.result
    }

    pub fn access(&self) -> u16 {
        self.access
    }

    /// Whether any of these access flags is set.
    pub fn is(&self, flags: u16) -> bool {
        self.access & flags != 0
    }

    pub fn is_static(&self) -> bool {
        self.is(access::STATIC)
    }

    pub fn is_native(&self) -> bool {
        self.is(access::NATIVE)
    }

    pub fn is_abstract(&self) -> bool {
        self.is(access::ABSTRACT)
    }

    pub fn is_constructor(&self) -> bool {
        self.name() == b"<init>"
    }

    /// Whether the runtime made it, in place of the method at its position.
    pub fn is_stand_in(&self) -> bool {
        self.special.is_some()
    }

    pub fn linker(&self) -> Option<Linker> {
        if let Some(Special::Linker(linker)) = self.special { Some(linker) } else { None }
    }

    /// Whether a call throws a linkage error instead of running it.
    pub fn is_unusable(&self) -> bool {
        self.is_abstract() || matches!(self.special, Some(Special::Conflict | Special::Inaccessible))
    }

    pub fn has(&self, annotation: Annotation) -> bool {
        let mut bits = self.annotations.load(Relaxed);
        if bits == 0 {
            bits = ANNOTATIONS_ARE_READ;
            if self.class().loader().is_privileged() {
                for name in self.attributes().annotation_types(self.source().pool()) {
                    bits |= ANNOTATION_TYPES.iter().position(|&known| known == name).map_or(0, |index| 1 << index);
                }
            }
            self.annotations.store(bits, Relaxed);
        }
        bits & 1 << annotation as u8 != 0
    }

    /// Whether stack traces leave it out.
    pub fn is_hidden(&self) -> bool {
        self.class().is_hidden() || self.special.is_some() || self.has(Annotation::Hidden)
    }

    /// Whether `Reflection.getCallerClass` looks past it: `Method.invoke`, its accessors, and lambda forms.
    pub fn is_reflection_frame(&self) -> bool {
        let class = self.class();
        self.special.is_some()
            || self.has(Annotation::CompiledLambdaForm)
            || class.is_boot_class("java/lang/reflect/Method") && self.name() == b"invoke"
            || class.ancestry().any(|class| class.is_boot_class("jdk/internal/reflect/MethodAccessorImpl"))
    }

    pub fn member(&self) -> Member<'static> {
        self.source().file().and_then(|file| file.method(self.position())).expect("a method is in its class's file")
    }

    pub fn attributes(&self) -> Attributes<'static> {
        self.member().attributes
    }

    /// The bytecode that every tier runs, and that every bytecode index in the runtime refers to.
    pub fn code(&self) -> Option<Code<'static>> {
        let code = self.source().inlined_code(self.position()).or_else(|| self.member().code(self.source().pool()));
        code.filter(|_| self.special.is_none())
    }

    pub fn line_of(&self, bci: Bci) -> Option<u16> {
        let described = self.description();
        described.code()?.line_of(described.source().pool(), bci)
    }

    /// Panics unless an instruction starts there.
    pub fn instruction_at(&self, bci: Bci) -> Instruction<'static> {
        let decoded = self.code().and_then(|code| rjit_classfile::decode(code.bytecode, bci).ok());
        decoded.unwrap_or_else(|| panic!("{self} has no instruction at {bci}")).0
    }

    /// The result type of the call at `bci`; `Void` if that is no call.
    pub(crate) fn result_of_call_at(&self, bci: Bci) -> JavaType {
        let (Instruction::Invoke(_, index) | Instruction::InvokeDynamic(index)) = self.instruction_at(bci) else {
            return JavaType::Void;
        };
        self.source().pool().descriptor(index).map_or(JavaType::Void, |text| MethodDescriptor::new(text).return_type())
    }

    #[inline]
    pub(crate) fn activity(&self) -> &'static Activity {
        let make = || {
            self.argument_plan.set(self.descriptor(), self.is_static());
            metadata::allocate(Activity { kernel: self.find_kernel(), ..Activity::default() })
        };
        // SAFETY: it was never published.
        self.activity.get_or_make(make, |activity| unsafe { metadata::free(activity) })
    }

    pub(crate) fn existing_activity(&self) -> Option<&'static Activity> {
        self.activity.get()
    }

    /// `None` until the method has run in a tier that profiles.
    pub fn profile(&self) -> Option<&'static Profile> {
        self.activity.get()?.profile.get()
    }

    /// A word that belongs to the tier policy.
    pub fn tier_word(&self) -> &'static AtomicU32 {
        &self.activity().tier_word
    }

    /// The code that calls enter now.
    #[inline]
    pub fn compiled_code(&self) -> Option<&'static CompiledCode> {
        self.activity.get()?.compiled.get()
    }

    /// The address of [`Self::compiled_code`], found without touching that.
    #[inline(always)]
    pub(crate) fn compiled_entry(&self) -> Option<usize> {
        let entry = self.entry.load(Acquire);
        rjit_abi::layout::space::CODE.contains(&entry).then_some(entry)
    }

    pub(crate) fn set_compiled_code(&self, code: Option<&'static CompiledCode>) {
        let activity = self.activity();
        activity.compiled.set(code);
        self.update_entries();
    }

    /// Points both entries of the original at the compiled code if there is some, else at the interpreter.
    pub(crate) fn update_entries(&self) {
        let original = self.original();
        let _ordered = original.activity().traps.lock();
        let activity = original.current().activity();
        let code = activity.compiled.get();
        let stub = match (activity.kernel, activity.native.get()) {
            // These stubs look in the original's activity.
            _ if original.current() != original => crate::arch::activation_code().start,
            (Some(_), _) => crate::arch::kernel_entry(),
            (_, Some(native)) => native.entry(),
            _ => crate::arch::activation_code().start,
        };
        original.entry.store(code.map_or(stub, CompiledCode::address), Release);
        original.interpreter_entry.set(activity.translation_in_use().filter(|_| code.is_none()));
    }

    pub fn record_trap(&self, bci: Bci, reason: Reason) {
        let mut traps = self.activity().traps.lock();
        match traps.iter_mut().find(|trap| (trap.0, trap.1) == (bci, reason)) {
            Some(trap) => trap.2 = trap.2.saturating_add(1),
            None => traps.push((bci, reason, 1)),
        }
    }

    /// Each bytecode and reason that has trapped, with how often.
    pub fn traps(&self) -> Vec<(Bci, Reason, u32)> {
        self.activity.get().map_or_else(Vec::new, |activity| activity.traps.lock().clone())
    }

    /// As linkage errors quote it: `int java.lang.String.indexOf(int, int)`.
    pub fn source_form(&self) -> String {
        source_form(Some(self.class()), self.name(), self.descriptor())
    }
}

pub(crate) fn source_form(class: Option<&Class>, name: &[u8], descriptor: &[u8]) -> String {
    let signature = MethodDescriptor::new(descriptor);
    let class = class.map(|class| format!("{class}.")).unwrap_or_default();
    let (result, name) = (descriptor::source_name(signature.result()), mutf8::to_str(name));
    format!("{result} {class}{name}({})", signature.source_parameters())
}

impl PartialEq for Method {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Method {}

/// `java.lang.String.indexOf(II)I`
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}{}", self.class(), mutf8::to_str(self.name()), mutf8::to_str(self.descriptor()))
    }
}
