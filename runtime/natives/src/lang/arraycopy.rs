//! `System.arraycopy`.

use rjit_abi::layout::object::ARRAY_ELEMENTS;
use rjit_vm::{Class, Handle, JResult, Obj, Thread, Thrown, errors};

pub fn arraycopy(thread: &mut Thread, from: Handle, start: i32, to: Handle, at: i32, count: i32) -> JResult<()> {
    let (source, target) = (from.get(thread), to.get(thread));
    let (source_class, target_class) = (source.class(), target.class());
    let holds_references = source_class.is_reference_array() && target_class.is_reference_array();
    if !(holds_references || source_class == target_class && source_class.is_array()) {
        return Err(throw_unlike_arrays(thread, source_class, target_class));
    }
    let lengths = [source.length(), target.length()];
    if (start | at | count) < 0
        || start as usize + count as usize > lengths[0]
        || at as usize + count as usize > lengths[1]
    {
        return Err(throw_out_of_bounds(thread, source_class, [start, at], lengths, count));
    }
    let (start, at, count, shift) = (start as usize, at as usize, count as usize, source_class.element_shift());
    let element = |array: Obj<'_>, index: usize| array.address() + ARRAY_ELEMENTS as usize + (index << shift);
    if !holds_references {
        // SAFETY: both ranges are in bounds. `memmove` moves whole aligned words, and so tears no element.
        unsafe { std::ptr::copy(element(source, start) as *const u8, element(target, at) as *mut u8, count << shift) };
    } else if source_class.is_subtype_of(target_class) {
        // SAFETY: both ranges are in bounds, and the target admits whatever the source holds.
        unsafe { rjit_heap::copy_references(element(target, at), element(source, start), count) };
    } else {
        let component = target_class.component().expect("it is an array class");
        // SAFETY: the address is an element of the source, and nothing collects meanwhile.
        let class_at = |address| unsafe { Obj::at(address) }.map(Obj::class);
        let admits =
            |address| class_at(address).is_none_or(|class| class == component || class.is_subtype_of(component));
        // SAFETY: both ranges are in bounds, of arrays whose classes differ, and the target gets only what it admits.
        if !unsafe { rjit_heap::copy_references_while(element(target, at), element(source, start), count, admits) } {
            return Err(throw_unlike_element(thread, source_class, target_class));
        }
    }
    Ok(())
}

fn kind_of(array: &Class) -> &'static str {
    array.component().filter(|component| component.is_primitive()).map_or("object array", |it| it.java_type().name())
}

#[cold]
fn throw_unlike_arrays(thread: &mut Thread, source: &Class, target: &Class) -> Thrown {
    let problem = match (source.is_array(), target.is_array()) {
        (false, _) => format!("source type {source} is not an array"),
        (_, false) => format!("destination type {target} is not an array"),
        _ => format!("type mismatch: can not copy {}[] into {}[]", kind_of(source), kind_of(target)),
    };
    thread.throw(&errors::ARRAY_STORE, format_args!("arraycopy: {problem}"))
}

#[cold]
fn throw_unlike_element(thread: &mut Thread, source: &Class, target: &Class) -> Thrown {
    let [from, to] = [source, target].map(|array| array.component().expect("it is an array class"));
    let problem = match to.is_subtype_of(from) {
        true => format!(
            "element type mismatch: can not cast one of the elements of {from}[] to the type of the destination array, {to}"
        ),
        false => format!("type mismatch: can not copy {from}[] into {to}[]"),
    };
    thread.throw(&errors::ARRAY_STORE, format_args!("arraycopy: {problem}"))
}

#[cold]
fn throw_out_of_bounds(
    thread: &mut Thread,
    class: &Class,
    starts: [i32; 2],
    lengths: [usize; 2],
    count: i32,
) -> Thrown {
    let outside = |which: &str, side: usize, index: i64| {
        format!("{which} index {index} out of bounds for {}[{}]", kind_of(class), lengths[side])
    };
    let ends = starts.map(|start| i64::from(start) + i64::from(count));
    let problem = match starts {
        [start @ ..0, _] => outside("source", 0, start.into()),
        [_, at @ ..0] => outside("destination", 1, at.into()),
        _ if count < 0 => format!("length {count} is negative"),
        _ if ends[0] > lengths[0] as i64 => outside("last source", 0, ends[0]),
        _ => outside("last destination", 1, ends[1]),
    };
    thread.throw(&errors::ARRAY_INDEX, format_args!("arraycopy: {problem}"))
}
