//! Has the linker put the functions that every server runs next to each other. The kernel maps a program 64 KiB at a
//! time, so scattered among the others they would keep half of it in memory.

use std::{env, path::Path, process::Command};

const LINK_ORDER: &str = "packaging/link-order.ld";

fn main() {
    println!("cargo::rerun-if-changed={LINK_ORDER}");
    let option = format!("-Wl,-T,{}/{LINK_ORDER}", variable("CARGO_MANIFEST_DIR"));
    if variable("PROFILE") == "release" && linker_accepts(&option) {
        println!("cargo::rustc-link-arg-bins={option}");
    }
}

/// LLD and GNU ld read such a script. Apple's linker and mold do not, and the program works without it.
fn linker_accepts(option: &str) -> bool {
    let source = Path::new(&variable("OUT_DIR")).join("probe.rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .arg(&source)
        .args(["--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")])
        .args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg(format!("-Clink-arg={option}"));
    std::fs::write(&source, "fn main() {}").and_then(|()| rustc.status()).is_ok_and(|status| status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
