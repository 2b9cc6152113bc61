//! Class files: parsing, bytecode analysis and verification.
