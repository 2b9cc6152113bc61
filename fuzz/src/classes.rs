//! Real class files, as inputs and as the verifier's view of the world.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use rjit_classfile::{ClassFile, Hierarchy, LoadFailed, MemberRef, access};

pub fn class_files_in(folder: &Path) -> Vec<Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let classes =
        paths.filter(|path| path.extension() == Some("class".as_ref()) && !path.ends_with("module-info.class"));
    classes.map(|path| std::fs::read(path).unwrap()).collect()
}

pub static JDK: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let (home, folder) = (rjit_options::Jdk::find().unwrap().home, tempfile::tempdir().unwrap());
    let mut jimage = Command::new(home.join("bin/jimage"));
    jimage.args(["extract", "--dir"]).arg(folder.path()).arg(home.join("lib/modules"));
    assert!(jimage.status().unwrap().success());
    class_files_in(folder.path())
});

/// Classes by name, as if one loader had defined them all.
pub struct Classes<'a> {
    files: HashMap<&'a [u8], ClassFile<'a>>,
}

pub(crate) struct Asking<'c, 'a> {
    pub classes: &'c Classes<'a>,
    pub asker: &'c ClassFile<'c>,
}

impl<'a> Classes<'a> {
    pub fn new(files: impl IntoIterator<Item = &'a Vec<u8>>) -> Self {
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
