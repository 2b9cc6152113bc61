//! Decodes a `StackMapTable`. Frames share their locals where one's are the start of another's.

use std::ops::Range;

use super::frame::push_slots;
use super::types::Type;
use super::{Fault, MAX_FRAME_SLOTS, TOO_COMPLEX, Verdict, Verifier, require};
use crate::instruction::Bci;
use crate::reader::Reader;

/// A frame that the table declares.
#[derive(Clone, Copy)]
pub(super) struct Declared<'m, 'a> {
    pub locals: &'m [Type<'a>],
    pub stack: &'m [Type<'a>],
    pub this_is_uninitialized: bool,
}

struct Entry {
    bci: Bci,
    locals: Range<usize>,
    stack: Range<usize>,
    this_is_uninitialized: bool,
}

#[derive(Default)]
pub(super) struct StackMap<'a> {
    entries: Vec<Entry>,
    locals: Vec<Type<'a>>,
    stacks: Vec<Type<'a>>,
}

impl<'a> StackMap<'a> {
    pub fn places(&self) -> impl Iterator<Item = Bci> {
        self.entries.iter().map(|entry| entry.bci)
    }

    pub fn at(&self, bci: Bci) -> Option<Declared<'_, 'a>> {
        let entry = &self.entries[self.entries.binary_search_by_key(&bci, |entry| entry.bci).ok()?];
        let (locals, stack) = (&self.locals[entry.locals.clone()], &self.stacks[entry.stack.clone()]);
        Some(Declared { locals, stack, this_is_uninitialized: entry.this_is_uninitialized })
    }
}

fn present<T>(value: Option<T>) -> Verdict<T> {
    value.ok_or_else(|| Fault::malformed("StackMapTable format error: access beyond the end of attribute"))
}

fn well_formed(condition: bool, problem: &'static str) -> Verdict {
    if condition { Ok(()) } else { Err(Fault::malformed(problem)) }
}

impl<'a> Verifier<'_, 'a> {
    /// The current frame must be that of the method's entry. `is_new` says whether a `new` starts at a place.
    pub(super) fn read_stack_map(&self, is_new: impl Fn(Bci) -> bool) -> Verdict<StackMap<'a>> {
        let Some(table) = self.code.attributes.find(&self.file.pool, "StackMapTable") else {
            return Ok(StackMap::default());
        };
        let reader = &mut Reader::new(table);
        let read_types = |reader: &mut Reader, count: u16, slots: &mut Vec<Type<'a>>| {
            (0..count).try_for_each(|_| self.read_type(reader, &is_new).map(|value| push_slots(slots, value)))
        };
        let count = present(reader.u16())?;
        let mut map = StackMap {
            entries: Vec::with_capacity(count.into()),
            locals: self.frame.locals.clone(),
            stacks: Vec::new(),
        };
        let (mut locals, mut next_bci) = (0..map.locals.len(), 0);
        for _ in 0..count {
            let (kind, stack_start) = (present(reader.u8())?, map.stacks.len());
            well_formed(!(128..247).contains(&kind), "StackMapTable format error: reserved frame type")?;
            let delta = if kind < 128 { u16::from(kind % 64) } else { present(reader.u16())? };
            match kind {
                64..128 | 247 => read_types(reader, 1, &mut map.stacks)?,
                // 251 chops nothing.
                248..=251 => {
                    for _ in kind..251 {
                        well_formed(!locals.is_empty(), "StackMapTable format error: bad chop")?;
                        locals.end -= 1 + usize::from(map.locals[locals.end - 1] == Type::High);
                    }
                }
                252..255 => {
                    if locals.end != map.locals.len() {
                        let start = map.locals.len();
                        map.locals.extend_from_within(locals.clone());
                        locals.start = start;
                    }
                    read_types(reader, (kind - 251).into(), &mut map.locals)?;
                    locals.end = map.locals.len();
                }
                255 => {
                    let (start, count) = (map.locals.len(), present(reader.u16())?);
                    read_types(reader, count, &mut map.locals)?;
                    locals = start..map.locals.len();
                    let count = present(reader.u16())?;
                    read_types(reader, count, &mut map.stacks)?;
                }
                _ => {}
            }
            let stack = stack_start..map.stacks.len();
            let fits = locals.len() <= self.code.max_locals.into() && stack.len() <= self.code.max_stack.into();
            well_formed(fits, "StackMapTable format error: bad type array size")?;
            require(map.locals.len() <= MAX_FRAME_SLOTS, TOO_COMPLEX)?;
            let bci = next_bci + usize::from(delta);
            require(bci < self.code.bytecode.len(), "StackMapTable error: bad offset")?;
            next_bci = bci + 1;
            let this_is_uninitialized = map.locals[locals.clone()].contains(&Type::UninitializedThis);
            map.entries.push(Entry { bci: bci as Bci, locals: locals.clone(), stack, this_is_uninitialized });
        }
        well_formed(reader.rest.is_empty(), "StackMapTable format error: wrong attribute size").map(|()| map)
    }

    fn read_type(&self, reader: &mut Reader, is_new: impl Fn(Bci) -> bool) -> Verdict<Type<'a>> {
        use Type::*;
        match present(reader.u8())? {
            tag @ 0..7 => Ok([Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)]),
            7 => {
                let class = self.file.pool.class_name(present(reader.u16())?).map(Type::of_constant);
                class.ok_or_else(|| Fault::malformed("StackMapTable format error: bad class index"))
            }
            8 => {
                let bci = present(reader.u16())?;
                well_formed(is_new(bci), "StackMapTable format error: bad offset for Uninitialized")?;
                Ok(Uninitialized(bci))
            }
            _ => Err(Fault::malformed("StackMapTable format error: bad verification type")),
        }
    }
}
