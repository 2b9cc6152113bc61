//! The attributes that reflection reads. They come from the newest class file, which an agent may have supplied.

use rjit_classfile::{Annotations, Attributes};
use rjit_vm::{Class, Field, Handle, JResult, Method, Thread};

use crate::convert::{optional_bytes, optional_string};

#[derive(Clone, Copy)]
pub struct Description {
    /// The class, or the version of it whose constant pool the attributes use.
    pub source: &'static Class,
    pub attributes: Attributes<'static>,
}

impl Description {
    /// `None` for arrays and primitive types.
    pub fn of_class(class: &'static Class) -> Option<Self> {
        class.newest().file().map(|file| Self { source: class.newest(), attributes: file.attributes })
    }

    pub fn of_field(field: &Field) -> Self {
        let source = field.class().newest();
        Self { source, attributes: field.attributes_in(source) }
    }

    pub fn of_method(method: &Method) -> Self {
        let described = method.current().description();
        Self { source: described.source(), attributes: described.attributes() }
    }

    pub fn signature(self, thread: &mut Thread) -> JResult<Option<Handle>> {
        optional_string(thread, self.attributes.signature(self.source.pool()))
    }

    pub fn annotations(self, thread: &mut Thread, which: Annotations) -> JResult<Option<Handle>> {
        let attribute = self.attributes.annotations(self.source.pool(), which);
        let renumbered = attribute.map(|bytes| which.renumber(bytes, |index| self.source.reflected_index(index)));
        optional_bytes(thread, renumbered.as_deref())
    }
}
