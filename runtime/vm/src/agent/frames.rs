//! Frames as a debugger sees them, whichever tier runs them: their locals, and making them end early.

use rjit_classfile::flow::{Blocks, FrameKinds, SlotKinds};
use rjit_classfile::{Instruction, Kind};

use super::watch::{Assignment, Kept, Order};
use crate::interpreter::activation::catching_handler;
use crate::stack::{Frame, JavaFrame};
use crate::thread::continuation::is_entry;
use crate::{Global, Handle, Obj, Thread};

/// One Java frame of a thread that stands still.
#[derive(Clone, Copy)]
pub struct Place {
    pub java: JavaFrame,
    /// Its position in [`Thread::java_frames`].
    pub position: usize,
    frame: Frame,
    /// Among the Java frames that `frame` stands for, from the innermost.
    scope: usize,
}

#[derive(Clone, Copy)]
pub enum Refusal {
    NoSuchFrame,
    /// The frame runs no bytecode, or was not called by any.
    Opaque,
    NoSuchLocal,
    OtherKind,
}

impl JavaFrame {
    /// `None` for a native method.
    pub(crate) fn kinds(self) -> Option<FrameKinds> {
        let pool = self.method.source().pool();
        let blocks = Blocks::new(&self.method.code()?, pool).ok()?;
        SlotKinds::new(&blocks, &self.method.member(), pool).before(&blocks, pool, self.bci)
    }
}

impl Place {
    fn check_local(self, slot: u16, kind: Kind) -> Result<(), Refusal> {
        let kinds = self.java.kinds().filter(|_| !matches!(self.frame, Frame::Native(_))).ok_or(Refusal::Opaque)?;
        let found = kinds.locals.get(usize::from(slot)).copied().flatten().ok_or(Refusal::NoSuchLocal)?;
        if found == kind { Ok(()) } else { Err(Refusal::OtherKind) }
    }

    fn runs_bytecode(self) -> bool {
        self.java.method.code().is_some() && self.java.method.activity().native.get().is_none()
    }
}

impl Thread {
    /// The frames of the Java thread that is current, newest first. With `of_carrier`, those of the platform thread.
    pub fn places(&self, of_carrier: bool) -> impl Iterator<Item = Place> {
        let is_virtual = self.java_thread() != self.carrier_thread();
        let (skips, stops) = (is_virtual && of_carrier, is_virtual && !of_carrier);
        let scopes = self.frames().flat_map(|frame| frame.java_frames().enumerate().map(move |scope| (frame, scope)));
        scopes
            .enumerate()
            .map(|(position, (frame, (scope, java)))| Place { java, position, frame, scope })
            .skip_while(move |place| skips && !is_entry(&place.java))
            .take_while(move |place| !(stops && is_entry(&place.java)))
            .filter(|place| !place.java.method.is_stand_in())
    }

    /// The number of the current Java thread's frames, which identifies the newest for as long as that lasts.
    pub fn height(&self) -> usize {
        self.places(false).count()
    }

    pub fn local(&self, place: Place, slot: u16, kind: Kind) -> Result<Kept, Refusal> {
        let is_receiver = slot == 0 && kind == Kind::Reference && !place.java.method.is_static();
        if !is_receiver || place.runs_bytecode() {
            place.check_local(slot, kind)?;
        }
        // SAFETY: the frame has the local, or else the receiver, which under a debugger the collector keeps current.
        let bits = unsafe {
            match place.frame {
                Frame::Interpreted(frame) => frame.local(slot.into()),
                Frame::Native(frame) => *frame.argument(0),
                Frame::Compiled(frame) => {
                    let key = (frame.record.caller().address(), place.scope, slot);
                    match self.watch.assignments.iter().rfind(|it| (it.frame_pointer, it.scope, it.slot) == key) {
                        Some(assignment) => assignment.value.to_slot(self),
                        None => {
                            let scope = frame.code.frames.scopes_of(frame.site).nth(place.scope);
                            let [locals, _, _] = frame.code.frames.state_of(scope.ok_or(Refusal::NoSuchFrame)?);
                            frame
                                .read(*locals.get(usize::from(slot)).ok_or(Refusal::NoSuchLocal)?)
                                .ok_or(Refusal::Opaque)?
                        }
                    }
                }
            }
        };
        // SAFETY: as above.
        let object = (kind == Kind::Reference).then(|| unsafe { Obj::at(bits as usize) }).flatten();
        Ok(object.map_or(Kept::Bits(kind.java_type(), bits), |object| Kept::Object(Global::new(object))))
    }

    /// A compiled frame may share one slot among several locals, so it gets the value by deoptimizing.
    pub fn set_local(&mut self, place: Place, slot: u16, kind: Kind, value: Kept) -> Result<(), Refusal> {
        self.local(place, slot, kind)?;
        match place.frame {
            // SAFETY: the frame has a local of that kind there.
            Frame::Interpreted(frame) => unsafe { frame.set_local(slot.into(), value.to_slot(self)) },
            Frame::Native(_) => return Err(Refusal::Opaque),
            Frame::Compiled(frame) => {
                frame.patch(self);
                let frame_pointer = frame.record.caller().address();
                self.watch.assignments.push(Assignment { frame_pointer, scope: place.scope, slot, value });
            }
        }
        Ok(())
    }

    /// The newest frame, if it can take an order.
    pub fn obedient_frame(&self) -> Result<Place, Refusal> {
        let newest = self.places(false).next().ok_or(Refusal::NoSuchFrame)?;
        Some(newest).filter(|place| place.runs_bytecode() && self.watch.order.is_none()).ok_or(Refusal::Opaque)
    }

    /// Makes the newest frame return `result`, which is of its type, in place of its next bytecode.
    pub fn order_return(&mut self, result: Kept) -> Result<(), Refusal> {
        self.obedient_frame()?;
        self.set_order(Some((self.height(), Order::Return(result))));
        Ok(())
    }

    /// Makes the next bytecode of any frame throw.
    pub fn order_throw(&mut self, exception: Global) {
        self.set_order(Some((usize::MAX, Order::Throw(exception))));
    }

    /// Makes the newest frame vanish, and its caller call again with the parameters' present values.
    pub fn order_drop(&mut self) -> Result<(), Refusal> {
        let callee = self.obedient_frame()?;
        let caller = self.places(false).nth(1).ok_or(Refusal::NoSuchFrame)?;
        let (method, JavaFrame { method: calling, bci }) = (callee.java.method, caller.java);
        let named = match caller.runs_bytecode().then(|| calling.instruction_at(bci)) {
            Some(Instruction::Invoke(_, index)) => calling.source().pool().member(index),
            _ => None,
        };
        let is_from_rust = matches!(caller.frame, Frame::Interpreted(frame) if !frame.is_in_call());
        if is_from_rust || named.is_none_or(|it| (it.name, it.descriptor) != (method.name(), method.descriptor())) {
            return Err(Refusal::Opaque);
        }
        let (mut arguments, mut slot) = (Vec::new(), 0);
        for kind in
            (!method.is_static()).then_some(Kind::Reference).into_iter().chain(method.signature().parameter_kinds())
        {
            arguments.push((slot, self.local(callee, slot, kind).map_err(|_| Refusal::Opaque)?));
            slot += kind.slots();
        }
        self.set_order(Some((self.height(), Order::Drop { bci, arguments })));
        Ok(())
    }

    /// Where an exception that is thrown now will be caught, unless native code takes it first.
    pub fn catcher_of(&mut self, exception: Handle) -> Option<JavaFrame> {
        let frames: Vec<_> = self.places(false).map(|place| place.java).collect();
        frames.into_iter().find_map(|JavaFrame { method, bci }| {
            catching_handler(self, method, bci, &mut { exception }).map(|bci| JavaFrame { method, bci })
        })
    }
}
