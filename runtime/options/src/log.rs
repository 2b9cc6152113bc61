//! `-Xlog`: which logs are on, and where they go.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
enum Output {
    #[default]
    Stdout,
    Stderr,
    File(Arc<File>),
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    pub gc: bool,
    pub class_load: bool,
    pub class_unload: bool,
    pub cache: bool,
    output: Output,
}

impl Log {
    /// Writes one line where `-Xlog` said. A log that cannot be written never stops the program.
    pub fn write(&self, line: fmt::Arguments) {
        let line = format!("{line}\n");
        let _ = match &self.output {
            Output::Stdout => io::stdout().write_all(line.as_bytes()),
            Output::Stderr => io::stderr().write_all(line.as_bytes()),
            Output::File(file) => (&**file).write_all(line.as_bytes()),
        };
    }

    /// Obeys `selectors[:output[:decorators[:options]]]`. Selectors for HotSpot's other logs select nothing.
    pub(crate) fn configure(&mut self, specification: &str) -> Result<(), String> {
        let mut parts = specification.split(':');
        let selectors = parts.next().filter(|it| !it.is_empty()).unwrap_or("all");
        if selectors == "disable" {
            *self = Self::default();
            return Ok(());
        }
        let mut selects_any = false;
        for selector in selectors.split(',') {
            let (tags, level) = selector.split_once('=').unwrap_or((selector, "info"));
            let is_on = match level {
                "trace" | "debug" | "info" => true,
                "warning" | "error" | "off" => false,
                _ => return Err("a level is one of off, error, warning, info, debug and trace".into()),
            };
            let logs = [
                ("gc", &mut self.gc),
                ("class+load", &mut self.class_load),
                ("class+unload", &mut self.class_unload),
                ("cache", &mut self.cache),
            ];
            for (name, log) in logs {
                let is_within = |prefix: &str| prefix.split('+').all(|tag| name.split('+').any(|own| own == tag));
                if tags == "all" || tags == name || tags.strip_suffix('*').is_some_and(is_within) {
                    *log = is_on;
                    selects_any |= is_on;
                }
            }
        }
        if selects_any {
            self.output = Output::open(parts.next().unwrap_or_default())?;
        }
        Ok(())
    }
}

impl Output {
    fn open(name: &str) -> Result<Self, String> {
        match name {
            "" | "stdout" => Ok(Self::Stdout),
            "stderr" => Ok(Self::Stderr),
            _ => {
                let path = name.strip_prefix("file=").unwrap_or(name).trim_matches('"');
                let path = path.replace("%p", &std::process::id().to_string());
                let file = File::create(&path).map_err(|cause| format!("cannot create {path}: {cause}"))?;
                Ok(Self::File(Arc::new(file)))
            }
        }
    }
}
