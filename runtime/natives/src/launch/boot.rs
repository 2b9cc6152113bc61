//! Booting the class library.

use std::sync::OnceLock;

use rjit_jvmti::Phase;
use rjit_vm::stack::backtrace;
use rjit_vm::{Global, Handle, JResult, Thread, errors, known, known_classes, known_methods};

use crate::lang::system::SYSTEM;
use crate::{snapshot, threads};

known_classes! {
    MODULE = "java/lang/Module";
    UNSAFE_CONSTANTS = "jdk/internal/misc/UnsafeConstants";
    METHOD = "java/lang/reflect/Method";
    REFERENCE = "java/lang/ref/Reference";
}

known_methods! {
    NEW_SYSTEM_GROUP = "java/lang/ThreadGroup" "<init>" "()V";
    PHASE_1 = "java/lang/System" "initPhase1" "()V";
    PHASE_2 = "java/lang/System" "initPhase2" "(ZZ)I";
    PHASE_3 = "java/lang/System" "initPhase3" "()V";
}

struct Groups {
    system: Global,
    main: Global,
}

static GROUPS: OnceLock<Groups> = OnceLock::new();
static BOOTED: OnceLock<()> = OnceLock::new();

pub fn system_group() -> Handle {
    GROUPS.wait().system.handle()
}

pub fn main_group() -> Handle {
    GROUPS.wait().main.handle()
}

/// For a thread that is not attached.
pub fn wait_until_booted() {
    BOOTED.wait();
}

fn make_main_thread(thread: &mut Thread) -> JResult<()> {
    let (system, name) = (NEW_SYSTEM_GROUP.construct(thread, &[])?, thread.intern_utf8(b"main")?);
    let main = crate::release::launcher::new_group(thread, system, name)?;
    GROUPS.get_or_init(|| Groups { system: Global::new(system.get(thread)), main: Global::new(main.get(thread)) });
    threads::adopt(thread, main, Some(name), false).map(drop)
}

fn run_phases(thread: &mut Thread, install_tiers: fn(&mut Thread)) -> JResult<()> {
    install_tiers(thread);
    thread.load_core_classes()?;
    for class in [&known::STRING, &SYSTEM, &known::CLASS] {
        class.initialize(thread)?;
    }
    make_main_thread(thread)?;
    thread.prepare_errors()?;
    for class in [&MODULE, &UNSAFE_CONSTANTS, &METHOD, &REFERENCE] {
        class.initialize(thread)?;
    }
    PHASE_1.call(thread, &[])?;
    crate::release::launcher::enable_reflection(thread)?;
    snapshot::around_module_boot(thread, |thread| match PHASE_2.call(thread, &[false.into(), false.into()])?.int() {
        0 => Ok(()),
        // The library has said what is wrong with the modules.
        _ => super::halt(thread, 1),
    })?;
    rjit_jvmti::enter_phase(thread, Phase::Start);
    PHASE_3.call(thread, &[]).map(drop)
}

/// Runs no Java, which may not work yet.
fn print_boot_failure(thread: &Thread) {
    println!("Error occurred during initialization of VM");
    let cause_of = |failure: &rjit_vm::Obj<'_>| {
        failure.reference(&errors::CAUSE).filter(|cause| cause != failure).map(|cause| thread.handle(cause).get(thread))
    };
    for (index, failure) in std::iter::successors(thread.pending_exception(), cause_of).enumerate() {
        let message = errors::message_of(failure).map(|message| format!(": {message}")).unwrap_or_default();
        println!("{}{}{message}", if index == 0 { "" } else { "Caused by: " }, failure.class());
        for frame in backtrace::frames_of(failure) {
            println!("\tat {} (line {})", frame.method, frame.method.line_of(frame.bci).unwrap_or_default());
        }
    }
}

pub fn boot(thread: &mut Thread, install_tiers: fn(&mut Thread)) {
    if thread.scope(|thread| run_phases(thread, install_tiers)).is_err() {
        print_boot_failure(thread);
        super::halt(thread, 1);
    }
    crate::misc::signal::dump_threads_on_quit();
    BOOTED.get_or_init(|| ());
    rjit_jvmti::enter_phase(thread, Phase::Live);
}
