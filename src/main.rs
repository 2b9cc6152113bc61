//! The `rjit` launcher.

use rjit_options::{Jdk, Options};

fn fail(reason: impl std::fmt::Display) -> ! {
    eprintln!("rjit: {reason}");
    std::process::exit(1)
}

fn main() {
    let options = Options::parse(std::env::args_os().skip(1).collect(), &|name| std::env::var_os(name));
    let options = options.unwrap_or_else(|error| fail(error));
    let jdk = Jdk::find().unwrap_or_else(|error| fail(error));
    rjit_natives::launch(options, jdk, |_| ())
}
