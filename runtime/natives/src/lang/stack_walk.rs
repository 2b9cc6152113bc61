//! `StackWalker`.
//!
//! Most walks end within their first batch, which reads only as many frames as it hands out. A walk that
//! asks for more has the rest of its stack listed once, so that its time stays linear.

use std::cell::RefCell;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use rjit_vm::class::Annotation;
use rjit_vm::known::Reference;
use rjit_vm::link::invoke::member_target;
use rjit_vm::stack::JavaFrame;
use rjit_vm::{Handle, JResult, Thread, errors, known_fields, known_methods};

use crate::builtin::Unused;
use crate::invoke::member_name;

const CLASSES_ONLY: i64 = 0x2;
const CALLER_CLASS: i64 = 0x4;
const SHOW_HIDDEN: i64 = 0x20;
const LIVE_FRAMES: i64 = 0x100;
const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";

known_fields! {
    MEMBER_NAME: Reference = "java/lang/StackFrameInfo" "memberName";
    BCI: i32 = "java/lang/StackFrameInfo" "bci";
}

known_methods!(DO_WALK = "java/lang/StackStreamFactory$AbstractStackWalker" "doStackWalk" "(JIIII)Ljava/lang/Object;";);

struct Walk {
    anchor: i64,
    /// The frames that the first batch passed over or handed out.
    done: usize,
    rest: Option<std::vec::IntoIter<JavaFrame>>,
}

thread_local! {
    /// The walks under way on this thread, outermost first.
    static WALKS: RefCell<Vec<Walk>> = const { RefCell::new(Vec::new()) };
}

fn is_walker_frame(frame: &JavaFrame) -> bool {
    let class = frame.method.class();
    class.is_boot_class("java/lang/StackWalker") || class.ancestry().take(2).any(|class| class.is_boot_class(WALKER))
}

/// The frames of the walk that has `inner` others inside it.
fn frames_of_walk(thread: &Thread, mode: i64, inner: usize) -> impl Iterator<Item = JavaFrame> {
    let mut frames = thread.java_frames();
    let starts_walk = |frame: &JavaFrame| {
        frame.method.is_native() && frame.method.name() == b"callStackWalk" && is_walker_frame(frame)
    };
    frames.by_ref().filter(starts_walk).nth(inner);
    let shows_hidden = mode & SHOW_HIDDEN != 0 && mode & CALLER_CLASS == 0;
    frames.skip_while(is_walker_frame).filter(move |frame| shows_hidden || !frame.method.is_hidden())
}

/// Stores a batch from `start` on, and gives the index at which it ends.
fn hand_out(thread: &mut Thread, mode: i64, frames: &[JavaFrame], start: i32, buffer: Handle) -> JResult<i32> {
    if let Some(first) =
        frames.first().filter(|first| mode & CALLER_CLASS != 0 && first.method.has(Annotation::CallerSensitive))
    {
        let message =
            format!("StackWalker::getCallerClass called from @CallerSensitive '{}' method", first.method.source_form());
        return Err(thread.throw(&errors::UNSUPPORTED_OPERATION, message));
    }
    let buffer = buffer.get(thread).references();
    for (frame, index) in frames.iter().zip(start as usize..) {
        if mode & CLASSES_ONLY != 0 {
            buffer.set(index, Some(frame.method.class().mirror(thread)));
        } else if let Some((info, member)) =
            buffer.get(index).and_then(|info| Some((info, info.reference(&MEMBER_NAME)?)))
        {
            member_name::bind_method(thread, member, frame.method);
            info.set(&BCI, frame.bci.into());
        }
    }
    Ok(start + frames.len() as i32)
}

pub fn walk(
    thread: &mut Thread,
    walker: Handle,
    mode: i64,
    skip: i32,
    count: i32,
    start: i32,
    buffer: Handle,
) -> JResult<Option<Handle>> {
    static ANCHORS: AtomicI64 = AtomicI64::new(1);
    if mode & LIVE_FRAMES != 0 {
        return Err(crate::unsupported(thread, "LiveStackFrame"));
    }
    let frames: Vec<_> = frames_of_walk(thread, mode, 0).skip(skip as usize).take(count as usize).collect();
    let end = hand_out(thread, mode, &frames, start, buffer)?;
    let anchor = ANCHORS.fetch_add(1, Relaxed);
    WALKS.with_borrow_mut(|walks| walks.push(Walk { anchor, done: skip as usize + frames.len(), rest: None }));
    let result =
        DO_WALK.call(thread, &[walker.into(), anchor.into(), skip.into(), count.into(), start.into(), end.into()]);
    WALKS.with_borrow_mut(Vec::pop);
    Ok(result?.object())
}

pub fn fetch(
    thread: &mut Thread,
    _: Unused,
    mode: i64,
    anchor: i64,
    count: i32,
    start: i32,
    buffer: Handle,
) -> JResult<i32> {
    let frames = WALKS.with_borrow_mut(|walks| {
        let (inner, walk) = walks.iter_mut().rev().enumerate().find(|(_, walk)| walk.anchor == anchor)?;
        let list = || frames_of_walk(thread, mode, inner).skip(walk.done).collect::<Vec<_>>().into_iter();
        Some(walk.rest.get_or_insert_with(list).take(count as usize).collect::<Vec<_>>())
    });
    let frames = frames.ok_or_else(|| thread.throw(&errors::INTERNAL, "doStackWalk: corrupted buffers"))?;
    hand_out(thread, mode, &frames, start, buffer)
}

pub fn describe(thread: &mut Thread, element: Handle, info: Handle) -> JResult<()> {
    let (method, bci) = (info.get(thread).reference(&MEMBER_NAME).and_then(member_target), info.get(thread).get(&BCI));
    let method = method.ok_or_else(|| thread.throw_null_pointer())?;
    super::throwable::describe_frame(thread, element, JavaFrame { method, bci: bci as u16 })
}
