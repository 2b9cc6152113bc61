//! Loading agent libraries, at the start or into a running VM, and telling them of the VM's phases.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;

use parking_lot::Mutex;
use rjit_options::Agent;
use rjit_vm::object::string::Text;
use rjit_vm::{Thread, known_methods, library, vm};

use crate::events::{self, Kind};

known_methods!(LOAD_MODULE = "jdk/internal/module/Modules" "loadModule" "(Ljava/lang/String;)Ljava/lang/Module;";);

/// In the order in which they come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    OnLoad,
    Primordial,
    /// The module system is up.
    Start,
    Live,
    Dead,
}

static PHASE: Mutex<Phase> = Mutex::new(Phase::OnLoad);
static LIBRARIES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static PROPERTIES: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

impl Phase {
    pub fn now() -> Self {
        *PHASE.lock()
    }
}

/// The system properties that agents have set while they loaded.
pub fn properties() -> Vec<(String, String)> {
    PROPERTIES.lock().clone()
}

pub(crate) fn set_property(key: String, value: String) {
    PROPERTIES.lock().push((key, value));
}

fn symbol(library: usize, name: &CStr) -> Option<usize> {
    // SAFETY: the library is never closed.
    Some(unsafe { libc::dlsym(library as *mut c_void, name.as_ptr()) } as usize).filter(|&address| address != 0)
}

/// A function that any agent's library has, which may be the body of a native method.
pub fn find_symbol(name: &CStr) -> Option<usize> {
    let libraries = LIBRARIES.lock().clone();
    libraries.into_iter().find_map(|library| symbol(library, name))
}

fn c_string(text: &OsStr) -> Result<CString, String> {
    CString::new(text.as_bytes()).map_err(|_| format!("{} has a zero byte in it", text.display()))
}

/// A name is looked for in the JDK, and then wherever the dynamic linker looks.
fn open(agent: &Agent) -> Result<usize, String> {
    let file = if agent.is_path {
        agent.library.clone()
    } else {
        ["lib".as_ref(), &*agent.library, ".so".as_ref()].join(OsStr::new(""))
    };
    let in_jdk = Some(vm().jdk.home.join("lib").join(&file)).filter(|path| !agent.is_path && path.exists());
    let path = c_string(in_jdk.as_ref().map_or(&file, |path| path.as_os_str()))?;
    library::open(&path).map_err(|cause| format!("cannot load the agent {}: {cause}", agent.library.display()))
}

/// Calls `Agent_OnLoad` or `Agent_OnAttach`, and gives its result.
fn start(agent: &Agent, entry: &CStr) -> Result<i32, String> {
    type Start = unsafe extern "C" fn(*const c_void, *const c_char, *const c_void) -> i32;
    let library = open(agent)?;
    let missing = || format!("the agent {} has no {}", agent.library.display(), entry.to_string_lossy());
    // SAFETY: this is the type of both functions.
    let function = unsafe { std::mem::transmute::<usize, Start>(symbol(library, entry).ok_or_else(missing)?) };
    // Agents keep the pointer.
    let options = agent.options.as_deref().map(c_string).transpose()?.map_or(std::ptr::null_mut(), CString::into_raw);
    // An agent may call its own native methods before it returns.
    let mut libraries = LIBRARIES.lock();
    if !libraries.contains(&library) {
        libraries.push(library);
    }
    drop(libraries);
    // SAFETY: running the agent is what the user asked for.
    Ok(unsafe { function(rjit_jni::java_vm(), options, std::ptr::null()) })
}

/// Loads the agents of the command line. The VM exists, but has no thread yet.
pub fn load_given() -> Result<(), String> {
    for agent in &vm().options.agents {
        if start(agent, c"Agent_OnLoad")? != 0 {
            return Err(format!("the agent {} failed to start", agent.library.display()));
        }
    }
    *PHASE.lock() = Phase::Primordial;
    Ok(())
}

/// Loads an agent into the running VM, and gives the result of its `Agent_OnAttach`.
pub fn attach(thread: &mut Thread, agent: &Agent) -> Result<i32, String> {
    if !vm().options.dynamic_agents {
        return Err(
            "Dynamic agent loading is not enabled. Use -XX:+EnableDynamicAgentLoading to launch target VM.".into()
        );
    }
    if agent.library == "instrument" {
        let loaded =
            thread.new_string(Text::from("java.instrument")).and_then(|name| LOAD_MODULE.call(thread, &[name.into()]));
        loaded.map_err(|_| thread.take_exception()).map_err(|_| "cannot load the module java.instrument")?;
    }
    events::in_local_frame(thread, |thread| thread.blocking(|| start(agent, c"Agent_OnAttach")))
}

/// Moves on to `Start`, `Live` or `Dead`. Of several threads that end the process, only the first tells the agents.
pub fn enter_phase(thread: &mut Thread, phase: Phase) {
    static IS_DYING: Mutex<bool> = Mutex::new(false);
    if !rjit_vm::agent::is_listening() && LIBRARIES.lock().is_empty() {
        *PHASE.lock() = phase;
        return;
    } else if phase != Phase::Dead {
        *PHASE.lock() = phase;
        crate::thread_switched(thread);
        events::post(thread, if phase == Phase::Start { Kind::VmStart } else { Kind::VmInit }, &[]);
        if phase == Phase::Live {
            crate::thread_starts(thread);
        }
        return;
    } else if std::mem::replace(&mut IS_DYING.lock(), true) {
        return;
    }
    events::post(thread, Kind::VmDeath, &[]);
    *PHASE.lock() = phase;
    let libraries = LIBRARIES.lock().clone();
    for address in libraries.into_iter().filter_map(|library| symbol(library, c"Agent_OnUnload")) {
        // SAFETY: this is the function's type.
        let unload = unsafe { std::mem::transmute::<usize, extern "C" fn(*const c_void)>(address) };
        thread.blocking(|| unload(rjit_jni::java_vm()));
    }
}
