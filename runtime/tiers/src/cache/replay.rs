//! Checks a [`Record`] against this process, and finds what its tables stand for here.
//!
//! A class that is not unique is bound by the first fact that leads to it, or else guessed from its name.
//! A wrong guess is safe: every fact must still come out the same, and different entries of a table must
//! stay different things.

use hashbrown::HashSet;
use parking_lot::Mutex;
use rjit_classfile::Bci;
use rjit_vm::{Class, Field, Handle, Method, Thread};

use super::names::{Name, Names, element_of};
use super::record::Record;
use crate::assumptions::Assumption;
use crate::fact::{Bindings, Fact, Part, Question, Term, Value};

/// Why code cannot be installed now.
#[derive(Clone, Copy)]
pub enum Obstacle {
    NotLoaded(Name),
    NotInitialized(&'static Class),
    NotLinked(&'static Method, Bci),
    NoAnswer(Question),
    /// With the static field that the answer was reached through, if it is to blame.
    OtherAnswer(Question, Option<&'static Field>),
}

struct Replay<'a> {
    thread: &'a mut Thread,
    names: &'a Mutex<Names>,
    record: &'a Record,
    user: &'static Class,
    classes: Vec<Option<&'static Class>>,
    methods: Vec<Option<&'static Method>>,
    /// With the static field that each was first reached through.
    objects: Vec<Option<(Handle, Option<&'static Field>)>>,
}

/// Handles that this makes keep the result alive.
pub fn replay(
    thread: &mut Thread,
    names: &Mutex<Names>,
    record: &Record,
    method: &'static Method,
) -> Result<(Bindings, Vec<Assumption>), Obstacle> {
    let mut replay = Replay {
        thread,
        names,
        record,
        user: method.class(),
        classes: vec![None; record.classes.len()],
        methods: vec![None; record.methods.len()],
        objects: vec![None; record.object_count as usize],
    };
    replay.find_unique_classes()?;
    if !replay.unify(Part::Method(0), Part::Method(method), None) {
        return Err(Obstacle::OtherAnswer(Question::ClassOf, None));
    }
    let mut assumptions = Vec::new();
    for fact in &record.facts {
        assumptions.extend(Assumption::behind(&replay.check(fact)?));
    }
    Ok((replay.finish()?, assumptions))
}

impl Replay<'_> {
    /// The quick part, which turns down most code that comes too early.
    fn find_unique_classes(&mut self) -> Result<(), Obstacle> {
        let mut names = self.names.lock();
        for (record, bound) in self.record.classes.iter().zip(&mut self.classes) {
            let name = record.name.element;
            match *names.classes(self.thread, name) {
                [] => return Err(Obstacle::NotLoaded(name)),
                [class] if name.is_unique() && record.name.dimensions == 0 => {
                    if record.is_initialized && !class.is_initialized() {
                        return Err(Obstacle::NotInitialized(class));
                    }
                    *bound = Some(class);
                }
                [_, _, ..] if name.is_unique() => return Err(Obstacle::OtherAnswer(Question::Knows, None)),
                _ => {}
            }
        }
        Ok(())
    }

    fn class(&mut self, index: u32) -> Result<&'static Class, Obstacle> {
        if let Some(class) = self.classes[index as usize] {
            return Ok(class);
        }
        let name = self.record.classes[index as usize].name;
        let guess = self.names.lock().guess(self.thread, name, self.user);
        let mut class = guess.ok_or(Obstacle::NoAnswer(Question::Knows))?;
        class.hold(self.thread);
        for _ in 0..name.dimensions {
            class = class.array_class_quietly(self.thread).ok_or(Obstacle::NoAnswer(Question::ArrayClass))?;
        }
        Ok(self.classes[index as usize].insert(class))
    }

    fn method(&mut self, index: u32) -> Result<&'static Method, Obstacle> {
        if let Some(method) = self.methods[index as usize] {
            return Ok(method);
        }
        let record = self.record.methods[index as usize];
        let method =
            self.class(record.class)?.methods().get(usize::from(record.position)).filter(|_| !record.is_stand_in);
        Ok(self.methods[index as usize].insert(method.ok_or(Obstacle::NoAnswer(Question::Select))?))
    }

    fn value(&mut self, term: Term) -> Result<Value, Obstacle> {
        Ok(match term {
            Part::Nothing => Part::Nothing,
            Part::Bits(bits) => Part::Bits(bits),
            Part::Class(index) => Part::Class(self.class(index)?),
            Part::Method(index) => Part::Method(self.method(index)?),
            Part::Object(index) => {
                Part::Object(self.objects[index as usize].expect("an object is found before it is used").0)
            }
        })
    }

    /// Whether `value` can be what `term` stands for, as it does from now on.
    fn unify(&mut self, term: Term, value: Value, origin: Option<&'static Field>) -> bool {
        match (term, value) {
            (Part::Nothing, Part::Nothing) => true,
            (Part::Bits(expected), Part::Bits(bits)) => expected == bits,
            (Part::Class(index), Part::Class(class)) => {
                let bound = &mut self.classes[index as usize];
                if bound.is_none() {
                    let (name, (element, dimensions)) = (self.record.classes[index as usize].name, element_of(class));
                    class.hold(self.thread);
                    let found = (self.names.lock().of(self.thread, element), dimensions);
                    *bound = (found == (name.element, name.dimensions)).then_some(class);
                }
                *bound == Some(class)
            }
            (Part::Method(index), Part::Method(method)) => {
                let record = self.record.methods[index as usize];
                (usize::from(record.position), record.is_stand_in) == (method.position(), method.is_stand_in())
                    && self.unify(Part::Class(record.class), Part::Class(method.class()), None)
                    && *self.methods[index as usize].get_or_insert(method) == method
            }
            (Part::Object(index), Part::Object(object)) => {
                self.objects[index as usize].get_or_insert((object, origin)).0.get(self.thread)
                    == object.get(self.thread)
            }
            _ => false,
        }
    }

    fn check(&mut self, fact: &Fact) -> Result<Fact<Value>, Obstacle> {
        let question = fact.question;
        let operands = [self.value(fact.operands[0])?, self.value(fact.operands[1])?];
        // Installation checks these, and they hold even while no subtype is linked.
        if matches!(question, Question::SoleTarget | Question::SoleSubtype) {
            return Ok(Fact {
                question,
                operands,
                answer: [self.value(fact.answer[0])?, Part::Nothing, Part::Nothing],
            });
        }
        let answer = question.ask(self.thread, operands).ok_or(match (question, operands[0]) {
            (Question::CallSite(bci), Part::Method(method)) => Obstacle::NotLinked(method, bci),
            (Question::Static(_), Part::Class(class)) if !class.is_initialized() => Obstacle::NotInitialized(class),
            _ => Obstacle::NoAnswer(question),
        })?;
        let origin = match (question, operands[0], fact.operands[0]) {
            (Question::Static(position), Part::Class(class), _) if !class.is_hidden() => {
                class.all_fields().get(usize::from(position))
            }
            // A method handle changes its form as it warms up, which is no reason not to fold it.
            (_, Part::Object(object), Part::Object(index))
                if object.get(self.thread).class().package() != b"java/lang/invoke" =>
            {
                self.objects[index as usize].and_then(|object| object.1)
            }
            _ => None,
        };
        match fact.answer.into_iter().zip(answer).all(|(term, value)| self.unify(term, value, origin)) {
            true => Ok(Fact { question, operands, answer }),
            false => Err(Obstacle::OtherAnswer(question, origin)),
        }
    }

    fn finish(mut self) -> Result<Bindings, Obstacle> {
        let classes = (0..self.classes.len() as u32).map(|index| self.class(index)).collect::<Result<Vec<_>, _>>()?;
        let methods = (0..self.methods.len() as u32).map(|index| self.method(index)).collect::<Result<Vec<_>, _>>()?;
        let objects: Vec<_> = self.objects.iter().flatten().map(|object| object.0).collect();
        let records = || classes.iter().zip(&self.record.classes);
        if let Some((class, _)) = records().find(|(class, record)| record.is_initialized && !class.is_initialized()) {
            return Err(Obstacle::NotInitialized(class));
        }
        let shared =
            records().filter(|(_, record)| !record.name.element.is_unique()).map(|(class, _)| class.address() as usize);
        let mut addresses = shared.chain(objects.iter().map(|object| object.get(self.thread).address()));
        let mut seen = HashSet::new();
        if !addresses.all(|address| seen.insert(address)) {
            return Err(Obstacle::OtherAnswer(Question::ClassOf, None));
        }
        Ok(Bindings { classes, methods, objects })
    }
}

impl Obstacle {
    /// Whether it is quick to see that it has gone. Nothing holds its class, so that must be one that stays.
    pub fn can_be_watched(self) -> bool {
        match self {
            Self::NotLoaded(_) => true,
            Self::NotInitialized(class) => !class.is_unloadable(),
            Self::NotLinked(method, _) => !method.class().is_unloadable(),
            Self::NoAnswer(_) | Self::OtherAnswer(..) => false,
        }
    }
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotLoaded(name) => write!(f, "class {:016x} is not loaded yet, or has changed", name.0),
            Self::NotInitialized(class) => write!(f, "{class} is not initialized yet"),
            Self::NotLinked(method, bci) => write!(f, "the call site at {bci} of {method} is not linked yet"),
            Self::NoAnswer(question) => write!(f, "{question:?} has no answer yet"),
            Self::OtherAnswer(_, Some(field)) => write!(f, "{field} has another value"),
            Self::OtherAnswer(question, None) => write!(f, "{question:?} has another answer"),
        }
    }
}
