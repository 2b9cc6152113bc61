//! Calling Java from Rust, and the values that pass between them.

use rjit_classfile::JavaType;
use smallvec::SmallVec;

use crate::interpreter::activation;
use crate::known::KnownMethod;
use crate::{Class, Handle, JResult, Method, Obj, Thread};

/// `boolean`, `byte`, `char` and `short` are `Int`s.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Object(Option<Handle>),
}

macro_rules! conversions {
    ($($type:ty => $variant:ident,)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! { bool => Int, i32 => Int, i64 => Long, f32 => Float, f64 => Double, Handle => Object, Option<Handle> => Object, }

impl Value {
    pub const NULL: Self = Self::Object(None);

    /// Panics on any other kind of value, as does [`Self::int`].
    pub fn object(self) -> Option<Handle> {
        let Self::Object(object) = self else { panic!("expected an object, found {self:?}") };
        object
    }

    pub fn int(self) -> i32 {
        let Self::Int(value) = self else { panic!("expected an int, found {self:?}") };
        value
    }

    /// As an interpreter slot holds it. An object's address is good only until the next safepoint.
    #[inline]
    pub fn to_slot(self, thread: &Thread) -> u64 {
        match self {
            Self::Void | Self::Object(None) => 0,
            Self::Int(value) => value as u64,
            Self::Long(value) => value as u64,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Object(Some(object)) => object.get(thread).address() as u64,
        }
    }

    /// Narrow types are cut to their width.
    ///
    /// # Safety
    /// For a reference, `bits` is 0 or an object's current address.
    #[inline(always)]
    pub unsafe fn from_slot(thread: &Thread, java_type: JavaType, bits: u64) -> Self {
        match java_type {
            JavaType::Void => Self::Void,
            JavaType::Boolean => Self::Int((bits as u8 != 0).into()),
            JavaType::Byte => Self::Int((bits as i8).into()),
            JavaType::Char => Self::Int((bits as u16).into()),
            JavaType::Short => Self::Int((bits as i16).into()),
            JavaType::Int => Self::Int(bits as i32),
            JavaType::Long => Self::Long(bits as i64),
            JavaType::Float => Self::Float(f32::from_bits(bits as u32)),
            JavaType::Double => Self::Double(f64::from_bits(bits)),
            // SAFETY: passed on from the caller.
            JavaType::Reference => Self::Object(unsafe { Obj::at(bits as usize) }.map(|object| thread.handle(object))),
        }
    }
}

macro_rules! boxes {
    ($($type:ident $class:literal $letter:literal,)*) => {
        static BOXES: [(JavaType, &str, KnownMethod); 8] =
            [$((JavaType::$type, $class, KnownMethod::new($class, "valueOf", concat!("(", $letter, ")L", $class, ";"))),)*];
    };
}

boxes! {
    Boolean "java/lang/Boolean" "Z",
    Byte "java/lang/Byte" "B",
    Char "java/lang/Character" "C",
    Short "java/lang/Short" "S",
    Int "java/lang/Integer" "I",
    Long "java/lang/Long" "J",
    Float "java/lang/Float" "F",
    Double "java/lang/Double" "D",
}

impl Class {
    /// The primitive type that this class is the box of.
    pub fn boxed_type(&self) -> Option<JavaType> {
        BOXES.iter().find(|row| self.is_boot_class(row.1)).map(|row| row.0)
    }
}

impl Thread {
    /// Runs exactly `method`. The arguments, receiver first, must suit it, and a static method's class
    /// must be initialized. No exception may be pending.
    pub fn call(&mut self, method: &'static Method, arguments: &[Value]) -> JResult<Value> {
        self.check_stack()?;
        let mut slots = SmallVec::<u64, 8>::new();
        for argument in arguments {
            slots.push(argument.to_slot(self));
            if matches!(argument, Value::Long(_) | Value::Double(_)) {
                slots.push(0);
            }
        }
        assert_eq!(slots.len(), method.argument_slots(), "wrong arguments for {method}");
        // SAFETY: the slots suit the method, which returns bits of its result type.
        unsafe { activation::call(self, method, &slots).map(|bits| Value::from_slot(self, method.result(), bits)) }
    }

    /// As [`Self::call`], for a method whose first argument is the object at `first`. The result is as a slot holds it.
    ///
    /// # Safety
    /// The other arguments are at their [offsets](crate::native::Source::offset), and the references are current.
    #[inline(always)]
    pub unsafe fn call_prepared(&mut self, method: &'static Method, first: usize) -> JResult<u64> {
        self.check_stack()?;
        self.registers.integers[1] = first as u64;
        let entry = method.compiled_entry().unwrap_or(crate::arch::activation_code().start);
        // SAFETY: the interpreter's entry serves any method, and the rest is passed on from the caller.
        unsafe { activation::call_entry(self, method, entry) }
    }

    /// Calls `method` as `invokevirtual` or `invokeinterface` would, with their checks of the receiver.
    pub fn call_virtual(&mut self, method: &'static Method, arguments: &[Value]) -> JResult<Value> {
        let Some(receiver) = arguments[0].object() else { return Err(self.throw_null_pointer()) };
        let class = receiver.get(self).class();
        match class.select(method) {
            Some(target) => self.call(target, arguments),
            None => Err(self.throw_unimplemented_interface(class, method.class())),
        }
    }

    /// Makes an object of the constructor's class, which must be initialized and instantiable.
    pub fn construct(&mut self, constructor: &'static Method, arguments: &[Value]) -> JResult<Handle> {
        let object = self.new_instance(constructor.class())?;
        let arguments: SmallVec<Value, 8> = [object.into()].into_iter().chain(arguments.iter().copied()).collect();
        self.call(constructor, &arguments).map(|_| object)
    }

    /// Boxes a value of a primitive type through `valueOf`. A reference stays as it is, and void is null.
    pub fn box_value(&mut self, java_type: JavaType, value: Value) -> JResult<Option<Handle>> {
        match (BOXES.iter().find(|row| row.0 == java_type), value) {
            (Some((_, _, value_of)), _) => value_of.call(self, &[value]).map(Value::object),
            (None, Value::Object(object)) => Ok(object),
            (None, _) => Ok(None),
        }
    }

    /// The type and value in a box, or `None` for any other object.
    pub fn unbox(&self, object: Obj<'_>) -> Option<(JavaType, Value)> {
        let java_type = object.class().boxed_type()?;
        let bits = object.load_field(object.class().field_named("value")?);
        // SAFETY: the type is primitive.
        Some((java_type, unsafe { Value::from_slot(self, java_type, bits) }))
    }

    pub(crate) fn box_of_class(&mut self, class: &Class, bits: u64) -> JResult<Handle> {
        let java_type = class.boxed_type().expect("only boxes are cached");
        // SAFETY: the type is primitive.
        let value = unsafe { Value::from_slot(self, java_type, bits) };
        // A frame may be rebuilt at the very end of the stack, and `valueOf` must not fail for that.
        self.with_reserved_stack(|thread| Ok(thread.box_value(java_type, value)?.expect("valueOf gives a box")))
    }
}
