//! Live objects by class, as `jcmd GC.class_histogram` prints them.

use std::fmt::Write;

use hashbrown::HashMap;
use rjit_vm::Thread;

pub fn histogram(thread: &mut Thread) -> String {
    let mut rows = super::with_live_heap(thread, |heap, _| {
        let mut totals = HashMap::new();
        heap.for_each(|object| {
            let (count, bytes, _) = totals.entry(object.class().address()).or_insert((0, 0, object.class()));
            (*count, *bytes) = (*count + 1, *bytes + object.size());
        });
        let row = |(count, bytes, class): (usize, usize, &rjit_vm::Class)| {
            (
                bytes,
                count,
                format!("{class}{}", class.module().name().map(|module| format!(" ({module})")).unwrap_or_default()),
            )
        };
        totals.into_values().map(row).collect::<Vec<_>>()
    });
    rows.sort_unstable_by(|a, b| b.cmp(a));
    let mut text = format!(" num     #instances         #bytes  class name (module)\n{}\n", "-".repeat(55));
    for ((bytes, count, name), rank) in rows.iter().zip(1..) {
        let _ = writeln!(text, "{rank:4}: {count:13} {bytes:14}  {name}");
    }
    let (bytes, count) = rows.iter().fold((0, 0), |sum, row| (sum.0 + row.0, sum.1 + row.1));
    text + &format!("Total {count:13} {bytes:14}\n")
}
