//! What compiled code relies on: questions about the VM, with the answers that the compiler got.
//!
//! [`Question::ask`] is the only way in which an answer is found, for the compiler and for code from the
//! cache alike. So code is valid wherever each of its facts comes out the same. Asking runs no Java and
//! passes no safepoint. It loads and initializes no class, but may make an array class or intern a string.

use rjit_classfile::{Bci, Constant, InvokeKind, JavaType, ReferenceKind};
use rjit_vm::known::Reference;
use rjit_vm::link::invoke;
use rjit_vm::link::resolve::{Call, FieldUse};
use rjit_vm::{Class, Field, Handle, Method, Obj, Thread, known_fields};
use serde::{Deserialize, Serialize};

use crate::assumptions::{sole_concrete_subtype, sole_target};

known_fields! {
    MEMBER_CLASS: Reference = "java/lang/invoke/MemberName" "clazz";
    MEMBER_FLAGS: u32 = "java/lang/invoke/MemberName" "flags";
}

/// An operand or a part of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part<C, M, O> {
    Nothing,
    Class(C),
    Method(M),
    Object(O),
    /// A number or a truth value. Null is 0.
    Bits(u64),
}

/// A part in this process.
pub type Value = Part<&'static Class, &'static Method, Handle>;

/// A part as a position in the tables of one compilation. Different positions hold different things.
pub type Term = Part<u32, u32, u32>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fact<T = Term> {
    pub question: Question,
    pub operands: [T; 2],
    pub answer: [T; 3],
}

/// Each is documented as `operands -> answer`. A number in the question is an index into the constant
/// pool, the fields or the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    /// class -> class
    Superclass,
    Component,
    ArrayClass,
    /// class -> nothing
    IsInitialized,
    /// class, class -> bits
    IsSubtype,
    /// context, class -> nothing: the context's loader knows that class by its name.
    Knows,
    /// receiver class, method -> method
    Select,
    SoleTarget,
    /// class -> class
    SoleSubtype,
    ClassEntry(u16),
    /// method -> holder, position
    FieldEntry {
        index: u16,
        is_static: bool,
        is_put: bool,
    },
    /// method -> method, named class, appendix
    CallEntry(u16, #[serde(with = "InvokeKindForm")] InvokeKind),
    CallSite(Bci),
    /// class -> object or bits
    ConstantEntry(u16),
    Static(u16),
    /// class -> object
    Mirror,
    /// object -> class
    MirroredClass,
    ClassOf,
    /// array -> bits
    Length,
    /// array -> object or bits
    Element(u32),
    /// object, holder -> object or bits
    Field(u16),
    /// method handle -> method
    HandleTarget,
    /// member name -> method, named class, whether the call is dispatched
    MemberTarget,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "InvokeKind")]
enum InvokeKindForm {
    Virtual,
    Special,
    Static,
    Interface,
}

/// Fills an array of parts from its start.
pub fn padded<C: Copy, M: Copy, O: Copy, const N: usize>(parts: &[Part<C, M, O>]) -> [Part<C, M, O>; N] {
    std::array::from_fn(|index| parts.get(index).copied().unwrap_or(Part::Nothing))
}

impl Question {
    /// `None` when there is no answer, which may only mean that there is none yet.
    pub fn ask(self, thread: &mut Thread, operands: [Value; 2]) -> Option<[Value; 3]> {
        use Part::{Bits, Class, Method, Nothing, Object};
        let single = match (self, operands) {
            (Self::Superclass, [Class(class), _]) => Class(class.superclass()?),
            (Self::Component, [Class(class), _]) => Class(class.component()?),
            (Self::ArrayClass, [Class(class), _]) => Class(class.array_class_quietly(thread)?),
            (Self::IsInitialized, [Class(class), _]) => class.is_initialized().then_some(Nothing)?,
            (Self::IsSubtype, [Class(sub), Class(sup)]) => Bits(sub.is_subtype_of(sup).into()),
            (Self::Knows, [Class(context), Class(class)]) => {
                (context.loader().find_quietly(thread, class.name())? == class).then_some(Nothing)?
            }
            (Self::Select, [Class(class), Method(method)]) => {
                Method(class.select(method).filter(|m| !m.is_unusable())?)
            }
            (Self::SoleTarget, [Class(class), Method(method)]) => Method(sole_target(class, method)?),
            (Self::SoleSubtype, [Class(class), _]) => Class(sole_concrete_subtype(class)?),
            (Self::ClassEntry(index), [Class(class), _]) => Class(class.resolve_class_quietly(thread, index)?),
            (Self::FieldEntry { index, is_static, is_put }, [Method(method), _]) => {
                let field = method.resolve_field_quietly(thread, index, FieldUse { is_static, is_put })?;
                return Some([Class(field.class()), Bits(field.position() as u64), Nothing]);
            }
            (Self::CallEntry(index, kind), [Method(method), _]) => {
                return method.resolve_call_quietly(thread, kind, index).map(|call| call_parts(thread, call));
            }
            (Self::CallSite(bci), [Method(method), _]) => {
                return method.resolved_call_site(bci).map(|call| call_parts(thread, call));
            }
            (Self::ConstantEntry(index), [Class(class), _]) => constant_entry(thread, class, index)?,
            (Self::Static(position), [Class(class), _]) => {
                let field = class.all_fields().get(usize::from(position))?;
                class.is_initialized().then(|| lasting_value(thread, class.mirror(thread), field))??
            }
            (Self::Mirror, [Class(class), _]) => reference(thread, Some(class.mirror(thread))),
            (_, [Object(object), second]) => return self.ask_object(thread, object.get(thread), second),
            _ => return None,
        };
        Some(padded(&[single]))
    }

    fn ask_object(self, thread: &Thread, object: Obj<'_>, second: Value) -> Option<[Value; 3]> {
        use Part::{Bits, Class, Method};
        let class = object.class();
        let single = match (self, second) {
            (Self::MirroredClass, _) => Class(class.is_mirror_class().then(|| object.mirrored_class())?),
            (Self::ClassOf, _) => Class(class),
            (Self::Length, _) => Bits(class.is_array().then(|| object.length())? as u64),
            (Self::Element(index), _) => {
                Some(element(thread, object, index as usize)?).filter(|value| !matches!(value, Bits(0)))?
            }
            (Self::Field(position), Class(holder)) if object.is_instance_of(holder) => {
                lasting_value(thread, object, holder.all_fields().get(usize::from(position))?)?
            }
            (Self::HandleTarget, _) if extends(class, "java/lang/invoke/MethodHandle") => {
                Method(invoke::handle_target(object)?)
            }
            (Self::MemberTarget, _) if class.is_boot_class("java/lang/invoke/MemberName") => {
                const KIND_SHIFT: u32 = 24;
                let kind = ReferenceKind::from_number((object.get(&MEMBER_FLAGS) >> KIND_SHIFT) as u8 & 0xf)?;
                let is_dispatched = matches!(kind, ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface);
                let named = object.reference(&MEMBER_CLASS)?.mirrored_class();
                return Some([Method(invoke::member_target(object)?), Class(named), Bits(is_dispatched.into())]);
            }
            _ => return None,
        };
        Some(padded(&[single]))
    }
}

fn extends(class: &'static Class, name: &str) -> bool {
    class.ancestry().any(|class| class.is_boot_class(name))
}

fn reference(thread: &Thread, object: Option<Obj<'_>>) -> Value {
    object.map_or(Part::Bits(0), |object| Part::Object(thread.handle(object)))
}

fn call_parts(thread: &Thread, call: Call) -> [Value; 3] {
    let appendix = reference(thread, call.appendix.and_then(|root| thread.rooted(root)));
    [Part::Method(call.method), Part::Class(call.named_class), appendix]
}

fn constant_entry(thread: &mut Thread, class: &'static Class, index: u16) -> Option<Value> {
    let root = class.resolve_constant_quietly(thread, index)?;
    let object = thread.rooted(root);
    match class.pool().get(index)? {
        // The entry holds a box.
        Constant::Dynamic(dynamic) if JavaType::of(dynamic.descriptor) != JavaType::Reference => {
            Some(Part::Bits(object?.load_field(object?.class().field_named("value")?)))
        }
        _ => Some(reference(thread, object)),
    }
}

/// An element as [`Obj::load_field`] would give it.
fn element(thread: &Thread, array: Obj<'_>, index: usize) -> Option<Value> {
    let java_type = array.class().component().filter(|_| index < array.length())?.java_type();
    Some(Part::Bits(match java_type {
        JavaType::Boolean | JavaType::Byte => array.array::<i8>().get(index) as u64,
        JavaType::Char => array.array::<u16>().get(index).into(),
        JavaType::Short => array.array::<i16>().get(index) as u64,
        JavaType::Int | JavaType::Float => array.array::<u32>().get(index).into(),
        JavaType::Long | JavaType::Double => array.array().get(index),
        JavaType::Reference | JavaType::Void => return Some(reference(thread, array.references().get(index))),
    }))
}

/// The value of a field that will not change, but for a call site's target, whose change invalidates.
fn lasting_value(thread: &Thread, object: Obj<'_>, field: &Field) -> Option<Value> {
    let value = match field.java_type() {
        JavaType::Reference => reference(thread, object.load_reference_field(field)),
        _ => Part::Bits(object.load_field(field)),
    };
    let is_lasting = if field.is_stable() { !matches!(value, Part::Bits(0)) } else { is_trusted(field) };
    is_lasting.then_some(value)
}

/// Whether the field is final, and reflection either cannot change it or breaks the class library if it does.
fn is_trusted(field: &Field) -> bool {
    const PACKAGES: [&[u8]; 3] = [b"java/lang", b"java/lang/invoke", b"sun/invoke"];
    let holder = field.class();
    if field.is_static() {
        // `System.setOut` and its kin write these.
        let is_stream = holder.is_boot_class("java/lang/System") && matches!(field.name(), b"in" | b"out" | b"err");
        return field.is_final() && !is_stream;
    }
    let is_updater = holder.package() == b"java/util/concurrent/atomic" && holder.name().ends_with(b"FieldUpdaterImpl");
    let is_value =
        [&b"java/util/Optional"[..], b"java/util/ImmutableCollections"].iter().any(|it| holder.name().starts_with(it));
    let is_foreign = holder.package().starts_with(b"jdk/internal/foreign");
    let is_listed = PACKAGES.contains(&holder.package());
    let is_core = holder.loader().is_boot() && (is_listed || is_updater || is_value || is_foreign);
    field.is_trusted_final() || field.is_final() && is_core
}

pub fn is_call_site_target(field: &Field) -> bool {
    field.name() == b"target" && field.class().is_boot_class("java/lang/invoke/CallSite")
}

/// The things that terms stand for. Handles of the thread that gathers them keep them alive.
#[derive(Default)]
pub struct Bindings {
    pub classes: Vec<&'static Class>,
    pub methods: Vec<&'static Method>,
    pub objects: Vec<Handle>,
}

impl Bindings {
    /// Whether the code holds only in this run, or code from another run does not hold here.
    pub fn has_altered_methods(&self) -> bool {
        rjit_vm::agent::is_listening() && self.methods.iter().any(|method| method.is_altered())
    }

    pub fn value(&self, term: Term) -> Value {
        match term {
            Part::Nothing => Part::Nothing,
            Part::Class(index) => Part::Class(self.classes[index as usize]),
            Part::Method(index) => Part::Method(self.methods[index as usize]),
            Part::Object(index) => Part::Object(self.objects[index as usize]),
            Part::Bits(bits) => Part::Bits(bits),
        }
    }

    pub fn fact(&self, Fact { question, operands, answer }: Fact) -> Fact<Value> {
        Fact { question, operands: operands.map(|term| self.value(term)), answer: answer.map(|term| self.value(term)) }
    }
}
