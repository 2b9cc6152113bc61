//! All that the compiler knows about the virtual machine.
//!
//! The compiler never loads, links or initializes a class, and never sees an address. Every answer
//! but the profile's may be built into the code, so the implementor records it as a dependency.
//! An object constant is only ever reached by a path from a root (a static field, a constant-pool
//! entry, a call's appendix or a class's mirror), so another process can follow the same path.

use rjit_abi::frames::Reason;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

macro_rules! opaque_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub u32);
    )*};
}

opaque_ids! {
    /// Within a compilation, equal ids mean the same class, and different ids different classes.
    ClassId,
    /// Within a compilation, equal ids mean the same method, and different ids different methods.
    MethodId,
    /// Within a compilation, equal ids mean the same object, and different ids different objects.
    ObjectId,
}

/// One bytecode of one method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct At {
    pub method: MethodId,
    pub bci: u16,
}

/// What a field or an array element holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Storage {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Float,
    Long,
    Double,
    Reference,
}

impl Storage {
    pub fn of(java_type: rjit_classfile::JavaType) -> Self {
        Self::from_descriptor(java_type.letter()).expect("nothing holds a void")
    }

    /// Reads the first byte of a field descriptor. `V` gives `None`.
    pub fn from_descriptor(first: u8) -> Option<Self> {
        Some(match first {
            b'Z' => Self::Boolean,
            b'B' => Self::Byte,
            b'C' => Self::Char,
            b'S' => Self::Short,
            b'I' => Self::Int,
            b'F' => Self::Float,
            b'J' => Self::Long,
            b'D' => Self::Double,
            b'L' | b'[' => Self::Reference,
            _ => return None,
        })
    }

    /// Log2 of the size in the heap.
    pub fn shift(self) -> u8 {
        match self {
            Self::Boolean | Self::Byte => 0,
            Self::Char | Self::Short => 1,
            Self::Int | Self::Float | Self::Reference => 2,
            Self::Long | Self::Double => 3,
        }
    }

    pub fn size(self) -> u8 {
        1 << self.shift()
    }
}

/// A Java value. Floats are held as their bits; `boolean`, `byte`, `char` and `short` are extended to `Int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Int(i32),
    Long(i64),
    Float(u32),
    Double(u64),
    Null,
    Object(ObjectId),
}

/// What never changes about a loaded class.
#[derive(Clone, Copy, Debug)]
pub struct ClassInfo<'a> {
    /// As in class files: `java/lang/String`, `[I`, and `int` for a primitive type.
    pub name: &'a str,
    /// `None` for `Object` and primitive types.
    pub superclass: Option<ClassId>,
    /// For an array class: what its elements hold, and their class (a primitive type's too).
    pub component: Option<(Storage, ClassId)>,
    pub is_interface: bool,
    pub is_primitive: bool,
    /// `ACC_ABSTRACT`. Ignored for arrays and primitive types.
    pub is_abstract: bool,
    /// `ACC_FINAL`. Ignored for arrays and primitive types.
    pub is_final: bool,
    pub is_finalizable: bool,
    /// The word at `layout::class::INSTANCE_SIZE`.
    pub instance_size: u32,
    /// The word at `layout::class::CHECK_OFFSET`.
    pub check_offset: u32,
    /// For an interface: where its probe of an itable starts.
    pub interface_hash: u32,
    /// Whether not even reflection changes its final instance fields: a record or a hidden class.
    pub has_trusted_finals: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct MethodInfo<'a> {
    pub holder: ClassId,
    pub name: &'a str,
    pub descriptor: &'a [u8],
    /// The class file's `access_flags`.
    pub flags: u16,
    /// Whether the boot loader defined the holder. Only such methods are intrinsics.
    pub is_boot: bool,
    /// `@ForceInline` or `@LambdaForm.Compiled`, where the holder is trusted with it.
    pub force_inline: bool,
    /// `@DontInline`, `@ReservedStackAccess`, or any other reason to keep a frame of its own.
    pub dont_inline: bool,
    /// `@CallerSensitive`.
    pub is_caller_sensitive: bool,
    /// Whether `Reflection.getCallerClass` skips its frames: `Method.invoke`, accessors and lambda forms.
    pub is_reflection_frame: bool,
}

/// A resolved field. A static field lies in its holder's mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub holder: ClassId,
    pub name: &'a str,
    pub descriptor: &'a [u8],
    pub offset: u32,
    pub storage: Storage,
    pub is_volatile: bool,
    pub is_final: bool,
    /// `@Stable`, where the holder is trusted with it.
    pub is_stable: bool,
}

/// How a call finds its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dispatch {
    /// The resolved method itself: static, special, private or final.
    Direct,
    Virtual {
        index: u32,
    },
    /// `interface` declares the method, and `hash` is where its probe of an itable starts.
    Interface {
        interface: ClassId,
        hash: u32,
        index: u32,
    },
}

/// A resolved call. `invokedynamic`, `MethodHandle.invoke` and `invokeExact`, and `VarHandle` accesses
/// give their static adapter. `invokeBasic` and `linkTo*` give the native method itself.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub method: MethodId,
    pub dispatch: Dispatch,
    /// The class that the call names. For `invokeinterface`, the receiver must implement it.
    pub named_class: ClassId,
    /// Passed after the other arguments.
    pub appendix: Option<ObjectId>,
}

/// The classes that reached a call, cast or `instanceof`.
#[derive(Clone, Copy, Debug, Default)]
pub struct TypeProfile {
    /// The commonest, in that order.
    pub classes: [Option<(ClassId, u32)>; Self::CLASSES],
    pub others: u32,
    pub null_seen: bool,
}

impl TypeProfile {
    pub const CLASSES: usize = 4;
}

/// The compiler's view of the virtual machine, for the length of one compilation.
pub trait Vm {
    /// Whether a debugger may read any assigned local, and must see each exception in the interpreter.
    fn is_debugged(&self) -> bool {
        false
    }

    fn class(&self, class: ClassId) -> ClassInfo<'_>;
    fn is_initialized(&self, class: ClassId) -> bool;
    fn is_subtype(&self, sub: ClassId, sup: ClassId) -> bool;
    /// The class that the loader of `context` (the boot loader for `None`) already knows by this name,
    /// which may be an array's. It only sharpens types, so `None` is always allowed with a context.
    /// The boot loader must find the primitive arrays, and every class that it has loaded.
    fn find_class(&self, context: Option<ClassId>, name: &[u8]) -> Option<ClassId>;
    /// The class of arrays of `component`. It may be made now, as that runs no Java code.
    fn array_class(&self, component: ClassId) -> Option<ClassId>;
    /// Every instance field, with inherited and injected ones (`MemberName.vmtarget` as an `int`).
    fn instance_fields(&self, class: ClassId) -> Vec<Field<'_>>;

    fn method(&self, method: MethodId) -> MethodInfo<'_>;
    /// Whether a [`crate::Symbol::Kernel`] stands in for the method's code.
    fn has_kernel(&self, _: MethodId) -> bool {
        false
    }
    /// The code that the interpreter runs, free of `jsr`. `None` for native and abstract methods.
    fn code(&self, method: MethodId) -> Option<crate::Bytecode<'_>>;

    // The operand of the bytecode `at`, which is constant-pool entry `index`. Each gives `None` until
    // the entry is resolved, and whenever running that bytecode would throw a linkage error.

    /// For `new`, `anewarray` (the component), `multianewarray`, `checkcast`, `instanceof` and handlers
    /// (`at` is then the handler's first bytecode).
    fn resolved_class(&self, at: At, index: u16) -> Option<ClassId>;
    fn resolved_field(&self, at: At, index: u16) -> Option<Field<'_>>;
    fn resolved_call(&self, at: At, index: u16) -> Option<Call>;
    /// For `ldc`. Numbers are always resolved.
    fn resolved_constant(&self, at: At, index: u16) -> Option<Constant>;

    /// What a call of `method` runs on an instance of exactly `receiver`. `None` if that would throw.
    fn select(&self, receiver: ClassId, method: MethodId) -> Option<MethodId>;
    /// The one method that a call of `method` runs on every loaded subtype of `receiver`, if there is
    /// just one. Loading a class that breaks this must invalidate the code.
    fn sole_target(&self, receiver: ClassId, method: MethodId) -> Option<MethodId>;
    /// The only loaded subtype of `class`, itself included, that is neither abstract nor an interface.
    /// Loading another must invalidate the code. It is never asked of an array class.
    fn sole_concrete_subtype(&self, class: ClassId) -> Option<ClassId>;

    fn mirror(&self, class: ClassId) -> ObjectId;
    /// The class that `object` stands for, if it is a `java.lang.Class`.
    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId>;
    fn class_of(&self, object: ObjectId) -> ClassId;
    fn array_length(&self, array: ObjectId) -> i32;
    /// The value of a static field that will not change: a `final` one of an initialized class (but not
    /// `System.in`, `out` and `err`), or a `@Stable` one that is no longer zero.
    fn static_constant(&self, field: &Field<'_>) -> Option<Constant>;
    /// The value of an instance field that will not change: a trusted `final` one (of a record, a hidden
    /// class, a box, `String` or `java.lang.invoke`, but not the target of a call site that can change),
    /// or a `@Stable` one that is no longer zero.
    fn field_constant(&self, object: ObjectId, field: &Field<'_>) -> Option<Constant>;
    /// An element, unless it is still zero. It is asked only within the bounds of a `@Stable` array.
    fn stable_element(&self, array: ObjectId, index: i32) -> Option<Constant>;
    /// What `invokeBasic` calls on this method handle: `form.vmentry.vmtarget`.
    fn handle_target(&self, handle: ObjectId) -> Option<MethodId>;
    /// What `linkTo*` calls for this `MemberName`; `named_class` is its `clazz`.
    fn member_target(&self, member: ObjectId) -> Option<Call>;

    // Profiles only steer bets that the code checks, so they are no dependencies.

    /// How often the method was entered in a tier that profiles.
    fn invocations(&self, method: MethodId) -> u32;
    /// The cells of a conditional branch or switch, in the order of `layout::profile`. Empty if there are none.
    fn branch_counts(&self, at: At) -> SmallVec<u32, 4>;
    fn type_profile(&self, at: At) -> TypeProfile;
    /// How often this bet was lost at this bytecode. It must grow with each deoptimization that names it.
    fn traps(&self, at: At, reason: Reason) -> u32;
    /// The index of the bytecode's first profile cell, for code that keeps profiling.
    fn profile_cell(&self, at: At) -> Option<u32>;
    /// The size in bytes of the method's optimized code, if it has some.
    fn optimized_size(&self, method: MethodId) -> Option<u32>;

    /// Prints IR dumps and inlining decisions.
    fn log(&self, text: &str);
    /// Whether the optimizing tier is to keep notes, which do not change the code.
    fn wants_notes(&self) -> bool {
        false
    }
    fn receive_notes(&self, _: crate::notes::Notes) {}
}
