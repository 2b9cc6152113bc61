//! Decides what to compile, answers the compiler's questions and installs its code.
