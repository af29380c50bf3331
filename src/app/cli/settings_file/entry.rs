//! One key of the file and its value, checked by the parser of its flag. No message repeats the value.

use std::error::Error;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Arg, ArgAction, Command};
use toml::Value;

use super::{FLAG, settings};
use crate::runtime::mistakes;

/// Below this Jaro similarity, a name is no likely slip for another. clap uses the same for flags.
const ALIKE: f64 = 0.7;

pub struct Entry {
    pub key: String,
    values: Vec<String>,
}

impl Entry {
    pub fn checked(key: &str, value: Value, root: &Command) -> Result<Entry, String> {
        if value.is_table() {
            return Err(format!("{key:?} is a section, and the file has none; write every key at the top level"));
        }
        let flag = settings(root).find(|flag| flag.get_long() == Some(key)).ok_or_else(|| unknown(key, root))?;
        let items = match value {
            Value::Array(items) if matches!(flag.get_action(), ArgAction::Append) => items,
            Value::Array(_) => return Err(format!("{key} takes one value, not a list")),
            one => vec![one],
        };
        let values = items.into_iter().map(|item| spelled(item).and_then(|text| accepted(text, flag)));
        let values = values.collect::<Result<_, _>>().map_err(|why| format!("the value of {key} is wrong: {why}"))?;
        Ok(Entry { key: key.into(), values })
    }

    pub fn as_flags(&self, flag: &Arg) -> Vec<String> {
        let key = &self.key;
        let values = self.values.iter();
        if flag.get_action().takes_values() {
            return values.map(|value| format!("--{key}={value}")).collect();
        }
        let is_on = |value: &&String| {
            BoolishValueParser::new().parse_ref(&Command::default(), None, value.as_ref()).unwrap_or_default()
        };
        values.filter(is_on).map(|_| format!("--{key}")).collect()
    }
}

/// Fractions and dates are refused, since they would not come out as they were typed.
fn spelled(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Boolean(truth) => Ok(truth.to_string()),
        _ => Err("write it as text in quotes, a whole number, true or false".into()),
    }
}

fn accepted(text: String, flag: &Arg) -> Result<String, String> {
    let alone = Arg::new("value").value_parser(flag.get_value_parser().clone());
    let alone = alone.value_delimiter(flag.get_value_delimiter()).ignore_case(flag.is_ignore_case_set());
    let Err(error) = Command::new("virga").arg(alone).try_get_matches_from(["virga", "--", &text]) else {
        return Ok(text);
    };
    let choices = flag.get_value_parser().possible_values().into_iter().flatten().filter(|it| !it.is_hide_set());
    let choices = Vec::from_iter(choices.map(|choice| choice.get_name().to_owned()));
    Err(match error.source().map(ToString::to_string) {
        _ if !choices.is_empty() => format!("write one of {}", choices.join(", ")),
        Some(why) => match mistakes::of_text(&text, &why) {
            Some(rule) => format!("it {rule}"),
            // Some parsers quote what they were given.
            None => why.replace(&format!("{text:?}"), "it"),
        },
        None => "it is empty".into(),
    })
}

fn unknown(key: &str, root: &Command) -> String {
    let has = |command: &&Command, id| command.get_arguments().any(|flag| flag.get_id() == id);
    let mut flags = root.get_subcommands().filter(|command| has(command, FLAG)).flat_map(Command::get_arguments);
    let meant = key.to_lowercase().replace('_', "-");
    let meant = meant.trim_start_matches("virga-").trim_start_matches('-');
    let alike = settings(root).filter_map(Arg::get_long).map(|name| (strsim::jaro(meant, name), name));
    let best = alike.filter(|(likeness, _)| *likeness > ALIKE).max_by(|a, b| a.0.total_cmp(&b.0));
    match best {
        _ if flags.any(|flag| flag.get_long() == Some(key)) => {
            format!("{key} cannot be set in a file; give --{key} on the command line")
        }
        Some((_, name)) => format!("there is no setting {key:?}; did you mean {name:?}?"),
        None => format!("there is no setting {key:?}; `virga agent --help` lists them"),
    }
}
