//! Makes a random Java class from a seed. It always ends, and its result depends on nothing but the seed.
//!
//! The mix favours what optimizers get wrong: arithmetic at the limits, arrays that alias, loops of many
//! shapes, objects that rarely escape, locks, exceptions, and subclasses that appear late.

use std::fmt::Write;

use fastrand::Rng;

const HELPERS: usize = 3;
const PARAMETERS: &str = "int i0, int i1, long l0, double d0, int[] a0, int[] a1, Node n0, Node n1";

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Int,
    Long,
    Double,
}

struct Generator {
    rng: Rng,
    /// The loop variables in scope, which nothing assigns to.
    counters: Vec<String>,
    /// How many helpers the current method may call.
    callable: usize,
    names: usize,
}

/// The source of class `P<seed>`, whose `static long test(...)` is to be called by `Driver`.
pub fn program(seed: u64) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), counters: Vec::new(), callable: 0, names: 0 };
    let mut source = include_str!("Program.java.in").replace("@SEED@", &seed.to_string());
    for hole in ["@BASE@", "@EARLY@", "@LATE@"] {
        source = source.replace(hole, &generator.overridable());
    }
    let mut methods = String::new();
    for index in 0..=HELPERS {
        generator.callable = index;
        let (name, size) =
            if index == HELPERS { ("test".to_owned(), 9) } else { (format!("helper{index}"), 1 + index) };
        let modifier = generator.pick(&["", "", "", "synchronized "]);
        let body = generator.statements(size, if index == HELPERS { 3 } else { 1 });
        let locals = "int i2 = i0 ^ 5, i3 = 0; long l1 = 1; double d1 = 0.5; Node n2 = new Node(i1), n3 = n2; int[] a2 = {i0, i1, 7};";
        let result =
            "i0 + 3L * i1 + 5L * i2 + 7L * i3 + l0 * 11 + l1 + Double.doubleToLongBits(d0 + d1) + n2.a + n3.b + a2[1]";
        writeln!(methods, "static {modifier}long {name}({PARAMETERS}) {{\n{locals}\n{body}return {result};\n}}")
            .unwrap();
    }
    source.replace("@METHODS@", &methods)
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}_{}", self.names)
    }

    fn overridable(&mut self) -> String {
        let operator = self.pick(&["+", "-", "*", "^", ">>"]);
        let effect = self.pick(&["", "", "a++; ", "si ^= x; ", "if (x == 3) escaped = this; "]);
        format!("{effect}return (a {operator} x) + {};", self.rng.i32(-9..9))
    }

    fn node(&mut self) -> &'static str {
        self.pick(&["n0", "n1", "n2", "n2", "n3", "n3"])
    }

    fn array(&mut self) -> &'static str {
        self.pick(&["a0", "a0", "a1", "a1", "SHARED", "n0.data"])
    }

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

    fn variable(&mut self, of: Type, depth: u32) -> String {
        match (of, self.rng.u32(..12)) {
            (Type::Int, ..5) => self.pick(&["i0", "i1", "i2", "i3"]).to_owned(),
            (Type::Int, 5 | 6) => format!("{}.{}", self.node(), self.pick(&["a", "a", "c", "h"])),
            (Type::Int, 7) => self.pick(&["si", "si", "sv", "a2[0]", "a2[1]", "a2[2]"]).to_owned(),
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

    fn any_type(&mut self) -> Type {
        [Type::Int, Type::Int, Type::Int, Type::Int, Type::Long, Type::Long, Type::Double][self.rng.usize(..7)]
    }

    fn expression(&mut self, of: Type, depth: u32) -> String {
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
        match (of, self.rng.u32(..20)) {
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
                self.pick(&["rotateLeft(@, i0)", "reverseBytes(@)", "valueOf(@).longValue()"]).replace('@', &a)
            ),
            (Type::Int, 17) => format!("{}.f({a})", self.node()),
            (Type::Int, 18) => self
                .pick(&[
                    "Integer.bitCount(@)",
                    "Integer.numberOfLeadingZeros(@)",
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
                    "(Integer.valueOf(@) == (Integer) 3 ? 1 : 0)",
                ])
                .replace('@', &a),
        }
    }

    fn call(&mut self) -> String {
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

    fn condition(&mut self, depth: u32) -> String {
        match self.rng.u32(..10) {
            0 => format!("{} instanceof {}", self.node(), self.pick(&["Early", "Late", "Marked"])),
            1 => format!(
                "{} {} {}",
                self.node(),
                self.pick(&["==", "!="]),
                self.pick(&["n0", "n1", "n2", "n3.next", "escaped"])
            ),
            2 => format!("phase {}", self.pick(&["> 0", "> 1", "== 1", "< 2"])),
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

    fn statements(&mut self, count: usize, depth: u32) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    fn block(&mut self, depth: u32) -> String {
        let count = self.rng.usize(1..4);
        format!("{{\n{}}}", self.statements(count, depth))
    }

    fn statement(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.rng.u32(..5) < 3) else {
            return self.simple_statement();
        };
        match self.rng.u32(..12) {
            ..2 => format!("if ({}) {} else {}", self.condition(1), self.block(depth), self.block(depth)),
            2 => format!("if ({}) {}", self.condition(1), self.block(depth)),
            3 => format!("synchronized ({}) {}", self.pick(&["n0", "n2", "n3", "SHARED"]), self.block(depth)),
            4 => {
                let caught =
                    self.pick(&["RuntimeException", "ArithmeticException", "IndexOutOfBoundsException", "Failure"]);
                format!("try {} catch ({caught} {}) {}", self.block(depth), self.fresh("e"), self.block(0))
            }
            5 => format!("try {} finally {}", self.block(depth), self.block(0)),
            6 => {
                let step = [1, 1, 100][self.rng.usize(..3)];
                let cases: String = (0..4)
                    .map(|case| format!("case {}: {} {}\n", case * step, self.block(0), self.pick(&["break;", ""])))
                    .collect();
                format!("switch ({} & 7) {{\n{cases}default: {} }}", self.expression(Type::Int, 1), self.block(depth))
            }
            7 | 8 => self.kernel(),
            _ if self.counters.len() < 2 => self.repetition(depth),
            _ => self.simple_statement(),
        }
    }

    fn loop_header(&mut self, counter: &str) -> String {
        let headers = [
            "int @ = 0; @ < a0.length; @++",
            "int @ = 0; @ < 29; @++",
            "int @ = 0; @ < limit; @++",
            "int @ = i0 & 7; @ <= 27; @++",
            "int @ = 1; @ < 30; @ += 3",
            "int @ = 29; @ >= 0; @--",
            "int @ = limit - 1; @ > 2; @ -= 2",
            "int @ = 0; @ != 6; @++",
            "int @ = 0; @ < 3; @++",
        ];
        format!("for ({})", self.pick(&headers).replace('@', counter))
    }

    fn repetition(&mut self, depth: u32) -> String {
        let counter = self.fresh("k");
        if self.rng.u32(..12) == 0 {
            // The counter ends at the very edge of its type.
            return format!(
                "for (int {counter} = Integer.MAX_VALUE - (i0 & 7); {counter} > 0; {counter}++) {{ i3 += {counter}; {} }}",
                self.statement(0)
            );
        }
        let header = self.loop_header(&counter);
        self.counters.push(counter);
        let exit = if self.rng.u32(..4) == 0 {
            format!("if ({}) {};", self.condition(0), self.pick(&["break", "continue"]))
        } else {
            String::new()
        };
        let (before, after) = (self.block(depth), self.statement(0));
        self.counters.pop();
        format!("{header} {{ {before} {exit} {after} }}")
    }

    /// A loop that can use vectors, or nearly.
    fn kernel(&mut self) -> String {
        let counter = self.fresh("k");
        let bodies = [
            "a0[@] = a1[@] # a0[@];",
            "a0[@] = a1[@] # i1;",
            "a0[@ + 1] = a1[@] # 3;",
            "a1[@] = (a0[@ + 2] # SHARED[@]) >> 1;",
            "i2 += a0[@] # a1[@];",
            "i3 = Math.max(i3, a1[@] # i0);",
            "l1 += a0[@] # 9;",
            "LONGS[@] = LONGS[@] # l0;",
            "BYTES[@] = (byte) (BYTES[@] # i0);",
            "SHORTS[@] = (short) (SHORTS[@] # CHARS[@]);",
            "DOUBLES[@] = DOUBLES[@] * 0.5 + d1;",
            "FLOATS[@] = FLOATS[@ + 1] - 1.5f;",
            "d1 += DOUBLES[@];",
            "a0[@] = i1;",
        ];
        let body = self.pick(&bodies).replace('@', &counter).replace('#', self.pick(&["+", "-", "*", "&", "^"]));
        format!("{} {body}", self.loop_header(&counter))
    }

    fn simple_statement(&mut self) -> String {
        let local = self.pick(&["n2", "n3"]);
        match self.rng.u32(..24) {
            0 | 1 => {
                format!("{local} = new {}({});", self.pick(&["Node", "Node", "Early"]), self.expression(Type::Int, 1))
            }
            2 => format!("{local} = {};", self.node()),
            3 => format!("{}.next = {};", self.node(), self.node()),
            4 => format!("if ({0}.next != null) {local} = {0}.next;", self.node()),
            5 => format!("if ({}) escaped = {};", self.condition(0), self.node()),
            6 => format!("if (phase > 0 && {}) throw new Failure();", self.condition(0)),
            7 => format!(
                "if (n1 instanceof Marked || phase == 2 && i0 == 5) i3 += ((Early) {}).a;",
                self.pick(&["n0", "n1"])
            ),
            8 => self
                .pick(&[
                    "a2 = new int[] {i3, a2[0], i2};",
                    "a2 = a2.clone();",
                    "a1 = a0;",
                    "System.arraycopy(a0, i0 & 7, a1, i1 & 7, 20);",
                    "java.util.Arrays.fill(a1, 3, 9, i2);",
                    "NODES[i0 & 3] = n2;",
                    "if (NODES[i1 & 3] != null) n3 = NODES[i1 & 3];",
                ])
                .to_owned(),
            9 if self.callable > 0 && self.counters.len() < 2 => format!("l1 ^= {};", self.call()),
            _ => {
                let of = self.any_type();
                let operator =
                    self.pick(if of == Type::Double { &["+=", "-="] } else { &["+=", "-=", "^=", "*=", "|="] });
                let (target, value) = (self.variable(of, 1), self.expression(of, 2));
                let is_narrow =
                    [".c", ".h"].iter().any(|field| target.ends_with(field)) || target.starts_with(char::is_uppercase);
                format!("{target} {} {value};", if !is_narrow && self.rng.bool() { "=" } else { operator })
            }
        }
    }
}
