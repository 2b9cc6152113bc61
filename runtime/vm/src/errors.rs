//! Throwing. An exception is pending on its thread, and travels through Rust as `Err(Thrown)`.

use std::fmt::Display;
use std::sync::OnceLock;

use crate::known::{KnownClass, Reference};
use crate::object::string::Text;
use crate::{Class, Global, Handle, Obj, Thread, fatal, known_classes, known_fields, vm};

/// Proof that an exception is pending on the thread.
#[derive(Debug)]
#[must_use]
pub struct Thrown(pub(crate) ());

pub type JResult<T> = Result<T, Thrown>;

known_classes! {
    pub ERROR = "java/lang/Error";
    pub ABSTRACT_METHOD = "java/lang/AbstractMethodError";
    pub ARITHMETIC = "java/lang/ArithmeticException";
    pub ARRAY_INDEX = "java/lang/ArrayIndexOutOfBoundsException";
    pub ARRAY_STORE = "java/lang/ArrayStoreException";
    pub BOOTSTRAP_METHOD = "java/lang/BootstrapMethodError";
    pub CLASS_CAST = "java/lang/ClassCastException";
    pub CLASS_CIRCULARITY = "java/lang/ClassCircularityError";
    pub CLASS_NOT_FOUND = "java/lang/ClassNotFoundException";
    pub EXCEPTION_IN_INITIALIZER = "java/lang/ExceptionInInitializerError";
    pub ILLEGAL_ACCESS = "java/lang/IllegalAccessError";
    pub ILLEGAL_ARGUMENT = "java/lang/IllegalArgumentException";
    pub ILLEGAL_MONITOR_STATE = "java/lang/IllegalMonitorStateException";
    pub INCOMPATIBLE_CLASS_CHANGE = "java/lang/IncompatibleClassChangeError";
    pub INSTANTIATION = "java/lang/InstantiationError";
    pub INTERNAL = "java/lang/InternalError";
    pub INTERRUPTED = "java/lang/InterruptedException";
    pub LINKAGE = "java/lang/LinkageError";
    pub NEGATIVE_ARRAY_SIZE = "java/lang/NegativeArraySizeException";
    pub NO_CLASS_DEF_FOUND = "java/lang/NoClassDefFoundError";
    pub NO_SUCH_FIELD = "java/lang/NoSuchFieldError";
    pub NO_SUCH_METHOD = "java/lang/NoSuchMethodError";
    pub NULL_POINTER = "java/lang/NullPointerException";
    pub OUT_OF_MEMORY = "java/lang/OutOfMemoryError";
    pub SECURITY = "java/lang/SecurityException";
    pub STACK_OVERFLOW = "java/lang/StackOverflowError";
    pub UNSUPPORTED_OPERATION = "java/lang/UnsupportedOperationException";
    pub VERIFY = "java/lang/VerifyError";
}

known_fields! {
    pub(crate) MESSAGE: Reference = "java/lang/Throwable" "detailMessage";
    pub CAUSE: Reference = "java/lang/Throwable" "cause";
}

/// Thrown when there is no room even for a new error.
static SPARE_OUT_OF_MEMORY: OnceLock<Global> = OnceLock::new();

pub fn message_of(throwable: Obj<'_>) -> Option<Text<'_>> {
    throwable.reference(&MESSAGE).map(Obj::text)
}

impl Thread {
    /// Readies the errors that must be made without running Java. Booting calls it once `String` works.
    pub fn prepare_errors(&mut self) -> JResult<()> {
        STACK_OVERFLOW.initialize(self)?;
        let spare = self.new_error_without_constructor(&OUT_OF_MEMORY, Some("Java heap space"))?;
        SPARE_OUT_OF_MEMORY.get_or_init(|| Global::new(spare.get(self)));
        Ok(())
    }

    pub fn throw_object(&mut self, throwable: Handle) -> Thrown {
        self.exception = throwable.get(self).address();
        Thrown(())
    }

    pub fn pending_exception(&self) -> Option<Obj<'_>> {
        // SAFETY: the collector keeps the field current.
        unsafe { Obj::at(self.exception) }
    }

    /// An error if an exception is pending, as native code may have left one.
    #[inline]
    pub fn check(&self) -> JResult<()> {
        if self.exception == 0 { Ok(()) } else { Err(Thrown(())) }
    }

    /// Catches the pending exception.
    pub fn take_exception(&mut self) -> Option<Handle> {
        let exception = self.pending_exception().map(|exception| self.handle(exception));
        self.exception = 0;
        exception
    }

    pub fn is_throwing(&self, class: &KnownClass) -> bool {
        self.pending_exception()
            .zip(class.if_loaded())
            .is_some_and(|(exception, class)| exception.is_instance_of(class))
    }

    pub fn throw(&mut self, class: &KnownClass, message: impl Display) -> Thrown {
        self.throw_caused(class, message, None)
    }

    /// Throws an exception that has no message.
    pub fn throw_bare(&mut self, class: &KnownClass) -> Thrown {
        self.throw_made(|thread| thread.new_throwable(class, None))
    }

    pub fn throw_caused(&mut self, class: &KnownClass, message: impl Display, cause: Option<Handle>) -> Thrown {
        self.throw_made(|thread| {
            let throwable = thread.new_throwable(class, Some(&message.to_string()))?;
            cause.inspect(|cause| throwable.get(thread).set_reference(&CAUSE, Some(cause.get(thread))));
            Ok(throwable)
        })
    }

    /// Throws a boot class that is given by its internal name.
    pub fn throw_named(&mut self, class: &'static str, message: impl Display) -> Thrown {
        self.throw(&KnownClass::new(class), message)
    }

    /// Throws what `make` gives, or else what it throws.
    #[cold]
    pub fn throw_made(&mut self, make: impl FnOnce(&mut Thread) -> JResult<Handle>) -> Thrown {
        self.exception = 0;
        self.scope(|thread| make(thread).map_or_else(|thrown| thrown, |throwable| thread.throw_object(throwable)))
    }

    pub fn new_throwable(&mut self, class: &KnownClass, message: Option<&str>) -> JResult<Handle> {
        if SPARE_OUT_OF_MEMORY.get().is_none() {
            let class = class.load(self)?;
            fatal(format_args!("{class} while booting: {}", message.unwrap_or_default()));
        }
        let class = class.load(self)?;
        let message = message.map(|message| self.new_string(message)).transpose()?;
        self.construct_throwable(class, message)
    }

    /// Runs the constructor that takes the message, or without one the constructor that takes nothing.
    pub fn construct_throwable(&mut self, class: &'static Class, message: Option<Handle>) -> JResult<Handle> {
        let descriptor = if message.is_some() { "(Ljava/lang/String;)V" } else { "()V" };
        let Some(constructor) = class.declared_method(b"<init>", descriptor.as_bytes()) else {
            return Err(self.throw(&NO_SUCH_METHOD, format_args!("{class}: method <init>{descriptor} not found")));
        };
        class.initialize(self)?;
        self.construct(constructor, message.map(Into::into).as_slice())
    }

    fn new_error_without_constructor(&mut self, class: &KnownClass, message: Option<&str>) -> JResult<Handle> {
        let error = class.allocate(self)?;
        let message = message.map(|message| self.new_string(message)).transpose()?;
        error.get(self).set_reference(&MESSAGE, message.map(|message| message.get(self)));
        self.fill_in_stack_trace(error);
        Ok(error)
    }

    /// The message is worked out from the bytecode when it is asked for.
    pub fn throw_null_pointer(&mut self) -> Thrown {
        self.throw_bare(&NULL_POINTER)
    }

    pub fn throw_index(&mut self, index: i32, length: usize) -> Thrown {
        self.throw(&ARRAY_INDEX, format_args!("Index {index} out of bounds for length {length}"))
    }

    pub fn throw_class_cast(&mut self, from: &Class, to: &Class) -> Thrown {
        let places = from.describe_modules(to, self);
        self.throw(&CLASS_CAST, format_args!("class {from} cannot be cast to class {to} ({places})"))
    }

    pub fn throw_stack_overflow(&mut self) -> Thrown {
        self.forget_scoped_values();
        self.throw_made(|thread| thread.new_error_without_constructor(&STACK_OVERFLOW, None))
    }

    pub fn throw_out_of_memory(&mut self, message: &str) -> Thrown {
        let Some(spare) = SPARE_OUT_OF_MEMORY.get() else {
            fatal(format_args!("the heap is too small to boot; raise -Xmx"))
        };
        if self.is_making_out_of_memory {
            return self.throw_object(spare.handle());
        }
        vm().hooks().out_of_memory(self, message);
        self.is_making_out_of_memory = true;
        let thrown = self.throw_made(|thread| thread.new_error_without_constructor(&OUT_OF_MEMORY, Some(message)));
        self.is_making_out_of_memory = false;
        thrown
    }
}
