//! Where fields lie in instances and in mirrors.

use std::cmp::Reverse;

use rjit_abi::layout::object;
use rjit_classfile::{ClassFile, JavaType, access};
use rjit_heap::{InstanceKind, ReferenceLayout, Shape, Strength};

use super::{Class, Field, Loader};
use crate::vm;

/// Fields that the runtime adds to classes of the library: (class, name, descriptor).
const INJECTED: [(&[u8], &[u8], &[u8]); 10] = [
    (b"java/lang/Class", b"vmProtectionDomain", b"Ljava/lang/Object;"),
    (b"java/lang/Class", b"vmSigners", b"Ljava/lang/Object;"),
    (b"java/lang/ClassLoader", b"vmLoader", b"I"),
    (b"java/lang/Module", b"vmModule", b"I"),
    (b"java/lang/invoke/MemberName", b"vmtarget", b"I"),
    (b"java/lang/invoke/MemberName", b"vmindex", b"I"),
    (b"java/lang/invoke/ResolvedMethodName", b"vmtarget", b"I"),
    (b"jdk/internal/vm/Continuation", b"vmFrames", b"Ljava/lang/Object;"),
    (b"jdk/internal/vm/Continuation", b"vmOwner", b"I"),
    (b"jdk/internal/vm/Continuation", b"vmTicket", b"J"),
];

const REFERENCE_CLASSES: [(&[u8], Strength); 4] = [
    (b"java/lang/ref/SoftReference", Strength::Soft),
    (b"java/lang/ref/WeakReference", Strength::Weak),
    (b"java/lang/ref/FinalReference", Strength::Final),
    (b"java/lang/ref/PhantomReference", Strength::Phantom),
];

const CONTENDED: &[u8] = b"Ljdk/internal/vm/annotation/Contended;";
/// Processors fetch cache lines in pairs.
const PADDING: u32 = 128;

pub(super) struct Layout {
    /// Static fields still have offsets from the start of the mirror's static part.
    pub fields: Vec<Field>,
    pub fields_end: u32,
    pub shape: Shape,
}

/// What a mirror needs beyond the instance fields of `java.lang.Class`.
#[derive(Clone, Copy, Default)]
pub(super) struct Statics {
    pub size: u32,
    pub references: u32,
}

impl Statics {
    pub fn of(fields: &[Field]) -> Self {
        let statics = || fields.iter().filter(|field| field.is_static());
        Self {
            size: statics().map(|field| field.offset + field.size()).max().unwrap_or(0),
            references: statics().filter(|field| field.java_type == JavaType::Reference).count() as u32,
        }
    }
}

impl Layout {
    pub fn new(file: &ClassFile<'static>, superclass: Option<&'static Class>, loader: &Loader) -> Self {
        let is_boot = loader.is_boot();
        let declared = file.fields().map(|member| (member.name, member.descriptor, member.access & access::FIELD_MASK));
        let injected =
            INJECTED.iter().filter(|row| is_boot && row.0 == file.name).map(|row| (row.1, row.2, access::PRIVATE));
        let mut fields: Vec<Field> = (declared.chain(injected).enumerate())
            .map(|(position, (name, descriptor, access))| {
                let java_type = JavaType::of(descriptor);
                Field { name, descriptor, class: 0, offset: 0, access, position: position as u16, java_type }
            })
            .collect();

        let is_mirror = is_boot && file.name == b"java/lang/Class";
        let may_pad = loader.is_privileged() || !vm().options.restrict_contended;
        let is_contended = may_pad && file.attributes.annotation_text(&file.pool, CONTENDED).is_some();
        let padding = if is_contended { PADDING } else { 0 };
        let start = match superclass {
            _ if is_mirror => object::MIRROR_CLASS as u32 + 4,
            Some(superclass) => superclass.fields_end + padding,
            None => object::HEADER_SIZE,
        };
        let groups = if may_pad { contended_groups(file) } else { Vec::new() };
        let group_of = |field: &Field| groups.iter().position(|group| group.1.contains(&field.position));
        let mut place_group = |group, start| {
            place(fields.iter_mut().filter(|field| !field.is_static() && group_of(field) == group), start)
        };
        let plain_end = place_group(None, start);
        let last_end = (0..groups.len()).fold(plain_end, |end, group| place_group(Some(group), end + PADDING));
        let fields_end = last_end + if groups.is_empty() { padding } else { PADDING };

        // The collector expects a mirror's static references first, with no gap.
        let is_reference = |field: &Field| field.java_type == JavaType::Reference;
        let references_end = place(fields.iter_mut().filter(|field| field.is_static() && is_reference(field)), 0);
        place(fields.iter_mut().filter(|field| field.is_static() && !is_reference(field)), references_end);

        let kind = match is_mirror {
            true => InstanceKind::Mirror,
            false => strength(file.name, superclass, is_boot).map_or(InstanceKind::Plain, InstanceKind::Reference),
        };
        let inherited = superclass.into_iter().flat_map(Class::ancestry).flat_map(Class::all_fields);
        let is_weak = |field: &Field| {
            matches!(kind, InstanceKind::Reference(_))
                && field.name == b"referent"
                && field.class().is_boot_class("java/lang/ref/Reference")
        };
        let traced = inherited.filter(|field| !is_weak(field)).map(|field| -> &Field { field }).chain(&fields);
        let mut references: Vec<u32> =
            traced.filter(|f| !f.is_static() && is_reference(f)).map(Field::offset).collect();
        references.sort_unstable();
        if is_boot && file.name == b"java/lang/ref/SoftReference" {
            describe_references(superclass.expect("it extends Reference"), &fields);
        }
        Self { shape: Shape::instance(fields_end, &references, kind), fields, fields_end }
    }
}

/// The name of each group of instance fields that wants cache lines of its own, and their positions.
fn contended_groups(file: &ClassFile<'static>) -> Vec<(&'static [u8], Vec<u16>)> {
    let mut groups: Vec<(&[u8], Vec<u16>)> = Vec::new();
    for (field, position) in file.fields().zip(0..).filter(|(field, _)| field.access & access::STATIC == 0) {
        let Some(name) = field.attributes.annotation_text(&file.pool, CONTENDED) else { continue };
        match groups.iter_mut().find(|group| !name.is_empty() && group.0 == name) {
            Some(group) => group.1.push(position),
            None => groups.push((name, vec![position])),
        }
    }
    groups
}

/// Packs fields from `start`, widest first, putting narrow ones into the gap that alignment leaves.
fn place<'a>(fields: impl Iterator<Item = &'a mut Field>, start: u32) -> u32 {
    let mut fields: Vec<_> = fields.collect();
    fields.sort_by_key(|field| (Reverse(field.size()), field.java_type == JavaType::Reference));
    let mut end = start.next_multiple_of(fields.first().map_or(1, |field| field.size()));
    // The gap is filled from its aligned end.
    let mut gap = start..end;
    for field in fields {
        if gap.len() as u32 >= field.size() {
            gap.end -= field.size();
            field.offset = gap.end;
        } else {
            field.offset = end;
            end += field.size();
        }
    }
    end
}

fn strength(name: &[u8], superclass: Option<&'static Class>, is_boot: bool) -> Option<Strength> {
    let ancestors = superclass.into_iter().flat_map(Class::ancestry).filter(|class| class.loader.is_boot());
    let mut names = is_boot.then_some(name).into_iter().chain(ancestors.map(|class| class.name));
    names.find_map(|name| REFERENCE_CLASSES.iter().find(|row| row.0 == name)).map(|row| row.1)
}

fn describe_references(reference: &Class, soft_fields: &[Field]) {
    let offset = |name: &str| {
        let mut fields = reference.all_fields().iter().chain(soft_fields);
        fields.find(|field| field.name == name.as_bytes()).unwrap_or_else(|| panic!("Reference has no {name}")).offset
    };
    vm().heap.set_reference_layout(ReferenceLayout {
        referent: offset("referent"),
        discovered: offset("discovered"),
        next: offset("next"),
        soft_timestamp: offset("timestamp"),
    });
}
