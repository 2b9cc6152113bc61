//! Makes a random Java class from a seed. It always ends, and its result depends on nothing but the seed.
//!
//! The mix favours what optimizers get wrong: arithmetic at the limits, arrays that alias, loops of many
//! shapes, objects that rarely escape, locks, exceptions, and subclasses that appear late.

mod expressions;
mod loops;
mod statements;

use fastrand::Rng;

/// The methods `test0` and on, which `Program.java` calls.
pub const TESTS: usize = 3;
/// The small methods that those call.
const HELPERS: usize = 3;
const PARAMETERS: &str = "int i0, int i1, long l0, double d0, int[] a0, int[] a1, Node n0, Node n1";

/// The locals that a method declares if it uses them: the names, the declaration, and their part of the result.
const LOCALS: [(&[&str], &str, &str); 9] = [
    (&["i2"], "int i2 = i0 ^ 5;", "5L * i2"),
    (&["i3"], "int i3 = 0;", "7L * i3"),
    (&["l1"], "long l1 = 1;", "13 * l1"),
    (&["d1"], "double d1 = 0.5;", "Double.doubleToLongBits(d1)"),
    (&["n2", "n3"], "Node n2 = new Node(i1), n3 = n2;", "17L * n2.a + n2.c + n3.b + 19L * n3.a"),
    (&["a2"], "int[] a2 = {i0, i1, 7};", "a2[1]"),
    (&["s0"], "byte[] s0 = new byte[2];", "23 * s0[0] + s0[1]"),
    (&["p0", "p1"], "Pair p0 = new Pair(i0, l0), p1 = kept;", "29L * p0.x() + (p1 == null ? 1 : p1.y())"),
    (&["b0"], "Integer b0 = i1;", "37L * b0"),
];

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
    /// Earlier expressions of the current method, to repeat.
    earlier: Vec<(Type, String)>,
    /// How many helpers the current method may call.
    callable: usize,
    names: usize,
}

/// The source of class `P<seed>`, a `Runnable` that prints one line.
pub fn program(seed: u64) -> String {
    let mut generator =
        Generator { rng: Rng::with_seed(seed), counters: Vec::new(), earlier: Vec::new(), callable: 0, names: 0 };
    let mut methods = String::new();
    for index in 0..HELPERS {
        methods += &generator.method(&format!("static long helper{index}"), 1 + index / 2, 1);
        generator.callable += 1;
    }
    for index in 0..TESTS {
        methods += &generator.method(&format!("long test{index}"), 5 - index, 1 + index as u32);
    }
    format!("public class P{seed} extends Program {{\n{methods}}}\n")
}

impl Generator {
    fn method(&mut self, heading: &str, statements: usize, depth: u32) -> String {
        self.earlier.clear();
        let (modifier, body) = (self.pick(&["", "", "", "synchronized "]), self.statements(statements, depth));
        let used = || LOCALS.iter().filter(|local| local.0.iter().any(|name| body.contains(name)));
        let locals: String = used().flat_map(|local| [local.1, "\n"]).collect();
        let terms: String = used().flat_map(|local| [" + ", local.2]).collect();
        let result = format!("i0 + 3L * i1 + 11 * l0 + Double.doubleToLongBits(d0){terms}");
        format!("{modifier}{heading}({PARAMETERS}) {{\n{locals}{body}return {result};\n}}\n")
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}_{}", self.names)
    }

    fn node(&mut self) -> &'static str {
        self.pick(&["n0", "n1", "n2", "n2", "n3", "n3"])
    }

    fn array(&mut self) -> &'static str {
        self.pick(&["a0", "a0", "a1", "a1", "SHARED", "n0.data"])
    }

    /// Fills each hole of a pattern: `$i`, `$l` and `$d` are small expressions, `$v` is an `int` local, `$k` a small
    /// constant, `$c` a condition, `$<` a comparison, `$n` a node, `$a` an array, `$s` a simple statement.
    /// Each `$t` is the same new name.
    fn fill(&mut self, pattern: &str) -> String {
        let (mut parts, name) = (pattern.split('$'), self.fresh("t"));
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (hole, rest) = part.split_at(1);
            text += &match hole {
                "i" => self.expression(Type::Int, 1),
                "l" => self.expression(Type::Long, 1),
                "d" => self.expression(Type::Double, 1),
                "v" => self.pick(&["i0", "i1", "i2", "i3"]).to_owned(),
                "k" => self.rng.u32(..5).to_string(),
                "c" => self.condition(0),
                "<" => self.pick(&["<", "<=", ">", ">=", "==", "!="]).to_owned(),
                "n" => self.node().to_owned(),
                "a" => self.array().to_owned(),
                "s" => self.assignment(1),
                "t" => name.clone(),
                _ => panic!("no hole ${hole} in {pattern}"),
            };
            text += rest;
        }
        text
    }

    fn one_of(&mut self, patterns: &[&str]) -> String {
        let pattern = self.pick(patterns);
        self.fill(pattern)
    }
}
