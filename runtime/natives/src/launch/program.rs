//! What the `java` launcher does once the VM is up. `sun.launcher.LauncherHelper` does most of it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rjit_classfile::JavaType;
use rjit_options::{Launch, Stream};
use rjit_vm::{Handle, JResult, Thread, known, known_methods, vm};

use crate::release::launcher;
use crate::threads;

known_methods! {
    LOAD_MAIN = "sun/launcher/LauncherHelper" "checkAndLoadMain" "(ZILjava/lang/String;)Ljava/lang/Class;";
    DECODE = "sun/launcher/LauncherHelper" "makePlatformString" "(Z[B)Ljava/lang/String;";
    SHOW_SETTINGS = "sun/launcher/LauncherHelper" "showSettings" "(ZLjava/lang/String;JJJ)V";
    LIST_MODULES = "sun/launcher/LauncherHelper" "listModules" "()V";
    DESCRIBE_MODULE = "sun/launcher/LauncherHelper" "describeModule" "(Ljava/lang/String;)V";
    PRINT_VERSION = "java/lang/VersionProps" "print" "(Z)V";
}

/// `LauncherHelper`'s numbers for what names the main class.
#[derive(Clone, Copy)]
enum Origin {
    Class = 1,
    Jar = 2,
    Module = 3,
    Source = 4,
}

/// Decodes a word of the command line by the locale.
fn platform_string(thread: &mut Thread, word: &OsStr) -> JResult<Option<Handle>> {
    if let Some(ascii) = word.to_str().filter(|word| word.is_ascii()) {
        return thread.new_string(ascii).map(Some);
    }
    let bytes = thread.new_primitive_array(JavaType::Byte, word.as_bytes())?;
    Ok(DECODE.call(thread, &[true.into(), bytes.into()])?.object())
}

fn print_version(thread: &mut Thread, stream: Stream) -> JResult<()> {
    PRINT_VERSION.call(thread, &[(stream == Stream::Err).into()]).map(drop)
}

fn run_main(thread: &mut Thread, origin: Origin, what: &OsStr) -> JResult<()> {
    let what = platform_string(thread, what)?;
    let mirror = LOAD_MAIN.call(thread, &[true.into(), (origin as i32).into(), what.into()])?.object();
    let class = mirror.expect("the launcher finds a class or exits").get(thread).mirrored_class();
    if vm().options.dry_run {
        return Ok(());
    }
    let string = known::STRING.load(thread)?;
    let arguments =
        thread.new_array_from(string, &vm().options.arguments, |thread, word| platform_string(thread, word))?;
    class.initialize(thread)?;
    launcher::call_main(thread, class, arguments)
}

pub fn run(thread: &mut Thread) -> JResult<()> {
    let options = &vm().options;
    if let Some(flag) = &options.show_settings {
        let flag = thread.new_string(&**flag)?;
        let sizes = [options.initial_heap, options.max_heap, Some(threads::stack_size(0))];
        let [initial, max, stack] = sizes.map(|size| (size.unwrap_or(0) as i64).into());
        SHOW_SETTINGS.call(thread, &[true.into(), flag.into(), initial, max, stack])?;
    }
    options.show_version.map(|stream| print_version(thread, stream)).transpose()?;
    match &options.launch {
        Launch::Class(name) => run_main(thread, Origin::Class, name),
        Launch::Jar(path) if !Path::new(path).is_file() => {
            eprintln!("Error: Unable to access jarfile {}", path.display());
            super::halt(thread, 1)
        }
        Launch::Jar(path) => run_main(thread, Origin::Jar, path),
        Launch::Module(name) => run_main(thread, Origin::Module, name),
        Launch::Source => run_main(thread, Origin::Source, launcher::source_launcher().as_ref()),
        Launch::Version(stream) => print_version(thread, *stream),
        Launch::ListModules => LIST_MODULES.call(thread, &[]).map(drop),
        Launch::DescribeModule(name) => {
            let name = platform_string(thread, name)?;
            DESCRIBE_MODULE.call(thread, &[name.into()]).map(drop)
        }
        // Booting has validated the modules, and the rest need no VM.
        _ => Ok(()),
    }
}
