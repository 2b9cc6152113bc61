//! Turns a tick into a stack, and gathers stacks into a tree.
//!
//! A thread has run on to a safepoint by the time that it is walked, so it may have entered or left a call
//! since the tick. The address at which the tick fell tells which compiled code really ran, and mends that.

use hashbrown::HashMap;
use rjit_abi::frames::Resume;
use rjit_vm::code::CompiledCode;
use rjit_vm::stack::Frame;
use rjit_vm::{Method, Thread};

use crate::model::{FlameNode, Kind, MethodIndex, Samples};

/// Of a deeper stack, only the newest frames count.
const MAX_DEPTH: usize = 1024;
/// Once the tree is this large, a new path ends at its last known frame.
const MAX_NODES: usize = 200_000;
/// How many calls a thread may enter before it samples itself.
const MAX_LAG: usize = 2;

pub struct Stack {
    /// Newest first.
    pub frames: Vec<(&'static Method, Kind)>,
    pub is_cut: bool,
    /// The compiled code in which the tick fell.
    pub code: Option<&'static CompiledCode>,
}

impl Stack {
    pub fn of(thread: &Thread, address: usize, tier_of: impl Fn(&CompiledCode) -> Kind) -> Self {
        let code_of = |frame: &Frame| if let Frame::Compiled(frame) = frame { Some(frame.code) } else { None };
        let interrupted = CompiledCode::containing(address + 1);
        let is_interrupted = |frame: Frame| code_of(&frame).zip(interrupted).is_some_and(|(a, b)| a.id == b.id);
        let position = thread.frames().take(MAX_LAG + 1).position(is_interrupted);
        let has_just_entered = || match thread.frames().next() {
            Some(Frame::Compiled(frame)) => frame.site.resume == Resume::Entry,
            Some(frame @ Frame::Interpreted(_)) => frame.java_frames().all(|it| it.bci == 0 && !it.method.is_native()),
            _ => false,
        };
        let mut walk = thread
            .frames()
            .skip(position.unwrap_or_else(|| (has_just_entered() && thread.frames().nth(1).is_some()).into()))
            .peekable();
        let code = interrupted.or(walk.peek().and_then(code_of));
        let has_returned = interrupted.filter(|_| position.is_none());
        let mut frames = Vec::from_iter(has_returned.map(|code| (code.method, tier_of(code))));
        while let Some(frame) = walk.next_if(|_| frames.len() < MAX_DEPTH) {
            frames.extend(frame.java_frames().map(|it| (it.method, Kind::Inlined)));
            frames.last_mut().expect("a frame has a method").1 = match frame {
                Frame::Interpreted(_) if frame.java_frames().any(|it| it.method.is_native()) => Kind::Native,
                Frame::Interpreted(_) => Kind::Interpreted,
                Frame::Compiled(frame) => tier_of(frame.code),
                Frame::Native(_) => Kind::Native,
            };
        }
        Self { frames, is_cut: walk.peek().is_some(), code }
    }

    /// The method whose own code ran, and in which tier.
    pub fn running(&self) -> Option<(&'static Method, Kind)> {
        self.frames.iter().copied().find(|frame| frame.1 != Kind::Inlined)
    }
}

#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<FlameNode>,
    children: HashMap<(Option<u32>, MethodIndex), u32>,
}

impl Tree {
    /// `path` has the oldest frame first.
    pub fn add(&mut self, path: impl Iterator<Item = (MethodIndex, Kind)>, ticks: u64) {
        let mut parent = None;
        for (method, kind) in path {
            if self.nodes.len() >= MAX_NODES && parent.is_some() && !self.children.contains_key(&(parent, method)) {
                return;
            }
            let node = *self.children.entry((parent, method)).or_insert_with(|| {
                self.nodes.push(FlameNode { parent, method, samples: Samples::default() });
                self.nodes.len() as u32 - 1
            });
            self.nodes[node as usize].samples.add(kind, ticks);
            parent = Some(node);
        }
    }
}
