//! Reads the command line and the option variables, in `java`'s order.
//!
//! A later option overrides an earlier one. The order is `-XX:Flags`, `JAVA_TOOL_OPTIONS`, `JDK_JAVA_OPTIONS`, the
//! command line, and last `_JAVA_OPTIONS`. Argument files are expanded until the main class is named.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{UsageError, closest};
use crate::flags::{self, Form};
use crate::options::{Launch, Mode, Options};
use crate::{settings, words};

pub(crate) const SOURCE_VERSION: &str = "jdk.internal.javac.source";
const IGNORE_UNRECOGNIZED: &str = "-XX:+IgnoreUnrecognizedVMOptions";

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Arguments, of which those from a file are not expanded again.
struct Arguments {
    from_file: VecDeque<OsString>,
    rest: std::vec::IntoIter<OsString>,
    expands_files: bool,
}

impl Arguments {
    fn new(words: Vec<OsString>, expands_files: bool) -> Self {
        Self { from_file: VecDeque::new(), rest: words.into_iter(), expands_files }
    }

    fn next(&mut self) -> Result<Option<OsString>, UsageError> {
        while self.from_file.is_empty() {
            let Some(word) = self.rest.next() else { return Ok(None) };
            match word.as_bytes() {
                [b'@', literal @ ..] if self.expands_files && literal.starts_with(b"@") => {
                    return Ok(Some(OsStr::from_bytes(literal).into()));
                }
                [b'@', path @ ..] if self.expands_files && !path.is_empty() => {
                    self.from_file = words::read_argument_file(Path::new(OsStr::from_bytes(path)))?.into();
                }
                _ => return Ok(Some(word)),
            }
        }
        Ok(self.from_file.pop_front())
    }
}

#[derive(Default)]
struct Parser {
    options: Options,
    /// The first unrecognized `-X` option. It is no error if `IGNORE_UNRECOGNIZED` comes anywhere.
    unrecognized: Option<UsageError>,
    flags_file: Option<PathBuf>,
}

impl Options {
    /// Parses the arguments that follow the program's name.
    pub fn parse(arguments: Vec<OsString>, environment: Environment) -> Result<Self, UsageError> {
        let (mut parser, mut main) = Parser::default().read_all(arguments.clone(), environment)?;
        // Wherever such a file is named, its settings come first.
        if let Some(path) = parser.flags_file {
            let settings = words::read_argument_file(&path)?
                .into_iter()
                .map(|word| OsString::from_iter(["-XX:".as_ref(), &*word]));
            parser = Parser::default();
            parser.read_only_options(Arguments::new(settings.collect(), false), "a flags file")?;
            (parser, main) = parser.read_all(arguments, environment)?;
        }

        let Parser { mut options, unrecognized, .. } = parser;
        if let Some(error) = unrecognized.filter(|_| !options.vm_arguments.iter().any(|it| it == IGNORE_UNRECOGNIZED)) {
            return Err(error);
        }
        options
            .check_free_ratios()
            .map_err(|reason| UsageError::Invalid { option: "these free ratios".into(), reason })?;
        options.choose_main(main)?;
        options.derive();
        Ok(options)
    }

    fn choose_main(&mut self, main: Option<OsString>) -> Result<(), UsageError> {
        let is_source = |name: &OsStr| {
            self.property(SOURCE_VERSION).is_some() || name.as_bytes().ends_with(b".java") && Path::new(name).exists()
        };
        let command = match (self.launch.clone(), main) {
            (Launch::Jar(_), None) => {
                return Err(UsageError::MissingValue { option: "-jar".into(), placeholder: "FILE" });
            }
            (Launch::Jar(_), Some(jar)) => {
                self.set_property("java.class.path", &jar);
                self.launch = Launch::Jar(jar.clone());
                jar
            }
            (Launch::Module(main), _) => {
                let module = main.as_bytes().split(|&byte| byte == b'/').next().unwrap_or_default();
                self.set_property("jdk.module.main", OsStr::from_bytes(module));
                main
            }
            (Launch::Nothing, Some(file)) if is_source(&file) => {
                flags::add_numbered(self, "jdk.module.addmods.", "ALL-DEFAULT".as_ref());
                self.vm_arguments.push("--add-modules=ALL-DEFAULT".into());
                self.arguments.insert(0, file);
                self.launch = Launch::Source;
                "jdk.compiler/com.sun.tools.javac.launcher.Main".into()
            }
            (Launch::Nothing, Some(class)) => {
                self.launch = Launch::Class(class.clone());
                class
            }
            _ => return Ok(()),
        };
        let command = [&[command], &*self.arguments].concat().join(OsStr::new(" "));
        self.set_property("sun.java.command", command);
        Ok(())
    }

    /// Fills in what follows from the options taken together.
    fn derive(&mut self) {
        self.notices.retain(|notice| self.prints_warnings || !notice.starts_with("rjit: "));
        self.notices.sort_by_key(|notice| !notice.starts_with("NOTE"));
        self.set_property("sun.java.launcher", "SUN_STANDARD");
        if self.property("java.class.path").is_none() {
            self.set_property("java.class.path", if matches!(self.launch, Launch::Class(_)) { "." } else { "" });
        }
        // Without such options the module is a root anyway, and the snapshot of the boot layer still serves.
        let steers_modules = self.properties.iter().any(|(key, _)| key.as_bytes().starts_with(b"jdk.module."));
        if steers_modules && self.agents.iter().any(|agent| agent.library == "instrument") {
            flags::add_numbered(self, "jdk.module.addmods.", "java.instrument".as_ref());
        }
        if !self.boot_append.is_empty() {
            let entries: Vec<_> = self.boot_append.iter().map(|entry| entry.as_os_str()).collect();
            self.set_property("jdk.boot.class.path.append", entries.join(OsStr::new(":")));
        }
        if let Some(limit) = self.max_direct_memory {
            self.set_property("sun.nio.MaxDirectMemorySize", limit.to_string());
        }
        if self.tiered_stop_at_level == 0 {
            self.mode = Mode::Interpreted;
        }
    }
}

impl Parser {
    /// Also gives the argument that names what to run.
    fn read_all(
        mut self,
        arguments: Vec<OsString>,
        environment: Environment,
    ) -> Result<(Self, Option<OsString>), UsageError> {
        if let Some(path) = environment("CLASSPATH") {
            self.options.set_property("java.class.path", words::expand_wildcards(&path));
        }
        self.read_variable("JAVA_TOOL_OPTIONS", environment)?;
        self.read_variable("JDK_JAVA_OPTIONS", environment)?;
        let mut arguments = Arguments::new(arguments, true);
        let main = self.read_options(&mut arguments)?;
        self.options.arguments = arguments.from_file.into_iter().chain(arguments.rest).collect();
        self.read_variable("_JAVA_OPTIONS", environment)?;
        Ok((self, main))
    }

    fn read_variable(&mut self, name: &'static str, environment: Environment) -> Result<(), UsageError> {
        let Some(text) = environment(name) else { return Ok(()) };
        let is_launchers = name == "JDK_JAVA_OPTIONS";
        let prefix = if is_launchers { "NOTE: " } else { "" };
        self.options.notices.push(format!("{prefix}Picked up {name}: {}", text.display()));
        self.read_only_options(Arguments::new(words::split_variable(name, &text)?, is_launchers), name)
    }

    /// Reads options from a place that may not say what to launch.
    fn read_only_options(&mut self, mut arguments: Arguments, place: &'static str) -> Result<(), UsageError> {
        let launch = std::mem::replace(&mut self.options.launch, Launch::Nothing);
        let main = self.read_options(&mut arguments)?;
        match (main, std::mem::replace(&mut self.options.launch, launch)) {
            (None, Launch::Nothing) => Ok(()),
            (Some(main), _) => Err(UsageError::NotAllowed { option: main.display().to_string(), place }),
            (None, _) => Err(UsageError::NotAllowed { option: "an option that says what to run".into(), place }),
        }
    }

    /// Reads up to the argument that names what to run, and gives it unless it belongs to an option.
    fn read_options(&mut self, arguments: &mut Arguments) -> Result<Option<OsString>, UsageError> {
        while let Some(argument) = arguments.next()? {
            if !argument.as_bytes().starts_with(b"-") {
                return Ok(Some(argument));
            }
            arguments.expands_files &= !argument.as_bytes().ends_with(b"-disable-@files");
            match self.read_option(argument.as_os_str(), arguments) {
                Err(error @ (UsageError::Unrecognized { .. } | UsageError::UnrecognizedSetting { .. }))
                    if argument.as_bytes().starts_with(b"-X") =>
                {
                    self.unrecognized.get_or_insert(error);
                }
                result => result?,
            }
            if matches!(self.options.launch, Launch::Module(_) | Launch::Version(_) | Launch::Help(_)) {
                break;
            }
        }
        Ok(None)
    }

    fn read_option(&mut self, argument: &OsStr, arguments: &mut Arguments) -> Result<(), UsageError> {
        let option = argument.to_string_lossy();
        if let Some(path) = argument.as_bytes().strip_prefix(b"-XX:VMOptionsFile=") {
            let words = words::read_argument_file(Path::new(OsStr::from_bytes(path)))?;
            let place = "an options file";
            if words.iter().any(|word| word.as_bytes().starts_with(b"-XX:VMOptionsFile=")) {
                return Err(UsageError::NotAllowed { option: "-XX:VMOptionsFile".into(), place });
            }
            return self.read_only_options(Arguments::new(words, false), place);
        }
        if let Some(path) = argument.as_bytes().strip_prefix(b"-XX:Flags=") {
            self.flags_file = Some(OsStr::from_bytes(path).into());
            self.options.vm_arguments.push(argument.into());
            return Ok(());
        }
        if let Some(setting) = option.strip_prefix("-XX:") {
            self.options.vm_arguments.push(argument.into());
            return settings::apply(&mut self.options, setting);
        }
        let Some((flag, joined)) = flags::find(argument) else {
            let name = option.split(['=', ':']).next().unwrap_or_default();
            let suggestion = closest(name, flags::all().flat_map(|flag| flag.names).copied()).map(String::from);
            return Err(UsageError::Unrecognized { option: option.into(), suggestion });
        };
        let (mut whole, mut value) = (argument.to_owned(), joined.unwrap_or_default().to_owned());
        if let (Form::Separate(placeholder), None) = (flag.form, joined) {
            value = arguments.next()?.ok_or_else(|| UsageError::MissingValue { option: option.into(), placeholder })?;
            whole = [flag.names[flag.names.len() - 1].as_ref(), &*value].join(OsStr::new("="));
        }
        (flag.apply)(&mut self.options, &value)
            .map_err(|reason| UsageError::Invalid { option: whole.display().to_string(), reason })?;
        self.options.vm_arguments.extend(flag.is_for_vm.then_some(whole));
        Ok(())
    }
}
