//! Stack traces.

use std::mem::offset_of;

use rjit_jni::Ref;
use rjit_vm::Handle;

use crate::abi::{Error, List, Location, MethodId, Out, Outcome};
use crate::environment::{Call, functions};
use crate::host;
use crate::threads::{mounted_frames, relation, status_of, unmounted_frames};

/// A `jvmtiStackInfo`.
#[repr(C)]
pub struct Trace {
    thread: Ref,
    state: i32,
    frames: Out<Location>,
    count: i32,
}

pub fn natural(number: i32) -> Outcome<usize> {
    usize::try_from(number).map_err(|_| Error::ILLEGAL_ARGUMENT)
}

impl Call<'_> {
    /// The traces are of one moment, and lie with all their frames in one block.
    fn give_traces(&mut self, threads: Vec<Handle>, limit: i32, out: Out<Out<Trace>>) -> Outcome {
        let limit = natural(limit)?;
        let stacks: Vec<_> = self.thread.stop_the_world(|thread, world| {
            let mut stack_of = |object| {
                let mounted =
                    world.threads().find_map(|other| Some(mounted_frames(other, relation(other, object)?, limit)));
                (status_of(object, thread), mounted.unwrap_or_else(|| unmounted_frames(thread, object, limit)))
            };
            threads.iter().map(|object| stack_of(object.get(thread))).collect()
        });
        let (start, total) =
            (threads.len() * size_of::<Trace>(), stacks.iter().map(|stack| stack.1.len()).sum::<usize>());
        let block = Out::<u8>::allocate(start + total * size_of::<Location>())?;
        let (traces, mut next) = (block.field::<Trace>(0), block.field::<Location>(start));
        out.set(traces).inspect_err(|_| block.free())?;
        for (index, (object, (state, frames))) in threads.into_iter().zip(stacks).enumerate() {
            traces.at(index).set(Trace { thread: Ref::NULL, state, frames: next, count: frames.len() as i32 })?;
            self.give(traces.at(index).field(offset_of!(Trace, thread)), object)?;
            for frame in frames {
                next.set(frame.into())?;
                next = next.at(1);
            }
        }
        Ok(())
    }
}

functions! {
    fn count(call, thread: Ref, out: Out<i32>) {
        out.set(call.frames(call.live_thread(thread)?, usize::MAX).len() as i32)
    }

    fn location(call, thread: Ref, depth: i32, method: Out<MethodId>, index: Out<i64>) {
        let frames = call.frames(call.live_thread(thread)?, natural(depth)? + 1);
        let found = Location::from(*frames.get(natural(depth)?).ok_or(Error::NO_MORE_FRAMES)?);
        method.set(found.method).and(index.set(found.index))
    }

    /// A negative start is counted from the oldest frame.
    fn trace(call, thread: Ref, start: i32, limit: i32, out: Out<Location>, count: Out<i32>) {
        let limit = natural(limit)?;
        let frames = call.frames(call.live_thread(thread)?, natural(start).map_or(usize::MAX, |start| start + limit.max(1)));
        let first = natural(start).ok().or_else(|| frames.len().checked_add_signed(start as isize));
        let first = first.filter(|&first| first == 0 || first < frames.len()).ok_or(Error::ILLEGAL_ARGUMENT)?;
        let wanted = &frames[first..frames.len().min(first + limit)];
        wanted.iter().enumerate().try_for_each(|(index, &frame)| out.at(index).set(frame.into()))?;
        count.set(wanted.len() as i32)
    }

    fn all_traces(call, limit: i32, out: Out<Out<Trace>>, count: Out<i32>) {
        let threads = host().threads(call.thread);
        count.set(threads.len() as i32)?;
        call.give_traces(threads, limit, out)
    }

    fn listed_traces(call, count: i32, threads: List<Ref>, limit: i32, out: Out<Out<Trace>>) {
        let threads = threads.of_length(count)?.iter().map(|&thread| call.any_thread(thread)).collect::<Outcome<_>>()?;
        call.give_traces(threads, limit, out)
    }
}
