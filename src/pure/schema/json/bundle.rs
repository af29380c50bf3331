//! Copies a schema and all that it refers to into one document, whose only references are `#/definitions/N`.
//!
//! So the validator has nothing to fetch, and follows the very references that were checked for cycles.

use std::collections::{HashMap, HashSet};

use jsonschema::Draft;
use serde_json::{Map, Value, json};
use url::Url;

use super::keywords::{self, Holds};
use super::patterns;
use super::places::{Place, Places};
use crate::pure::limits::{JSON_PARTS, JSON_PATTERNS, PATTERN_BYTES};
use crate::pure::schema::Invalid;

const PREFIX: &str = "#/definitions/";

pub struct Bundle {
    /// The root is a `$ref` to the schema's own definition. No `$ref` in the document has a sibling keyword, except for
    /// `default` and the root's `definitions`.
    pub document: Value,
    pub parts: usize,
    /// Roughly how many automata the schema's regular expressions compile to.
    pub automata: usize,
}

impl Bundle {
    /// The keyword `format` is left out unless it is asked for, since neither validity nor compatibility depends on it.
    pub fn of(root: &Value, imports: &[(&str, Value)], draft: Draft, keeps_formats: bool) -> Result<Bundle, Invalid> {
        let places = Places::of(root, imports, draft)?;
        let mut copier = Copier {
            places: &places,
            draft,
            keeps_formats,
            targets: Vec::new(),
            numbers: HashMap::new(),
            parts: 0,
            patterns: HashSet::new(),
            automata: 0,
        };
        let mut document = copier.refer_to(places.root.clone());
        let mut definitions = Map::new();
        while let Some(Place { schema, base }) = copier.targets.get(definitions.len()).cloned() {
            definitions.insert(definitions.len().to_string(), copier.copy(schema, &base)?);
        }
        document["definitions"] = definitions.into();
        Ok(Bundle { document, parts: copier.parts, automata: copier.automata })
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Value> {
        self.document["definitions"].as_object().into_iter().flat_map(Map::values)
    }

    /// What `schema` refers to, if it is a reference.
    pub fn target(&self, schema: &Value) -> Option<&Value> {
        self.document["definitions"].get(schema.get("$ref")?.as_str()?.strip_prefix(PREFIX)?)
    }
}

struct Copier<'a> {
    places: &'a Places<'a>,
    draft: Draft,
    keeps_formats: bool,
    targets: Vec<Place<'a>>,
    numbers: HashMap<*const Value, usize>,
    parts: usize,
    patterns: HashSet<String>,
    automata: usize,
}

impl<'a> Copier<'a> {
    fn refer_to(&mut self, place: Place<'a>) -> Value {
        let number = *self.numbers.entry(place.schema).or_insert(self.targets.len());
        if number == self.targets.len() {
            self.targets.push(place);
        }
        json!({"$ref": format!("{PREFIX}{number}")})
    }

    fn copy(&mut self, schema: &Value, base: &Url) -> Result<Value, Invalid> {
        let Value::Object(members) = schema else { return self.data(schema) };
        self.count(1)?;
        let mut references = Vec::new();
        // Dynamic references are resolved like a plain `$ref`, without regard to the dynamic scope.
        for reference in ["$ref", "$dynamicRef", "$recursiveRef"].iter().filter_map(|key| members.get(*key)?.as_str()) {
            references.push(self.refer_to(self.places.find(reference, base)?));
        }
        let mut copy = Map::new();
        let ignores_siblings = self.draft <= Draft::Draft7;
        if references.is_empty() || !ignores_siblings {
            for (keyword, value) in members {
                if let Some(holds) = keywords::holds(keyword).filter(|_| keywords::first_draft(keyword) <= self.draft) {
                    self.note_patterns(keyword, value)?;
                    copy.insert(keyword.clone(), self.held(holds, value, base)?);
                }
            }
        }
        if let Some(format) = members.get("format").filter(|_| self.keeps_formats && references.is_empty()) {
            copy.insert("format".into(), self.data(format)?);
        }
        if references.len() == 1 && copy.keys().all(|keyword| keyword == "default") {
            copy.insert("$ref".into(), references[0]["$ref"].take());
        } else if !references.is_empty()
            && let Value::Array(all) = copy.entry("allOf").or_insert_with(|| json!([]))
        {
            all.extend(references);
        }
        Ok(copy.into())
    }

    fn held(&mut self, holds: Holds, value: &Value, base: &Url) -> Result<Value, Invalid> {
        match (holds, value) {
            (Holds::Data, _) => self.data(value),
            (Holds::Schemas, Value::Array(schemas)) => schemas.iter().map(|it| self.inner(it, base)).collect(),
            (Holds::Schemas, _) => self.inner(value, base),
            (Holds::NamedSchemas, _) => {
                let named = value.as_object().into_iter().flatten().map(|(name, schema)| {
                    self.count(name.len() / 64)?;
                    Ok((name.clone(), self.inner(schema, base)?))
                });
                named.collect::<Result<Map<_, _>, _>>().map(Value::Object)
            }
        }
    }

    fn inner(&mut self, schema: &Value, enclosing: &Url) -> Result<Value, Invalid> {
        self.copy(schema, self.places.base_of(schema, enclosing)?.as_ref().unwrap_or(enclosing))
    }

    fn data(&mut self, value: &Value) -> Result<Value, Invalid> {
        self.count(keywords::size(value)).map(|()| value.clone())
    }

    fn note_patterns(&mut self, keyword: &str, value: &Value) -> Result<(), Invalid> {
        let found = match (keyword, value) {
            ("pattern", Value::String(pattern)) => vec![pattern],
            ("patternProperties", Value::Object(named)) => named.keys().collect(),
            _ => return Ok(()),
        };
        let new = found.iter().filter(|pattern| self.patterns.insert(pattern.to_string()));
        self.automata += new.map(|pattern| patterns::automata(pattern)).sum::<usize>();
        if self.automata > JSON_PATTERNS || found.iter().any(|pattern| pattern.len() > PATTERN_BYTES) {
            return Err(Invalid::new(format!(
                "it may have {JSON_PATTERNS} patterns, of {PATTERN_BYTES} bytes each, and one that looks around or \
                 back counts once for each such place, repetition and Unicode class in it"
            )));
        }
        Ok(())
    }

    fn count(&mut self, parts: usize) -> Result<(), Invalid> {
        self.parts += parts;
        if self.parts > JSON_PARTS { Err(Invalid::new(format!("it has more than {JSON_PARTS} parts"))) } else { Ok(()) }
    }
}
