//! The socket on which `jcmd`, `jstack`, `jmap` and `jinfo` talk to the VM. Only its own user is served.
//!
//! A tool asks for the socket by leaving a file and sending SIGQUIT. A request is a version, an operation
//! and three arguments, each ending in a zero byte. The answer is a status line and then text.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rjit_heap::Cause;
use rjit_options::Agent;
use rjit_vm::known::KnownMethod;
use rjit_vm::{Thread, known_methods, vm};

use super::listing::{make_temporary, user};
use super::{heap_dump, histogram};
use crate::{management, threads};

const MAX_REQUEST_SIZE: u64 = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

known_methods! {
    PROPERTIES = "jdk/internal/vm/VMSupport" "serializePropertiesToByteArray" "()[B";
    AGENT_PROPERTIES = "jdk/internal/vm/VMSupport" "serializeAgentPropertiesToByteArray" "()[B";
}

type Answer = Result<String, String>;
type Command = fn(&mut Thread, &str) -> Answer;

/// The commands of `jcmd`. Each is given the rest of its line.
const COMMANDS: [(&str, Command); 12] = [
    ("GC.class_histogram", |thread, _| Ok(histogram::histogram(thread))),
    ("GC.heap_dump", |thread, line| dump_heap(thread, without_options(line))),
    ("GC.run", |thread, _| {
        thread.collect(Cause::Explicit);
        Ok(String::new())
    }),
    ("JVMTI.agent_load", |thread, line| {
        let (file, options) =
            line.split_once(' ').map_or((line, None), |(file, rest)| (file, Some(rest.trim_matches([' ', '"', '\'']))));
        match file.ends_with(".jar") {
            true => {
                load_agent(thread, "instrument", false, Some(&options.map_or(file.into(), |it| format!("{file}={it}"))))
            }
            false => load_agent(thread, file, true, options),
        }
    }),
    ("Thread.print", |thread, _| Ok(management::describe_threads(thread))),
    ("VM.command_line", |_, _| {
        let (options, command) = (&vm().options, vm().options.property("sun.java.command").unwrap_or_default());
        Ok(format!(
            "VM Arguments:\njvm_args: {}\njava_command: {}\n",
            options.vm_arguments.join(" ".as_ref()).display(),
            command.display()
        ))
    }),
    ("VM.flags", |_, line| Ok(flags(|_, was_given| was_given || line == "-all"))),
    ("VM.set_flag", |_, line| {
        let (name, value) = line.split_once(' ').ok_or("give a flag's name and its value")?;
        set_flag(name, value.trim())
    }),
    ("VM.system_properties", |thread, _| text_from(thread, &PROPERTIES)),
    ("VM.uptime", |_, _| Ok(format!("{:.3} s\n", vm().started.elapsed().as_secs_f64()))),
    ("VM.version", |_, _| Ok(format!("rjit {}\nJDK {}\n", env!("CARGO_PKG_VERSION"), vm().jdk.version))),
    ("help", |_, _| {
        Ok(COMMANDS.iter().fold("The following commands are available:\n".into(), |text, row| text + row.0 + "\n"))
    }),
];

fn without_options(mut line: &str) -> &str {
    while line.starts_with('-') {
        line = line.split_once(' ').map_or("", |(_, rest)| rest.trim_start());
    }
    line.trim_start_matches("filename=").trim_matches(['"', '\''])
}

fn dump_heap(thread: &mut Thread, path: &str) -> Answer {
    let outcome =
        heap_dump::write(thread, path.as_ref()).map_err(|error| format!("Unable to create {path}: {error}"))?;
    Ok(format!("Dumping heap to {path} ...\n{outcome}"))
}

fn load_agent(thread: &mut Thread, library: &str, is_path: bool, options: Option<&str>) -> Answer {
    let agent = Agent { library: library.into(), is_path, options: options.map(Into::into) };
    rjit_jvmti::attach(thread, &agent).map(|result| format!("return code: {result}\n"))
}

fn flags(is_wanted: impl Fn(&str, bool) -> bool) -> String {
    let wanted =
        crate::management::flags::all().into_iter().filter(|setting| is_wanted(setting.name, setting.was_given));
    let flags = wanted.map(|setting| match setting.value.as_str() {
        "true" => format!("-XX:+{}", setting.name),
        "false" => format!("-XX:-{}", setting.name),
        value => format!("-XX:{}={value}", setting.name),
    });
    flags.collect::<Vec<_>>().join(" ") + "\n"
}

fn set_flag(name: &str, value: &str) -> Answer {
    crate::management::flags::change(name, value).map(|()| String::new())
}

fn text_from(thread: &mut Thread, method: &KnownMethod) -> Answer {
    let bytes = method.call(thread, &[]).ok().and_then(rjit_vm::Value::object);
    thread.take_exception();
    Ok(String::from_utf8_lossy(bytes.ok_or("the class library gave no answer")?.get(thread).array().as_slice()).into())
}

fn answer(thread: &mut Thread, [operation, argument, second, third]: [&str; 4]) -> Answer {
    let (name, line) = match operation {
        "jcmd" => argument.trim().split_once(' ').unwrap_or((argument.trim(), "")),
        "threaddump" => ("Thread.print", ""),
        "inspectheap" => ("GC.class_histogram", ""),
        "properties" => ("VM.system_properties", ""),
        "agentProperties" => return text_from(thread, &AGENT_PROPERTIES),
        "load" => return load_agent(thread, argument, second == "true", Some(third)),
        "dumpheap" => return dump_heap(thread, argument),
        "setflag" => return set_flag(argument, second),
        "printflag" => return Ok(flags(|name, _| name == argument)),
        _ => return Err(format!("rjit does not support the operation {operation}")),
    };
    let command =
        COMMANDS.iter().find(|row| row.0 == name).ok_or(format!("Unknown diagnostic command {name}; try help"))?;
    command.1(thread, line.trim())
}

fn read_request(stream: &UnixStream) -> io::Result<[String; 4]> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the pointers are to a `ucred` and its size.
    unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    if peer.uid != user() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    match &BufReader::new(stream.take(MAX_REQUEST_SIZE)).split(0).take(5).collect::<io::Result<Vec<_>>>()?[..] {
        [version, operation, first, second, third] if version == b"1" => {
            Ok([operation, first, second, third].map(|it| String::from_utf8_lossy(it).into()))
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn serve(thread: &mut Thread, listener: &UnixListener) -> rjit_vm::JResult<()> {
    let name = thread.new_string("Attach Listener")?;
    threads::adopt_into_group(thread, crate::launch::system_group(), Some(name), true)?;
    while let Ok((mut stream, _)) = thread.blocking(|| listener.accept()) {
        if let Ok(request) = thread.blocking(|| read_request(&stream)) {
            let text = thread.scope(|thread| answer(thread, request.each_ref().map(String::as_str)));
            let text = text.map_or_else(|error| format!("-1\n{error}\n"), |text| format!("0\n{text}"));
            let _ = thread.blocking(|| stream.write_all(text.as_bytes()));
        }
    }
    Ok(())
}

/// For SIGQUIT: starts listening if a tool of this user sent it for that, and says whether it did.
pub fn start_if_asked() -> bool {
    let pid = std::process::id();
    let is_own = |folder: &&str| {
        Path::new(folder).join(format!(".attach_pid{pid}")).metadata().is_ok_and(|it| it.uid() == user())
    };
    if vm().options.disable_attach || ![".", "/tmp"].iter().any(is_own) {
        return false;
    }
    let (path, unready) = (PathBuf::from(format!("/tmp/.java_pid{pid}")), format!("/tmp/.java_pid{pid}.tmp"));
    // A tool sends the signal again if the socket is slow to appear.
    if UnixStream::connect(&path).is_ok() {
        return true;
    }
    let listen = || {
        let _ = fs::remove_file(&unready);
        let listener = UnixListener::bind(&unready)?;
        fs::set_permissions(&unready, Permissions::from_mode(0o600))?;
        fs::rename(&unready, &path).map(|()| listener)
    };
    let size = threads::stack_size(0);
    let start =
        |listener| threads::spawn(size, move || _ = threads::run_attached(size, |thread| serve(thread, &listener)));
    make_temporary(&path, listen).and_then(start).is_ok()
}
