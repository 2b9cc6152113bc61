//! A JDK-shaped folder whose programs are all rjit, so that scripts and forked JVMs use it too.
//!
//! Its `bin` holds a copy of rjit under each program's name. Everything else links to the real JDK, but
//! for HotSpot itself.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::Jdk;

/// The file that marks such a folder.
const MARK: &str = "rjit-home";

/// Each of the JDK's programs that is written in Java, with the flags that start it.
const TOOLS: [(&str, &str); 25] = [
    ("jar", "-m jdk.jartool/sun.tools.jar.Main"),
    ("jarsigner", "-m jdk.jartool/sun.security.tools.jarsigner.Main"),
    ("javac", "--add-modules=ALL-DEFAULT -m jdk.compiler/com.sun.tools.javac.Main"),
    ("javadoc", "--add-modules=ALL-DEFAULT -m jdk.javadoc/jdk.javadoc.internal.tool.Main"),
    ("javap", "-m jdk.jdeps/com.sun.tools.javap.Main"),
    ("jcmd", "-m jdk.jcmd/sun.tools.jcmd.JCmd"),
    ("jconsole", "--add-opens=java.base/java.io=jdk.jconsole -m jdk.jconsole/sun.tools.jconsole.JConsole"),
    ("jdb", "-m jdk.jdi/com.sun.tools.example.debug.tty.TTY"),
    ("jdeprscan", "-m jdk.jdeps/com.sun.tools.jdeprscan.Main"),
    ("jdeps", "-m jdk.jdeps/com.sun.tools.jdeps.Main"),
    ("jfr", "-m jdk.jfr/jdk.jfr.internal.tool.Main"),
    ("jimage", "-m jdk.jlink/jdk.tools.jimage.Main"),
    ("jinfo", "-m jdk.jcmd/sun.tools.jinfo.JInfo"),
    ("jlink", "--add-modules=ALL-DEFAULT -m jdk.jlink/jdk.tools.jlink.internal.Main"),
    ("jmap", "-m jdk.jcmd/sun.tools.jmap.JMap"),
    ("jmod", "-m jdk.jlink/jdk.tools.jmod.Main"),
    ("jpackage", "-m jdk.jpackage/jdk.jpackage.main.Main"),
    ("jps", "-m jdk.jcmd/sun.tools.jps.Jps"),
    ("jshell", "-m jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider --execution=local"),
    ("jstack", "-m jdk.jcmd/sun.tools.jstack.JStack"),
    ("jstat", "-m jdk.jcmd/sun.tools.jstat.Jstat"),
    ("jwebserver", "-m jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer"),
    ("keytool", "-m java.base/sun.security.tools.keytool.Main"),
    ("rmiregistry", "-m java.rmi/sun.rmi.registry.RegistryImpl"),
    ("serialver", "-m jdk.compiler/sun.tools.serialver.SerialVer"),
];

#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("{} is not empty\n  name a new folder, or one that --make-home made before", .0.display())]
    NotEmpty(PathBuf),
    #[error("{} is the folder that this rjit runs on\n  point JAVA_HOME at a real JDK, and use the installed rjit", .0.display())]
    InUse(PathBuf),
    #[error("cannot make {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

/// The made folder that the running program lies in, and the program's name there.
pub(crate) fn own_home() -> Option<(PathBuf, OsString)> {
    let program = std::env::current_exe().ok()?;
    let home = program.ancestors().nth(2).filter(|home| home.join(MARK).exists())?;
    Some((home.into(), program.file_name()?.into()))
}

/// The command line as `java` would get it: unchanged, unless the program is one of a made folder's tools.
pub fn java_arguments(arguments: Vec<OsString>) -> Vec<OsString> {
    let Some((home, start)) =
        own_home().and_then(|(home, name)| Some((home, TOOLS.iter().find(|tool| name == tool.0)?.1)))
    else {
        return arguments;
    };
    let (for_vm, own): (Vec<_>, Vec<_>) =
        arguments.into_iter().partition(|argument| argument.as_bytes().starts_with(b"-J"));
    let property = |name: &str, value: &[u8]| OsString::from_vec([b"-D", name.as_bytes(), b"=", value].concat());
    let class_path = std::env::var_os("CLASSPATH")
        .map(|path| property("env.class.path", crate::words::expand_wildcards(&path).as_bytes()));
    let for_vm = for_vm.iter().map(|flag| OsString::from_vec(flag.as_bytes()["-J".len()..].into()));
    // The launcher, and not the compiler, expands `dir/*` in a class path.
    let follows_path_flag =
        |index: usize| index > 0 && ["-cp", "-classpath", "--class-path"].iter().any(|flag| own[index - 1] == *flag);
    let own = own
        .iter()
        .enumerate()
        .map(|(index, it)| if follows_path_flag(index) { crate::words::expand_wildcards(it) } else { it.clone() });
    let properties = [property("application.home", home.as_os_str().as_bytes())].into_iter().chain(class_path);
    properties.chain(for_vm).chain(start.split(' ').map(OsString::from)).chain(own).collect()
}

/// Fills `folder`, which must be new, empty or made by this before.
pub fn make_home(folder: &Path, jdk: &Jdk) -> Result<(), HomeError> {
    let was_made = folder.join(MARK).exists();
    if folder.canonicalize().is_ok_and(|folder| folder == jdk.home) {
        return Err(HomeError::InUse(folder.into()));
    } else if !was_made && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(HomeError::NotEmpty(folder.into()));
    }
    fill(folder, &jdk.home).map_err(|cause| HomeError::Io(folder.into(), cause))
}

fn fill(folder: &Path, jdk: &Path) -> io::Result<()> {
    // Only what this makes is replaced, so that anything else that was put there stays.
    let replace = |path: PathBuf, make: &dyn Fn(&Path) -> io::Result<()>| match fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => make(&path),
    };
    ["bin", "lib"].iter().try_for_each(|part| fs::create_dir_all(folder.join(part)))?;
    fs::write(folder.join(MARK), "rjit --make-home made this folder. Run it again after upgrading rjit.\n")?;
    for (part, left_out) in [("", &["bin", "lib", MARK][..]), ("lib", &["server", "client", "minimal", "zero"])] {
        for entry in jdk.join(part).read_dir()? {
            let entry = entry?;
            if !left_out.iter().any(|name| entry.file_name() == *name) {
                replace(folder.join(part).join(entry.file_name()), &|link| symlink(entry.path(), link))?;
            }
        }
    }
    let java = folder.join("bin/java");
    replace(java.clone(), &|copy| fs::copy("/proc/self/exe", copy).map(drop))?;
    let mut tools = TOOLS.iter().map(|tool| Path::new("bin").join(tool.0)).filter(|tool| jdk.join(tool).exists());
    tools.try_for_each(|tool| replace(folder.join(tool), &|link| fs::hard_link(&java, link)))
}
