//! Class files: parsing, bytecode analysis and verification.
//!
//! Everything is a view into the caller's bytes, decoded on demand. Names are raw modified UTF-8.
//! No input makes this crate panic: [`ClassFile::parse`] checks only what its own accessors rely on,
//! and the rest answer `None` or an error.

#![forbid(unsafe_code)]

pub mod access;
mod annotations;
mod attributes;
mod class;
mod code;
mod decode;
pub mod descriptor;
mod error;
pub mod flow;
mod format;
mod instruction;
pub mod mutf8;
mod null_pointer;
mod pool;
mod reader;
mod subroutines;
mod verify;

pub use annotations::Annotations;
pub use attributes::{
    Attribute, Attributes, BootstrapMethod, BootstrapMethods, EnclosingMethod, InnerClass, LineNumber, LocalVariable,
    MethodParameter, RecordComponent,
};
pub use class::{ClassFile, Member, Version};
pub use code::{Code, Handler};
pub use decode::{DecodeError, Decoded, Instructions, decode, decode_inline, mnemonic};
pub use descriptor::{JavaType, Kind, MethodDescriptor};
pub use error::{FormatError, FormatErrorKind};
pub use format::{check_format, check_version};
pub use instruction::{Bci, BinaryOp, Condition, Instruction, InvokeKind, Shuffle, StackEffect, Switch};
pub use null_pointer::null_pointer_message;
pub use pool::{Constant, ConstantPool, DynamicRef, MemberRef, ReferenceKind, Tag};
pub use reader::{Entry, Table};
pub use subroutines::{InlinedCode, SubroutineError, inline_subroutines};
pub use verify::{Hierarchy, LoadFailed, VerifyError, verify};
