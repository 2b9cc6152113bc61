//! Lists a thread's frames for a backtrace.
//!
//! A program that throws often does so from the same stacks. Finding the methods behind a return address
//! reads several tables, so the answers are remembered, and a compiled frame then costs one lookup.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::code::CodeHeap;
use crate::stack::{Frame, JavaFrame};
use crate::{Method, Thread, metadata};

/// Above the bytecode index, a [`Call`] says these of its method.
pub const IS_HIDDEN: u32 = 1 << 17;
pub const IS_CONSTRUCTOR: u32 = 1 << 18;
pub const FILLS_IN: u32 = 1 << 19;
pub const IS_UNLOADABLE: u32 = 1 << 20;
const MAY_BE_LEFT_OUT: u32 = IS_HIDDEN | IS_CONSTRUCTOR | FILLS_IN;

/// Nothing is remembered for a program's first few backtraces.
const WALKS_BEFORE_REMEMBERING: u32 = 32;
/// A memory that holds this many calls starts afresh.
const MOST_CALLS: usize = 1 << 16;

/// A method's address, and a bytecode index with the bits above.
pub type Call = [u32; 2];

/// The calls that one compiled frame stands for.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    len: u16,
    /// How many of them are sure to be in a backtrace.
    shown: u16,
}

#[derive(Default)]
struct Memory {
    /// The code heap's, when the spans were found.
    generation: u64,
    /// By return address.
    spans: HashMap<u32, Span>,
    calls: Vec<Call>,
}

/// A walk takes the first that is free, so only as many are in use as threads walk at once.
static MEMORIES: [Mutex<Option<Memory>>; 8] = [const { Mutex::new(None) }; _];

pub fn method_of(call: Call) -> &'static Method {
    // SAFETY: a call is made only of a running method, and a backtrace keeps its methods loaded.
    unsafe { metadata::at(call[0]) }
}

fn call_of(JavaFrame { method, bci }: JavaFrame) -> Call {
    let bit = |holds: bool, bit: u32| if holds { bit } else { 0 };
    let bits = bit(method.is_hidden(), IS_HIDDEN)
        | bit(method.name() == b"<init>", IS_CONSTRUCTOR)
        | bit(method.name() == b"fillInStackTrace", FILLS_IN)
        | bit(method.class().is_unloadable(), IS_UNLOADABLE);
    [metadata::address_of(method), u32::from(bci) | bits]
}

/// The current Java thread's calls, newest first. It may stop once `enough` of them are sure to be shown.
pub fn calls(thread: &Thread, enough: usize) -> Vec<Call> {
    static WALKS: AtomicU32 = AtomicU32::new(0);
    let is_frequent = WALKS.load(Relaxed) >= WALKS_BEFORE_REMEMBERING;
    if !is_frequent {
        WALKS.fetch_add(1, Relaxed);
    }
    let mut locked = MEMORIES.iter().filter(|_| is_frequent).find_map(Mutex::try_lock);
    let mut memory = locked.as_mut().map(|memory| memory.get_or_insert_default());
    // Code that is on this stack is not freed meanwhile, and its address was last reused before now.
    if let Some(memory) = &mut memory
        && (memory.generation != CodeHeap::generation() || memory.calls.len() > MOST_CALLS)
    {
        memory.generation = CodeHeap::generation();
        memory.spans.clear();
        memory.calls.clear();
    }

    let (mut frames, mut calls, mut shown) = (thread.walk(), Vec::with_capacity(120), 0);
    while shown < enough {
        if let Some(memory) = &memory
            && frames.record.0 != 0
            && !frames.in_activation
            && !frames.in_native
            && let Some(span) = u32::try_from(frames.record.return_address()).ok().and_then(|it| memory.spans.get(&it))
        {
            memory.calls[span.start as usize..][..span.len.into()].iter().for_each(|&call| calls.push(call));
            shown += usize::from(span.shown);
            frames.record = frames.record.caller();
            continue;
        }
        let (Some(frame), start) = (frames.next(), calls.len()) else { break };
        for java_frame in frame.java_frames() {
            if thread.is_carrier_call(&java_frame) {
                return calls;
            }
            calls.push(call_of(java_frame));
        }
        let new = &calls[start..];
        let newly_shown = new.iter().filter(|call| call[1] & MAY_BE_LEFT_OUT == 0).count();
        shown += newly_shown;
        if let (Frame::Compiled(frame), Some(memory)) = (frame, &mut memory) {
            let span = Span { start: memory.calls.len() as u32, len: new.len() as u16, shown: newly_shown as u16 };
            let address = frame.code.address() as u32 + frame.site.return_offset;
            if memory.spans.try_insert(address, span).is_ok() {
                memory.calls.extend_from_slice(new);
            }
        }
    }
    calls
}
