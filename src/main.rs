//! The `rjit` launcher. It answers what needs no VM, and hands the rest to the runtime.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use rjit_options::{Jdk, Launch, Options, Stream};

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        print(Stream::Err, format_args!("rjit: {error}"));
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let arguments = rjit_options::java_arguments(std::env::args_os().skip(1).collect());
    let options = Options::parse(arguments, &|name| std::env::var_os(name))
        .map_err(|error| format!("{error}\nError: Could not create the Java Virtual Machine."))?;
    options.notices.iter().for_each(|notice| print(Stream::Err, notice));
    if options.print_flags {
        for setting in options.settings() {
            let origin = if setting.was_given { "command line" } else { "default" };
            print(Stream::Out, format_args!("{:40} = {:20} {{{origin}}}", setting.name, setting.value));
        }
    }
    match options.launch {
        Launch::Help(stream) => print(stream, rjit_options::help().trim_end()),
        Launch::Nothing => {
            print(Stream::Err, rjit_options::help().trim_end());
            return Ok(ExitCode::FAILURE);
        }
        Launch::FullVersion(stream) => {
            let Jdk { home, version, .. } = Jdk::find()?;
            print(stream, format_args!("rjit {} on JDK {version} at {}", env!("CARGO_PKG_VERSION"), home.display()));
        }
        Launch::MakeHome(ref folder) => rjit_options::make_home(folder.as_ref(), &Jdk::find()?)?,
        Launch::CacheInfo => print(Stream::Out, rjit_cache::folder::cache_info()?.trim_end()),
        Launch::CacheClear => print(Stream::Out, rjit_cache::folder::clear_cache()?.trim_end()),
        _ => {
            let jdk = Jdk::find()?;
            options.report.as_deref().map(rjit_report::start).transpose()?;
            rjit_natives::launch(options, jdk, rjit_tiers::install)
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A reader that has gone, as after `| head`, is no failure.
fn print(stream: Stream, line: impl Display) {
    let _ = match stream {
        Stream::Out => writeln!(std::io::stdout(), "{line}"),
        Stream::Err => writeln!(std::io::stderr(), "{line}"),
    };
}
