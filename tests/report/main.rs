//! `--report`: its data tells the truth about a known program, and its page works in a browser.

#[path = "../support/mod.rs"]
pub mod support;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::Value;
use support::{Outcome, RJIT, command, compiled, scratch, source};

const HOSTILE_CLASS: &str = "<img src=x onerror=fail()>";

fn rjit(folder: &Path, arguments: &[&str]) -> Outcome {
    let classes = compiled(&source("tests/report/program"));
    Outcome::of(command(RJIT, folder).current_dir(folder).arg("-cp").arg(classes).args(arguments))
}

fn report_of_shop(folder: &Path, file: &str, flag: &str) -> String {
    let outcome = rjit(folder, &[flag, "--report", file, "Shop", "</script><img src=x>", "/*DATA*/"]);
    assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (Some(7), "425100\n", ""));
    std::fs::read_to_string(folder.join(file)).unwrap()
}

fn data_of_shop(folder: &Path, flag: &str) -> Value {
    serde_json::from_str(&report_of_shop(folder, "out.json", flag)).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

fn name(report: &Value, method: &Value) -> String {
    let method = &report["methods"][method.as_u64().unwrap() as usize];
    ["class", "name"].map(|part| method[part].as_str().unwrap()).join(".")
}

fn hot<'a>(report: &'a Value, wanted: &str) -> &'a Value {
    list(&report["hot"]).iter().find(|hot| name(report, &hot["method"]) == wanted).expect(wanted)
}

fn share(report: &Value, samples: &Value, kind: &str) -> f64 {
    let index = list(&report["kinds"]).iter().position(|it| it == kind).unwrap();
    samples[index].as_f64().unwrap() / list(&report["samples"]).iter().flat_map(Value::as_f64).sum::<f64>()
}

/// The line of `Shop.java` that ends in this comment.
fn line(comment: &str) -> usize {
    let program = std::fs::read_to_string(source("tests/report/program/Shop.java")).unwrap();
    1 + program.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap()
}

fn check_decisions(report: &Value) {
    let decisions = &hot(report, "Shop.sell")["code"]["decisions"];
    let at = |what: &str, comment| {
        let mut sites = list(&decisions[what]).iter();
        sites.find(|site| site["place"]["line"] == line(comment)).unwrap_or_else(|| panic!("{comment}: {decisions:#}"))
    };
    let fate = |site: &Value| (site["kept"].as_f64().unwrap(), site["reason"].as_str().unwrap().to_owned());
    assert_eq!(fate(at("allocations", "removed")), (0.0, "it never leaves the compiled code".into()));
    let held = "it is held by the Shop$Receipt that is stored in the field Shop.last";
    assert_eq!(fate(at("allocations", "held")), (1.0, held.into()));
    assert_eq!(at("allocations", "held")["because"]["line"], line("stored"));
    assert!((0.03..0.1).contains(&fate(at("allocations", "partial")).0), "{decisions:#}");
    assert_eq!(fate(at("locks", "unshared")), (0.0, "no other thread can see its object".into()));
    assert_eq!(fate(at("locks", "shared")).0, 1.0);

    let call = |wanted| list(&decisions["calls"]).iter().find(|call| name(report, &call["callee"]) == wanted).unwrap();
    let (discount, inner) = (call("java.util.function.IntUnaryOperator.applyAsInt"), call("java.lang.Record.<init>"));
    assert!(discount["is_inlined"] == false && discount["reason"] == "its receivers are of many classes");
    let outer = &decisions["calls"][inner["within"].as_u64().unwrap() as usize];
    assert_eq!(name(report, &outer["callee"]), "Shop$Price.<init>");
}

#[test]
fn the_data_tells_what_happened_in_a_first_run_and_in_one_from_the_cache() {
    let folder = scratch();
    // Its loop is not compiled apart from the method, whose allocations would then lie outside the code.
    let first = data_of_shop(folder.path(), "-XX:Tier4BackEdgeThreshold=2000000000");
    check_decisions(&first);
    assert!(share(&first, &hot(&first, "Shop.sell")["samples"], "optimized") > 0.15, "{:#}", first["hot"]);
    hot(&first, &format!("{HOSTILE_CLASS}.run"));
    let timeline = &first["timeline"];
    assert!(list(&timeline["compilations"]).iter().any(|it| name(&first, &it["method"]) == "Shop.sell"));
    let is_of_sell = |event: &&Value| name(&first, &event["method"]) == "Shop.sell";
    assert_ne!(list(&timeline["deoptimizations"]).iter().filter(is_of_sell).count(), 0);
    assert_eq!(list(&timeline["collections"]).last().unwrap()["cause"], "System.gc()");
    assert_eq!(first["totals"]["cache_hits"], 0);
    for topic in ["hottest", "allocation", "lock", "call"] {
        assert!(list(&first["findings"]).iter().any(|it| it["topic"] == topic), "{topic}: {:#}", first["findings"]);
    }

    let second = data_of_shop(folder.path(), "-XX:Tier4BackEdgeThreshold=2000000000");
    assert_ne!(second["totals"]["cache_hits"], 0);
    assert_eq!(hot(&second, "Shop.sell")["code"]["from_cache"], true);
    check_decisions(&second);
}

#[test]
fn samples_are_coloured_by_the_tier_that_ran() {
    for (flag, kind) in [("-Xint", "interpreted"), ("-XX:TieredStopAtLevel=1", "quick")] {
        let report = data_of_shop(scratch().path(), flag);
        assert!(share(&report, &report["samples"], kind) > 0.5, "{flag}: {}", report["samples"]);
        assert_eq!(share(&report, &report["samples"], "optimized"), 0.0);
    }
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    parts.for_each(|part| {
        bytes.extend([u8::from_str_radix(&part[..2], 16).unwrap()].into_iter().chain(part[2..].bytes()))
    });
    String::from_utf8(bytes).unwrap()
}

/// What `driver.js` saw on the page. `CHROMIUM` names the browser, if it is not `chromium`.
fn browse(folder: &Path, page: &str) -> Value {
    let driven = folder.join("driven.html");
    std::fs::write(&driven, format!("{page}<script>{}</script>", include_str!("driver.js"))).unwrap();
    let mut browser = command(std::env::var("CHROMIUM").unwrap_or("chromium".into()), folder);
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    browser.args(["--disable-background-networking", "--disable-component-update", "--enable-logging=stderr"]);
    browser.arg(format!("--user-data-dir={}", folder.join("browser").display()));
    // It refuses to run as root with its sandbox.
    browser.args((driven.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    let outcome = Outcome::of_success(browser.args(["--window-size=1300,900", "--dump-dom"]).arg(driven));
    assert!(!outcome.stderr.contains(":CONSOLE"), "{}", outcome.stderr);
    let title = outcome.stdout.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    serde_json::from_str(&percent_decoded(title)).unwrap()
}

#[test]
fn the_page_works_in_a_browser_and_keeps_names_as_text() {
    let folder = scratch();
    let seen = browse(folder.path(), &report_of_shop(folder.path(), "out.html", "-Xshare:off"));
    let shows = |part: &str, text: &str| assert!(seen[part].to_string().contains(text), "{text}: {:#}", seen[part]);
    shows("findings", "Shop.sell takes");
    shows("colour", "rgb(92, 197, 162)");
    shows("tip", "Shop.sell(int, boolean)");
    assert_eq!(seen["zoomedWidth"], "100%");
    assert_eq!(list(&seen["lanes"]).len(), 6);
    shows("timelineTips", "Full collection (System.gc())");
    shows("details", &format!("RemovedShop.java:{}", line("unshared")));
    shows("details", "inlinedShop$Till.add");

    ["frames", "found", "hot"].iter().for_each(|part| shows(part, HOSTILE_CLASS));
    shows("details", "</script><img src=x><!--//.java:5");
    assert_eq!(seen["images"], 0);
}

#[test]
fn a_bad_name_is_refused_before_the_program_runs() {
    let folder = scratch();
    for (file, complaint) in [("Shop", "ends in .html or .json"), ("missing/out.html", "cannot write the report")] {
        let outcome = rjit(folder.path(), &["--report", file, "Shop"]);
        assert!(
            outcome.status == Some(1) && outcome.stdout.is_empty() && outcome.stderr.contains(complaint),
            "{outcome:?}"
        );
    }
}

#[test]
fn flight_recorder_flags_get_one_line_that_points_here() {
    let flags =
        ["-XX:+FlightRecorder", "-XX:StartFlightRecording:filename=a.jfr", "-XX:StartFlightRecording", "--version"];
    let outcome = rjit(scratch().path(), &flags);
    assert_eq!(outcome.stderr, "rjit: there is no Flight Recorder; for a profile, use --report FILE.html\n");
    assert_eq!(rjit(scratch().path(), &["-XX:-FlightRecorder", "--version"]).stderr, "");
}
