//! Java source as the classes of a [`Mock`]. Of the JDK, only `Integer` has a stand-in.

use std::process::Command;

use rjit_classfile::ClassFile;
use rjit_jit::{Compiled, Compiler, Request};

use crate::mock::Mock;

/// Its name becomes `java/lang/Integer` in the class file.
const INTEGER: &str = "final class java_lang_Integer {
    static java_lang_Integer[] cache;
    final int value;
    java_lang_Integer(int value) { this.value = value; }
    static java_lang_Integer valueOf(int value) { return cache[value]; }
    int intValue() { return value; }
}";

fn renamed(mut bytes: Vec<u8>) -> Vec<u8> {
    while let Some(start) = bytes.windows(10).position(|it| it == b"java_lang_") {
        bytes[start..][..10].copy_from_slice(b"java/lang/");
    }
    bytes
}

impl Mock<'_> {
    /// `members` is the body of a class `T`.
    pub fn new(members: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = format!("class T {{ {members} static void empty(Object o) {{}} }} {INTEGER}");
        std::fs::write(folder.path().join("T.java"), source).unwrap();
        let javac =
            std::env::var_os("JAVA_HOME").map_or("javac".into(), |home| std::path::Path::new(&home).join("bin/javac"));
        let output =
            Command::new(javac).args(["-J-XX:TieredStopAtLevel=1", "T.java"]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let paths = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "class"));
        Self::of(paths.map(|path| ClassFile::parse(renamed(std::fs::read(path).unwrap()).leak()).unwrap()).collect())
    }

    pub fn request(&self, name: &str) -> Request {
        let file = self.files.iter().find(|file| file.name == b"T").unwrap();
        self.request_for(file.name, &file.methods().find(|it| it.name == name.as_bytes()).unwrap())
    }

    pub fn compile(&self, request: &Request) -> Compiled {
        Compiler::new().unwrap().compile(self, request).unwrap()
    }

    /// The optimized IR of a method of `T`, which must also lower.
    pub fn ir(&self, name: &str) -> String {
        self.compile(&self.request(name));
        Compiler::new().unwrap().explain(self, &self.request(name)).unwrap()
    }
}
