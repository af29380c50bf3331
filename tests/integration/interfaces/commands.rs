//! The command line: its flags and variables, the keys of the settings file, and what `--json` prints.

use std::fs;

use regex::Regex;
use serde_json::Value;

use super::Snapshot;
use super::http::{as_admin, busy_agent};
use crate::doctor::doctor;
use crate::support::{Cluster, Dev, Launch, eventually_some};

/// Adds a command and all below it, from their help. A flag is `--json`, or `--url=` if it takes a value. Its variable
/// is `--url=$VIRGA_URL`, and each of its choices is such as `--log-format=text`.
fn add_command(snapshot: &mut Snapshot, words: &[&str]) {
    let help = Launch::new(words).arg("-h").run().success();
    let subject = [&["virga"], words].concat().join(" ");
    let flag = Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[a-z0-9-]+)( \[?<|\[=)?").unwrap();
    let note = Regex::new(r"\[(env|possible values): ([^\]=]+)").unwrap();
    let flags = Vec::from_iter(flag.captures_iter(&help));
    for (index, found) in flags.iter().enumerate() {
        let name = &found[2];
        snapshot.add(&subject, [if found.get(3).is_some() { format!("{name}=") } else { name.to_owned() }]);
        snapshot.add(&subject, found.get(1).map(|short| short.as_str()));
        let end = flags.get(index + 1).map_or(help.len(), |next| next.get_match().start());
        let about = Vec::from_iter(help[found.get_match().end()..end].split_whitespace()).join(" ");
        for note in note.captures_iter(&about) {
            let sign = if &note[1] == "env" { "$" } else { "" };
            snapshot.add(&subject, note[2].split(", ").map(|value| format!("{name}={sign}{value}")));
        }
    }
    let listed = help.split_once("Commands:\n").and_then(|(_, rest)| rest.split("\n\n").next()).unwrap_or_default();
    let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for name in names.filter(|name| !["", "help"].contains(name)) {
        add_command(snapshot, &[words, &[name]].concat());
    }
}

#[test]
fn the_released_commands_flags_and_variables_are_taken() {
    let mut snapshot = Snapshot::default();
    add_command(&mut snapshot, &[]);
    snapshot.assert_keeps("flags.txt");
}

#[test]
fn the_released_keys_of_the_settings_file_are_known() {
    let help = ["agent", "dev"].map(|command| Launch::new(&[command, "-h"]).run().success()).concat();
    let flag = Regex::new(r"(?m)^ {2,6}--([a-z0-9-]+)").unwrap();
    let keys = std::collections::BTreeSet::from_iter(flag.captures_iter(&help).map(|found| found[1].to_owned()));
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut snapshot = Snapshot::default();
    for key in keys {
        // No key takes a fraction, so nothing starts, and the complaint shows whether the key itself is known.
        fs::write(&file, format!("{key} = 0.5")).unwrap();
        let complaint = Launch::new(&["agent"]).flag("--config", file.path().display()).run().stderr;
        if complaint.contains(&format!("the value of {key} is wrong")) {
            snapshot.add(&key, [""; 0]);
        }
    }
    snapshot.assert_keeps("settings.txt");
}

#[test]
fn the_released_fields_of_json_output_are_printed() {
    let (agent, _clients) = busy_agent();
    let mut snapshot = Snapshot::default();
    let lines = [
        "status",
        "topic list",
        "topic describe orders",
        "group list",
        "group describe modern",
        "group reset idle --to earliest --dry-run",
        "produce orders",
        "consume orders",
        "user list",
        "acl list",
        "role list",
    ];
    for line in lines {
        let command = as_admin(Launch::new(&Vec::from_iter(line.split(' '))), &agent).arg("--json");
        for printed in command.run_on("a record\n").success().lines() {
            snapshot.add_json(&format!("virga {line}"), &serde_json::from_str(printed).unwrap());
        }
    }

    let dev = Dev::new().launch().arg("--json").start();
    let ready = eventually_some("the ready line is printed", || serde_json::from_str::<Value>(&dev.stdout()).ok());
    snapshot.add_json("virga dev", &ready);
    snapshot.add_json("the log's ready line", dev.events().iter().find(|it| it["message"] == "ready").unwrap());
    snapshot.assert_keeps("output.txt");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_released_findings_of_the_doctor_are_printed() {
    let cluster = Cluster::new();
    let _agent = cluster.start();
    let report: Value = serde_json::from_str(&doctor(&cluster).arg("--json").run().stdout).unwrap();
    let mut snapshot = Snapshot::default();
    snapshot.add_json("virga doctor", &report);
    snapshot.add("checks", report["findings"].as_array().unwrap().iter().map(|it| it["check"].as_str().unwrap()));
    snapshot.assert_keeps("doctor.txt");
}
