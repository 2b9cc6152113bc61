//! One compilation's dealings with the VM: it numbers what the compiler meets, and records each fact.
//!
//! The thread counts as stopped while the compiler works, and runs only within [`Session::running`].
//! Everything that has a number is held by a handle, so it may be read at any time.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;
use rjit_jit::{ClassId, MethodId};
use rjit_vm::{Class, Method, Thread};

use crate::cache::Cache;
use crate::fact::{Bindings, Fact, Part, Question, Term, Value, padded};
use crate::observations::{Layout, Observations};

pub struct Seen {
    pub layout: Layout,
    pub observations: Observations<&'static Class>,
}

/// What a compilation leaves behind, apart from its code. Method 0 is the compiled one.
#[derive(Default)]
pub struct Findings {
    pub bindings: Bindings,
    /// In the order in which they were found, so an object is an answer before it is an operand.
    pub facts: Vec<Fact>,
    pub profiles: HashMap<MethodId, Rc<Seen>>,
    pub notes: Option<rjit_jit::notes::Notes>,
    /// Of classes and methods, by address.
    numbers: HashMap<u32, u32>,
    /// Asking again gives the same answer, whatever the program has done meanwhile.
    answers: HashMap<(Question, [Term; 2]), Option<[Term; 3]>>,
}

impl Findings {
    fn term(&mut self, thread: &Thread, value: Value) -> Term {
        fn append<T>(table: &mut Vec<T>, entry: T) -> u32 {
            table.push(entry);
            table.len() as u32 - 1
        }
        let Bindings { classes, methods, objects } = &mut self.bindings;
        match value {
            Part::Nothing => Part::Nothing,
            Part::Bits(bits) => Part::Bits(bits),
            Part::Class(class) => Part::Class(*self.numbers.entry(class.address()).or_insert_with(|| {
                class.hold(thread);
                append(classes, class)
            })),
            Part::Method(method) => {
                // The compiled method stays as it is, since a loop of a replaced one may still be running.
                let method = if methods.is_empty() { method } else { method.current() };
                let number = *self.numbers.entry(method.address()).or_insert_with(|| append(methods, method));
                self.term(thread, Part::Class(method.class()));
                Part::Method(number)
            }
            Part::Object(object) => {
                let known = objects.iter().position(|known| known.get(thread) == object.get(thread));
                Part::Object(known.map_or_else(|| append(objects, object), |index| index as u32))
            }
        }
    }

    /// The number of a class that has one.
    pub fn number_of(&self, class: &Class) -> u32 {
        self.numbers[&class.address()]
    }
}

pub struct Session<'t> {
    thread: RefCell<&'t mut Thread>,
    pub findings: RefCell<Findings>,
    pub cache: Option<&'t Cache>,
    /// Off once changes of call sites have invalidated the method too often.
    pub folds_call_sites: bool,
}

impl<'t> Session<'t> {
    /// Stops the thread until [`Self::finish`].
    pub fn begin(
        thread: &'t mut Thread,
        method: &'static Method,
        cache: Option<&'t Cache>,
        folds_call_sites: bool,
    ) -> Self {
        let mut findings = Findings::default();
        findings.term(thread, Part::Method(method));
        thread.enter_native();
        Self { thread: RefCell::new(thread), findings: RefCell::new(findings), cache, folds_call_sites }
    }

    pub fn finish(self) -> Findings {
        self.thread.into_inner().leave_native();
        self.findings.into_inner()
    }

    pub fn running<R>(&self, body: impl FnOnce(&mut Thread) -> R) -> R {
        let mut thread = self.thread.borrow_mut();
        thread.leave_native();
        let result = body(&mut thread);
        thread.enter_native();
        result
    }

    pub fn class_at(&self, class: ClassId) -> &'static Class {
        self.findings.borrow().bindings.classes[class.0 as usize]
    }

    pub fn method_at(&self, method: MethodId) -> &'static Method {
        self.findings.borrow().bindings.methods[method.0 as usize]
    }

    /// Numbers what `find` gives. Nothing is recorded, so the result must not be one to rely on.
    pub fn introduce(&self, find: impl FnOnce(&mut Thread) -> Option<Value>) -> Option<Term> {
        self.running(|thread| find(thread).map(|value| self.findings.borrow_mut().term(thread, value)))
    }

    /// Asks, and records the answer as one that the code relies on.
    pub fn ask(&self, question: Question, operands: &[Term]) -> Option<[Term; 3]> {
        let operands = padded(operands);
        let mut findings = self.findings.borrow_mut();
        if let Some(&answer) = findings.answers.get(&(question, operands)) {
            return answer;
        }
        let answer = self.running(|thread| {
            let answer = question.ask(thread, operands.map(|term| findings.bindings.value(term)))?;
            Some(answer.map(|value| findings.term(thread, value)))
        });
        findings.answers.insert((question, operands), answer);
        findings.facts.extend(answer.map(|answer| Fact { question, operands, answer }));
        answer
    }

    pub fn seen(&self, id: MethodId) -> Rc<Seen> {
        if let Some(seen) = self.findings.borrow().profiles.get(&id) {
            return seen.clone();
        }
        let method = self.method_at(id);
        let layout = Layout::of(method);
        let observations = self.running(|thread| {
            let mut observations = Observations::snapshot(thread, method, &layout);
            if let Some(saved) = self.cache.and_then(|cache| cache.saved_profile(thread, method)) {
                observations.merge(saved);
            }
            observations
        });
        let seen = Rc::new(Seen { layout, observations });
        self.findings.borrow_mut().profiles.insert(id, seen.clone());
        seen
    }
}
