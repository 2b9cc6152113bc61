//! Makes the executable stand in for `libjvm.so`.
//!
//! The JDK's native libraries name `libjvm.so` as a dependency and import its symbols under one version.
//! The dynamic loader takes an object that is already loaded under that name, so it never opens HotSpot.

use std::path::PathBuf;

const EXPORTS: [&str; 3] = ["JVM_*", "JNI_*", "jio_*"];

fn main() {
    let script = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("libjvm.map");
    let text = format!("SUNWprivate_1.1 {{ global: {}; }};\n", EXPORTS.join("; "));
    std::fs::write(&script, text).expect("OUT_DIR is writable");

    println!("cargo::rerun-if-changed=build.rs");
    // The cache of compiled code tells builds apart by this.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id");
    println!("cargo::rustc-link-arg-bins=-Wl,-soname,libjvm.so");
    println!("cargo::rustc-link-arg-bins=-Wl,--version-script={}", script.display());
    for pattern in EXPORTS {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={pattern}");
    }
}
