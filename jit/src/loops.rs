//! Finds the loops of any graph whose entry is node 0: bytecode's, and the IR's.

use std::ops::Range;

/// The reachable nodes of a reducible graph.
pub struct Nest {
    /// A reverse postorder in which each loop is contiguous.
    pub order: Vec<usize>,
    /// Where each loop lies in the order, its header first. Outer loops come before their inner ones.
    pub loops: Vec<Range<usize>>,
}

/// A loop that is also entered past its header.
pub struct Irreducible {
    /// Without the header.
    pub body: Vec<usize>,
    /// The edges that enter it from outside.
    pub side_entries: Vec<(usize, usize)>,
}

const UNSEEN: usize = usize::MAX;

pub fn nest<I: DoubleEndedIterator<Item = usize>>(
    count: usize,
    successors: impl Fn(usize) -> I,
) -> Result<Nest, Irreducible> {
    // A node's descendants are those whose `first` lies in its `first..last`.
    let (mut first, mut last) = (vec![UNSEEN; count], vec![UNSEEN; count]);
    let (mut postorder, mut edges, mut headers) =
        (Vec::with_capacity(count), Vec::with_capacity(2 * count), Vec::new());
    let (mut stack, mut visited) = (vec![(0, successors(0))], 1);
    first[0] = 0;
    while let Some((node, rest)) = stack.last_mut() {
        let node = *node;
        let Some(next) = rest.next_back() else {
            last[node] = visited;
            postorder.push(node);
            stack.pop();
            continue;
        };
        edges.push((next, node));
        if first[next] == UNSEEN {
            first[next] = visited;
            visited += 1;
            stack.push((next, successors(next)));
        } else if last[next] == UNSEEN {
            headers.push(next);
        }
    }
    postorder.reverse();
    if headers.is_empty() {
        return Ok(Nest { order: postorder, loops: Vec::new() });
    }

    edges.sort_unstable();
    let preds = |node| edges[edges.partition_point(|edge| edge.0 < node)..].iter().take_while(move |e| e.0 == node);
    headers.sort_unstable_by_key(|&header| std::cmp::Reverse(first[header]));
    headers.dedup();
    // The header of the innermost loop that holds a node, other than one that the node heads.
    let (mut enclosing, mut mark, mut size) = (vec![UNSEEN; count], vec![UNSEEN; count], vec![1; count]);
    for &header in &headers {
        let is_inside = |node: usize| (first[header]..last[header]).contains(&first[node]);
        let (mut body, mut side_entries, mut next) = (vec![header], Vec::new(), 0);
        mark[header] = header;
        while let Some(&node) = body.get(next) {
            next += 1;
            for &(_, pred) in preds(node) {
                if !is_inside(pred) {
                    side_entries.extend((node != header).then_some((pred, node)));
                } else if std::mem::replace(&mut mark[pred], header) != header {
                    body.push(pred);
                }
            }
        }
        size[header] = body.len();
        body.swap_remove(0);
        if !side_entries.is_empty() {
            return Err(Irreducible { body, side_entries });
        }
        for node in body {
            enclosing[node] = if enclosing[node] == UNSEEN { header } else { enclosing[node] };
        }
    }

    // Each node takes the next place in its loop, and a header takes room for its whole loop.
    let (mut order, mut loops) = (vec![0; postorder.len()], Vec::new());
    let (mut free, mut outermost_free) = (first, 0);
    for node in postorder {
        let next = free.get_mut(enclosing[node]).unwrap_or(&mut outermost_free);
        let place = std::mem::replace(next, *next + size[node]);
        order[place] = node;
        free[node] = place + 1;
        loops.extend(headers.contains(&node).then_some(place..place + size[node]));
    }
    loops.sort_unstable_by_key(|range| range.start);
    Ok(Nest { order, loops })
}
