//! The command line and the JDK's location.
