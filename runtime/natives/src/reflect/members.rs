//! The `Field`, `Method`, `Constructor`, `Parameter` and `RecordComponent` objects of a class.
//!
//! An object's `slot` is its member's position in the class file, and lists come in that order.

use rjit_classfile::{Annotations, access};
use rjit_vm::known::{KnownClass, KnownField, Reference};
use rjit_vm::{Class, Field, Handle, JResult, Method, Obj, Thread, errors, known_classes, known_fields};

use super::description::Description;
use crate::convert::{class_array, mirror, optional_string, set_references};

known_classes! {
    FIELD = "java/lang/reflect/Field";
    PARAMETER = "java/lang/reflect/Parameter";
    COMPONENT = "java/lang/reflect/RecordComponent";
}

known_fields! {
    METHOD_NAME: Reference = "java/lang/reflect/Method" "name";
    METHOD_RESULT: Reference = "java/lang/reflect/Method" "returnType";
    METHOD_DEFAULT: Reference = "java/lang/reflect/Method" "annotationDefault";
    FIELD_SLOT: i32 = "java/lang/reflect/Field" "slot";
    FIELD_MODIFIERS: i32 = "java/lang/reflect/Field" "modifiers";
    FIELD_IS_TRUSTED: u8 = "java/lang/reflect/Field" "trustedFinal";
    PARAMETER_NAME: Reference = "java/lang/reflect/Parameter" "name";
    PARAMETER_MODIFIERS: i32 = "java/lang/reflect/Parameter" "modifiers";
    PARAMETER_EXECUTABLE: Reference = "java/lang/reflect/Parameter" "executable";
    PARAMETER_INDEX: i32 = "java/lang/reflect/Parameter" "index";
    COMPONENT_ACCESSOR: Reference = "java/lang/reflect/RecordComponent" "accessor";
    COMPONENT_TYPE_ANNOTATIONS: Reference = "java/lang/reflect/RecordComponent" "typeAnnotations";
}

/// The fields that every kind of member declares for itself.
struct MemberFields {
    class: KnownField<Reference>,
    signature: KnownField<Reference>,
    annotations: KnownField<Reference>,
}

impl MemberFields {
    const fn of(class: &'static str) -> Self {
        Self {
            class: KnownField::new(class, "clazz"),
            signature: KnownField::new(class, "signature"),
            annotations: KnownField::new(class, "annotations"),
        }
    }

    fn fill(
        &self,
        thread: &mut Thread,
        object: Handle,
        holder: &'static Class,
        description: Description,
    ) -> JResult<()> {
        let signature = description.signature(thread)?;
        let annotations = description.annotations(thread, Annotations::Plain)?;
        let Self { class: holder_field, signature: signature_field, annotations: annotations_field } = self;
        set_references!(thread, object,
            holder_field => mirror(thread, holder),
            signature_field => signature,
            annotations_field => annotations,
        );
        Ok(())
    }

    fn holder(&self, object: Obj<'_>) -> &'static Class {
        object.reference(&self.class).expect("a member has a class").mirrored_class()
    }
}

/// Those of `Field` and of `RecordComponent`.
struct VariableFields {
    member: MemberFields,
    name: KnownField<Reference>,
    java_type: KnownField<Reference>,
}

impl VariableFields {
    const fn of(class: &'static str) -> Self {
        Self {
            member: MemberFields::of(class),
            name: KnownField::new(class, "name"),
            java_type: KnownField::new(class, "type"),
        }
    }

    fn fill(
        &self,
        thread: &mut Thread,
        object: Handle,
        holder: &'static Class,
        name: &[u8],
        descriptor: &[u8],
    ) -> JResult<()> {
        let (name, java_type) = (thread.intern_utf8(name)?, holder.loader().resolve_type(thread, descriptor)?);
        object.get(thread).set_reference(&self.name, Some(name.get(thread)));
        object.get(thread).set_reference(&self.java_type, Some(java_type.mirror(thread)));
        Ok(())
    }
}

/// Those of `Method` and of `Constructor`.
struct ExecutableFields {
    class: KnownClass,
    member: MemberFields,
    slot: KnownField<i32>,
    modifiers: KnownField<i32>,
    parameters: KnownField<Reference>,
    exceptions: KnownField<Reference>,
    parameter_annotations: KnownField<Reference>,
}

impl ExecutableFields {
    const fn of(class: &'static str) -> Self {
        Self {
            class: KnownClass::new(class),
            member: MemberFields::of(class),
            slot: KnownField::new(class, "slot"),
            modifiers: KnownField::new(class, "modifiers"),
            parameters: KnownField::new(class, "parameterTypes"),
            exceptions: KnownField::new(class, "exceptionTypes"),
            parameter_annotations: KnownField::new(class, "parameterAnnotations"),
        }
    }

    fn of_object(object: Obj<'_>) -> &'static Self {
        if METHODS.class.if_loaded() == Some(object.class()) { &METHODS } else { &CONSTRUCTORS }
    }
}

static FIELDS: VariableFields = VariableFields::of("java/lang/reflect/Field");
static COMPONENTS: VariableFields = VariableFields::of("java/lang/reflect/RecordComponent");
static METHODS: ExecutableFields = ExecutableFields::of("java/lang/reflect/Method");
static CONSTRUCTORS: ExecutableFields = ExecutableFields::of("java/lang/reflect/Constructor");

pub fn is_field(object: Obj<'_>) -> bool {
    FIELD.if_loaded() == Some(object.class())
}

/// What a `Field` stands for.
pub fn field_of(object: Obj<'_>) -> &'static Field {
    &FIELDS.member.holder(object).fields()[object.get(&FIELD_SLOT) as usize]
}

/// What a `Method` or a `Constructor` stands for.
pub fn method_of(object: Obj<'_>) -> &'static Method {
    let fields = ExecutableFields::of_object(object);
    &fields.member.holder(object).methods()[object.get(&fields.slot) as usize]
}

pub(super) fn parameter_types(executable: Obj<'_>) -> Obj<'_> {
    executable.reference(&ExecutableFields::of_object(executable).parameters).expect("an executable has its types")
}

pub fn new_field(thread: &mut Thread, field: &'static Field) -> JResult<Handle> {
    let object = FIELD.allocate(thread)?;
    FIELDS.fill(thread, object, field.class(), field.name(), field.descriptor())?;
    FIELDS.member.fill(thread, object, field.class(), Description::of_field(field))?;
    object.get(thread).set(&FIELD_SLOT, field.position() as i32);
    object.get(thread).set(&FIELD_MODIFIERS, (field.access() & access::FIELD_MASK).into());
    object.get(thread).set(&FIELD_IS_TRUSTED, field.is_trusted_final().into());
    Ok(object)
}

/// A `Method`, or a `Constructor` for one.
pub fn new_executable(thread: &mut Thread, method: &'static Method) -> JResult<Handle> {
    let method = method.original();
    let fields = if method.is_constructor() { &CONSTRUCTORS } else { &METHODS };
    let (holder, description) = (method.class(), Description::of_method(method));
    let Description { source, attributes } = description;
    let object = fields.class.allocate(thread)?;
    let descriptors: smallvec::SmallVec<_, 8> = method.signature().parameters().collect();
    let parameters =
        class_array(thread, descriptors, |thread, descriptor| holder.loader().resolve_type(thread, descriptor))?;
    if !method.is_constructor() {
        let result = holder.loader().resolve_type(thread, method.signature().result())?;
        let name = thread.intern_utf8(method.name())?;
        let default = description.annotations(thread, Annotations::Default)?;
        set_references!(thread, object, METHOD_NAME => name, METHOD_RESULT => mirror(thread, result), METHOD_DEFAULT => default);
    }
    let exceptions =
        class_array(thread, attributes.exceptions(source.pool()), |thread, index| source.resolve_class(thread, index))?;
    let annotations = description.annotations(thread, Annotations::OfParameters)?;
    fields.member.fill(thread, object, holder, description)?;
    let filled = object.get(thread);
    filled.set_reference(&fields.parameters, Some(parameters.get(thread)));
    filled.set_reference(&fields.exceptions, Some(exceptions.get(thread)));
    filled.set_reference(&fields.parameter_annotations, annotations.map(|bytes| bytes.get(thread)));
    filled.set(&fields.slot, method.position() as i32);
    filled.set(&fields.modifiers, method.current().access().into());
    Ok(object)
}

pub fn declared_fields(thread: &mut Thread, class: &'static Class, public_only: bool) -> JResult<Handle> {
    class.link(thread)?;
    let fields: Vec<_> =
        class.fields().iter().filter(|field| !public_only || field.access() & access::PUBLIC != 0).collect();
    let component = FIELD.load(thread)?;
    thread.new_array_from(component, fields, |thread, field| new_field(thread, field).map(Some))
}

pub fn declared_executables<const CONSTRUCTORS_WANTED: bool>(
    thread: &mut Thread,
    class: &'static Class,
    public_only: bool,
) -> JResult<Handle> {
    class.link(thread)?;
    let is_wanted = |method: &&Method| {
        method.is_constructor() == CONSTRUCTORS_WANTED
            && method.name() != b"<clinit>"
            && !(class.is_hidden() && method.name() == crate::bootstrap::ADAPTER)
            && (!public_only || method.is(access::PUBLIC))
    };
    let methods: Vec<_> = class.methods().iter().filter(is_wanted).collect();
    let component = if CONSTRUCTORS_WANTED { &CONSTRUCTORS } else { &METHODS }.class.load(thread)?;
    thread.new_array_from(component, methods, |thread, method| new_executable(thread, method).map(Some))
}

pub fn record_components(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    let source = class.newest();
    let Some(components) = source.file().and_then(|file| file.record_components()) else { return Ok(None) };
    let element = COMPONENT.initialize(thread)?;
    let array = thread.new_array_from(element, components.collect::<Vec<_>>(), |thread, component| {
        let object = thread.new_instance(element)?;
        COMPONENTS.fill(thread, object, class, component.name, component.descriptor)?;
        let description = Description { source, attributes: component.attributes };
        COMPONENTS.member.fill(thread, object, class, description)?;
        let accessor = class.find_method(component.name, &[b"()", component.descriptor].concat());
        let accessor = accessor.map(|accessor| new_executable(thread, accessor)).transpose()?;
        let type_annotations = description.annotations(thread, Annotations::OfTypes)?;
        set_references!(thread, object, COMPONENT_ACCESSOR => accessor, COMPONENT_TYPE_ANNOTATIONS => type_annotations);
        Ok(Some(object))
    });
    array.map(Some)
}

pub fn parameters(thread: &mut Thread, executable: Handle) -> JResult<Option<Handle>> {
    let Description { source, attributes } = Description::of_method(method_of(executable.get(thread)));
    let pool = source.pool();
    let Some(entries) = attributes.method_parameters(pool) else { return Ok(None) };
    let element = PARAMETER.initialize(thread)?;
    let array = thread.new_array_from(element, entries.iter().enumerate(), |thread, (index, entry)| {
        if entry.name != 0 && pool.utf8(entry.name).is_none() {
            return Err(thread.throw(&errors::ILLEGAL_ARGUMENT, "Wrong type at constant pool index"));
        }
        let (object, name) = (thread.new_instance(element)?, optional_string(thread, pool.utf8(entry.name))?);
        set_references!(thread, object, PARAMETER_NAME => name, PARAMETER_EXECUTABLE => executable);
        object.get(thread).set(&PARAMETER_MODIFIERS, entry.access.into());
        object.get(thread).set(&PARAMETER_INDEX, index as i32);
        Ok(Some(object))
    });
    array.map(Some)
}

/// Of a field, a method or a constructor.
pub fn type_annotations(thread: &mut Thread, member: Handle) -> JResult<Option<Handle>> {
    let description = match member.get(thread) {
        field if is_field(field) => Description::of_field(field_of(field)),
        executable => Description::of_method(method_of(executable)),
    };
    description.annotations(thread, Annotations::OfTypes)
}
