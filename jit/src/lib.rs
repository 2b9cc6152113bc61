//! The compiler: bytecode to SSA to Cranelift.
