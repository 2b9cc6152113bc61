//! Joins the format checker and the verifier to the class loaders.

use rjit_classfile::{ClassFile, FormatError};

use crate::{Class, JResult, Loader, Thread};

pub(crate) fn check_format(_file: &ClassFile, _loader: &Loader) -> Result<(), FormatError> {
    Ok(())
}

pub(crate) fn verify(_thread: &mut Thread, _class: &'static Class) -> JResult<()> {
    Ok(())
}
