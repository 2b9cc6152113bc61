//! Explains hot code that came from the cache, which keeps no notes, by optimizing it once more at exit.
//!
//! One large method can take longer than all the rest, so the threads are not waited for: the process ends them.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rjit_classfile::Bci;
use rjit_tiers::observer::{Explanation, rehearse};
use rjit_tiers::{COMPILER_STACK_SIZE, Target};
use rjit_vm::Thread;
use rjit_vm::thread::Peer;

use crate::model::{Decisions, HotMethod, MethodIndex};
use crate::{RECORDER, explain};

/// It may add this share to the run.
const TIME_SHARE: f64 = 0.01;
/// A method with this share of the samples is waited for in any case.
const DOMINANT_SHARE: f64 = 0.1;
const MAX_THREADS: usize = 4;

/// The calling thread must be stopped. `samples` are those of the whole run.
pub fn explain_cached(hot: &mut [HotMethod], loop_entries: &[Option<Bci>], samples: u64, wall: Duration) {
    let deadline = Instant::now() + wall.mul_f64(TIME_SHARE);
    let cached = (0..hot.len()).filter(|&index| hot[index].code.as_ref().is_some_and(|code| code.from_cache));
    let tasks: Vec<_> = cached.map(|index| (index, hot[index].method, loop_entries[index])).collect();
    let is_dominant = |&index: &usize| hot[index].samples.total() as f64 >= DOMINANT_SHARE * samples as f64;
    let mut awaited: Vec<_> = tasks.iter().map(|task| task.0).filter(is_dominant).collect();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(tasks.len());

    let (tasks, (sender, results)) = (Arc::new(Mutex::new(tasks.into_iter())), mpsc::channel());
    for (tasks, sender) in std::iter::repeat_n((tasks, sender), threads) {
        // Without a thread, cached code goes unexplained.
        let _ = std::thread::Builder::new().stack_size(COMPILER_STACK_SIZE).spawn(move || {
            let Ok(thread) = Thread::attach(Peer::new(), COMPILER_STACK_SIZE / 2) else { return };
            let mut tasks = std::iter::from_fn(|| tasks.lock().next());
            let _ = tasks.try_for_each(|(index, method, entry)| sender.send((index, decisions(thread, method, entry))));
            // It must hold up no collection from now on.
            thread.enter_native();
        });
    }
    while let Some((index, decisions)) = match awaited.is_empty() {
        true => results.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
        false => results.recv().ok(),
    } {
        awaited.retain(|&other| other != index);
        hot[index].code.as_mut().expect("it came from the cache").decisions = decisions;
    }
}

fn decisions(thread: &mut Thread, method: MethodIndex, loop_entry: Option<Bci>) -> Option<Decisions> {
    let record = || RECORDER.get()?.record();
    let target = Target { method: record()?.names.method(method)?, loop_entry };
    rehearse(thread, target, |from: Explanation| Some(explain::decisions(from, &mut record()?.names)))?
}
