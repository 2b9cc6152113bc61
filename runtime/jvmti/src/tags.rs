//! The tags that one environment has put on objects. They are held weakly and found by address, so that a tag changes
//! nothing in its object. The table is made anew at its first use after a collection.

use std::sync::Once;

use hashbrown::HashMap;
use rjit_heap::{Root, RootKind};
use rjit_vm::thread::{Event, Peer};
use rjit_vm::{Obj, Thread, counters};

use crate::environment::environments;
use crate::events::{self, Kind};

#[derive(Default)]
pub struct Tags {
    by_address: HashMap<usize, (Root, i64)>,
    /// The number of collections when the addresses were read.
    age: u64,
    /// Whether the agent is to hear of objects that have died, and the tags of those that it has not heard of yet.
    pub reports_frees: bool,
    freed: Vec<i64>,
}

impl Drop for Tags {
    fn drop(&mut self) {
        self.by_address.values().for_each(|(root, _)| root.free());
    }
}

impl Tags {
    fn current(&mut self, _running: &Thread) -> &mut HashMap<usize, (Root, i64)> {
        if std::mem::replace(&mut self.age, counters::COLLECTIONS.get()) != self.age {
            for (root, tag) in self.by_address.drain().map(|entry| entry.1).collect::<Vec<_>>() {
                if root.peek() != 0 {
                    self.by_address.insert(root.peek(), (root, tag));
                } else {
                    root.free();
                    self.freed.extend(self.reports_frees.then_some(tag));
                }
            }
        }
        &mut self.by_address
    }

    /// 0 for none, here and in the next.
    pub fn get(&mut self, thread: &Thread, object: Obj<'_>) -> i64 {
        self.current(thread).get(&object.address()).map_or(0, |entry| entry.1)
    }

    pub fn set(&mut self, thread: &Thread, object: Obj<'_>, tag: i64) {
        let (table, address) = (self.current(thread), object.address());
        match tag {
            0 => _ = table.remove(&address).inspect(|entry| entry.0.free()),
            _ => table.entry(address).or_insert_with(|| (Root::new(address, RootKind::Weak), tag)).1 = tag,
        }
    }

    pub fn all<'gc>(&mut self, thread: &'gc Thread) -> impl Iterator<Item = (Obj<'gc>, i64)> {
        self.current(thread).values().filter_map(|&(root, tag)| Some((thread.rooted(root)?, tag)))
    }
}

static COLLECTED: std::sync::LazyLock<Event> = std::sync::LazyLock::new(Event::default);

/// A collection has ended. Agents may use JNI when they hear of a dead object, so a thread of its own tells them.
pub fn collected() {
    const STACK_SIZE: usize = 1 << 20;
    static NOTIFIER: Once = Once::new();
    let is_curious = |it: &&crate::environment::Environment| {
        let tags = it.tags.lock();
        tags.reports_frees && !tags.by_address.is_empty()
    };
    if environments().iter().any(is_curious) {
        let builder = std::thread::Builder::new().name("rjit tags".into()).stack_size(STACK_SIZE);
        NOTIFIER.call_once(|| _ = builder.spawn(|| Thread::attach(Peer::new(), STACK_SIZE / 2).map(report_frees)));
        COLLECTED.set();
    }
}

fn report_frees(thread: &mut Thread) {
    while thread.blocking(|| COLLECTED.wait(None)) {
        for environment in environments() {
            let mut tags = environment.tags.lock();
            tags.current(thread);
            let freed = std::mem::take(&mut tags.freed);
            drop(tags);
            let callback = environment.state.lock().callback(Kind::Free, None);
            for (tag, callback) in
                freed.into_iter().zip(callback.into_iter().cycle()).filter(|_| Kind::Free.is_in_season())
            {
                events::in_local_frame(thread, |thread| {
                    thread.blocking(|| events::call(callback, environment, &[tag as u64]))
                });
            }
        }
    }
}
