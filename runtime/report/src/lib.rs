//! `--report`: what a run spent its time on, and what the compiler did about it.
//!
//! The `clock` ticks with processor time. The `recorder` takes the VM's events, and `stacks` its samples, into
//! the plain data of `model`; `names` and `explain` put methods and the compiler's notes into words.
//! At exit `summary` picks the hot methods, a `rehearsal` explains the cached ones, `findings`
//! says what matters most, and `page/` draws it all.

mod clock;
mod explain;
mod findings;
mod model;
mod names;
mod recorder;
mod rehearsal;
mod stacks;
mod summary;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::model::Report;
use crate::recorder::Recorder;

static RECORDER: OnceLock<Recorder> = OnceLock::new();

struct Output {
    path: PathBuf,
    file: File,
}

/// Starts recording, before the VM is made. It opens the file now, so that no run is wasted on a bad name.
pub fn start(path: &Path) -> Result<(), String> {
    let opened = File::options().create(true).write(true).truncate(false).open(path);
    let file = opened.map_err(|cause| failure(path, &cause))?;
    let recorder = RECORDER.get_or_init(|| Recorder::new(Output { path: path.into(), file }));
    rjit_vm::watcher::WATCHER.get_or_init(|| recorder);
    rjit_tiers::observer::OBSERVER.get_or_init(|| recorder);
    clock::start().map_err(|cause| failure(path, &cause))
}

fn failure(path: &Path, cause: &io::Error) -> String {
    format!("cannot write the report {}: {cause}", path.display())
}

impl Output {
    fn write(&self, report: &Report) {
        let mut text = serde_json::to_string(report).expect("the report is plain data");
        if self.path.extension().is_none_or(|extension| extension != "json") {
            text = page(&text);
        }
        let mut file = &self.file;
        if let Err(cause) = file.write_all(text.as_bytes()).and_then(|()| self.file.set_len(file.stream_position()?)) {
            let _ = writeln!(io::stderr(), "rjit: {}", failure(&self.path, &cause));
        }
    }
}

/// With no `<` in the data, nothing in it can end its element.
fn page(json: &str) -> String {
    let script = concat!(
        include_str!("../page/common.js"),
        include_str!("../page/overview.js"),
        include_str!("../page/flame.js"),
        include_str!("../page/timeline.js"),
        include_str!("../page/methods.js"),
    );
    let page = include_str!("../page/page.html").replace("/*STYLE*/", include_str!("../page/style.css"));
    page.replace("/*SCRIPT*/", script).replace("/*DATA*/", &json.replace('<', "\\u003c"))
}
