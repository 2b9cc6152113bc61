//! Carries a pending exception up through compiled frames. Nothing here allocates or runs Java.

use rjit_abi::frames::OnThrow;

use super::CompiledFrame;
use crate::{Thread, arch};

/// The stub returns through `record`, but to `target`.
#[repr(C)]
pub(crate) struct Landing {
    record: usize,
    target: usize,
}

pub(crate) extern "C" fn find_handler(thread: &mut Thread) -> Landing {
    let mut record = thread.newest_record();
    // Activations and the entry from Rust look for an exception whenever a call comes back.
    while let Some(frame) = CompiledFrame::above(record, thread) {
        // A debugger hears of an exception from the interpreter, where its landing pads lead too.
        let must_report = frame.site.on_throw == OnThrow::Unwind && thread.has_unreported_exception();
        match if must_report { OnThrow::Deoptimize } else { frame.site.on_throw } {
            _ if frame.is_patched() => break,
            OnThrow::Unwind => record = record.caller(),
            OnThrow::Land(offset) => {
                return Landing { record: record.address(), target: frame.code.address() + offset as usize };
            }
            OnThrow::Deoptimize => {
                frame.patch(thread);
                debug_assert_eq!(record.return_address(), arch::deoptimize_on_return());
                break;
            }
        }
    }
    Landing { record: record.address(), target: record.return_address() }
}
