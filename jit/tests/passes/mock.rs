//! A virtual machine that is only class files, with a profile given by the test. The fuzzer uses it too.
//!
//! Classes of the JDK are opaque: they have no fields, and their methods have no code.

use std::cell::RefCell;

use elsa::FrozenVec;
use rjit_abi::frames::Reason;
use rjit_abi::layout::{class, object};
use rjit_classfile::{ClassFile, Instruction, InvokeKind, Member, access, decode};
use rjit_jit::*;
use smallvec::SmallVec;

const OBJECT: &str = "java/lang/Object";

#[derive(Default)]
pub struct Mock<'a> {
    pub files: Vec<ClassFile<'a>>,
    classes: FrozenVec<String>,
    methods: RefCell<Vec<(ClassId, &'a str, &'a [u8])>>,
    /// By the name of a method: the counts of its conditional branches, in order.
    pub branches: Vec<(&'static str, Vec<[u32; 2]>)>,
    /// The classes seen at every call, each a hundred times.
    pub receivers: Vec<&'static str>,
    /// The bets that were lost at every bytecode.
    pub lost: Vec<Reason>,
    pub options: Options,
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap_or("?")
}

impl<'a> Mock<'a> {
    /// No class may be its own ancestor.
    pub fn of(files: Vec<ClassFile<'a>>) -> Self {
        Self { files, options: Options { verify: true, ..Options::default() }, ..Self::default() }
    }

    pub fn request_for(&self, class: &[u8], member: &Member<'a>) -> Request {
        let method = self.method_id(self.named(text(class)), member.name, member.descriptor);
        Request { method, osr_bci: None, tier: Tier::Optimizing, options: self.options }
    }

    fn named(&self, name: &str) -> ClassId {
        let known = self.classes.iter().position(|it| it == name);
        ClassId(known.unwrap_or_else(|| (self.classes.len(), self.classes.push(name.into())).0) as u32)
    }

    fn name(&self, class: ClassId) -> &str {
        &self.classes[class.0 as usize]
    }

    fn file(&self, class: ClassId) -> Option<&ClassFile<'a>> {
        self.files.iter().find(|file| file.name == self.name(class).as_bytes())
    }

    fn superclass(&self, class: ClassId) -> Option<ClassId> {
        (self.name(class) != OBJECT)
            .then(|| self.named(self.file(class).and_then(ClassFile::super_name).map_or(OBJECT, text)))
    }

    fn lineage(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        std::iter::successors(Some(class), |&class| self.superclass(class))
    }

    fn method_id(&self, class: ClassId, name: &'a [u8], descriptor: &'a [u8]) -> MethodId {
        let declares = |&class: &ClassId| self.member(class, text(name), descriptor).is_some();
        let holder = self.lineage(class).find(declares).filter(|_| name != b"<init>").unwrap_or(class);
        let (entry, mut methods) = ((holder, text(name), descriptor), self.methods.borrow_mut());
        let known = methods.iter().position(|it| *it == entry);
        MethodId(known.unwrap_or_else(|| (methods.len(), methods.push(entry)).0) as u32)
    }

    fn member(&self, class: ClassId, name: &str, descriptor: &[u8]) -> Option<Member<'a>> {
        self.file(class)?.methods().find(|it| it.name == name.as_bytes() && it.descriptor == descriptor)
    }

    fn pool(&self, at: At) -> &rjit_classfile::ConstantPool<'a> {
        &self.file(self.method(at.method).holder).unwrap().pool
    }

    fn instruction(&self, at: At) -> Option<Instruction<'_>> {
        decode(self.code(at.method)?.code.bytecode, at.bci).ok().map(|it| it.0)
    }

    /// Each takes eight bytes, after those of the superclass.
    fn fields(&self, class: ClassId) -> Vec<(Field<'a>, bool)> {
        let mut fields = self.superclass(class).map_or(Vec::new(), |parent| self.fields(parent));
        for member in self.file(class).into_iter().flat_map(ClassFile::fields) {
            let field = Field {
                holder: class,
                name: text(member.name),
                descriptor: member.descriptor,
                offset: object::HEADER_SIZE + 8 * fields.len() as u32,
                storage: Storage::from_descriptor(member.descriptor[0]).unwrap(),
                is_volatile: member.is(access::VOLATILE),
                is_final: member.is(access::FINAL),
                is_stable: false,
            };
            fields.push((field, member.is(access::STATIC)));
        }
        fields
    }
}

impl Vm for Mock<'_> {
    fn class(&self, id: ClassId) -> ClassInfo<'_> {
        let (name, flags) = (self.name(id), self.file(id).map_or(0, |file| file.access));
        let component = name.strip_prefix('[').map(|rest| {
            let element = rest.strip_prefix('L').map_or(rest, |it| it.trim_end_matches(';'));
            (Storage::from_descriptor(rest.as_bytes()[0]).unwrap(), self.named(element))
        });
        ClassInfo {
            name,
            superclass: self.superclass(id),
            component,
            is_interface: flags & access::INTERFACE != 0,
            is_primitive: name.len() == 1 && self.file(id).is_none(),
            is_abstract: flags & access::ABSTRACT != 0,
            is_final: flags & access::FINAL != 0,
            is_finalizable: false,
            instance_size: object::HEADER_SIZE + 8 * self.fields(id).len() as u32,
            check_offset: class::DISPLAY as u32 + 4 * (self.lineage(id).count() as u32 - 1),
            interface_hash: 0,
            has_trusted_finals: false,
        }
    }

    fn is_initialized(&self, _: ClassId) -> bool {
        true
    }

    fn is_subtype(&self, sub: ClassId, sup: ClassId) -> bool {
        let implements =
            |class| self.file(class).is_some_and(|it| it.interface_names().any(|name| text(name) == self.name(sup)));
        self.lineage(sub).any(|class| class == sup || implements(class))
    }

    fn find_class(&self, _: Option<ClassId>, name: &[u8]) -> Option<ClassId> {
        std::str::from_utf8(name).ok().map(|name| self.named(name))
    }

    fn array_class(&self, component: ClassId) -> Option<ClassId> {
        Some(self.named(&format!("[L{};", self.name(component))))
    }

    fn instance_fields(&self, class: ClassId) -> Vec<Field<'_>> {
        self.fields(class).into_iter().filter(|it| !it.1).map(|it| it.0).collect()
    }

    fn method(&self, method: MethodId) -> MethodInfo<'_> {
        let (holder, name, descriptor) = self.methods.borrow()[method.0 as usize];
        let opaque = if (self.name(holder), name) == (OBJECT, "<init>") { 0 } else { access::NATIVE };
        MethodInfo {
            holder,
            name,
            descriptor,
            flags: self.member(holder, name, descriptor).map_or(opaque, |member| member.access),
            is_boot: self.name(holder).starts_with("java/"),
            force_inline: false,
            dont_inline: false,
            is_caller_sensitive: false,
            is_reflection_frame: false,
        }
    }

    fn code(&self, method: MethodId) -> Option<Bytecode<'_>> {
        let (holder, name, descriptor) = match self.method(method) {
            info if self.name(info.holder) == OBJECT => (self.named("T"), "empty", &b"(Ljava/lang/Object;)V"[..]),
            info => (info.holder, info.name, info.descriptor),
        };
        let (member, pool) = (self.member(holder, name, descriptor)?, &self.file(holder)?.pool);
        Some(Bytecode { code: member.code(pool)?, member, pool })
    }

    fn resolved_class(&self, at: At, index: u16) -> Option<ClassId> {
        self.pool(at).class_name(index).map(|name| self.named(text(name)))
    }

    fn resolved_field(&self, at: At, index: u16) -> Option<Field<'_>> {
        let member = self.pool(at).member(index)?;
        let is_static = matches!(self.instruction(at)?, Instruction::GetStatic(_) | Instruction::PutStatic(_));
        self.fields(self.named(text(member.class_name)))
            .into_iter()
            .filter_map(|(field, is_so)| (is_so == is_static).then_some(field))
            .rfind(|it| (it.name, it.descriptor) == (text(member.name), member.descriptor))
    }

    fn resolved_call(&self, at: At, index: u16) -> Option<Call> {
        let member = self.pool(at).member(index)?;
        let named_class = self.named(text(member.class_name));
        let method = self.method_id(named_class, member.name, member.descriptor);
        let (instruction, holder) = (self.instruction(at)?, self.method(method).holder);
        let is_static = matches!(instruction, Instruction::Invoke(InvokeKind::Static, _));
        if self
            .member(holder, text(member.name), member.descriptor)
            .is_some_and(|it| it.is(access::STATIC) != is_static)
        {
            return None;
        }
        let dispatch = match instruction {
            Instruction::Invoke(InvokeKind::Virtual, _) => Dispatch::Virtual { index: 0 },
            Instruction::Invoke(InvokeKind::Interface, _) => {
                Dispatch::Interface { interface: named_class, hash: 0, index: 0 }
            }
            _ => Dispatch::Direct,
        };
        Some(Call { method, dispatch, named_class, appendix: None })
    }

    fn resolved_constant(&self, at: At, index: u16) -> Option<Constant> {
        match self.pool(at).get(index)? {
            rjit_classfile::Constant::Integer(value) => Some(Constant::Int(value)),
            rjit_classfile::Constant::Long(value) => Some(Constant::Long(value)),
            rjit_classfile::Constant::Double(value) => Some(Constant::Double(value.to_bits())),
            _ => None,
        }
    }

    fn select(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        let (_, name, descriptor) = self.methods.borrow()[method.0 as usize];
        Some(self.method_id(receiver, name.as_bytes(), descriptor))
    }

    fn sole_target(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        let classes = self
            .files
            .iter()
            .filter(|file| file.access & access::ABSTRACT == 0)
            .map(|file| self.named(text(file.name)));
        let mut targets =
            classes.filter(|&class| self.is_subtype(class, receiver)).flat_map(|class| self.select(class, method));
        targets.next().filter(|&first| targets.all(|other| other == first))
    }

    fn sole_concrete_subtype(&self, _: ClassId) -> Option<ClassId> {
        None
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        ObjectId(class.0)
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        Some(ClassId(object.0))
    }

    fn class_of(&self, _: ObjectId) -> ClassId {
        self.named("java/lang/Class")
    }

    /// The only constant array is the cache of `Integer`.
    fn array_length(&self, _: ObjectId) -> i32 {
        256
    }

    fn static_constant(&self, field: &Field) -> Option<Constant> {
        (field.name == "cache").then(|| Constant::Object(self.mirror(field.holder)))
    }

    fn field_constant(&self, _: ObjectId, _: &Field) -> Option<Constant> {
        None
    }

    fn stable_element(&self, _: ObjectId, _: i32) -> Option<Constant> {
        None
    }

    fn handle_target(&self, _: ObjectId) -> Option<MethodId> {
        None
    }

    fn member_target(&self, _: ObjectId) -> Option<Call> {
        None
    }

    fn invocations(&self, _: MethodId) -> u32 {
        100
    }

    fn branch_counts(&self, at: At) -> SmallVec<u32, 4> {
        let code = self.code(at.method).unwrap().code;
        let mut branches =
            code.instructions().filter(|it| it.instruction.branch_target().is_some() && it.instruction.falls_through());
        let counts = self.branches.iter().find(|it| it.0 == self.method(at.method).name);
        let counts =
            counts.zip(branches.position(|it| it.bci == at.bci)).and_then(|(counts, index)| counts.1.get(index));
        counts.into_iter().flatten().copied().collect()
    }

    fn type_profile(&self, _: At) -> TypeProfile {
        let classes = std::array::from_fn(|index| self.receivers.get(index).map(|name| (self.named(name), 100)));
        TypeProfile {
            classes,
            others: 100 * self.receivers.len().saturating_sub(classes.len()) as u32,
            null_seen: false,
        }
    }

    fn traps(&self, _: At, reason: Reason) -> u32 {
        if self.lost.contains(&reason) { 10 } else { 0 }
    }

    fn profile_cell(&self, at: At) -> Option<u32> {
        Some(at.bci.into())
    }

    fn optimized_size(&self, _: MethodId) -> Option<u32> {
        None
    }

    fn log(&self, text: &str) {
        println!("{text}");
    }
}
