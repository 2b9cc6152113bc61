//! `StackWalker`.
//!
//! Most walks end within their first batch, which reads only as many frames as it hands out. A walk that
//! asks for more has the rest of its stack listed once, so that its time stays linear.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use rjit_vm::class::Annotation;
use rjit_vm::known::Reference;
use rjit_vm::link::invoke::member_target;
use rjit_vm::release::Trait;
use rjit_vm::stack::JavaFrame;
use rjit_vm::thread::Nesting;
use rjit_vm::{Handle, JResult, Thread, errors, known_classes, known_fields, known_methods};

use crate::builtin::Unused;
use crate::convert::set_references;
use crate::invoke::member_name;

const CLASSES_ONLY: i64 = 0x2;
const CALLER_CLASS: i64 = 0x4;
const SHOW_HIDDEN: i64 = 0x20;
const LIVE_FRAMES: i64 = 0x100;
const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";

known_fields! {
    MEMBER_NAME: Reference = "java/lang/StackFrameInfo" "memberName";
    BCI: i32 = "java/lang/StackFrameInfo" "bci";
    NAME: Reference = "java/lang/StackFrameInfo" "name";
    TYPE: Reference = "java/lang/StackFrameInfo" "type";
    CLASS_OR_METHOD: Reference = "java/lang/ClassFrameInfo" "classOrMemberName";
    FLAGS: i32 = "java/lang/ClassFrameInfo" "flags";
    HOLDER: Reference = "java/lang/invoke/ResolvedMethodName" "vmholder";
    TARGET: u32 = "java/lang/invoke/ResolvedMethodName" "vmtarget";
}

known_classes!(METHOD_NAME = "java/lang/invoke/ResolvedMethodName";);

known_methods!(DO_WALK = "java/lang/StackStreamFactory$AbstractStackWalker" "doStackWalk" "(JIIII)Ljava/lang/Object;";);

struct Walk {
    anchor: i64,
    mode: i64,
    /// The frames that the first batch passed over or handed out.
    done: usize,
    rest: Option<std::vec::IntoIter<JavaFrame>>,
}

thread_local! {
    /// The walks under way on this thread, outermost first.
    static WALKS: Nesting<Walk> = const { Nesting::empty() };
}

fn with_walks<R>(look: impl FnOnce(&mut [Walk]) -> R) -> R {
    WALKS.with(|walks| walks.inspect(look))
}

fn is_walker_frame(frame: &JavaFrame) -> bool {
    let class = frame.method.class();
    class.is_boot_class("java/lang/StackWalker") || class.ancestry().take(2).any(|class| class.is_boot_class(WALKER))
}

/// The frames of the walk that has `inner` others inside it.
fn frames_of_walk(thread: &Thread, mode: i64, inner: usize) -> impl Iterator<Item = JavaFrame> {
    let mut frames = thread.own_frames();
    let starts_walk = |frame: &JavaFrame| {
        frame.method.is_native() && frame.method.name() == b"callStackWalk" && is_walker_frame(frame)
    };
    frames.by_ref().filter(starts_walk).nth(inner);
    shown(mode, frames.skip_while(is_walker_frame))
}

fn shown(mode: i64, frames: impl IntoIterator<Item = JavaFrame>) -> impl Iterator<Item = JavaFrame> {
    let shows_hidden = mode & SHOW_HIDDEN != 0 && mode & CALLER_CLASS == 0;
    frames.into_iter().filter(move |frame| shows_hidden || !frame.method.is_hidden())
}

fn frames_of_continuation(thread: &Thread, mode: i64, continuation: Handle) -> std::vec::IntoIter<JavaFrame> {
    shown(mode, thread.suspended_frames(continuation.get(thread))).collect::<Vec<_>>().into_iter()
}

/// Fills a `ClassFrameInfo`, or the `StackFrameInfo` that extends it.
fn fill_info(thread: &mut Thread, mode: i64, info: Handle, JavaFrame { method, bci }: JavaFrame) -> JResult<()> {
    const CALLER_SENSITIVE: i32 = 0x10_0000;
    const HIDDEN: i32 = 0x40_0000;
    /// The bits that belong to the library.
    const KEPT: i32 = !0xff_ffff;
    let name = (mode & CLASSES_ONLY == 0).then(|| METHOD_NAME.allocate(thread)).transpose()?;
    let (info, mirror, name) = (info.get(thread), method.class().mirror(thread), name.map(|name| name.get(thread)));
    if let Some(name) = name {
        name.set_reference(&HOLDER, Some(mirror));
        name.set(&TARGET, method.address());
        info.set(&BCI, bci.into());
    }
    info.set_reference(&CLASS_OR_METHOD, name.or(Some(mirror)));
    let sensitivity = if method.has(Annotation::CallerSensitive) { CALLER_SENSITIVE } else { 0 };
    let visibility = if method.is_hidden() { HIDDEN } else { 0 };
    info.set(&FLAGS, info.get(&FLAGS) & KEPT | i32::from(method.access()) | sensitivity | visibility);
    Ok(())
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
    if Trait::CountedStackWalks.holds() {
        for (&frame, index) in frames.iter().zip(start as usize..) {
            let info = buffer.get(thread).references().get(index).map(|info| thread.handle(info));
            info.map(|info| fill_info(thread, mode, info, frame)).transpose()?;
        }
        return Ok(start + frames.len() as i32);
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
    walk_in(thread, walker, mode, skip, Unused, None, count, start, buffer)
}

/// It is given the buffer's size in place of the batch's.
#[allow(clippy::too_many_arguments, reason = "they are the native method's")]
pub fn walk_counted(
    thread: &mut Thread,
    walker: Handle,
    mode: i32,
    skip: i32,
    scope: Unused,
    continuation: Option<Handle>,
    size: i32,
    start: i32,
    buffer: Handle,
) -> JResult<Option<Handle>> {
    walk_in(thread, walker, mode.into(), skip, scope, continuation, size - start, start, buffer)
}

/// Walks a suspended continuation, or else the current thread.
#[allow(clippy::too_many_arguments, reason = "they are the native method's")]
pub fn walk_in(
    thread: &mut Thread,
    walker: Handle,
    mode: i64,
    skip: i32,
    _scope: Unused,
    continuation: Option<Handle>,
    count: i32,
    start: i32,
    buffer: Handle,
) -> JResult<Option<Handle>> {
    static ANCHORS: AtomicI64 = AtomicI64::new(1);
    if mode & LIVE_FRAMES != 0 {
        return Err(crate::unsupported(thread, "LiveStackFrame"));
    }
    let mut rest = continuation.map(|continuation| frames_of_continuation(thread, mode, continuation));
    let frames: Vec<_> = match &mut rest {
        Some(rest) => rest.skip(skip as usize).take(count as usize).collect(),
        None => frames_of_walk(thread, mode, 0).skip(skip as usize).take(count as usize).collect(),
    };
    let end = hand_out(thread, mode, &frames, start, buffer)?;
    let anchor = ANCHORS.fetch_add(1, Relaxed);
    let walk = Walk { anchor, mode, done: skip as usize + frames.len(), rest };
    let count = if Trait::CountedStackWalks.holds() { end - start } else { count };
    let arguments = [walker.into(), anchor.into(), skip.into(), count.into(), start.into(), end.into()];
    Ok(WALKS.with(|walks| walks.within(walk, || DO_WALK.call(thread, &arguments)))?.object())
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
    let frames = with_walks(|walks| {
        let (inner, walk) = walks.iter_mut().rev().enumerate().find(|(_, walk)| walk.anchor == anchor)?;
        let list = || frames_of_walk(thread, mode, inner).skip(walk.done).collect::<Vec<_>>().into_iter();
        Some(walk.rest.get_or_insert_with(list).take(count as usize).collect::<Vec<_>>())
    });
    let frames = frames.ok_or_else(|| thread.throw(&errors::INTERNAL, "doStackWalk: corrupted buffers"))?;
    hand_out(thread, mode, &frames, start, buffer)
}

#[allow(clippy::too_many_arguments, reason = "they are the native method's")]
pub fn fetch_counted(
    thread: &mut Thread,
    walker: Unused,
    mode: i32,
    anchor: i64,
    _last_count: i32,
    size: i32,
    start: i32,
    buffer: Handle,
) -> JResult<i32> {
    fetch(thread, walker, mode.into(), anchor, size - start, start, buffer).map(|end| end - start)
}

/// Carries a walk on into the continuation that encloses the last one.
pub fn go_on_in(thread: &mut Thread, _: Unused, anchor: i64, _buffer: Unused, continuation: Handle) {
    with_walks(|walks| {
        if let Some(walk) = walks.iter_mut().find(|walk| walk.anchor == anchor) {
            walk.rest = Some(frames_of_continuation(thread, walk.mode, continuation));
        }
    });
}

fn method_of(thread: &mut Thread, info: Handle) -> JResult<&'static rjit_vm::Method> {
    let method = match Trait::CountedStackWalks.holds() {
        true => {
            // SAFETY: only `fill_info` makes these names, and each keeps its method's class loaded.
            info.get(thread).reference(&CLASS_OR_METHOD).map(|name| unsafe { rjit_vm::metadata::at(name.get(&TARGET)) })
        }
        false => info.get(thread).reference(&MEMBER_NAME).and_then(member_target),
    };
    method.ok_or_else(|| thread.throw_null_pointer())
}

/// Gives a frame its method's name and type.
pub fn expand(thread: &mut Thread, info: Handle) -> JResult<()> {
    let method = method_of(thread, info)?;
    let (name, descriptor) = (thread.intern_utf8(method.name())?, thread.intern_utf8(method.descriptor())?);
    set_references!(thread, info, NAME => name);
    if info.get(thread).reference(&TYPE).is_none() {
        set_references!(thread, info, TYPE => descriptor);
    }
    Ok(())
}

pub fn describe(thread: &mut Thread, element: Handle, info: Handle) -> JResult<()> {
    let frame = JavaFrame { method: method_of(thread, info)?, bci: info.get(thread).get(&BCI) as u16 };
    super::throwable::describe_frame(thread, element, frame)
}
