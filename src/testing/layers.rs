//! Holds the source to its layers, which `lib.rs` describes.

use std::fs;
use std::path::Path;

use regex::Regex;

/// From the bottom up.
const LAYERS: [&str; 7] = ["pure", "runtime", "io", "services", "server", "app", "testing"];

/// What only code with I/O, a clock or randomness would name.
const IMPURE: &str = r"\b(async|tokio|futures|tracing|rand|getrandom|new_v4|Instant|SystemTime|TcpStream|TcpListener|UdpSocket|e?println|sqlx|reqwest|object_store|rustix)\b|\bstd::(\{[^}]*)?\b(fs|env|process|thread)\b";

/// The files that only tests compile, by the names that `Cargo.toml` leaves out of the package.
const TESTS: &str = r"(^|/)(tests|testing|fuzz)(/|\.rs$)";

/// The deletion job, and where it is built. Nothing else may delete from the bucket.
const DELETING: [&str; 2] = ["services/upkeep/delete.rs", "services/upkeep/mod.rs"];

/// What is wrong with a file, given its path below `src`.
fn faults(path: &str, source: &str) -> Vec<String> {
    let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let code = Vec::from_iter(product.lines().map(|line| line.split("//").next().unwrap_or_default())).join("\n");
    let found = |pattern: &str| Vec::from_iter(Regex::new(pattern).unwrap().find_iter(&code).map(|it| it.as_str()));
    let layer = LAYERS.iter().position(|layer| path.starts_with(&format!("{layer}/")));
    let Some(layer) = layer else { return vec![format!("{path} is in no layer")] };

    let mut wrong = found(&format!(r"crate::(\{{|({})\b)", LAYERS[layer + 1..].join("|")));
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    wrong.extend(found(&format!("(super::){{{depth}}}")));
    if path.starts_with("pure/") {
        wrong.extend(found(IMPURE));
    }
    if path.starts_with("pure/format/") {
        // A stored type that held a working type would change whenever that does.
        wrong.extend(found(r"crate::pure::\w+").into_iter().filter(|module| !module.ends_with("format")));
    } else if ["ledger", "group", "object"].iter().any(|module| path.starts_with(&format!("pure/{module}/"))) {
        wrong.extend(found(r"derive\([^)]*(Serialize|Deserialize)"));
    }
    if !path.starts_with("io/bucket/") && !DELETING.contains(&path) {
        wrong.extend(found(r"\bDeleter\b"));
    }
    wrong.into_iter().map(|text| format!("{path} has `{text}`")).collect()
}

#[test]
fn imports_point_down_and_the_pure_layer_is_pure() {
    let (root, is_test) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Regex::new(TESTS).unwrap());
    let mut wrong = Vec::new();
    for file in super::files(&root) {
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap();
        if path.ends_with(".rs") && !["lib.rs", "main.rs"].contains(&path) && !is_test.is_match(path) {
            wrong.extend(faults(path, &fs::read_to_string(&file).unwrap()));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn planted_faults_are_found() {
    for (path, source) in [
        ("io/bucket/mod.rs", "use crate::services::journal::Journal;"),
        ("services/write/mod.rs", "use crate::{server, pure};"),
        ("runtime/clock.rs", "use super::super::io;"),
        ("pure/ledger/entry.rs", "let now = crate::runtime::clock::now();"),
        ("pure/ledger/entry.rs", "let now = Instant::now();"),
        ("pure/group/mod.rs", "let id = Uuid::new_v4();"),
        ("pure/acl/mod.rs", "use std::{fmt, fs};"),
        ("pure/group/mod.rs", "#[derive(Debug, Serialize)]"),
        ("pure/format/v1/rows.rs", "use crate::pure::ledger::Topic;"),
        ("services/upkeep/sweep.rs", "Deleter::new(self.bucket).delete(&orphans)"),
        ("helpers.rs", ""),
    ] {
        assert_eq!(faults(path, source).len(), 1, "{source}");
    }
    assert_eq!(faults("io/bucket/mod.rs", "use crate::pure::ids; // not crate::app"), [""; 0]);
}
