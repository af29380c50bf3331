//! Generates `docs/settings.md` from `page.md` and the definitions of the flags.

use std::fs;

use clap::CommandFactory;

use super::super::*;
use crate::app::cli::Cli;

const REGENERATE: &str = "VIRGA_WRITE_DOCS";
const TEMPLATE: &str = include_str!("page.md");

fn commands(root: &Command) -> impl Iterator<Item = &Command> {
    root.get_subcommands().filter(|command| command.get_arguments().any(|flag| flag.get_id() == FLAG))
}

fn row(flag: &Arg, root: &Command) -> String {
    let name = flag.get_long().unwrap();
    let help = flag.get_help().unwrap().to_string();
    let (meaning, default) = match (help.split_once(" [default: "), flag.get_default_values()) {
        (Some((meaning, default)), _) => (meaning, default.trim_end_matches(']').into()),
        (None, [default]) => (&*help, format!("`{}`", default.display())),
        (None, _) => (&*help, if flag.is_required_set() { "required" } else { "" }.into()),
    };
    let choices = Vec::from_iter(flag.get_possible_values().iter().map(|choice| choice.get_name().to_owned()));
    let value = match flag.get_value_names() {
        _ if !flag.get_action().takes_values() => "".into(),
        Some([value]) if choices.is_empty() || value == "BOOL" => format!(" {value}"),
        _ => format!(" {}", choices.join("\\|")),
    };
    let list = flag.get_value_delimiter().map(|delimiter| format!("{delimiter}...")).unwrap_or_default();
    let takers = commands(root).filter(|command| command.get_arguments().any(|it| it.get_long() == Some(name)));
    let takers = if flag.is_global_set() { vec!["all"] } else { takers.map(Command::get_name).collect() };
    format!("| `--{name}{value}{list}` | {default} | {} | {} |\n", meaning.replace('*', "\\*"), takers.join(", "))
}

fn tables(root: &Command) -> String {
    let mut flags = Vec::from_iter(settings(root));
    // Each once, with the required ones at the top.
    flags.sort_by_key(|flag| !flag.is_required_set());
    let mut sections = Vec::<(&str, Vec<String>)>::new();
    for flag in flags {
        let (heading, row) = (flag.get_help_heading().unwrap_or("General"), row(flag, root));
        match sections.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, rows)) if rows.contains(&row) => {}
            Some((_, rows)) => rows.push(row),
            None => sections.push((heading, vec![row])),
        }
    }
    let head = "| Flag | Default | Meaning | Commands |\n|---|---|---|---|";
    String::from_iter(sections.iter().map(|(heading, rows)| format!("\n## {heading}\n\n{head}\n{}", rows.concat())))
}

#[test]
fn the_settings_page_is_current() {
    let mut root = Cli::command();
    root.build();
    let names = Vec::from_iter(commands(&root).map(|command| format!("`{}`", command.get_name())));
    let page = TEMPLATE.replace("{commands}", &names.join(", ")) + &tables(&root);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.md");
    if std::env::var_os(REGENERATE).is_some() {
        fs::write(path, &page).unwrap();
    }
    let is_current = fs::read_to_string(path).is_ok_and(|written| written == page);
    assert!(is_current, "docs/settings.md is stale: run `{REGENERATE}=1 tests/run --lib settings_page`");
}

#[test]
fn every_variable_is_named_after_its_flag() {
    let mut root = Cli::command();
    root.build();
    for flag in settings(&root) {
        let variable = format!("VIRGA_{}", flag.get_long().unwrap().to_uppercase().replace('-', "_"));
        assert_eq!(flag.get_env(), Some(variable.as_ref()));
    }
}

#[test]
fn the_example_is_a_valid_file() {
    let (example, _) = TEMPLATE.split_once("```toml").unwrap().1.split_once("```").unwrap();
    assert!(super::added("agent", example).unwrap().contains("--zone-cidr=us-east-1b=10.0.16.0/20"));
}
