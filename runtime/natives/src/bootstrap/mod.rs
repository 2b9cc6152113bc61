//! Links the commonest `invokedynamic` sites without `java.lang.invoke`.
//!
//! The library's first lambda or concatenation loads some two hundred classes and runs millions of
//! bytecodes, only to write a small class. For the bootstrap methods that `javac` uses, that class
//! is written here instead, and it behaves as the library's would.
//!
//! Invariant: only a site that the library would link is linked here. On anything unusual, and on any
//! error, the answer is `None`. The library then does the work, and reports the error in its own words.

mod assembler;
mod concat;
mod lambda;
mod record;
mod switch;

use rjit_classfile::{Constant, DynamicRef, MethodDescriptor, ReferenceKind};
use rjit_vm::class::define::{Definition, Hidden, MIRROR_PROTECTION_DOMAIN};
use rjit_vm::{Class, Handle, Method, Thread, vm};

/// The name of every adapter. Reflection leaves it out.
pub const ADAPTER: &[u8] = b"$link$";

/// A static method that takes the site's arguments, and then the object if there is one.
type Adapter = (&'static Method, Option<Handle>);

/// A method descriptor with its classes.
struct Signature {
    descriptor: &'static [u8],
    parameters: Vec<&'static Class>,
    result: &'static Class,
}

struct Site {
    caller: &'static Class,
    name: &'static [u8],
    signature: Signature,
    /// The constant-pool indices of the static arguments.
    arguments: Vec<u16>,
}

impl Signature {
    /// Loads the classes as resolving a `MethodType` does.
    fn resolve(thread: &mut Thread, caller: &'static Class, descriptor: &'static [u8]) -> Option<Self> {
        let mut resolve =
            |text| caller.loader().resolve_type(thread, text).ok().filter(|class| caller.can_access_class(class));
        let parsed = MethodDescriptor::new(descriptor);
        let parameters = parsed.parameters().map(&mut resolve).collect::<Option<_>>()?;
        Some(Self { descriptor, parameters, result: resolve(parsed.result())? })
    }
}

impl Site {
    fn constant(&self, position: usize) -> Option<Constant<'static>> {
        self.caller.pool().get(*self.arguments.get(position)?)
    }

    fn string(&self, position: usize) -> Option<&'static [u8]> {
        if let Constant::String(text) = self.constant(position)? { Some(text) } else { None }
    }

    fn class(&self, thread: &mut Thread, position: usize) -> Option<&'static Class> {
        let Constant::Class(_) = self.constant(position)? else { return None };
        self.caller.resolve_class(thread, self.arguments[position]).ok()
    }

    /// Defines and links a hidden class that shares the caller's nest and lifetime.
    fn define_nestmate(&self, thread: &mut Thread, bytes: Vec<u8>) -> Option<&'static Class> {
        let hidden = Hidden { nest_host: Some(self.caller.nest_host(thread).ok()?), is_strong: true, class_data: None };
        let protection_domain =
            self.caller.mirror(thread).reference(&MIRROR_PROTECTION_DOMAIN).map(|it| thread.handle(it));
        let source = vm().options.log.class_load.then(|| self.caller.to_string());
        let how = Definition { name: None, protection_domain, source: source.as_deref(), hidden: Some(hidden) };
        let class = self.caller.loader().define(thread, bytes.into(), &how).ok()?;
        class.link(thread).ok().map(|()| class)
    }
}

fn adapter_in(class: &'static Class) -> Option<Adapter> {
    Some((class.methods().iter().find(|method| method.name() == ADAPTER)?, None))
}

fn try_linking(thread: &mut Thread, caller: &'static Class, dynamic: &DynamicRef<'static>) -> Option<Adapter> {
    let bootstrap = caller.bootstrap_method(dynamic.bootstrap)?;
    let Constant::MethodHandle(ReferenceKind::InvokeStatic, index) = caller.pool().get(bootstrap.handle)? else {
        return None;
    };
    let method = caller.pool().member(index).filter(|method| !method.is_interface)?;
    let rest = method
        .descriptor
        .strip_prefix(b"(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/")?;
    let link = match (method.class_name, method.name, rest) {
        (b"java/lang/invoke/LambdaMetafactory", b"metafactory", lambda::PLAIN) => lambda::link_plain,
        (b"java/lang/invoke/LambdaMetafactory", b"altMetafactory", lambda::WITH_FLAGS) => lambda::link_with_flags,
        (b"java/lang/invoke/StringConcatFactory", b"makeConcatWithConstants", concat::PARAMETERS) => concat::link,
        (b"java/lang/runtime/ObjectMethods", b"bootstrap", record::PARAMETERS) => record::link,
        (b"java/lang/runtime/SwitchBootstraps", b"typeSwitch", switch::PARAMETERS) => switch::link_types,
        (b"java/lang/runtime/SwitchBootstraps", b"enumSwitch", switch::PARAMETERS) => switch::link_enum,
        _ => return None,
    };
    let signature = Signature::resolve(thread, caller, dynamic.descriptor)?;
    link(thread, &Site { caller, name: dynamic.name, signature, arguments: bootstrap.arguments.iter().collect() })
}

pub fn link(thread: &mut Thread, caller: &'static Class, dynamic: &DynamicRef<'static>) -> Option<Adapter> {
    // Another class cannot name a hidden one. The properties ask the library to change or dump its classes.
    let is_steered =
        vm().options.properties.iter().any(|(key, _)| key.as_encoded_bytes().starts_with(b"jdk.internal.lambda."));
    if !vm().options.direct_linking || caller.is_hidden() || is_steered {
        return None;
    }
    let adapter = try_linking(thread, caller, dynamic);
    thread.take_exception();
    adapter
}
