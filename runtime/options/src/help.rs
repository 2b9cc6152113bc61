//! The help and the reference page, both written from the tables.

use std::fmt::Write;

use crate::flags::{FLAGS, Flag, Form};
use crate::options::Options;
use crate::settings::{SETTINGS, Setting};

const USAGE: &str = "\
rjit [options] CLASS [arguments]
rjit [options] -jar FILE [arguments]
rjit [options] -m MODULE[/CLASS] [arguments]
rjit [options] FILE.java [arguments]
";

const NOTES: &str = "\
The class library is that of the JDK at `JAVA_HOME`, or else of the `java` on `PATH`.
`@FILE` stands for the arguments in that file, and `-XX:VMOptionsFile=FILE` for the options in it.
`-XX:Flags=FILE` reads settings that are written without `-XX:`. Each such file may have up to 256 MB.
Options are read from `-XX:Flags`, `JAVA_TOOL_OPTIONS`, `JDK_JAVA_OPTIONS`, the command line and `_JAVA_OPTIONS`; the last wins.
`CLASSPATH` is the default class path. A size is in bytes, or ends in k, m, g or t.
A `-XX` switch is turned on with `+` and off with `-`, and is shown with the sign that changes its default.
HotSpot's other `-XX` settings are accepted and have no effect. An unknown one is an error, unless
`-XX:+IgnoreUnrecognizedVMOptions` is given.
";

fn spell_flag(flag: &Flag) -> String {
    let names = flag.names.join(", ");
    match flag.form {
        Form::Switch => names,
        Form::Joined(value) => format!("{names}{value}"),
        Form::Qualified(value) => format!("{names}[:{value}]"),
        Form::Separate(value) => format!("{names} {value}"),
    }
}

fn spell_setting(setting: &Setting) -> String {
    let is_on = || Options::default().settings().any(|it| it.name == setting.name && it.value == "true");
    match setting.placeholder {
        "" => format!("-XX:{}{}", if is_on() { '-' } else { '+' }, setting.name),
        value => format!("-XX:{}={value}", setting.name),
    }
}

/// Each section's title and rows.
fn sections() -> impl Iterator<Item = (&'static str, Vec<(String, &'static str)>)> {
    let flags = FLAGS.iter().map(|(title, rows)| (*title, rows.iter().map(|it| (spell_flag(it), it.help)).collect()));
    let settings =
        SETTINGS.iter().map(|(title, rows)| (*title, rows.iter().map(|it| (spell_setting(it), it.help)).collect()));
    flags.chain(settings)
}

pub fn help() -> String {
    const COLUMN: usize = 34;
    let mut text = format!("Usage: {}\n", USAGE.trim_end().replace('\n', "\n       "));
    for (title, rows) in sections() {
        let _ = writeln!(text, "\n{title}:");
        for (spelling, help) in rows {
            let own_line = if spelling.len() > COLUMN { format!("\n  {:COLUMN$}", "") } else { String::new() };
            let _ = writeln!(text, "  {spelling:COLUMN$}{own_line} {help}");
        }
    }
    text + "\n" + &NOTES.replace('`', "")
}

/// The text of `docs/flags.md`.
pub fn reference_page() -> String {
    let mut text = format!("# Flags\n\n```\n{USAGE}```\n\n{NOTES}\n");
    text +=
        "This page is written from the tables in `runtime/options` by `UPDATE_DOCS=1 cargo test -p rjit-options`.\n";
    for (title, rows) in sections() {
        let _ = writeln!(text, "\n## {title}\n\n| Flag | Meaning |\n| --- | --- |");
        for (spelling, help) in rows {
            let _ = writeln!(text, "| `{}` | {} |", spelling.replace('|', "\\|"), help.replace('*', "\\*"));
        }
    }
    text
}
