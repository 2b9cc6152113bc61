//! The references and classes that frames keep alive.

use super::{CompiledFrame, Frame};
use crate::native::NativeFrame;
use crate::{Class, Thread};

#[inline(always)]
pub(super) fn slots_of(frame: CompiledFrame) -> impl Iterator<Item = *mut usize> {
    frame.site.references.of(&frame.code.frames.references).iter().map(move |&slot| frame.slot(slot))
}

fn visit_slots(frame: Frame, visit: &mut dyn FnMut(*mut usize)) {
    match frame {
        Frame::Interpreted(frame) => frame.visit_references(visit),
        Frame::Native(frame) => {
            NativeFrame::references(frame.method()).for_each(|index| visit(frame.argument(index).cast()))
        }
        Frame::Compiled(frame) => slots_of(frame).for_each(visit),
    }
}

pub(crate) fn visit_frames(thread: &Thread, visit: &mut dyn FnMut(&mut usize)) {
    // SAFETY: the maps name slots of frames that stand still, each once.
    thread.frames().for_each(|frame| visit_slots(frame, &mut |slot| visit(unsafe { &mut *slot })));
}

impl Thread {
    /// Visits the objects that this thread's frames refer to, each with a position in [`Self::java_frames`].
    pub fn for_each_reference<'gc>(&'gc self, mut visit: impl FnMut(usize, crate::Obj<'gc>)) {
        let mut depth = 0;
        for frame in self.frames() {
            visit_slots(frame, &mut |slot| {
                // SAFETY: the slots hold current references while the thread is borrowed.
                unsafe { crate::Obj::at(*slot) }.into_iter().for_each(|object| visit(depth, object))
            });
            depth += frame.java_frames().count();
        }
    }
}

impl Frame {
    pub(crate) fn visit_unloadable_classes(self, visit: &mut dyn FnMut(&'static Class)) {
        match self {
            Frame::Interpreted(_) | Frame::Native(_) => self
                .java_frames()
                .map(|frame| frame.method.class())
                .filter(|class| class.is_unloadable())
                .for_each(visit),
            Frame::Compiled(frame) if !frame.code.names_unloadable_classes() => {}
            Frame::Compiled(frame) => frame.code.unloadable_classes().for_each(visit),
        }
    }
}
