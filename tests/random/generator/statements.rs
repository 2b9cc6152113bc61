//! Statements: free ones, and patterns aimed at one pass each. `Generator::fill` explains the holes.

use super::{Generator, Type};

/// For escape analysis: immutable objects that meet real ones and null, boxes, second names and small arrays.
const OBJECTS: &[&str] = &[
    "p0 = new Pair($i, p0.y() + 1);",
    "if ($c) p0 = new Pair($i, $l);",
    "if ($c) p1 = new Pair($i, $l);",
    "p1 = $c ? null : $c ? ORIGIN : new Pair($v, 1);",
    "if (p1 != null && $c) p0 = p1;",
    "if ($c) kept = p0;",
    "{ if ($c) p1 = new Pair($v, l0); if (phase > 0 && $c) l1 += p1 == kept ? 3 : p1 == null ? 4 : p1.x(); }",
    "b0 += $i;",
    "if ($c) b0 = +$i;",
    "if ($c) boxed = b0;",
    "{ Integer $t = $v & 63; if (phase > 0 && $c) i3 += $t == Integer.valueOf($t.intValue()) ? 1 : 2; }",
    "{ Node $t = $c ? n2 : new Node($v); $t.a += $i; i3 += n2.a; }",
    "{ Node $t = n2; n2 = n3; n3 = $t; }",
    "{ Node $t = new Node($v); $t.next = n2; n2.next = $t; if ($c) escaped = $t; $t.next.a++; }",
    "{ s0[0] = (byte) $i; s0[1] += $v * 50; }",
    "a2[$v & 1] = $i;",
    "{ var $t = new java.util.ArrayList<Node>(2); $t.add($n); if ($c) $t.add(new Node($v)); for (Node $t_n : $t) i3 += $t_n.a++; }",
    "i3 += java.util.Optional.ofNullable($c ? p1 : p0).map($t -> $t.x() + 1).orElse($v);",
    "{ var $t = new StringBuilder().append($v); if ($c) $t.append(Driver.WORDS[$v & 15]); i3 += $t.toString().hashCode(); }",
];

/// For jump threading and selects.
const MERGES: &[&str] = &[
    "{ int $t = $c ? $k : $v & 3; if ($t $< $k) { $s } else { $s } }",
    "{ int $t = $k; if ($c) { $s $t = $k; } if ($t < $k) { $s i3 += $t; } }",
    "{ boolean $t = false; if ($c) { $t = true; $s } if ($t) { $s } }",
    "{ Node $t = $c ? null : $n; if ($t != null) i3 += $t.a; }",
    "if ($v $< $v) i3 = $v + $k;",
    "i2 = ($v & 3) $< ($v & 3) ? $v - 1 : $v ^ 9;",
    "n3 = $v $< $k ? $n : $n;",
    "switch (($v + si) & 15) { case 0 -> i2++; case 1 -> i2 *= 3; case 2 -> i3 ^= 5; case 3 -> l1--; case 4 -> si++; case 5 -> i3 += 9; case 6 -> i2 >>= 1; case 7 -> l1 *= 5; case 8 -> si -= 3; case 9 -> i3 = i2; case 10 -> i2 = i3; case 11 -> l1 ^= 8; case 12 -> si ^= 6; case 13 -> i2 -= 7; case 14 -> { $s } default -> { $s } }",
];

const LOCKS: &[&str] = &[
    "i3 += $n.locked($v) + $n.locked($v);",
    "{ synchronized ($n) { $s } synchronized ($n) { $s } }",
    "{ synchronized (n0) { si++; } i2 += $i; if (phase > 1 && $c) i3 += Thread.holdsLock(n0) ? 1 : 2; synchronized (n0) { si--; } }",
    "synchronized ($n) { i3 += $n.guarded($v); }",
    "synchronized (n2) { $s if ($c) i3 += Thread.holdsLock(n2) ? 1 : 2; }",
    "synchronized ($n) { synchronized ($n) { $s } }",
];

/// For the removal of loads and stores, where two names may be one place.
const MEMORY: &[&str] = &[
    "{ i2 += n1.a; n0.a = $i; i3 += n1.a; n0.a = $v; }",
    "{ i2 += $n.a; $n.a = $v; i3 += $n.a; }",
    "{ i2 += $a[$k]; $a[$v & 3] = $i; i3 += $a[$k]; }",
    "{ si = $v; $s si = $v; }",
    "{ si += $v; i3 += a1[20] / (i0 + 77); si -= $k; }",
    "{ i2 += n0.a + si; i3 += $n.f($v); i2 ^= n0.a + si; }",
    "{ int $t = $a[limit]; }",
];

/// Calls with three to six receiver classes, intrinsics on objects, and null references that are caught.
const CALLS: &[&str] = &[
    "i3 += Driver.STEPS[($v & 63) % (3 + phase)].step($i);",
    "i2 = ((Driver.Stepping) Driver.STEPS[Math.min($v & 7, 2 + $k / 2 + phase / 2)]).step(i2);",
    "i3 = i3 * 3 + Driver.WORDS[($v & 255) % (14 + phase)].compareTo(Driver.WORDS[($v & 255) % 15]);",
    "if (Driver.WORDS[($v & 255) % (14 + phase)].equals(Driver.WORDS[($v + $k) & 15])) { $s }",
    "if (Driver.WORDS[$v & 7].equals(\"ab\")) { $s }",
    "{ n3 = $n.copy(); n3.a += $v; }",
    "synchronized ($n) { n2 = n0.copy(); i3 += Thread.holdsLock(n2) ? 1 : 2; }",
    "try { si++; n1.b += $v; i3 += n1.a; $s } catch (NullPointerException $t) { i2 += si; }",
    "try { i3 += (phase > 0 && $c ? null : $a).length + (phase > 0 ? $n.next : n0).a; } catch (NullPointerException $t) { i2++; }",
];

const ARITHMETIC: &[&str] = &[
    "i3 += (i1 >> $k) - (i1 >>> $k);",
    "i3 += $v / 8 + $v % 4;",
    "l1 += l0 / 16 + l0 % 1000 + l0 / -7;",
    "if ($v + 1 > $v) i3 += ($i & 255) + ($v << 4) & 31;",
];

impl Generator {
    pub(super) fn statements(&mut self, count: usize, depth: u32) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    pub(super) fn block(&mut self, depth: u32) -> String {
        let count = self.rng.usize(1..4);
        format!("{{\n{}}}", self.statements(count, depth))
    }

    pub(super) fn statement(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.rng.u32(..5) < 3) else {
            return self.simple_statement();
        };
        match self.rng.u32(..15) {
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
            7..10 => self.kernel(),
            _ if self.counters.len() < 2 => self.repetition(depth),
            _ => self.simple_statement(),
        }
    }

    fn simple_statement(&mut self) -> String {
        let local = self.pick(&["n2", "n3"]);
        match self.rng.u32(..39) {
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
            10..14 => self.one_of(OBJECTS),
            14 | 15 => self.one_of(MERGES),
            16 | 17 => self.one_of(LOCKS),
            18..21 => self.one_of(MEMORY),
            21 => self.one_of(ARITHMETIC),
            22..25 => self.one_of(CALLS),
            _ => self.assignment(2),
        }
    }

    pub(super) fn assignment(&mut self, depth: u32) -> String {
        let of = self.any_type();
        let operator = self.pick(if of == Type::Double { &["+=", "-="] } else { &["+=", "-=", "^=", "*=", "|="] });
        let (target, value) = (self.variable(of, depth - 1), self.expression(of, depth));
        let is_narrow = [".c", ".h"].iter().any(|field| target.ends_with(field))
            || target.starts_with(char::is_uppercase)
            || target.starts_with("s0");
        format!("{target} {} {value};", if !is_narrow && self.rng.bool() { "=" } else { operator })
    }
}
