//! `--config`: a TOML file whose keys are flags. What it sets is added to the command line, so that one definition
//! and one parser serve flags, the environment and the file.

mod entry;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, Parser, value_parser};
use toml::{Spanned, Value};

use super::usage;
use crate::runtime::text;
use entry::Entry;

const FLAG: &str = "settings_file";

/// Gives `--config` to a command that opens a cluster's database.
pub fn offer(command: Command) -> Command {
    if !command.get_arguments().any(|flag| matches!(flag.get_long(), Some("metadata" | "data-dir"))) {
        return command;
    }
    let flag = Arg::new(FLAG).long("config").env("VIRGA_CONFIG").value_name("FILE").help_heading(None);
    let help = "A TOML file of settings, named as the flags are. Flags and the environment override it";
    command.arg(flag.help(help).value_parser(value_parser!(PathBuf)))
}

/// Parses this process's arguments, its environment and the file that they name. Exits if any of them is wrong.
pub fn parse<Cli: Parser>() -> Cli {
    let mut words = Vec::from_iter(std::env::args_os());
    let added = flags_from_file(Cli::command(), &words).unwrap_or_else(|error| usage::refuse(&error));
    let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end_of_flags..end_of_flags, added.into_iter().map(OsString::from));
    Cli::try_parse_from(words).unwrap_or_else(|error| usage::exit(&error))
}

fn flags_from_file(mut root: Command, words: &[OsString]) -> anyhow::Result<Vec<String>> {
    // The file may hold what is required. Whatever else is wrong, the second parse reports.
    let matches = root.clone().ignore_errors(true).try_get_matches_from(words).ok();
    let Some((name, given)) = matches.as_ref().and_then(ArgMatches::subcommand) else { return Ok(Vec::new()) };
    let Ok(Some(file)) = given.try_get_one::<PathBuf>(FLAG) else { return Ok(Vec::new()) };
    root.build();
    let entries = read(file, &root)?;
    let Some(command) = root.find_subcommand(name) else { return Ok(Vec::new()) };
    let flags = entries.iter().filter_map(|entry| {
        let flag = command.get_arguments().find(|flag| flag.get_long() == Some(&entry.key))?;
        (!is_overridden(flag, command, given)).then(|| entry.as_flags(flag))
    });
    Ok(flags.flatten().collect())
}

/// Checks the whole file, so that a mistake shows whichever command reads it first.
fn read(file: &Path, root: &Command) -> anyhow::Result<Vec<Entry>> {
    let text = text::read(file, &format!("the settings file {file:?}"))?;
    let at = |offset: usize, problem: &str| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        anyhow!("{file:?}, line {line}: {problem}")
    };
    // The parser's own report would quote the line, which may hold a password.
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        let problem = format!("{}; write each setting as key = \"value\"", error.message().trim_end());
        at(error.span().unwrap_or_default().start, &problem)
    })?;
    let mut table = Vec::from_iter(table);
    table.sort_by_key(|(key, _)| key.span().start);
    let entry = |(key, value): (Spanned<String>, Value)| {
        Entry::checked(key.get_ref(), value, root).map_err(|problem| at(key.span().start, &problem))
    };
    table.into_iter().map(entry).collect()
}

/// Whether a flag or a variable gives this setting, or one that rules it out, as `--data-dir` does `--metadata`.
fn is_overridden(flag: &Arg, command: &Command, given: &ArgMatches) -> bool {
    let is_given = |flag: &&Arg| {
        given.value_source(flag.get_id().as_str()).is_some_and(|source| source > ValueSource::DefaultValue)
    };
    let rules_out = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let mut given = command.get_arguments().filter(is_given);
    given.any(|other| other == flag || rules_out(other, flag) || rules_out(flag, other))
}

/// The flags that a file may set. Those of other commands, such as `--raise`, say what to do this once.
fn settings(root: &Command) -> impl Iterator<Item = &Arg> {
    let servers = root.get_subcommands().filter(|command| matches!(command.get_name(), "agent" | "dev"));
    servers.flat_map(Command::get_arguments).filter(|flag| flag.get_env().is_some() && flag.get_id() != FLAG)
}
