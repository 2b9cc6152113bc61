//! Loops of many shapes.

use super::{Generator, HELPERS};

/// `span` is now and then longer than a strip.
const LONG_LOOPS: &[&str] = &[
    "for (int $t = 0; $t < span; $t++) l1 = l1 * 31 + ($t ^ $v);",
    "for (int $t = $k; $t < span; $t++) { l1 += l0; i1 += 3; }",
    "for (int $t = span & 63; $t > -$k; $t--) l1 += 7;",
    "for (int $t = span; $t >= $k; $t--) { l1 += $t; INTS[$t & 63] ^= i0; }",
    "for (int $t = Integer.MAX_VALUE - span - 3; $t < Integer.MAX_VALUE - 3; $t += 2) l0 = l0 * 3 + $t;",
    "for (int $t = -span; $t <= span; $t += 3) l1 ^= l1 * 5 + $t;",
];

/// Counters at the edge of their type, indexes that are linear, invariants that only seem so, and carried objects.
const ODD_LOOPS: &[&str] = &[
    "for (int $t = Integer.MAX_VALUE - (i0 & 7); $t > 0; $t++) { i3 += $t; $s }",
    "for (int $t = Integer.MAX_VALUE - 9, $t_n = 0; $t_n < 12; $t += 1 + (i0 & 1), $t_n++) i3 += $t < 0 ? 1 : $t / 4;",
    "for (int $t = 0; $t < limit; $t++) i3 = i3 * 3 + $a[2 * $t + ($v & 1)];",
    "for (int $t = 0; $t < 8; $t++) $a[$t * (limit >> 2)] += $t;",
    "for (int $t = limit; $t > 0; $t--) l1 = l1 * 3 + $a[limit - $t + $k];",
    "for (long $t = 0; $t < limit; $t++) l1 += $a[(int) $t];",
    "for (long $t = faraway + $k; $t < faraway + limit; $t += 2) l1 = l1 * 3 + $t + $a[(int) $t];",
    "for (long $t = limit; $t >= $k; $t--) { $a[(int) $t] += $v; l1 ^= $t << 30; }",
    "for (int $t = 0; $t < limit; $t++) BUFFER.putInt(4 * $t + $k, BUFFER.getInt(4 * $t + (i1 & 7)) + $v);",
    "for (int $t = 0; $t < 4 * limit + 10; $t += 2) { i3 += BUFFER.getShort($t); BYTES[$t + $k] ^= $v; }",
    "for (int $t = 0; $t < 20; $t++) { i3 = i3 * 3 + a0[$k]; $a[$t] += i3; }",
    "for (int $t = 0; $t < 20; $t++) { i3 = i3 * 3 + n0.a; $n.a += $t; }",
    "{ i2 += a0[$k]; for (int $t = 0; $t < limit; $t++) { i3 += a0[$k]; $a[$t] = i3 + 1; } }",
    "for (int $t = 0; $t < limit; $t++) { if (n1 != null && $c) i3 += n1.a; $s }",
    "{ int $t = limit; do { l1 += $t; $s } while (--$t > 0); }",
    "for (int $t : $a) { l1 = l1 * 3 + $t; if ($t $< $v) break; }",
    "$t_outer: for (int $t = 0; $t < 5; $t++) for (int $t_j = $t; $t_j < limit; $t_j++) { if ($c) continue $t_outer; $s }",
    "for (int $t = 0; $t < limit; $t++) { if (($t & 3) == $k) p0 = new Pair(p0.x() + $t, $l); b0 += p0.x(); }",
    "for (int $t = 0; $t < limit; $t++) { n2.a += n3.a; n3 = new Node(n2.a + $t); }",
];

/// Reads that are safe only behind a test, though their object never changes. `$t_o` is anything, or null.
const GUARDED_READS: &[&str] = &[
    "if ($t_o instanceof Node $t_n) i3 += $t_n.a + $t_n.data.length;",
    "if ($t_o instanceof int[] $t_a && $t < $t_a.length) i3 += $t_a[$t] + $t_a[$k];",
    "if ($t_o instanceof Object[] $t_a && $t_a[$k & 3] instanceof Node $t_n) i3 += $t_n.a;",
    "if ($t_o == n0) i3 += ((Node) $t_o).data[$k];",
    "if ($t_o != null && $t_o.getClass() == Node.class) l1 += ((Node) $t_o).data.length;",
    "if ($t_o != null && $t_o.getClass().getSuperclass() == Node.class) i3 += ((Node) $t_o).f($t);",
    "if (Node.class.isInstance($t_o)) i3 += Node.class.cast($t_o).data[$t];",
    "if ($t_o != null && $t_o.getClass().isArray()) i3 += $t_o instanceof byte[] $t_a ? $t_a.length : 1;",
    "if ($t_o instanceof java.util.function.IntUnaryOperator $t_f) i3 += $t_f.applyAsInt($t);",
    "if ($t > 3 && $t_o instanceof String $t_s) i3 += $t_s.charAt($k % 3);",
    "{ Object $t_p = $t < 2 ? n0 : $t_o; if ($t_p instanceof Node $t_n) i3 += $t_n.data.length; }",
    "if (i1 >= 0 && i1 < a1.length) i3 += a1[i1]; else if ($t_o instanceof Pair $t_p) l1 += $t_p.y();",
];

/// Objects that have nothing but their identity, or whose final field is seen unset.
const IDENTITY_LOOPS: &[&str] = &[
    "{ Object $t_o = new Object(), $t_p = $t_o; for (int $t = 0; $t < limit; $t++) { if ($c) $t_o = new Object(); if ($t == 5) $t_p = $t_o; i3 = i3 * 2 + ($t_o == $t_p ? 1 : 0); } }",
    "{ Object $t_o = token; for (int $t = 0; $t < limit; $t++) { Object $t_p = $t_o; if (($t & 3) == $k) $t_o = new Object(); if ($c) token = $t_o; i3 = i3 * 3 + ($t_o == $t_p ? 1 : $t_o == token ? 2 : 0); } }",
    "{ Leaky $t_o = leaked; for (int $t = 0; $t < limit; $t++) { i3 += $t_o.value; if ($c) $t_o = new Leaky($t + $v, $c); i3 += leaked.value; } }",
    "{ Pair $t_o = p0; for (int $t = 0; $t < limit; $t++) { Pair $t_p = $t_o; if ($c) $t_o = new Pair($t, $t_p.y()); if ($t_o == $t_p) i3++; } p1 = $t_o; }",
];

/// Divisors that do not change, and values that one iteration stores and the next reads back.
const CHAINED_LOOPS: &[&str] = &[
    "{ int $t_by = $i; for (int $t = 0; $t < 24; $t++) if ($t_by != 0) i3 = i3 * 3 + $a[$t] / $t_by + ($t - $v) % $t_by; }",
    "for (int $t = 0; $t < 24; $t++) l1 = l1 * 3 + ($t << 29) / (i1 | 1) + a0[$t] % (i0 + 77);",
    "{ int $t_by = Driver.EDGES[($v & 63) % (6 + phase)]; for (int $t = 0; $t < 24; $t++) l1 = l1 * 3 + Driver.EDGES[$t & 7] / $t_by + (Driver.EDGES[$t & 7] + $t / 8) % $t_by; }",
    "{ long $t_by = Driver.LONG_EDGES[($v & 63) % (10 + phase)]; for (int $t = 0; $t < 24; $t++) l1 = l1 * 3 + Driver.LONG_EDGES[$t % 12] / $t_by + (Driver.LONG_EDGES[$t % 12] - $t / 12) % $t_by; }",
    "{ long $t_by = $l >> $v | 1; for (int $t = 0; $t < 24; $t++) l1 = l1 * 0x9e3779b97f4a7c15L + l1 / $t_by + (l1 >>> $t) % $t_by + $t; }",
    "{ int[] $t_a = $a; for (int $t = 1; $t < limit + 9; $t++) a0[$t] = (a1[$t] & 2) == 0 ? $t_a[$t - 1] + $t_a[i1 & 63] : a0[$t - 1] ^ $t_a[$t + $k]; }",
    "{ int[][] $t_g = {a0, a1, phase > 1 ? null : a0}; int $t_r = ($v & 15) % (2 + phase); for (int $t = 0; $t < 24; $t++) if ((a0[$t] & 1) == 0 && $t_r < 3) i3 += $t_g[$t_r][$t]; else if (a1[$t] > 0 && $t > 0) i3 ^= a0[$t - 1]; }",
    "for (int $t = 1; $t < 30; $t++) { a0[$t] = a0[$t - 1] * 3 + $a[$t]; if ($c) $a[$t] ^= $v; }",
    "for (int $t = limit + 9; $t > 0; $t--) { LONGS[$t - 1] += LONGS[$t] ^ $v; $s }",
    "for (int $t = 0; $t < 30; $t++) { n0.a += $t; if ($t == 17) $n.a ^= $v; i3 += n0.a; }",
    "for (int $t = 0; $t < 30; $t++) { si = si * 3 + $t; n0.c += si; if ($t == 9 && $c) i2 += $n.f($t); }",
];

/// The arrays that a kernel may use, their element type, and an invariant of it.
const LANES: [(&[&str], &str, &str); 9] = [
    (&["a0", "a1", "SHARED"], "int", "i1"),
    (&["a0", "a1"], "int", "i0"),
    (&["INTS"], "int", "i1"),
    (&["LONGS"], "long", "l0"),
    (&["BYTES"], "byte", "i0"),
    (&["SHORTS", "CHARS"], "short", "i1"),
    (&["CHARS", "SHORTS"], "char", "i0"),
    (&["FLOATS"], "float", "1.5f"),
    (&["DOUBLES"], "double", "d0"),
];

impl Generator {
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
            "int @ = (i0 + 16) >> 31; @ < limit; @++",
        ];
        format!("for ({})", self.pick(&headers).replace('@', counter))
    }

    pub(super) fn repetition(&mut self, depth: u32) -> String {
        let counter = self.fresh("k");
        match self.rng.u32(..14) {
            0 if self.counters.is_empty() && self.callable == HELPERS => return self.one_of(LONG_LOOPS),
            1..4 => return self.one_of(ODD_LOOPS),
            4 | 5 => return self.one_of(CHAINED_LOOPS),
            6 | 7 => {
                let (read, other) = (self.pick(GUARDED_READS), self.pick(&["", "$s", "if ($c) continue;"]));
                return self.fill(&format!(
                    "{{ Object $t_o = thing($v, $n); for (int $t = 0; $t < limit; $t++) {{ {other} {read} }} }}"
                ));
            }
            8 => return self.one_of(IDENTITY_LOOPS),
            _ => {}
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
    pub(super) fn kernel(&mut self) -> String {
        let (counter, (arrays, element, invariant)) = (self.fresh("k"), LANES[self.rng.usize(..LANES.len())]);
        let is_float = matches!(element, "float" | "double");
        // Accesses that lie close together keep a loop from using its vectors.
        let (offsets, ends): (&[&str], _) = match self.rng.u32(..5) {
            ..2 => (&[""], ["77", "2 * limit + 40"]),
            2 | 3 => (&["", " + 1", " + 2", " + (i1 & 3)"], ["77", "2 * limit + 40"]),
            _ if arrays[0] == "a0" => (&[""], ["28", "28"]),
            _ => (&["", " + (i1 & 7)", " + (i1 & 31)"], ["45", "limit + 33"]),
        };
        let [mut value, other, target] = [arrays, arrays, &arrays[..1]]
            .map(|arrays| format!("{}[{counter}{}]", self.pick(arrays), self.pick(offsets)));
        for _ in 0..self.rng.u32(1..4) {
            let forms: &[&str] = match is_float {
                true => &["(@ + #)", "(@ - #)", "(@ * 0.5f)", "(@ / 3)", "-(@)", "Math.abs(@)", "Math.min(@, #)"],
                false => &[
                    "(@ + #)",
                    "(@ - #)",
                    "(@ * #)",
                    "(@ ^ #)",
                    "(@ | #)",
                    "(@ << 3)",
                    "(@ << i0)",
                    "(@ >> 1)",
                    "(@ + # >> 1)",
                    "(@ >>> 2)",
                    "-(@)",
                    "Math.abs(@)",
                    "Math.max(@, #)",
                ],
            };
            value = self.pick(forms).replace('#', self.pick(&[&other, invariant])).replace('@', &value);
        }
        let body = match (self.rng.u32(..8), element) {
            (0, _) if is_float => format!("d1 += {value};"),
            (0, _) | (1, "long") => format!("l1 {}= {value};", self.pick(&["+", "^", "-"])),
            (1, "int") => format!("i3 = Math.{}(i3, {value});", self.pick(&["min", "max"])),
            (2, _) if !is_float => format!("i2 {}= {value};", self.pick(&["+", "|", "*"])),
            _ => format!("{target} = ({element}) {value};"),
        };
        let end = self.pick(if arrays[0] == "a0" { &["28", "limit + 12"] } else { &ends });
        match self.rng.u32(..4) {
            0 => format!("{} {body}", self.loop_header(&counter)),
            _ => {
                format!("for (int {counter} = {}; {counter} < {end}; {counter}++) {body}", self.pick(&["0", "i0 & 3"]))
            }
        }
    }
}
