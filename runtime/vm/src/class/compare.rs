//! Comparing two class files: whether one may redefine the other, and which methods then change.

use rjit_classfile::{ClassFile, Constant, Decoded, Instruction, Member, access};

use super::{Class, Method};
use crate::link::resolve::FieldUse;

/// What a redefinition must not change.
#[derive(Clone, Copy)]
pub enum Mismatch {
    Name,
    Supertypes,
    Modifiers,
    /// The nest, the record components or the permitted subclasses.
    Attributes,
    Fields,
    MethodAdded,
    MethodDeleted,
    MethodModifiers,
}

type Name<'a> = Option<&'a [u8]>;

fn sorted_names<'a>(file: &ClassFile<'a>, indices: impl IntoIterator<Item = u16>) -> Vec<Name<'a>> {
    let mut names: Vec<_> = indices.into_iter().map(|index| file.pool.class_name(index)).collect();
    names.sort_unstable();
    names
}

fn fixed_attributes<'a>(file: &ClassFile<'a>) -> [Option<Vec<Name<'a>>>; 4] {
    [
        Some(sorted_names(file, file.nest_host())),
        Some(sorted_names(file, file.nest_members())),
        file.permitted_subclasses().map(|indices| sorted_names(file, indices)),
        file.record_components().map(|all| all.flat_map(|it| [Some(it.name), Some(it.descriptor)]).collect()),
    ]
}

pub(super) fn check_outline<'a>(old: &ClassFile<'a>, new: &ClassFile<'a>) -> Result<(), Mismatch> {
    let require = |holds: bool, mismatch| if holds { Ok(()) } else { Err(mismatch) };
    require(old.name == new.name, Mismatch::Name)?;
    require(old.super_name() == new.super_name(), Mismatch::Supertypes)?;
    require(old.interface_names().eq(new.interface_names()), Mismatch::Supertypes)?;
    require((old.access ^ new.access) & access::CLASS_MASK == 0, Mismatch::Modifiers)?;
    require(fixed_attributes(old) == fixed_attributes(new), Mismatch::Attributes)?;
    let field = |member: Member<'a>| (member.name, member.descriptor, member.access & access::FIELD_MASK);
    require(old.fields().map(field).eq(new.fields().map(field)), Mismatch::Fields)?;
    let mut methods: hashbrown::HashMap<_, _> = old.methods().map(|it| ((it.name, it.descriptor), it.access)).collect();
    for method in new.methods() {
        let flags = methods.remove(&(method.name, method.descriptor)).ok_or(Mismatch::MethodAdded)?;
        require((flags ^ method.access) & access::METHOD_MASK & !access::NATIVE == 0, Mismatch::MethodModifiers)?;
    }
    require(methods.is_empty(), Mismatch::MethodDeleted)
}

/// The constant pools of two versions.
#[derive(Clone, Copy)]
struct Pools([&'static Class; 2]);

impl Pools {
    /// Dynamic constants may nest in circles. Deeper ones count as different.
    const DEPTH: u32 = 3;

    fn agree(self, indices: [u16; 2], depth: u32) -> bool {
        use Constant::*;
        let Self([old, new]) = self;
        let Some((first, second)) = old.pool().get(indices[0]).zip(new.pool().get(indices[1])) else {
            return indices == [0, 0];
        };
        match (first, second) {
            (Float(a), Float(b)) => a.to_bits() == b.to_bits(),
            (Double(a), Double(b)) => a.to_bits() == b.to_bits(),
            (Field(a), Field(b)) | (Method(a), Method(b)) => {
                a == rjit_classfile::MemberRef { class_index: a.class_index, ..b }
            }
            (MethodHandle(a, i), MethodHandle(b, j)) => a == b && self.agree([i, j], depth),
            (Dynamic(a), Dynamic(b)) | (InvokeDynamic(a), InvokeDynamic(b)) => {
                let bootstraps = old.bootstrap_method(a.bootstrap).zip(new.bootstrap_method(b.bootstrap));
                let Some((x, y)) = bootstraps.filter(|_| depth != 0) else { return false };
                let mut pairs = x.arguments.iter().zip(y.arguments.iter()).chain([(x.handle, y.handle)]);
                (a.name, a.descriptor, x.arguments.len()) == (b.name, b.descriptor, y.arguments.len())
                    && pairs.all(|pair| self.agree(pair.into(), depth - 1))
            }
            _ => first == second,
        }
    }
}

pub(super) fn is_same_constant(sources: [&'static Class; 2], indices: [u16; 2]) -> bool {
    Pools(sources).agree(indices, Pools::DEPTH)
}

fn constant_of(instruction: &Instruction) -> Option<u16> {
    use Instruction::*;
    match *instruction {
        Ldc(index) | Invoke(_, index) | InvokeDynamic(index) | CheckCast(index) | InstanceOf(index) => Some(index),
        New(index) | NewReferenceArray(index) | NewMultiArray(index, _) => Some(index),
        _ => FieldUse::of(instruction).map(|(_, index)| index),
    }
}

/// Whether the methods differ at most in where their constants lie in their pools.
pub(super) fn is_same_code(old: &Method, new: &Method) -> bool {
    let Some((a, b)) = old.code().zip(new.code()) else { return old.access() == new.access() };
    let pools = Pools([old.source(), new.source()]);
    let is_same_instruction = |(x, y): (Decoded, Decoded)| {
        let (left, right) = (&a.bytecode[x.bci.into()..x.next.into()], &b.bytecode[y.bci.into()..y.next.into()]);
        match constant_of(&x.instruction).zip(constant_of(&y.instruction)) {
            // The index follows the opcode, in at most two bytes.
            Some(indices) => {
                left[0] == right[0] && left.get(3..) == right.get(3..) && pools.agree(indices.into(), Pools::DEPTH)
            }
            None => left == right,
        }
    };
    let is_same_handler = |(x, y): (rjit_classfile::Handler, rjit_classfile::Handler)| {
        (x.start, x.end, x.target) == (y.start, y.end, y.target) && pools.agree([x.catch_type, y.catch_type], 0)
    };
    (a.max_locals, a.bytecode.len(), a.handlers.len()) == (b.max_locals, b.bytecode.len(), b.handlers.len())
        && a.instructions().zip(b.instructions()).all(is_same_instruction)
        && a.handlers.iter().zip(b.handlers.iter()).all(is_same_handler)
}
