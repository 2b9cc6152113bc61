//! The table of flags, apart from the `-XX` settings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::options::{Agent, Launch, Mode, Options, Stream, Verification};
use crate::settings::set_stack_size;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Switch,
    /// The value follows the name directly.
    Joined(&'static str),
    /// As `Joined`, after a colon; both may be left out.
    Qualified(&'static str),
    /// The value is the next argument, or follows `=` after a name with two dashes.
    Separate(&'static str),
}

pub(crate) struct Flag {
    pub names: &'static [&'static str],
    pub form: Form,
    /// Whether the VM hears of it, and not just the launcher.
    pub is_for_vm: bool,
    pub help: &'static str,
    /// An error says what is wrong with the value.
    pub apply: fn(&mut Options, &OsStr) -> Result<(), String>,
}

macro_rules! flags {
    ($is_for_vm:literal: $([$($name:literal),+] $form:expr, $help:literal, |$options:pat_param, $value:pat_param| $action:expr;)*) => {
        &[$(Flag {
            names: &[$($name),+],
            form: { use Form::*; $form },
            is_for_vm: $is_for_vm,
            help: $help,
            apply: |$options, $value| {
                $action;
                Ok(())
            },
        }),*]
    };
}

pub(crate) static FLAGS: &[(&str, &[Flag])] = &[
    (
        "Launching",
        flags! { false:
            ["-cp", "-classpath", "--class-path"] Separate("PATH"),
                "Folders and jars to search, separated by colons. dir/* means every jar in dir.",
                |o, path| o.set_property("java.class.path", crate::words::expand_wildcards(path));
            ["-jar"] Switch, "Run the main class of the jar that is named in place of a class.",
                |o, _| o.launch = Launch::Jar(Default::default());
            ["-m", "--module"] Separate("MODULE[/CLASS]"), "Run the main class of a module.",
                |o, name| o.launch = Launch::Module(name.into());
            ["--source"] Separate("VERSION"), "Run a source file as this version of Java, whatever its name.",
                |o, version| o.set_property(crate::parse::SOURCE_VERSION, version);
            ["--report"] Separate("FILE"),
                "At exit, write a profile and the compiler's decisions to a .html or .json file. %p is the process id.",
                |o, file| o.report = Some(report_path(file)?);
            ["--dry-run"] Switch, "Load the main class, but do not run it.", |o, _| o.dry_run = true;
            ["--list-modules"] Switch, "List the observable modules.", |o, _| o.launch = Launch::ListModules;
            ["-d", "--describe-module"] Separate("MODULE"), "Describe a module.",
                |o, name| o.launch = Launch::DescribeModule(name.into());
            ["--validate-modules"] Switch, "Look for conflicts on the module path.",
                |o, _| { o.launch = Launch::ValidateModules; o.set_property("jdk.module.validation", "true") };
            ["--cache"] Separate("info|clear"), "Describe or empty the cache of compiled code.",
                |o, action| o.launch = choose(action, &[("info", Launch::CacheInfo), ("clear", Launch::CacheClear)])?;
            ["--make-home"] Separate("DIR"), "Make a folder to use as JAVA_HOME, whose java, javac and other tools are rjit.",
                |o, folder| o.launch = Launch::MakeHome(folder.into());
            ["--version"] Switch, "Print the version.", |o, _| o.launch = Launch::Version(Stream::Out);
            ["-version"] Switch, "Print the version to standard error.", |o, _| o.launch = Launch::Version(Stream::Err);
            ["--show-version"] Switch, "Print the version, then launch.", |o, _| o.show_version = Some(Stream::Out);
            ["-showversion"] Switch, "The same, to standard error.", |o, _| o.show_version = Some(Stream::Err);
            ["--full-version", "-Xinternalversion"] Switch, "Print the versions of rjit and the JDK on one line.",
                |o, _| o.launch = Launch::FullVersion(Stream::Out);
            ["-fullversion"] Switch, "The same, to standard error.", |o, _| o.launch = Launch::FullVersion(Stream::Err);
            ["-XshowSettings"] Qualified("all|vm|properties|locale|security|system"), "Print settings, then launch.",
                |o, what| o.show_settings = Some(format!("-XshowSettings:{}", what.display()).trim_end_matches(':').into());
            ["--help", "--help-extra"] Switch, "Print this help.", |o, _| o.launch = Launch::Help(Stream::Out);
            ["-help", "-h", "-?", "-X"] Switch, "The same, to standard error.", |o, _| o.launch = Launch::Help(Stream::Err);
            ["--disable-@files", "-disable-@files"] Switch, "Take later arguments that start with @ literally.", |_, _| {};
            ["-server", "-client"] Switch, "Accepted, with no effect.", |_, _| {};
            ["-splash:"] Joined("IMAGE"), "Accepted; no splash screen is shown.", |_, _| {};
        },
    ),
    (
        "Modules",
        flags! { true:
            ["-p", "--module-path"] Separate("PATH"), "Modules, and folders of modules.",
                |o, path| o.set_property("jdk.module.path", path);
            ["--upgrade-module-path"] Separate("PATH"), "Modules that replace the JDK's upgradeable ones.",
                |o, path| o.set_property("jdk.module.upgrade.path", path);
            ["--add-modules"] Separate("MODULES"), "Further root modules, or ALL-DEFAULT, ALL-SYSTEM or ALL-MODULE-PATH.",
                |o, modules| add_numbered(o, "jdk.module.addmods.", modules);
            ["--limit-modules"] Separate("MODULES"), "Observe only these modules and what they need.",
                |o, modules| o.set_property("jdk.module.limitmods", modules);
            ["--add-reads"] Separate("MODULE=TARGETS"), "Let a module read others. A target may be ALL-UNNAMED.",
                |o, rule| add_numbered(o, "jdk.module.addreads.", rule);
            ["--add-exports"] Separate("MODULE/PACKAGE=TARGETS"), "Export a package to other modules.",
                |o, rule| add_numbered(o, "jdk.module.addexports.", rule);
            ["--add-opens"] Separate("MODULE/PACKAGE=TARGETS"), "Open a package to reflection by other modules.",
                |o, rule| add_numbered(o, "jdk.module.addopens.", rule);
            ["--patch-module"] Separate("MODULE=PATH"), "Override or add to a module's classes.", |o, rule| patch(o, rule)?;
            ["--enable-native-access"] Separate("MODULES"), "Let modules call foreign functions.",
                |o, modules| add_numbered(o, "jdk.module.enable.native.access.", modules);
            ["--illegal-native-access="] Joined("MODE"), "What other modules get when they try: allow, warn or deny.",
                |o, mode| o.set_property("jdk.module.illegal.native.access", mode);
            ["--sun-misc-unsafe-memory-access="] Joined("MODE"), "What users of sun.misc.Unsafe get: allow, warn, debug or deny.",
                |o, mode| o.set_property("sun.misc.unsafe.memory.access", mode);
            ["--show-module-resolution"] Switch, "Print how the modules are resolved.",
                |o, _| o.set_property("jdk.module.showModuleResolution", "true");
        },
    ),
    (
        "The VM",
        flags! { true:
            ["-D"] Joined("KEY=VALUE"), "Set a system property.", |o, text| define(o, text)?;
            ["-Xmx", "-mx"] Joined("SIZE"), "The largest heap, such as 512m or 2g. By default, a quarter of memory.",
                |o, text| o.max_heap = Some(size(text)?);
            ["-Xms", "-ms"] Joined("SIZE"), "The heap that may be used before memory is saved.", |o, text| o.initial_heap = Some(size(text)?);
            ["-Xmn"] Joined("SIZE"), "A fixed size for the young generation.", |o, text| o.young_size = Some(size(text)?);
            ["-Xss", "-ss"] Joined("SIZE"), "The stack size of each thread.", |o, text| set_stack_size(o, size(text)?)?;
            ["-ea", "-enableassertions"] Qualified("CLASS|PACKAGE..."), "Enable assertions.", |o, scope| assert_in(o, scope, true);
            ["-da", "-disableassertions"] Qualified("CLASS|PACKAGE..."), "Disable assertions.", |o, scope| assert_in(o, scope, false);
            ["-esa", "-enablesystemassertions"] Switch, "Enable assertions in boot classes.", |o, _| o.assertions.system = true;
            ["-dsa", "-disablesystemassertions"] Switch, "Disable them.", |o, _| o.assertions.system = false;
            ["--enable-preview"] Switch, "Allow classes that use preview features.", |o, _| o.enable_preview = true;
            ["-Xbootclasspath/a:"] Joined("PATH"), "Append to the boot class path.",
                |o, path| o.boot_append.extend(std::env::split_paths(path).filter(|entry| !entry.is_empty()));
            ["-Xverify", "-verify"] Qualified("all|remote|none"), "Which classes to verify. By default remote: all but boot classes.",
                |o, scope| o.verification = choose(scope, &[
                    ("all", Verification::All), ("remote", Verification::Remote), ("none", Verification::None), ("", Verification::All),
                ])?;
            ["-noverify"] Switch, "The same as -Xverify:none.", |o, _| o.verification = Verification::None;
            ["-Xint"] Switch, "Only interpret.", |o, _| o.mode = Mode::Interpreted;
            ["-Xmixed"] Switch, "Compile hot methods. This is the default.", |o, _| o.mode = Mode::Mixed;
            ["-Xcomp"] Switch, "Compile each method at its first call.", |o, _| o.mode = Mode::Compiled;
            ["-Xbatch"] Switch, "Wait for each compilation.", |o, _| o.background_compilation = false;
            ["-Xshare:auto", "-Xshare:on"] Switch, "Keep compiled code between runs. This is the default.", |o, _| o.share = true;
            ["-Xshare:off"] Switch, "Neither read nor write the cache.", |o, _| o.share = false;
            ["-Xnoclassgc"] Switch, "Never unload classes.", |o, _| o.class_unloading = false;
            ["-Xrs"] Switch, "Leave SIGINT, SIGTERM, SIGHUP and SIGQUIT alone.", |o, _| o.reduce_signals = true;
            ["-Xlog"] Qualified("TAGS[:OUTPUT]"), "Log gc, class+load, class+unload or cache to stdout, stderr or a file.",
                |o, what| o.log.configure(&what.to_string_lossy())?;
            ["-Xloggc:"] Joined("FILE"), "The same as -Xlog:gc:FILE.", |o, file| o.log.configure(&format!("gc:{}", file.display()))?;
            ["-verbose"] Qualified("class|gc|module|jni"), "Log class loading or collections. The other two are accepted.",
                |o, what| o.log.configure(choose(what, &[("class", "class*"), ("gc", "gc"), ("module", "module"), ("jni", "jni"), ("", "class*")])?)?;
            ["-Xdiag"] Switch, "Show why the main class could not be loaded.", |o, _| o.set_property("sun.java.launcher.diag", "true");
            ["-Xdebug", "-Xnoagent", "-Xfuture", "-Xcheck:jni", "-verifyremote"] Switch, "Accepted, with no effect.", |_, _| {};
            ["-Xminf"] Joined("FRACTION"), "The same as -XX:MinHeapFreeRatio, from 0 to 1.", |o, text| o.min_free_ratio = free_ratio("min", text)?;
            ["-Xmaxf"] Joined("FRACTION"), "The same as -XX:MaxHeapFreeRatio.", |o, text| o.max_free_ratio = free_ratio("max", text)?;
            ["-Xmaxjitcodesize", "--illegal-access="] Joined("VALUE"), "Accepted, with no effect.", |_, _| {};
            ["--finalization="] Joined("enabled|disabled"), "Whether to run finalizers.",
                |o, mode| o.finalization = choose(mode, &[("enabled", true), ("disabled", false)])?;
            ["-javaagent:"] Joined("JAR[=OPTIONS]"), "Run the premain method of a Java agent before the program.",
                |o, jar| o.agents.push(Agent { library: "instrument".into(), is_path: false, options: Some(jar.into()) });
            ["-agentlib:"] Joined("NAME[=OPTIONS]"), "Load a native agent, such as the debugger's jdwp.", |o, text| add_agent(o, text, b'=', false);
            ["-agentpath:"] Joined("FILE[=OPTIONS]"), "Load a native agent from a file.", |o, text| add_agent(o, text, b'=', true);
            ["-Xrun"] Joined("NAME[:OPTIONS]"), "The older form of -agentlib.", |o, text| add_agent(o, text, b':', false);
        },
    ),
];

fn size(text: &OsStr) -> Result<usize, String> {
    Value::parse(&text.to_string_lossy())
}

fn define(options: &mut Options, text: &OsStr) -> Result<(), String> {
    let (key, value) = split_at_equals(text);
    let value = value.unwrap_or_default();
    if (key == "java.ext.dirs" || key == "java.endorsed.dirs") && !matches!(value.as_bytes(), b"" | b"\"\"") {
        return Err(
            "Java has loaded nothing from such folders since release 9; use -cp or --upgrade-module-path".into()
        );
    }
    if is_module_option(key.as_bytes()) {
        let key = key.display();
        options
            .notices
            .push(format!("rjit: Ignoring system property option -D{key}; use the module option that sets it"));
    } else {
        options.set_property(key, value);
    }
    Ok(())
}

/// Whether the property is how one of the module options reaches the class library.
fn is_module_option(key: &[u8]) -> bool {
    const NAMES: [&str; 9] = [
        "addexports",
        "addreads",
        "addopens",
        "patch",
        "addmods",
        "limitmods",
        "path",
        "upgrade.path",
        "enable.native.access",
    ];
    let mut rests = NAMES.iter().filter_map(|name| key.strip_prefix(b"jdk.module.")?.strip_prefix(name.as_bytes()));
    rests.any(|rest| matches!(rest, [] | [b'.', ..]))
}

fn free_ratio(bound: &str, text: &OsStr) -> Result<u32, String> {
    let fraction = text.to_str().and_then(|text| text.parse::<f64>().ok());
    let complaint = || format!("Bad {bound} heap free percentage size: -X{bound}f{}", text.display());
    crate::settings::percentage(100.0 * fraction.ok_or_else(complaint)?)
}

fn choose<T: Clone>(text: &OsStr, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|(name, _)| text == *name).map(|(_, choice)| choice.clone()).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).filter(|name| !name.is_empty()).collect();
        format!("expected one of {}", names.join(", "))
    })
}

fn split_at_equals(text: &OsStr) -> (&OsStr, Option<&OsStr>) {
    split_at(text, b'=')
}

fn split_at(text: &OsStr, separator: u8) -> (&OsStr, Option<&OsStr>) {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == separator).map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

/// The class library reads a repeated option from the properties `prefix0`, `prefix1` and so on.
pub(crate) fn add_numbered(options: &mut Options, prefix: &str, value: &OsStr) {
    let count = options.properties.iter().filter(|(key, _)| key.as_bytes().starts_with(prefix.as_bytes())).count();
    options.set_property(format!("{prefix}{count}"), value);
}

fn add_agent(options: &mut Options, text: &OsStr, separator: u8, is_path: bool) {
    let (library, rest) = split_at(text, separator);
    options.agents.push(Agent { library: library.into(), is_path, options: rest.map(Into::into) });
}

fn patch(options: &mut Options, rule: &OsStr) -> Result<(), String> {
    let (module, Some(path)) = split_at_equals(rule) else { return Err("expected MODULE=PATH".into()) };
    if module == "java.base" && options.patches.iter().any(|patch| patch.0 == "java.base") {
        return Err("Cannot specify java.base more than once to --patch-module; separate its paths with colons".into());
    }
    options.patches.extend(std::env::split_paths(path).map(|entry| (module.to_string_lossy().into(), entry)));
    add_numbered(options, "jdk.module.patch.", rule);
    Ok(())
}

fn assert_in(options: &mut Options, scope: &OsStr, enabled: bool) {
    let (assertions, scope) = (&mut options.assertions, scope.to_string_lossy());
    match scope.strip_suffix("...") {
        Some(package) => assertions.packages.push((package.into(), enabled)),
        None if scope.is_empty() => assertions.user = enabled,
        None => assertions.classes.push((scope.into(), enabled)),
    }
}

pub(crate) fn all() -> impl Iterator<Item = &'static Flag> {
    FLAGS.iter().flat_map(|(_, flags)| *flags)
}

/// The flag that an argument names, with its value unless that is the next argument.
pub(crate) fn find(argument: &OsStr) -> Option<(&'static Flag, Option<&OsStr>)> {
    let mut names = all().flat_map(|flag| flag.names.iter().map(move |name| (flag, name)));
    names.find_map(|(flag, name)| {
        let value = match (flag.form, argument.as_bytes().strip_prefix(name.as_bytes())?) {
            (Form::Separate(_), []) => return Some((flag, None)),
            (Form::Separate(_), [b'=', value @ ..]) if name.starts_with("--") => value,
            (Form::Switch | Form::Qualified(_), value @ []) => value,
            (Form::Qualified(_), [b':', value @ ..]) | (Form::Joined(_), value) => value,
            _ => return None,
        };
        Some((flag, Some(OsStr::from_bytes(value))))
    })
}

/// The extension keeps a forgotten name from overwriting the program that follows it.
fn report_path(file: &OsStr) -> Result<std::path::PathBuf, String> {
    let name = file.to_str().filter(|name| [".html", ".htm", ".json"].iter().any(|end| name.ends_with(end)));
    let name = name.ok_or("name a file that ends in .html or .json")?;
    Ok(name.replace("%p", &std::process::id().to_string()).into())
}
