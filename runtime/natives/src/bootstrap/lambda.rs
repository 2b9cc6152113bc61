//! Lambdas and method references, as `LambdaMetafactory` makes them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rjit_classfile::{Constant, JavaType, MemberRef, ReferenceKind, access};
use rjit_vm::{Class, Method, Thread, known, known_methods, vm};

use super::assembler::{Assembler, MOST_SLOTS, OBJECT, box_name, op, slots};
use super::{Adapter, Signature, Site, adapter_in};

pub const PLAIN: &[u8] = b"MethodType;Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;\
    Ljava/lang/invoke/MethodType;)Ljava/lang/invoke/CallSite;";
pub const WITH_FLAGS: &[u8] = b"MethodType;[Ljava/lang/Object;)Ljava/lang/invoke/CallSite;";

// It returns its argument, which is the one instance of a lambda that captures nothing.
known_methods!(IDENTITY = "java/util/Objects" "requireNonNull" "(Ljava/lang/Object;)Ljava/lang/Object;";);

/// The method that a lambda forwards to.
struct Target {
    kind: ReferenceKind,
    member: MemberRef<'static>,
    named_class: &'static Class,
    method: &'static Method,
    /// With the receiver first.
    parameters: Vec<&'static Class>,
    result: &'static Class,
}

struct Lambda<'a> {
    site: &'a Site,
    name: Vec<u8>,
    target: Target,
    /// The types that the interface's method has for this lambda, before erasure.
    instantiated: Signature,
    /// The interface's method, then its bridges.
    methods: Vec<Signature>,
    interfaces: Vec<&'static Class>,
    is_serializable: bool,
}

fn method_type(thread: &mut Thread, site: &Site, position: usize) -> Option<Signature> {
    let Constant::MethodType(descriptor) = site.constant(position)? else { return None };
    Signature::resolve(thread, site.caller, descriptor)
}

impl Target {
    fn resolve(thread: &mut Thread, site: &Site) -> Option<Self> {
        use ReferenceKind::*;
        let Constant::MethodHandle(kind, index) = site.constant(1)? else { return None };
        let Constant::Method(member) = site.caller.pool().get(index)? else { return None };
        let named_class = site.caller.resolve_class(thread, member.class_index).ok()?;
        if named_class.is_array() || named_class.polymorphic_method(member.name).is_some() {
            return None;
        }
        let Signature { mut parameters, mut result, .. } = Signature::resolve(thread, site.caller, member.descriptor)?;
        let method = site.caller.resolve_method_entry(thread, index).ok()?.method;
        let is_callable = match kind {
            InvokeSpecial => method.is(access::PRIVATE) && method.class() == site.caller,
            NewInvokeSpecial => named_class.is_instantiable(),
            _ => true,
        };
        let is_foreign_protected = method.is(access::PROTECTED) && !site.caller.is_in_package_of(method.class());
        let suits_kind =
            method.is_static() == (kind == InvokeStatic) && method.is_constructor() == (kind == NewInvokeSpecial);
        match kind {
            InvokeStatic => {}
            NewInvokeSpecial => result = named_class,
            _ => parameters.insert(0, named_class),
        }
        (is_callable && suits_kind && !is_foreign_protected).then_some(Self {
            kind,
            member,
            named_class,
            method,
            parameters,
            result,
        })
    }

    fn has_receiver(&self) -> bool {
        !matches!(self.kind, ReferenceKind::InvokeStatic | ReferenceKind::NewInvokeSpecial)
    }

    fn call(&self, code: &mut Assembler) {
        let opcode = match self.kind {
            ReferenceKind::InvokeStatic => op::INVOKESTATIC,
            ReferenceKind::NewInvokeSpecial => op::INVOKESPECIAL,
            _ if self.member.is_interface => op::INVOKEINTERFACE,
            _ => op::INVOKEVIRTUAL,
        };
        let MemberRef { class_name, name, descriptor, is_interface, .. } = self.member;
        let call = if is_interface { Assembler::call_in_interface } else { Assembler::call };
        call(code, opcode, [class_name, name, descriptor]);
    }
}

/// The instruction, if any, of a primitive's identity or widening conversion.
fn widening(from: JavaType, to: JavaType) -> Option<Option<u8>> {
    use JavaType::*;
    Some(match (from, to) {
        _ if from == to => None,
        (Byte, Short) | (Byte | Short | Char, Int) => None,
        (Byte | Short | Char | Int, Long) => Some(op::I2L),
        (Byte | Short | Char | Int, Float) => Some(op::I2F),
        (Byte | Short | Char | Int, Double) => Some(op::I2D),
        (Long, Float) => Some(op::L2F),
        (Long, Double) => Some(op::L2D),
        (Float, Double) => Some(op::F2D),
        _ => return None,
    })
}

/// Whether a value converts without a cast.
fn converts(thread: &mut Thread, from: &'static Class, to: &'static Class) -> bool {
    match (from.is_primitive(), to.is_primitive()) {
        _ if from == to => true,
        _ if from.java_type() == JavaType::Void => false,
        (false, false) => from.is_subtype_of(to),
        (true, false) => {
            vm().boot_loader().resolve(thread, box_name(from.java_type())).is_ok_and(|it| it.is_subtype_of(to))
        }
        (_, true) => widening(from.boxed_type().unwrap_or(from.java_type()), to.java_type()).is_some(),
    }
}

/// Converts the value on the stack, with a cast where it needs one.
fn convert(code: &mut Assembler, from: &'static Class, to: &'static Class) -> Option<()> {
    let unbox = |code: &mut Assembler, class: &[u8], java_type: JavaType| {
        let name = [java_type.name().as_bytes(), b"Value"].concat();
        code.call(op::INVOKEVIRTUAL, [class, &name, &[b'(', b')', java_type.letter()]]);
    };
    let primitive = match (from.java_type(), to.java_type()) {
        (_, JavaType::Void) => return Some(()),
        (JavaType::Void, _) => return None,
        (JavaType::Reference, JavaType::Reference) => {
            if from != to && to.name() != OBJECT {
                code.with_class(op::CHECKCAST, to.name());
            }
            return Some(());
        }
        (primitive, JavaType::Reference) => {
            code.box_value(primitive);
            return Some(());
        }
        (JavaType::Reference, wanted) => {
            let is_number = !matches!(wanted, JavaType::Boolean | JavaType::Char);
            let (class, primitive) = match from.boxed_type() {
                Some(boxed) => (from.name(), boxed),
                None => (if is_number { b"java/lang/Number" } else { box_name(wanted) }, wanted),
            };
            if class != from.name() {
                code.with_class(op::CHECKCAST, class);
            }
            unbox(code, class, primitive);
            primitive
        }
        (primitive, _) => primitive,
    };
    widening(primitive, to.java_type())?.inspect(|&opcode| _ = code.plain(opcode));
    Some(())
}

impl<'a> Lambda<'a> {
    fn new(thread: &mut Thread, site: &'a Site) -> Option<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        Some(Self {
            site,
            methods: vec![method_type(thread, site, 0)?],
            target: Target::resolve(thread, site)?,
            instantiated: method_type(thread, site, 2)?,
            name: match rjit_vm::release::Trait::UnnumberedLambdas.holds() {
                true => [site.caller.name(), b"$$Lambda"].concat(),
                false => [site.caller.name(), format!("$$Lambda${}", COUNT.fetch_add(1, Relaxed)).as_bytes()].concat(),
            },
            interfaces: vec![site.signature.result],
            is_serializable: false,
        })
    }

    fn captured(&self) -> &'a [&'static Class] {
        &self.site.signature.parameters
    }

    /// The rules of `LambdaMetafactory`, and no laxer.
    fn is_valid(&self, thread: &mut Thread) -> bool {
        let Self { target, instantiated, .. } = self;
        let given: Vec<_> = self.captured().iter().chain(&instantiated.parameters).copied().collect();
        let mut pairs = given.iter().zip(&target.parameters).enumerate();
        let arguments_fit = pairs.all(|(index, (&from, &to))| match index {
            0 if target.has_receiver() => from.is_subtype_of(to),
            _ if index < self.captured().len() => from == to,
            _ => converts(thread, from, to),
        });
        let result_fits = match (target.result.java_type(), instantiated.result.java_type()) {
            (_, JavaType::Void) => true,
            (JavaType::Reference, JavaType::Reference) => true,
            (JavaType::Reference, _) if target.result.boxed_type().is_none() => {
                !target.result.is_boot_class("java/lang/Void")
            }
            _ => converts(thread, target.result, instantiated.result),
        };
        let erases = |erased: &Signature| {
            let mut pairs =
                instantiated.parameters.iter().zip(&erased.parameters).chain([(&instantiated.result, &erased.result)]);
            erased.parameters.len() == instantiated.parameters.len()
                && pairs.all(|(own, erased)| own.is_subtype_of(erased))
        };
        given.len() == target.parameters.len()
            && slots(&given) <= MOST_SLOTS
            && arguments_fit
            && result_fits
            && self.methods.iter().all(erases)
            && self.interfaces.iter().all(|interface| interface.is_interface())
            && !self.site.name.iter().any(|byte| b".;[/<>".contains(byte))
    }

    /// The name and descriptor of each captured value's field.
    fn fields(&self) -> impl Iterator<Item = (Vec<u8>, Vec<u8>, JavaType)> {
        self.captured()
            .iter()
            .zip(1..)
            .map(|(class, number)| (format!("arg${number}").into(), class.descriptor(), class.java_type()))
    }

    fn write_creation(&self, code: &mut Assembler) {
        let parameters = self.fields().flat_map(|field| field.1);
        let constructor: Vec<u8> = b"(".iter().copied().chain(parameters).chain(*b")V").collect();
        let mut slot = 1;
        code.load_object(0).call(op::INVOKESPECIAL, [OBJECT, b"<init>", b"()V"]);
        for (name, descriptor, java_type) in self.fields() {
            code.field(&name, &descriptor);
            code.load_object(0).load(java_type, slot).with_field(op::PUTFIELD, [&self.name, &name, &descriptor]);
            slot += usize::from(java_type.slots());
        }
        code.plain(op::RETURN).end_method(access::PRIVATE, b"<init>", &constructor, 3, 0);
        if !self.captured().is_empty() {
            code.with_class(op::NEW, &self.name).plain(op::DUP);
            for (index, class) in self.captured().iter().enumerate() {
                code.load(class.java_type(), slots(&self.captured()[..index]));
            }
            code.call(op::INVOKESPECIAL, [&self.name, b"<init>", &constructor]).return_value(JavaType::Reference);
            code.end_adapter(self.site.signature.descriptor, slot + 1, 0);
        }
    }

    fn write_forwarder(&self, code: &mut Assembler, erased: &Signature) -> Option<()> {
        let target = &self.target;
        if target.kind == ReferenceKind::NewInvokeSpecial {
            code.with_class(op::NEW, target.member.class_name).plain(op::DUP);
        }
        for (name, descriptor, _) in self.fields() {
            code.load_object(0).with_field(op::GETFIELD, [&self.name, &name, &descriptor]);
        }
        for (index, &wanted) in target.parameters[self.captured().len()..].iter().enumerate() {
            let (declared, actual) = (erased.parameters[index], self.instantiated.parameters[index]);
            code.load(declared.java_type(), 1 + slots(&erased.parameters[..index]));
            convert(code, declared, actual)?;
            if !actual.is_subtype_of(wanted) {
                convert(code, actual, wanted)?;
            }
        }
        target.call(code);
        convert(code, target.result, erased.result)?;
        code.return_value(erased.result.java_type());
        code.end_method(access::PUBLIC, self.site.name, erased.descriptor, slots(&target.parameters) + 4, 0);
        Some(())
    }

    /// `writeReplace`, which gives a `SerializedLambda`.
    fn write_serialization(&self, code: &mut Assembler) -> Option<()> {
        const FORM: &[u8] = b"java/lang/invoke/SerializedLambda";
        const CONSTRUCTOR: &[u8] =
            b"(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ILjava/lang/String;\
            Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;[Ljava/lang/Object;)V";
        let Self { site, target, .. } = self;
        let holder =
            Some(target.method.class()).filter(|holder| holder.is_interface() == target.named_class.is_interface())?;
        code.with_class(op::NEW, FORM).plain(op::DUP).with_class(op::LDC_W, site.caller.name());
        code.string(site.signature.result.name()).string(site.name).string(self.methods[0].descriptor);
        code.with_word(op::SIPUSH, target.kind as u16).string(holder.name()).string(target.member.name);
        code.string(target.member.descriptor).string(self.instantiated.descriptor);
        code.with_word(op::SIPUSH, self.captured().len() as u16).with_class(op::ANEWARRAY, OBJECT);
        for ((name, descriptor, java_type), index) in self.fields().zip(0..) {
            code.plain(op::DUP).with_word(op::SIPUSH, index);
            code.load_object(0).with_field(op::GETFIELD, [&self.name, &name, &descriptor]);
            if java_type != JavaType::Reference {
                code.box_value(java_type);
            }
            code.plain(op::AASTORE);
        }
        code.call(op::INVOKESPECIAL, [FORM, b"<init>", CONSTRUCTOR]).return_value(JavaType::Reference);
        code.end_method(access::PRIVATE | access::FINAL, b"writeReplace", b"()Ljava/lang/Object;", 16, 0);
        Some(())
    }

    fn link(mut self, thread: &mut Thread) -> Option<Adapter> {
        let serializable = known::SERIALIZABLE.load(thread).ok()?;
        match (self.is_serializable, self.interfaces.iter().any(|interface| interface.is_subtype_of(serializable))) {
            (true, false) => self.interfaces.push(serializable),
            (false, true) => return None,
            _ => {}
        }
        self.is_valid(thread).then_some(())?;
        let mut code = Assembler::default();
        self.write_creation(&mut code);
        self.methods.iter().try_for_each(|erased| self.write_forwarder(&mut code, erased))?;
        if self.is_serializable {
            self.write_serialization(&mut code)?;
        }
        let class = self.site.define_nestmate(thread, code.finish(&self.name, &self.interfaces)?)?;
        class.initialize(thread).ok()?;
        match self.captured() {
            [] => Some((IDENTITY.get(thread).ok()?, Some(thread.new_instance(class).ok()?))),
            _ => adapter_in(class),
        }
    }
}

pub fn link_plain(thread: &mut Thread, site: &Site) -> Option<Adapter> {
    (site.arguments.len() == 3).then(|| Lambda::new(thread, site)?.link(thread))?
}

/// After the three plain arguments come flags, and for two of those a count and that many items.
pub fn link_with_flags(thread: &mut Thread, site: &Site) -> Option<Adapter> {
    const SERIALIZABLE: usize = 1;
    const MARKERS: usize = 2;
    const BRIDGES: usize = 4;
    let number = |position| {
        if let Constant::Integer(value) = site.constant(position)? { usize::try_from(value).ok() } else { None }
    };
    let (mut lambda, flags, mut next) = (Lambda::new(thread, site)?, number(3)?, 4);
    let mut positions = |flag: usize| {
        let items = if flags & flag == 0 { next..next } else { next + 1..next + 1 + number(next)? };
        next = items.end;
        Some(items)
    };
    for position in positions(MARKERS)? {
        let marker = site.class(thread, position)?;
        if !lambda.interfaces.contains(&marker) {
            lambda.interfaces.push(marker);
        }
    }
    for position in positions(BRIDGES)? {
        lambda.methods.push(method_type(thread, site, position)?);
    }
    lambda.is_serializable = flags & SERIALIZABLE != 0;
    (next == site.arguments.len() && next <= MOST_SLOTS).then(|| lambda.link(thread))?
}
