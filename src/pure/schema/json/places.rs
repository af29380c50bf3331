//! Finds what a `$ref` names, among a schema and its imports. URLs are only names here: none is ever opened.

use std::collections::HashMap;

use jsonschema::Draft;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::pure::limits::SCHEMA_NAME_BYTES;
use crate::pure::schema::Invalid;

/// The base of a schema that has no id.
const NOWHERE: &str = "registry://schemas/";

/// A schema, and the URL against which references inside it resolve.
#[derive(Clone)]
pub struct Place<'a> {
    pub schema: &'a Value,
    pub base: Url,
}

pub struct Places<'a> {
    pub root: Place<'a>,
    draft: Draft,
    /// By URL, with an anchor as its fragment. Imports are also there under their bare names.
    named: HashMap<String, Place<'a>>,
}

impl<'a> Places<'a> {
    pub fn of(root: &'a Value, imports: &'a [(&str, Value)], draft: Draft) -> Result<Places<'a>, Invalid> {
        let nowhere = Url::parse(NOWHERE).map_err(Invalid::new)?;
        let mut places = Places { root: Place { schema: root, base: nowhere.clone() }, draft, named: HashMap::new() };
        places.root.base = places.base_of(root, &nowhere)?.unwrap_or(nowhere);
        let root = places.root.clone();
        for (name, schema) in imports {
            let url = join(&root.base, name)?;
            let place = Place { schema, base: places.base_of(schema, &url)?.unwrap_or_else(|| url.clone()) };
            places
                .named
                .extend([url.into(), (*name).to_owned(), place.base.to_string()].map(|key| (key, place.clone())));
            places.index(schema, &place.base)?;
        }
        places.named.insert(root.base.to_string(), root.clone());
        places.index(root.schema, &root.base)?;
        Ok(places)
    }

    pub fn find(&self, reference: &str, base: &Url) -> Result<Place<'a>, Invalid> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let url = join(base, document)?;
        let found = self.named.get(url.as_str()).or_else(|| self.named.get(document)).and_then(|document| {
            if !fragment.is_empty() && !fragment.starts_with('/') {
                return self.named.get(&format!("{}#{fragment}", document.base)).cloned();
            }
            let schema = document.schema.pointer(&percent_decode_str(fragment).decode_utf8_lossy())?;
            let own = self.base_of(schema, &document.base).ok()?.filter(|_| !fragment.is_empty());
            Some(Place { schema, base: own.unwrap_or_else(|| document.base.clone()) })
        });
        found.ok_or_else(|| Invalid::new(format!("$ref {reference:?} names nothing in the schema or its references")))
    }

    /// Records the ids and anchors inside `value`. The caller has already applied `value`'s own id to `base`.
    fn index(&mut self, value: &'a Value, base: &Url) -> Result<(), Invalid> {
        let text = |key| value.get(key).and_then(Value::as_str);
        let old_anchor = self.id_of(value).and_then(|id| id.strip_prefix('#'));
        for anchor in [text("$anchor"), text("$dynamicAnchor"), old_anchor].into_iter().flatten() {
            self.named.insert(format!("{base}#{anchor}"), Place { schema: value, base: base.clone() });
        }
        let members = value.as_object().into_iter().flatten();
        let members = members.filter(|(key, _)| !["examples", "enum", "const", "default"].contains(&key.as_str()));
        for inner in members.map(|(_, member)| member).chain(value.as_array().into_iter().flatten()) {
            let own = self.base_of(inner, base)?;
            if let Some(own) = &own {
                self.named.entry(own.to_string()).or_insert_with(|| Place { schema: inner, base: own.clone() });
            }
            self.index(inner, own.as_ref().unwrap_or(base))?;
        }
        Ok(())
    }

    /// The base that a schema's id gives it, if it has one.
    pub fn base_of(&self, schema: &Value, enclosing: &Url) -> Result<Option<Url>, Invalid> {
        let id = self.id_of(schema).and_then(|id| id.split('#').next()).filter(|id| !id.is_empty());
        id.map(|id| join(enclosing, id)).transpose()
    }

    fn id_of<'v>(&self, schema: &'v Value) -> Option<&'v str> {
        schema.get(if self.draft == Draft::Draft4 { "id" } else { "$id" })?.as_str()
    }
}

fn join(base: &Url, relative: &str) -> Result<Url, Invalid> {
    // A relative name cannot be joined to a URN, so under such a base it is joined to the default base instead.
    let opaque = || Url::parse(NOWHERE)?.join(relative);
    let url = if relative.is_empty() { Ok(base.clone()) } else { base.join(relative).or_else(|_| opaque()) };
    let url = url.ok().filter(|url| url.as_str().len() <= SCHEMA_NAME_BYTES);
    url.ok_or_else(|| Invalid::new(format!("expected a URL of up to {SCHEMA_NAME_BYTES} bytes, not {relative:?}")))
}
