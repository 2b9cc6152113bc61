//! The bytecode verifier (JVMS 4.10).
//!
//! One set of rules says what each instruction does to a frame of types. From version 50 the frames at
//! branch targets are declared and merely checked. In older files they are inferred, after subroutines have
//! been inlined. Classes are loaded only when two names differ, and in HotSpot's order, since programs rely
//! on a missing class going unnoticed.

mod calls;
mod checking;
mod frame;
mod inference;
mod rules;
mod stack_map;
mod types;

use std::fmt::Write;

use self::frame::Frame;
use self::types::Type;
use crate::class::{ClassFile, Member};
use crate::code::Code;
use crate::decode::mnemonic;
use crate::instruction::Bci;
use crate::mutf8::to_str;
use crate::pool::MemberRef;

/// A class could not be loaded. The [`Hierarchy`] keeps the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadFailed;

/// What the verifier asks about other classes. Each name is loaded through the verified class's loader.
pub trait Hierarchy<'a> {
    fn is_interface(&mut self, name: &[u8]) -> Result<bool, LoadFailed>;
    fn is_subclass(&mut self, name: &[u8], superclass: &[u8]) -> Result<bool, LoadFailed>;
    /// The nearest class that both extend. An interface extends `Object`.
    fn common_superclass(&mut self, first: &[u8], second: &[u8]) -> Result<&'a [u8], LoadFailed>;
    /// Whether the reference names a superclass of the verified class, and finds a protected member that is
    /// declared in another run-time package.
    fn is_foreign_protected(&mut self, member: &MemberRef) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VerifyError {
    /// The message of a `VerifyError`.
    Rejected(String),
    /// The message of a `ClassFormatError`.
    Malformed(String),
    LoadFailed,
}

/// Why an instruction was refused. Boxed, so that a `Result` stays small.
struct Fault(Box<FaultKind>);

enum FaultKind {
    Rejected { problem: String, reason: String },
    Malformed(&'static str),
    LoadFailed,
}

impl Fault {
    #[cold]
    fn new(problem: impl ToString) -> Self {
        Self::because(problem, "")
    }

    #[cold]
    fn because(problem: impl ToString, reason: impl ToString) -> Self {
        Self(Box::new(FaultKind::Rejected { problem: problem.to_string(), reason: reason.to_string() }))
    }

    #[cold]
    fn malformed(problem: &'static str) -> Self {
        Self(Box::new(FaultKind::Malformed(problem)))
    }
}

impl From<LoadFailed> for Fault {
    fn from(_: LoadFailed) -> Self {
        Self(Box::new(FaultKind::LoadFailed))
    }
}

type Verdict<T = ()> = Result<T, Fault>;

fn require(condition: bool, problem: &str) -> Verdict {
    if condition { Ok(()) } else { Err(Fault::new(problem)) }
}

/// The most slots that the frames of one method may have together. The largest real methods need 1% of it.
const MAX_FRAME_SLOTS: usize = 1 << 25;
const TOO_COMPLEX: &str = "Method has too many frames with too many locals to verify";

/// The verification of one method.
struct Verifier<'v, 'a> {
    file: &'v ClassFile<'a>,
    hierarchy: &'v mut dyn Hierarchy<'a>,
    method: Member<'a>,
    code: Code<'v>,
    /// The instruction being verified, and the types before it.
    bci: Bci,
    frame: &'v mut Frame<'a>,
}

/// Verifies each method of a class whose format has been checked.
pub fn verify<'a>(file: &ClassFile<'a>, hierarchy: &mut dyn Hierarchy<'a>) -> Result<(), VerifyError> {
    let mut frame = Frame::default();
    let mut verify_with = |is_inferred| {
        file.methods().try_for_each(|method| match method.code(&file.pool) {
            None => Ok(()),
            Some(code) => {
                let verifier = Verifier { file, hierarchy, method, code, bci: 0, frame: &mut frame };
                if is_inferred { verifier.infer() } else { verifier.check() }
            }
        })
    };
    match (file.version.major, verify_with(file.version.major < 50)) {
        // The first version with stack maps may lack them, or have wrong ones.
        (50, Err(VerifyError::Rejected(_))) => verify_with(true),
        (_, outcome) => outcome,
    }
}

impl<'a> Verifier<'_, 'a> {
    fn this_type(&self) -> Type<'a> {
        Type::class(self.file.name)
    }

    fn report(&self, fault: Fault, is_inferred: bool) -> VerifyError {
        let [class, name, descriptor] = [self.file.name, self.method.name, self.method.descriptor].map(to_str);
        match *fault.0 {
            FaultKind::LoadFailed => VerifyError::LoadFailed,
            FaultKind::Malformed(problem) => VerifyError::Malformed(problem.into()),
            FaultKind::Rejected { problem, reason } if is_inferred => {
                let reason = if reason.is_empty() { reason } else { format!(": {reason}") };
                let place = format!("(class: {class}, method: {name} signature: {descriptor})");
                VerifyError::Rejected(format!("{place} {problem}{reason}"))
            }
            FaultKind::Rejected { problem, reason } => {
                let opcode = self.code.bytecode.get(usize::from(self.bci)).map_or("<invalid>", |&it| mnemonic(it));
                let reason = if reason.is_empty() { "Error exists in the bytecode" } else { &reason };
                let mut message = format!("{problem}\nException Details:\n");
                let _ = writeln!(message, "  Location:\n    {class}.{name}{descriptor} @{}: {opcode}", self.bci);
                let _ = write!(
                    message,
                    "  Reason:\n    {reason}\n  Current Frame:\n    bci: @{}\n{}",
                    self.bci, self.frame
                );
                VerifyError::Rejected(message)
            }
        }
    }
}
