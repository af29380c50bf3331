//! Options that do not resolve. The linker refuses them, so they pass it as text, and are printed from there.

use std::collections::HashSet;

use prost::Message;
use prost_reflect::prost_types::UninterpretedOption;
use prost_reflect::{DynamicMessage, MessageDescriptor, ReflectMessage, Value};

use super::each_part;
use super::literals::quoted;

const META_FILE: &str = "confluent/meta.proto";
const META_OPTIONS: [&str; 5] = ["file_meta", "message_meta", "field_meta", "enum_meta", "enum_value_meta"];

/// Lies among a declaration's options, as a field that nobody knows. Descriptors keep such fields.
#[derive(Clone, PartialEq, Message)]
struct Unresolved {
    /// Each as `name = value`.
    #[prost(string, repeated, tag = "536870000")]
    settings: Vec<String>,
}

/// The options that were set aside, each as `name = value`.
pub fn unresolved(options: &DynamicMessage) -> Vec<String> {
    options.transcode_to::<Unresolved>().unwrap_or_default().settings
}

/// The names of the extensions that a file declares, without their scopes.
pub fn declared(file: &mut DynamicMessage) -> Vec<String> {
    let mut names = Vec::from(META_OPTIONS.map(String::from));
    each_part(file, &mut |part| {
        if part.has_field_by_name("extendee") {
            names.extend(part.get_field_by_name("name").and_then(|name| name.as_str().map(String::from)));
        }
    });
    names
}

/// Makes Confluent's own options resolve. Kafka Connect writes them without their import, and in any package.
pub fn import_confluents(file: &mut DynamicMessage) {
    let mut is_used = false;
    each_part(file, &mut |part| {
        if let Some(Value::String(name)) = part.get_field_by_name_mut("name_part")
            && let Some(option) = name.trim_start_matches('.').strip_prefix("confluent.")
            && META_OPTIONS.contains(&option)
        {
            *name = format!(".confluent.{option}");
            is_used = true;
        }
    });
    if is_used
        && let Some(Value::List(imports)) = file.get_field_by_name_mut("dependency")
        && !imports.iter().any(|import| import.as_str() == Some(META_FILE))
    {
        imports.push(Value::String(META_FILE.into()));
    }
}

/// Turns into text each option that cannot resolve. `extensions` names those that may.
pub fn set_aside(file: &mut DynamicMessage, extensions: Option<&HashSet<String>>) {
    each_part(file, &mut |part| {
        let holder = part.descriptor();
        let Some(Value::List(options)) = part.get_field_by_name_mut("uninterpreted_option") else { return };
        let mut aside = Unresolved::default();
        options.retain(|option| {
            let option = option.as_message().and_then(|option| option.transcode_to().ok());
            let unresolved = option.filter(|option| !may_resolve(option, &holder, extensions));
            aside.settings.extend(unresolved.as_ref().map(setting));
            unresolved.is_none()
        });
        part.transcode_from(&aside).expect("a field of an unknown number is kept as it is");
    });
}

fn may_resolve(option: &UninterpretedOption, holder: &MessageDescriptor, extensions: Option<&HashSet<String>>) -> bool {
    let (mut holder, mut is_custom) = (Some(holder.clone()), false);
    option.name.iter().all(|part| {
        is_custom |= part.is_extension;
        if part.is_extension {
            let name = part.name_part.rsplit('.').next().unwrap_or_default();
            return extensions.is_some_and(|known| known.contains(name));
        }
        let field = holder.take().and_then(|holder| holder.get_field_by_name(&part.name_part));
        holder = field.as_ref().and_then(|field| field.kind().as_message().cloned());
        is_custom || field.is_some()
    })
}

fn setting(option: &UninterpretedOption) -> String {
    let parts = option.name.iter();
    let parts = parts.map(|it| if it.is_extension { format!("({})", it.name_part) } else { it.name_part.clone() });
    let values = [
        option.identifier_value.clone(),
        option.positive_int_value.map(|number| number.to_string()),
        option.negative_int_value.map(|number| number.to_string()),
        option.double_value.map(|number| format!("{number:?}")),
        option.string_value.as_deref().map(quoted),
        option.aggregate_value.as_ref().map(|members| format!("{{ {members} }}")),
    ];
    format!("{} = {}", Vec::from_iter(parts).join("."), values.into_iter().flatten().next().unwrap_or_default())
}
