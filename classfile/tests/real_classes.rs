//! The JDK's own classes pass every check and analysis, and damaged copies never cause a panic.
//!
//! `RJIT_MORE_CLASSES` names a folder of further class files. They share one namespace, and may name missing classes.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use rjit_classfile::flow::{Block, Blocks, Liveness, SlotKinds};
use rjit_classfile::*;

fn class_files_in(folder: &Path) -> Vec<Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let classes =
        paths.filter(|path| path.extension() == Some("class".as_ref()) && !path.ends_with("module-info.class"));
    classes.map(|path| std::fs::read(path).unwrap()).collect()
}

static JDK: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let (home, folder) = (rjit_options::Jdk::find().unwrap().home, tempfile::tempdir().unwrap());
    let mut jimage = Command::new(home.join("bin/jimage"));
    jimage.args(["extract", "--dir"]).arg(folder.path()).arg(home.join("lib/modules"));
    assert!(jimage.status().unwrap().success());
    class_files_in(folder.path())
});

/// Classes by name, as if one loader had defined them all.
struct Classes<'a> {
    files: HashMap<&'a [u8], ClassFile<'a>>,
}

struct Asking<'c, 'a> {
    classes: &'c Classes<'a>,
    asker: &'c ClassFile<'c>,
}

impl<'a> Classes<'a> {
    fn new(files: impl IntoIterator<Item = &'a Vec<u8>>) -> Self {
        Self {
            files: files.into_iter().map(|bytes| ClassFile::parse(bytes).unwrap()).map(|it| (it.name, it)).collect(),
        }
    }

    fn ancestry(&self, name: &[u8]) -> Result<Vec<&ClassFile<'a>>, LoadFailed> {
        let mut ancestry = vec![self.files.get(name).ok_or(LoadFailed)?];
        while let Some(superclass) = ancestry[ancestry.len() - 1].super_name() {
            ancestry.push(self.files.get(superclass).ok_or(LoadFailed)?);
        }
        Ok(ancestry)
    }
}

impl<'a: 'f, 'f> Hierarchy<'f> for Asking<'_, 'a> {
    fn is_interface(&mut self, name: &[u8]) -> Result<bool, LoadFailed> {
        Ok(self.classes.ancestry(name)?[0].is_interface())
    }

    fn is_subclass(&mut self, name: &[u8], superclass: &[u8]) -> Result<bool, LoadFailed> {
        Ok(self.classes.ancestry(name)?.iter().any(|class| class.name == superclass))
    }

    fn common_superclass(&mut self, first: &[u8], second: &[u8]) -> Result<&'f [u8], LoadFailed> {
        let (first, second) = (self.classes.ancestry(first)?, self.classes.ancestry(second)?);
        first
            .iter()
            .map(|class| class.name)
            .find(|&name| second.iter().any(|class| class.name == name))
            .ok_or(LoadFailed)
    }

    fn is_foreign_protected(&mut self, member: &MemberRef) -> bool {
        let package = |name: &[u8]| name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)].to_vec();
        let superclasses = self.classes.ancestry(self.asker.super_name().unwrap_or_default()).unwrap_or_default();
        let found = superclasses.iter().skip_while(|class| class.name != member.class_name).find_map(|class| {
            let mut members = class.fields().chain(class.methods());
            Some((class, members.find(|it| (it.name, it.descriptor) == (member.name, member.descriptor))?))
        });
        found.is_some_and(|(class, it)| it.is(access::PROTECTED) && package(class.name) != package(self.asker.name))
    }
}

/// The analyses that the tiers rely on must agree with each other on a verified method.
fn check_flow(file: &ClassFile, method: &Member, code: Code) {
    let inlined = inline_subroutines(&code, &file.pool).unwrap();
    let code = inlined.as_ref().map_or(code, InlinedCode::code);
    let blocks = Blocks::new(&code, &file.pool).unwrap();
    let outline = Blocks::outline(&code).unwrap();
    assert!(outline.iter().copied().eq(blocks.iter().map(|&block| Block { entry_depth: None, ..block })));
    assert_eq!(outline.census, blocks.census);
    let (liveness, kinds) = (Liveness::new(&blocks), SlotKinds::new(&blocks, method, &file.pool));
    for (index, block) in blocks.iter().enumerate() {
        assert_eq!(kinds.at_entry(index).map(|frame| frame.stack.len() as u16), block.entry_depth);
        let Some(mut frame) = kinds.at_entry(index).cloned() else { continue };
        assert!(liveness.at_entry(index).iter().all(|local| frame.locals[usize::from(local)].is_some()));
        for at in blocks.instructions(index) {
            if let Instruction::Load(kind, local) = at.instruction {
                assert_eq!(frame.locals[usize::from(local)], Some(kind));
                assert!(liveness.before(at.bci).contains(local));
            }
            frame.step(&at.instruction, &file.pool);
        }
        let message = null_pointer_message(&file.pool, method, &code, block.last);
        assert!(message.is_none_or(|message| message.starts_with("Cannot ")));
    }
}

fn check(bytes: &[u8], classes: &Classes) -> Result<(), VerifyError> {
    let malformed = |error: FormatError| VerifyError::Malformed(error.to_string());
    let file = ClassFile::parse(bytes).map_err(malformed)?;
    check_format(&file).map_err(malformed)?;
    verify(&file, &mut Asking { classes, asker: &file })?;
    file.methods().for_each(|method| method.code(&file.pool).into_iter().for_each(|it| check_flow(&file, &method, it)));
    Ok(())
}

/// Without the constants of later versions, a class can pass for one whose types must be inferred.
fn as_version_49(bytes: &[u8]) -> Vec<u8> {
    [&bytes[..6], &[0, 49], &bytes[8..]].concat()
}

#[test]
fn every_class_is_accepted() {
    let more = std::env::var_os("RJIT_MORE_CLASSES").map(|folder| class_files_in(folder.as_ref())).unwrap_or_default();
    let classes = Classes::new(more.iter().chain(&*JDK));
    assert!(JDK.len() > 20_000);
    for bytes in &*JDK {
        assert_eq!(check(bytes, &classes), Ok(()), "{}", mutf8::to_str(ClassFile::parse(bytes).unwrap().name));
    }
    let errors = more.iter().filter_map(|bytes| check(bytes, &classes).err());
    assert_eq!(errors.filter(|error| *error != VerifyError::LoadFailed).collect::<Vec<_>>(), []);
}

#[test]
fn inference_accepts_what_stack_maps_prove() {
    let (classes, mut inferred) = (Classes::new(&*JDK), 0);
    for bytes in &*JDK {
        match check(&as_version_49(bytes), &classes) {
            Ok(()) => inferred += 1,
            Err(VerifyError::Rejected(message)) => assert!(message.contains("constant pool entry"), "{message}"),
            Err(error) => assert!(matches!(error, VerifyError::Malformed(_)), "{error:?}"),
        }
    }
    assert!(inferred > 15_000, "only {inferred} classes were old enough");
}

#[test]
fn damaged_classes_are_refused_or_sound() {
    let classes = Classes::new(&*JDK);
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(1), [0; 3]);
    for original in JDK.iter().filter(|bytes| (1000..6000).contains(&bytes.len())).cycle().take(200_000) {
        let mut bytes = if random.bool() { original.clone() } else { as_version_49(original) };
        for _ in 0..random.usize(1..4) {
            // Code lies late in the file, and 168 and 169 are `jsr` and `ret`.
            let place = random.usize(8..bytes.len()).max(random.usize(8..bytes.len()));
            bytes[place] = [random.u8(..), random.u8(168..170), bytes[place].wrapping_add(1)][random.usize(..3)];
        }
        outcomes[match check(&bytes, &classes) {
            Ok(()) => 0,
            Err(VerifyError::Malformed(_)) => 1,
            Err(_) => 2,
        }] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 5000), "{outcomes:?}");
}
