//! Writes small class files: straight-line methods, whose only branches go forward.

use rjit_classfile::{JavaType, Kind, MethodDescriptor, Tag, access};
use rjit_vm::Class;

pub mod op {
    pub const ACONST_NULL: u8 = 0x01;
    pub const ICONST_0: u8 = 0x03;
    pub const ICONST_1: u8 = 0x04;
    pub const SIPUSH: u8 = 0x11;
    pub const LDC_W: u8 = 0x13;
    pub const LDC2_W: u8 = 0x14;
    pub const ILOAD: u8 = 0x15;
    pub const ISTORE: u8 = 0x36;
    pub const AASTORE: u8 = 0x53;
    pub const POP: u8 = 0x57;
    pub const DUP: u8 = 0x59;
    pub const IADD: u8 = 0x60;
    pub const IMUL: u8 = 0x68;
    pub const I2L: u8 = 0x85;
    pub const I2F: u8 = 0x86;
    pub const I2D: u8 = 0x87;
    pub const L2F: u8 = 0x89;
    pub const L2D: u8 = 0x8a;
    pub const F2D: u8 = 0x8d;
    pub const LCMP: u8 = 0x94;
    pub const IFEQ: u8 = 0x99;
    pub const IFNE: u8 = 0x9a;
    pub const IF_ICMPNE: u8 = 0xa0;
    pub const IF_ICMPGT: u8 = 0xa3;
    pub const IF_ACMPEQ: u8 = 0xa5;
    pub const IRETURN: u8 = 0xac;
    pub const RETURN: u8 = 0xb1;
    pub const GETFIELD: u8 = 0xb4;
    pub const PUTFIELD: u8 = 0xb5;
    pub const INVOKEVIRTUAL: u8 = 0xb6;
    pub const INVOKESPECIAL: u8 = 0xb7;
    pub const INVOKESTATIC: u8 = 0xb8;
    pub const INVOKEINTERFACE: u8 = 0xb9;
    pub const NEW: u8 = 0xbb;
    pub const ANEWARRAY: u8 = 0xbd;
    pub const CHECKCAST: u8 = 0xc0;
    pub const INSTANCEOF: u8 = 0xc1;
    pub const IFNONNULL: u8 = 0xc7;
}

pub const OBJECT: &[u8] = b"java/lang/Object";
pub const STRING: &[u8] = b"java/lang/String";

/// Java 11's, the first with nests.
const VERSION: u16 = 55;
/// The most argument slots of a site, which is also the limit of `StringConcatFactory`.
pub const MOST_SLOTS: usize = 200;

/// A member of a class, by internal name, name and descriptor.
pub type Member<'a> = [&'a [u8]; 3];

pub fn slots(types: &[&'static Class]) -> usize {
    types.iter().map(|class| usize::from(class.java_type().slots())).sum()
}

/// The class that boxes a primitive type.
pub fn box_name(java_type: JavaType) -> &'static [u8] {
    match java_type {
        JavaType::Boolean => b"java/lang/Boolean",
        JavaType::Byte => b"java/lang/Byte",
        JavaType::Char => b"java/lang/Character",
        JavaType::Short => b"java/lang/Short",
        JavaType::Int => b"java/lang/Integer",
        JavaType::Long => b"java/lang/Long",
        JavaType::Float => b"java/lang/Float",
        JavaType::Double => b"java/lang/Double",
        JavaType::Reference | JavaType::Void => unreachable!("only primitive values are boxed"),
    }
}

fn push(bytes: &mut Vec<u8>, words: &[u16]) {
    bytes.extend(words.iter().flat_map(|word| word.to_be_bytes()));
}

/// A count, and that many items.
#[derive(Default)]
struct List {
    count: u16,
    bytes: Vec<u8>,
}

/// A final synthetic class. The instructions gather until [`Self::end_method`] makes them a method.
#[derive(Default)]
pub struct Assembler {
    pool: Vec<u8>,
    /// Each constant's index, and where it is in `pool`.
    constants: Vec<(u16, std::ops::Range<usize>)>,
    constant_slots: u16,
    fields: List,
    methods: List,
    code: Vec<u8>,
    /// Where the stack is empty and the locals are the arguments again.
    labels: Vec<u16>,
    /// Set when something does not fit the format.
    has_overflowed: bool,
}

impl Assembler {
    fn constant(&mut self, tag: Tag, words: &[u16], tail: &[u8]) -> u16 {
        let start = self.pool.len();
        self.pool.reserve(256);
        self.pool.push(tag as u8);
        push(&mut self.pool, words);
        self.pool.extend(tail);
        if let Some(known) = self.constants.iter().find(|known| self.pool[known.1.clone()] == self.pool[start..]) {
            self.pool.truncate(start);
            return known.0;
        }
        // A full pool makes the class unusable, whatever index this gives.
        if self.constant_slots >= u16::MAX - 3 {
            self.has_overflowed = true;
            return 0;
        }
        let index = self.constant_slots + 1;
        self.constant_slots += if tag == Tag::Long { 2 } else { 1 };
        self.constants.push((index, start..self.pool.len()));
        index
    }

    fn narrow(&mut self, length: usize) -> u16 {
        self.has_overflowed |= length > u16::MAX.into();
        length as u16
    }

    fn utf8(&mut self, text: &[u8]) -> u16 {
        let length = self.narrow(text.len());
        self.constant(Tag::Utf8, &[length], text)
    }

    fn named(&mut self, tag: Tag, text: &[u8]) -> u16 {
        let text = self.utf8(text);
        self.constant(tag, &[text], &[])
    }

    fn with_member(&mut self, opcode: u8, tag: Tag, [class, name, descriptor]: Member) -> &mut Self {
        let parts = [self.utf8(name), self.utf8(descriptor)];
        let parts = [self.named(Tag::Class, class), self.constant(Tag::NameAndType, &parts, &[])];
        let index = self.constant(tag, &parts, &[]);
        self.with_word(opcode, index)
    }

    pub fn plain(&mut self, opcode: u8) -> &mut Self {
        self.code.push(opcode);
        self
    }

    pub fn with_word(&mut self, opcode: u8, word: u16) -> &mut Self {
        push(&mut self.plain(opcode).code, &[word]);
        self
    }

    pub fn with_class(&mut self, opcode: u8, class: &[u8]) -> &mut Self {
        let index = self.named(Tag::Class, class);
        self.with_word(opcode, index)
    }

    pub fn with_field(&mut self, opcode: u8, field: Member) -> &mut Self {
        self.with_member(opcode, Tag::Field, field)
    }

    /// Calls a method of a class.
    pub fn call(&mut self, opcode: u8, method: Member) -> &mut Self {
        self.with_member(opcode, Tag::Method, method)
    }

    pub fn call_in_interface(&mut self, opcode: u8, method: Member) -> &mut Self {
        self.with_member(opcode, Tag::InterfaceMethod, method);
        if opcode == op::INVOKEINTERFACE {
            self.code.extend([MethodDescriptor::new(method[2]).parameter_slots() as u8 + 1, 0]);
        }
        self
    }

    /// In modified UTF-8.
    pub fn string(&mut self, text: &[u8]) -> &mut Self {
        let index = self.named(Tag::String, text);
        self.with_word(op::LDC_W, index)
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        if let Ok(short) = i16::try_from(value) {
            return self.with_word(op::SIPUSH, short as u16);
        }
        let index = self.constant(Tag::Integer, &[], &value.to_be_bytes());
        self.with_word(op::LDC_W, index)
    }

    pub fn long(&mut self, value: i64) -> &mut Self {
        let index = self.constant(Tag::Long, &[], &value.to_be_bytes());
        self.with_word(op::LDC2_W, index)
    }

    fn with_local(&mut self, first_opcode: u8, java_type: JavaType, slot: usize) -> &mut Self {
        self.has_overflowed |= slot > u8::MAX.into();
        self.plain(first_opcode + java_type.kind().unwrap_or(Kind::Int) as u8).plain(slot as u8)
    }

    pub fn load(&mut self, java_type: JavaType, slot: usize) -> &mut Self {
        self.with_local(op::ILOAD, java_type, slot)
    }

    pub fn load_object(&mut self, slot: usize) -> &mut Self {
        self.load(JavaType::Reference, slot)
    }

    pub fn store(&mut self, java_type: JavaType, slot: usize) -> &mut Self {
        self.with_local(op::ISTORE, java_type, slot)
    }

    pub fn return_value(&mut self, java_type: JavaType) -> &mut Self {
        self.plain(java_type.kind().map_or(op::RETURN, |kind| op::IRETURN + kind as u8))
    }

    pub fn box_value(&mut self, java_type: JavaType) -> &mut Self {
        let class = box_name(java_type);
        self.call(
            op::INVOKESTATIC,
            [class, b"valueOf", &[b"(", &[java_type.letter()][..], b")L", class, b";"].concat()],
        )
    }

    /// A forward branch, for [`Self::land`].
    pub fn branch(&mut self, opcode: u8) -> usize {
        self.with_word(opcode, 0).code.len() - 3
    }

    /// Makes the next instruction the target of these branches.
    pub fn land(&mut self, branches: &[usize]) -> &mut Self {
        let here = self.code.len();
        self.has_overflowed |= here > i16::MAX as usize;
        branches.iter().for_each(|&at| self.code[at + 1..at + 3].copy_from_slice(&((here - at) as u16).to_be_bytes()));
        self.labels.push(here as u16);
        self
    }

    pub fn field(&mut self, name: &[u8], descriptor: &[u8]) {
        let words = [access::PRIVATE | access::FINAL, self.utf8(name), self.utf8(descriptor), 0];
        push(&mut self.fields.bytes, &words);
        self.fields.count += 1;
    }

    fn attribute(&mut self, name: &[u8], contents: &[u8]) -> Vec<u8> {
        [&self.utf8(name).to_be_bytes()[..], &(contents.len() as u32).to_be_bytes(), contents].concat()
    }

    /// `extra_locals` are those beyond the arguments.
    pub fn end_method(&mut self, flags: u16, name: &[u8], descriptor: &[u8], max_stack: usize, extra_locals: u16) {
        const SAME_FRAME_EXTENDED: u8 = 251;
        let (code, labels) = (std::mem::take(&mut self.code), std::mem::take(&mut self.labels));
        let locals = MethodDescriptor::new(descriptor).parameter_slots() + u16::from(flags & access::STATIC == 0);
        let mut body = Vec::new();
        push(&mut body, &[max_stack as u16, locals + extra_locals, 0, self.narrow(code.len())]);
        body.extend(code);
        push(&mut body, &[0, u16::from(!labels.is_empty())]);
        if !labels.is_empty() {
            let mut frames = (labels.len() as u16).to_be_bytes().to_vec();
            for (label, start) in labels.iter().zip([0].into_iter().chain(labels.iter().map(|label| label + 1))) {
                frames.push(SAME_FRAME_EXTENDED);
                push(&mut frames, &[label - start]);
            }
            body.extend(self.attribute(b"StackMapTable", &frames));
        }
        let (words, body) = ([flags, self.utf8(name), self.utf8(descriptor), 1], self.attribute(b"Code", &body));
        push(&mut self.methods.bytes, &words);
        self.methods.bytes.extend(body);
        self.methods.count += 1;
    }

    /// Ends the method that the call site calls.
    pub fn end_adapter(&mut self, descriptor: &[u8], max_stack: usize, extra_locals: u16) {
        self.end_method(
            access::PRIVATE | access::STATIC | access::SYNTHETIC,
            super::ADAPTER,
            descriptor,
            max_stack,
            extra_locals,
        );
    }

    pub fn finish(mut self, name: &[u8], interfaces: &[&'static Class]) -> Option<Vec<u8>> {
        let flags = access::FINAL | access::SUPER | access::SYNTHETIC;
        let mut header =
            vec![flags, self.named(Tag::Class, name), self.named(Tag::Class, OBJECT), interfaces.len() as u16];
        header.extend(interfaces.iter().map(|interface| self.named(Tag::Class, interface.name())));
        let mut bytes = Vec::with_capacity(1024);
        push(&mut bytes, &[0xcafe, 0xbabe, 0, VERSION, self.constant_slots + 1]);
        bytes.extend(self.pool);
        push(&mut bytes, &header);
        for list in [self.fields, self.methods, List::default()] {
            push(&mut bytes, &[list.count]);
            bytes.extend(list.bytes);
        }
        (!self.has_overflowed).then_some(bytes)
    }
}
