//! The system properties that the VM gives, and its arguments. Both are read as UTF-8.

use std::borrow::Cow;

use rjit_options::Mode;
use rjit_vm::{Handle, JResult, Thread, known_methods, vm};

use crate::convert::string_array;

known_methods!(PUT = "java/util/Properties" "put" "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";);

/// `LD_LIBRARY_PATH`, then where distributions keep JNI libraries.
fn library_path() -> String {
    let given = std::env::var("LD_LIBRARY_PATH").map(|path| path + ":").unwrap_or_default();
    let triple = format!("{}-linux-gnu", std::env::consts::ARCH);
    format!(
        "{given}/usr/java/packages/lib:/usr/lib/{triple}/jni:/lib/{triple}:/usr/lib/{triple}:/usr/lib/jni:/usr/lib64:/lib64:/lib:/usr/lib"
    )
}

pub fn vm_properties(thread: &mut Thread) -> JResult<Handle> {
    with_words(|words| string_array(thread, words.iter().map(|word| &**word)))
}

/// `read` gets keys and values in turn. A later value replaces an earlier one.
pub fn with_words<R>(read: impl FnOnce(&[Cow<'_, str>]) -> R) -> R {
    let (options, jdk) = (&vm().options, &vm().jdk);
    let (home, release) = (jdk.home.to_string_lossy(), jdk.release.to_string());
    let (boot_libraries, libraries) = (format!("{home}/lib"), library_path());
    let mode = match options.mode {
        Mode::Interpreted => "interpreted mode",
        Mode::Mixed => "mixed mode",
        Mode::Compiled => "compiled mode",
    };
    let version = format!("{}+rjit-{}", jdk.version, env!("CARGO_PKG_VERSION"));
    let own = [
        ["java.vm.specification.name", "Java Virtual Machine Specification"],
        ["java.vm.specification.vendor", "Oracle Corporation"],
        ["java.vm.specification.version", &release],
        ["java.vm.name", "rjit 64-Bit VM"],
        ["java.vm.vendor", "rjit"],
        ["java.vm.version", &version],
        ["java.vm.info", mode],
        ["java.home", &home],
        ["java.class.path", ""],
        ["java.library.path", &libraries],
        ["sun.boot.library.path", &boot_libraries],
        ["jdk.debug", "release"],
    ];
    let compiler = (options.mode != Mode::Interpreted).then_some(["sun.management.compiler", "rjit Tiered Compiler"]);
    let given = options.properties.iter().flat_map(|(key, value)| [key, value]).map(|word| word.to_string_lossy());
    let from_agents = rjit_jvmti::properties().into_iter().flat_map(|(key, value)| [key, value]).map(Cow::from);
    let words: Vec<Cow<'_, str>> =
        own.into_iter().chain(compiler).flatten().map(Cow::from).chain(given).chain(from_agents).collect();
    read(&words)
}

pub fn vm_arguments(thread: &mut Thread) -> JResult<Handle> {
    let words: Vec<_> = vm().options.vm_arguments.iter().map(|word| word.to_string_lossy()).collect();
    string_array(thread, words.iter().map(|word| &**word))
}

pub fn agent_properties(thread: &mut Thread, properties: Handle) -> JResult<Handle> {
    let options = &vm().options;
    let command = options.property("sun.java.command").unwrap_or_default();
    let arguments = options.vm_arguments.join(" ".as_ref());
    for (key, value) in [("sun.java.command", command), ("sun.jvm.flags", "".as_ref()), ("sun.jvm.args", &arguments)] {
        let (key, value) = (thread.new_string(key)?, thread.new_string(&*value.to_string_lossy())?);
        PUT.call(thread, &[properties.into(), key.into(), value.into()])?;
    }
    Ok(properties)
}
