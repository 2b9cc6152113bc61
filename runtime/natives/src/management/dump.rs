//! The thread dump that SIGQUIT prints, in the layout that tools for reading HotSpot's expect.

use std::fmt::{self, Write as _};
use std::io::Write as _;

use rjit_classfile::mutf8;
use rjit_vm::release::{IS_DAEMON, PRIORITY};
use rjit_vm::stack::JavaFrame;
use rjit_vm::thread::Status;
use rjit_vm::{Handle, Thread};

use super::snapshot::{Detail, Snapshot, deadlocks};
use super::threads::cpu_time;
use crate::threads::name_of;

/// Each status with what the thread is said to do, and its `Thread.State`.
const STATES: [(Status, &str, &str); 7] = [
    (Status::Runnable, "runnable", "RUNNABLE"),
    (Status::Sleeping, "waiting on condition", "TIMED_WAITING (sleeping)"),
    (Status::Waiting, "in Object.wait()", "WAITING (on object monitor)"),
    (Status::TimedWaiting, "in Object.wait()", "TIMED_WAITING (on object monitor)"),
    (Status::Parked, "waiting on condition", "WAITING (parking)"),
    (Status::TimedParked, "waiting on condition", "TIMED_WAITING (parking)"),
    (Status::Blocked, "waiting for monitor entry", "BLOCKED (on object monitor)"),
];

struct Dump<'t> {
    thread: &'t Thread,
    text: String,
}

impl Dump<'_> {
    fn name(&self, java_thread: Handle) -> String {
        name_of(java_thread.get(self.thread))
    }

    fn lock(&self, object: Handle) -> String {
        let object = object.get(self.thread);
        let mirrored = object.class().is_mirror_class().then(|| format!(" for {}", object.mirrored_class()));
        format!("<{:#018x}> (a {}{})", object.address(), object.class(), mirrored.unwrap_or_default())
    }

    fn frame(&mut self, JavaFrame { method, bci }: JavaFrame) -> fmt::Result {
        let (class, module) = (method.class(), method.class().module());
        write!(self.text, "\tat {class}.{}(", mutf8::to_str(method.name()))?;
        match (module.name(), module.details().and_then(|details| details.version.as_ref())) {
            (Some(name), Some(version)) => write!(self.text, "{name}@{version}/")?,
            (Some(name), None) => write!(self.text, "{name}/")?,
            (None, _) => {}
        }
        match (class.file().and_then(|file| file.source_file()).map(mutf8::to_str), method.line_of(bci)) {
            _ if method.is_native() => writeln!(self.text, "Native Method)"),
            (Some(file), Some(line)) => writeln!(self.text, "{file}:{line})"),
            (Some(file), None) => writeln!(self.text, "{file})"),
            (None, _) => writeln!(self.text, "Unknown Source)"),
        }
    }

    fn stack(&mut self, snapshot: &Snapshot) -> fmt::Result {
        let mut monitors = snapshot.monitors.iter().peekable();
        for (depth, &frame) in snapshot.frames.iter().enumerate() {
            self.frame(frame)?;
            if let Some(awaited) = snapshot.awaited.filter(|_| depth == 0).map(|object| self.lock(object)) {
                let action = match (snapshot.is_blocked(), snapshot.is_parked()) {
                    (true, _) => "waiting to lock",
                    (_, true) => "parking to wait for ",
                    _ => "waiting on",
                };
                writeln!(self.text, "\t- {action} {awaited}")?;
            }
            while let Some(lock) = monitors.next_if(|held| held.0 == Some(depth)).map(|held| self.lock(held.1)) {
                writeln!(self.text, "\t- locked {lock}")?;
            }
        }
        Ok(())
    }

    fn thread(&mut self, snapshot: &Snapshot) -> fmt::Result {
        let (object, name, peer) = (snapshot.object.get(self.thread), self.name(snapshot.object), &snapshot.peer);
        let (_, activity, state) = STATES.iter().find(|row| row.0 as i32 == snapshot.status).unwrap_or(&STATES[0]);
        let daemon = if IS_DAEMON.of(object) != 0 { " daemon" } else { "" };
        let (priority, millis) = (PRIORITY.of(object), cpu_time(peer, true).unwrap_or(0) as f64 / 1e6);
        write!(self.text, "\"{name}\" #{}{daemon} prio={priority} os_prio=0 cpu={millis:.2}ms ", snapshot.id)?;
        // Analysers expect the last field, HotSpot's stack pointer, which is 0 where it knows none.
        writeln!(self.text, "tid={:#018x} nid={:#x} {activity}  [{:#018x}]", peer.index(), peer.os_id(), 0)?;
        writeln!(self.text, "   java.lang.Thread.State: {state}")?;
        self.stack(snapshot)?;
        writeln!(self.text)
    }

    fn deadlock(&mut self, ring: &[&Snapshot]) -> fmt::Result {
        writeln!(self.text, "Found one Java-level deadlock:\n{:=<29}", "")?;
        for (snapshot, awaited, owner) in ring.iter().filter_map(|each| Some((each, each.awaited?, each.owner?))) {
            let action = if snapshot.is_blocked() { "to lock monitor" } else { "for ownable synchronizer" };
            let (name, lock, owner) = (self.name(snapshot.object), self.lock(awaited), self.name(owner));
            writeln!(self.text, "\"{name}\":\n  waiting {action} {lock},\n  which is held by \"{owner}\"\n")?;
        }
        writeln!(self.text, "Java stack information for the threads listed above:\n{:=<51}", "")?;
        for snapshot in ring {
            let name = self.name(snapshot.object);
            writeln!(self.text, "\"{name}\":")?;
            self.stack(snapshot)?;
        }
        writeln!(self.text)
    }

    fn all(&mut self, snapshots: &[Snapshot]) -> fmt::Result {
        writeln!(self.text, "Full thread dump rjit ({}):\n", env!("CARGO_PKG_VERSION"))?;
        snapshots.iter().try_for_each(|snapshot| self.thread(snapshot))?;
        let rings = deadlocks(self.thread, snapshots, true);
        rings.iter().try_for_each(|ring| self.deadlock(ring))?;
        match rings.len() {
            0 => Ok(()),
            1 => writeln!(self.text, "Found 1 deadlock.\n"),
            count => writeln!(self.text, "Found {count} deadlocks.\n"),
        }
    }
}

/// Prints every thread's stack and any deadlock. It runs no Java and allocates nothing in the heap.
pub fn print_threads(thread: &mut Thread) {
    rjit_jvmti::request_dumps(thread);
    let text = describe_threads(thread);
    let _ = thread.blocking(|| std::io::stdout().write_all(text.as_bytes()));
}

pub fn describe_threads(thread: &mut Thread) -> String {
    thread.scope(|thread| {
        let detail = Detail { max_depth: usize::MAX, monitors: true, synchronizers: false };
        let snapshots = Snapshot::take(thread, detail, |_| true);
        let mut dump = Dump { thread, text: String::new() };
        dump.all(&snapshots).expect("writing to a string succeeds");
        dump.text
    })
}
