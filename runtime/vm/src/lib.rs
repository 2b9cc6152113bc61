//! Classes, threads, stacks and the interpreter.
