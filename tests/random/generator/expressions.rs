//! Expressions and conditions.

use super::{Generator, Type};

impl Generator {
    /// Nearly always inside an array of 32.
    fn index(&mut self, depth: u32) -> String {
        match (self.rng.choice(self.counters.clone()), self.rng.u32(..10)) {
            (Some(counter), ..5) => counter,
            (Some(counter), 5) => format!("{counter} + {}", self.pick(&["1", "2", "(i1 & 3)"])),
            (Some(counter), 6) => format!("31 - {counter}"),
            (_, 7) => self.rng.u32(..32).to_string(),
            _ => format!("({}) & 31", self.expression(Type::Int, depth)),
        }
    }

    pub(super) fn variable(&mut self, of: Type, depth: u32) -> String {
        match (of, self.rng.u32(..12)) {
            (Type::Int, ..5) => self.pick(&["i0", "i1", "i2", "i3"]).to_owned(),
            (Type::Int, 5 | 6) => format!("{}.{}", self.node(), self.pick(&["a", "a", "c", "h"])),
            (Type::Int, 7) => self.pick(&["si", "si", "sv", "a2[0]", "a2[1]", "a2[2]", "s0[0]", "s0[1]"]).to_owned(),
            (Type::Int, 8) => format!("{}[{}]", self.pick(&["BYTES", "CHARS", "SHORTS"]), self.index(depth)),
            (Type::Int, _) => format!("{}[{}]", self.array(), self.index(depth)),
            (Type::Long, ..7) => self.pick(&["l0", "l1"]).to_owned(),
            (Type::Long, ..10) => format!("{}.b", self.node()),
            (Type::Long, _) => format!("LONGS[{}]", self.index(depth)),
            (Type::Double, ..7) => self.pick(&["d0", "d1"]).to_owned(),
            (Type::Double, ..10) => format!("{}.d", self.node()),
            (Type::Double, _) => format!("{}[{}]", self.pick(&["DOUBLES", "FLOATS"]), self.index(depth)),
        }
    }

    fn constant(&mut self, of: Type) -> String {
        let constant = match of {
            Type::Int if self.rng.bool() => return format!("({})", self.rng.i32(-40..40)),
            Type::Int => self.pick(&[
                "0",
                "1",
                "-1",
                "2",
                "8",
                "31",
                "32",
                "255",
                "65536",
                "Integer.MIN_VALUE",
                "Integer.MAX_VALUE",
            ]),
            Type::Long => self.pick(&[
                "0L",
                "1L",
                "-1L",
                "7L",
                "64L",
                "1L << 32",
                "0xffffffffL",
                "Long.MIN_VALUE",
                "Long.MAX_VALUE",
            ]),
            Type::Double => self.pick(&["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.0", "3.25", "1e300", "Double.NaN"]),
        };
        format!("({constant})")
    }

    pub(super) fn any_type(&mut self) -> Type {
        [Type::Int, Type::Int, Type::Int, Type::Int, Type::Long, Type::Long, Type::Double][self.rng.usize(..7)]
    }

    /// Now and then it is an earlier one again, or nearly, which value numbering must tell apart.
    pub(super) fn expression(&mut self, of: Type, depth: u32) -> String {
        let alike = self.earlier.iter().filter(|it| it.0 == of).map(|it| it.1.clone());
        if let Some(again) = self.rng.choice(alike.collect::<Vec<_>>()).filter(|_| depth > 0 && self.rng.u32(..8) == 0)
        {
            let changes = [(" >> ", " >>> "), (" + ", " - "), (" < ", " <= "), ("min", "max"), ("(byte)", "(short)")];
            let (from, to) = changes[self.rng.usize(..changes.len())];
            return again.replacen(from, to, 1);
        }
        let text = self.new_expression(of, depth);
        if depth == 1 && !text.contains('_') {
            self.earlier.push((of, text.clone()));
        }
        text
    }

    fn new_expression(&mut self, of: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return match (self.rng.choice(self.counters.clone()), self.rng.u32(..8)) {
                (_, ..2) => self.constant(of),
                (Some(counter), 2) if of == Type::Int => counter,
                _ if of == Type::Int => self.pick(&["i0", "i1", "i2", "i3"]).to_owned(),
                _ => self.pick(if of == Type::Long { &["l0", "l1"] } else { &["d0", "d1"] }).to_owned(),
            };
        };
        let name = ["int", "long", "double"][of as usize];
        let (a, b) = (self.expression(of, depth), self.expression(of, depth.min(1)));
        match (of, self.rng.u32(..22)) {
            (_, ..5) => self.variable(of, depth),
            (_, ..9) => format!("({a} {} {b})", self.pick(&["+", "-", "*"])),
            (_, 9) => format!("({} ? {a} : {b})", self.condition(depth)),
            (_, 10) => format!("Math.{}({a}, {b})", self.pick(&["min", "max"])),
            (_, 11) => format!("{}({a})", self.pick(&["-", "Math.abs"])),
            (_, 12) => {
                let from = self.any_type();
                let narrowing = if of == Type::Int {
                    self.pick(&["", "(byte) ", "(char) ", "(short) "])
                } else {
                    self.pick(&["", "(float) "])
                };
                format!("(({name}) {narrowing}{})", self.expression(from, depth))
            }
            (Type::Double, 13) => format!("Math.{}({a})", self.pick(&["sqrt", "floor", "ceil", "rint"])),
            (Type::Double, _) => format!("({a} {} {b})", self.pick(&["/", "*", "+", "%"])),
            (_, 13 | 14) => format!("({a} {} {b})", self.pick(&["&", "|", "^"])),
            (_, 15) => format!("({a} {} {})", self.pick(&["<<", ">>", ">>>"]), self.expression(Type::Int, 0)),
            (_, 16) => format!(
                "({a} {} {})",
                self.pick(&["/", "%"]),
                self.pick(&["3", "8", "-7", "-1", "1000", "(i1 | 1)", "(i0 + 77)"])
            ),
            (Type::Long, 17) if self.callable > 0 && self.counters.len() < 2 => self.call(),
            (Type::Long, _) => format!(
                "Long.{}",
                self.pick(&[
                    "rotateLeft(@, i0)",
                    "reverseBytes(@)",
                    "valueOf(@).longValue()",
                    "sum(@, p0.y())",
                    "rotateRight(@, 7)"
                ])
                .replace('@', &a)
            ),
            (Type::Int, 17) => format!("{}.f({a})", self.node()),
            (Type::Int, 18) => self
                .pick(&[
                    "Integer.bitCount(@)",
                    "Integer.numberOfLeadingZeros(@)",
                    "Integer.numberOfTrailingZeros(@)",
                    "Integer.rotateRight(@, i1)",
                    "Math.floorMod(@, 7)",
                    "Integer.compare(@, i2)",
                    "Integer.valueOf(@).hashCode()",
                ])
                .replace('@', &a),
            (Type::Int, _) => self
                .pick(&[
                    "apply(n0, @)",
                    "apply(adder(i1), @)",
                    "new Node(@).f(i0)",
                    "n2.locked(@)",
                    "n0.guarded(@)",
                    "halve(@)",
                    "sum(@, i0, 3)",
                    "(@ + p0.x())",
                    "(@ ^ b0)",
                    "(Integer.valueOf(@) == (Integer) 3 ? 1 : 0)",
                ])
                .replace('@', &a),
        }
    }

    pub(super) fn call(&mut self) -> String {
        let numbers = [Type::Int, Type::Int, Type::Long, Type::Double].map(|of| self.expression(of, 0)).join(", ");
        format!(
            "helper{}({numbers}, {}, {}, {}, {})",
            self.rng.usize(..self.callable),
            self.array(),
            self.array(),
            self.node(),
            self.node()
        )
    }

    pub(super) fn condition(&mut self, depth: u32) -> String {
        match self.rng.u32(..15) {
            8 => self.one_of(&["((i1 & 15) > $k && (i1 & 15) < 12)", "(i0 >= -$k && i0 <= $k)", "(l0 > $k || l0 < 0)"]),
            0 => format!("{} instanceof {}", self.node(), self.pick(&["Early", "Late", "Marked"])),
            1 => format!(
                "{} {} {}",
                self.node(),
                self.pick(&["==", "!="]),
                self.pick(&["n0", "n1", "n2", "n3.next", "escaped"])
            ),
            2 => format!("phase {}", self.pick(&["> 0", "> 1", "== 1", "< 2"])),
            4..7 => {
                self.one_of(&["($v & 3) $< $k", "$v % 4 $< $k", "$v $< $v", "$v >>> 30 $< $k", "between($v, -$k, $v)"])
            }
            7 => self.one_of(&[
                "p0 == p1",
                "p1 == kept",
                "p1 != null",
                "p0 == ORIGIN",
                "b0 == boxed",
                "b0 == (Integer) i1",
            ]),
            3 if depth > 0 => {
                format!("({} {} {})", self.condition(depth - 1), self.pick(&["&&", "||"]), self.condition(depth - 1))
            }
            _ => {
                let of = self.any_type();
                format!(
                    "{} {} {}",
                    self.expression(of, depth),
                    self.pick(&["<", "<=", ">", ">=", "==", "!="]),
                    self.expression(of, 0)
                )
            }
        }
    }
}
