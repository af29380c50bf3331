//! JSON Schema, drafts 4 to 2020-12. A schema that names none is of draft 7.

mod bundle;
mod compare;
mod conditions;
mod cycles;
mod keywords;
mod metered;
mod patterns;
mod places;
mod same;
mod scalars;
mod unevaluated;

use jsonschema::{Draft, Validator};
use serde_json::Value;

use super::{Effort, Import, Invalid, Model, Schema, json_text};
use crate::pure::format::Version;
use crate::pure::limits::{COMPILED_PATTERN_BYTES, JSON_EXPLANATION_STEPS, KIB};
use metered::{Metered, Node};

pub use bundle::Bundle;
pub use compare::reads;

pub struct Compiled {
    bundle: Bundle,
    /// `None` if the schema has no `format`.
    with_formats: Option<Bundle>,
    validator: Validator<Metered>,
}

impl Compiled {
    /// The schema with all that it says about the types of its values.
    pub fn described(&self) -> &Bundle {
        self.with_formats.as_ref().unwrap_or(&self.bundle)
    }
}

pub fn parse(text: &str, imports: &[Import]) -> Result<Schema, Invalid> {
    let root = json_text::parse(text.as_bytes())?;
    let draft = draft_of(&root);
    // Confluent's registry does not look at keywords that only describe, so it holds schemas that break their rules.
    let flaw = check_against_metaschema(&root, draft).err();
    let has_formats = imports.iter().map(|import| &*import.text).chain([text]).any(|it| it.contains("\"format\""));
    let compiled = compile(&root, imports, draft, has_formats).map_err(|reason| flaw.clone().unwrap_or(reason))?;
    Ok(Schema {
        text: json_text::compact(text),
        normal: root.to_string(),
        identity: root.to_string(),
        since: if flaw.is_some() { Version::V2 } else { Version::V1 },
        flaw,
        weight: compiled.bundle.parts * KIB + compiled.bundle.automata * COMPILED_PATTERN_BYTES / 4,
        model: Model::Json(compiled),
    })
}

fn compile(root: &Value, imports: &[Import], draft: Draft, has_formats: bool) -> Result<Compiled, Invalid> {
    let imports = imports.iter().map(|import| Ok((import.name.as_str(), json_text::parse(import.text.as_bytes())?)));
    let imports = imports.collect::<Result<Vec<_>, Invalid>>()?;
    let bundle = Bundle::of(root, &imports, draft, false)?;
    cycles::check(&bundle)?;
    let options = jsonschema::options_for::<Metered>().with_draft(draft).should_validate_formats(false).offline();
    let validator = options.with_pattern_options(patterns::options()).build(&bundle.document).map_err(Invalid::new)?;
    let with_formats = has_formats.then(|| Bundle::of(root, &imports, draft, true).ok()).flatten();
    Ok(Compiled { bundle, with_formats, validator })
}

pub fn decode(compiled: &Compiled, payload: &[u8], effort: &mut Effort) -> Result<(), Invalid> {
    effort.spend(payload.len());
    let value = json_text::parse(payload)?;
    if metered::with(effort, || compiled.validator.is_valid(Node(&value))) {
        return Ok(());
    }
    // To explain a failure, the validator keeps the errors of every branch in memory, so this pass gets far fewer
    // steps.
    let mut effort = Effort::of(JSON_EXPLANATION_STEPS);
    let explain = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
        "" => Invalid::new(error.masked()),
        path => Invalid::new(format!("at {path}, {}", error.masked())),
    };
    let reason = metered::with(&mut effort, || compiled.validator.validate(Node(&value)).err().map(explain));
    Err(reason.filter(|_| !effort.is_spent()).unwrap_or_else(|| Invalid::new("it does not match the schema")))
}

fn draft_of(schema: &Value) -> Draft {
    let named = schema.get("$schema").and_then(Value::as_str).unwrap_or_default();
    let drafts = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("2019-09", Draft::Draft201909),
        ("2020-12", Draft::Draft202012),
    ];
    drafts.into_iter().find(|(name, _)| named.contains(name)).map_or(Draft::Draft7, |(_, draft)| draft)
}

fn check_against_metaschema(schema: &Value, draft: Draft) -> Result<(), Invalid> {
    let checked = match draft {
        Draft::Draft4 => jsonschema::draft4::meta::validate(schema),
        Draft::Draft6 => jsonschema::draft6::meta::validate(schema),
        Draft::Draft201909 => jsonschema::draft201909::meta::validate(schema),
        Draft::Draft202012 => jsonschema::draft202012::meta::validate(schema),
        _ => jsonschema::draft7::meta::validate(schema),
    };
    checked.map_err(|error| Invalid::new(format!("at #{}, {}", error.instance_path(), error.masked())))
}
