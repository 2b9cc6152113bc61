//! What the compiler makes of small Java methods, each beside a near miss that it must leave alone.

mod escape;
mod folding;
mod loops;
mod mock;
mod sites;
mod snippets;
mod speculation;
mod switches;
