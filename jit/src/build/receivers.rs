//! Tests for the receiver classes that the profile saw, so that their methods can be inlined.

use rjit_abi::frames::Reason;
use rjit_abi::layout::class;
use smallvec::SmallVec;

use super::calls::Site;
use super::{Builder, Step};
use crate::ir::{Condition, Test, Value};
use crate::request::Feature;
use crate::vm::{Call, ClassId, Dispatch, MethodId, TypeProfile, Vm};

/// A class is worth a test if it has this share of the calls that come to that test,
const DOMINANT: f32 = 0.5;
/// or this share of them while its method, of at most so many bytecodes, costs less than a call.
const COMMON: f32 = 0.2;
const SMALL_SIZE: usize = 35;
/// A method that several classes inherit is worth a test from this share.
const SHARED: f32 = 0.4;
/// With fewer calls, a class that has not come may still.
const MIN_CALLS: f32 = 10.0;

/// What the call runs on an instance of exactly this class, unless it throws.
pub(super) fn select(vm: &dyn Vm, call: Call, class: ClassId) -> Option<MethodId> {
    vm.select(class, call.method).filter(|_| vm.is_subtype(class, call.named_class))
}

impl Builder<'_> {
    /// Ends the paths of the likely receivers in `site.returned`. It goes on, if others may come.
    pub(super) fn dispatch_by_profile(
        &mut self,
        site: &mut Site,
        call: Call,
        args: &[Value],
        is_interface: bool,
    ) -> Step {
        let (vm, receiver) = (self.vm, args[0]);
        let (seen, known) = (vm.type_profile(self.at()), self.folder.type_of(receiver).class);
        let is_possible = |it: &(ClassId, u32)| known.is_none_or(|known| vm.is_subtype(it.0, known));
        let classes: SmallVec<_, { TypeProfile::CLASSES }> =
            seen.classes.into_iter().flatten().filter(is_possible).collect();
        let mut rest = classes.iter().map(|it| it.1 as f32).sum::<f32>() + seen.others as f32;
        let is_complete = seen.others == 0 && rest >= MIN_CALLS && self.may_trust_type_profile();

        if let ([first, second, ..], Dispatch::Virtual { index }, false) = (&classes[..], call.dispatch, is_interface)
            && let Some(target) = select(vm, call, first.0).filter(|&target| select(vm, call, second.0) == Some(target))
        {
            // Both inherit one method, as other classes may, so the test is of the method.
            let heirs = classes.iter().filter(|it| select(vm, call, it.0) == Some(target));
            let (count, is_target) = (heirs.clone().count(), self.selects(receiver, index, target));
            let share = heirs.map(|it| it.1 as f32).sum::<f32>() / rest.max(1.0);
            if is_complete && count == classes.len() {
                self.bet_on(is_target, Reason::TypeProfile)?;
                return self.call_known(site, target, args);
            } else if share >= SHARED {
                self.branch_off(is_target, share.min(0.99), |this| this.call_known(site, target, args))?;
            }
            return Ok(());
        }

        let is_few = is_complete && classes.len() <= 2;
        for (index, &(class, count)) in classes.iter().enumerate() {
            let (is_class, share) = (Condition::on(Test::Exactly(class), receiver), count as f32 / rest.max(1.0));
            let is_small = |target| vm.code(target).is_some_and(|it| it.code.bytecode.len() <= SMALL_SIZE);
            let target = (is_few || share >= COMMON).then(|| select(vm, call, class)).flatten();
            // Past the second test, only saving the call pays for the code.
            let is_worthwhile = |&target: &MethodId| is_few || (share >= DOMINANT && index < 2) || is_small(target);
            let Some(target) = target.filter(is_worthwhile) else { break };
            self.applied(Feature::UseTypeProfile);
            if is_complete && index + 1 == classes.len() && self.folder.decide(is_class) != Ok(false) {
                self.bet_on(is_class, Reason::TypeProfile)?;
                return self.call_known(site, target, args);
            }
            self.branch_off(is_class, share.min(0.999), |this| this.call_known(site, target, args))?;
            rest -= count as f32;
        }
        Ok(())
    }

    /// Whether the receiver's vtable has `target` at this index.
    pub(super) fn selects(&mut self, receiver: Value, index: u32, target: MethodId) -> Condition {
        let class = self.folder.class_of(receiver);
        Condition::new(Test::Equal, self.folder.metadata(class, class::vtable_entry(index)), self.folder.method(target))
    }
}
