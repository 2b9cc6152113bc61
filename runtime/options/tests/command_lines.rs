//! Command lines in, options out.

use std::ffi::OsString;

use rjit_options::{Collector, Launch, Mode, Options, UsageError};

fn parse_in(line: &str, variables: &[(&str, &str)]) -> Result<Options, UsageError> {
    let environment = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| OsString::from(it.1));
    Options::parse(line.split_whitespace().map(OsString::from).collect(), &environment)
}

fn parse(line: &str) -> Options {
    parse_in(line, &[]).unwrap()
}

fn refusal(line: &str) -> String {
    parse_in(line, &[]).unwrap_err().to_string()
}

fn with_argument_file(contents: &[u8]) -> Options {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    parse(&format!("@{} last", file.path().display()))
}

#[test]
fn options_end_at_the_main_class() {
    let options = parse("-Xmx1g -Xmx2G -Xss512k -XX:+UseSerialGC -XX:TieredStopAtLevel=0 Main -Xmx3g @file");
    assert_eq!((options.max_heap, options.stack_size), (Some(2 << 30), Some(512 << 10)));
    assert_eq!((options.collector, options.mode), (Collector::Serial, Mode::Interpreted));
    assert_eq!(options.launch, Launch::Class("Main".into()));
    assert_eq!(options.property("sun.java.command").unwrap(), "Main -Xmx3g @file");
}

#[test]
fn a_jar_may_follow_further_options_and_is_the_class_path() {
    let options = parse_in("-jar -Da=b=c app.jar x", &[("CLASSPATH", "other")]).unwrap();
    assert_eq!((&options.launch, &*options.arguments), (&Launch::Jar("app.jar".into()), &["x".into()][..]));
    assert_eq!([options.property("java.class.path").unwrap(), options.property("a").unwrap()], ["app.jar", "b=c"]);
}

#[test]
fn module_options_become_numbered_properties() {
    let options = parse("--add-opens a/b=c --add-opens=d/e=f -p mods --module=app/app.Main -ea");
    let value = |key| options.property(key).unwrap();
    assert_eq!([value("jdk.module.addopens.0"), value("jdk.module.addopens.1")], ["a/b=c", "d/e=f"]);
    assert_eq!([value("jdk.module.path"), value("jdk.module.main")], ["mods", "app"]);
    assert_eq!(options.arguments, ["-ea"]);
}

#[test]
fn the_most_specific_assertion_rule_wins() {
    let assertions = parse("-ea -da:a... -ea:a.b... -da:a.b.C -da:... Main").assertions;
    let enabled = ["x.Y", "a.Y", "a.b.c.Y", "a.b.C", "ab.Y", "Y"].map(|class| assertions.enabled_for(class, false));
    assert_eq!(enabled, [true, false, true, false, true, false]);
    assert!(!assertions.enabled_for("x.Y", true));
}

#[test]
fn method_patterns_take_each_of_hotspots_forms() {
    for pattern in ["a.b.C::run", "a/b/C.run", "a.b.C,run", "a.*::r*", "a.b.C", "a.b.C::run(I)V"] {
        let options = parse(&format!("-XX:CompileCommand=exclude,{pattern} Main"));
        assert!(!options.may_compile("a/b/C", "run") && options.may_compile("x/C", "run"), "{pattern}");
    }
}

#[test]
fn argument_files_read_the_same_however_they_were_saved() {
    let text = "-Dname=\"é x\" # comment\nMain first\n";
    let utf16: Vec<u8> = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [text.into(), text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("\u{FEFF}{}", text.trim())];
    for contents in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let options = with_argument_file(&contents);
        assert_eq!(options.property("name").unwrap(), "é x");
        assert_eq!(options.arguments, ["first", "last"]);
    }
}

#[test]
fn bytes_that_are_not_utf8_are_kept() {
    assert_eq!(with_argument_file(b"-Dname=\xE9").property("name").unwrap().as_encoded_bytes(), b"\xE9");
}

#[test]
fn mistakes_are_named_with_a_remedy() {
    assert!(refusal("--add-open a/b=c Main").contains("Did you mean '--add-opens'?"));
    assert!(refusal("-XX:+UseG1Gc Main").contains("Did you mean '(+/-)UseG1GC'?"));
    assert!(refusal("-XX:UseG1GC Main").contains("write it as -XX:+UseG1GC"));
    assert!(refusal("-XX:+MaxHeapSize Main").contains("write it as -XX:MaxHeapSize=VALUE"));
    assert!(refusal("-Xmx1.5g Main").contains("such as 512m"));
    assert!(refusal("-Xmx99999999999t Main").contains("such as 512m"));
    assert!(refusal("-cp").contains("needs a value"));
    assert!(refusal("@/nonexistent").contains("cannot read the argument file /nonexistent"));
    let in_variable = |text| parse_in("Main", &[("JDK_JAVA_OPTIONS", text)]).unwrap_err().to_string();
    assert!(in_variable("Other").contains("Other is not allowed in JDK_JAVA_OPTIONS"));
    assert!(in_variable("-Da='b").contains("unmatched quote"));
}

#[test]
fn every_setting_of_the_jdks_java_is_accepted() {
    let java = rjit_options::Jdk::find().unwrap().home.join("bin/java");
    let listing = std::process::Command::new(java).args(["-XX:+PrintFlagsFinal", "-version"]).output().unwrap().stdout;
    let rows: Vec<Vec<_>> =
        std::str::from_utf8(&listing).unwrap().lines().map(|it| it.split_whitespace().collect()).collect();
    assert!(rows.len() > 400);
    for row in rows.iter().filter(|row| row.get(2) == Some(&"=")) {
        parse(&match (row[0], row[1], row[3]) {
            ("bool", name, value) => format!("-XX:{}{name}", if value == "true" { '+' } else { '-' }),
            (_, name, value) if value.starts_with('{') => format!("-XX:{name}="),
            (_, name, value) => format!("-XX:{name}={value}"),
        });
    }
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, rjit_options::reference_page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == rjit_options::reference_page();
    assert!(is_current, "run UPDATE_DOCS=1 cargo test -p rjit-options");
}

#[test]
fn a_flags_file_comes_before_the_command_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "+Unknown\r\n\r\nMaxHeapSize=128m\r\n+UseSerialGC\r\n").unwrap();
    let line = format!("-Xmx64m -XX:Flags={}", file.path().display());
    assert!(refusal(&line).contains("Unrecognized VM option 'Unknown'"));
    let options = parse(&format!("{line} -XX:+IgnoreUnrecognizedVMOptions"));
    assert_eq!((options.max_heap, options.collector), (Some(64 << 20), Collector::Serial));
}

#[test]
fn free_ratios_are_percentages_in_order() {
    let options = parse("-Xminf.1 -XX:MaxHeapFreeRatio=30");
    assert_eq!((options.min_free_ratio, options.max_free_ratio), (10, 30));
    assert!(refusal("-Xmaxf1.5").contains("outside the allowed range"));
    assert!(refusal("-Xminf0.5 -Xmaxf0.1").contains("must be less than or equal"));
}

#[test]
fn no_processors_means_those_of_the_machine() {
    let counts = ["0", "-1", "3"].map(|it| parse(&format!("-XX:ActiveProcessorCount={it} Main")).active_processors);
    assert_eq!(counts, [None, None, Some(3)]);
}
