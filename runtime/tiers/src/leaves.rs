//! The routines that compiled code calls with the C convention. None stops, allocates or throws.

use rjit_jit::Leaf;
use rjit_vm::link::invoke::member_target;
use rjit_vm::{Method, Obj, intrinsics};

pub fn address_of(leaf: Leaf) -> usize {
    macro_rules! math {
        ($function:path $(, $argument:ident)*) => {{
            extern "C" fn routine($($argument: f64),*) -> f64 {
                $function($($argument),*)
            }
            routine as *const ()
        }};
    }
    let routine = match leaf {
        Leaf::FloatRemainder => float_remainder as *const (),
        Leaf::DoubleRemainder => math!(std::ops::Rem::rem, x, y),
        Leaf::Sin => intrinsics::sin as *const (),
        Leaf::Cos => intrinsics::cos as *const (),
        Leaf::Tan => intrinsics::tan as *const (),
        Leaf::Log => math!(f64::ln, x),
        Leaf::Log10 => math!(f64::log10, x),
        Leaf::Exp => math!(f64::exp, x),
        Leaf::Pow => intrinsics::pow as *const (),
        Leaf::NanoTime => intrinsics::nano_time as *const (),
        Leaf::CurrentTimeMillis => intrinsics::current_time_millis as *const (),
        // The C library moves aligned words whole.
        Leaf::CopyBytes => libc::memmove as *const (),
        Leaf::CopyReferences => copy_references as *const (),
        Leaf::Mismatch => mismatch as *const (),
        Leaf::ProfileType => rjit_vm::record_object as *const (),
        Leaf::KeepAlive => keep_alive as *const (),
        Leaf::SelectMember => select_member as *const (),
        Leaf::Kernel => unreachable!("each kernel has a symbol of its own"),
    };
    routine.addr()
}

extern "C" fn float_remainder(x: f32, y: f32) -> f32 {
    x % y
}

unsafe extern "C" fn copy_references(to: usize, from: usize, count: usize) {
    // SAFETY: compiled code has checked both runs.
    unsafe { rjit_heap::copy_references(to, from, count) }
}

unsafe extern "C" fn mismatch(first: *const u8, second: *const u8, bytes: usize) -> isize {
    // SAFETY: compiled code has checked both runs.
    let [first, second] = [first, second].map(|start| unsafe { std::slice::from_raw_parts(start, bytes) });
    intrinsics::mismatch(first, second).map_or(-1, |index| index as isize)
}

extern "C" fn keep_alive(object: usize) {
    rjit_heap::keep_alive(object);
}

unsafe extern "C" fn select_member(receiver: usize, member: usize) -> u32 {
    // SAFETY: compiled code passes two references, and nothing collects meanwhile.
    let [receiver, member] = [receiver, member].map(|address| unsafe { Obj::at(address) });
    let target =
        receiver.zip(member.and_then(member_target)).and_then(|(receiver, method)| receiver.class().select(method));
    target.filter(|target| !target.is_unusable()).map_or(0, Method::address)
}
