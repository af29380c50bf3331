//! Reports a wrong command line.

use std::error::Error;

use clap::error::ContextKind;
use clap::{Arg, Command};

use crate::runtime::mistakes;

/// Lets a negative number be a flag's value. Otherwise `--partitions -1` is refused for having an unknown flag `-1`.
pub fn with_negative_numbers(command: Command) -> Command {
    let allow = |flag: Arg| if flag.get_action().takes_values() { flag.allow_negative_numbers(true) } else { flag };
    command.mut_args(allow).mut_subcommands(with_negative_numbers)
}

/// Exits as the parser would, but without repeating an argument that may hold a password.
pub fn exit(error: &clap::Error) -> ! {
    let plain = error.to_string();
    let arguments = std::env::args_os().chain(std::env::vars_os().map(|(_, value)| value));
    let censored = arguments.fold(reworded(error).unwrap_or_else(|| plain.clone()), |text, argument| {
        censor(text, &argument.to_string_lossy())
    });
    if !error.use_stderr() || censored == plain {
        error.exit();
    }
    eprint!("{censored}");
    std::process::exit(error.exit_code())
}

/// The parser's message, with plain words for why a number was refused.
fn reworded(error: &clap::Error) -> Option<String> {
    let (given, cause) = (error.get(ContextKind::InvalidValue)?.to_string(), error.source()?.to_string());
    let rule = mistakes::of_text(&given, &cause)?;
    Some(error.to_string().replacen(&cause, &format!("it {rule}"), 1))
}

/// Exits for a mistake in the settings file.
pub fn refuse(error: &anyhow::Error) -> ! {
    exit(&clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{error}\n")))
}

/// If `argument` is a URL with a user or a query, leaves only its scheme in `text`.
fn censor(text: String, argument: &str) -> String {
    match argument.split_once("://") {
        Some((_, rest)) if rest.contains(['@', '?']) => text.replace(&format!("://{rest}"), "://..."),
        _ => text,
    }
}
