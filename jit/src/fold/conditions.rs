//! Decides conditions from types and earlier tests, and learns from those that are taken to hold.

use super::Folder;
use crate::ir::{Binary, Condition, Kind, Op, Test, Type, Value};
use crate::request::Feature;
use crate::vm::{ClassId, Constant};

/// A condition's truth, or else the simplest condition with the same truth.
pub type Decision = Result<bool, Condition>;

impl Folder<'_> {
    pub fn decide(&mut self, condition: Condition) -> Decision {
        let [a, b] = condition.operands;
        let decision = match condition.test {
            Test::Instance(class, null) => self.decide_instance(a, class, null),
            Test::Exactly(class) => match self.type_of(a) {
                Type { class: Some(known), is_exact: true, .. } => Ok(known == class),
                Type { class: Some(known), .. } if !self.vm.is_subtype(class, known) => Ok(false),
                _ => self.recall(condition.test, a, b),
            },
            Test::Subtype => match (self.graph[a].op, self.graph[b].op) {
                _ if a == b => Ok(true),
                (Op::Class(sub), Op::Class(sup)) => Ok(self.vm.is_subtype(sub, sup)),
                (Op::ClassOf, Op::Class(sup)) => {
                    let object = self.graph[a].args[0];
                    self.decide_instance(object, sup, None)
                }
                _ => self.recall(Test::Subtype, a, b),
            },
            Test::NullOrInstance => match self.graph[b].op {
                Op::Class(class) => self.decide_instance(a, class, Some(true)),
                _ if self.type_of(a).is_null() => Ok(true),
                _ => self.recall(Test::NullOrInstance, a, b),
            },
            Test::Sample(_) => Err(Condition::new(condition.test, a, b)),
            test => match self.graph.kind(a) {
                Kind::Int | Kind::Long => self.decide_integers(test, a, b),
                Kind::Reference => self.decide_identity(a, b),
                Kind::Float | Kind::Double => self.recall(test, a, b),
            },
        };
        decision.map(|truth| truth == condition.expected).map_err(|rest| rest.is(condition.expected))
    }

    pub fn holds(&mut self, condition: Condition) -> bool {
        self.decide(condition) == Ok(true)
    }

    /// The answer of an earlier test that dominates.
    fn recall(&self, test: Test, a: Value, b: Value) -> Decision {
        let answer = self.answers.get(&(test, [a, b])).filter(|answer| self.is_dominated_by(answer.0));
        answer.map(|answer| answer.1).ok_or(Condition::new(test, a, b))
    }

    fn remember(&mut self, test: Test, a: Value, b: Value, answer: bool) {
        self.answers.insert((test, [a, b]), (self.block, answer));
    }

    fn decide_instance(&mut self, object: Value, class: ClassId, null: Option<bool>) -> Decision {
        let (ty, target) = (self.type_of(object), Type::declared(self.vm, class));
        let null = null.filter(|_| !ty.is_non_null());
        let unless_null = match ty.class {
            _ if ty.is_null() => Some(null == Some(true)),
            Some(known) if self.vm.is_subtype(known, class) => Some(true),
            Some(known) if ty.is_exact || (target.class.is_some() && !self.vm.is_subtype(class, known)) => Some(false),
            None if self.vm.class(class).name == "java/lang/Object" => Some(true),
            _ => [None, Some(true)]
                .into_iter()
                .find_map(|it| self.recall(Test::Instance(class, it), object, Value::NONE).ok()),
        };
        match (unless_null, null) {
            (Some(answer), Some(for_null)) if answer != for_null => {
                let is_null = self.is_null(object);
                self.decide(is_null.is(for_null))
            }
            (Some(answer), _) => Ok(answer),
            (None, None) if target.is_exact => self.recall(Test::Exactly(class), object, Value::NONE),
            (None, _) => self.recall(Test::Instance(class, null), object, Value::NONE),
        }
    }

    /// Puts a constant on the right, and otherwise the older value on the left.
    fn in_order(&self, a: Value, b: Value) -> (Value, Value) {
        let rank = |value: Value| (self.graph[value].op.is_floating(), value);
        if rank(a) > rank(b) { (b, a) } else { (a, b) }
    }

    fn decide_identity(&mut self, a: Value, b: Value) -> Decision {
        let (a, b) = self.in_order(a, b);
        let (a_type, b_type) = (self.type_of(a), self.type_of(b));
        if a == b || (a_type.is_null() && b_type.is_null()) {
            return Ok(true);
        }
        let classes_differ = a_type.exact_class().zip(b_type.exact_class()).is_some_and(|(a, b)| a != b);
        let has_object = a_type.is_non_null() || b_type.is_non_null();
        if has_object && (a_type.is_null() || b_type.is_null() || classes_differ || self.are_distinct(a, b)) {
            return Ok(false);
        }
        let other_class = match (self.graph[a].op, self.graph[b].op) {
            (Op::Mirror, Op::Mirror) => Some(self.graph[b].args[0]),
            (Op::Mirror, Op::Const(Constant::Object(it))) => self.vm.mirrored_class(it).map(|class| self.class(class)),
            _ => None,
        };
        match other_class {
            Some(other) => self.decide_integers(Test::Equal, self.graph[a].args[0], other),
            None => self.recall(Test::Equal, a, b),
        }
    }

    fn decide_integers(&mut self, test: Test, a: Value, b: Value) -> Decision {
        let (a, b) = if test == Test::Equal { self.in_order(a, b) } else { (a, b) };
        let (a_type, b_type) = (self.type_of(a), self.type_of(b));
        match test {
            _ if a == b => return Ok(test == Test::Equal),
            Test::Equal if a_type.high < b_type.low || b_type.high < a_type.low => return Ok(false),
            Test::Equal if a_type.low == b_type.high && a_type.high == b_type.low => return Ok(true),
            Test::Equal => match (self.graph[a].op, self.graph[b].op) {
                (Op::Class(_), Op::Class(_)) => return Ok(false),
                (Op::ClassOf, Op::Class(class)) => {
                    return self.decide(Condition::on(Test::Exactly(class), self.graph[a].args[0]));
                }
                _ => {}
            },
            Test::Less => {
                if let Some(answer) = self.is_less(a, b) {
                    return Ok(answer);
                }
            }
            _ if a_type.low >= 0 && b_type.low >= 0 => {
                if let Some(answer) = self.is_less(a, b) {
                    return Ok(answer);
                }
            }
            _ if b_type.low > 0 && self.is_masked_below(a, b) => return Ok(true),
            _ => {}
        }
        match self.look_through(test, a, b) {
            Some(inner) => self.decide(inner),
            None => self.recall(test, a, b),
        }
    }

    /// Whether `a` is `x & (b - 1)`.
    fn is_masked_below(&self, a: Value, b: Value) -> bool {
        let is_mask = |&mask: &Value| self.with_constant(mask, Binary::Add) == Some((b, -1));
        self.graph[a].op == Op::Binary(Binary::And) && self.graph[a].args.iter().any(is_mask)
    }

    fn is_less(&self, a: Value, b: Value) -> Option<bool> {
        let (a_type, b_type) = (self.type_of(a), self.type_of(b));
        if a_type.high < b_type.low || a_type.low >= b_type.high {
            return Some(a_type.high < b_type.low);
        }
        if self.recall(Test::Less, b, a) == Ok(true) {
            return Some(false);
        }
        let is_at_most_b = |x: Value| {
            let is_minimum = self.graph[x].op == Op::Binary(Binary::Min) && self.graph[x].args.contains(&b);
            x == b
                || is_minimum
                || self.recall(Test::Less, x, b) == Ok(true)
                || self.recall(Test::Less, b, x) == Ok(false)
        };
        let is_reduced = self.with_constant(a, Binary::Add).is_some_and(|(x, step)| {
            let least = self.type_of(x).low.checked_add(step);
            step < 0 && least.is_some_and(|least| least >= Type::of(self.graph.kind(a)).low) && is_at_most_b(x)
        });
        let is_remainder = self.graph[a].op == Op::Binary(Binary::Rem) && self.graph[a].args[1] == b;
        if is_reduced || (b_type.low > 0 && (is_remainder || self.is_masked_below(a, b))) {
            return Some(true);
        }
        self.recall(Test::Less, a, b).ok()
    }

    /// Turns a test of a three-way comparison, or of a choice between constants, into one of its operands.
    fn look_through(&mut self, test: Test, a: Value, b: Value) -> Option<Condition> {
        let is_swapped = self.graph.as_integer(b).is_none();
        let (inner, constant) =
            if is_swapped { (b, self.graph.as_integer(a)?) } else { (a, self.graph.as_integer(b)?) };
        let args = &self.graph[inner].args;
        match (self.graph[inner].op, test) {
            (Op::Compare(_), Test::Equal) if constant == 0 => Some(Condition::new(Test::Equal, args[0], args[1])),
            (Op::Compare(if_nan), Test::Less) if constant == 0 => {
                let (x, y) = if is_swapped { (args[1], args[0]) } else { (args[0], args[1]) };
                let holds_for_nan =
                    matches!(self.graph.kind(x), Kind::Float | Kind::Double) && (if_nan > 0) == is_swapped;
                let unordered = Condition::new(Test::LessOrEqual, y, x).negated();
                Some(if holds_for_nan { unordered } else { Condition::new(Test::Less, x, y) })
            }
            (Op::Select(choice), Test::Equal) => {
                let [yes, no] = [self.graph.as_integer(args[2])?, self.graph.as_integer(args[3])?];
                ((yes == constant) != (no == constant))
                    .then(|| Condition::new(choice, args[0], args[1]).is(yes == constant))
            }
            (Op::Binary(Binary::Rem), Test::Equal) if constant == 0 => {
                let (dividend, divisor) = self.with_constant(inner, Binary::Rem).filter(|it| it.1.count_ones() == 1)?;
                let low_bits = self.binary_with(Binary::And, dividend, divisor.wrapping_sub(1));
                Some(Condition::new(Test::Equal, low_bits, b))
            }
            _ => None,
        }
    }

    /// Notes that a condition, as [`Folder::decide`] left it, holds from here on.
    pub fn assume(&mut self, condition: Condition) {
        let Condition { test, operands: [a, b], expected } = condition;
        if matches!(test, Test::Sample(_)) || !self.options.has(Feature::UseValueNumbering) {
            return;
        }
        self.remember(test, a, b, expected);
        let (a_type, b_type) = (self.type_of(a), self.type_of(b));
        let from = |low| Type { low, high: i64::MAX, ..Type::VOID };
        let up_to = |high| Type { low: i64::MIN, high, ..Type::VOID };
        match (test, expected) {
            (Test::Instance(class, null), _) => {
                if null != Some(expected) {
                    self.refine(a, Type::NON_NULL);
                    self.remember(Test::Instance(class, None), a, b, expected);
                }
                if expected {
                    self.refine(a, Type::declared(self.vm, class));
                }
            }
            (Test::Exactly(class), true) => self.refine(a, Type::exactly(class)),
            (Test::Subtype | Test::NullOrInstance, _) => {}
            _ if !a_type.is_integer() && !a_type.is_reference() => {}
            (Test::Equal, true) => {
                // Only ranges cross over: a load that is moved must be able to see which tests gave its object a class.
                self.refine(a, Type { class: None, ..b_type });
                self.refine(b, Type { class: None, ..a_type });
            }
            (Test::Equal, false) if b_type.low == b_type.high && !(b_type.is_reference() && b_type.is_non_null()) => {
                if a_type.low == b_type.low {
                    self.refine(a, from(a_type.low.saturating_add(1)));
                } else if a_type.high == b_type.low {
                    self.refine(a, up_to(a_type.high.saturating_sub(1)));
                }
            }
            (Test::Less, true) => {
                self.refine(a, up_to(b_type.high.saturating_sub(1)));
                self.refine(b, from(a_type.low.saturating_add(1)));
            }
            (Test::Less, false) => {
                self.refine(a, from(b_type.low));
                self.refine(b, up_to(a_type.high));
            }
            (Test::Below, true) if b_type.low >= 0 => {
                self.refine(a, from(0));
                self.assume(Condition::new(Test::Less, a, b));
            }
            _ => {}
        }
    }
}
