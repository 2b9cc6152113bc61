//! Joins the format checker, the verifier and the subroutine inliner to the class loaders.

use rjit_classfile::{
    ClassFile, Code, FormatError, Hierarchy, InlinedCode, LoadFailed, MemberRef, VerifyError, access,
};
use rjit_options::Verification;

use crate::class::loader::LoaderKind;
use crate::{Class, JResult, Loader, Thread, errors, vm};

/// The newest class files that may have subroutines.
const LAST_VERSION_WITH_SUBROUTINES: u16 = 50;

/// The boot loader's classes and reflection's accessors are trusted.
fn is_trusted(loader: &Loader) -> bool {
    loader.kind() == LoaderKind::Reflection || loader.is_boot() && vm().options.verification != Verification::All
}

pub(crate) fn parse(thread: &Thread, bytes: &'static [u8], loader: &Loader) -> Result<ClassFile<'static>, FormatError> {
    rjit_classfile::check_version(bytes, vm().jdk.class_file_version(), vm().options.enable_preview)?;
    let file = ClassFile::parse(bytes)?;
    if !is_trusted(loader) {
        super::remembered::check_format(thread, &file)?;
    }
    Ok(file)
}

pub(crate) fn verify(thread: &mut Thread, class: &'static Class) -> JResult<()> {
    if is_trusted(class.loader()) { Ok(()) } else { verify_version(thread, class) }
}

/// What an agent has made is not trusted, whichever loader it is for.
pub(crate) fn verify_version(thread: &mut Thread, version: &'static Class) -> JResult<()> {
    let Some(file) = version.file().filter(|_| vm().options.verification != Verification::None) else { return Ok(()) };
    let class = version.identity();
    match super::remembered::verify(file, &mut Loading { thread, class, own_name: file.name }) {
        Ok(()) => Ok(()),
        Err(VerifyError::Rejected(message)) => Err(thread.throw(&errors::VERIFY, message)),
        Err(VerifyError::Malformed(message)) => Err(thread.throw_named("java/lang/ClassFormatError", message)),
        Err(VerifyError::LoadFailed) => thread.check(),
    }
}

/// Answers the verifier by loading classes. A failure leaves its exception pending.
pub(super) struct Loading<'t> {
    pub thread: &'t mut Thread,
    class: &'static Class,
    /// What its own file calls the class. No loader knows a hidden class by that name.
    own_name: &'static [u8],
}

impl Loading<'_> {
    fn load(&mut self, name: &[u8]) -> Result<&'static Class, LoadFailed> {
        if name == self.own_name {
            return Ok(self.class);
        }
        self.class.loader().resolve(self.thread, name).map_err(|_| LoadFailed)
    }
}

impl Hierarchy<'static> for Loading<'_> {
    fn is_interface(&mut self, name: &[u8]) -> Result<bool, LoadFailed> {
        Ok(self.load(name)?.is_interface())
    }

    fn is_subclass(&mut self, name: &[u8], superclass: &[u8]) -> Result<bool, LoadFailed> {
        Ok(self.load(name)?.is_subtype_of(self.load(superclass)?))
    }

    fn common_superclass(&mut self, first: &[u8], second: &[u8]) -> Result<&'static [u8], LoadFailed> {
        let (first, second) = (self.load(first)?, self.load(second)?);
        let common = first.ancestry().find(|class| !class.is_interface() && second.is_subtype_of(class));
        Ok(common.and_then(Class::file).map_or(b"java/lang/Object", |file| file.name))
    }

    fn is_foreign_protected(&mut self, member: &MemberRef) -> bool {
        let named = self.class.ancestry().skip(1).find(|class| class.name() == member.class_name);
        let found = named.and_then(|class| match member.descriptor {
            [b'(', ..] => class.find_method(member.name, member.descriptor).map(|it| (it.access(), it.class())),
            _ => class.find_field(member.name, member.descriptor).map(|it| (it.access(), it.class())),
        });
        found.is_some_and(|(flags, holder)| flags & access::PROTECTED != 0 && !holder.is_in_package_of(self.class))
    }
}

/// The methods of an old class that have subroutines, by position, with those inlined.
pub(crate) struct InlinedMethods(Box<[(usize, InlinedCode)]>);

impl Class {
    /// The code that stands in for a method with subroutines. If they cannot be inlined, verification says why.
    pub(crate) fn inlined_code(&'static self, position: usize) -> Option<Code<'static>> {
        let file = self.file().filter(|file| file.version.major <= LAST_VERSION_WITH_SUBROUTINES)?;
        let InlinedMethods(methods) = self.inlined.get_or_init(|| {
            let inline = |code| rjit_classfile::inline_subroutines(&code, &file.pool).ok()?;
            let methods = file.methods().map(|method| method.code(&file.pool).and_then(inline));
            InlinedMethods(methods.enumerate().filter_map(|(position, code)| Some((position, code?))).collect())
        });
        methods.iter().find(|method| method.0 == position).map(|method| method.1.code())
    }
}
