//! Making objects. Every function here may collect, and throws `OutOfMemoryError` when that fails.

use std::sync::atomic::{Ordering, fence};

use rjit_abi::layout::object;
use rjit_classfile::JavaType;

use super::{Handle, Obj, Primitive};
use crate::{Class, JResult, Thread, errors, gc, vm};

/// HotSpot's limit, which programs probe for.
const MAX_ARRAY_LENGTH: i32 = i32::MAX - 2;

impl Thread {
    /// Zeroed memory with a header. `second_word` is an array's length or a mirror's size, else 0.
    pub(crate) fn allocate(&mut self, class: &'static Class, size: usize, second_word: u32) -> JResult<Handle> {
        let address = match self.tlab.allocate(size) {
            Some(address) => address,
            None => gc::allocate_slowly(self, size, !class.is_array() || class.is_reference_array())?,
        };
        // SAFETY: the memory is fresh and as long as the object.
        Ok(self.handle(unsafe { Self::write_header(address, class, second_word) }))
    }

    /// An array of primitives, if there is room for it without collecting.
    pub fn try_new_array(&mut self, class: &'static Class, length: usize) -> Option<Obj<'_>> {
        assert!(class.is_array() && !class.is_reference_array());
        let length = i32::try_from(length).ok().filter(|&length| length <= MAX_ARRAY_LENGTH)? as u32;
        let size = rjit_heap::array_size(class.element_shift(), length as usize);
        let address = self.tlab.allocate(size).or_else(|| vm().heap.allocate_slow(&mut self.tlab, size, false))?;
        // SAFETY: the memory is fresh and as long as the array.
        Some(unsafe { Self::write_header(address, class, length) })
    }

    /// # Safety
    /// `address` is that of fresh, zeroed room for an object of `class`.
    unsafe fn write_header<'gc>(address: usize, class: &'static Class, second_word: u32) -> Obj<'gc> {
        // SAFETY: the caller gives zeroed memory of the right size, which these words make an object.
        let object = unsafe {
            let object = Obj::at(address).expect("the heap does not start at 0");
            if second_word != 0 {
                object.write(object::ARRAY_LENGTH as u32, second_word);
            }
            object.write(object::CLASS as u32, class.address());
            object
        };
        // No other thread may see the object without its header.
        fence(Ordering::Release);
        object
    }

    /// An instance whose constructor has not run. The caller has checked and initialized the class.
    pub fn new_instance(&mut self, class: &'static Class) -> JResult<Handle> {
        assert!(class.is_instantiable() && !class.is_mirror_class(), "{class} has no plain instances");
        self.allocate(class, class.instance_size() as usize, 0)
    }

    /// Throws `NegativeArraySizeException` for a negative length.
    pub fn new_array(&mut self, array_class: &'static Class, length: i32) -> JResult<Handle> {
        assert!(array_class.is_array());
        if length < 0 {
            return Err(self.throw(&errors::NEGATIVE_ARRAY_SIZE, length));
        }
        if length > MAX_ARRAY_LENGTH {
            return Err(self.throw_out_of_memory("Requested array size exceeds VM limit"));
        }
        self.allocate(array_class, rjit_heap::array_size(array_class.element_shift(), length as usize), length as u32)
    }

    /// An array whose elements have the class `component`.
    pub fn new_array_of(&mut self, component: &'static Class, length: usize) -> JResult<Handle> {
        let array_class = component.array_class(self)?;
        self.new_array(array_class, length.try_into().unwrap_or(i32::MAX))
    }

    pub fn new_primitive_array<T: Primitive>(&mut self, element: JavaType, values: &[T]) -> JResult<Handle> {
        let array = self.new_array_of(vm().primitive_class(element), values.len())?;
        array.get(self).array().copy_from(0, values);
        Ok(array)
    }

    /// An array of `component` whose elements `make` gives in turn, each in a scope of its own.
    pub fn new_array_from<T>(
        &mut self,
        component: &'static Class,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut make: impl FnMut(&mut Thread, T) -> JResult<Option<Handle>>,
    ) -> JResult<Handle> {
        let items = items.into_iter();
        let array = self.new_array_of(component, items.len())?;
        for (index, item) in items.enumerate() {
            self.scope(|thread| {
                let element = make(thread, item)?;
                array.get(thread).references().set(index, element.map(|element| element.get(thread)));
                Ok(())
            })?;
        }
        Ok(array)
    }

    pub fn new_multi_array(&mut self, array_class: &'static Class, lengths: &[i32]) -> JResult<Handle> {
        if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
            return Err(self.throw(&errors::NEGATIVE_ARRAY_SIZE, negative));
        }
        match (lengths, array_class.component()) {
            ([length, inner @ ..], Some(component)) if !inner.is_empty() => {
                self.new_array_from(component, 0..*length, |thread, _| {
                    thread.new_multi_array(component, inner).map(Some)
                })
            }
            _ => self.new_array(array_class, lengths[0]),
        }
    }

    /// A shallow copy with a fresh identity. The caller has checked `Cloneable`.
    pub fn clone_object(&mut self, original: Handle) -> JResult<Handle> {
        let (class, size) = (original.get(self).class(), original.get(self).size());
        let length = if class.is_array() { original.get(self).length() as u32 } else { 0 };
        let copy = self.allocate(class, size, length)?;
        let header = object::HEADER_SIZE as usize;
        let (from, to) = (original.get(self).address() + header, copy.get(self).address() + header);
        // SAFETY: both objects are `size` bytes long and distinct. The copy may be old, hence the cards.
        unsafe {
            std::ptr::copy_nonoverlapping(from as *const u64, to as *mut u64, (size - header) / 8);
            if !class.is_array() || class.is_reference_array() {
                rjit_heap::dirty_cards(to - header, size);
            }
        }
        fence(Ordering::Release);
        if class.is_finalizable() {
            self.register_finalizer(copy)?;
        }
        Ok(copy)
    }

    pub fn register_finalizer(&mut self, object: Handle) -> JResult<()> {
        crate::known_methods!(REGISTER = "java/lang/ref/Finalizer" "register" "(Ljava/lang/Object;)V";);
        REGISTER.call(self, &[object.into()]).map(drop)
    }
}
