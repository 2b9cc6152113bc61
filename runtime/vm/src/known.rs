//! Classes, methods and fields of the class library that the runtime names. Each is looked up on first
//! use; a library that lacks one is not supported, which is fatal.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::metadata::{self, Link};
use crate::{Class, Handle, JResult, Method, Thread, Value, fatal, vm};

/// Declares [`KnownClass`] statics: `NAME = "java/lang/Name";`.
#[macro_export]
macro_rules! known_classes {
    ($($visibility:vis $name:ident = $class:literal;)*) => {
        $($visibility static $name: $crate::known::KnownClass = $crate::known::KnownClass::new($class);)*
    };
}

/// Declares [`KnownMethod`] statics: `NAME = "java/lang/Class" "name" "(I)V";`.
#[macro_export]
macro_rules! known_methods {
    ($($visibility:vis $name:ident = $class:literal $method:literal $descriptor:literal;)*) => {
        $($visibility static $name: $crate::known::KnownMethod = $crate::known::KnownMethod::new($class, $method, $descriptor);)*
    };
}

/// Declares [`KnownField`] statics: `NAME: i32 = "java/lang/Class" "name";`. A `boolean` is a `u8`.
#[macro_export]
macro_rules! known_fields {
    ($($visibility:vis $name:ident: $type:ty = $class:literal $field:literal;)*) => {
        $($visibility static $name: $crate::known::KnownField<$type> = $crate::known::KnownField::new($class, $field);)*
    };
}

known_classes! {
    pub OBJECT = "java/lang/Object";
    pub CLASS = "java/lang/Class";
    pub STRING = "java/lang/String";
    pub CLONEABLE = "java/lang/Cloneable";
    pub SERIALIZABLE = "java/io/Serializable";
    pub THROWABLE = "java/lang/Throwable";
}

pub struct KnownClass {
    name: &'static str,
    class: Link<Class>,
}

impl KnownClass {
    pub const fn new(name: &'static str) -> Self {
        Self { name, class: Link::empty() }
    }

    /// The class, if the boot loader has loaded it.
    #[inline]
    pub fn if_loaded(&self) -> Option<&'static Class> {
        self.class
            .get()
            .or_else(|| vm().boot_loader().find_loaded(self.name.as_bytes()).inspect(|class| self.bind(class)))
    }

    pub(crate) fn bind(&self, class: &'static Class) {
        self.class.set(Some(class));
    }

    #[inline]
    pub fn load(&self, thread: &mut Thread) -> JResult<&'static Class> {
        self.class.get().map_or_else(|| self.load_slowly(thread), Ok)
    }

    #[cold]
    fn load_slowly(&self, thread: &mut Thread) -> JResult<&'static Class> {
        let class = vm().boot_loader().load(thread, self.name.as_bytes())?;
        let class = class.unwrap_or_else(|| fatal(format_args!("the class library has no {}", self.name)));
        self.bind(class);
        Ok(class)
    }

    pub fn initialize(&self, thread: &mut Thread) -> JResult<&'static Class> {
        let class = self.load(thread)?;
        class.initialize(thread).map(|()| class)
    }

    /// An instance on which no constructor has run.
    pub fn allocate(&self, thread: &mut Thread) -> JResult<Handle> {
        let class = self.initialize(thread)?;
        thread.new_instance(class)
    }
}

pub struct KnownMethod {
    class: KnownClass,
    name: &'static str,
    descriptor: &'static str,
    method: Link<Method>,
}

impl KnownMethod {
    pub const fn new(class: &'static str, name: &'static str, descriptor: &'static str) -> Self {
        Self { class: KnownClass::new(class), name, descriptor, method: Link::empty() }
    }

    /// The method, with its class initialized.
    pub fn get(&self, thread: &mut Thread) -> JResult<&'static Method> {
        let class = self.class.initialize(thread)?;
        Ok(self.method.get().unwrap_or_else(|| {
            let method = class.find_method(self.name.as_bytes(), self.descriptor.as_bytes());
            self.method.set(method);
            method.unwrap_or_else(|| {
                fatal(format_args!("the class library has no {class}.{}{}", self.name, self.descriptor))
            })
        }))
    }

    /// Calls it, by virtual dispatch where it can be overridden.
    pub fn call(&self, thread: &mut Thread, arguments: &[Value]) -> JResult<Value> {
        let method = self.get(thread)?;
        if method.is_static() { thread.call(method, arguments) } else { thread.call_virtual(method, arguments) }
    }

    /// Makes an object with this constructor.
    pub fn construct(&self, thread: &mut Thread, arguments: &[Value]) -> JResult<Handle> {
        let constructor = self.get(thread)?;
        thread.construct(constructor, arguments)
    }
}

/// The type of a [`KnownField`] that holds a reference.
#[repr(transparent)]
pub struct Reference(u32);

/// An instance field. For a static one, use [`Class::field_named`] with `Obj::load_field` on the mirror.
pub struct KnownField<T> {
    class: &'static str,
    name: &'static str,
    /// The declaring class's address, above the offset.
    place: AtomicU64,
    /// The same for the first lasting class that was asked about, which mostly is the only one.
    usual: AtomicU64,
    contents: PhantomData<fn() -> T>,
}

impl<T: 'static> KnownField<T> {
    pub const fn new(class: &'static str, name: &'static str) -> Self {
        Self { class, name, place: AtomicU64::new(0), usual: AtomicU64::new(0), contents: PhantomData }
    }

    /// The field's offset in an instance of `class`. Panics if that has no such field.
    #[inline]
    pub fn offset_in(&self, class: &'static Class) -> u32 {
        let usual = self.usual.load(Relaxed);
        if (usual >> 32) as u32 == class.address() { usual as u32 } else { self.offset_in_unusual(class) }
    }

    #[inline(never)]
    fn offset_in_unusual(&self, class: &'static Class) -> u32 {
        let place = self.place.load(Relaxed);
        // SAFETY: the address is that of a boot class, which is never unloaded.
        let is_known = place != 0 && class.is_subtype_of(unsafe { metadata::at((place >> 32) as u32) });
        if is_known { place as u32 } else { self.look_up(class) }
    }

    #[cold]
    fn look_up(&self, class: &'static Class) -> u32 {
        let is_reference = std::any::TypeId::of::<T>() == std::any::TypeId::of::<Reference>();
        let field = (class.ancestry().find(|class| class.is_boot_class(self.class)))
            .and_then(|holder| holder.field_named(self.name))
            .filter(|field| !field.is_static() && field.size() as usize == size_of::<T>())
            .filter(|field| is_reference == (field.java_type() == rjit_classfile::JavaType::Reference))
            .unwrap_or_else(|| panic!("a {class} has no field {}.{} of the expected type", self.class, self.name));
        let place_in = |class: &Class| u64::from(class.address()) << 32 | u64::from(field.offset());
        self.place.store(place_in(field.class()), Relaxed);
        self.usual.store(place_in(if class.is_unloadable() { field.class() } else { class }), Relaxed);
        field.offset()
    }
}

known_fields! {
    pub THREAD_NAME: Reference = "java/lang/Thread" "name";
    pub THREAD_ID: i64 = "java/lang/Thread" "tid";
}
