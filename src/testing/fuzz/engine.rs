//! Hands one target to libFuzzer, whose `main` takes the place of the test harness's.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use super::{TARGETS, Target};

/// Without a name, the targets are listed.
static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("VIRGA_FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0)
    };
    TARGETS.iter().find(|target| target.name == name).expect("the name of a target")
});

fn write_examples(target: &Target) {
    let Some(corpus) = env::var_os("VIRGA_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (number, example) in (target.examples)().iter().enumerate() {
        fs::write(corpus.join(format!("example-{number}")), example).expect("a writable corpus");
    }
}

libfuzzer_sys::fuzz_target!(init: write_examples(&CHOSEN), |input: &[u8]| {
    (CHOSEN.run)(input);
});
