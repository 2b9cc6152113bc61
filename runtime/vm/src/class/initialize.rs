//! Linking and initialization, as chapter 5 of the JVM specification orders them.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use parking_lot::{Condvar, Mutex};
use rjit_classfile::{Constant, mutf8};

use super::{Class, Method, State};
use crate::known::THREAD_NAME;
use crate::{Handle, JResult, Thread, Thrown, errors, known_methods, vm};

known_methods! {
    WRAP_IN_ERROR = "java/lang/ExceptionInInitializerError" "<init>" "(Ljava/lang/Throwable;)V";
}

/// Guards the steps between initialization states, for all classes.
static STATES: Mutex<()> = Mutex::new(());
static STATE_CHANGED: Condvar = Condvar::new();

impl Class {
    /// Verifies and prepares the class, after its supertypes. Threads may do this side by side.
    pub fn link(&'static self, thread: &mut Thread) -> JResult<()> {
        if self.state() != State::Loaded {
            return Ok(());
        }
        thread.check_stack()?;
        let supertypes = || self.superclass.into_iter().chain(self.interfaces.iter().copied());
        supertypes().try_for_each(|supertype| supertype.link(thread))?;
        thread.scope(|thread| crate::link::verify::verify(thread, self))?;

        self.fill_interface_tables();
        let mut ties = self.ties.lock();
        if !std::mem::replace(&mut ties.is_among_subtypes, true) {
            supertypes().for_each(|supertype| supertype.ties.lock().subtypes.push(self));
        }
        drop(ties);
        self.constrain_overrides(thread)?;
        vm().tiers().inspect(|tiers| tiers.class_linked(thread, self));
        // Another thread may have got further meanwhile.
        if self.state.compare_exchange(State::Loaded as u8, State::Linked as u8, AcqRel, Relaxed).is_ok() {
            crate::lookahead::note_link(self);
            crate::agent::notify(thread, crate::agent::Event::ClassLinked(self));
        }
        Ok(())
    }

    /// A method and one that it overrides must agree on the classes in their descriptor.
    fn constrain_overrides(&'static self, thread: &mut Thread) -> JResult<()> {
        if self.loader.is_boot() || self.is_interface() {
            return Ok(());
        }
        let inherited = self.superclass.into_iter().flat_map(Class::virtual_methods).zip(self.virtual_methods());
        let implemented = self.all_interfaces.iter().flat_map(|interface| interface.methods);
        let implemented = implemented.filter_map(|method| Some((method, self.select(method)?)));
        let violation = |(above, own): (&'static Method, &'static Method)| {
            let name = own.class().loader.constrain(above.class().loader, own.descriptor()).err()?;
            Some((above, own, name))
        };
        let differ = |(above, own): &(&Method, &Method)| above.class().loader != own.class().loader;
        let Some((above, own, name)) = inherited.chain(implemented).filter(differ).find_map(violation) else {
            return Ok(());
        };
        let message = format!(
            "loader constraint violation for class {self}: when selecting overriding method '{}' the class loader {} of the \
             selected method's type {} and the class loader {} for its super type {} have different Class objects for the \
             type {} used in the signature ({})",
            own.source_form(),
            own.class().loader.describe(thread),
            own.class(),
            above.class().loader.describe(thread),
            above.class(),
            rjit_classfile::descriptor::binary_name(name),
            own.class().describe_modules(above.class(), thread),
        );
        Err(thread.throw(&errors::LINKAGE, message))
    }

    /// Returns once the class is initialized, or at once if this thread is initializing it.
    #[inline]
    pub fn initialize(&'static self, thread: &mut Thread) -> JResult<()> {
        if self.is_initialized() { Ok(()) } else { thread.scope(|thread| self.initialize_slowly(thread)) }
    }

    #[cold]
    fn initialize_slowly(&'static self, thread: &mut Thread) -> JResult<()> {
        self.link(thread)?;
        let own = thread.peer().index();
        loop {
            let states = STATES.lock();
            match self.state() {
                State::Initialized => return Ok(()),
                State::Initializing if self.initializing_thread.load(Relaxed) == own => return Ok(()),
                State::Initializing => {
                    drop(states);
                    thread.blocking(|| {
                        STATE_CHANGED.wait_while(&mut STATES.lock(), |()| self.state() == State::Initializing)
                    });
                }
                State::Erroneous => {
                    drop(states);
                    let cause = self.ties.lock().initialization_error;
                    let cause = cause.and_then(|root| thread.rooted(root)).map(|cause| thread.handle(cause));
                    let message = format_args!("Could not initialize class {self}");
                    return Err(thread.throw_caused(&errors::NO_CLASS_DEF_FOUND, message, cause));
                }
                State::Loaded | State::Linked => {
                    self.initializing_thread.store(own, Relaxed);
                    self.state.store(State::Initializing as u8, Release);
                    break;
                }
            }
        }

        let result = self.run_initializers(thread).map_err(|_| self.fail(thread));
        let states = STATES.lock();
        self.state.store(if result.is_ok() { State::Initialized } else { State::Erroneous } as u8, Release);
        drop(states);
        STATE_CHANGED.notify_all();
        result
    }

    fn run_initializers(&'static self, thread: &mut Thread) -> JResult<()> {
        thread.check_stack()?;
        if self.newest().has_constant_fields {
            self.set_constant_fields(thread)?;
        }
        if !self.is_interface() {
            self.superclass.map_or(Ok(()), |superclass| superclass.initialize(thread))?;
            self.initialize_interfaces_with_defaults(thread)?;
        }
        let Some(initializer) = self.initializer.get() else { return Ok(()) };
        thread.call(initializer, &[])?;
        vm().hooks().initializer_ran(thread, self)
    }

    fn initialize_interfaces_with_defaults(&self, thread: &mut Thread) -> JResult<()> {
        for interface in self.interfaces {
            interface.initialize_interfaces_with_defaults(thread)?;
            if interface.has_defaults {
                interface.initialize(thread)?;
            }
        }
        Ok(())
    }

    fn set_constant_fields(&'static self, thread: &mut Thread) -> JResult<()> {
        for field in self.fields().iter().filter(|field| field.is_static()) {
            let bits = match field.attributes_in(self.newest()).constant_value(self.newest().pool()) {
                Some(Constant::Integer(value)) => value as u64,
                Some(Constant::Long(value)) => value as u64,
                Some(Constant::Float(value)) => value.to_bits().into(),
                Some(Constant::Double(value)) => value.to_bits(),
                Some(Constant::String(text)) => thread.intern_utf8(text)?.get(thread).address() as u64,
                _ => continue,
            };
            // SAFETY: the class file's format allows a string only for a field of that type.
            unsafe { self.mirror(thread).store_field(field, bits) };
        }
        Ok(())
    }

    /// Remembers why initialization failed, and turns an exception into the error that the user gets.
    fn fail(&self, thread: &mut Thread) -> Thrown {
        let is_error = thread.is_throwing(&errors::ERROR);
        let cause = thread.take_exception().expect("the initializer threw");
        match self.summarize_failure(thread, cause) {
            Ok(summary) => {
                let root = self.retain(summary.get(thread));
                self.ties.lock().initialization_error = Some(root);
            }
            Err(_) => drop(thread.take_exception()),
        }
        let error = if is_error { Ok(cause) } else { WRAP_IN_ERROR.construct(thread, &[cause.into()]) };
        error.map_or_else(|thrown| thrown, |error| thread.throw_object(error))
    }

    /// Initializes the class for reflection or JNI to make an instance. Throws unless it can have plain ones.
    pub fn prepare_for_instances(&'static self, thread: &mut Thread) -> JResult<()> {
        crate::known_classes!(INSTANTIATION = "java/lang/InstantiationException";);
        match self {
            _ if self.is_primitive() => Err(thread.throw_bare(&INSTANTIATION)),
            _ if !self.is_instantiable() => Err(thread.throw(&INSTANTIATION, self)),
            _ if self.is_mirror_class() => Err(thread.throw_named("java/lang/IllegalAccessException", self)),
            _ => self.initialize(thread),
        }
    }

    /// An error with the cause's text and stack trace, which keeps none of its objects alive.
    fn summarize_failure(&self, thread: &mut Thread, cause: Handle) -> JResult<Handle> {
        known_methods! {
            GET_TRACE = "java/lang/Throwable" "getStackTrace" "()[Ljava/lang/StackTraceElement;";
            SET_TRACE = "java/lang/Throwable" "setStackTrace" "([Ljava/lang/StackTraceElement;)V";
        }
        let name =
            thread.java_thread().and_then(|object| object.reference(&THREAD_NAME)).map(|name| name.text().to_string());
        let detail = errors::message_of(cause.get(thread)).map(|message| format!(": {message}")).unwrap_or_default();
        let class = mutf8::to_str(cause.get(thread).class().name).replace('/', ".");
        let message = format!("Exception {class}{detail} [in thread \"{}\"]", name.unwrap_or_default());
        let summary = thread.new_throwable(&errors::EXCEPTION_IN_INITIALIZER, Some(&message))?;
        let trace = GET_TRACE.call(thread, &[cause.into()])?;
        SET_TRACE.call(thread, &[summary.into(), trace])?;
        Ok(summary)
    }
}
